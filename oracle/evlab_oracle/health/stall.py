"""Words a deadlock, a stranding or a starvation, for exact and observed logs alike."""

from collections.abc import Iterable
from typing import NamedTuple

from ..result import CycleNode, Finding
from ..units import counted, format_duration
from .evidence import Cases
from .findings import LineOf, groups_of, make_finding


class Waiter(NamedTuple):
    """A task that cannot move. `since` and `seq` tell when its wait began."""

    task: int
    kind: str
    doing: str
    since: int
    seq: int


class Bottleneck(NamedTuple):
    """A resource on a cycle: "pool", "semaphore" or "gate", and how many hold it."""

    type: str
    name: str
    holders: int = 0


def stall_finding(
    name: str,
    waiters: Iterable[Waiter],
    cycle: list[Waiter | Bottleneck],
    line: LineOf,
    remark: str = "",
) -> Finding:
    cases: dict[tuple[str, str], Cases] = {}
    tasks = []
    time = max((each.since for each in cycle if isinstance(each, Waiter)), default=0)
    on_cycle = {(each.kind, each.doing) for each in cycle if isinstance(each, Waiter)}
    for waiter in waiters:
        key = waiter.kind, waiter.doing
        (cases.get(key) or cases.setdefault(key, Cases())).add(waiter.seq)
        tasks.append(waiter.task)
        # Tasks that queue up behind a deadlock do not date it.
        if not cycle or (key in on_cycle and not waiter.doing.startswith("queued")):
            time = max(time, waiter.since)
    cause = _tell(cycle) if cycle else f"{counted(len(tasks), 'task')} can never move"
    message = f"{name} at {format_duration(time)}: {cause}{remark}"
    finding = make_finding(name, message, groups_of(cases, line))
    finding.time_ns = time
    finding.tasks = tasks
    finding.cycle = [
        CycleNode("task", f"{each.kind} #{each.task}: {each.doing}", each.task, line(each.seq))
        if isinstance(each, Waiter)
        else CycleNode("resource", f'{each.type} "{each.name}"')
        for each in cycle
    ]
    return finding


def _tell(cycle: list[Waiter | Bottleneck]) -> str:
    resources = list({each.name: each for each in cycle if isinstance(each, Bottleneck)}.values())
    if not resources:
        return f"{counted(len(cycle), 'task')} wait for each other"
    clauses = []
    for index, resource in enumerate(resources[:4]):
        following = resources[(index + 1) % len(resources)]
        wanted = {
            "pool": f'tasks queued on "{following.name}"',
            "semaphore": f'a permit of "{following.name}"',
            "gate": f'gate "{following.name}"',
        }[following.type]
        if resource.type == "gate":
            who = f'whoever could open "{resource.name}" waits'
            wanted = f'a worker of "{following.name}"' if following.type == "pool" else wanted
        else:
            noun = "worker" if resource.type == "pool" else "permit holder"
            of = f'of "{resource.name}"'
            many = f"all {resource.holders:,} {noun}s {of} wait"
            who = f"the one {noun} {of} waits" if resource.holders == 1 else many
        clauses.append(f"{who} for {wanted}")
    return "; ".join(clauses) + ("; and so on" if len(resources) > 4 else "")
