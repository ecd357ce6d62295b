"""The access logs that are written as text: a line for each."""

import re
from typing import NamedTuple


class Format(NamedTuple):
    name: str
    pattern: re.Pattern[str]  # with the groups time, method, target and status, and maybe took
    unit: float  # of `took`, in seconds
    logs_ends: bool


_ASKED = r'\\?"(?P<method>[A-Z]+) +(?P<target>[^ "\n]+)[^"\n]*"'
_COMMON = rf"\[(?P<time>\d+/\w+/\d+:[^\]\n]+)\] +{_ASKED}(?: (?P<status>\d+))?"
_COMBINED = rf'{_COMMON}(?: \S+(?: "[^"\n]*")*[^\n]*?'
_ISO = r"(?P<time>\d{4}-\d\d-\d\dT[\d:.]+Z)"
_ELB = rf"{_ISO} \S+ \S+ \S+ \S+ (?P<took>\S+) \S+ (?P<status>\S+) \S+ \d+ \d+ {_ASKED}"
_ENVOY = rf'\[{_ISO}\] {_ASKED} (?P<status>\d+) \S+ (?:\S+ \S+ "[^"\n]*" )?\d+ \d+ (?P<took>\d+)'
_HAPROXY = (
    r"\[(?P<time>\d+/\w+/\d+:[\d:.]+)\] \S+ \S+ (?:-?\d+/){4}\+?(?P<took>\d+) (?P<status>-?\d+) "
    rf'[^"\n]*{_ASKED}'
)
_UWSGI = (
    r"\[(?P<time>\w{3} \w{3} +\d+ [\d:]+ \d{4})\] (?P<method>[A-Z]+) (?P<target>\S+) => generated "
    r"\d+ bytes in (?:(?P<took>\d+) msecs|\d+ micros) \(\S+ (?P<status>\d+)"
)

FORMATS = tuple(
    Format(name, re.compile(pattern), unit, logs_ends)
    for name, pattern, unit, logs_ends in (
        ("Common or Combined", _COMMON, 1, True),
        ("nginx", rf"{_COMBINED}[ =](?P<took>\d+\.\d{{3}})\b)?", 1, True),
        ("nginx", rf'{_COMMON}[^\n]*? "(?P<took>\d+\.\d{{3}})"', 1, True),
        ("Traefik", rf"{_COMBINED} (?P<took>\d+)ms\b)?", 1e-3, False),
        ("Envoy", _ENVOY, 1e-3, False),
        ("HAProxy", _HAPROXY, 1e-3, False),
        ("AWS ALB", rf"(?:https?|h2|grpcs|wss?) {_ELB}", 1, True),
        ("AWS ELB", _ELB, 1, False),
        ("uWSGI", _UWSGI, 1e-3, False),
    )
)


def format_of(beginning: str) -> Format | None:
    """The first of those that read most of its lines, and then most durations."""

    def yield_of(candidate: Format) -> tuple[int, int]:
        found = [each.groupdict() for each in candidate.pattern.finditer(beginning)]
        return len(found), sum(bool(each.get("took")) for each in found)

    best = max(FORMATS, key=yield_of)
    return best if yield_of(best)[0] else None
