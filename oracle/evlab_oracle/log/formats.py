"""What a capture of each format may say. A released format never changes.

Three numbers are kept apart: the scenario's `format` fixes the language, the capture's `format` its
events and figures, and `engine` which events a scenario leads to.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from ..result import Json
from ..rules import quote
from ..units import LARGEST_INTEGER

SCENARIO_FORMATS = (1,)
CAPTURE_FORMATS = (1, 2, 3, 4)
ENGINES = (1,)

OUTCOMES = ("completed", "failed", "rejected", "discarded", "cancelled", "drained")
# An observed log has one more, which a summary counts only where it occurs.
ANY_OUTCOME = (*OUTCOMES, "unseen")
# Every error but `child`, which has the cause of a child.
CAUSES = ("fault", "rejected", "timeout", "interrupted", "open", "invalid", "crashed")
THREAD_TYPES = ("virtual", "platform")

# Each key is one or more names, and each value is words, both parted by spaces.
Rows = Mapping[str, str]
Table = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Vocabulary:
    """What the core or a policy adds to each capture format from `since` on."""

    since: int
    # The fields of events, written as in the docs: `?` marks an optional one.
    exact: Rows = field(default_factory=dict)
    observed: Rows = field(default_factory=dict)
    # The words that a FIELD or an EVENT.FIELD may hold; with none, it holds any text.
    words: Rows = field(default_factory=dict)
    # The keys that each type of resource has in the summary.
    figures: Rows = field(default_factory=dict)


_CORE = (
    Vocabulary(
        since=1,
        exact={
            "submitted": "task kind res? parent? step? source? client?",
            "queued": "task res thread?",
            "dequeued overflow rejected": "task res",
            "started": "task res? thread",
            "suspended resumed": "task res thread",
            "work_exited completed discarded cancelled drained cancel_signal": "task",
            "failed": "task error",
            "interrupt_observed": "task step",
            "drew": "task? source? place value?",
            "chose": "task step value",
            "round": "task step n",
            "sleep": "task step until?",
            "compute": "task step? ns check?",
            "waiting": "task step on res? until?",
            "timed_out": "task step res?",
            "join": "task step children",
            "waiter_returned": "task step result",
            "batch": "task step size",
            "batch_ended": "task step ns size",
            "snapshot": "task step name res? active? queued?",
            "shutdown": "task step res mode",
            "worker_started worker_retired": "res thread",
            "end": "status limit? step?",
        },
        observed={
            "submitted": "task kind res? parent? step? source?",
            "queued overflow rejected": "task res?",
            "started": "task thread? res? thread_type?",
            "work_exited completed discarded drained cancelled unseen parked": "task",
            "resized": "res threads",
            "failed": "task error?",
            "waiting": "task on res? child? until? step?",
            "timed_out": "task res? step?",
            "waiter_returned": "task result? child? step?",
            "sleep": "task until? step?",
            "cancel_signal interrupt_observed": "task step?",
            "end": "status",
        },
        words={
            "kind res step place name": "",
            "error": "fault rejected timeout interrupted child",
            "on": "room grace join exit settle",
            "mode": "graceful now",
            "status": "quiescent stuck horizon watchdog",
            "thread_type": " ".join(THREAD_TYPES),
            "end.limit": "events steps_per_instant live_tasks time threads wall",
            "waiter_returned.result": "ok child timeout interrupted rejected",
        },
    ),
    Vocabulary(since=2, words={"error": "open invalid crashed"}),
)

# The figures of summary.json that format 1 lacks, where `*` is any name. Each has the first format
# that claims it, and the first that claims it by today's definition.
LATER_FIGURES = {
    "requests": (2, 2),
    "windows.*.requests": (2, 2),
    "services": (2, 2),
    "requests.*.down_ns": (2, 4),
    "requests.*.recovery_ns": (2, 4),
    "requests.*.down_at_end_ns": (3, 4),
    "requests.*.pending_growth": (3, 3),
    "backlog_growth": (3, 4),
    "services.*.unready": (3, 3),
    "services.*.old_replicas": (3, 3),
    "services.*.replica_ns": (3, 3),
    "services.*.peak_replicas": (3, 3),
    "services.*.least_ready": (3, 3),
    "services.*.history": (3, 3),
    "services.*.busy_share": (3, 4),
    "requests.*.recovery_at_least_ns": (4, 4),
    "requests.*.recovery_at_most_ns": (4, 4),
    "all_requests": (4, 4),
    "windows.*.all_requests": (4, 4),
    "core_ns": (4, 4),
    "cores": (4, 4),
    "resources.*.busy_share": (4, 4),
}
# Before this format no request was given up on. Where one is today, these figures of its kind
# differ.
GIVES_UP_SINCE = 3
FIGURES_OF_GIVING_UP = ("pending", "unanswered", "error_rate", "good_share", "response_ns", "slots")


class EventTable:
    def __init__(self, fields: Table, words: Table, smallest_id: int) -> None:
        self._words = words
        self._smallest_id = smallest_id
        # A later format may make a field optional.
        self._required = {
            name: {each for each in row if "?" not in each and f"{each}?" not in row}
            for name, row in fields.items()
        }
        self._allowed = {
            name: {"ev", *(each.rstrip("?") for each in row)} for name, row in fields.items()
        }
        self.fields = fields

    def flaw(self, event: Json) -> str | None:
        """What is wrong with an event (less `seq` and `t`), if anything."""
        name = event.get("ev")
        if type(name) is not str or name not in self._allowed:
            return f"there is no event {quote(name)}"
        if not event.keys() <= self._allowed[name]:
            return f"`{name}` has no field {quote(min(event.keys() - self._allowed[name]))}"
        if not event.keys() >= self._required[name]:
            return f"`{name}` lacks its field {quote(min(self._required[name] - event.keys()))}"
        for key, value in event.items():
            if key != "ev" and (due := self._due_instead(name, key, value)):
                return f"`{key}` is {quote(value)}, not {due}"
        return None

    def _due_instead(self, name: str, key: str, value: object) -> str | None:
        words = self._words.get(f"{name}.{key}", self._words.get(key))
        if words:
            return None if value in words else f"one of {', '.join(words)}"
        if words is not None:
            return None if type(value) is str else "a string"
        smallest = self._smallest_id if key in ("task", "parent", "child", "thread") else 0
        if type(value) is int and smallest <= value <= LARGEST_INTEGER:
            return None
        return f"an integer from {smallest} to 2^63 - 1"


@dataclass(frozen=True)
class Format:
    """Chosen from a log's header, and passed down to all that reads the log."""

    number: int
    exact: bool
    events: EventTable
    errors: tuple[str, ...]
    figures: Table


