"""The invariants of services. The others hold in each replica, as it has its own accounts."""

from collections import Counter
from functools import partial

from ..model.services import Probing
from ..result import Json
from ..rules import describe
from ..units import FOREVER
from .fold import Accounts
from .hooks import ANY_OF_A_TASK, CLOSE, WITH_A_RESOURCE, Hooks, Objection
from .invariants import conservation
from .keys import key_of
from .permits import taken_on
from .services import fleet_of, fleets, is_balanced
from .state import Replica, Semaphore, Task

HOOKS = Hooks()
invariant = partial(HOOKS.invariant, observed=False)
on = partial(HOOKS.on, observed=False, only_with="services")
where_crashes_can_be = partial(HOOKS.on, observed=False, only_with="crashes")

_OF_A_DYING_TASK = ("released", "turned", "recorded", "load_failed", "failed", "work_exited")
_OF_A_LATECOMER = ("compared", "cancelled", "failed")


@invariant("lifecycle.replica", WITH_A_RESOURCE, only_with="services")
def own_replica(accounts: Accounts, task: Task, event: Json) -> None:
    """A task uses only shared resources and those of its own replica, and stays on its parent's
    unless a balancer sends it or a shared pool takes it."""
    name = event.get("res", "")
    if "@" in name and event.get("on") != "room" and not accounts.is_on(name, task.replica):
        raise Objection(f"{describe(event)}, but the task is not on that replica", task.seq)


@on("submitted", part_of=own_replica)
def stays_with_its_parent(accounts: Accounts, task: Task, event: Json) -> None:
    replica = accounts.replica(event) if "replica" in event else None
    if "res" in event and not accounts.is_on(event["res"], replica):
        raise Objection(f"{describe(event)}, but that pool is elsewhere")
    stays = "parent" in event and not is_balanced(accounts, event)
    if stays and (replica or "res" not in event):
        parent = accounts.task(event["parent"])
        if replica is not parent.replica:
            raise Objection(f"{describe(event)}, but its parent is elsewhere", parent.seq)


@invariant("policy.balance", "submitted", only_with="services")
def fair_choice(accounts: Accounts, task: Task, event: Json) -> None:
    """A balancer picks a replica that is in, by its `balance`, and none only if none is in."""
    if not is_balanced(accounts, event):
        return
    fleet = accounts.part(fleets)[accounts.service(event).name]
    balancer, balance = fleet.balancer, fleet.settings.balance
    allowed = balancer.inside(accounts.now)
    key = key_of(accounts, event) if balance == "by_key" else 0
    if allowed and (due := balancer.choice(allowed, key, accounts.now)) is not None:
        if event.get("replica") != due:
            raise Objection(f"{describe(event)}, but `{balance}` picks replica {due}")
    elif "replica" in event and not allowed >> accounts.replica(event).index & 1:
        raise Objection(f"{describe(event)}, but that replica is out of the balancer")
    elif allowed and "replica" not in event:
        raise Objection(f"{describe(event)} gets no replica, although one is in")


@HOOKS.on("compared", part_of=fair_choice)
def the_lesser_of_two(accounts: Accounts, task: Task, event: Json) -> None:
    chosen, other = task.replica, accounts.replica(event)
    balancer = fleet_of(accounts, other).balancer
    is_in = balancer.inside(accounts.now) >> other.index & 1
    if fleet_of(accounts, other).settings.balance != "two_choices":
        raise Objection(f"{describe(event)}, but its balancer compares no two", task.seq)
    if chosen is None or chosen is other or chosen.service != other.service or not is_in:
        raise Objection(f"{describe(event)}, which is not another replica that is in", task.seq)
    if balancer.load(chosen.index) - 1 > balancer.load(other.index):
        raise Objection(f"{describe(event)}, which has less load than the one chosen", task.seq)


@invariant("policy.ejection", "ejected")
def earned_ejection(accounts: Accounts, nobody: Task, event: Json) -> None:
    """A replica is ejected exactly after `failures` bad tasks in a row, for `for`, and never
    beyond `max_share`, or with `keep_one` as the last one in."""
    # That they came in a row is for conformance to check.
    replica = accounts.replica(event)
    fleet, index = fleet_of(accounts, replica), replica.index
    eject, most_bad = fleet.settings.eject, fleet.offered[index] - fleet.blameless[index]
    if eject is None or most_bad < eject.failures:
        raise Objection(f"{describe(event)}, but too few of its tasks have ended badly")
    if not fleet.balancer.may_eject(index, accounts.now):
        raise Objection(f"{describe(event)}, but it is out already, or the last one in")
    if not fleet.roster.may_eject_another(accounts.now):
        raise Objection(f"{describe(event)}, but `max_share` of the replicas are ejected already")
    if event.get("until", FOREVER) != fleet.settings.back_at(accounts.now):
        raise Objection(f"{describe(event)}, which is not `for` from now")


