"""A write that waits for another transaction's end, beyond chance, takes a lock that they share."""

from bisect import bisect_left
from collections import Counter, defaultdict
from math import prod

from ..notes import Notes
from ..reading.labels import Label
from .calls import Call, made_of

# Two replicas' clocks, and the way from the database, may differ by so much.
_SLACK_US = 2000
_CHANCE = 1e-6
_LEAST_SHARE_THAT_WAITED = 0.9

# A transaction, and the place of a write in it.
Write = tuple[Call, int]


def _waits(writes: list[Write]) -> list[tuple[Call, int]] | None:
    """Each write that began under another's lock, with when that was let go; or None if too many
    of those went ahead regardless, or if writes take that long by chance."""
    held = sorted((each.children[at].end, each.children[-1].start) for each, at in writes)
    taken = [since for since, _ in held]
    durations = sorted(each.children[at].duration for each, at in writes)
    usual = durations[len(durations) // 4]
    waits, free, telling, needed = [], [], 0, []
    for transaction, at in writes:
        write = transaction.children[at]
        before = bisect_left(taken, write.end) - 1
        freed = held[before][1] if before >= 0 else 0
        if freed > write.start:
            waits.append((write, freed))
        else:
            free.append(write.duration)
        if freed > write.start + 2 * usual + _SLACK_US:
            telling += 1
            if write.end >= freed - _SLACK_US:
                needed.append(freed - _SLACK_US - write.start)
    free.sort()
    chance = prod((len(free) - bisect_left(free, each) + 1) / (len(free) + 1) for each in needed)
    is_a_lock = chance < _CHANCE and len(needed) >= _LEAST_SHARE_THAT_WAITED * telling
    return [(write, min(freed, write.end - usual)) for write, freed in waits] if is_a_lock else None


def mark(transactions: list[Call], notes: Notes) -> None:
    """Only a transaction's first write to show a lock gets one."""
    by_label: dict[tuple[Label, Label, int], list[Write]] = defaultdict(list)
    for each in transactions:
        # Writes to different tables may have one label, so their turn tells them apart.
        turns = Counter[Label]()
        for at, child in enumerate(each.children):
            if child.label.part == "write":
                turns[child.label] += 1
                by_label[each.label, child.label, turns[child.label]].append((each, at))
    locked = set()
    for (owner, label, _), writes in by_label.items():
        if owner in locked or (waits := _waits(writes)) is None:
            continue
        locked.add(owner)
        for write, freed in waits:
            write.waited += max(0, freed - write.start)
        lock = label._replace(name=f"locked {label.name}", host=owner.host, part="lock")
        for transaction, at in writes:
            transaction.children[at:] = [made_of(lock, transaction.children[at:])]
        notes.assumed.append(
            f"every {label.name} of {label.service} takes one lock until its transaction ends: "
            f"{len(waits):,} of {len(writes):,} began during another's, and ended only with it"
        )
