"""The table of what an injection may do: how each effect is read, and how it is told."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..result import Topic
from ..units import BILLION, FOREVER, counted, format_duration, times
from .injections import EVERY_SERVICE, Injection
from .keys import Keys
from .services import MOST_REPLICAS
from .values import BadScenario, count, duration, number, probability

_MOST_INJECTIONS = 256
# For a chain of causes, a delay or a burst counts as work that became this many times slower.
_FACTOR_OF_A_JOLT = 10.0


class Effect(NamedTuple):
    # The first capture format that has it.
    since: int
    # Adds its own keys to an entry that has its place and times.
    read: Callable[[Keys, Injection], Injection]
    # What it did, as in: inject[0] `told`. And the same in a few words, for a chart.
    told: Callable[[Injection], str]
    label: Callable[[Injection], str]
    topic: Callable[[Injection], Topic | None] = lambda entry: None
    factor: Callable[[Injection], float] = lambda entry: entry.amount / BILLION
    # Whether it has an `until`, and whether it may have a `replica` or a `zone`.
    lasts: bool = True
    narrows: bool = True


def _read_slow(keys: Keys, entry: Injection) -> Injection:
    factor = keys.plain("slow", number)
    return entry._replace(
        amount=factor, kind=keys.name("task"), changes_something=factor != BILLION
    )


def _read_fail(keys: Keys, entry: Injection) -> Injection:
    chance = keys.plain("fail", probability)
    return entry._replace(amount=chance, kind=keys.name("task"), changes_something=chance > 0)


def _read_delay(keys: Keys, entry: Injection) -> Injection:
    delay_ns, share = keys.plain("delay", duration), _read_share(keys)
    tasks = keys.plain("count", count, "unlimited")
    return entry._replace(
        amount=share,
        kind=keys.name("task"),
        delay_ns=delay_ns,
        tasks=tasks,
        changes_something=min(delay_ns, share, tasks) > 0,
    )


def _read_load(keys: Keys, entry: Injection) -> Injection:
    factor = keys.plain("load", number)
    kind = None if keys.get("task") is None else keys.name("task")
    return entry._replace(amount=factor, kind=kind, changes_something=factor != BILLION)


def _read_burst(keys: Keys, entry: Injection) -> Injection:
    if (tasks := keys.plain("count", count)) == FOREVER:
        raise BadScenario(keys.at("count"), "it must be finite")
    return entry._replace(kind=keys.name("burst"), tasks=tasks, changes_something=tasks > 0)


def _read_crash(keys: Keys, entry: Injection) -> Injection:
    return entry._replace(amount=0, service=keys.name("crash", EVERY_SERVICE))


def _read_flush(keys: Keys, entry: Injection) -> Injection:
    share = _read_share(keys)
    return entry._replace(amount=share, target=keys.name("flush"), changes_something=share > 0)


def _read_deploy(keys: Keys, entry: Injection) -> Injection:
    pace = _read_pace(keys, "surge"), _read_pace(keys, "unavailable")
    return entry._replace(target=keys.name("deploy"), pace=pace)


def _read_share(keys: Keys) -> int:
    if (share := keys.plain("share", number, 1)) > BILLION:
        raise BadScenario(keys.at("share"), "a share is at most 1")
    return share


def _read_pace(keys: Keys, key: str) -> int | str:
    written = "25%" if keys.get(key) is None else keys.get(key)
    if isinstance(written, str) and re.fullmatch(r"0*([0-9]{1,3}|1000)%", written):
        return written
    if (amount := keys.plain(key, count)) > MOST_REPLICAS:
        raise BadScenario(keys.at(key), "a count up to 10,000 or a percentage is due")
    return amount


def _there(entry: Injection, words: str) -> str:
    return f"{words} {entry.where}".rstrip()


def _tell_delay(entry: Injection) -> str:
    whom = f'"{entry.kind}"'
    if entry.amount < BILLION:
        whom = f"{100 * entry.amount / BILLION:.3g}% of {whom}"
    if entry.tasks < FOREVER:
        whom += f" (at most {counted(entry.tasks, 'task')})"
    if entry.delay_ns == FOREVER:
        return _there(entry, f"hung {whom}")
    return _there(entry, f"delayed {whom} by {format_duration(entry.delay_ns)}")


def _tell_load(entry: Injection) -> str:
    of_kind = f' of "{entry.kind}"' if entry.kind else ""
    return f"multiplied the load{of_kind} by {entry.amount / BILLION:.3g}"


def _tell_crash(entry: Injection) -> str:
    service = "every service" if entry.service == EVERY_SERVICE else f'"{entry.service}"'
    if entry.zone is not None:
        return f"took down zone {entry.zone}, one of {entry.zones:,}, for {service}"
    replicas = "every replica" if entry.replica is None else f"replica {entry.replica}"
    return f"crashed {replicas} of {service}"


def _topic_of_crash(entry: Injection) -> Topic | None:
    return None if entry.service == EVERY_SERVICE else Topic("replicas", entry.service or "")


EFFECTS = {
    "slow": Effect(
        since=2,
        read=_read_slow,
        told=lambda entry: _there(entry, f"made that {times(entry.amount / BILLION)} slower"),
        label=lambda entry: f"{entry.kind} {entry.amount / BILLION:g}x",
        topic=lambda entry: Topic("work"),
    ),
    "fail": Effect(
        since=2,
        read=_read_fail,
        told=lambda entry: _there(
            entry, f'failed {100 * entry.amount / BILLION:.3g}% of "{entry.kind}"'
        ),
        label=lambda entry: f"{entry.kind} {100 * entry.amount / BILLION:g}%",
    ),
    "delay": Effect(
        since=4,
        read=_read_delay,
        told=_tell_delay,
        label=lambda entry: f"{entry.kind} {format_duration(entry.delay_ns)}",
        topic=lambda entry: Topic("work"),
        factor=lambda entry: _FACTOR_OF_A_JOLT,
    ),
    "load": Effect(
        since=2,
        read=_read_load,
        told=_tell_load,
        label=lambda entry: f"{entry.kind or ''} {entry.amount / BILLION:g}x".lstrip(),
        narrows=False,
    ),
    "burst": Effect(
        since=4,
        read=_read_burst,
        told=lambda entry: f'sent a burst of {entry.tasks:,} more "{entry.kind}"',
        label=lambda entry: f"{entry.kind} +{entry.tasks:,}",
        factor=lambda entry: _FACTOR_OF_A_JOLT,
        lasts=False,
        narrows=False,
    ),
    "crash": Effect(
        since=2,
        read=_read_crash,
        told=_tell_crash,
        label=lambda entry: "all" if entry.service == EVERY_SERVICE else f"{entry.service}",
        topic=_topic_of_crash,
    ),
    "flush": Effect(
        since=3,
        read=_read_flush,
        told=lambda entry: _there(entry, f'flushed "{entry.target}"'),
        label=lambda entry: f"{entry.target}",
        topic=lambda entry: Topic("resource", entry.target or ""),
        lasts=False,
    ),
    "deploy": Effect(
        since=3,
        read=_read_deploy,
        told=lambda entry: f'began a deploy of "{entry.target}"',
        label=lambda entry: f"{entry.target}",
        topic=lambda entry: Topic("replicas", entry.target or ""),
        lasts=False,
        narrows=False,
    ),
}


def label_of(entry: Injection) -> str:
    return _there(entry, f"{entry.effect} {EFFECTS[entry.effect].label(entry)}")


def read_injections(scenario: Keys) -> list[Injection]:
    if (zones := scenario.since(4).finite("zones", count, 1)) > MOST_REPLICAS:
        raise BadScenario("zones", "at most 10,000 are due")
    written = scenario.since(2).get("inject", [])
    if not isinstance(written, list) or len(written) > _MOST_INJECTIONS:
        raise BadScenario("inject", f"a list of at most {_MOST_INJECTIONS} is due")
    entries = (scenario.other(each, f"inject[{index}]") for index, each in enumerate(written))
    return [_read_injection(keys, zones) for keys in entries]


def _read_injection(keys: Keys, zones: int) -> Injection:
    names = [name for name, each in EFFECTS.items() if keys.since(each.since).get(name) is not None]
    if len(names) != 1:
        raise BadScenario(keys.place, f"exactly one of {', '.join(EFFECTS)} is due")
    effect = EFFECTS[names[0]]
    start = until = keys.plain("start", duration, "0s")
    if effect.lasts:
        until = keys.plain("until", duration, "forever")
        if start >= until:
            raise BadScenario(keys.at("until"), "it must be later than `start`")
    entry = effect.read(keys, Injection(keys.place, start, until, names[0], BILLION, None))
    if effect.narrows:
        entry = _narrowed(keys, entry, zones)
    for key in [key for key, value in keys.written.items() if value is None]:
        keys.get(key)
    keys.finish()
    return entry


def _narrowed(keys: Keys, entry: Injection, zones: int) -> Injection:
    if keys.get("replica") is not None:
        entry = entry._replace(replica=keys.plain("replica", count))
    if keys.since(4).get("zone") is None:
        return entry
    zone = keys.plain("zone", count)
    if zone >= zones or entry.replica is not None:
        raise BadScenario(keys.at("zone"), "one below `zones` is due, and no `replica` beside it")
    return entry._replace(zone=zone, zones=zones)
