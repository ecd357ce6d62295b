"""A read of a cache, then other calls, then a write of it, is a lookup that missed."""

from collections import Counter, defaultdict

from ..reading.labels import Label
from .calls import Call, made_of


def _end_of_miss(children: list[Call], at: int) -> int | None:
    """The place of the write that follows the read at that place."""
    for later in range(at + 1, len(children)):
        label = children[later].label
        if label.peer == children[at].label.peer and label.part in ("get", "set"):
            return later if label.part == "set" and later > at + 1 else None
    return None


def _reads(call: Call) -> list[int]:
    return [at for at, each in enumerate(call.children) if each.label.part == "get"]


def _next_label(call: Call, at: int) -> Label | None:
    return call.children[at + 1].label if at + 1 < len(call.children) else None


def mark(callers: list[Call]) -> None:
    """A lookup follows each such read. That of a hit has no calls, and takes no time."""
    readers = [(each, reads) for each in callers if (reads := _reads(each))]
    loads: dict[tuple[Label, Label], set[Label | None]] = defaultdict(set)
    for call, reads in readers:
        for at in reads:
            if _end_of_miss(call.children, at):
                loads[call.label, call.children[at].label].add(_next_label(call, at))
    hits = Counter(
        key
        for call, reads in readers
        for at in reads
        if (key := (call.label, call.children[at].label)) in loads
        and _next_label(call, at) not in loads[key]
    )
    for call, reads in readers:
        for at in reversed(reads):
            read = call.children[at]
            if not hits[call.label, read.label]:
                continue
            label = read.label._replace(name="miss", host=repr(call.label), part="lookup")
            end = at
            if _next_label(call, at) in loads[call.label, read.label]:
                # A load that failed, or found nothing, is not written.
                end = _end_of_miss(call.children, at) or at + 1
            parts = call.children[at + 1 : end + 1]
            lookup = made_of(label, parts) if parts else Call(label, read.end, 0, False, [])
            call.children[at + 1 : end + 1] = [lookup]


def is_a_hit(call: Call) -> bool:
    return call.label.part == "lookup" and not call.children
