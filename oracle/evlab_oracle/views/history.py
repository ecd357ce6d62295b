"""A run as the views need it: what each task did, and each resource held, at any moment."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal, NamedTuple

from ..accounts import state as account
from ..result import Json, Result
from ..units import FOREVER

# "pending" is between a submit and the pool's answer; "beneath" is under another task's work.
State = Literal["pending", "queued", "running", "waiting", "beneath", "ended"]
# The id that the log gives, or a text for a thread that it does not name.
Thread = int | str


class Activity(NamedTuple):
    """What a task does from some event on. `note` tells that event, if it is more than that."""

    state: State
    doing: str
    note: str = ""
    resource: str | None = None
    waits_on: str | None = None
    # Of a compute: how long it takes with a core to itself.
    needs_ns: int = 0


class Moment(NamedTuple):
    time: int
    line: int
    activity: Activity
    thread: Thread | None


@dataclass(slots=True)
class Hold:
    semaphore: str
    begin: int
    end: int = FOREVER


@dataclass(slots=True, eq=False)
class Task:
    id: int
    kind: str
    pool: str | None
    record: account.Task
    parent: Task | None
    moments: list[Moment] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    forked_on: Thread | None = None
    outcome_at: int = FOREVER
    # With no parent: the place of the probe or start-up that it is, if it is not from the load.
    sent_by: str | None = None

    @property
    def name(self) -> str:
        return f"{self.kind} #{self.id}"

    @property
    def submitted_at(self) -> int:
        return self.moments[0].time

    @property
    def ended_at(self) -> int:
        last = self.moments[-1]
        return last.time if last.activity.state == "ended" else FOREVER

    @property
    def outcome(self) -> str | None:
        return self.record.outcome

    @property
    def started_at(self) -> int:
        return self.record.started_at

    @property
    def exited_at(self) -> int:
        return self.record.exited_at

    @property
    def unwanted_from(self) -> int:
        return self.record.unwanted_from

    def wasted_ns(self, end: int) -> int:
        return self.record.wasted_ns(end)

    def at(self, time: int) -> Moment | None:
        """Its last moment up to and including `time`, if it is live then."""
        index = bisect_right(self.moments, time, key=itemgetter(0))
        moment = self.moments[index - 1] if index else None
        return moment if moment and moment.activity.state != "ended" else None

    def held_at(self, time: int) -> list[str]:
        return [hold.semaphore for hold in self.holds if hold.begin <= time < hold.end]

    def spans(self, end: int) -> Iterator[tuple[Moment, int]]:
        """Each moment that changes what it does, with the time of the next such change."""
        current = self.moments[0]
        for moment in self.moments[1:]:
            if (moment.activity.doing, moment.thread) != (current.activity.doing, current.thread):
                yield current, moment.time
                current = moment
        if current.activity.state != "ended":
            yield current, end


@dataclass
class Curve:
    """A step function that starts at 0. One time may have several values."""

    times: list[int] = field(default_factory=lambda: [0])
    values: list[int] = field(default_factory=lambda: [0])

    def set(self, time: int, value: int) -> None:
        if value != self.values[-1]:
            self.times.append(time)
            self.values.append(value)

    def add(self, time: int, change: int) -> None:
        self.set(time, self.values[-1] + change)

    def at(self, time: int) -> int:
        return self.values[bisect_right(self.times, time) - 1]


@dataclass
class Resource:
    name: str
    type: str
    has_occupancy: bool
    active: Curve = field(default_factory=Curve)
    queued: Curve = field(default_factory=Curve)
    # When the oldest entry was queued; without meaning while there is none.
    oldest_since: Curve = field(default_factory=Curve)
    # Only for a semaphore whose limit adapts.
    limit: Curve | None = None
    # Only a semaphore says so if it is not.
    is_first_come_first_served: bool = True


@dataclass
class History:
    result: Result
    header: Json
    summary: Json
    tasks: dict[int, Task]
    resources: dict[str, Resource]
    # The pool that each worker thread belongs to.
    workers: dict[Thread, str]
    # For the line of each wait in a join, the children that it is about.
    joins: dict[int, list[Task]]
    openers: dict[str, Task]
    # By task: why its balancer had no replica, from there to the first cause.
    found_no_replica: dict[int, list[str]] = field(default_factory=dict)

    @property
    def end(self) -> int:
        return int(self.summary["duration_ns"])

    def thread_name(self, thread: Thread) -> str:
        if isinstance(thread, str):
            return "an unnamed thread"
        pool = self.workers.get(thread)
        return f"thread {thread}" + (f' of "{pool}"' if pool else "")

    def pool_of(self, moment: Moment) -> str | None:
        """The pool whose worker carries the task then."""
        return None if moment.thread is None else self.workers.get(moment.thread)

    def live_at(self, time: int) -> Iterator[tuple[Task, Moment]]:
        return ((task, moment) for task in self.tasks.values() if (moment := task.at(time)))
