"""Follows an exact log from its first event to its last, turn by turn."""

from collections.abc import Sequence

from ..log.formats import Format
from ..result import Json, LineOf
from ..rules import closure, form, lifecycle
from ..units import END_OF_TIME
from . import ending
from .agenda import ARRIVAL
from .background import start_background
from .explain import Explainer, explain
from .log import NO_EVENT, Departure
from .run import Run
from .sources import LoadedRun, Submitter
from .state import Thread
from .timers import Timer

_NAMES_ITS_THREAD = ("stolen", "started", "resumed", "worker_idle", "worker_woke")
# Any other event that opens a turn names the task whose turn it is.
_TELLS_OTHERWISE = frozenset(("submitted", "cancelled", "ejected", "end", *_NAMES_ITS_THREAD))


def follow(
    run: LoadedRun, format: Format, explainers: Sequence[Explainer], line: LineOf
) -> Json | None:
    """Returns the `end` event, or None if the log stops without one. Raises Broken."""
    log = run.log
    instant = _Instant(run)
    try:
        try:
            for source in run.sources:
                source.open()
            start_background(run)
            _follow_turns(run, instant)
        except Departure:
            if log.event is NO_EVENT:
                return None
            if log.event.get("ev") != "end" or log.event.get("status") != "watchdog":
                raise
        instant.check_size()
        ending.check_end(run, instant.size())
        for source in run.sources:
            source.check_none_missed(log.time)
    except Departure as departure:
        if flaw := format.events.flaw(log.event):
            raise form.FIELDS.broken(flaw, line(log.seq)) from None
        rule, message, proof = explain(run, departure, explainers)
        raise rule.broken(message, *(line(seq) for seq in (log.seq, *proof) if seq >= 0)) from None
    end, log.now = log.event, log.time
    log.accept()
    return end


class _Instant:
    def __init__(self, run: Run) -> None:
        self._log = run.log
        self.limit = run.scenario.limits.steps_per_instant
        self.first_seq = 0

    def size(self) -> int:
        return self._log.seq - self.first_seq

    def check_size(self) -> None:
        if self.size() > self.limit:
            cause = f"{self.size()} events share one time, which passes the limit"
            raise Departure(closure.LIMITS, cause=cause, proof=(self.first_seq,))


def _follow_turns(run: LoadedRun, instant: _Instant) -> None:
    """Returns at `end`."""
    log, live, begin_turn, cores = run.log, run.live, run.agenda.begin, run.cores
    take_turn, tells_otherwise = run.take_turn, run.timers.openers
    tells_otherwise |= _TELLS_OTHERWISE
    background, preludes = run.timers.background, run.preludes
    horizon = min(run.scenario.until, END_OF_TIME)
    while True:
        event, now = log.event, log.time
        actor: Thread | Submitter | Timer
        try:
            name = event["ev"]
            if name in preludes:
                event = _past_prelude(run, name)
                name = event["ev"]
            if name not in tells_otherwise:
                actor = live[event["task"]].thread
            elif name == "submitted" and "source" in event:
                actor = run.sources[event["source"]].submitters[event.get("client", 0)]
            elif name == "submitted":
                actor = live[event["parent"]].thread
            elif name in _NAMES_ITS_THREAD:
                actor = run.takers[event["thread"]]
            elif name == "cancelled":
                actor = _canceller(run, event["task"])
            elif name != "end":
                actor = run.timers.opened_by(event)
            else:
                run.actor = None
                return
        except (LookupError, TypeError, AttributeError):
            run.actor = None
            raise Departure(lifecycle.TURN, cause="no thread can take a turn with it") from None
        entry = actor.entry
        if entry is None:
            raise Departure(lifecycle.TURN, cause="its thread or source is neither woken nor due")
        if now >= horizon:
            ending.check_before_horizon(run, arrival=entry[1] == ARRIVAL)
        if now != log.now:
            if log.seq - instant.first_seq > instant.limit:
                instant.check_size()
            instant.first_seq = log.seq
            if background and actor in background:
                ending.check_still_lasts(run)
            if cores.shared:
                cores.check_none_overdue(now)
        begin_turn(entry, now)
        log.now = now
        run.actor = actor
        seq = log.seq
        if isinstance(actor, Thread):
            take_turn(actor)
        elif isinstance(actor, Submitter):
            actor.source.arrive(actor)
        else:
            actor.take_turn()
        if log.seq == seq:
            raise Departure(lifecycle.TURN, cause="its thread has nothing to log in this turn")


def _past_prelude(run: Run, name: str) -> Json:
    """A turn may open with events that name no task. What follows says whose turn it is."""
    log = run.log
    following = log.look_past(name)
    if following is NO_EVENT or following.get("status") == "watchdog":
        # The accounts have held these against their invariant.
        while log.event.get("ev") == name:
            log.now = log.time
            log.accept()
        raise Departure(lifecycle.TURN, cause="the log stops in mid-turn")
    if following.get("ev") == "end":
        raise Departure(lifecycle.TURN, cause="no thread can take a turn with it")
    return following


def _canceller(run: Run, task_id: int) -> Thread:
    parent = run.live[task_id].parent
    if parent is None:
        raise LookupError(task_id)
    return parent.thread
