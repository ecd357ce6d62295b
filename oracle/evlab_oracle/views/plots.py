"""How full each resource is over time, kept to a bounded size as the log streams by."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..accounts.services import fleets
from ..model.request_keys import without_key
from ..result import Json

_MOST_POINTS = 3000
_BREAKER_STATES = {"closed": 0, "half_open": 1, "open": 2}
_CHANGES = ("added", "started_up", "crashed", "restarted", "unready", "ready", "removed", "gone")

Point = tuple[int, int]


class Line:
    """A step function. Once `slot_ns` is set, it has only each slot's extremes and last value."""

    __slots__ = ("points", "slot_ns", "value")

    def __init__(self, value: int = 0) -> None:
        self.points = [(0, value)]
        self.value, self.slot_ns = value, 0

    def add(self, time: int, change: int) -> None:
        self.value += change
        self.points.append((time, self.value))
        if len(self.points) > 4 * _MOST_POINTS:
            self.shrink(_MOST_POINTS)

    def shrink(self, most: int) -> None:
        self.points = list(by_instant(self.points))
        if len(self.points) > most:
            # Powers of two nest, so a slot's extremes survive the next widening.
            self.slot_ns = max(self.slot_ns, 1 << (3 * self.points[-1][0] // most).bit_length())
        if self.slot_ns:
            self.points = list(keep_peaks(self.points, self.slot_ns))


def by_instant(points: Iterable[Point]) -> Iterator[Point]:
    """Each instant's highest and last value. A dip within one is only a hand-over."""
    for time, group in groupby(points, key=lambda point: point[0]):
        values = [value for _, value in group]
        yield from ((time, value) for value in dict.fromkeys((max(values), values[-1])))


def keep_peaks(points: Iterable[Point], slot_ns: int) -> Iterator[Point]:
    """Of each slot of time: the lowest point, the highest and the last, in their order."""
    for _, group in groupby(points, key=lambda point: point[0] // slot_ns):
        times, values = zip(*group, strict=True)
        kept = {values.index(min(values)), values.index(max(values)), len(values) - 1}
        yield from ((times[index], values[index]) for index in sorted(kept))


class _Share:
    """What one copy of a resource has put into the lines, which add up all its replicas."""

    __slots__ = ("active", "active_line", "limit", "name", "queued", "queued_line", "state")

    def __init__(self, plotter: "Plotter", name: str) -> None:
        self.name = name.partition("@")[0]
        self.active = self.queued = self.limit = self.state = 0
        self.active_line = plotter.line(self.name, "active")
        self.queued_line = plotter.line(self.name, "queued")


class Plotter:
    def __init__(self, accounts: Accounts) -> None:
        self.accounts = accounts
        # By the name of a resource or service, and what is measured.
        self.lines: dict[tuple[str, str], Line] = {}
        self._shares: dict[account.Resource, _Share] = {}
        # The event that ends a wait need not name what was waited for.
        self._awaited: dict[account.Task, account.Resource] = {}
        self._ejections: dict[tuple[str, int], list[Point]] = {}

    def line(self, name: str, what: str) -> Line:
        return self.lines.get((name, what)) or self.lines.setdefault((name, what), Line())

    def feed(self, record: account.Task, event: Json) -> None:
        if (pool := record.pool) is not None:
            self._plot(pool)
        if self._awaited and (awaited := self._awaited.get(record)):
            self._plot(awaited)
            if record.wait is None:
                del self._awaited[record]
        if "res" in event:
            if pool is None or event["res"] != pool.name:
                self._named(record, event)
        elif "task" not in event and "replica" in event:
            self._replica(event)

    def _plot(self, resource: account.Resource) -> _Share:
        share = self._shares.get(resource)
        if share is None:
            share = self._shares[resource] = _Share(self, resource.name)
        if resource.active != share.active:
            share.active_line.add(self.accounts.now, resource.active - share.active)
            share.active = resource.active
        if resource.queued != share.queued:
            share.queued_line.add(self.accounts.now, resource.queued - share.queued)
            share.queued = resource.queued
        return share

    def _named(self, record: account.Task, event: Json) -> None:
        resource = self.accounts.resources.get(without_key(event["res"]))
        if resource is None:
            return
        share = self._plot(resource)
        if event["ev"] == "waiting":
            self._awaited[record] = resource
        elif event["ev"] == "turned":
            self._turn(share, _BREAKER_STATES[event["state"]], event["at"])
        if (
            isinstance(resource, account.Semaphore)
            and resource.settings.adapt
            and not resource.key_copies
        ):
            self._limit(share, resource.limit)

    def _limit(self, share: _Share, limit: int) -> None:
        if limit != share.limit:
            self.line(share.name, "limit").add(self.accounts.now, limit - share.limit)
            share.limit = limit

    def _turn(self, share: _Share, state: int, at: int) -> None:
        for what, of in (("half open", 1), ("open", 2)):
            if change := (state == of) - (share.state == of):
                line = self.line(share.name, what)
                line.add(max(at, line.points[-1][0]), change)
        share.state = state

    def _replica(self, event: Json) -> None:
        name, now, key = (
            event["ev"],
            self.accounts.now,
            (event.get("service", ""), event["replica"]),
        )
        if name == "ejected":
            self._ejections.setdefault(key, []).append((now, event.get("until", 2**63)))
        elif name in _CHANGES:
            self._count_replicas(key[0])
        if name == "removed" and (spans := self._ejections.get(key)):
            spans[-1] = spans[-1][0], min(spans[-1][1], now)
        if name in ("crashed", "gone"):
            self._forget_crashed()

    def _count_replicas(self, service: str) -> None:
        fleet = self.accounts.part(fleets)[service]
        roster = fleet.roster
        groups = {
            "replicas down": roster.in_state["down"],
            "replicas not ready": roster.balancer.unready,
            "replicas starting": roster.in_state["starting"],
            "replicas draining": roster.in_state["draining"],
        }
        if self.accounts.scenario.replaces_replicas(service):
            groups["replicas serving"] = roster.serving
            self.lines.setdefault((service, "replicas serving"), Line(fleet.settings.replicas))
        for what, group in groups.items():
            line = self.lines.get((service, what))
            if change := group.bit_count() - (line.value if line else 0):
                self.line(service, what).add(self.accounts.now, change)

    def _forget_crashed(self) -> None:
        now, living = self.accounts.now, self.accounts.resources
        for resource in [each for each in self._shares if living.get(each.name) is not each]:
            share = self._shares.pop(resource)
            share.active_line.add(now, -share.active)
            share.queued_line.add(now, -share.queued)
            self._limit(share, 0)
            self._turn(share, 0, now)
        self._awaited = {task: each for task, each in self._awaited.items() if each in self._shares}

    def finish(self) -> dict[tuple[str, str], Line]:
        """A return from ejection has no event, so those lines are drawn last."""
        turns = []
        for (service, _), spans in self._ejections.items():
            reached = 0
            for begin, end in spans:
                turns += [(max(begin, reached), 1, service), (max(end, reached), -1, service)]
                reached = max(end, reached)
        for time, change, service in sorted(turns):
            if time <= self.accounts.now:
                self.line(service, "replicas ejected").add(time, change)
        return self.lines
