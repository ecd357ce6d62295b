"""Words a deadlock, a stranding or a starvation, for exact and observed logs alike."""

from collections.abc import Callable, Iterable
from itertools import islice, pairwise
from typing import NamedTuple

from ..accounts.state import Cases
from ..model.request_keys import plain_name
from ..result import CycleNode, Finding, LineOf, Topic
from ..units import counted, format_duration
from .findings import groups_of, make_finding
from .graph import Node, Waits, WaitsOf, count_leading_to

_MOST_CLAUSES = 4


class Words(NamedTuple):
    """How a cycle speaks of a type of resource. `{}` stands for its name."""

    type: str
    # What a task waits for when it needs the resource itself, and when it waits for one that does.
    direct: str
    indirect: str
    # What one who holds it is called; or, if nobody does, the verb for freeing it.
    holder: str | None = None
    verb: str = "free"


POOL = Words("pool", 'a worker of "{}"', 'tasks queued on "{}"', "worker")


class Waiter(NamedTuple):
    """A task that cannot move. `since` and `seq` tell when its wait began."""

    task: int
    kind: str
    doing: str
    since: int
    seq: int
    is_queued: bool = False


class Bottleneck(NamedTuple):
    """A resource on a cycle: its words, its name and how many hold it."""

    words: Words
    name: str
    holders: int = 0


class Cycle:
    """A cycle of waits as a reader sees it. `describe` gives None for a node not worth showing."""

    def __init__(
        self,
        nodes: list[Node],
        waits_of: WaitsOf,
        describe: Callable[[Node], Waiter | Bottleneck | None],
    ) -> None:
        self._waits_of = waits_of
        self._describe = describe
        self._stops = {node: stop for node in nodes if (stop := describe(node))}
        self.waiters = [stop for stop in self._stops.values() if isinstance(stop, Waiter)]

    def nodes(self, line: LineOf) -> list[CycleNode]:
        return [
            CycleNode("task", f"{each.kind} #{each.task}", each.doing, each.task, line(each.seq))
            if isinstance(each, Waiter)
            else CycleNode("resource", f'{each.words.type} "{each.name}"')
            for each in self._stops.values()
        ]

    def tasks_awaited(self) -> set[int]:
        """Those on it, and all that they wait for in turn."""
        reached = list(self._stops)
        seen = set(reached)
        for node in reached:
            further = {each: None for each in (self._waits_of(node) or Waits()).on}
            reached += (each for each in further if each not in seen)
            seen.update(further)
        return {each.task for each in map(self._describe, reached) if isinstance(each, Waiter)}

    def topics(self) -> list[Topic]:
        resources = (each for each in self._stops.values() if isinstance(each, Bottleneck))
        return [Topic("resource", plain_name(each.name)) for each in resources]

    def tell(self) -> str:
        """A clause for each resource: what those who could free it are waiting for."""
        resources = [
            (index, node, stop)
            for index, (node, stop) in enumerate(self._stops.items())
            if isinstance(stop, Bottleneck)
        ]
        if not resources:
            return f"{counted(len(self.waiters), 'task')} wait for each other"
        clauses = []
        for this, following in islice(pairwise([*resources, resources[0]]), _MOST_CLAUSES):
            (index, node, resource), (next_index, next_node, wanted) = this, following
            tasks_between = (next_index - index - 1) % len(self._stops)
            direct, indirect = wanted.words.direct, wanted.words.indirect
            what = (direct if tasks_between <= 1 else indirect).format(wanted.name)
            clauses.append(f"{self._who_waits(node, resource, next_node)} for {what}")
        return "; ".join(clauses) + ("; and so on" if len(resources) > _MOST_CLAUSES else "")

    def _who_waits(self, node: Node, resource: Bottleneck, wanted: Node) -> str:
        # The cycle passes through one of them; the others may be held up by something else.
        waits = self._waits_of(node) or Waits()
        holders = [each for each in waits.on if isinstance(self._describe(each), Waiter)]
        alike = count_leading_to(holders, wanted, self._waits_of, self._is_passable)
        noun = resource.words.holder
        if noun is None:
            who = "every" if alike == len(holders) else "a"
            return f'{who} task that could {resource.words.verb} "{resource.name}" waits'
        if resource.holders == 1:
            return f'the one {noun} of "{resource.name}" waits'
        share = "all" if alike >= resource.holders else f"{alike:,} of the"
        verb = "waits" if alike == 1 else "wait"
        return f'{share} {resource.holders:,} {noun}s of "{resource.name}" {verb}'

    def _is_passable(self, node: Node) -> bool:
        return not isinstance(self._describe(node), Bottleneck)


def stall_finding(
    name: str, waiters: Iterable[Waiter], cycle: Cycle, line: LineOf, broken_at: int | None = None
) -> Finding:
    """`broken_at` is when a timeout ended the stall, if one did."""
    cases: dict[tuple[str, str], Cases] = {}
    tasks = []
    time = max((each.since for each in cycle.waiters), default=0)
    on_cycle = {(each.kind, each.doing) for each in cycle.waiters}
    awaited = cycle.tasks_awaited()
    for waiter in waiters:
        key = waiter.kind, waiter.doing
        (cases.get(key) or cases.setdefault(key, Cases())).add(waiter.seq)
        tasks.append(waiter.task)
        # Neither tasks that queue up behind a deadlock date it, nor another deadlock.
        if not on_cycle or (key in on_cycle and waiter.task in awaited and not waiter.is_queued):
            time = max(time, waiter.since)
    when = f"at {format_duration(time)}"
    if broken_at is not None:
        when = f"from {format_duration(time)} until a timeout at {format_duration(broken_at)}"
    cause = cycle.tell() if on_cycle else f"{counted(len(tasks), 'task')} can never move"
    if name == "stalled":
        when = f"since {format_duration(time)}"
        cause += "; the run ends before it shows whether anything frees them"
    finding = make_finding(name, f"{name} {when}: {cause}", groups_of(cases, line))
    finding.time_ns = time
    finding.tasks = tasks if broken_at is None else []
    finding.cycle, finding.topics, finding.is_titled = cycle.nodes(line), cycle.topics(), True
    return finding
