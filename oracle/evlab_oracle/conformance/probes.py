"""A service's probes."""

from __future__ import annotations

from ..accounts.balancer import members
from ..accounts.service_invariants import earned_readiness
from ..model.services import Probing
from ..result import Json
from .agenda import DEADLINE, READY
from .pool import Pool, dispatch
from .probe_ending import LoadInTurn
from .replicas import ManagedService
from .state import Replica, Request, Task
from .timers import Timer


class Prober:
    def __init__(self, service: ManagedService, settings: Probing) -> None:
        self.service, self.settings = service, settings
        self.run, self.log = service.run, service.log
        self._tests_liveness = settings.restart is not None
        self._kind, self._pool = service.own_tasks[settings.place]
        self._sent = 0
        # As a mask: the replicas with one of its probes outstanding.
        self.outstanding = 0
        opening = {"ev": "timer", "step": settings.place, "service": service.settings.name}
        self._timer = Timer(self.run.timers, earned_readiness, opening, self._tick)
        self._timer.set_in_background(settings.every_ns)

    def _tick(self) -> None:
        service, load = self.service, LoadInTurn(self.run)
        probes = [
            self._send(replica)
            for replica in map(service.replica, members(self._candidates(load.due)))
            if self._takes(replica, load)
        ]
        for probe in filter(None, probes):
            probe.load_was_due = load.due
        if load.due and self._tests_liveness:
            service.suspects.end_clearances()
        self._timer.set_in_background(self.log.now + self.settings.every_ns)

    def _candidates(self, load_is_due: bool | None) -> int:
        service = self.service
        free = service.balancer.admitted & ~self.outstanding
        if load_is_due is False:
            return free & sum(1 << replica.index for replica in service.occupied)
        return free & ~service.roster.in_state["down"] if self._tests_liveness else free

    def _takes(self, replica: Replica, load: LoadInTurn) -> bool:
        """Where the log cannot have told before, it tells now."""
        suspect = self._tests_liveness and self.service.suspects.includes(replica)
        if load.due or suspect:
            return True
        if load.due is False and suspect is False:
            return False
        taken = self.log.event.items() >= self._first_event(replica).items()
        if suspect is None and taken:
            self.service.suspects.confirm(replica)
        elif load.due is None:
            load.learn(taken)
        return taken

    def probed(self, replica: Replica, result: str) -> Json:
        event = {"ev": "probed", **replica.fields, "result": result}
        return event | {"step": step} if (step := self.settings.named_as) else event

    def _first_event(self, replica: Replica) -> Json:
        if replica.state == "down":
            return self.probed(replica, "failed")
        return {"ev": "submitted", "step": self.settings.place, **replica.fields}

    def _send(self, replica: Replica) -> Probe | None:
        run, kind, due = self.run, self._kind, self._first_event(replica)
        if replica.state == "down":
            self.log.expect(earned_readiness, due)
            self.fail(replica)
            return None
        pool = self._pool and replica.own(self._pool)
        task = run.submit(due | {"kind": kind.name}, kind, pool, self._sent, replica)
        self._sent += 1
        if run.has_raw_permits:
            task.request = Request(task)
        probe = Probe(self, replica, task)
        dispatch(run, task, None)
        return probe

    def succeed(self, replica: Replica, load_was_due: bool | None) -> None:
        service, bit = self.service, 1 << replica.index
        replica.failed_probes[self.settings.place] = 0
        if self._tests_liveness:
            service.suspects.note_pass(replica, load_was_due)
            return
        replica.readiness_passes += 1
        if service.balancer.unready & bit and replica.readiness_passes >= self.settings.passes:
            self.log.expect(earned_readiness, {"ev": "ready", **replica.fields})
            service.balancer.unready ^= bit
            service.reconcile()

    def fail(self, replica: Replica) -> None:
        settings, balancer, bit = self.settings, self.service.balancer, 1 << replica.index
        failures = replica.failed_probes.get(settings.place, 0) + 1
        replica.failed_probes[settings.place] = failures
        if not self._tests_liveness:
            replica.readiness_passes = 0
        if failures < settings.failures:
            return
        if settings.restart is not None:
            self.service.restart(replica, f"{settings.place}.restart", settings.restart)
        elif not balancer.unready & bit:
            self.log.expect(earned_readiness, {"ev": "unready", **replica.fields})
            balancer.unready |= bit


class Probe:
    """One that is outstanding. It is its task's submitter."""

    def __init__(self, prober: Prober, replica: Replica, task: Task) -> None:
        self._prober, self._replica, self._task = prober, replica, task
        self.load_was_due: bool | None = None
        replica.pending[prober.settings.place] = task.submitter = self
        prober.outstanding |= 1 << replica.index
        # The turn that judges it.
        self.timer = self._set(prober.log.now + prober.settings.timeout_ns, DEADLINE)

    def _set(self, time: int, turn_class: int) -> Timer:
        result = "passed" if self._task.outcome == "completed" else "failed"
        opening, timers = self._prober.probed(self._replica, result), self._prober.run.timers
        timer = Timer(timers, earned_readiness, opening, self._judge, is_timeout=True)
        timer.set(time, turn_class)
        return timer

    def returned(self) -> None:
        """Nobody waits for its submit."""

    def answered(self, task: Task) -> None:
        task.submitter = None
        self.timer.cancel()
        self.timer = self._set(self._prober.log.now, READY)

    def cancel(self) -> None:
        """It is forgotten, and its task left alone."""
        self.timer.cancel()
        self._task.submitter = None
        self._prober.outstanding ^= 1 << self._replica.index

    def _judge(self) -> None:
        prober, replica = self._prober, self._replica
        replica.pending.pop(prober.settings.place).cancel()
        if self._task.outcome == "completed":
            prober.succeed(replica, self.load_was_due)
            return
        if self._task.outcome is None:
            self._time_out(self._task)
        prober.fail(replica)

    def _time_out(self, task: Task) -> None:
        run, pool = self._prober.run, task.pool
        run.time_out(task)
        if isinstance(pool, Pool) and task in pool.blocked:
            del pool.blocked[task]
        else:
            run.act_on_cancel(task, interrupt=True)
