"""Puts the scenario together."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf

from ..amounts import duration_text, rounded
from ..inputs import Inputs
from ..naming import name_of
from ..notes import Json, Notes, some
from ..reading.labels import Label
from ..reading.unread import note_unread
from ..shown.calls import Call, every_call
from ..shown.profiles import Profiles, Work
from . import fleets, messages
from . import load as loads
from .doubts import add_caveats, check_bindings, judge_queries, judge_requests
from .draft import Draft
from .goals import goals_of
from .guards import Guards
from .kinds import Kinds, placeholder_steps
from .lookups import add_caches
from .service import Service
from .titles import route_titles, title_of, work_titles

_MOST_TASKS = 1_000_000
# Fewer would now and then be none, on which no goal is decided.
_FEWEST_AT_RANDOM = 30
_QUOTA_PERIOD_NS = 100e6
_ZONES = 3
CANNOT_QUEUE = "Nothing in this model can queue, so it passes at any load."


@dataclass
class Model:
    load: loads.Load
    tasks_a_request: float
    scenario: Json = field(default_factory=dict)
    names: dict[Label, str] = field(default_factory=dict)  # of the routes
    handlers: dict[Label, str] = field(default_factory=dict)  # of those that are messages
    unspanned: list[str] = field(default_factory=list)  # the costs that lengthen the spans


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
    tasks_each += bool(inputs.settings.client)
    most_requests = int(_MOST_TASKS / tasks_each / 2) + 1
    if requests:
        own_notes = Notes() if inputs.arrivals else notes
        calm = loads.from_traces(requests, inputs.sampling, most_requests, own_notes)
    else:
        labels = (Label(service, "server", name="request") for service in inputs.told)
        calm = loads.steady(dict.fromkeys(labels, 10), most_requests)
    if not inputs.arrivals:
        if not requests:
            notes.assumed.append(
                "ten requests a second, as a placeholder; set load, or give --load"
            )
        return (Model(calm, tasks_each),) * 2
    routes = Counter(call.label for call in requests if call.label.role != "consumer")
    load = loads.from_arrivals(
        inputs.arrivals, routes, inputs.entry, most_labels // 8, most_requests, notes
    )
    messages.follow(load, calm, messages.producers_of(requests))
    if unasked := [title_of(label, True) for label in routes if label not in load.rates]:
        notes.left_out.append(f"traced routes that the load never asks for: {some(unasked)}")
    return Model(calm, tasks_each), Model(load, tasks_each)


def _calm_work(kinds: Kinds, inputs: Inputs, calm: loads.Load) -> dict[Service | None, list[float]]:
    """For each service: the cores that its own time would take, and its messages a second.

    One that also serves requests has none."""
    works = kinds.profiles.by_work
    profiled = sum(each.runs for work, each in works.items() if work.is_request)
    rate = sum(map(calm.mean_rate, calm.rates)) / max(1, profiled - len(inputs.shown.probes))
    sums: dict[Service | None, list[float]] = defaultdict(lambda: [0, 0])
    for work, profile in works.items():
        own = sums[kinds.worker_of(work.label)]
        own[0] += sum(profile.own_us) / 1e6 * rate
        own[1] += profile.runs * rate * {"consumer": 1, "server": -inf}.get(work.label.role, 0)
    return sums


def _unseen_work(service: Service, calm: loads.Load) -> list[Json]:
    """Only its CPU is known, so each request leaves it an equal share of that to do."""
    cores = service.value("cpu_used") * service.told.values.get("replicas", 1)
    each_ns = 1e9 * cores / sum(map(calm.mean_rate, calm.rates))
    kind = service.draft.kind(
        name_of(service.name, "work"), service.own_time(duration_text(rounded(each_ns)))
    )
    service.notes.assumed.append(
        f"{service.name}: each request causes an equal share of its CPU use"
    )
    return [{"fork": kind, "on": service.consumers("", "") or service.entrance, "as": "background"}]


def _route(
    label: Label, title: str, inputs: Inputs, kinds: Kinds, guessed: dict[str, list[Json]]
) -> str:
    """Adds the kind that does its work."""
    if (work := Work(label, is_request=True)) in kinds.profiles.by_work:
        return kinds.name(work)
    if label.service not in guessed:
        service = None if inputs.shown.requests else kinds.services[label.service]
        guessed[label.service] = placeholder_steps(service, kinds.draft, inputs.bindings)
    kinds.notes.assumed.append(
        "what no trace shows takes 10 ms: replace each PLACEHOLDER, through the params "
        "that end in _time"
    )
    steps = list(guessed[label.service])
    return kinds.draft.kind(title_of(label, False) if kinds.guards.has_a_client() else title, steps)


def _source(label: Label, model: Model, kinds: Kinds, producers: messages.Producers) -> Json:
    load, name, service = model.load, model.names[label], kinds.services[label.service]
    source: Json = {
        "task": name,
        "on": service.entrance,
        "rate": load.rates[label],
        "until": "$duration",
    }
    if label.role == "consumer":
        listeners = sum(e.role == "consumer" and e.service == label.service for e in load.rates)
        source["on"] = service.name
        if consumers := service.consumers(name * (listeners > 1), label.peer):
            model.handlers[label] = messages.deliver(service, label, name, consumers)
            # A delivery that failed brought another, and was no message of its own.
            failed = kinds.profiles.by_work[Work(label, is_request=True)].failed_share
            source["rate"] = loads.scaled(source["rate"], max(0.1, 1 - failed))
            del source["on"]
        senders = [(model.names.get(route), n) for route, n in producers.get(label, {}).items()]
        if said := ", ".join(f"{route} ({rounded(n):g} each)" for route, n in senders if route):
            source["about"] = f"Sent by {said}."
    elif label.role == "server" and kinds.guards.has_a_client():
        del source["on"]
    if 0 < load.expected[label] < _FEWEST_AT_RANDOM:
        source["arrivals"] = "even"
        source["rate"] = (
            source["rate"]
            if load.expected[label] > 2
            else max(rounded(load.mean_rate(label)), 1e-9)
        )
    return source


def _sources(
    inputs: Inputs, model: Model, kinds: Kinds, titles: dict[Label, str], unseen: list[Json]
) -> list[Json]:
    load, draft = model.load, kinds.draft
    guessed: dict[str, list[Json]] = {}
    for label in sorted(load.rates):
        name = _route(label, titles[label], inputs, kinds, guessed)
        draft.tasks[name] += unseen
        if label.role == "server" and kinds.guards.has_a_client():
            name = draft.kind(
                titles[label], kinds.guards.from_the_client(label, titles[label], name)
            )
        model.names[label] = name
    producers = messages.producers_of(inputs.shown.requests)
    sources = {label: _source(label, model, kinds, producers) for label in sorted(load.rates)}
    model.names = dict(sorted(model.names.items(), key=lambda each: -load.expected[each[0]]))
    return [sources[label] for label in model.names]


def _expectations(inputs: Inputs, model: Model, draft: Draft) -> Json:
    traced: dict[Label, list[Call]] = defaultdict(list)
    for each in inputs.shown.requests:
        traced[each.label].append(each)
    has_a_quota = any(isinstance(each.get("cores"), dict) for each in draft.services.values())
    expect: Json = {}
    for label, name in model.names.items():
        is_resent = label in model.handlers and any(each.failed for each in traced[label])
        pause_ns = has_a_quota * _QUOTA_PERIOD_NS + is_resent * messages.redelivery_ns(label)
        if model.load.expected[label] > 0:
            expect |= goals_of(name, traced[label], model.load.expected[label], pause_ns, draft)
    return expect


def _top_level(inputs: Inputs, draft: Draft) -> Json:
    keys: Json = {}
    if cores := inputs.settings.machine.get("cores"):
        keys["cores"] = draft.param("machine_cores", cores)
    if any("zones" in each.life for each in inputs.told.values()):
        keys["zones"] = draft.param("zones", _ZONES)
    return keys | ({"resources": draft.resources} if draft.resources else {})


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
    guards, titles = (
        Guards(inputs, profiles, services, draft, notes),
        route_titles(list(load.rates)),
    )
    kinds = Kinds(profiles, guards, work_titles(profiles, titles, guards.has_a_client()), notes)
    sums, unseen = _calm_work(kinds, inputs, calm), []
    for name, service in services.items():
        replicas = inputs.shown.replicas.get(name, int(service.told.values.get("replicas", 1)))
        busy, served = sums[service]
        fleets.set_processors(service, busy, replicas)
        if service.cost > 1 and served > 0 and "consumers" in service.told.values:
            service.set_overhead(1e9 * (service.cost - 1) * busy / served)
        if inputs.shown.requests and not busy and "cpu_used" in service.told.values:
            unseen += _unseen_work(service, calm)

    model.unspanned = [
        e.keys["cost"][1:] for e in services.values() if e.cost > 1 and not e.overhead
    ]
    kinds.caches = add_caches(inputs.shown.requests, calm, load, services, draft, notes)
    sources = _sources(inputs, model, kinds, titles, unseen)
    draft.param("duration", f"{load.seconds}s")
    for name, service in services.items():
        probes = [each for each in inputs.shown.probes if each.label.service == name]
        fleets.add_probes(service, probes, calm, kinds)
        injections += fleets.add_life(service)
        service.note_unused()
    guards.note_unused()
    check_bindings(inputs, services, kinds, notes)
    for properties in inputs.springs.values():
        note_unread(properties, notes)
    judge_queries(inputs, profiles, notes)
    judge_requests(inputs, services, model.names, notes)
    add_caveats(inputs, services, notes)
    expect, top = _expectations(inputs, model, draft), _top_level(inputs, draft)
    can_queue = kinds.locks or any(
        e.keys["resources"] or "cores" in e.keys for e in services.values()
    )
    about = (
        "Imported. Its goals are drawn from the traces, until you set max_error_rate and max_p99."
    )
    model.scenario = {
        "format": 1,
        "about": about if can_queue else f"{CANNOT_QUEUE} {about}",
        **({"caveats": notes.caveats} if notes.caveats else {}),
        "params": draft.params,
        **top,
        "services": draft.services,
        "tasks": draft.tasks,
        "load": sources,
        "inject": injections,
        "expect": expect,
    }
