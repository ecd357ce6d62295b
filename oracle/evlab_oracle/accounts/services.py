"""Enters where tasks run, each change of a replica's state, and what a crash ends."""

from collections import Counter, defaultdict
from functools import partial
from math import log

from ..log.formats import OUTCOMES
from ..model.injections import Injection
from ..model.services import Probing, ServiceSettings
from ..result import Json
from ..rules import describe, form
from ..units import BILLION, FOREVER, LARGEST_INTEGER
from .backlog import Backlog
from .census import Census
from .families import leave_children
from .fold import Accounts
from .hooks import CLOSE, Hooks, Objection
from .meters import LoadSpan, busy_share
from .permits import note_leaks_of
from .pools import dequeue
from .processors import ReplicaProcessor
from .roster import Roster
from .state import Replica, Semaphore, Task

HOOKS = Hooks()
on = partial(HOOKS.on, observed=False, only_with="services")


class Fleet:
    """The account of one service."""

    def __init__(self, settings: ServiceSettings, load: LoadSpan) -> None:
        self.settings = settings
        self.roster = Roster(settings)
        self.balancer = self.roster.balancer
        self.census = Census(self.roster, load)
        self.crashes = 0
        # The replica that the event before has doomed, and the `seq` at which it may crash.
        self.doomed = (-1, -1)
        # All by replica.
        self.offered: Counter[int] = Counter()
        self.ok: Counter[int] = Counter()
        # The sum of the logarithms of the times that those took.
        self.log_times: defaultdict[int, float] = defaultdict(float)
        # A child that completes may have counted against its replica, by its caller's timeout.
        self.blameless: Counter[int] = Counter()
        self.ejections: Counter[int] = Counter()
        # Of each probe: the passes in a row, or below 0 the failures.
        self.streaks: dict[Probing, Counter[int]] = {each: Counter() for each in settings.probes}
        # The tasks that the balancer sent, until their outcome.
        self.sent: set[Task] = set()
        self.unready = 0

    def end_streaks(self, replica: Replica) -> None:
        for streaks in self.streaks.values():
            streaks[replica.index] = 0


def fleets(accounts: Accounts) -> dict[str, Fleet]:
    services = accounts.scenario.services.items()
    return {name: Fleet(settings, accounts.load_span) for name, settings in services}


def fleet_of(accounts: Accounts, replica: Replica) -> Fleet:
    return accounts.part(fleets)[replica.service]


def fleet_named(accounts: Accounts, event: Json) -> Fleet:
    return accounts.part(fleets)[accounts.service(event).name]


def cores_used(accounts: Accounts, replica: Replica) -> int:
    """The integral up to now of its cores in use while it was ready, in billionths."""
    processor = accounts.part(Backlog).processors.get(replica)
    return processor.used_until(accounts.now) if isinstance(processor, ReplicaProcessor) else 0


def _before_a_change(accounts: Accounts, event: Json) -> tuple[Fleet, Replica]:
    """Counts the time that the event's replica has spent as it is."""
    replica = accounts.replica(event)
    fleet = fleet_of(accounts, replica)
    fleet.census.advance(accounts.now)
    cores_used(accounts, replica)
    return fleet, replica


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
            fleet.balancer.count_credits(replica.index, accounts.now)
            fleet.balancer.send(replica.index)
            fleet.offered[replica.index] += 1
            fleet.sent.add(task)
        elif replica.state == "starting" and "parent" not in event:
            replica.startup = task


@on(*OUTCOMES)
def answer(accounts: Accounts, task: Task, event: Json) -> None:
    if task.replica and task in (fleet := fleet_of(accounts, task.replica)).sent:
        fleet.sent.remove(task)
        fleet.balancer.answered(task.replica.index)
        if task.outcome == "completed":
            fleet.ok[task.replica.index] += 1
            fleet.log_times[task.replica.index] += log(accounts.now - task.submitted_at or 1)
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
    every = fleet_of(accounts, replica).streaks
    streaks = next((every[each] for each in every if each.named_as == event.get("step")), None)
    if streaks is None:
        raise Objection(f"{describe(event)}, but there is no such probe", rule=form.FIELDS)
    streak = streaks[replica.index]
    passed = event["result"] == "passed"
    streaks[replica.index] = max(streak, 0) + 1 if passed else min(streak, 0) - 1


@HOOKS.on("unready", "ready")
def change_readiness(accounts: Accounts, nobody: Task, event: Json) -> None:
    fleet, replica = _before_a_change(accounts, event)
    fleet.balancer.unready ^= 1 << replica.index
    if event["ev"] == "unready":
        fleet.unready += 1
    else:
        replica.serving_since = accounts.now


