"""The header's scenario, with the oracle's own defaults. Its parts read their own keys."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..log.formats import SCENARIO_FORMATS
from ..result import Json
from ..rules import form, quote
from ..units import BILLION, FOREVER, SECOND
from .cores import UNLIMITED, CoreSupply, read_cores
from .effects import read_injections
from .injections import EVERY_SERVICE, Injection
from .keys import Keys
from .request_keys import RequestKeys, read_request_keys
from .services import MOST_REPLICAS, MOST_SERVICES, ServiceSettings
from .values import (
    BadScenario,
    count,
    duration,
    items,
    number,
)

# The setting that an autoscaler takes as the size of each type of resource.
_SIZES = {"executor": "max_threads", "semaphore": "permits"}


# For each type of resource, what reads its keys.
Readers = Mapping[str, Callable[[Keys], Any]]


class Declared(NamedTuple):
    type: str
    settings: Any
    # The service that has one in each replica; None if it is shared.
    service: str | None = None

    @property
    def is_per_key(self) -> bool:
        return bool(getattr(self.settings, "per_key", False))


class Limits(NamedTuple):
    events: int
    steps_per_instant: int
    live_tasks: int
    threads: int
    wall_ns: int


class Objective(NamedTuple):
    within: int = FOREVER
    # In billionths.
    down_below: int = 900_000_000
    slot: int = SECOND

    def is_missed(self, good: int, offered: int) -> bool:
        return good * BILLION < self.down_below * offered


class Scenario:
    def __init__(self, header: Json, readers: Readers) -> None:
        self.seed: int = header.get("seed", 1)
        self.format: int = header["format"]
        exact = header["order"] == "exact"
        keys = Keys(header.get("scenario", {}), "scenario", self.seed, self.format, exact)
        self.keys = keys
        resources = keys.other(keys.get("resources", header.get("resources", {})), "resources")
        self.resources = {
            name: _read_resource(resources.nested(name), readers)
            for name in sorted(resources.written)
        }
        self.services: dict[str, ServiceSettings] = {}
        if exact:
            self._read_services(keys.since(2).nested("services"), readers)
        windows = keys.nested("windows").written
        self.windows = {name: _read_window(windows[name], f"windows.{name}") for name in windows}
        if len(windows) > 64:
            raise BadScenario("windows", "there are more than 64")
        self.expect = keys.nested("expect").written
        self.expect_real = keys.nested("expect_real").written
        self.tasks = keys.nested("tasks").written
        # Every object within `tasks`, as written, by its place.
        self.steps = _objects_by_place(self.tasks, "tasks")
        parts = (step.get("as") or "part" for step in self.steps.values() if "split" in step)
        self.kinds = {*self.tasks, *(name for name in parts if isinstance(name, str))}
        self.acquired: set[Any] = {
            name for step in self.steps.values() if type(name := step.get("acquire")) is str
        }
        self.load = keys.get("load", [])
        if not isinstance(self.load, list):
            raise BadScenario("load", "a list is due")
        asked = keys.since(2).nested("objectives")
        self.objectives = {kind: _read_objective(asked.nested(kind)) for kind in asked.written}
        self.injections = read_injections(keys)
        # By place: those of `load`, and then the bursts, as if they were written there.
        self.sources: dict[str, Any] = {f"load[{i}]": each for i, each in enumerate(self.load)}
        self.request_keys: list[RequestKeys] = []
        if exact:
            self._add_bursts()
            for index, (place, source) in enumerate(self.sources.items()):
                self.request_keys.append(read_request_keys(keys.other(source, place), index))
        _read_caveats(keys.since(4).nested("caveats"))
        self.until = keys.plain("until", duration, "forever")
        self.cores = self.cores_as_written = read_cores(keys)
        self.limits = _read_limits(keys.nested("limits"))
        if exact:
            self._check_complete(keys)
        if header.get("clock") != "virtual":
            self.cores = UNLIMITED
            for service in self.services.values():
                if service.scales_by_cores:
                    raise BadScenario(f"services.{service.name}.autoscale", "here it needs an `of`")

    def _add_bursts(self) -> None:
        for entry, written in zip(
            self.injections, self.keys.written.get("inject") or (), strict=False
        ):
            if entry.effect != "burst":
                continue
            kinds = [each.get("task") if isinstance(each, dict) else None for each in self.load]
            if entry.kind not in kinds:
                raise BadScenario(entry.place, f"no source submits {quote(entry.kind)}")
            index = kinds.index(entry.kind)
            first = self.load[index]
            self.sources[entry.place] = {
                **{key: first.get(key) for key in ("task", "on", "priority")},
                "key": index if first.get("key") is None else first["key"],
                "start": written.get("start"),
                "count": entry.tasks,
            }

    def _read_services(self, services: Keys, readers: Readers) -> None:
        for name in sorted(services.written):
            keys = services.other(services.written[name], f"services.{name}")
            self.services[name], own = ServiceSettings(name, keys), keys.nested("resources")
            for each in own.written:
                if each in self.resources:
                    raise BadScenario(own.at(each), "that name is taken")
                self.resources[each] = _read_resource(own.nested(each), readers)._replace(
                    service=name
                )
            keys.finish()
            self._fill_in_request(self.services[name])
        self.resources = dict(sorted(self.resources.items()))
        named = {name for name, each in self.resources.items() if each.type != "cache"}
        if taken := self.services.keys() & named:
            raise BadScenario(f"services.{min(taken)}", "that name is taken")
        replicas = sum(each.most_wanted for each in self.services.values())
        if len(self.services) > MOST_SERVICES or replicas > MOST_REPLICAS:
            raise BadScenario("services", "there are too many services or replicas")

    def _fill_in_request(self, service: ServiceSettings) -> None:
        if (autoscale := service.autoscale) is None or autoscale.of is None:
            return
        declared, size = self.resources.get(autoscale.of), 0
        if declared and declared.service == service.name and declared.type in _SIZES:
            size = 0 if declared.is_per_key else getattr(declared.settings, _SIZES[declared.type])
        if not 1 <= size <= BILLION:
            cause = "one of its executors or semaphores is due, of a size from 1 to 10^9"
            raise BadScenario(f"{autoscale.place}.of", cause)
        service.autoscale = autoscale._replace(request=size * BILLION)

    def _check_complete(self, keys: Keys) -> None:
        if keys.plain("format", count) not in SCENARIO_FORMATS:
            raise BadScenario("format", f"{max(SCENARIO_FORMATS)} is due")
        if not {"tasks", "load"} <= keys.written.keys():
            raise BadScenario("scenario", '"tasks" and "load" are required')
        if type(keys.get("seed", 1)) not in (int, float):
            raise BadScenario("seed", "an integer is due")
        for name in (*self.resources, *self.services, *self.tasks, *self.windows):
            if not form.NAME.fullmatch(name):
                raise BadScenario("scenario", f"{quote(name)} is not a name")
        submitted = [source.get("task") for source in self.load if isinstance(source, dict)]
        for kind in self.objectives:
            if kind not in submitted:
                raise BadScenario("objectives", f"no source submits {quote(kind)}")
        for entry in self.injections:
            if entry.kind is not None and entry.kind not in self.kinds:
                raise BadScenario(entry.place, f"there is no kind {quote(entry.kind)}")
        self._check_injected_replicas()
        keys.finish()

    def _check_injected_replicas(self) -> None:
        numbers_change = any(map(self.replaces_replicas, self.services))
        for entry in self.injections:
            name = entry.target if entry.effect == "deploy" else entry.service
            named = [each for each in self.services.values() if name in (each.name, EVERY_SERVICE)]
            if name is not None and not named:
                raise BadScenario(entry.place, f"there is no service {quote(name)}")
            if numbers_change or named:
                numbers = MOST_REPLICAS if numbers_change else max(each.replicas for each in named)
                if (entry.replica or 0) >= numbers:
                    raise BadScenario(entry.place, "there is no such replica")

    def cores_of(self, service: str | None) -> CoreSupply:
        """Those on which the tasks of a service compute, or with None the tasks on no replica."""
        if service is None or self.services[service].shares_cores:
            return self.cores
        return self.services[service].cores

    def deploys_of(self, service: str) -> list[Injection]:
        return [e for e in self.injections if e.effect == "deploy" and e.target == service]

    def replaces_replicas(self, service: str) -> bool:
        return bool(self.services[service].autoscale or self.deploys_of(service))

    def features_of(self, service: ServiceSettings) -> list[str]:
        """What it counts as for `only_with`."""
        withholds = service.startup or self.replaces_replicas(service.name)
        crashes = withholds or service.liveness or service.memory or self.crashes_of(service.name)
        has = {
            "crashes": crashes,
            "withholding": withholds,
            "memory": service.memory,
            "keys": service.balance == "by_key",
            "by_key": service.balance == "by_key",
            "autoscale": service.autoscale,
            "scaling by a resource": service.autoscale and service.autoscale.of,
        }
        return [feature for feature, present in has.items() if present]

    def crashes_of(self, service: str) -> list[Injection]:
        return [each for each in self.injections if each.crashes(service)]

    def injected(self, effect: str, kind: str) -> list[Injection]:
        return [e for e in self.injections if e.effect == effect and e.kind in (kind, None)]


def _read_objective(keys: Keys) -> Objective:
    objective = Objective(
        keys.plain("within", duration, "forever"),
        keys.plain("down_below", number, 0.9),
        keys.plain("slot", duration, "1s"),
    )
    if objective.down_below > BILLION:
        raise BadScenario(keys.at("down_below"), "a share is at most 1")
    if not 0 < objective.slot < FOREVER:
        raise BadScenario(keys.at("slot"), "it must be finite and above 0")
    keys.finish()
    return objective


def _read_caveats(keys: Keys) -> None:
    for name, text in keys.written.items():
        if not isinstance(text, str | None):
            raise BadScenario(keys.at(name), "text is due")


def _read_resource(keys: Keys, readers: Readers) -> Declared:
    settings = keys.lookup("type", readers)(keys)
    keys.finish()
    return Declared(keys.name("type"), settings)


def _objects_by_place(members: Json, place: str) -> dict[str, Json]:
    found = {}
    pending = [(f"{place}.{key}", each) for key, each in members.items()]
    for place, written in pending:
        if isinstance(written, list):
            pending += ((f"{place}[{index}]", each) for index, each in enumerate(written))
        elif isinstance(written, dict):
            found[place] = written
            pending += ((f"{place}.{k}", v) for k, v in written.items() if type(v) in (list, dict))
    return found


def _read_window(written: Any, place: str) -> tuple[int, int]:
    start, end = items(written, place, length=2)
    return duration(start, place), duration(end, place)


def _read_limits(keys: Keys) -> Limits:
    def limit(key: str, default: int) -> int:
        return min(keys.plain(key, count, default), 2_000_000_000)

    limits = Limits(
        events=limit("events", 30_000_000),
        steps_per_instant=limit("steps_per_instant", 15_000_000),
        live_tasks=limit("live_tasks", 2_000_000),
        threads=limit("threads", 20_000),
        wall_ns=keys.plain("wall", duration, "25s"),
    )
    keys.finish()
    return limits
