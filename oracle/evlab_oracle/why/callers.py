"""From the scenario's steps: what leads to a kind of task, and what may multiply it on the way."""

from collections import defaultdict, deque
from collections.abc import Iterator, KeysView
from math import inf

from ..accounts.fold import Accounts
from ..result import Json


def _kind_of(place: str) -> str:
    return place.removeprefix("tasks.").partition("[")[0]


def _most_tries(step: Json) -> float:
    most = step.get("copies" if "hedge" in step else "attempts")
    if most is None:
        return 2 if "hedge" in step else 3 if "retry" in step else inf
    return most if type(most) is int else inf


class Callers:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        # The places of the steps that name each kind or resource.
        self._naming: dict[str, list[str]] = defaultdict(list)
        for place, step in accounts.scenario.steps.items() if accounts.exact else ():
            for key, value in step.items():
                if isinstance(value, str) and key not in ("about", "as", "retry"):
                    self._naming[value].append(place)

    def ancestors(self, kind: str) -> KeysView[str]:
        """The kind itself, and all that may fork it, directly or not, with the nearest first."""
        found, pending = {kind: None}, deque([kind])
        while pending:
            for caller in map(_kind_of, self._naming.get(pending.popleft(), ())):
                if caller not in found:
                    found[caller] = None
                    pending.append(caller)
        return found.keys()

    def with_step(self, key: str, name: str) -> set[str]:
        """The kinds that have such a step on that resource."""
        steps = self._accounts.scenario.steps
        return {_kind_of(at) for at in self._naming.get(name, ()) if steps[at].get(key) == name}

    def _places(self, kind: str, use: str) -> Iterator[str]:
        """The steps on the way to the use of a resource or a step, and those around them."""
        if not self._accounts.exact:
            return
        own = [place for place in self._naming.get(use, [use]) if _kind_of(place) == kind]
        forks = (place for each in self.ancestors(kind) for place in self._naming.get(each, ()))
        for place in (*forks, *own):
            around = place
            while around in self._accounts.scenario.steps:
                yield around
                around = around.rpartition(".")[0]

    def phased(self, kind: str, use: str) -> str | None:
        """A step on the way to that use whose `phases` may change how often it is taken."""
        steps = self._accounts.scenario.steps
        for place in self._places(kind, use):
            for key in ("repeat", "count"):
                if isinstance(value := steps[place].get(key), dict) and "phases" in value:
                    return place
        return None

    def multipliers(self, kind: str, use: str) -> dict[str, str]:
        """The retries and, after an "@", the resources around the way to that use, each with the
        kind whose step it is."""
        places = self._places(kind, use)
        return {name: _kind_of(place) for place in places for name in self._multipliers_at(place)}

    def most_attempts(self, name: str) -> float:
        """That a retry, hedge or delivery of this name may make, as far as plain numbers say."""
        steps = self._accounts.scenario.steps
        named = (steps[place] for place in steps if name in self._multipliers_at(place))
        return max(map(_most_tries, named), default=inf)

    def _multipliers_at(self, place: str) -> Iterator[str]:
        accounts = self._accounts
        step = accounts.scenario.steps[place]
        names = [value for value in step.values() if isinstance(value, str)]
        if "retry" in step:
            yield step["retry"]
        elif place in accounts.racing_places:
            yield step.get("as") or next(n for n in names if n in accounts.scenario.kinds)
        else:
            yield from ("@" + name for name in names if name in accounts.scenario.resources)
