"""A call that fails, and then the same call again, is a retry."""

from collections import defaultdict
from dataclasses import dataclass, field

from ..reading.labels import Label
from .calls import Call


@dataclass
class Resend:
    attempts: int = 0  # the most that were seen
    pauses_us: list[int] = field(default_factory=list)


def _follows(first: Call, second: Call) -> bool:
    return first.failed and first.label == second.label and second.start >= first.end


def merge(callers: list[Call]) -> dict[tuple[str, Label], Resend]:
    """Like calls that come in a row after a success too are a loop, and are left as they are."""
    again, looped = set[tuple[Label, Label]](), set[tuple[Label, Label]]()
    for call in callers:
        for first, second in zip(call.children, call.children[1:], strict=False):
            if first.label == second.label:
                (again if _follows(first, second) else looped).add((call.label, first.label))
    found: dict[tuple[str, Label], Resend] = defaultdict(Resend)
    for call in callers if (again := again - looped) else ():
        kept: list[Call] = []
        for child in call.children:
            if kept and (call.label, child.label) in again and _follows(kept[-1], child):
                before, resend = kept.pop(), found[call.label.service, child.label]
                resend.pauses_us.append(child.start - before.end)
                child.earlier, before.earlier = (*before.earlier, before), ()
                resend.attempts = max(resend.attempts, len(child.earlier) + 1)
                child.waited += child.start - before.start
                child.start, child.duration = before.start, child.end - before.start
            kept.append(child)
        call.children = kept
    return dict(found)
