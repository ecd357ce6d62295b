"""A cache's settings and entries. The account and the follower each keep their own."""

from collections import OrderedDict
from typing import NamedTuple

from ..model.injections import Injection
from ..model.keys import Keys
from ..model.scenario import Scenario
from ..model.values import BadScenario, Cycle, JavaInt, Phases, Value, count, duration, number
from ..units import BILLION

_MOST_KEYS = 100_000_000
_MOST_SKEW = 10 * BILLION
_GOLDEN_STEP = 618_033_989


class Flush(NamedTuple):
    # Its place in `inject`, which decides the keys that it covers.
    position: int
    entry: Injection

    def covers(self, key: int) -> bool:
        return (key + self.position) * _GOLDEN_STEP % BILLION < self.entry.amount


class CacheSettings:
    def __init__(self, keys: Keys) -> None:
        self.place = keys.place
        self.keys = keys.finite("keys", count, 1)
        # In billionths, as is `warm_rate`.
        self.skew = keys.plain("skew", number, 0)
        self.ttl = keys.value("ttl", duration, "forever")
        self.size = keys.plain("size", count, "unlimited")
        self.coalesce = keys.flag("coalesce", False)
        self.stale = keys.plain("stale", duration, "0s")
        warm = keys.get("warm", True)
        self.warm = warm is not False
        self.warm_rate = None if isinstance(warm, bool) else keys.plain("warm", number)
        self.key = keys.word("key", "request", "fresh")
        self.flushes: list[Flush] = []
        for key, is_bad, due in (
            ("keys", self.keys > _MOST_KEYS, f"at most {_MOST_KEYS:,}"),
            ("skew", self.skew > _MOST_SKEW, "at most 10"),
            ("size", self.size == 0, "at least 1"),
            ("ttl", _has_java_int(self.ttl), "a value with no `java_int`"),
        ):
            if is_bad:
                raise BadScenario(keys.at(key), f"{due} is due")


def _has_java_int(value: Value) -> bool:
    if isinstance(value, Cycle | Phases):
        return any(map(_has_java_int, value.entries))
    return isinstance(value, JavaInt)


def assign_flushes(scenario: Scenario) -> None:
    for position, entry in enumerate(scenario.injections):
        if entry.effect != "flush":
            continue
        declared = scenario.resources.get(entry.target or "")
        if declared is None or not isinstance(declared.settings, CacheSettings):
            raise BadScenario(entry.place, f'there is no cache "{entry.target}"')
        if entry.where and declared.service is None:
            raise BadScenario(entry.place, "a shared cache has no replicas")
        declared.settings.flushes.append(Flush(position, entry))


class Entries:
    """Those of one copy of a cache, which has been there since a time."""

    def __init__(self, settings: CacheSettings, since: int = 0, replica: int | None = None) -> None:
        self._settings = settings
        # Each key's `until`, or None if its entry is void. The least recently used comes first.
        self._until: OrderedDict[int, int | None] = OrderedDict()
        self._untouched = min(settings.keys, settings.size) if settings.warm and not since else 0
        # No entry goes while a key is untouched, so the untouched are those up to here with none.
        self._highest_untouched = self._untouched
        own = (f for f in settings.flushes if f.entry.start >= since and f.entry.covers(replica))
        # The next comes last. Flushes that are due together have the same effect in any order.
        self._flushes_ahead = sorted(own, key=lambda flush: -flush.entry.start)
        self._flushes_applied: list[Flush] = []

    def apply_flushes(self, now: int) -> None:
        while self._flushes_ahead and self._flushes_ahead[-1].entry.start <= now:
            flush = self._flushes_ahead.pop()
            if flush.entry.amount == BILLION:
                self._until.clear()
                self._untouched = 0
            else:
                self._flushes_applied.append(flush)
                self._until.update(dict.fromkeys(filter(flush.covers, self._until)))

    def _is_untouched(self, key: int) -> bool:
        return self._untouched > 0 and key <= self._highest_untouched and key not in self._until

    def needs_warming(self, key: int) -> bool:
        return self._is_untouched(key) and not any(f.covers(key) for f in self._flushes_applied)

    def warm(self, key: int, until: int | None) -> None:
        self._untouched -= 1
        self._until[key] = until

    def use(self, key: int) -> None:
        if key in self._until:
            self._until.move_to_end(key)
        elif self._is_untouched(key):
            self.warm(key, None)

    def has_held(self, key: int) -> bool:
        """Whether an entry is there, be it too old."""
        return self._until.get(key) is not None

    def result(self, key: int, now: int, is_being_loaded: bool) -> str:
        until = self._until.get(key)
        if until is not None and now < until:
            return "hit"
        if not is_being_loaded:
            return "miss"
        if until is not None and now < until + self._settings.stale:
            return "stale"
        return "coalesced" if self._settings.coalesce else "miss"

    def is_full(self) -> bool:
        return len(self._until) + self._untouched >= self._settings.size

    def has_room_for(self, key: int) -> bool:
        return key in self._until or not self.is_full()

    def next_to_go(self) -> int:
        if not self._untouched:
            return next(iter(self._until))
        while self._highest_untouched in self._until:
            self._highest_untouched -= 1
        return self._highest_untouched

    def evict(self) -> None:
        key = self.next_to_go()
        if self._untouched:
            self._untouched, self._highest_untouched = self._untouched - 1, key - 1
        else:
            del self._until[key]

    def fill(self, key: int, until: int) -> None:
        self._until[key] = until
        self._until.move_to_end(key)
