"""The fold: hold each event against the invariants, then enter it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Protocol, TypeVar

from ..log.formats import ANY_OUTCOME, Format
from ..model.request_keys import FEWEST_COPIES_SWEPT
from ..model.scenario import Scenario
from ..model.services import ServiceSettings
from ..result import Json, LineOf
from ..rules import Broken, form, quote
from .hooks import (
    ANY_OF_A_TASK,
    CLOSE,
    SAMPLE,
    WITH_A_RESOURCE,
    WORK,
    Action,
    Entry,
    Hooks,
    Objection,
)
from .meters import LoadSpan, Meter
from .state import Both, Cases, Replica, Resource, Source, Tally, Task, WaitCounter

Kind = TypeVar("Kind", bound=Resource)
Part = TypeVar("Part")

# A task's next event of its own ends its wait. Others log these, or the wait goes on after them.
LEAVE_A_WAIT_ALONE = frozenset(
    ("cancelled", "cancel_signal", "queued", "overflow", "overtaken", "expired", "parked")
)
OF_A_POOL = ("queued", "dequeued", "overflow", "stolen", "started", "suspended", "resumed")
_NOT_WORK = ("submitted", "compared", "work_exited", *ANY_OUTCOME, *OF_A_POOL)
_COMMON_FIGURES = ("peak_active", "peak_queued", "oldest_queued_ns", "rejected", "wait_ns")
_COPY = re.compile(r"([^@]+)@(0|[1-9][0-9]{0,4})")
_KEY = re.compile(r"0|[1-9][0-9]{0,9}")
_HAS_ENDED = Tally("", 0)
_NO_STEP: Json = {}


class _PartOf(Protocol):
    def __call__(self, make: Callable[["Accounts"], Part], /) -> Part: ...


class _Parts(dict[Callable[["Accounts"], Any], Any]):
    def __init__(self, accounts: "Accounts") -> None:
        self._accounts = accounts

    def __missing__(self, make: Callable[["Accounts"], Any]) -> Any:
        return self.setdefault(make, make(self._accounts))


class Accounts:
    def __init__(
        self,
        header: Json,
        format: Format,
        scenario: Scenario,
        types: Mapping[str, type[Resource]],
        hook_sets: Sequence[Hooks],
        line: LineOf,
    ) -> None:
        self.header, self.format, self.scenario, self.hook_sets = (
            header,
            format,
            scenario,
            hook_sets,
        )
        self.exact, self.line = format.exact, line
        # Those that events name: the shared ones, and each replica's copies once they are used.
        self.resources: dict[str, Resource] = {}
        # A service's resources under their plain names, which absorb the copies.
        self.totals: dict[str, Resource] = {}
        # The copies for each key, once they are used. Their whole stands in `resources`.
        self.key_copies: dict[str, Resource] = {}
        self.per_key = {name for name, each in scenario.resources.items() if each.is_per_key}
        self.load_span = LoadSpan()
        for name, each in scenario.resources.items():
            kept_in = self.totals if each.service else self.resources
            resource = kept_in[name] = types[each.type](name, each.settings)
            if resource.busy_size():
                resource.meter = Meter(self.load_span)
        self.replicas: dict[tuple[str, int], Replica] = {}
        # The type of resource in whose line a task stands, by what it waits on.
        self.lines = {each.waited_on: each for each in types.values() if each.waited_on}
        self.now = self.seq = self.submitted = self.threads_named = 0
        self.next_sample_at = 0
        self.end: Json | None = None
        # The live tasks, and those that have ended but of which more may be heard.
        self.tasks: dict[int, Task] = {}
        self.innermost: dict[int, Task] = {}
        self.tallies: dict[tuple[str, int], Tally] = {}
        self.sources: dict[int, Source] = {}
        self.bounds = sorted(set(chain.from_iterable(scenario.windows.values())))
        self.shares_permits = bool(scenario.acquired)
        # What the findings cite: by finding, then by the kind of task and what it did.
        self.cases: dict[str, dict[tuple[str, str], Cases]] = defaultdict(
            lambda: defaultdict(Cases)
        )
        # Gets each event once it is entered, with its task.
        self.watcher: Callable[[Task, Json], None] | None = None
        # State that one module keeps for itself, made when first asked for.
        self.part: _PartOf = _Parts(self).__getitem__
        self._steps = scenario.steps if self.exact else {}
        racing = {key for each in hook_sets for key in each.racing_steps}
        self.racing_places = {place for place, step in self._steps.items() if racing & step.keys()}
        self._nobody = Task(-1, -1, 0)
        used = {None, *(each.type for each in scenario.resources.values())}
        used.update(*(each.features() for each in (self.resources | self.totals).values()))
        used.update(each.effect for each in scenario.injections)
        used.update(*scenario.steps.values(), ["services"] if scenario.services else [])
        timed = (step for step in scenario.steps.values() if "deadline" in step)
        used.update("expiries" for step in timed if step["deadline"] != "forever")
        used.update(["keys", "per_key"] if self.per_key else [])
        used.update("keys" for each in scenario.request_keys if each.drawn_from)
        used.update(["races"] if self.racing_places else [])
        used.update(*map(scenario.features_of, scenario.services.values()))
        metered = (
            each.cores.limited or each.scales_by_cores for each in scenario.services.values()
        )
        if header.get("clock") == "virtual" and (scenario.cores.limited or any(metered)):
            used.add("cores")
        self._entries = [
            entry
            for entry in chain(*(b.invariants for b in hook_sets), *(b.handlers for b in hook_sets))
            if entry.only_with in used and (entry.exact if self.exact else entry.observed)
        ]
        self._plan = {name: self._actions(name) for name in format.events.fields}
        self._samplers = self._actions(SAMPLE)
        self._plan["end"] = [_check_form, Accounts._end]

    @property
    def status(self) -> str | None:
        return self.end["status"] if self.end else None

    def _actions(self, name: str) -> list[Action]:
        fields = self.format.events.fields.get(name, ())
        names = {name}
        if name != "submitted" and ("task" in fields or "task?" in fields):
            names |= {ANY_OF_A_TASK} if name in _NOT_WORK else {ANY_OF_A_TASK, WORK}
            names |= {WITH_A_RESOURCE} if "res" in fields or "res?" in fields else set()
        return [each.action for each in self._entries if not names.isdisjoint(each.events)]

    def check_all_fields(self) -> None:
        """For when no other layer compares every field of every event."""
        for actions in self._plan.values():
            actions.insert(0, _check_form)

    def apply(self, events: Iterable[tuple[int, Json]]) -> None:
        """Raises Broken."""
        plan, watcher, action = self._plan, self.watcher, None
        tasks: dict[Any, Task] = self.tasks
        for self.now, event in events:
            if self.now >= self.next_sample_at:
                for action in self._samplers:
                    action(self, self._nobody, event)
            try:
                task = tasks.get(event.get("task")) or self.absent(event.get("task"))
                wait: object = task.wait  # as a tuple, it would have no identity once compiled
                for action in plan[event["ev"]]:
                    action(self, task, event)
            except Objection as objection:
                _check_form(self, None, event)
                raise self._broken(objection, action, self.seq) from None
            except (LookupError, TypeError):
                _check_form(self, None, event)
                raise
            if wait is not None and task.wait is wait and self._ends_wait(task, event):
                self.end_wait(task)
            if watcher is not None:
                watcher(task, event)
            self.seq += 1

    def close(self) -> None:
        """After the last event. Raises Broken."""
        for action in self._actions(CLOSE):
            try:
                action(self, self._nobody, self.end or {})
            except Objection as objection:
                raise self._broken(objection, action, self.seq - 1) from None

    def _end(self, nobody: Task, event: Json) -> None:
        self.end = event
        self._plan |= {name: [_check_form] for name in self._plan}

    def after_end(self) -> Broken:
        lines = self.line(self.seq - 1), self.line(self.seq)
        return form.END_LAST.broken("the log goes on after `end`", *lines)

    def _broken(self, objection: Objection, action: Action | None, seq: int) -> Broken:
        entry: Entry = next(each for each in self._entries if each.action is action)
        seqs = (seq, *objection.proof)
        rule = objection.rule or entry.rule or form.FIELDS
        return rule.broken(str(objection), *(self.line(each) for each in seqs if each >= 0))

    def task(self, task_id: int) -> Task:
        return self.tasks.get(task_id) or self.absent(task_id)

    def absent(self, task_id: int | None) -> Task:
        """A record for an id that has none: a blank one, or that of a task which has ended."""
        if task_id is None:
            return self._nobody
        if not 0 <= task_id < self.submitted:
            return Task(task_id, self.seq, self.now)
        ended = Task(task_id, -1, 0)
        ended.tally, ended.outcome, ended.started_at, ended.exited_at = _HAS_ENDED, "decided", 0, 0
        return ended

    def named(self, event: Json, kind: type[Kind]) -> Kind:
        """The resource that an event names."""
        name = event.get("res", "")
        resource = self.resources.get(name) or self.find(name)
        if not isinstance(resource, kind):
            found = quote(event.get("res"))
            message = f"`{event['ev']}` needs a {kind.noun} of the header, not {found}"
            raise Objection(message, rule=form.FIELDS)
        return resource

    def find(self, name: str) -> Resource | None:
        """By the name that events give it."""
        if self.per_key and "#" in name:
            return self.key_copies.get(name) or self._add_key_copy(name)
        if name in self.resources or not self.totals:
            return self.resources.get(name)
        copy = _COPY.fullmatch(name)
        declared = self.scenario.resources.get(copy[1]) if copy else None
        if copy is None or declared is None or declared.service is None:
            return None
        replica = self.replica({"service": declared.service, "replica": int(copy[2])})
        total = self.totals[copy[1]]
        resource = type(total)(name, total.settings)
        resource.replica, resource.meter = replica, total.meter
        resource.begin(replica.since)
        resource.count_with(total)
        self.resources[name] = replica.resources[copy[1]] = resource
        return resource

    def _add_key_copy(self, name: str) -> Resource | None:
        whole_name, _, key = name.partition("#")
        whole = self.find(whole_name)
        if whole is None or whole.plain_name not in self.per_key or not _KEY.fullmatch(key):
            return None
        if len(whole.key_copies) >= whole.sweep_at:
            self._sweep_key_copies(whole)
        copy = self.key_copies[name] = type(whole)(name, whole.settings)
        copy.replica, copy.whole = whole.replica, whole
        copy.begin(whole.replica.since if whole.replica else 0)
        copy.count_with(whole)
        whole.key_copies.append(copy)
        return copy

    def _sweep_key_copies(self, whole: Resource) -> None:
        copies, whole.key_copies = whole.key_copies, []
        figures = self.figures_of(whole.plain_name)
        for copy in copies:
            if copy.is_as_new(self.now):
                whole.absorb(copy, figures)
                del self.key_copies[copy.name]
            else:
                whole.key_copies.append(copy)
        whole.sweep_at = max(FEWEST_COPIES_SWEPT, 2 * len(whole.key_copies))

    def name_for(self, task: Task, written: str) -> str:
        """What a step of this task means by a resource's name."""
        name = written
        if task.replica and written in self.totals:
            name = f"{written}@{task.replica.index}"
        return f"{name}#{task.key}" if written in self.per_key else name

    def is_on(self, name: str, replica: Replica | None) -> bool:
        """Whether a resource is this replica's, or with None a shared one."""
        resource = self.resources.get(name) or self.find(name)
        if replica is None:
            return "@" not in name
        return resource is not None and resource.replica is replica

    def service(self, event: Json) -> ServiceSettings:
        if (service := self.scenario.services.get(event.get("service", ""))) is None:
            raise Objection(f"there is no service {quote(event.get('service'))}", rule=form.FIELDS)
        return service

    def replica(self, event: Json) -> Replica:
        key = event.get("service", ""), event["replica"]
        if key not in self.replicas:
            if key[1] not in range(self.service(event).replicas):
                raise Objection(f'"{key[0]}" has no replica {quote(key[1])}', rule=form.FIELDS)
            self.replicas[key] = Replica(*key)
        return self.replicas[key]

    def drop_resources(self, replica: Replica) -> None:
        while replica.resources:
            resource = replica.resources.popitem()[1]
            del self.resources[resource.name]
            for copy in resource.key_copies:
                del self.key_copies[copy.name]

    def copies(self, name: str) -> list[Resource]:
        """Those in use under a resource's plain name, which for a shared one is itself."""
        if name not in self.totals:
            return [self.resources[name]] if name in self.scenario.resources else []
        return [each.resources[name] for each in self.replicas.values() if name in each.resources]

    def occupancy(self, name: str) -> tuple[int, int]:
        copies = self.copies(name)
        return sum(each.active for each in copies), sum(each.queued for each in copies)

    def figures_of(self, name: str) -> tuple[str, ...]:
        return (*_COMMON_FIGURES, *self.format.figures[self.scenario.resources[name].type])

    def step(self, event: Json) -> Json:
        """The settings of an event's step, as written. An observed log's steps are only labels."""
        return self._steps.get(event.get("step", ""), _NO_STEP)

    def is_injected(self, event: Json) -> bool:
        """Whether an injection stands in the place of the event's step."""
        return self.exact and str(event.get("step")).startswith("inject[")

    def note(self, finding: str, task: Task, doing: str, *seqs: int, count: int = 1) -> None:
        self.cases[finding][task.tally.kind, doing].add(*seqs, count=count)

    def begin_wait(self, task: Task, on: str, place: WaitCounter | None) -> None:
        if task.wait is not None:
            self.end_wait(task)
        task.wait = on, place, self.now, self.seq

    def count_work(self, task: Task, on: str, place: WaitCounter) -> None:
        """Begins the wait of a sleep or compute, which more than one module may count."""
        if task.wait and task.wait[3] == self.seq and (counted_in := task.wait[1]):
            task.wait = on, Both(counted_in, place), self.now, self.seq
        else:
            self.begin_wait(task, on, place)

    def end_wait(self, task: Task) -> None:
        if task.wait is not None:
            _, place, since, seq = task.wait
            task.wait = None
            if place is not None:
                place.leave(since, seq, self.now)

    def _ends_wait(self, task: Task, event: Json) -> bool:
        if event["ev"] == "interrupt_observed" and self.step(event).get("on_interrupt") == "ignore":
            return task.wait is not None and task.wait[0] == "compute"
        return event["ev"] not in LEAVE_A_WAIT_ALONE


def _check_form(accounts: Accounts, task: Task | None, event: Json) -> None:
    if accounts.end:
        raise accounts.after_end()
    if flaw := accounts.format.events.flaw(event):
        raise form.FIELDS.broken(flaw, accounts.line(accounts.seq))
