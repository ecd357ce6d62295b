"""How far the traces can be trusted, and which bindings found no call."""

from collections import Counter

from ..inputs import Inputs
from ..notes import Notes, Refusal, some
from ..reading.labels import Label
from ..shown.calls import every_call
from ..shown.overlap import Overlap
from ..shown.profiles import MOST_PROFILED, Profiles
from .kinds import Kinds
from .service import Service

_FEWEST_FOR_A_P99 = 200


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
        if any(
            work.label.name == "session" and work.label.service == service
            for work in profiles.by_work
        ):
            notes.assumed.append(
                f"{service}: with JPA's open-in-view, a request holds its connection from "
                "its first query to its end"
            )
            continue
        if parts & {"transaction", "session"}:
            notes.used.append(
                f"{service}: it holds a connection through each transaction that is traced"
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
        notes.assumed.append(f"{service}: it holds a connection for each query alone; {doubt}")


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


def add_caveats(inputs: Inputs, services: dict[str, Service], notes: Notes) -> None:
    """What every study of the model must say."""
    stores = set(inputs.stores.values())
    unmeasured = [
        each.name
        for name, each in services.items()
        if name not in stores and not {"cpu_used", "cores"} <= each.used & each.told.values.keys()
    ]
    if unmeasured:
        notes.caveats["capacity"] = (
            f"Its capacity is only an upper bound: it knows no load test, and not the CPU of "
            f"{some(unmeasured)}. Which part fills first is a guess, and a service that mostly "
            "waits can look too small. Give cpu_used and cores in the settings, or run evlab fit."
        )
    else:
        notes.warnings.append(
            "the CPU of one calm time gives the capacity only to about a third; "
            "evlab fit pins it down with a load test"
        )
    if uncounted := [
        e.name
        for e in services.values()
        if "replicas" not in e.told.values
        and "autoscale" not in e.keys
        and "deploy" not in e.told.life
    ]:
        notes.assumed += (
            f"{name}: one replica takes all the load; see replicas" for name in uncounted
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
            if inputs.shown.requests and (instance, call) not in kinds.guards.bound:
                made = ", ".join(name for work, name in kinds.names.items() if not work.is_request)
                raise Refusal(
                    f"--bind: its service makes no call {call}; the calls are: {made or 'none'}"
                )
    if unbound := [
        name
        for key, name in known.items()
        if inputs.shown.requests and key not in dict(kinds.guards.bound)
    ]:
        notes.left_out.append(
            f"Resilience4j's {', '.join(unbound)}: no call has that name; see --bind"
        )