@HOOKS.on("added", "restarted")
def start(accounts: Accounts, nobody: Task, event: Json) -> None:
    if event["ev"] == "added":
        key = event["service"], event["replica"]
        accounts.replicas.setdefault(key, Replica(*key, state="gone"))
    fleet, replica = _before_a_change(accounts, event)
    (fleet.roster.add if event["ev"] == "added" else fleet.roster.start)(replica, accounts.now)
    replica.since, replica.seq, replica.serving_since = accounts.now, accounts.seq, accounts.now
    replica.startup = None
    accounts.drop_resources(replica)
    processor = accounts.part(Backlog).processors.get(replica)
    if event["ev"] == "added" and processor and processor.quota:
        processor.quota.refill()


@HOOKS.on("started_up")
def end_startup(accounts: Accounts, nobody: Task, event: Json) -> None:
    fleet, replica = _before_a_change(accounts, event)
    replica.startup = None
    if event["result"] == "passed":
        fleet.roster.turn_ready(replica, accounts.now)
        replica.serving_since = accounts.now
    else:
        fleet.doomed = replica.index, accounts.seq + 1


@HOOKS.on("scaled")
def scale(accounts: Accounts, nobody: Task, event: Json) -> None:
    fleet_named(accounts, event).roster.wanted = event["value"]


def _deploys(accounts: Accounts) -> dict[str, Injection]:
    return {each.place: each for each in accounts.scenario.injections if each.effect == "deploy"}


@HOOKS.on("timer", observed=False, only_with="deploy")
def deploy(accounts: Accounts, nobody: Task, event: Json) -> None:
    if entry := accounts.part(_deploys).get(event.get("step", "")):
        accounts.part(fleets)[entry.target or ""].roster.deploy(entry.pace)


@HOOKS.on("timer", observed=False, only_with="crashes")
def doom(accounts: Accounts, nobody: Task, event: Json) -> None:
    if "replica" in event:
        fleet = fleet_named(accounts, event)
        step, memory = event.get("step"), fleet.settings.memory
        if step == fleet.settings.drain_place or (memory and step == memory.place):
            fleet.doomed = event["replica"], accounts.seq + 1


@HOOKS.on("removed")
def remove(accounts: Accounts, nobody: Task, event: Json) -> None:
    fleet, replica = _before_a_change(accounts, event)
    fleet.roster.remove(replica)
    fleet.end_streaks(replica)
    replica.removed_at = accounts.now


@HOOKS.on("gone")
def end(accounts: Accounts, nobody: Task, event: Json) -> None:
    fleet, replica = _before_a_change(accounts, event)
    fleet.roster.end(replica)
    _clear(accounts, replica)


@HOOKS.on("crashed")
def crash(accounts: Accounts, nobody: Task, event: Json) -> None:
    fleet, replica = _before_a_change(accounts, event)
    fleet.roster.crash(replica, accounts.now)
    replica.since, replica.seq = accounts.now, accounts.seq
    fleet.crashes += 1
    fleet.end_streaks(replica)
    _clear(accounts, replica)


def _clear(accounts: Accounts, replica: Replica) -> None:
    for task in list(replica.tasks):
        _stop(accounts, replica, task)
    note_leaks_of(accounts, replica.resources.values(), certain=True)
    for name, resource in replica.resources.items():
        resource.absorb_keys(accounts.figures_of(name))
        # A pool's tasks have yet to log their exits, but these permits go with no event.
        if isinstance(resource, Semaphore):
            resource.activate(-resource.active, accounts.now)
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


@on(CLOSE)
def count_to_the_end(accounts: Accounts, nobody: Task, end: Json) -> None:
    for replica in accounts.replicas.values():
        _add_to_totals(accounts, replica)


@HOOKS.section("services")
def figures(accounts: Accounts, periods: range) -> Json:
    return {name: _figures_of(accounts, fleet) for name, fleet in accounts.part(fleets).items()}


def _figures_of(accounts: Accounts, fleet: Fleet) -> Json:
    figures: Json = {
        "ejections": fleet.ejections.total(),
        "crashes": fleet.crashes,
        "replicas": [
            {"offered": fleet.offered[index], "ok": fleet.ok[index]}
            for index in range(fleet.roster.numbers)
        ],
    }
    figures |= {"unready": fleet.unready, "old_replicas": fleet.roster.old.bit_count()}
    figures |= fleet.census.figures(accounts.now)
    if fleet.settings.cores.limited:
        figures["busy_share"] = _busy_share(accounts, fleet)
    return figures


def _busy_share(accounts: Accounts, fleet: Fleet) -> float | None:
    if accounts.header["clock"] != "virtual":
        return None
    used = sum(
        processor.under_load(accounts.now)
        for replica, processor in accounts.part(Backlog).processors.items()
        if replica and replica.service == fleet.settings.name
    )
    ready_ns = fleet.census.ready_ns_under_load(accounts.now)
    return busy_share(used, fleet.settings.cores.size * ready_ns)


@HOOKS.section("core_ns")
def core_ns(accounts: Accounts, periods: range) -> int | None:
    """An observed log does not show its replicas."""
    if not accounts.exact:
        return None
    billed = (
        fleet.census.replica_ns(accounts.now) * fleet.settings.billed_cores // BILLION
        for fleet in accounts.part(fleets).values()
    )
    return min(sum(billed), LARGEST_INTEGER)
