"""What each replica, and each of its resources that has states, was doing over time."""

from collections import defaultdict
from typing import NamedTuple

from ..accounts.fold import Accounts
from ..accounts.services import fleets
from ..health.pace import slow_replicas, typical_times
from ..result import Json
from ..units import FOREVER

_MOST_REPLICAS = 24
_MOST_SPANS = 300
_WELL = ("serving", "closed", "gone")
_BALANCER = "ejection "  # with the space, the name of no resource

# From when, until when, and in what state.
Span = tuple[int, int, str]


class Row(NamedTuple):
    replica: int
    sent: int
    ok: int
    # For each lane: the name of a resource, or "" for the replica itself; and its spans.
    lanes: list[tuple[str, list[Span]]]
    # The time in each state that is not well.
    times_ns: dict[str, int]
    typical_ns: int | None = None
    is_slow: bool = False


class Strips:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        # By service, replica and lane.
        self._changes: dict[tuple[str, int, str], list[tuple[int, str]]] = defaultdict(list)
        self._ejections: dict[tuple[str, int], list[Span]] = defaultdict(list)

    def feed(self, event: Json) -> None:
        now = self._accounts.now
        if event["ev"] == "turned" and "@" in event["res"]:
            name, _, index = event["res"].partition("@")
            service = self._accounts.scenario.resources[name].service or ""
            self._changes[service, int(index), name].append(
                (event["at"], event["state"].replace("_", " "))
            )
        elif "replica" in event and "task" not in event and "service" in event:
            key = event["service"], event["replica"]
            if event["ev"] == "ejected":
                self._ejections[key].append((now, event.get("until", FOREVER), "ejected"))
            self._note_state(*key, is_new=event["ev"] in ("crashed", "gone"))

    def _note_state(self, service: str, index: int, is_new: bool) -> None:
        roster, now = self._accounts.part(fleets)[service].roster, self._accounts.now
        state = next((name for name, mask in roster.in_state.items() if mask >> index & 1), "gone")
        word = (
            state if state != "ready" else "serving" if roster.serving >> index & 1 else "unready"
        )
        changes = self._changes[service, index, ""]
        if not changes or changes[-1][1] != word:
            changes.append((now, word))
        for (owner, replica, lane), turns in self._changes.items() if is_new else ():
            if lane and (owner, replica) == (service, index):
                turns.append((now, "closed"))

    def _row(self, service: str, index: int, figures: Json, names: list[str]) -> Row:
        end = self._accounts.now
        is_of_the_start = index < self._accounts.scenario.services[service].replicas
        lanes, times_ns = [], defaultdict[str, int](int)
        for name in ("", _BALANCER, *names):
            first = "closed" if name else "serving" if is_of_the_start else "gone"
            changes = [(0, first), *self._changes.get((service, index, name), ())]
            ends = [*(at for at, _ in changes[1:]), end]
            spans = [(at, until, word) for (at, word), until in zip(changes, ends, strict=True)]
            if name == _BALANCER:
                ejections = self._ejections[service, index]
                spans = [(at, min(until, end), word) for at, until, word in ejections]

            spans = [
                each for each in spans if each[0] < each[1] and each[2] not in ("closed", "gone")
            ]
            for at, until, word in spans:
                if word not in _WELL:
                    times_ns[word if name in ("", _BALANCER) else f"{name} {word}"] += until - at
            if spans or not name:
                lanes.append((name, _fewer(spans)))
        return Row(index, figures["offered"], figures["ok"], lanes, times_ns)

    def by_service(self, summary: Json) -> dict[str, Json]:
        """The replicas that fared worst, and how many there were."""
        services = {}
        for service, figures in summary.get("services", {}).items():
            names = sorted({lane for owner, _, lane in self._changes if lane and owner == service})
            rows = [self._row(service, *each, names) for each in enumerate(figures["replicas"])]
            fleet = self._accounts.part(fleets)[service]
            # Replicas that came and went lived through different times, and cannot be compared.
            is_fixed = not self._accounts.scenario.replaces_replicas(service)
            slow = {index for index, _, _ in slow_replicas(fleet) if is_fixed}
            times = typical_times(fleet) if is_fixed else {}
            rows = [
                row._replace(typical_ns=times.get(row.replica), is_slow=row.replica in slow)
                for row in rows
            ]
            rows.sort(key=_badness, reverse=True)
            services[service] = {
                "count": len(rows),
                "rows": [each._asdict() for each in rows[:_MOST_REPLICAS]],
            }
        return services


def _badness(row: Row) -> tuple[int, int, int]:
    """All that a slow replica was sent counts against it."""
    let_down = row.sent if row.is_slow else row.sent - row.ok
    return let_down, sum(row.times_ns.values()), row.typical_ns or 0


def _fewer(spans: list[Span]) -> list[Span]:
    """Very many become one that says so."""
    if len(spans) <= _MOST_SPANS:
        return spans
    return [*spans[:_MOST_SPANS], (spans[_MOST_SPANS][0], max(s[1] for s in spans), "flapping")]
