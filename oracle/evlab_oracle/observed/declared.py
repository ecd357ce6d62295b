"""What an observed log's scenario declares in its `tasks`, which are never followed."""

from collections.abc import Iterator
from typing import Any

from ..result import Json
from ..scenario import Scenario
from ..units import FOREVER


class Declared:
    def __init__(self, scenario: Scenario) -> None:
        self.part_kinds: set[str] = set()
        # The most attempts of each retry, by its name and by its step.
        self.attempts: dict[str, int] = {}
        self.attempts_at: dict[str, int] = {}
        # The kinds whose own steps open each gate.
        self.openers: dict[str, set[str]] = {}
        for kind, steps in scenario.tasks.items():
            for place, step in _objects(steps, f"tasks.{kind}"):
                self._note(kind, place, step)

    def _note(self, kind: str, place: str, step: Json) -> None:
        if isinstance(name := step.get("retry"), str):
            written = step.get("attempts", 3)
            self.attempts_at[place] = most = written if type(written) is int else FOREVER
            self.attempts[name] = max(most, self.attempts.get(name, 0))
        if isinstance(gate := step.get("open"), str):
            self.openers.setdefault(gate, set()).add(kind)
        if "split" in step and isinstance(part := step.get("as", "part"), str):
            self.part_kinds.add(part)


def _objects(written: Any, place: str) -> Iterator[tuple[str, Json]]:
    if isinstance(written, list):
        for index, each in enumerate(written):
            yield from _objects(each, f"{place}[{index}]")
    elif isinstance(written, dict):
        yield place, written
        for key, each in written.items():
            yield from _objects(each, f"{place}.{key}")
