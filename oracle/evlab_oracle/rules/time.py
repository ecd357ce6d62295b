"""Time: waits end when they should. The agenda and the cores apply these as each turn begins."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import Charge, Rule, describe

if TYPE_CHECKING:
    from ..exact.log import Departure
    from ..exact.run import Run

NEVER_EARLY = Rule(
    "time.never_early", "No sleep, backoff, compute, deadline or arrival comes before it is due."
)
NEVER_LATE = Rule("time.never_late", "On the virtual clock, time never passes a turn that is due.")
TIES = Rule(
    "time.ties",
    "The turns of an instant run by class and order of scheduling, and a settle lets woken "
    "threads go first.",
)
ONE_INSTANT = Rule("time.one_instant", "All the events of a turn have the same `t`.")
DEADLINE = Rule("time.deadline", "A wait's `until` is the time at which it began plus its timeout.")
SHARED_CORES = Rule(
    "time.shared_cores", "On limited cores, a compute ends within 2 ns of having had its share."
)


def explain(run: Run, departure: Departure) -> Charge | None:
    log, due = run.log, departure.due
    if due is None:
        return None
    if log.event == due:
        message = f"{describe(due)} is at t {log.time}, but its turn is at t {log.now}"
        return Charge(ONE_INSTANT, message, (log.seq - 1,))
    if due["ev"] == "waiting" and log.event | {"until": 0} == due | {"until": 0}:
        found, wanted = log.event.get("until", "never"), due.get("until", "never")
        return Charge(DEADLINE, f"task {due['task']} waits until {found}, where {wanted} is due")
    return None
