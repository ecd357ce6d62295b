"""Spring's settings, with placeholders and relaxed names."""

import re
from contextlib import suppress
from datetime import timedelta

import isodate

from ..naming import relaxed
from ..notes import Notes, Refusal
from .spring_words import is_known_part, looks_like

_LONGEST_VALUE = 10_000
_UNITS = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
    "d": 86400 * 10**9,
}
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)

Key = tuple[str, ...]


def parts_of(name: str) -> Key:
    return tuple(a or b for a, b in re.findall(r"\[([^\]]*)\]|([^.\[\]]+)", name))


class Properties:
    """Keys are compared relaxed. `spelling` keeps how each was written."""

    def __init__(self, notes: Notes, origin: str = "") -> None:
        self.values: dict[Key, str] = {}
        self.spelling: dict[Key, Key] = {}
        self.notes, self.origin = notes, origin
        self.asked: set[Key] = set()
        # From a container: its variables, and the settings that beat the files', by their letters.
        self.variables: dict[str, str] = {}
        self.imposed: dict[str, str] = {}

    def put(self, written: Key, value: str) -> None:
        key = tuple(map(relaxed, written))
        self.values[key], self.spelling[key] = value, written

    def impose(self, written: Key, value: str) -> None:
        """In a variable's name, an underscore may stand for a dot or a dash."""
        self.put(written, value)
        self.imposed[relaxed("".join(written))] = value

    def was_asked(self, key: Key) -> bool:
        return key in self.asked or (
            "".join(key) in self.imposed and "".join(key) in map("".join, self.asked)
        )

    def update(self, other: "Properties") -> None:
        self.values |= other.values
        self.spelling |= other.spelling
        self.variables |= other.variables
        self.imposed |= other.imposed
        if other.origin not in self.origin and other.values:
            self.origin = f"{self.origin}, {other.origin}".removeprefix(", ")

    def under(self, *prefix: str) -> list[Key]:
        start = tuple(map(relaxed, prefix))
        return [key for key in self.values if key[: len(start)] == start]

    def name(self, key: Key) -> str:
        """Without the parts that are its owner's own, such as hosts and keys."""
        parts = self.spelling.get(key, key)
        is_open = key[:1] == ("resilience4j",) or any(
            looks_like(key, each) for each in self.asked - {key}
        )
        return ".".join(each if is_open or is_known_part(each) else "*" for each in parts)

    def refuse(self, key: Key, why: str) -> Refusal:
        return Refusal(f"{self.origin}: {self.name(key)}: {why}")

    def text(self, key: Key) -> str | None:
        """None if it is absent, empty, or waits for the environment."""
        self.asked.add(key)
        value = self.imposed.get("".join(key), self.values.get(key, ""))
        for _ in range(50):
            found = re.search(r"\$\{([^${}:]*)(?::([^${}]*))?\}", value)
            if not found or len(value) > _LONGEST_VALUE:
                break
            other = self.variables.get(found[1], self.values.get(key_of(found[1]), found[2]))
            if other is None:
                self.notes.warnings.append(
                    f"{self.name(key)} comes from ${{{found[1]}}}, which has no default; "
                    "Spring's own is taken"
                )
                return None
            if key_of(found[1]) not in self.values and found[1] not in self.variables:
                self.notes.assumed.append(
                    f"{self.name(key)} has the default of ${{{found[1]}}}, which the environment "
                    "may replace"
                )
            value = value[: found.start()] + other + value[found.end() :]
        if re.fullmatch(r"@[\w.-]+@", value):
            self.notes.warnings.append(
                f"{self.name(key)} is for Maven to fill in; Spring's default is taken"
            )
            return None
        if "${" in value:
            raise self.refuse(key, "its placeholders go round in a circle, or are not closed")
        return value.strip() or None

    def words(self, key: Key) -> list[str]:
        texts = (
            self.text(each) or ""
            for each in self.under(*key)
            if each == key or (each[:-1] == key and each[-1].isdigit())
        )
        return [word.strip() for text in texts for word in text.split(",") if word.strip()]

    def number(self, key: Key, whole: bool = True) -> float | None:
        text = self.text(key)
        if text is not None and not re.fullmatch(
            r"[-+]?\d{1,18}" + ("" if whole else r"(\.\d*)?[fFdD]?"), text
        ):
            raise self.refuse(key, f"Spring expects a plain {'whole ' * whole}number here")
        return None if text is None else int(text) if whole else float(text.rstrip("fFdD"))

    def flag(self, key: Key) -> bool | None:
        text = self.text(key)
        if text is not None and text.lower() not in _FLAGS:
            raise self.refuse(key, "Spring expects true or false here")
        return None if text is None else _FLAGS[text.lower()]

    def duration_ns(self, key: Key) -> int | None:
        text = self.text(key)
        if text is None:
            return None
        if found := re.fullmatch(r"\+?(\d{1,12})(ns|us|ms|s|m|h|d)?", text.lower()):
            return int(found[1]) * _UNITS[found[2] or "ms"]
        with suppress(ValueError, OverflowError):
            # Months and years come as another type, and Java refuses them.
            if (
                isinstance(length := isodate.parse_duration(text.upper()), timedelta)
                and length.days >= 0
            ):
                return round(length.total_seconds() * 1e9)
        raise self.refuse(key, "Spring expects a duration such as 500ms, 2s or PT1.5S here")


def key_of(name: str) -> Key:
    return tuple(map(relaxed, parts_of(name)))
