"""What is known of a service's limits, from whichever file; and the file of --settings."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..naming import relaxed
from ..notes import Json, Notes, Refusal
from .yaml_files import plain, read_text, yaml_roots

EVERY_CALL = "*"


@dataclass
class Told:
    """`values` has the keys of --settings, and `life` those of a scenario's service."""

    values: Json = field(default_factory=dict)
    calls: dict[str, Json] = field(default_factory=dict)
    life: Json = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)  # by key of `values`

    def tell(self, origin: str, **values: Any) -> None:
        known = {key: value for key, value in values.items() if value is not None}
        self.values |= known
        self.origins |= dict.fromkeys(known, origin)

    def override(self, other: "Told") -> None:
        self.values |= other.values
        self.origins |= other.origins
        self.life |= other.life
        for name, keys in other.calls.items():
            self.calls[name] = self.calls.get(name, {}) | keys


def _matching(pattern: str, wanted: str, convert: Callable[[str], Any]) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        if not re.fullmatch(pattern, text := text.strip().lower()):
            raise ValueError(wanted)
        return convert(text)

    return read


def _duration_text(text: str) -> str:
    return re.sub(r"m$", "min", text.replace(" ", ""))


def _count_or_word(text: str) -> int | str:
    return int(text) if text.isdigit() else text


_FLAG = _matching("true|false|yes|no", "true or false", lambda text: text in ("true", "yes"))
_SIZE = _matching(r"[1-9]\d{0,7}", "a whole number from 1", int)
_BOUND = _matching(r"\d{1,9}|unlimited", "a whole number, or unlimited", _count_or_word)
_NUMBER = _matching(
    r"\d{1,6}(\.\d{1,3})?", "a number such as 0.5", lambda t: float(t) if "." in t else int(t)
)
_DURATION = _matching(
    r"\d{1,6}(\.\d{1,3})? ?(us|ms|s|min|m|h)|forever",
    "a duration with its unit, such as 500ms or 2s",
    _duration_text,
)
_CALL = {"timeout": _DURATION, "attempts": _SIZE, "backoff": _DURATION}
_CACHE = {"ttl": _DURATION, "keys": _SIZE, "skew": _NUMBER}
_SERVICE = {
    "event_loop": _FLAG,
    "threads": _SIZE,
    "queue": _BOUND,
    "replicas": _SIZE,
    "cores": _NUMBER,
    "consumers": _SIZE,
    "connections": _SIZE,
    "connection_timeout": _DURATION,
}


def _mapping(value: Any, place: str) -> Json:
    if value and not isinstance(value, dict):
        raise Refusal(f"{place}: expected keys beneath it, as evlab import --ask prints them")
    return dict(value or {})


def _read(
    written: Json, readers: dict[str, Callable[[str], Any]], place: str, *others: str
) -> Json:
    """A blank is not known."""
    values = {}
    for key, text in written.items():
        if key not in readers:
            raise Refusal(
                f"{place}: no setting {key!r}; there are {', '.join([*readers, *others])}"
            )
        try:
            if text:
                values[key] = readers[key](text if isinstance(text, str) else "")
        except ValueError as wanted:
            raise Refusal(f"{place}.{key}: expected {wanted}") from None
    return values


def _told_of(written: Json, path: str, place: str) -> Told:
    told = Told()
    for name, keys in _mapping(written.pop("calls", None), f"{place}.calls").items():
        within = f"{place}.calls.{name}"
        if known := _read(_mapping(keys, within), _CALL, within):
            told.calls[name] = known
    cache = _read(_mapping(written.pop("cache", None), f"{place}.cache"), _CACHE, f"{place}.cache")
    told.tell(path, **_read(written, _SERVICE, place, "calls", "cache"), **cache)
    if told.values.get("event_loop") and "threads" in told.values:
        raise Refusal(f"{place}: an event loop has one thread; give event_loop or threads")
    return told


def read_settings(path: str, traced: set[str], notes: Notes) -> dict[str, Told]:
    roots = [plain(root, path) for root in yaml_roots(path, read_text(path, 1))]
    if len(roots) != 1 or not isinstance(roots[0], dict) or list(roots[0]) != ["services"]:
        raise Refusal(f"{path}: expected the one key services, as evlab import --ask prints it")
    names = {relaxed(each): each for each in traced}
    found = {}
    for name, written in _mapping(roots[0]["services"], f"{path}: services").items():
        place = f"{path}: services.{name}"
        if traced and relaxed(name) not in names:
            raise Refusal(
                f"{place}: the traces have no such service, but {', '.join(sorted(traced))}"
            )
        found[names.get(relaxed(name), name)] = _told_of(_mapping(written, place), path, place)
    if not any(each.values or each.calls for each in found.values()):
        notes.warnings.append(f"{path} holds no setting")
    return found
