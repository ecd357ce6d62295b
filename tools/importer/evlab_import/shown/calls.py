"""From a trace's spans to trees of calls. A CLIENT span and the SERVER span beneath it are one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter, itemgetter

from ..notes import Notes
from ..reading.labels import Label
from ..reading.spans import Origin, Span

_DEEPEST = 12
_SKEW_US = 1000
_NO_ORIGIN = Origin()


@dataclass(slots=True)
class Call:
    label: Label
    start: int
    duration: int
    failed: bool
    children: "list[Call]"
    is_awaited: bool = True
    network: int = 0  # the part of the duration that its server does not see
    origin: Origin = _NO_ORIGIN
    asked_as: Label | None = None  # the client's own label, if a server answered
    waited: int = 0  # the part of the duration that the model makes for itself, by a pool or lock
    earlier: "tuple[Call, ...]" = ()  # the attempts that failed before this one
    sent_by: "Call | None" = None  # of a message: the request in whose course it was sent

    @property
    def end(self) -> int:
        return self.start + self.duration


def every_call(requests: list[Call]) -> Iterator[Call]:
    level = requests
    while level:
        yield from level
        level = [child for call in level for child in call.children]


def made_of(label: Label, parts: list[Call]) -> Call:
    """One call that stands for several in a row."""
    start, failed = parts[0].start, any(each.failed for each in parts)
    return Call(label, start, max(each.end for each in parts) - start, failed, parts)


def _is_one_delivery(outer: Label, inner: Label) -> bool:
    """Two layers of a listener may each trace the same message."""
    return outer.role == "consumer" and outer.service == inner.service and outer.part != "receive"


class _Trace:
    def __init__(self, spans: list[Span], notes: Notes) -> None:
        self.notes = notes
        self.beneath: dict[str, list[Span]] = defaultdict(list)
        self.roots: list[Span] = []
        # Zipkin gives the two halves of a call one id.
        self.servers = {span[0]: span for span in spans if span[4].role == "server"}
        others = {span[0]: span for span in spans if span[4].role != "server"}
        notes.counted["spans given twice"] += len(spans) - len(self.servers) - len(others)
        self.shared = self.servers.keys() & others.keys()
        self.parents = {span[0]: span[1] for span in spans}
        served = {span[1] for span in self.servers.values()} | self.shared
        for span in (*others.values(), *self.servers.values()):
            parent = span[1]
            if span[4].role == "server" and span[0] in self.shared:
                continue
            above = others.get(parent) or self.servers.get(parent)
            if above and (span[4].role != "consumer" or _is_one_delivery(above[4], span[4])):
                self.beneath[parent].append(span)
            elif parent and span[4].role == "call" and span[0] not in served:
                notes.counted["calls whose parent span is missing"] += 1
            else:
                notes.counted["missing parents, whose children count as requests"] += (
                    bool(parent) and span[4].role != "consumer"
                )
                self.roots.append(span)

    def calls(self, span: Span, depth: int = 0) -> list[Call]:
        """Several servers under one client, as after a redirect, are as many calls in turn."""
        beneath = self.beneath.get(span[0], ()) if span[4].role == "call" else ()
        servers = [each for each in beneath if each[4].role == "server"]
        own = [e for e in beneath if e[4].role == "call" and e[4].service == span[4].service]
        if servers and own and depth < _DEEPEST:  # the span only wraps its caller's calls
            self.beneath[span[0]] = [each for each in beneath if each not in own]
            first = min(each[2] for each in own)
            spent = sum(each[3] for each in own)
            start = span[2] if min(each[2] for each in servers) <= first else span[2] + spent
            served = self.calls((*span[:2], start, max(span[3] - spent, 0), *span[4:]), depth)
            return served + [call for each in own for call in self.calls(each, depth + 1)]
        if len(servers) < 2:
            return [self._call(span, depth)]
        self.beneath[span[0]] = []
        calls, start = [], span[2]
        spare = max(span[3] - sum(each[3] for each in servers), 0) // len(servers)
        for server in sorted(servers, key=itemgetter(2)):
            self.beneath[span[0]] = [server]
            duration = min(server[3] + spare, span[2] + span[3] - start)
            calls.append(self._call((*span[:2], start, duration, span[4], False, span[6]), depth))
            start += duration
        calls[-1].failed |= span[5]
        return calls

    def _call(self, span: Span, depth: int) -> Call:
        identity, _, start, duration, label, failed, origin = span
        if duration < 0:
            self.notes.counted["spans that end before they start, taken as instant"] += 1
            duration = 0
        call = Call(label, start, duration, failed, [], origin=origin)
        worker = self._serve(call, self.servers[identity]) if identity in self.shared else span
        # Taking the children out also ends any circle of parents.
        pending = self.beneath.pop(identity, None)
        if not pending:
            return call
        while pending and depth < _DEEPEST:
            child = pending.pop()
            role, is_elsewhere = child[4].role, child[4].service != worker[4].service
            if role == "inner" and is_elsewhere:
                role = "server"
                child = (*child[:4], child[4]._replace(role=role), *child[5:])
            if role == "server" and call.label.role == "call":
                worker = self._serve(call, child)
            elif call.label.role != "call" and (role == "call" or is_elsewhere):
                for each in self.calls(child, depth + 1):
                    each.is_awaited = label.role == "consumer" or _ends_within(child, worker)
                    call.children.append(each)
                continue
            elif label.role == "consumer":
                call.duration = max(call.duration, child[2] + child[3] - start)
            if child[0] in self.shared and call.label.role == "call":
                worker = self._serve(call, self.servers[child[0]])
            pending += self.beneath.pop(child[0], ())
        call.children.reverse()
        call.children.sort(key=attrgetter("start"))
        return call

    def _serve(self, call: Call, server: Span) -> Span:
        """The caller's duration stands, under the server's name."""
        if server[2] < call.start - _SKEW_US:
            self.notes.counted["clock skews between services (only durations are used)"] += 1
        call.asked_as, call.label = call.label, server[4]
        call.network, call.failed = (
            max(call.duration - max(server[3], 0), 0),
            call.failed or server[5],
        )
        call.origin = Origin(server[6].instance, call.origin.sampling or server[6].sampling)
        return server


def _ends_within(child: Span, parent: Span) -> bool:
    """Only the clocks of one service can be compared."""
    begins = max(child[2] - parent[2], 0) if child[4].service == parent[4].service else 0
    return begins + child[3] <= parent[3] + _SKEW_US


def requests_of(spans: list[Span], notes: Notes) -> list[Call]:
    if len(spans) == 1 and not spans[0][1] and spans[0][3] >= 0:
        _, _, start, duration, label, failed, origin = spans[0]
        return [Call(label, start, duration, failed, [], origin=origin)]
    trace = _Trace(spans, notes)
    made = [(root, trace.calls(root)) for root in trace.roots]
    by_root = {root[0]: calls[0] for root, calls in made}
    for root, calls in made if len(made) > 1 else ():
        above = root[1]
        for _ in range(4 * _DEEPEST):
            if above not in by_root:
                above = trace.parents.get(above, "")
        calls[0].sent_by = by_root.get(above) if above != root[0] else None
    return [call for _, calls in made for call in calls]
