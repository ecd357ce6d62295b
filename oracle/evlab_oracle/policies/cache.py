"""Caches, whose lookups run their `miss` steps only for a key that has no fresh entry."""

from __future__ import annotations

from collections import OrderedDict

from ..conformance.run import Run
from ..conformance.state import INTERRUPTED, TURN_ENDS, Error, Flow, Resource, Task
from ..conformance.steps import Step, follow_steps
from ..health.awaited import Awaited
from ..health.graph import Waits
from ..health.stall import Bottleneck, Words
from ..health.waits import WaitGraph
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..model.values import BadScenario
from ..result import Json
from ..units import FOREVER
from .cache_account import HOOKS, CacheAccount, one_end_to_a_load, true_lookup, within_size
from .cache_draws import CacheDraws
from .cache_entries import CacheSettings, Entries, assign_flushes
from .table import Policy, ResourceType, WaitWords

_WORDS = Words("cache", 'a load of "{}"', 'tasks that wait for a load of "{}"', "loader")


class Cache(Resource):
    def __init__(self, run: Run, name: str, settings: CacheSettings) -> None:
        super().__init__(name)
        self.run, self.log, self.settings = run, run.log, settings
        self.entries = Entries(settings)
        self.draws = CacheDraws(run.draws, settings)
        # Those under way, by key. With `coalesce` a key has only one.
        self.loads: dict[int, dict[Load, None]] = {}

    def begin(self, now: int) -> None:
        self.entries = Entries(self.settings, now, self.replica.index if self.replica else None)

    def warm(self, where: Json, ttl: int) -> None:
        log, draws, key = self.log, self.draws, where["key"]
        chance = draws.chance_of_presence(key, ttl)
        present = chance == 1 or (chance != 0 and log.event.get("result") == "present")
        due: Json = {"ev": "warmed", **where, "result": "present" if present else "absent"}
        until = FOREVER
        if present and ttl < FOREVER:
            until = due["until"] = log.within("until", 0, ttl)
        log.expect(true_lookup, due)
        self.entries.warm(key, until if present else None)
        if chance is not None and 0 < chance < 1:
            draws.observe_presence(present, chance, log.seq - 1)
        if present and 0 < ttl < FOREVER:
            draws.observe_warm_until(until, ttl, log.seq - 1)

    def fill(self, task: Task, where: Json) -> None:
        log, entries = self.log, self.entries
        entries.apply_flushes(log.now)
        ttl = self.run.take(self.settings.ttl, task)
        if not entries.has_room_for(where["key"]):
            due = {"ev": "evicted", "res": self.name, "key": entries.next_to_go()}
            log.expect(within_size, due)
            entries.evict()
        until = log.expect_until(true_lookup, {"ev": "filled", **where}, ttl, ttl)
        entries.fill(where["key"], until)


class Load(Awaited):
    """One load of a key, through all the loaders that it is handed to."""

    def __init__(self, cache: Cache, where: Json, task: Task) -> None:
        self._cache, self._key = cache, where["key"]
        # Each with the fields that its events have in common.
        self.waiters: OrderedDict[Task, Json] = OrderedDict()
        self.error: Error | None = None
        cache.loads.setdefault(self._key, {})[self] = None
        self._give_to(task, where)

    def _give_to(self, task: Task, where: Json) -> None:
        self.loader, self._where = task, where
        if task.replica is not self._cache.replica:
            task.undone_by_a_crash += (self._hand_over,)

    def end(self, error: Error | None) -> None:
        """The loader's `miss` has ended."""
        cache, task = self._cache, self.loader
        if task.replica is not cache.replica:
            task.undone_by_a_crash = task.undone_by_a_crash[:-1]
        if error is None:
            cache.fill(task, self._where)
            self._wake_all()
        elif "interrupted" in (error.name, error.cause):
            self._hand_over()
        else:
            due = {"ev": "load_failed", **self._where, "error": error.cause}
            cache.log.expect(one_end_to_a_load, due)
            self.error = Error(error.cause)
            self._wake_all()

    def _hand_over(self) -> None:
        self._cache.log.expect(one_end_to_a_load, {"ev": "load_failed", **self._where})
        if self.waiters:
            self._give_to(*self.waiters.popitem(last=False))
            self._cache.run.wake(self.loader, "handover")
        else:
            self._wake_all()

    def _wake_all(self) -> None:
        loads = self._cache.loads
        del loads[self._key][self]
        if not loads[self._key]:
            del loads[self._key]
        while self.waiters:
            self._cache.run.wake(self.waiters.popitem(last=False)[0], "load")

    def waits(self, graph: WaitGraph) -> Waits | None:
        return Waits([self.loader])

    def bottleneck(self) -> Bottleneck:
        return Bottleneck(_WORDS, self._cache.name, holders=1)


