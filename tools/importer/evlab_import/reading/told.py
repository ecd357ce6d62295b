"""What is known of a service's limits, from whichever file; and the file of --settings."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..naming import relaxed
from ..notes import Json, Notes, Refusal
from .yaml_files import plain, read_text, yaml_roots

EVERY_CALL = "*"
_TOP_KEYS = {"services", "client", "machine"}


@dataclass
class Told:
    """`values` has the keys of --settings, and `life` those of a scenario's service."""

    values: Json = field(default_factory=dict)
    calls: dict[str, Json] = field(default_factory=dict)
    life: Json = field(default_factory=dict)
    spring: Json = field(default_factory=dict)  # what else Spring's files say
    origins: dict[str, str] = field(default_factory=dict)  # by key of `values`

    def tell(self, origin: str, **values: Any) -> None:
        known = {key: value for key, value in values.items() if value is not None}
        self.values |= known
        self.origins |= dict.fromkeys(known, origin)

    def override(self, other: "Told") -> None:
        self.values |= other.values
        self.origins |= other.origins
        self.life |= other.life
        self.spring |= other.spring
        for name, keys in other.calls.items():
            self.calls[name] = self.calls.get(name, {}) | keys


@dataclass
class Settings:
    services: dict[str, Told] = field(default_factory=dict)
    machine: Json = field(default_factory=dict)
    client: Json = field(default_factory=dict)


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


def _number(text: str) -> float | str:
    if text.endswith("m"):
        return int(text[:-1]) / 1000
    return float(text) if "." in text else _count_or_word(text)


_FLAG = _matching("true|false|yes|no", "true or false", lambda text: text in ("true", "yes"))
_SIZE = _matching(r"[1-9]\d{0,7}", "a whole number from 1", int)
_BOUND = _matching(r"\d{1,9}|unlimited", "a whole number, or unlimited", _count_or_word)
_NUMBER = _matching(r"\d{1,6}(\.\d{1,6})?", "a number such as 0.5", _number)
_SOME_CORES = r"(?=.*[1-9])(\d{1,6}(\.\d{1,6})?|\d{1,6}m)"
_CORES = _matching(_SOME_CORES, "a number of cores above 0, such as 0.5 or 500m", _number)
_OWN_CORES = _matching(f"{_SOME_CORES}|shared", "a number of cores above 0, or shared", _number)
_DURATION = _matching(
    r"\d{1,6}(\.\d{1,3})? ?(us|ms|s|min|m|h)|forever",
    "a duration with its unit, such as 500ms or 2s",
    _duration_text,
)
_CLIENT = {"timeout": _DURATION, "attempts": _SIZE, "backoff": _DURATION}
_CALL = _CLIENT | {"optional": _FLAG}
_CACHE = {"ttl": _DURATION, "keys": _SIZE, "skew": _NUMBER}
_SERVICE = {
    "event_loop": _FLAG,
    "threads": _SIZE,
    "queue": _BOUND,
    "replicas": _SIZE,
    "cores": _OWN_CORES,
    "cpu_used": _CORES,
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


def read_settings(path: str, known: dict[str, str], settings: Settings, notes: Notes) -> None:
    """`known` has each name by which a traced service may go. If it is empty, any name will do."""
    roots = [plain(root, path, is_strict=True) for root in yaml_roots(path, read_text(path, 1))]
    if len(roots) != 1 or not isinstance(roots[0], dict) or roots[0].keys() - _TOP_KEYS:
        raise Refusal(
            f"{path}: expected the keys services, client and machine, as evlab import "
            "--ask prints them"
        )
    for key, readers in (("machine", {"cores": _CORES}), ("client", _CLIENT)):
        place = f"{path}: {key}"
        getattr(settings, key).update(_read(_mapping(roots[0].get(key), place), readers, place))
    names = {relaxed(alias): name for alias, name in known.items()}
    holds_any = bool(settings.machine or settings.client)
    for name, written in _mapping(roots[0].get("services"), f"{path}: services").items():
        place = f"{path}: services.{name}"
        if known and relaxed(name) not in names:
            raise Refusal(
                f"{place}: the traces have no such service, but "
                f"{', '.join(sorted(set(known.values())))}"
            )
        told = _told_of(_mapping(written, place), path, place)
        if told.values.get("cores") == "shared" and not settings.machine:
            raise Refusal(
                f"{place}.cores: shared needs the cores of the machine, as machine: {{cores: 4}}"
            )
        settings.services.setdefault(names.get(relaxed(name), name), Told()).override(told)
        holds_any |= bool(told.values or told.calls)
    if not holds_any:
        notes.warnings.append(f"{path} holds no setting")
