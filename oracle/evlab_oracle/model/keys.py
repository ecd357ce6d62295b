"""Reads the keys of one object of a scenario."""

from collections.abc import Mapping
from typing import Any, TypeVar

from ..log.formats import CAUSES
from ..result import Json
from ..rules import form, quote
from ..units import FOREVER
from .values import BadScenario, Unit, Value, read_value

Named = TypeVar("Named")


class Keys:
    """An object of the scenario. `finish` refuses any key that nobody asked for."""

    def __init__(
        self, written: Any, place: str, seed: int = 0, format: int = 1, exact: bool = True
    ) -> None:
        if not isinstance(written, dict):
            raise BadScenario(place, "an object is due")
        self.place = place
        self.seed = seed
        self._format = format
        self.exact = exact
        self.written: Json = written
        self._unread = set(written)

    def get(self, key: str, default: Any = None) -> Any:
        self._unread.discard(key)
        written = self.written.get(key)
        return default if written is None else written

    def at(self, key: str) -> str:
        return f"{self.place}.{key}"

    def plain(self, key: str, unit: Unit, default: Any = None) -> int:
        return unit(self.get(key, default), self.at(key))

    def finite(self, key: str, unit: Unit, default: Any = None) -> int:
        """A plain value above 0."""
        if not 0 < (plain := self.plain(key, unit, default)) < FOREVER:
            raise BadScenario(self.at(key), "it must be finite and above 0")
        return plain

    def value(self, key: str, unit: Unit, default: Any = None) -> Value:
        return read_value(self.get(key, default), self.at(key), unit, self.seed)

    def flag(self, key: str, default: bool) -> bool:
        written = self.get(key, default)
        if not isinstance(written, bool):
            raise BadScenario(self.at(key), "true or false is due")
        return written

    def word(self, key: str, *words: str) -> str:
        """One of `words`, by default the first."""
        written = self.get(key, words[0])
        if written not in words:
            raise BadScenario(self.at(key), f"one of {', '.join(words)} is due")
        return str(written)

    def name(self, key: str, default: str | None = None) -> str:
        written = self.get(key, default)
        if not isinstance(written, str) or not (written == default or form.NAME.fullmatch(written)):
            raise BadScenario(self.at(key), "a name is due")
        return written

    def lookup(self, key: str, known: Mapping[str, Named]) -> Named:
        name = self.name(key)
        if name not in known:
            raise BadScenario(self.at(key), f"nothing that fits here is named {quote(name)}")
        return known[name]

    def optional(self, key: str, known: Mapping[str, Named]) -> Named | None:
        return None if self.get(key) is None else self.lookup(key, known)

    def nested(self, key: str) -> "Keys":
        return self.other(self.get(key, {}), self.at(key))

    def other(self, written: Any, place: str) -> "Keys":
        """Another object of the same scenario."""
        return Keys(written, place, self.seed, self._format, self.exact)

    def since(self, format: int) -> "Keys":
        """For keys that an earlier capture may not hold: there they stay unread."""
        return self if self._format >= format else self.other({}, self.place)

    def causes(self, key: str) -> frozenset[str]:
        written = self.get(key, list(CAUSES))
        if not isinstance(written, list) or any(each not in CAUSES for each in written):
            raise BadScenario(self.at(key), f"a list of {', '.join(CAUSES)} is due")
        return frozenset(written)

    def finish(self) -> None:
        if not isinstance(self.get("about", ""), str):
            raise BadScenario(self.at("about"), "text is due")
        if self._unread:
            raise BadScenario(self.place, f"unknown key {quote(min(self._unread))}")
