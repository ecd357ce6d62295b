"""A replica's life: it is added, starts, is held down and let up, is removed, drains and goes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial

from ..accounts.replica_invariants import drains_first, out_of_memory, true_startup
from ..accounts.scaling_invariants import reconciles_in_order
from ..accounts.service_invariants import crash_ends_all
from ..model.services import Pause, Startup
from ..result import Json
from ..rules import Rule
from ..units import FOREVER, SECOND
from .agenda import DEADLINE, READY
from .crashes import drop_resources, end_all_on
from .pool import dispatch
from .probe_ending import LoadInTurn
from .services import Service
from .state import Replica, Request, Task
from .timers import Timer

# What holds a replica down until its own timer fires.
_A_RESTART = "restart"
# After so long a replica's pauses begin to double afresh.
_STABLE_AFTER_NS = 600 * SECOND


class ManagedService(Service):
    def reconcile(self, load: LoadInTurn | None = None) -> None:
        """`load` is this turn's, if it may have been judged already."""
        load = load or LoadInTurn(self.run)
        while change := self.roster.next_change():
            name, replica = change[0], self.replica(change[1])
            self.log.expect(reconciles_in_order, {"ev": name, **replica.fields})
            if name == "added":
                self._add(replica)
                self._start(replica, load)
            else:
                self._remove(replica)

    def _add(self, replica: Replica) -> None:
        self.roster.add(replica, self.log.now)
        replica.restarts = 0
        if cores := self.run.cores_of_replicas.get(replica):
            cores.refill_quota()

    def _start(self, replica: Replica, load: LoadInTurn) -> None:
        replica.up_since = self.log.now
        # The wait graph may have made some in the meantime.
        replica.copies.clear()
        if (startup := self.settings.startup) is None:
            return
        replica.ready_at = None
        due = {"ev": "submitted", "step": startup.place, "kind": startup.kind, **replica.fields}
        if load.is_due_as_shown_by(due):
            task = self.run.submit(due, self.run.kinds[startup.kind], None, self.startups, replica)
            self.startups += 1
            if self.run.has_raw_permits:
                task.request = Request(task)
            replica.pending[startup.place] = task.submitter = _Starting(
                self, startup, replica, task
            )
            dispatch(self.run, task, None)

    def started_up(self, replica: Replica, startup: Startup, passed: bool) -> None:
        if passed:
            self.roster.turn_ready(replica, self.log.now)
            self.reconcile()
        else:
            self.restart(replica, f"{startup.place}.again_after", startup.again_after)

    def hold_down(self, replica: Replica, holder: Hashable) -> None:
        replica.held_by.add(holder)
        if replica.state == "down":
            return
        self.log.expect(crash_ends_all, {"ev": "crashed", **replica.fields})
        self.roster.crash(replica, self.log.now)
        replica.cancel_pending()
        replica.end_probe_streaks()
        end_all_on(self, replica)
        if not self.roster.is_member(replica.index):
            self._leave(replica)

    def let_up(self, replica: Replica, holder: Hashable, load: LoadInTurn) -> bool:
        """Whether that restarts it."""
        if holder not in replica.held_by:
            return False
        replica.held_by.remove(holder)
        if replica.held_by:
            return False
        self.log.expect(crash_ends_all, {"ev": "restarted", **replica.fields})
        self.roster.start(replica, self.log.now)
        self._start(replica, load)
        return True

    def restart(self, replica: Replica, step: str, pause: Pause) -> None:
        """It crashes, and a timer of that step lets it up."""
        self.hold_down(replica, _A_RESTART)
        if replica.state != "down":
            return
        if self.log.now - replica.up_since >= _STABLE_AFTER_NS:
            replica.restarts = 0
        after_ns = pause.after(replica.restarts)
        if pause.cap_ns is not None:
            replica.restarts += 1
        if after_ns < FOREVER:
            come_back = partial(self._come_back, replica)
            timer = self.timer_of(replica, step, crash_ends_all, come_back)
            timer.set_in_background(self.log.now + after_ns)

    def _come_back(self, replica: Replica) -> None:
        load = LoadInTurn(self.run)
        if self.let_up(replica, _A_RESTART, load):
            self.reconcile(load)

    def overfilled(self, replica: Replica) -> None:
        memory = self.settings.memory
        if memory and replica.state != "down" and memory.place not in replica.pending:
            crash = partial(self.restart, replica, f"{memory.place}.restart", memory.restart)
            self.timer_of(replica, memory.place, out_of_memory, crash).set(self.log.now, READY)

    def _remove(self, replica: Replica) -> None:
        settings = self.settings
        self.roster.remove(replica)
        replica.cancel_pending(but=settings.memory.place if settings.memory else None)
        replica.end_probe_streaks()
        self.forget_conduct(replica)
        if not replica.live:
            self._leave(replica)
        elif settings.drain_ns < FOREVER:
            crash = partial(self.hold_down, replica, settings.drain_place)
            timer = self.timer_of(replica, settings.drain_place, drains_first, crash)
            timer.set(self.log.now + settings.drain_ns, DEADLINE)

    def drained(self, replica: Replica) -> None:
        place, opening = self.settings.drain_place, {"ev": "gone", **replica.fields}
        if deadline := replica.pending.get(place):
            deadline.cancel()
        vanish = partial(self._vanish, replica)
        self.timer_of(replica, place, drains_first, vanish, opening).set(self.log.now, READY)

    def _leave(self, replica: Replica) -> None:
        self.log.expect(drains_first, {"ev": "gone", **replica.fields})
        self._vanish(replica)

    def _vanish(self, replica: Replica) -> None:
        self.roster.end(replica)
        replica.cancel_pending()
        replica.held_by.clear()
        drop_resources(replica)

    def timer_of(
        self,
        replica: Replica,
        step: str,
        rule: Rule,
        follow: Callable[[], None],
        opening: Json | None = None,
    ) -> Timer:
        """One that is pending on the replica until it fires."""

        def fire() -> None:
            del replica.pending[step]
            follow()

        opening = opening or {"ev": "timer", "step": step, **replica.fields}
        timer = replica.pending[step] = Timer(self.run.timers, rule, opening, fire)
        return timer


class _Starting:
    """A start-up in progress. It is its task's submitter."""

    def __init__(
        self, service: ManagedService, settings: Startup, replica: Replica, task: Task
    ) -> None:
        self._service, self._settings, self._replica, self._task = service, settings, replica, task

    def returned(self) -> None:
        """Nobody waits for its submit."""

    def cancel(self) -> None:
        self._task.submitter = None

    def answered(self, task: Task) -> None:
        task.submitter = None
        service, replica, passed = self._service, self._replica, task.outcome == "completed"
        opening = {"ev": "started_up", **replica.fields, "result": "passed" if passed else "failed"}
        judge = partial(service.started_up, replica, self._settings, passed)
        timer = service.timer_of(replica, self._settings.place, true_startup, judge, opening)
        timer.set(service.log.now, READY)
