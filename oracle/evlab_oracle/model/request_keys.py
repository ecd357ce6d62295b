"""The key and priority that a source gives its requests, and the names of copies by key."""

from typing import NamedTuple

from ..units import BILLION
from .keys import Keys
from .values import BadScenario, count, number

# Copies that are as new are dropped whenever their number has doubled, from this many on.
FEWEST_COPIES_SWEPT = 64
_MOST_SKEW = 10 * BILLION


class RequestKeys(NamedTuple):
    # Every request's key, unless each draws one of `drawn_from` keys.
    key: int
    priority: int
    drawn_from: int = 0
    # In billionths.
    skew: int = 0


def read_request_keys(source: Keys, index: int) -> RequestKeys:
    keys = source.since(4)
    priority = _whole(keys, "priority", 0)
    if not isinstance(keys.get("key"), dict):
        return RequestKeys(_whole(keys, "key", index), priority)
    drawn = keys.nested("key")
    size, skew = _whole(drawn, "of", None), drawn.plain("skew", number, 0)
    drawn.finish()
    if not size or skew > _MOST_SKEW:
        raise BadScenario(drawn.place, "`of` is at least 1, and `skew` at most 10")
    return RequestKeys(0, priority, size, skew)


def _whole(keys: Keys, key: str, default: int | None) -> int:
    if (value := keys.plain(key, count, default)) > BILLION:
        raise BadScenario(keys.at(key), "a whole number up to 10^9 is due")
    return value


def read_per_key(resource: Keys) -> bool:
    keys = resource.since(4)
    return keys.exact and keys.get("per") is not None and keys.word("per", "key") == "key"


def without_key(name: str) -> str:
    """NAME#K is NAME, and NAME@I#K is NAME@I."""
    return name.partition("#")[0]


def plain_name(name: str) -> str:
    """As the scenario has it, with neither a replica nor a key."""
    return without_key(name).partition("@")[0]
