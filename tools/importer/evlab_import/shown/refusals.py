"""A call that was refused has no server's span, and is the same call as those that have one."""

from collections import Counter, defaultdict

from ..reading.labels import Label
from .calls import Call


def name_their_servers(callers: list[Call]) -> None:
    servers: dict[tuple[Label, Label], Counter[Label]] = defaultdict(Counter)
    refused = []
    for call in callers:
        for child in call.children:
            if child.asked_as:
                servers[call.label, child.asked_as][child.label] += 1
            elif child.failed:
                refused.append((call.label, child))
    for parent, child in refused:
        if known := servers.get((parent, child.label)):
            child.label, child.network = known.most_common(1)[0][0], child.duration
