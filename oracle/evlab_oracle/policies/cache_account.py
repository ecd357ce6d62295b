"""A cache in the accounts: its figures, and the invariants of its entries and loads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Self

from ..accounts.causes import throw
from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks, Objection
from ..accounts.state import Resource, Task, Use
from ..result import Json
from ..rules import describe
from ..stops import Stop, injected, percent
from ..units import FOREVER, share
from ..why.blame import last_fault, note_fault
from ..why.profile import Profile
from .cache_entries import CacheSettings, Entries


@dataclass(slots=True, eq=False)
class Load:
    key: int
    loader: Task
    # The event that made it the loader.
    seq: int
    # Each with its step.
    waiters: dict[Task, str] = field(default_factory=dict)
    # "running"; "handed over" until the new loader's `took_over`; or "ended", with its `error`.
    state: str = "running"
    error: str | None = None
    # What lay behind that error.
    failure: Stop | None = None


class CacheAccount(Resource):
    noun = "cache"
    waited_on = "load"
    warns_of_age = False

    def __init__(self, name: str, settings: CacheSettings) -> None:
        super().__init__(name, settings)
        self.hits = self.misses = self.stale = self.coalesced = self.evicted = 0
        self.entries = Entries(settings)
        # Those under way: by key, then by loader and step.
        self.loads: dict[int, dict[tuple[Task, str], Load]] = {}
        self.awaited: dict[Task, Load] = {}
        # The waiters by the `seq` of their wait; and the last lookup, if it was coalesced.
        self.waiters: dict[int, Task] = {}
        self.joining: tuple[Task, Load] | None = None

    @property
    def lookups(self) -> int:
        return self.hits + self.misses + self.stale + self.coalesced

    @property
    def hit_share(self) -> float | None:
        return share(self.hits, self.lookups)

    def loader_for(self, task: Task) -> Task | None:
        """The loader that a task waits for, from its `waiting` until its wait ends."""
        load = self.awaited.get(task)
        return load.loader if load else None

    def waiting_stop(self, seq: int) -> Stop:
        return self._contention_stop(
            f'they waited for another task to load a key of "{self.plain_name}"', seq, is_wait=True
        )

    def users(self, holders: Sequence[Task], waiters: Sequence[Task]) -> Use:
        loaders = [loader for task in waiters if (loader := self.loader_for(task))]
        return Use(loaders, "ran", "those loads", busy=0)

    def passes_on(self) -> tuple[int, int]:
        return self.lookups, self.misses

    def surge_stop(self, before: float, now: float, since: int, seq: int) -> Stop:
        words = (
            f'"{self.plain_name}" missed {percent(now)} of the time, '
            f"against {percent(before)} before"
        )
        flushes = [e for _, e in self.settings.flushes if e.start <= since and e.amount]
        via = injected(max(flushes, key=attrgetter("start")), seq) if flushes else None
        if via is None and not self.settings.warm:
            via = Stop(("cold", self.plain_name), "it began empty", seq)
        return Stop(("misses", self.plain_name), words, seq, via, topic=self.topic)

    def can_be_observed(self) -> bool:
        return False

    def begin(self, now: int) -> None:
        self.entries = Entries(self.settings, now, self.replica.index if self.replica else None)

    def absorb(self, copy: Self, figures: Iterable[str]) -> None:
        super().absorb(copy, (key for key in figures if key not in ("lookups", "hit_share")))

    def leave(self, since: int, seq: int, now: int) -> None:
        super().leave(since, seq, now)
        if task := self.waiters.pop(seq, None):
            self.awaited.pop(task).waiters.pop(task, None)

    def still_waiting(self, since: int, seq: int, now: int) -> None:
        # It still waits for its loader, so `leave` must not find it.
        self.waiters.pop(seq, None)
        super().still_waiting(since, seq, now)

    def add_load(self, load: Load, step: str) -> None:
        self.loads.setdefault(load.key, {})[load.loader, step] = load

    def remove_load(self, task: Task, event: Json) -> Load:
        loads = self.loads[event["key"]]
        load = loads.pop((task, event["step"]))
        if not loads:
            del self.loads[event["key"]]
        return load


HOOKS = Hooks()
on = partial(HOOKS.on, observed=False, only_with="cache")


def _flushed(accounts: Accounts, event: Json) -> CacheAccount:
    cache = accounts.named(event, CacheAccount)
    cache.entries.apply_flushes(accounts.now)
    return cache


@HOOKS.invariant("policy.cache", "warmed", "looked_up", observed=False)
def true_lookup(accounts: Accounts, task: Task, event: Json) -> None:
    """A lookup's result follows from its key's entry, the flushes and the loads under way. A warm
    key's state is drawn once, at its first lookup, and an entry lasts for its `ttl`."""
    cache, key = _flushed(accounts, event), event["key"]
    if not 1 <= key <= cache.settings.keys:
        raise Objection(f"{describe(event)}, but the keys lie from 1 to {cache.settings.keys:,}")
    if event["ev"] == "warmed":
        if not cache.entries.needs_warming(key):
            raise Objection(f"{describe(event)}, but that key has no warm state left to draw")
    elif cache.entries.needs_warming(key):
        raise Objection(f"{describe(event)}, but the state of that warm key was never drawn")
    elif event["result"] != (due := cache.entries.result(key, accounts.now, key in cache.loads)):
        raise Objection(f"{describe(event)}, but the result is `{due}`")


