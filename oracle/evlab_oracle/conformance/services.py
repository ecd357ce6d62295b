"""A service's replicas: where its balancer sends a task, and whom it ejects."""

from collections.abc import Callable

from ..accounts.service_invariants import crash_ends_all, earned_ejection, fair_choice
from ..model.injections import Injection
from ..model.services import ServiceSettings
from ..result import Json
from ..units import FOREVER
from .pool import TAKEN, TURNED_AWAY
from .probe_ending import Suspects
from .sources import LoadedRun
from .state import AnyPool, AnyService, Kind, Replica, Resource, Task


class Service(AnyService):
    """The accounts have held each choice against `balance`. Only its chance is judged here."""

    def __init__(
        self, run: LoadedRun, settings: ServiceSettings, make: Callable[[str, str], Resource]
    ) -> None:
        super().__init__(settings)
        self.run, self.log, self._make = run, run.log, make
        self.balancer = self.roster.balancer
        self.crashes_ahead: list[Injection] = run.scenario.crashes_of(settings.name)
        self.deploys_ahead = len(run.scenario.deploys_of(settings.name))
        # How many start-up tasks it has had.
        self.startups = 0
        self.suspects = Suspects(settings, self.roster)
        self._unjudged: set[Task] = set()
        self._last_rank = 0

    def copy(self, resource: Resource, replica: Replica) -> Resource:
        copy = self._make(resource.name, f"{resource.name}@{replica.index}")
        copy.replica = replica
        copy.begin(replica.up_since)
        return copy

    def send(self, due: Json, kind: Kind, pool: AnyPool | None, ordinal: int) -> Task:
        inside = self.balancer.inside(self.log.now)
        if inside:
            replica = self.replica(self.log.within("replica", 0, self.roster.numbers - 1))
            task = self.run.submit(due, kind, pool and replica.own(pool), ordinal, replica)
            self._follow_chance(task, replica.index, inside)
            self.balancer.send(replica.index)
            if self.settings.eject:
                self._unjudged.add(task)
        else:
            task = self.run.submit(due | {"service": self.settings.name}, kind, None, ordinal)
        task.balancer = self
        return task

    def _follow_chance(self, task: Task, chosen: int, inside: int) -> None:
        balance = self.settings.balance
        if balance not in ("random", "two_choices") or (size := inside.bit_count()) < 2:
            return
        if balance == "random":
            self._count_pick(_rank(chosen, inside), size)
            return
        other = self.log.within("replica", 0, self.roster.numbers - 1)
        due = {"ev": "compared", "task": task.id, **self.replica(other).fields}
        self.log.expect(fair_choice, due)
        low, high = sorted((_rank(chosen, inside), _rank(other, inside)))
        self._count_pair(low, high, size)
        if self.balancer.load(chosen) == self.balancer.load(other):
            self._toss("the lower of two with one load", chosen < other, 1, 2)

    def _count_pick(self, rank: int, size: int) -> None:
        """A coin for each replica would cost a large fleet too much."""
        last, self._last_rank = self._last_rank % size, rank
        self._toss("the lower half", rank < size // 2, size // 2, size)
        self._toss("every second one", rank % 2 == 1, size // 2, size)
        self._toss("the first", rank == 0, 1, size)
        self._toss("the last", rank == size - 1, 1, size)
        self._toss("the same again", rank == last, 1, size)
        self._toss("the next in line", rank == (last + 1) % size, 1, size)

    def _count_pair(self, low: int, high: int, size: int) -> None:
        half = size // 2
        self._toss(
            "one of each half", low < half <= high, 2 * half * (size - half), size * (size - 1)
        )
        self._toss("two of the lower half", high < half, half * (half - 1), size * (size - 1))
        self._toss("the first", low == 0, 2, size)
        self._toss("the last", high == size - 1, 2, size)
        self._toss("two neighbours", high == low + 1, 2, size)

    def _toss(self, what: str, happened: bool, ways: int, of: int) -> None:
        if 0 < ways < of:
            place = f"services.{self.settings.name}.balance, in picking {what},"
            self.run.draws.coin(place, self.log.seq - 1).observe(happened, ways / of)

    def turn_away(self, task: Task) -> int | None:
        if task.replica is None:
            self.log.expect(fair_choice, {"ev": "rejected", "task": task.id})
            self.run.decide(task, "rejected")
            return TURNED_AWAY
        if task.replica.state != "down":
            return None
        self.fail(task)
        return TAKEN

    def fail(self, task: Task) -> None:
        self.log.expect(crash_ends_all, {"ev": "failed", "task": task.id, "error": "crashed"})
        self.run.decide(task, "failed", "crashed")

    def answered(self, task: Task) -> None:
        if task.replica is not None:
            self.balancer.answered(task.replica.index)
            if self._unjudged:
                self.judge(task, None if task.outcome == "completed" else task.cause)

    def awaits_judgment(self, task: Task) -> bool:
        return task in self._unjudged

    def judge(self, task: Task, cause: str | None) -> None:
        eject, replica, now = self.settings.eject, task.replica, self.log.now
        if task not in self._unjudged or eject is None or replica is None:
            return
        self._unjudged.remove(task)
        if self.balancer.ejected(now) >> replica.index & 1:
            return
        if cause is None:
            replica.bad_tasks = 0
        elif cause in eject.errors:
            replica.bad_tasks += 1
            if replica.bad_tasks >= eject.failures and self._may_eject(replica):
                self._eject(replica)

    def _may_eject(self, replica: Replica) -> bool:
        now = self.log.now
        return self.balancer.may_eject(replica.index, now) and self.roster.may_eject_another(now)

    def _eject(self, replica: Replica) -> None:
        due: Json = {"ev": "ejected", **replica.fields}
        if (until := self.settings.back_at(self.log.now)) < FOREVER:
            due["until"] = until
        self.log.expect(earned_ejection, due)
        self.balancer.eject(replica.index, until)
        replica.bad_tasks = 0

    def forget_conduct(self, replica: Replica) -> None:
        """It is removed, and nothing that it has done or does counts for the next of its number."""
        self._unjudged.difference_update(replica.live)
        self.suspects.forget(replica)
        replica.bad_tasks = 0

    def keeps_the_run_alive(self, in_doubt: bool) -> bool:
        for replica in self.occupied:
            suspect = self.suspects.includes(replica)
            if (in_doubt if suspect is None else suspect) or self._awaits_crash(replica):
                return True
        return False

    def _awaits_crash(self, replica: Replica) -> bool:
        return any(entry.covers(replica.index) for entry in self.crashes_ahead)

    def may_crash(self, replica: Replica) -> bool:
        settings = self.settings
        if settings.liveness or settings.memory or self._awaits_crash(replica):
            return True
        if replica.state == "starting":
            # Its start-up may fail.
            return True
        may_drain = replica.state == "draining" or self.may_change_members()
        return may_drain and settings.drain_ns < FOREVER

    def may_change_members(self) -> bool:
        return bool(self.settings.autoscale or self.deploys_ahead or self.roster.old)


def _rank(replica: int, among: int) -> int:
    return (among & (1 << replica) - 1).bit_count()


def services_of(run: LoadedRun) -> list[Service]:
    return [each for each in run.services.values() if isinstance(each, Service)]
