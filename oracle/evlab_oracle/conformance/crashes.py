"""How a crash ends all that is on a replica."""

from ..rules import policy
from .pool import Pool
from .run import Run
from .services import Service, services_of
from .state import Replica, Task


def end_all_on(service: Service, replica: Replica) -> None:
    run, tasks = service.run, list(replica.live)
    for each in services_of(run):
        each.suspects.end_clearances()
    for task in tasks:
        _halt(run, task)
    drop_resources(replica)
    for task in tasks:
        _give_back(task)
        _end(service, task)


def drop_resources(replica: Replica) -> None:
    for resource in replica.copies.values():
        resource.vanish()
    replica.copies.clear()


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
