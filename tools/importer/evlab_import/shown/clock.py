"""Spans that start on whole milliseconds, as Node's do, seem to overlap when they do not."""

from collections import Counter

from ..notes import Notes
from .calls import Call

_TICK_US = 1000
_MOST_OVERLAP_US = 1200
_FEWEST_CALLS = 5
# The order of short calls that begin in one tick.
_RANKS = {"get": 0, "wait": 1, "begin": 2, "end": 4, "set": 5}


def put_in_turn(calls: list[Call], notes: Notes) -> None:
    seen, fine, exact = Counter[str](), set(), set()
    for call in calls:
        for child in call.children:
            seen[call.label.service] += 1
            if child.start % _TICK_US:
                fine.add(call.label.service)
            elif child.duration % _TICK_US:
                exact.add(call.label.service)
    coarse = {service for service in exact - fine if seen[service] >= _FEWEST_CALLS}
    if coarse:
        notes.assumed.append(
            f"the spans of {', '.join(sorted(coarse))} start on whole milliseconds, so calls that "
            "overlap by less are in turn"
        )
    for call in calls if coarse else ():
        if len(call.children) > 1 and call.label.service in coarse:
            call.children.sort(
                key=lambda c: (c.start, c.duration > _MOST_OVERLAP_US, _RANKS.get(c.label.part, 3))
            )
            end = 0
            for child in call.children:
                if 0 < end - child.start < _MOST_OVERLAP_US:
                    child.start = end
                end = max(end, child.end)
