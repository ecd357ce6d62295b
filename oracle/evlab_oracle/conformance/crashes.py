"""What holds a replica down, and how a crash ends all that is there."""

from ..accounts.service_invariants import crash_ends_all
from ..injections import Injection
from ..rules import policy
from ..units import FOREVER
from .pool import Pool
from .run import Run
from .services import Service, services_of
from .state import Replica, Task
from .timers import Timer


def hold_down(service: Service, replica: Replica) -> None:
    replica.held_down += 1
    if replica.held_down == 1:
        service.log.expect(crash_ends_all, {"ev": "crashed", **replica.fields})
        service.down |= 1 << replica.index
        _crash(service, replica)


def let_up(service: Service, replica: Replica) -> None:
    replica.held_down -= 1
    if not replica.held_down:
        service.log.expect(crash_ends_all, {"ev": "restarted", **replica.fields})
        service.down ^= 1 << replica.index
        replica.up_since = service.log.now
        replica.copies.clear()


def _crash(service: Service, replica: Replica) -> None:
    run, tasks = service.run, list(replica.live)
    for each in services_of(run):
        each.suspects.end_clearances()
    if replica.probe is not None:
        replica.probe.cancel()
        service.probed ^= 1 << replica.index
    replica.probe, replica.failed_probes = None, 0
    for task in tasks:
        _halt(run, task)
    for resource in replica.copies.values():
        resource.vanish()
    replica.copies.clear()
    for task in tasks:
        _give_back(task)
        _end(service, task)


def _halt(run: Run, task: Task) -> None:
    """It loses its turns and its place in any line, with no event."""
    if not task.at_work:
        return
    run.agenda.cancel(task.thread)
    run.cores_of(task).forget(task)
    while (scope := task.scope) is not None and scope.owner == task.id:
        if scope.timer is not None:
            scope.timer.cancel()
        task.leave(scope)
    if task.step is not None:
        task.step.halt(task)
    task.wait = None


def _give_back(task: Task) -> None:
    child = task.target
    pool = child.pool if isinstance(child, Task) and child.replica is not task.replica else None
    if isinstance(child, Task) and isinstance(pool, Pool) and child in pool.blocked:
        pool.reject(policy.ON_FULL, child)
    held, task.undone_by_a_crash = task.undone_by_a_crash, ()
    for give_back in reversed(held):
        give_back()
    for resource in sorted(task.request.permits if task.request else (), key=lambda r: r.name):
        resource.take_back(task)


def _end(service: Service, task: Task) -> None:
    pool, parent = task.pool, task.parent
    if task.outcome is None:
        service.fail(task)
    task.target = None
    if task.at_work:
        service.run.exit(task)
    elif isinstance(pool, Pool) and task in pool.blocked:
        del pool.blocked[task]
        if parent is None or parent.replica is not task.replica:
            pool.submit_returns(task, parent)


class InjectedCrash:
    def __init__(self, service: Service, entry: Injection) -> None:
        self._service, self._entry = service, entry
        opening = {"ev": "timer", "step": entry.place}
        self._timer = Timer(service.run.timers, crash_ends_all, opening, self._fire)
        self._timer.set_in_background(entry.start)

    def _fire(self) -> None:
        service, entry = self._service, self._entry
        begins = entry in service.crashes_ahead
        every = range(service.settings.replicas) if entry.replica is None else [entry.replica]
        for index in every:
            (hold_down if begins else let_up)(service, service.replica(index))
        if begins:
            service.crashes_ahead.remove(entry)
            if entry.until < FOREVER:
                self._timer.set_in_background(entry.until)