def compose(number: int, exact: bool, of_policies: Iterable[Vocabulary]) -> Format:
    parts = [each for each in (*_CORE, *of_policies) if each.since <= number]
    words = _merge(each.words for each in parts)
    fields = _merge(each.exact if exact else each.observed for each in parts)
    # A hash code makes a handy id in an observed log, and may be negative.
    events = EventTable(fields, words, smallest_id=0 if exact else -(2**63))
    figures = _merge(each.figures for each in parts)
    return Format(number, exact, events, words["error"], figures)


def _merge(tables: Iterable[Rows]) -> Table:
    merged: dict[str, tuple[str, ...]] = {}
    for rows in tables:
        for names, words in rows.items():
            for name in names.split():
                merged[name] = (*merged.get(name, ()), *words.split())
    return MappingProxyType(merged)


def unknown_in(header: Json) -> str | None:
    """Why this oracle cannot judge a log, if it is from a later release."""
    scenario = header.get("scenario")
    numbers: list[tuple[str, object, tuple[int, ...]]] = []
    numbers.append(("the log has a newer format", header.get("format"), CAPTURE_FORMATS))
    if header.get("order") == "exact":
        language = scenario.get("format") if isinstance(scenario, dict) else None
        numbers.append(("the log has a newer engine", header.get("engine"), ENGINES))
        numbers.append(("its scenario has a newer format", language, SCENARIO_FORMATS))
    for what, number, known in numbers:
        if type(number) is int and number > max(known):
            return f"{what} than {max(known)}, which this oracle knows"
    return None
