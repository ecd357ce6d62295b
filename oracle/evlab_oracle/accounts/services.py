"""Enters where tasks run, what takes a replica out of its balancer, and what a crash ends."""

from collections import Counter
from functools import partial

from ..formats import OUTCOMES
from ..result import Json
from ..services import ServiceSettings
from ..units import FOREVER
from .balancer import Balancer
from .families import leave_children
from .fold import Accounts
from .hooks import CLOSE, Hooks
from .permits import note_leaks_of
from .pools import dequeue
from .state import Replica, Semaphore, Task

HOOKS = Hooks()
on = partial(HOOKS.on, observed=False, only_with="services")


class Fleet:
    """The account of one service."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.balancer = Balancer(settings)
        self.crashes = 0
        # All by replica.
        self.offered: Counter[int] = Counter()
        self.ok: Counter[int] = Counter()
        # A child that completes may have counted against its replica, by its caller's timeout.
        self.blameless: Counter[int] = Counter()
        self.ejections: Counter[int] = Counter()
        self.failed_probes: Counter[int] = Counter()
        # The tasks that the balancer sent, until their outcome.
        self.sent: set[Task] = set()
        self.unready = 0

    def pause_ns(self) -> int:
        """For how long a replica stays out once it was taken out, if one ever was."""
        eject, probe = self.settings.eject, self.settings.probe
        pauses = [eject.for_ns if eject and self.ejections else 0]
        if probe and (self.unready or self.crashes):
            pauses.append(probe.restart_ns or probe.every_ns)
        return max(pauses)


def fleets(accounts: Accounts) -> dict[str, Fleet]:
    return {name: Fleet(settings) for name, settings in accounts.scenario.services.items()}


def fleet_of(accounts: Accounts, replica: Replica) -> Fleet:
    return accounts.part(fleets)[replica.service]


def is_balanced(accounts: Accounts, event: Json) -> bool:
    """Whether this `submitted` names a service that it comes to from outside."""
    if "parent" not in event:
        return "service" in event and "source" in event
    home = accounts.task(event["parent"]).replica
    return "service" in event and (home is None or home.service != event["service"])


@on("submitted")
def place(accounts: Accounts, task: Task, event: Json) -> None:
    if "replica" in event:
        replica = task.replica = accounts.replica(event)
        replica.tasks[task] = None
        if is_balanced(accounts, event):
            fleet = fleet_of(accounts, replica)
            fleet.balancer.send(replica.index)
            fleet.offered[replica.index] += 1
            fleet.sent.add(task)


@on(*OUTCOMES)
def answer(accounts: Accounts, task: Task, event: Json) -> None:
    if task.replica and task in (fleet := fleet_of(accounts, task.replica)).sent:
        fleet.sent.remove(task)
        fleet.balancer.answered(task.replica.index)
        if task.outcome == "completed":
            fleet.ok[task.replica.index] += 1
            fleet.blameless[task.replica.index] += task.parent is None


@on("work_exited", "dequeued", *OUTCOMES)
def forget(accounts: Accounts, task: Task, event: Json) -> None:
    if task.replica and task.thread is None and not task.queued and task.ended:
        task.replica.tasks.pop(task, None)


@HOOKS.on("ejected")
def eject(accounts: Accounts, nobody: Task, event: Json) -> None:
    replica = accounts.replica(event)
    fleet = fleet_of(accounts, replica)
    fleet.balancer.eject(replica.index, event.get("until", FOREVER))
    fleet.ejections[replica.index] += 1


@HOOKS.on("probed")
def count_probe(accounts: Accounts, nobody: Task, event: Json) -> None:
    replica = accounts.replica(event)
    streaks = fleet_of(accounts, replica).failed_probes
    streaks[replica.index] = streaks[replica.index] + 1 if event["result"] == "failed" else 0


@HOOKS.on("unready", "ready")
def change_readiness(accounts: Accounts, nobody: Task, event: Json) -> None:
    replica = accounts.replica(event)
    fleet = fleet_of(accounts, replica)
    fleet.balancer.unready ^= 1 << replica.index
    fleet.unready += event["ev"] == "unready"


@HOOKS.on("crashed")
def crash(accounts: Accounts, nobody: Task, event: Json) -> None:
    replica = accounts.replica(event)
    replica.down, replica.since, replica.seq = True, accounts.now, accounts.seq
    fleet = fleet_of(accounts, replica)
    fleet.crashes += 1
    fleet.failed_probes[replica.index] = 0
    for task in list(replica.tasks):
        _stop(accounts, replica, task)
    note_leaks_of(accounts, replica.resources.values(), certain=True)
    _add_to_totals(accounts, replica)
    accounts.drop_resources(replica)


def _stop(accounts: Accounts, replica: Replica, task: Task) -> None:
    accounts.end_wait(task)
    dequeue(accounts, task, {})
    leave_children(accounts, task)
    task.holds = tuple(each for each in task.holds if _outlasts_a_crash(accounts, each[0]))
    if task.ended:
        del accounts.tasks[task.id], replica.tasks[task]


def _outlasts_a_crash(accounts: Accounts, hold: str) -> bool:
    semaphore = accounts.resources.get(accounts.scenario.steps[hold]["hold"])
    return isinstance(semaphore, Semaphore) and semaphore.owned


def _add_to_totals(accounts: Accounts, replica: Replica) -> None:
    for name, resource in replica.resources.items():
        resource.finish(accounts.now)
        accounts.totals[name].absorb(resource, accounts.figures_of(name))


@HOOKS.on("restarted")
def restart(accounts: Accounts, nobody: Task, event: Json) -> None:
    replica = accounts.replica(event)
    replica.down, replica.since, replica.seq = False, accounts.now, accounts.seq
    accounts.drop_resources(replica)


@on(CLOSE)
def count_to_the_end(accounts: Accounts, nobody: Task, end: Json) -> None:
    for replica in accounts.replicas.values():
        _add_to_totals(accounts, replica)


@HOOKS.section("services")
def figures(accounts: Accounts, periods: range) -> Json:
    return {
        name: {
            "ejections": fleet.ejections.total(),
            "crashes": fleet.crashes,
            "replicas": [
                {"offered": fleet.offered[index], "ok": fleet.ok[index]}
                for index in range(fleet.settings.replicas)
            ],
        }
        for name, fleet in accounts.part(fleets).items()
    }