class Lookup(Step):
    def read(self, keys: Keys) -> None:
        self.cache = keys.lookup("lookup", self.run.all(Cache))
        if keys.get("miss") is None:
            raise BadScenario(keys.at("miss"), "a list of steps is due")
        self.miss = self.read_body(keys, "miss")
        settings = self.cache.settings
        key = settings.key if keys.get("key") is None else keys.word("key", "request", "fresh")
        self._keeps_its_key = key == "request" and settings.keys > 1
        self.run.has_subjects = self.run.has_subjects or self._keeps_its_key
        self.run.preludes.add("evicted")
        self.wait_words = f'a load of "{self.cache.name}"'
        self.read_on_interrupt(keys)
        self._awaited: dict[Task, Load] = {}

    def follow(self, task: Task) -> Flow:
        cache, log = self.cache.at(task), self.log
        where = self._begin(task, cache)
        key = where["key"]
        cache.entries.use(key)
        result = cache.entries.result(key, log.now, key in cache.loads)
        log.expect(true_lookup, {"ev": "looked_up", **where, "result": result})
        if result == "miss":
            return (yield from self._load(task, Load(cache, where, task)))
        if result == "coalesced":
            [load] = cache.loads[key]
            return (yield from self._wait(task, load, where))
        return None

    def _begin(self, task: Task, cache: Cache) -> Json:
        """Follows all that comes before `looked_up`, and returns the fields of its events."""
        log, settings = self.log, cache.settings
        cache.entries.apply_flushes(log.now)
        # The `drew` of a warm key comes before any event that shows the key.
        ttl = None
        if settings.ttl.drawn and log.event.get("ev") == "drew":
            ttl = self.run.take(settings.ttl, task)
        key = self._key(task, cache)
        where = {"task": task.id, "step": self.place, "res": cache.name, "key": key}
        if ttl is not None or cache.entries.needs_warming(key):
            cache.warm(where, self.run.take(settings.ttl, task) if ttl is None else ttl)
        return where

    def _key(self, task: Task, cache: Cache) -> int:
        log, settings = self.log, cache.settings
        key = log.within("key", 1, settings.keys)
        # If the log stops here, it shows no draw.
        if "key" in log.event:
            draw = settings.keys, settings.skew
            if not self._keeps_its_key or task.subject_now().is_first(draw, key, log.seq):
                cache.draws.observe_key(key, log.seq)
        return key

    def _load(self, task: Task, load: Load) -> Flow:
        error = yield from follow_steps(self.miss, task)
        load.end(error)
        return error

    def _wait(self, task: Task, load: Load, where: Json) -> Flow:
        if error := self.run.check_interrupt(task, self):
            return error
        self.run.begin_wait(task, self, "load", where["res"])
        load.waiters[task], self._awaited[task] = where, load
        yield TURN_ENDS
        if task.woken_by == "signal":
            return INTERRUPTED
        del self._awaited[task]
        if task.woken_by == "handover":
            self.log.expect(one_end_to_a_load, {"ev": "took_over", **where})
            return (yield from self._load(task, load))
        failure = {"error": load.error.cause} if load.error else {}
        self.log.expect(one_end_to_a_load, {"ev": "shared", **where, **failure})
        return load.error

    def awaited_by(self, task: Task) -> Load | None:
        return self._awaited.get(task)

    def abandon(self, task: Task) -> None:
        if load := self._awaited.pop(task, None):
            load.waiters.pop(task, None)

    def halt(self, task: Task) -> None:
        self.abandon(task)


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=3,
            exact={
                "warmed": "task step res key result until?",
                "looked_up": "task step res key result",
                "evicted": "res key",
                "filled": "task step res key until?",
                "load_failed shared": "task step res key error?",
                "took_over": "task step res key",
            },
            words={
                "on": "load",
                "warmed.result": "present absent",
                "looked_up.result": "hit miss stale coalesced",
            },
            figures={"cache": "lookups hits misses stale coalesced hit_share evicted"},
        ),
    ),
    resources={"cache": ResourceType(CacheSettings, CacheAccount, Cache)},
    prepare=assign_flushes,
    hooks=HOOKS,
    steps={"lookup": Lookup},
    notes={
        "warmed": 'finds key {key} {result} in "{res}" from before the run',
        "looked_up": 'looks up key {key} in "{res}": {result}',
        "filled": 'fills key {key} of "{res}"',
        "load_failed": 'gives up loading key {key} of "{res}"',
        "shared": 'shares the result of the load of key {key} of "{res}"',
        "took_over": 'takes over the load of key {key} of "{res}"',
    },
    waits={"load": WaitWords('waits for another task to load its key of "{res}"')},
)
