"""From the scenario's steps: what leads to a kind of task, and what may multiply it on the way."""

from collections import defaultdict
from collections.abc import Iterator

from ..accounts.fold import Accounts


def _kind_of(place: str) -> str:
    return place.removeprefix("tasks.").partition("[")[0]


class Callers:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        # The places of the steps that name each kind or resource.
        self._naming: dict[str, list[str]] = defaultdict(list)
        for place, step in accounts.scenario.steps.items() if accounts.exact else ():
            for key, value in step.items():
                if isinstance(value, str) and key not in ("about", "as", "retry"):
                    self._naming[value].append(place)

    def ancestors(self, kind: str) -> set[str]:
        """The kind itself, and all that may fork it, directly or not."""
        found, pending = {kind}, [kind]
        while pending:
            callers = {_kind_of(place) for place in self._naming.get(pending.pop(), ())}
            pending += callers - found
            found |= callers
        return found

    def multipliers(self, kind: str, resource: str) -> dict[str, str]:
        """The retries and, after an "@", the resources around the way to that use, each with the
        kind whose step it is."""
        own = [place for place in self._naming.get(resource, ()) if _kind_of(place) == kind]
        forks = (place for each in self.ancestors(kind) for place in self._naming.get(each, ()))
        return {name: _kind_of(place) for place in (*forks, *own) for name in self._around(place)}

    def _around(self, place: str) -> Iterator[str]:
        accounts = self._accounts
        while step := accounts.scenario.steps.get(place):
            names = [value for value in step.values() if isinstance(value, str)]
            if "retry" in step:
                yield step["retry"]
            elif place in accounts.racing_places:
                yield step.get("as") or next(n for n in names if n in accounts.scenario.kinds)
            else:
                yield from ("@" + name for name in names if name in accounts.scenario.resources)
            place = place.rpartition(".")[0]
