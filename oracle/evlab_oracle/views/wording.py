"""Events in words."""

from ..result import Json

# What an event says besides any change in what the task does.
_NOTES = {
    "submitted": "is submitted",
    "overflow": 'finds "{res}" full or shut down',
    "dequeued": 'is removed from the queue of "{res}"',
    "stolen": "is stolen from thread {victim}",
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
    "cancel_signal": "is interrupted",
    "interrupt_observed": "sees the interrupt",
    "timed_out": "times out in {step}",
    "acquired": 'gets a permit of "{res}"',
    "refused": 'is refused a permit of "{res}"',
    "overtaken": 'is overtaken at "{res}"',
    "released": 'releases a permit of "{res}"',
    "opened": 'opens "{res}"',
    "waiter_returned": "its join returns: {result}",
    "attempt": 'begins attempt {n} of "{retry}"',
    "retry_ended": 'its retry "{retry}" ends: {result}',
    "batch": "begins a batch of {size}",
    "shutdown": 'shuts "{res}" down ({mode})',
    "quiesced": 'stops helping "{res}": {result}',
    "worker_blocked": 'blocks a worker of "{res}": {result}',
}
_WORK = {"sleep": "works in {step} (sleep)", "compute": "works in {step} (compute)"}
_WAITS = {
    "permit": 'waits for a permit of "{res}"',
    "gate": 'waits at the gate "{res}"',
    "room": 'waits for room in "{res}"',
    "quiet": 'waits for "{res}" to fall quiet',
    "grace": 'waits for the workers of "{res}" to finish',
    "join": "waits in {step} (join)",
    "exit": "waits in {step} for its children to exit",
    "settle": "lets the others settle",
}
# For the fields that an observed log, or a steal's cost, may leave out.
_UNSTATED = {"step": "its code", "res": "its pool", "error": "fault", "result": "ok"}


def note(event: Json) -> str:
    template = _NOTES.get(event["ev"], "")
    return template.format_map(_UNSTATED | event) if "{" in template else template


def doing(event: Json) -> str:
    if event["ev"] == "backoff":
        return "backs off before a retry"
    template = _WAITS[event["on"]] if event["ev"] == "waiting" else _WORK[event["ev"]]
    return template.format_map(_UNSTATED | event)
