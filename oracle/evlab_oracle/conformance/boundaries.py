"""Refuses a scenario in which a step could reach across the boundary of a service."""

from collections.abc import Iterator

from ..model.values import BadScenario
from .forks import ParentStep
from .sources import LoadedRun
from .state import AnyPool, AnyService, AnyStep, Kind, Resource

# A kind, and the service that its tasks run in.
Placement = tuple[Kind, AnyService | None]


def check_boundaries(run: LoadedRun) -> None:
    placements = list(dict.fromkeys(_first_placements(run)))
    seen = set(placements)
    for kind, home in placements:
        for step in _all_of(kind.steps):
            _check_resources(step, home)
            if (placement := _placement_of_child(run, step, home)) and placement not in seen:
                seen.add(placement)
                placements.append(placement)


def _first_placements(run: LoadedRun) -> Iterator[Placement]:
    for source in run.sources:
        if source.service is not None:
            _check_own_thread(run, source.place, source.pool)
        yield source.kind, source.service
    for service in run.services.values():
        for place, (kind, pool) in service.own_tasks.items():
            _check_own_thread(run, place, pool)
            yield kind, service


def _all_of(steps: list[AnyStep]) -> Iterator[AnyStep]:
    for step in steps:
        yield step
        for body in step.bodies:
            yield from _all_of(body)


def _check_resources(step: AnyStep, home: AnyService | None) -> None:
    offered_to = step.pool if isinstance(step, ParentStep) else None
    for each in (getattr(step, name, None) for name in dir(step)):
        if not isinstance(each, Resource) or each is offered_to or each.service is home:
            continue
        if each.service is not None or ("quiesce", each.name) in step.effects:
            raise BadScenario(step.place, f'"{each.name}" is across the boundary of a service')


def _placement_of_child(run: LoadedRun, step: AnyStep, home: AnyService | None) -> Placement | None:
    if not isinstance(step, ParentStep) or step.forks is None:
        return None
    if step.pool is None and step.service is None:
        return step.forks, home
    if step.service is not home:
        _check_own_thread(run, step.place, step.pool)
    return step.forks, step.service


def _check_own_thread(run: LoadedRun, place: str, pool: AnyPool | None) -> None:
    if pool is not None and run.scenario.resources[pool.name].settings.on_full == "caller_runs":
        raise BadScenario(place, f'"{pool.name}" would run a task on a caller from elsewhere')
