"""Whether a run may end, or must have ended, where its log says."""

from ..rules.closure import END, LIMITS
from ..units import END_OF_TIME, FOREVER, counted
from .log import Departure
from .sources import LoadedRun


def check_before_horizon(run: LoadedRun, arrival: bool) -> None:
    """For a turn at or after the scenario's `until`, or the largest time."""
    time, until = run.log.time, run.scenario.until
    if time > until or (time == until and arrival and run.virtual):
        raise Departure(END, cause=f"the run stops at t {until}")
    if time > END_OF_TIME:
        raise Departure(LIMITS, cause="time ends at 2^62 ns")


def check_still_lasts(run: LoadedRun) -> None:
    """For a turn in the background that opens an instant."""
    if run.virtual and not _may_last(run, run.log.time):
        raise Departure(END, cause="no other turn is scheduled, so the run had ended before")


def _may_last(run: LoadedRun, time: int) -> bool:
    over = sum(s.may_have_stopped() and not s.may_arrive_from(time) for s in run.sources)
    if run.agenda.pending - len(run.timers.background) > over:
        return True
    return any(service.keeps_the_run_alive(in_doubt=True) for service in run.services.values())


def check_end(run: LoadedRun, events_this_instant: int) -> None:
    """For the `end` event, which is the next one."""
    log = run.log
    status = log.event["status"]
    if log.seq > run.scenario.limits.events:
        raise Departure(LIMITS, cause=f"{log.seq} events pass the limit")
    if status == "watchdog":
        _check_watchdog(run, events_this_instant)
    elif log.event.keys() != {"ev", "status"}:
        raise Departure(END, cause="only a watchdog names a limit or a step")
    elif status == "horizon":
        _check_horizon(run)
    else:
        _check_at_rest(run, status)


def _check_at_rest(run: LoadedRun, status: str) -> None:
    log = run.log
    first, pending = run.agenda.first(), run.agenda.pending - len(run.timers.background)
    due_now = first is not None and first[0] <= log.now and log.seq > 0
    if due_now or pending > sum(source.may_have_stopped() for source in run.sources):
        raise Departure(END, cause="a turn is still scheduled", proof=(first[4],) if first else ())
    if any(service.keeps_the_run_alive(in_doubt=False) for service in run.services.values()):
        raise Departure(END, cause="a probe or a crash is yet to come to a live task's replica")
    if bool(run.live) != (status == "stuck"):
        proof = tuple(task.seq for task in list(run.live.values())[:3])
        raise Departure(END, cause=f"{counted(len(run.live), 'task')} live", proof=proof)
    if run.virtual and log.time != log.now:
        raise Departure(END, cause=f"it is at t {log.time}, but the run came to rest at {log.now}")


def _check_horizon(run: LoadedRun) -> None:
    log, until = run.log, run.scenario.until
    if until == FOREVER or log.time < until or (run.virtual and log.time > until):
        raise Departure(END, cause=f"t {log.time} is not the scenario's `until`")
    if run.virtual:
        run.agenda.check_none_due(until)
        for cores in (run.cores, *run.cores_of_replicas.values()):
            cores.check_none_overdue(until)
    if not _may_last(run, until):
        raise Departure(END, cause="no turn is scheduled, so the run had ended before")


def _check_watchdog(run: LoadedRun, events_this_instant: int) -> None:
    log, limits = run.log, run.scenario.limits
    first = run.agenda.first()
    reached = {
        "events": log.seq >= limits.events - 1,
        "steps_per_instant": events_this_instant >= limits.steps_per_instant,
        "live_tasks": len(run.live) >= limits.live_tasks,
        "time": run.virtual
        and run.agenda.pending > 0
        and (first is None or first[0] > END_OF_TIME),
        # The log does not show every thread that the driver needs.
        "threads": not run.virtual,
        "wall": not run.virtual and log.time >= limits.wall_ns,
    }
    if not reached.get(log.event.get("limit", "")):
        raise Departure(LIMITS, cause="the run had not reached that limit")
    step = log.event.get("step")
    places = [*run.scenario.sources, *(each.place for each in run.scenario.injections)]
    if step is not None and step not in run.steps and step not in places:
        raise Departure(LIMITS, cause="the scenario has no such step")
    if run.virtual and log.time != log.now and (run.actor or (first and first[0] < log.time)):
        raise Departure(END, cause=f"t {log.time} is not the time of the turn that it stopped")
