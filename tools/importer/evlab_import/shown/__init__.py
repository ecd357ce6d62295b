"""What traces show besides their calls. Each module recognises one thing, and may rewrite the
trees of calls so that it stands in them as one call."""

from dataclasses import dataclass

from ..notes import Notes
from ..reading.labels import Label
from . import caches, clock, connections, locks, probes, refusals, replicas, resends
from .calls import Call, every_call


@dataclass
class Shown:
    requests: list[Call]
    probes: list[Call]
    replicas: dict[str, int]  # by service
    resends: dict[tuple[str, Label], resends.Resend]  # by the caller's service, and the call


def recognise(
    requests: list[Call], probe_paths: set[str], open_in_view: set[str], notes: Notes
) -> Shown:
    calls = list(every_call(requests))
    callers = [each for each in calls if each.children]
    clock.put_in_turn(calls, notes)
    refusals.name_their_servers(callers)
    sent_again = resends.merge(callers)
    locks.mark(connections.group(callers), notes)
    caches.mark(callers)
    connections.hold_to_the_end(callers, open_in_view)
    users, checks = probes.set_apart(requests, probe_paths)
    return Shown(users, checks, replicas.count(calls), sent_again)
