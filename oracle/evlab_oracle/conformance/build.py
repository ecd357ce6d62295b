"""Makes the resources, steps and sources of a run from its scenario."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..model.keys import Keys
from ..model.scenario import Scenario
from ..model.values import BadScenario
from ..result import Json
from . import forks, shutdown, steps
from .boundaries import check_boundaries
from .injected import injected_steps
from .pool import Pool
from .ramps import ramp_source
from .replicas import ManagedService
from .run import Run
from .sources import LoadedRun, RateSource, Source
from .state import AnyService, AnyStep, KeyCopies, Resource

# Gets the run, and the resource's name and settings.
Follower = Callable[[Run, str, Any], Resource]

_CORE_STEPS: dict[str, type[steps.Step]] = {
    "sleep": steps.Sleep,
    "compute": steps.Compute,
    "fail": steps.Fail,
    "try": steps.Try,
    "repeat": steps.Repeat,
    "choose": steps.Choose,
    "settle": steps.Settle,
    "snapshot": steps.Snapshot,
    "fork": forks.Fork,
    "join": forks.JoinStep,
    "call": forks.Call,
    "batches": forks.Batches,
    "split": forks.Split,
    "shutdown": shutdown.Shutdown,
    # Last, because it is also an option of `shutdown`.
    "cancel": forks.Cancel,
}


def build_run(
    header: Json,
    scenario: Scenario,
    followers: Mapping[str, Follower],
    steps_of_policies: Mapping[str, type[steps.Step]],
) -> LoadedRun:
    run = LoadedRun(header, scenario)
    _make_resources(run, followers)
    step_types = {**steps_of_policies, **_CORE_STEPS}

    def read_step(keys: Keys) -> steps.Step:
        for name, step_type in step_types.items():
            if name in keys.written:
                step = run.steps[keys.place] = step_type(run, keys, read_steps)
                keys.finish()
                return step
        raise BadScenario(keys.place, "this is not a step")

    def read_steps(written: Any, place: str) -> list[AnyStep]:
        if not isinstance(written, list):
            raise BadScenario(place, "a list of steps is due")
        return [
            read_step(scenario.keys.other(each, f"{place}[{index}]"))
            for index, each in enumerate(written)
        ]

    for name, kind in run.kinds.items():
        kind.steps = injected_steps(run, name) + read_steps(scenario.tasks[name], f"tasks.{name}")
    run.sources = []
    for index, (place, written) in enumerate(scenario.sources.items()):
        keys = scenario.keys.other(written, place)
        source_type = Source if keys.get("rate") is None else ramp_source(keys) or RateSource
        run.sources.append(source_type(run, index, keys))
    _check_loads(run)
    if run.services:
        check_boundaries(run)
    return run


def _make_resources(run: LoadedRun, followers: Mapping[str, Follower]) -> None:
    declared = run.scenario.resources

    def make_one(plain_name: str, name: str) -> Resource:
        return followers[declared[plain_name].type](run, name, declared[plain_name].settings)

    def make(plain_name: str, name: str) -> Resource:
        resource = make_one(plain_name, name)
        if declared[plain_name].is_per_key:
            resource.key_copies = KeyCopies(partial(make_one, plain_name))
        return resource

    services = run.scenario.services.items()
    run.services = {name: ManagedService(run, each, make) for name, each in services}
    for name, each in declared.items():
        run.resources[name] = make(name, name)
        run.resources[name].service = run.services.get(each.service or "")
    for service in run.services.values():
        for probe in service.settings.probes:
            _add_own_task(run, service, probe.place, probe.kind, probe.pool)
        if startup := service.settings.startup:
            _add_own_task(run, service, startup.place, startup.kind, None)


def _add_own_task(run: Run, service: AnyService, place: str, kind: str, on: str | None) -> None:
    pool = run.all(Pool).get(on or "")
    if kind not in run.kinds or (on and not (pool and pool.service is service)):
        raise BadScenario(place, "a kind is due, and any pool must be one of the service's")
    service.own_tasks[place] = run.kinds[kind], pool


def _check_loads(run: LoadedRun) -> None:
    covered = {e for s in run.sources if isinstance(s, RateSource) for e in s.injections}
    for entry in run.scenario.injections:
        if entry.effect == "load" and entry not in covered:
            raise BadScenario(entry.place, "it covers no source with a `rate`")
