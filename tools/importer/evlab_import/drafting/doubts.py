"""How far the traces can be trusted, and which bindings found no call."""

from collections import Counter

from ..inputs import Inputs
from ..notes import Notes, Refusal
from ..reading.labels import Label
from ..shown.calls import every_call
from ..shown.overlap import Overlap
from ..shown.profiles import MOST_PROFILED, Profiles
from .kinds import Kinds
from .service import Service

_FEWEST_FOR_A_P99 = 200


def some(names: list[str]) -> str:
    return ", ".join(names[:8] + ["..."] * (len(names) > 8))


def judge_queries(inputs: Inputs, profiles: Profiles, notes: Notes) -> None:
    for service, overlap in profiles.queries.items():
        waits = profiles.waits[service]
        queries = sum(
            profile.runs
            for work, profile in profiles.by_work.items()
            if work.label.is_pooled and work.label.service == service
        )
        if waits > 0.05 * queries:
            notes.warnings.append(
                f"the traces of {service} already hold queueing: {waits:,} of "
                f"{queries:,} queries waited for a connection. "
                "Those waits are taken out, but calm traces give a better model"
            )
        if not profiles.connections.get(service):
            notes.left_out.append(
                f"the connection pool of {service}, which had up to {overlap.most:,} queries "
                "at once"
            )
            continue
        parts = {work.label.part for work in profiles.by_work if work.label.service == service}
        if parts & {"transaction", "session"}:
            notes.used.append(
                f"{service} holds a connection through each transaction that is traced"
            )
            continue
        runs = (
            [c for c in call.children if c.label.is_pooled and c.label.service == service]
            for call in every_call(inputs.shown.requests)
        )
        needed = Overlap(
            (each[0].start, each[-1].start + each[-1].duration) for each in runs if each
        ).most
        size = profiles.connections[service]
        doubt = (
            f"holding it from the first to the last would have needed {needed:,} of its {size:,}"
            if needed > size
            else (
                "the traces cannot rule out a transaction that holds it from the first to the "
                "last, which is far worse under load"
            )
        )
        notes.assumed.append(f"{service} holds a connection for each query alone; {doubt}")


def judge_requests(
    inputs: Inputs, services: dict[str, Service], names: dict[Label, str], notes: Notes
) -> None:
    counts = Counter(call.label for call in inputs.shown.requests)
    if few := [
        f"{name} ({counts[label]})"
        for label, name in names.items()
        if 0 < counts[label] < _FEWEST_FOR_A_P99
    ]:
        notes.warnings.append(f"too few traces for a p99: {some(few)}")
    if many := [name for label, name in names.items() if counts[label] > MOST_PROFILED]:
        notes.used.append(
            f"for durations and errors, {MOST_PROFILED:,} evenly spaced traces of {some(many)}"
        )
    for name, service in services.items():
        spans = (
            (each.start, each.start + each.duration)
            for each in inputs.shown.requests
            if each.label.service == name
        )
        replicas = inputs.shown.replicas.get(name, 1)
        if service.threads > 1 and Overlap(spans).most >= service.threads * replicas:
            notes.warnings.append(
                f"all {service.threads:,} threads of {name} were busy at times: the "
                "traces hold queueing that they do not show, and understate the arrivals"
            )
    if inputs.shown.requests:
        busy = (
            "database"
            if any(each.computes for each in services.values())
            else "processor or database"
        )
        notes.assumed.append(
            f"work takes as long under load as in the traces, so a busy {busy} is not modelled"
        )


def check_bindings(
    inputs: Inputs, services: dict[str, Service], kinds: Kinds, notes: Notes
) -> None:
    known = {key: name for each in services.values() for key, name in each.resilience.names.items()}
    for instance, calls in inputs.bindings.items():
        if instance not in known:
            raise Refusal(
                f"--bind: no Resilience4j instance {instance}; there are: "
                f"{', '.join(known.values()) or 'none'}"
            )
        for call in calls:
            if inputs.shown.requests and (instance, call) not in kinds.bound:
                made = ", ".join(name for work, name in kinds.names.items() if not work.is_request)
                raise Refusal(
                    f"--bind: its service makes no call {call}; the calls are: {made or 'none'}"
                )
    if unbound := [
        name
        for key, name in known.items()
        if inputs.shown.requests and key not in dict(kinds.bound)
    ]:
        notes.left_out.append(
            f"Resilience4j's {', '.join(unbound)}: no call has that name; see --bind"
        )
