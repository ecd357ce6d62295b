"""A service's probes."""

from __future__ import annotations

from functools import partial

from ..accounts.balancer import members
from ..accounts.service_invariants import crash_ends_all, earned_readiness
from ..result import Json
from ..services import Probing
from ..units import FOREVER
from .agenda import DEADLINE, READY
from .crashes import InjectedCrash, hold_down, let_up
from .pool import Pool, dispatch
from .probe_ending import load_is_due
from .services import Service, services_of
from .sources import LoadedRun, RateSource
from .state import Replica, Request, Task
from .timers import Timer


def start_background(run: LoadedRun) -> None:
    """Sets the first timers of probes and crashes."""
    services = {each.settings.name: each for each in services_of(run)}
    for service in services.values():
        if service.settings.probe is not None:
            Prober(service, service.settings.probe)
    for entry in run.scenario.injections:
        if entry.service is not None:
            InjectedCrash(services[entry.service], entry)


class Prober:
    def __init__(self, service: Service, settings: Probing) -> None:
        self.service, self.settings = service, settings
        self.run, self.log = service.run, service.log
        self._sent = 0
        # Whether the load was due at the last `timer`.
        self._due: bool | None = None
        opening = {"ev": "timer", "step": settings.place, "service": service.settings.name}
        self._timer = Timer(self.run.timers, earned_readiness, opening, self._tick)
        self._timer.set_in_background(settings.every_ns)

    def _tick(self) -> None:
        service = self.service
        self._due = load_is_due(self.run)
        probes = [
            self._send(replica)
            for replica in map(service.replica, members(self._candidates()))
            if self._takes(replica)
        ]
        for probe in filter(None, probes):
            probe.load_was_due = self._due
        if self._due:
            service.suspects.end_clearances()
        self._timer.set_in_background(self.log.now + self.settings.every_ns)

    def _candidates(self) -> int:
        service = self.service
        if self._due is False:
            return sum(1 << replica.index for replica in service.occupied) & ~service.probed
        passed_over = service.down if service.settings.tests_liveness else 0
        return service.balancer.all & ~(service.probed | passed_over)

    def _takes(self, replica: Replica) -> bool:
        """Where the log cannot have told before, it tells now."""
        suspect = self.service.suspects.includes(replica)
        if self._due or suspect:
            return True
        if self._due is False and suspect is False:
            return False
        taken = self.log.event.items() >= self._first_event(replica).items()
        if suspect is None and taken:
            self.service.suspects.confirm(replica)
        elif self._due is None:
            self._learn(taken)
        return taken

    def _first_event(self, replica: Replica) -> Json:
        if replica.held_down:
            return {"ev": "probed", **replica.fields, "result": "failed"}
        return {"ev": "submitted", "step": self.settings.place, **replica.fields}

    def _learn(self, due: bool) -> None:
        self._due = due
        cut_short = not self.log.event or self.log.event.get("status") == "watchdog"
        for source in self.run.sources if not due and not cut_short else ():
            if isinstance(source, RateSource):
                source.has_stopped()

    def _send(self, replica: Replica) -> Probe | None:
        run, service, due = self.run, self.service, self._first_event(replica)
        if replica.held_down:
            self.log.expect(earned_readiness, due)
            self.fail(replica)
            return None
        kind, pool = service.probe_kind(run.kinds), service.probe_pool
        pool = pool and replica.own(pool)
        task = run.submit(due | {"kind": kind.name}, kind, pool, self._sent, replica)
        self._sent += 1
        if run.has_raw_permits:
            task.request = Request(task)
        probe = Probe(self, replica, task)
        dispatch(run, task, None)
        return probe

    def succeed(self, replica: Replica, load_was_due: bool | None) -> None:
        service, bit = self.service, 1 << replica.index
        replica.failed_probes = 0
        service.suspects.note_pass(replica, load_was_due)
        if service.balancer.unready & bit:
            self.log.expect(earned_readiness, {"ev": "ready", **replica.fields})
            service.balancer.unready ^= bit

    def fail(self, replica: Replica) -> None:
        balancer, bit = self.service.balancer, 1 << replica.index
        replica.failed_probes += 1
        if replica.failed_probes < self.settings.failures:
            return
        if self.settings.restart_ns is not None:
            self._restart(replica, self.settings.restart_ns)
        elif not balancer.unready & bit:
            self.log.expect(earned_readiness, {"ev": "unready", **replica.fields})
            balancer.unready |= bit

    def _restart(self, replica: Replica, after_ns: int) -> None:
        hold_down(self.service, replica)
        if after_ns < FOREVER:
            opening = {"ev": "timer", "step": f"{self.settings.place}.restart", **replica.fields}
            back = partial(let_up, self.service, replica)
            timer = Timer(self.run.timers, crash_ends_all, opening, back)
            timer.set_in_background(self.log.now + after_ns)


class Probe:
    """One that is outstanding. It is its task's submitter."""

    def __init__(self, prober: Prober, replica: Replica, task: Task) -> None:
        self._prober, self._replica, self._task = prober, replica, task
        self.load_was_due: bool | None = None
        task.submitter = self
        prober.service.probed |= 1 << replica.index
        self._set(prober.log.now + prober.settings.timeout_ns, DEADLINE)

    def _set(self, time: int, turn_class: int) -> None:
        result = "passed" if self._task.outcome == "completed" else "failed"
        opening = {"ev": "probed", **self._replica.fields, "result": result}
        timers = self._prober.run.timers
        timer = Timer(timers, earned_readiness, opening, self._judge, is_timeout=True)
        timer.set(time, turn_class)
        self._replica.probe = timer

    def returned(self) -> None:
        """Nobody waits for its submit."""

    def answered(self, task: Task) -> None:
        task.submitter = None
        if self._replica.probe is not None:
            self._replica.probe.cancel()
            self._set(self._prober.log.now, READY)

    def _judge(self) -> None:
        prober, replica = self._prober, self._replica
        replica.probe = None
        prober.service.probed ^= 1 << replica.index
        if self._task.outcome == "completed":
            prober.succeed(replica, self.load_was_due)
            return
        if self._task.outcome is None:
            self._cancel(self._task)
        prober.fail(replica)

    def _cancel(self, task: Task) -> None:
        run, pool = self._prober.run, task.pool
        run.time_out(task)
        if isinstance(pool, Pool) and task in pool.blocked:
            del pool.blocked[task]
        else:
            run.act_on_cancel(task, interrupt=True)