def _has_failed(accounts: Accounts, replica: Replica, probe: Probing | None) -> bool:
    streaks = fleet_of(accounts, replica).streaks
    return probe is not None and -streaks[probe][replica.index] >= max(1, probe.failures)


@invariant("policy.probe", "unready", "ready")
def earned_readiness(accounts: Accounts, nobody: Task, event: Json) -> None:
    """Each replica is probed in its turn. It is unready exactly from `failures` failed readiness
    probes in a row until `passes` pass in a row."""
    replica = accounts.replica(event)
    fleet = fleet_of(accounts, replica)
    probe, unready = fleet.settings.readiness, fleet.balancer.unready >> replica.index & 1
    if event["ev"] == "ready":
        has_passed = probe is not None and fleet.streaks[probe][replica.index] >= probe.passes
        earned = unready and replica.state == "ready" and has_passed
    else:
        earned = not unready and _has_failed(accounts, replica, probe)
    if not earned:
        raise Objection(f"{describe(event)}, which its probes do not bear out")


@invariant("lifecycle.crash", "crashed", "restarted")
def crash_ends_all(accounts: Accounts, nobody: Task, event: Json) -> None:
    """A replica crashes only by injection, a liveness probe, a failed start-up, its memory or the
    end of its drain. All its tasks then end at once, with `crashed` if they had no outcome, and
    none runs there until it is back."""
    replica = accounts.replica(event)
    if replica.state == "gone" or replica.down == (event["ev"] == "crashed"):
        raise Objection(f"{describe(event)}, but it is {replica.state}", replica.seq)
    if replica.down:
        _check_empty(replica)
        if not fleet_of(accounts, replica).roster.is_member(replica.index):
            raise Objection(f"{describe(event)}, but it has been removed", replica.seq)
    elif not _is_due_to_crash(accounts, replica):
        raise Objection(f"{describe(event)}, but nothing calls for that")


def _is_due_to_crash(accounts: Accounts, replica: Replica) -> bool:
    fleet = fleet_of(accounts, replica)
    if fleet.doomed == (replica.index, accounts.seq):
        return True
    if _has_failed(accounts, replica, fleet.settings.liveness):
        return True
    entries = accounts.scenario.crashes_of(replica.service)
    return any(each.start <= accounts.now and each.covers(replica.index) for each in entries)


def _check_empty(replica: Replica) -> None:
    for task in replica.tasks:
        raise Objection(f"task {task.id} outlives the crash of {replica.words}", replica.seq)


@where_crashes_can_be(ANY_OF_A_TASK, part_of=crash_ends_all)
def nothing_runs_while_down(accounts: Accounts, task: Task, event: Json) -> None:
    if (replica := task.replica) and replica.state == "down":
        allowed = _OF_A_DYING_TASK if task.seq < replica.seq else _OF_A_LATECOMER
        at_once = accounts.now == max(replica.since, task.submitted_at)
        if not at_once or event["ev"] not in allowed or event.get("error", "crashed") != "crashed":
            raise Objection(f"{describe(event)}, but {replica.words} is down", replica.seq)


@on(CLOSE, part_of=crash_ends_all)
def none_is_left_over(accounts: Accounts, nobody: Task, end: Json) -> None:
    for replica in accounts.replicas.values() if accounts.status not in (None, "watchdog") else ():
        if replica.down:
            _check_empty(replica)


class Guards(Counter[Task]):
    """How many calls of a task on a replica a shared breaker has admitted and not recorded."""

    def __init__(self, accounts: Accounts) -> None:
        super().__init__()


@where_crashes_can_be("admitted", "recorded")
def count_guard(accounts: Accounts, task: Task, event: Json) -> None:
    if task.replica and "@" not in event["res"]:
        guards = accounts.part(Guards)
        guards[task] += 1 if event["ev"] == "admitted" else -1
        if not guards[task]:
            del guards[task]


@where_crashes_can_be("failed", "work_exited", part_of=conservation)
def crash_gives_back(accounts: Accounts, task: Task, event: Json) -> None:
    if not (task.replica and task.seq < task.replica.seq and task.replica.down):
        return
    if task in accounts.part(Guards):
        raise Objection(f"{describe(event)}, but a shared breaker still counts its call", task.seq)
    for name in accounts.scenario.acquired if task.request and task.request.permits else ():
        semaphore = (
            None if name in accounts.totals else accounts.find(accounts.name_for(task, name))
        )
        if isinstance(semaphore, Semaphore) and taken_on(semaphore, task):
            raise Objection(f'{describe(event)}, but its replica keeps permits of "{name}"')
