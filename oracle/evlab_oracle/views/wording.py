"""Events in words."""

from ..policies.language import POLICIES
from ..result import Json

# What an event says besides any change in what the task does.
_NOTES = {
    "submitted": "is submitted",
    "overflow": 'finds "{res}" full or shut down',
    "dequeued": 'is removed from the queue of "{res}"',
    "started": "starts",
    "suspended": "gives its thread back",
    "resumed": "resumes",
    "work_exited": "its work exits",
    "completed": "completes",
    "failed": "fails with {error}",
    "rejected": 'is rejected by "{res}"',
    "discarded": "is discarded",
    "cancelled": "is cancelled",
    "drained": "is drained by a shutdown",
    "unseen": "ends with an outcome that the log cannot see",
    "parked": "is found parked with no deadline",
    "resized": '"{res}" may have {threads} threads',
    "cancel_signal": "is interrupted",
    "interrupt_observed": "sees the interrupt",
    "timed_out": "times out in {step}",
    "waiter_returned": "its join returns: {result}",
    "batch": "begins a batch of {size}",
    "shutdown": 'shuts "{res}" down ({mode})',
}
_NOTES |= {name: note for policy in POLICIES for name, note in policy.notes.items()}
_WORK = {"sleep": "works in {step} (sleep)", "compute": "works in {step} (compute)"}
_WAITS = {
    "room": 'waits for room in "{res}"',
    "grace": 'waits for the workers of "{res}" to finish',
    "join": "waits in {step} (join)",
    "exit": "waits in {step} for its children to exit",
    "settle": "lets the others settle",
}
WAITS_OF_POLICIES = {on: words for policy in POLICIES for on, words in policy.waits.items()}
_WAITS |= {on: words.doing for on, words in WAITS_OF_POLICIES.items()}
# The events that end the wait of all who wait for a resource.
FREEING = {words.ended_by for words in WAITS_OF_POLICIES.values() if words.ended_by}
# For the fields that an observed log, or a steal's cost, may leave out.
_UNSTATED = {"step": "its code", "res": "its pool", "error": "fault", "result": "ok"}


def _fill(template: str, event: Json) -> str:
    permits = f"{event['count']} permits" if "count" in event else "a permit"
    return template.format_map(_UNSTATED | event | {"permits": permits})


def note(event: Json) -> str:
    template = _NOTES.get(event["ev"], "") + (
        " (a deadline has expired)" if "cause" in event else ""
    )
    if event["ev"] == "submitted" and "replica" in event:
        template += ' to replica {replica} of "{service}"'
    elif event["ev"] == "rejected" and "res" not in event:
        template = "is rejected"
    return _fill(template, event) if "{" in template else template


def doing(event: Json) -> str:
    if event["ev"] == "backoff":
        return "backs off before a retry"
    template = _WAITS[event["on"]] if event["ev"] == "waiting" else _WORK[event["ev"]]
    return _fill(template, event)
