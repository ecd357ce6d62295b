"""Which injections could touch which kinds of task, judged from the names that they mention."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .cores import read_cores
from .injections import Injection
from .scenario import Scenario

_WORK = ("sleep", "compute", "split")


def _strings_in(written: Any) -> Iterator[str]:
    if isinstance(written, str):
        yield written
    elif isinstance(written, list | dict):
        for each in written.values() if isinstance(written, dict) else written:
            yield from _strings_in(each)


class Links:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._shares_cores = read_cores(scenario.keys).limited
        services = scenario.keys.written.get("services") or {}
        names = {*scenario.tasks, *scenario.resources, *services}
        mentions = [*scenario.tasks.items(), *services.items()]
        mentions += ((each.get("task"), each) for each in scenario.load if isinstance(each, dict))
        mentions += ((name, each.service) for name, each in scenario.resources.items())
        self._neighbours: dict[str, set[str]] = defaultdict(set)
        for name, written in mentions:
            for other in names.intersection(_strings_in(written)):
                self._neighbours[name].add(other)
                self._neighbours[other].add(name)
        steps = scenario.steps.items()
        self._working = {p[6:].partition("[")[0] for p, step in steps if step.keys() & _WORK}

    def _linked_to(self, name: str) -> set[str]:
        found, pending = {name}, [name]
        while pending:
            fresh = self._neighbours[pending.pop()] - found
            found |= fresh
            pending += fresh
        return found

    def reaching(self, kind: str, injections: list[Injection]) -> list[Injection]:
        linked = self._linked_to(kind)

        def reaches(each: Injection) -> bool:
            if each.kind is not None and each.kind not in self._scenario.tasks:
                return True
            if each.effect == "slow" and each.kind not in self._working:
                return False
            victim = each.kind or each.service or each.target
            return victim is None or self._shares_cores or victim in linked

        return list(filter(reaches, injections))
