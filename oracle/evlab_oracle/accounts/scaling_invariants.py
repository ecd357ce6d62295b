"""The invariants of how many replicas a service has: its autoscaler, deploys and reconciling."""

from functools import partial

from ..model.scaling import Remembered, decide
from ..model.services import Autoscaling
from ..result import Json
from ..rules import describe
from ..units import counted
from .fold import Accounts
from .hooks import CLOSE, Hooks, Objection
from .services import Fleet, fleet_named, fleets
from .state import Task
from .usage import gauges

HOOKS = Hooks()
invariant = partial(HOOKS.invariant, observed=False)
where_one_scales = partial(HOOKS.on, observed=False, only_with="autoscale")


class Decisions:
    """Those of one autoscaler."""

    def __init__(self, fleet: Fleet, settings: Autoscaling) -> None:
        self.fleet, self.settings = fleet, settings
        self.remembered: Remembered = ((0, fleet.settings.replicas),)
        # The last one, and the `seq` of its `timer`.
        self.wanted, self.seq = fleet.settings.replicas, -1

    def check_carried_out(self) -> None:
        if self.wanted != self.fleet.roster.wanted:
            wish = f'{counted(self.wanted, "replica")} of "{self.fleet.settings.name}"'
            raise Objection(f"the usage calls for {wish}, but no `scaled` follows", self.seq)


def decisions(accounts: Accounts) -> dict[str, Decisions]:
    """By the autoscaler's place."""
    every = ((fleet, fleet.settings.autoscale) for fleet in accounts.part(fleets).values())
    return {settings.place: Decisions(fleet, settings) for fleet, settings in every if settings}


@invariant("capacity.replicas", "scaled")
def within_min_and_max(accounts: Accounts, nobody: Task, event: Json) -> None:
    """An autoscaler wants from `min` to `max` replicas. Deploys aside, none is added beyond the
    number wanted, and none is removed below it."""
    settings = accounts.service(event).autoscale
    if settings and settings.clamp(event["value"]) != event["value"]:
        raise Objection(f"{describe(event)}, which is not from {settings.least} to {settings.most}")


@HOOKS.on("added", "removed", part_of=within_min_and_max)
def towards_the_number_wanted(accounts: Accounts, nobody: Task, event: Json) -> None:
    roster = fleet_named(accounts, event).roster
    new = (roster.members ^ roster.old).bit_count()
    if event["ev"] == "added":
        strays = new >= roster.wanted
    else:
        strays = new <= roster.wanted and not roster.old >> accounts.replica(event).index & 1
    if strays:
        raise Objection(f"{describe(event)}, but it has {new} of the {roster.wanted} that it wants")


@invariant("policy.autoscale", "scaled")
def earned_scaling(accounts: Accounts, nobody: Task, event: Json) -> None:
    """At each timer an autoscaler wants exactly what follows from the usage that the log shows."""
    fleet = fleet_named(accounts, event)
    settings = fleet.settings.autoscale
    last = accounts.part(decisions)[settings.place] if settings else None
    if last is None or last.seq != accounts.seq - 1 or last.wanted == fleet.roster.wanted:
        raise Objection(f"{describe(event)}, but no autoscaler has just changed its mind")
    if event["value"] != last.wanted:
        raise Objection(f"{describe(event)}, but the usage calls for {last.wanted}", last.seq)


@where_one_scales("timer", part_of=earned_scaling)
def the_last_was_carried_out(accounts: Accounts, nobody: Task, event: Json) -> None:
    if last := accounts.part(decisions).get(event.get("step", "")):
        last.check_carried_out()


@where_one_scales(CLOSE, part_of=earned_scaling)
def none_is_left_undone(accounts: Accounts, nobody: Task, end: Json) -> None:
    last_seq = accounts.seq - 1 - bool(end)
    for last in accounts.part(decisions).values():
        if last.seq < last_seq or accounts.status not in (None, "watchdog"):
            last.check_carried_out()


@where_one_scales("timer")
def take_decision(accounts: Accounts, nobody: Task, event: Json) -> None:
    if last := accounts.part(decisions).get(event.get("step", "")):
        fleet, last.seq = last.fleet, accounts.seq
        sample = accounts.part(gauges)[fleet.settings.name].sample(fleet)
        last.wanted, last.remembered = decide(
            last.settings, fleet.roster.wanted, sample, accounts.now, last.remembered
        )


@invariant("policy.deploy", "added", "removed")
def within_surge_and_unavailable(accounts: Accounts, nobody: Task, event: Json) -> None:
    """A deploy adds no member beyond its `surge`, and removes no old one that it needs to stay
    within its `unavailable`."""
    roster = fleet_named(accounts, event).roster
    surge, unavailable = roster.leeway
    if event["ev"] == "added":
        if roster.old and roster.members.bit_count() >= roster.wanted + surge:
            raise Objection(f"{describe(event)}, which passes the surge of {surge}")
    elif roster.old >> accounts.replica(event).index & 1:
        left = (roster.old | roster.serving).bit_count() - 1
        if left < roster.wanted - unavailable:
            raise Objection(f"{describe(event)}, which leaves more than {unavailable} unavailable")


@invariant("policy.reconcile", "added", "removed")
def reconciles_in_order(accounts: Accounts, nobody: Task, event: Json) -> None:
    """A service removes and adds exactly the replicas that reconciling picks, in that order."""
    change = fleet_named(accounts, event).roster.next_change()
    if change != (event["ev"], event["replica"]):
        due = f"replica {change[1]} is to be {change[0]}" if change else "no change is due"
        raise Objection(f"{describe(event)}, but {due}")
