"""A consumer's spans are deliveries of messages, which come as often as their producers send
them."""

from collections import Counter, defaultdict

from ..amounts import rounded
from ..notes import Json
from ..reading.labels import Label
from ..shown.calls import Call, every_call
from .load import Load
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
_LONGEST_CHAIN = 4

# For each kind of message, how many a request of each route sends.
Producers = dict[Label, dict[Label, float]]


def deliver(service: Service, label: Label, kind: str, consumers: str) -> str:
    """Makes that kind the message, and returns the kind that now handles it."""
    draft = service.draft
    handler = draft.kind(f"{kind}-handler", draft.tasks[kind])
    visibility, on_failure = _BROKERS.get(label.peer, _LIKE_SQS)
    step: Json = {"deliver": handler, "on": consumers, "on_failure": on_failure}
    step["visibility"] = draft.param(f"{kind}_visibility", visibility)
    step["attempts"] = draft.param(f"{kind}_attempts", _ATTEMPTS)
    draft.tasks[kind] = [*service.overhead, step]
    service.notes.assumed.append(
        f"{kind}: a message comes again after a failure or {visibility}, up to {_ATTEMPTS} times"
    )
    return handler


def redelivery_ns(label: Label) -> float:
    """How long a message that fails twice may wait, with all else well."""
    visibility, on_failure = _BROKERS.get(label.peer, _LIKE_SQS)
    return 2e9 * int(visibility[:-1]) if on_failure == "wait" else 0


def producers_of(requests: list[Call]) -> Producers:
    """By the trace that a message is part of, or else by its destination."""
    counts = Counter(each.label for each in requests)
    messages = [each for each in requests if each.label.role == "consumer"]
    sent: dict[Label, Counter[Label]] = defaultdict(Counter)
    for each in messages:
        if each.sent_by and each.sent_by.label != each.label and counts[each.sent_by.label]:
            sent[each.label][each.sent_by.label] += 1
    unlinked = {each.label for each in messages if each.label.host} - sent.keys()
    for request in requests if unlinked else ():
        for call in every_call(request.children):
            for label in unlinked:
                if (
                    call.label.role == "call"
                    and call.label.host == label.host
                    and label != request.label
                ):
                    sent[label][request.label] += 1
    return {
        label: {
            route: counts[label] * n / by.total() / counts[route] for route, n in sorted(by.items())
        }
        for label, by in sent.items()
    }


def _sum_of(rates: list[tuple[float, float | Json]]) -> float | Json:
    """Each with its factor."""
    phases = [
        (
            factor,
            [(int(at[:-1]), e) for at, e in rate["phases"]]
            if isinstance(rate, dict)
            else [(0, rate)],
        )
        for factor, rate in rates
    ]
    summed = [
        [f"{at}s", rounded(sum(f * max(p for p in own if p[0] <= at)[1] for f, own in phases), 4)]
        for at in sorted({at for _, own in phases for at, _ in own})
    ]
    return {"phases": summed} if len(summed) > 1 else float(str(summed[0][1]))


def follow(load: Load, calm: Load, producers: Producers) -> None:
    """Adds the messages to a load from a log. Those of no known producer come as they were
    traced."""
    messages = [each for each in calm.rates if each.role == "consumer" and each not in load.rates]
    for label in messages * _LONGEST_CHAIN:
        senders = {k: n for k, n in producers.get(label, {}).items() if k in load.rates}
        if senders:
            load.rates[label] = _sum_of([(n, load.rates[route]) for route, n in senders.items()])
            load.expected[label] = sum(n * load.expected[route] for route, n in senders.items())
        elif label not in producers:
            load.rates[label] = rounded(calm.mean_rate(label), 4)
            load.expected[label] = calm.mean_rate(label) * load.seconds
