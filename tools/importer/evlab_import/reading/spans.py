"""A small record of each span of OTLP, Jaeger and Zipkin JSON."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ..notes import Json
from .labels import Label, Role, has_failed, label_of

_ROLES: dict[object, Role] = {
    **dict.fromkeys((2, "2", "SPAN_KIND_SERVER", "SERVER", "server"), "server"),
    **dict.fromkeys((3, "3", "SPAN_KIND_CLIENT", "CLIENT", "client"), "call"),
    **dict.fromkeys((4, "4", "SPAN_KIND_PRODUCER", "PRODUCER", "producer"), "call"),
    **dict.fromkeys((5, "5", "SPAN_KIND_CONSUMER", "CONSUMER", "consumer"), "consumer"),
}
_MISSHAPEN = (KeyError, TypeError, ValueError, AttributeError, OverflowError)

# Its id, its parent's, its start and duration in microseconds, its label, whether it failed,
# and its origin.
Span = tuple[str, str, int, int, Label, bool, "Origin"]
_INSTANCE_KEYS = ("service.instance.id", "k8s.pod.name", "client-uuid", "container.id", "host.name")


class Origin(NamedTuple):
    instance: str = ""  # tells replicas apart, and is never shown
    sampling: float = 0  # the share of such traces that was kept, if it says


@lru_cache(maxsize=10_000)
def _origin(instance: str, state: str = "", chance: float = 0) -> Origin:
    """OpenTelemetry's trace state has the threshold of rejection, or once had a power of two."""
    if found := re.search(r"(?:^|,)\s*ot=(?:[^,]*;)?(th|p):([0-9a-f]{1,14})", state):
        chance = 1 - int(found[2], 16) / 16 ** len(found[2])
        if found[1] != "th":
            chance = 2.0 ** -min(int(found[2]), 30)
    return Origin(instance, float(f"{chance:.3g}") if 1e-9 < chance <= 1 else 0)


def _instance(tags: Json) -> str:
    return next((str(tags[key]) for key in _INSTANCE_KEYS if key in tags), "")


def _jaeger_chance(tags: Json) -> float:
    return float(tags["sampler.param"]) if tags.get("sampler.type") == "probabilistic" else 0


def _id(written: str | None) -> str:
    """One of zeros is none."""
    return (written or "").lower().lstrip("0")


def _attributes(holder: Json) -> Json:
    return {
        each["key"]: value
        for each in holder.get("attributes") or ()
        for value in (each.get("value") or {}).values()
    }


class Batch:
    """The spans of some records, each with its trace's id, and a count of what was none."""

    def __init__(self) -> None:
        self.spans: list[tuple[str, Span]] = []
        self.counted: Counter[str] = Counter()

    def take(self, record: Any) -> None:
        try:
            if isinstance(record, list):
                for each in record:
                    self.take(each)
            elif "traceId" in record:
                self._add_all([record], self._zipkin)
            elif "spans" in record:
                self._jaeger(record)
            elif scopes := record.get("scopeSpans") or record.get("instrumentationLibrarySpans"):
                self._otlp(record, scopes)
            else:
                keys = ("resourceSpans", "batches", "data", "result", "trace")
                self.take([record[key] for key in keys if record.get(key)])
        except _MISSHAPEN:
            self.counted["records that are no spans"] += 1

    def _add_all(self, spans: Iterable[Json], convert: Callable[[Json], tuple[str, Span]]) -> None:
        for written in spans:
            try:
                self.spans.append(convert(written))
            except _MISSHAPEN:
                self.counted["spans with no id, start or duration"] += 1

    def _otlp(self, record: Json, scopes: list[Json]) -> None:
        resource = _attributes(record.get("resource") or {})
        service, instance = str(resource.get("service.name", "service")), _instance(resource)

        def convert(span: Json) -> tuple[str, Span]:
            tags, start = _attributes(span), int(span["startTimeUnixNano"])
            duration = (int(span["endTimeUnixNano"]) - start + 500) // 1000
            label = label_of(
                service, _ROLES.get(span.get("kind"), "inner"), span.get("name", ""), "", tags
            )
            code = (span.get("status") or {}).get("code")
            failed = code in (2, "2", "STATUS_CODE_ERROR") or has_failed(tags)
            ids = _id(span["spanId"]), _id(span.get("parentSpanId"))
            origin = _origin(instance, span.get("traceState", ""), _jaeger_chance(tags))
            start = (start + 500) // 1000
            return span["traceId"].lower(), (*ids, start, duration, label, failed, origin)

        for scope in scopes:
            self._add_all(scope.get("spans") or (), convert)

    def _jaeger(self, trace: Json) -> None:
        def convert(span: Json) -> tuple[str, Span]:
            tags = {each["key"]: each.get("value") for each in span.get("tags") or ()}
            process = span.get("process") or trace["processes"][span["processID"]]
            role = _ROLES.get(tags.get("span.kind"), "inner")
            label = label_of(
                str(process["serviceName"]), role, span.get("operationName", ""), "", tags
            )
            parent = (span.get("references") or [{}])[0].get("spanID") or span.get(
                "parentSpanID", ""
            )
            ids = span["spanID"].lstrip("0"), parent.lstrip("0")
            times = round(span["startTime"]), round(span["duration"])
            own = {each["key"]: each.get("value") for each in process.get("tags") or ()}
            origin = _origin(_instance(own), tags.get("w3c.tracestate", ""), _jaeger_chance(tags))
            return span["traceID"].lstrip("0"), (*ids, *times, label, has_failed(tags), origin)

        self._add_all(trace["spans"], convert)

    def _zipkin(self, span: Json) -> tuple[str, Span]:
        tags = span.get("tags") or {}
        service = str((span.get("localEndpoint") or {}).get("serviceName", "service"))
        role = _ROLES.get(span.get("kind"), "inner")
        peer = (span.get("remoteEndpoint") or {}).get("serviceName", "") if role == "call" else ""
        label = label_of(service, role, span.get("name") or "", peer, tags)
        times = round(span["timestamp"]), round(span["duration"])
        return span["traceId"].lower(), (
            _id(span["id"]),
            _id(span.get("parentId")),
            *times,
            label,
            has_failed(tags),
            _origin(_instance(tags)),
        )
