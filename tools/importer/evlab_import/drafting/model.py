"""Puts the scenario together."""

from collections import Counter
from dataclasses import dataclass, field

from ..inputs import Inputs
from ..notes import Json, Notes
from ..reading.labels import Label
from ..reading.unread import note_unread
from ..shown.calls import every_call
from ..shown.profiles import Profiles, Work
from . import fleets
from . import load as loads
from .doubts import check_bindings, judge_queries, judge_requests, some
from .draft import Draft
from .kinds import Kinds, placeholder_steps, title_of
from .lookups import add_caches
from .messages import deliver
from .service import Service

_MOST_TASKS = 1_000_000
_FEWEST_TO_BOUND = 30
CANNOT_QUEUE = "Nothing in this model can queue, so it passes at any load."


@dataclass
class Model:
    load: loads.Load
    tasks_a_request: float
    scenario: Json = field(default_factory=dict)
    names: dict[Label, str] = field(default_factory=dict)  # of the routes
    handlers: dict[Label, str] = field(default_factory=dict)  # of those that are messages


def profiles_of(inputs: Inputs) -> Profiles:
    connections = {
        name: each.values.get("connections", 0) * inputs.shown.replicas.get(name, 1)
        for name, each in inputs.told.items()
    }
    return Profiles(inputs.shown.requests + inputs.shown.probes, connections)


def loads_of(inputs: Inputs, most_labels: int, notes: Notes) -> tuple[Model, Model]:
    """The models to be, under the traced load and under the one that is asked for."""
    requests = inputs.shown.requests
    tasks_each = sum(1 for _ in every_call(requests)) / len(requests) if requests else 3
    most_requests = int(_MOST_TASKS / tasks_each / 2) + 1
    if requests:
        own_notes = Notes() if inputs.arrivals else notes
        calm = loads.from_traces(requests, inputs.sampling, most_requests, own_notes)
    else:
        labels = (
            Label(service, "server", name="request") for service in inputs.told or [inputs.entry]
        )
        calm = loads.steady(dict.fromkeys(labels, 10), most_requests)
    if not inputs.arrivals:
        if not requests:
            notes.assumed.append(
                "ten requests a second, as a placeholder; set load, or give --load"
            )
        return (Model(calm, tasks_each),) * 2
    routes = Counter(call.label for call in requests)
    load = loads.from_arrivals(
        inputs.arrivals, routes, inputs.entry, most_labels // 8, most_requests, notes
    )
    if unasked := [title_of(label, True) for label in routes if label not in load.rates]:
        notes.left_out.append(f"traced routes that the load never asks for: {some(unasked)}")
    return Model(calm, tasks_each), Model(load, tasks_each)


def _goals(draft: Draft, names: list[str]) -> Json:
    errors, p99 = (
        (draft.param("max_error_rate", 1), draft.param("max_p99", "forever")) if names else ("", "")
    )
    return {
        f"requests.{name}.{figure}": {"max": most}
        for name in names
        for figure, most in (("error_rate", errors), ("response_ns.p99", p99))
    }


def _busy_cores(service: str, profiles: Profiles, inputs: Inputs, calm: loads.Load) -> float:
    """What the service's own time would take when calm, if all of it were computing."""
    own_us = sum(
        sum(profile.own_us)
        for work, profile in profiles.by_work.items()
        if work.label.service == service and work.label.role != "call"
    )
    profiled = sum(each.runs for work, each in profiles.by_work.items() if work.is_request)
    rate = sum(map(calm.mean_rate, calm.rates))
    return own_us / 1e6 * rate / max(1, profiled - len(inputs.shown.probes))


def _sources(inputs: Inputs, model: Model, kinds: Kinds) -> list[Json]:
    load, draft, sources = model.load, kinds.draft, []
    guessed: dict[str, list[Json]] = {}
    for label in sorted(load.rates, key=lambda label: (-load.expected[label], label)):
        service, rate = kinds.services.get(label.service), load.rates[label]
        if (work := Work(label, is_request=True)) in kinds.profiles.by_work:
            name = kinds.name(work)
        else:
            if label.service not in guessed:
                guessed[label.service] = placeholder_steps(
                    None if inputs.shown.requests else service, draft, inputs.bindings
                )
            name = draft.kind(title_of(label, True), guessed[label.service])
            kinds.notes.assumed.append(
                "what no trace shows takes 10 ms: replace each PLACEHOLDER, through the "
                "params that end in _time"
            )
        model.names[label] = name
        on = (
            {"on": service.name if label.role == "consumer" else service.entrance}
            if service
            else {}
        )
        if service and label.role == "consumer" and (consumers := service.consumers()):
            model.handlers[label], on = deliver(service, label, name, consumers), {}
            # A delivery that failed brought another, and was no message of its own.
            rate = loads.scaled(rate, max(0.1, 1 - kinds.profiles.by_work[work].failed_share))
        sources.append({"task": name, **on, "rate": rate, "until": "$duration"})
    return sources


def build(model: Model, calm: loads.Load, inputs: Inputs, profiles: Profiles, notes: Notes) -> None:
    """Fills in the model, whose load is set."""
    draft, load = Draft(), model.load
    injections = [{"load": draft.param("load", 1)}]
    for properties in inputs.springs.values():
        properties.notes = notes
    services = {
        name: Service(name, told, inputs.springs.get(name), draft, notes, name != inputs.subject)
        for name, told in inputs.told.items()
    }
    for name, service in services.items():
        fleets.set_processors(service, _busy_cores(name, profiles, inputs, calm))
    kinds = Kinds(profiles, services, inputs.bindings, draft, notes)
    kinds.caches = add_caches(inputs.shown.requests, calm, load, services, draft, notes)
    kinds.resends = inputs.shown.resends
    sources = _sources(inputs, model, kinds)
    draft.param("duration", f"{load.seconds}s")
    for name, service in services.items():
        probes = [each for each in inputs.shown.probes if each.label.service == name]
        fleets.add_probes(service, probes, calm, kinds)
        injections += fleets.add_life(service)
        service.note_unused()
    check_bindings(inputs, services, kinds, notes)
    for properties in inputs.springs.values():
        note_unread(properties, notes)
    judge_queries(inputs, profiles, notes)
    judge_requests(inputs, services, model.names, notes)
    rare = [name for label, name in model.names.items() if load.expected[label] < _FEWEST_TO_BOUND]
    if rare:
        notes.left_out.append(
            f"goals for the routes with under {_FEWEST_TO_BOUND} requests in a run: {some(rare)}"
        )
    expect = _goals(draft, [name for name in model.names.values() if name not in rare])
    can_queue = kinds.locks or any(
        each.keys["resources"] or "cores" in each.keys for each in services.values()
    )
    about = "Imported. Anything passes until you set max_error_rate and max_p99."
    model.scenario = {
        "format": 1,
        "about": about if can_queue else f"{CANNOT_QUEUE} {about}",
        "params": draft.params,
        **({"resources": draft.resources} if draft.resources else {}),
        **({"services": draft.services} if draft.services else {}),
        "tasks": draft.tasks,
        "load": sources,
        "inject": injections,
        "expect": expect,
    }
