"""How many replicas of each service were at work at once."""

from collections import defaultdict

from .calls import Call
from .overlap import Overlap

# One that shows in few traces was there for longer than they say.
_MARGIN_US = 60_000_000


def count(calls: list[Call]) -> dict[str, int]:
    """Replicas that followed one another, as through a deploy, count once."""
    starts: dict[tuple[str, str], list[int]] = defaultdict(list)
    for call in calls:
        if call.origin.instance:
            starts[call.label.service, call.origin.instance].append(call.start)
    lives: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for (service, _), times in starts.items():
        first, last = min(times), max(times)
        margin = 3 * (last - first) // (len(times) - 1) + 1 if len(times) > 2 else _MARGIN_US
        lives[service].append((first - margin, last + margin))
    return {service: Overlap(each).most for service, each in lives.items()}
