"""A consumer's spans are deliveries of messages."""

from ..notes import Json
from ..reading.labels import Label
from .service import Service

# By `messaging.system`: how long a message may be worked on, and what its failure does.
_BROKERS = {
    "kafka": ("5min", "requeue"),
    "rabbitmq": ("30min", "requeue"),
    "servicebus": ("1min", "requeue"),
    "gcp_pubsub": ("10s", "wait"),
}
_LIKE_SQS = "30s", "wait"
_ATTEMPTS = 10


def deliver(service: Service, label: Label, kind: str, consumers: str) -> str:
    """Makes that kind the message, and returns the kind that now handles it."""
    draft = service.draft
    handler = draft.kind(f"{kind}-handler", draft.tasks[kind])
    visibility, on_failure = _BROKERS.get(label.peer, _LIKE_SQS)
    step: Json = {"deliver": handler, "on": consumers, "on_failure": on_failure}
    step["visibility"] = draft.param(f"{kind}_visibility", visibility)
    step["attempts"] = draft.param(f"{kind}_attempts", _ATTEMPTS)
    draft.tasks[kind] = [step]
    service.notes.assumed.append(
        f"a message of {kind} comes again after a failure or {visibility}, up to {_ATTEMPTS} times"
    )
    return handler
