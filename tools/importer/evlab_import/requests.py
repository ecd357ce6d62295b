"""The requests that the traces show, or else that the metrics count."""

from collections import Counter
from dataclasses import dataclass, field

from .naming import ID, relaxed
from .notes import Notes, Refusal
from .reading.labels import SURE_OF_ALL, Label
from .reading.metrics import Metrics
from .reading.spans import Origin
from .reading.traces import Spans
from .shown.calls import Call, every_call, requests_of
from .shown.words import keep_shared

_OF_HIBERNATE = ("Transaction.commit", "Session.")


@dataclass
class Traced:
    requests: list[Call] = field(default_factory=list)
    with_hibernate: set[str] = field(default_factory=set)  # services

    def services(self) -> set[str]:
        return {call.label.service for call in every_call(self.requests)}

    def entry(self) -> str | None:
        """The service that takes most of the load."""
        loads = Counter(call.label.service for call in self.requests)
        return min(loads, key=lambda name: (-loads[name], name)) if loads else None


def from_traces(paths: list[str], notes: Notes) -> Traced:
    spans, traced, labels = Spans(notes), Traced(), set[Label]()
    for path in paths:
        spans.read(path)
    while spans.by_trace:
        trace = spans.by_trace.popitem()[1]
        labels.update(span[4] for span in trace if span[4].role == "inner")
        for each in requests_of(trace, notes):
            if each.label.part != "receive" or each.children:
                traced.requests.append(each)
            else:
                notes.counted["spans that only wait for a message"] += 1
    if paths and not traced.requests:
        raise Refusal(
            "nothing to model: every span is a call whose parent is missing, or a wait for a "
            "message, so none stands for a request"
        )
    traced.with_hibernate = {e.service for e in labels if e.name.startswith(_OF_HIBERNATE)}
    keep_shared(traced.requests)
    return traced


def service_named(label: str, known: list[str], entry: str) -> str:
    """The service of a series. One whose label names none is the one that takes the load."""
    return {relaxed(each): each for each in known}.get(relaxed(label), entry)


def from_metrics(metrics: Metrics, services: list[str]) -> Traced:
    """`services` has that of each route."""
    log, origin = metrics.log, Origin(sampling=metrics.share)
    labels = [
        Label(
            service,
            "server",
            method,
            path,
            "" if path else "request",
            sure=SURE_OF_ALL if ID in path else 1,
        )
        for service, (method, path) in zip(services, log.routes, strict=True)
    ]
    rows = zip(log.route, log.time, log.took, log.failed, strict=True)
    requests = [
        Call(labels[route], round(1e6 * time), round(1e6 * took), bool(failed), [], origin=origin)
        for route, time, took, failed in rows
    ]
    keep_shared(requests)
    return Traced(requests)