@HOOKS.invariant("capacity.cache", "evicted", "filled", observed=False)
def within_size(accounts: Accounts, task: Task, event: Json) -> None:
    """A cache never has more entries than `size`. Only a full one evicts: its highest untouched
    key, or with none its least recently used."""
    entries = _flushed(accounts, event).entries
    if event["ev"] == "filled":
        if not entries.has_room_for(event["key"]):
            raise Objection(f"{describe(event)}, but the cache is full")
    elif not entries.is_full():
        raise Objection(f"{describe(event)}, but the cache has room")
    elif event["key"] != entries.next_to_go():
        raise Objection(f"{describe(event)}, but key {entries.next_to_go()} is the next to go")


@HOOKS.invariant("policy.load", "filled", "load_failed", observed=False)
def one_end_to_a_load(accounts: Accounts, task: Task, event: Json) -> None:
    """Only its loader ends a load, once. The waiters then share its result; or, if it was
    interrupted or crashed, the first of them takes over."""
    load = (
        accounts.named(event, CacheAccount).loads.get(event["key"], {}).get((task, event["step"]))
    )
    if load is None:
        raise Objection(f"{describe(event)}, but it is not loading that key", task.seq)
    if load.state != "running" and not (task.replica and task.replica.down):
        raise Objection(f"{describe(event)}, but it has not taken over", load.seq)


@HOOKS.on("shared", "took_over", observed=False, part_of=one_end_to_a_load)
def woken_by_its_load(accounts: Accounts, task: Task, event: Json) -> None:
    load = accounts.named(event, CacheAccount).awaited.get(task)
    if load is None or load.key != event["key"]:
        raise Objection(f"{describe(event)}, but it waits for no load of that key", task.seq)
    if event["ev"] == "took_over":
        if load.state != "handed over" or load.loader is not task:
            raise Objection(f"{describe(event)}, but the load was not handed to it", load.seq)
    elif load.state != "ended":
        raise Objection(f"{describe(event)}, but that load is under way", load.seq)
    elif event.get("error") != load.error:
        raise Objection(f"{describe(event)}, which is not how that load ended", load.seq)


@on("waiting", part_of=one_end_to_a_load)
def waits_only_if_coalesced(accounts: Accounts, task: Task, event: Json) -> None:
    if event["on"] == "load":
        joining = accounts.named(event, CacheAccount).joining
        if joining is None or joining[0] is not task:
            raise Objection(f"{describe(event)}, but its lookup was not coalesced", task.seq)


@on("warmed")
def warm(accounts: Accounts, task: Task, event: Json) -> None:
    until = event.get("until", FOREVER) if event["result"] == "present" else None
    accounts.named(event, CacheAccount).entries.warm(event["key"], until)


@on("looked_up")
def look_up(accounts: Accounts, task: Task, event: Json) -> None:
    cache, key, result = accounts.named(event, CacheAccount), event["key"], event["result"]
    cache.entries.use(key)
    cache.joining = None
    if result == "hit":
        cache.hits += 1
    elif result == "stale":
        cache.stale += 1
    elif result == "miss":
        cache.misses += 1
        if cache.entries.has_held(key):
            accounts.part(Profile).note_expiry(cache.plain_name)
        cache.add_load(Load(key, task, accounts.seq), event["step"])
    else:
        cache.coalesced += 1
        [load] = cache.loads[key].values()
        cache.joining = task, load


@on("waiting")
def line_up(accounts: Accounts, task: Task, event: Json) -> None:
    if event["on"] == "load" and (cache := accounts.named(event, CacheAccount)).joining:
        load, cache.joining = cache.joining[1], None
        cache.waiters[accounts.seq], cache.awaited[task] = task, load
        load.waiters[task] = event["step"]


@on("evicted")
def evict(accounts: Accounts, nobody: Task, event: Json) -> None:
    cache = accounts.named(event, CacheAccount)
    cache.entries.evict()
    cache.evicted += 1


@on("filled")
def fill(accounts: Accounts, task: Task, event: Json) -> None:
    cache = accounts.named(event, CacheAccount)
    cache.entries.fill(event["key"], event.get("until", FOREVER))
    cache.remove_load(task, event).state = "ended"


@on("load_failed")
def fail_load(accounts: Accounts, task: Task, event: Json) -> None:
    cache = accounts.named(event, CacheAccount)
    load = cache.remove_load(task, event)
    load.failure = last_fault(task)
    if load.failure:
        accounts.part(Profile).note_further_attempt("@" + cache.plain_name, load.failure)
    if "error" in event or not load.waiters:
        load.state, load.error = "ended", event.get("error")
    else:
        load.state, load.loader, load.seq = "handed over", next(iter(load.waiters)), accounts.seq
        cache.add_load(load, load.waiters.pop(load.loader))


@on("took_over")
def take_over(accounts: Accounts, task: Task, event: Json) -> None:
    accounts.named(event, CacheAccount).awaited[task].state = "running"


@on("shared")
def share_error(accounts: Accounts, task: Task, event: Json) -> None:
    if "error" in event:
        throw(accounts, task, event["step"], event["error"])


@on("shared")
def share_failure(accounts: Accounts, task: Task, event: Json) -> None:
    cache = accounts.named(event, CacheAccount)
    if "error" in event:
        load = cache.awaited[task]
        words = (
            f'they shared a load of "{cache.plain_name}" that failed in "{load.loader.tally.kind}"'
        )
        note_fault(
            task, event["error"], Stop(words, words, accounts.seq, load.failure, topic=cache.topic)
        )
