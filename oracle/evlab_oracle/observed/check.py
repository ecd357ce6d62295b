"""Checks an observed log, and fills in the result."""

from ..health.findings import collect
from ..reader import NO_EVENT, EventCallback, Reader
from ..result import Json, Result
from ..rules import claim, form, lifecycle
from ..rules.catalog import RULES
from ..scenario import Scenario
from ..units import SECOND
from .program import Program
from .suspicion import suspect_stall

# In a log that stops early, a request that ended this recently may be about to log its release.
_LATE_RELEASE_NS = SECOND


def check_observed(
    reader: Reader, header: Json, scenario: Scenario, result: Result, on_event: EventCallback | None
) -> Json | None:
    """Returns the `end` event, if there is one. Raises Broken."""
    result.skipped = [rule.name for rule in RULES if not rule.observed]
    program = Program(header, scenario, reader.line)
    for name in header.get("thread_types", {}).keys() - program.pools.keys() - {"*"}:
        raise form.HEADER.broken(f'thread_types: there is no pool "{name}"', reader.header_line)
    end, events = _read(reader, program, on_event)
    status = end["status"] if end else None
    stuck = status == "stuck"
    stalls = suspect_stall(program, reader.line, stuck)
    _close_accounts(program, at_rest=stuck or status == "quiescent")
    result.findings = collect(program.evidence, program.ledger, reader.line, stalls, stuck)
    result.summary = program.ledger.summary(header, status, program.now, events)
    if end and result.jfr is not None:
        claim.check_jfr(result.jfr, events, program.virtual_threads)
    return end


def _read(
    reader: Reader, program: Program, on_event: EventCallback | None
) -> tuple[Json | None, int]:
    end, seq = None, 0
    for time, event in reader.events(on_event):
        program.seq = seq
        if end is not None and (event is not NO_EVENT or reader.cut):
            raise program.broken(form.END_LAST, "the log goes on after `end`", seq - 1)
        if event is NO_EVENT:
            break
        if flaw := form.OBSERVED_EVENTS.flaw(event):
            raise program.broken(form.FIELDS, flaw)
        program.now = time
        if event["ev"] != "end":
            program.apply(event)
        elif (end := event)["status"] == "quiescent":
            _check_all_ended(program)
        seq += 1
    return end, seq


def _check_all_ended(program: Program) -> None:
    for task in program.tasks.values():
        if task.outcome is None:
            message = f"the run is quiescent, but task {task.id} has no outcome"
            raise program.broken(lifecycle.ONE_OUTCOME, message, task.seq)
        if task.at_work:
            message = f"the run is quiescent, but the work of task {task.id} has not exited"
            raise program.broken(lifecycle.ONE_START, message, task.seq)


def _close_accounts(program: Program, at_rest: bool) -> None:
    now = program.now
    for task in program.tasks.values():
        program.settle(task)
        if task.queued and task.pool is not None:
            task.pool.usage.note_left_queued(task.submitted_at, task.seq, now)
        if task.wait is not None and task.wait.resource is not None:
            task.wait.resource.usage.note_left_queued(task.wait.since, task.wait.seq, now)
        elif task.wait is not None:
            program.end_wait(task, task.wait)
    for semaphore in program.semaphores.values():
        for request, task, seq in semaphore.grants():
            if not request.live and (at_rest or now - request.ended_at > _LATE_RELEASE_NS):
                program.evidence.permit_leak(semaphore.name, task.kind, seq, request.ended_seq)
