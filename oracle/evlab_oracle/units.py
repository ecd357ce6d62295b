"""Durations and counts, as scenarios write them and as people read them."""

import re
from typing import Final

SECOND: Final = 10**9
BILLION: Final = 10**9
LARGEST_VALUE: Final = 2**62 - 1
# The last instant at which a turn may run.
END_OF_TIME: Final = 2**62
LARGEST_INTEGER: Final = 2**63 - 1
# Stands for "forever" and "unlimited": above every integer that a log can hold.
FOREVER: Final = 2**63

_UNITS = {"h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND, "ms": 10**6, "us": 1000, "ns": 1}
_DURATION = re.compile(r"([0-9]{1,40})(?:\.([0-9]{1,40}))?(ns|us|ms|s|min|h)")


def parse_duration(text: str) -> int:
    """Nanoseconds of a text such as "1.5s", or FOREVER. Raises ValueError."""
    if text == "forever":
        return FOREVER
    match = _DURATION.fullmatch(text)
    if match is None:
        raise ValueError(f'"{text}" is not a duration such as "60ms" or "1.5s"')
    whole, fraction, unit = match.groups("")
    nanoseconds, rest = divmod(int(whole + fraction) * _UNITS[unit], 10 ** len(fraction))
    if rest or nanoseconds > LARGEST_VALUE:
        raise ValueError(f'"{text}" is not a whole number of nanoseconds below 2^62')
    return int(nanoseconds)


def format_duration(nanoseconds: int) -> str:
    """A duration to about four digits, such as "116 ms" or "1.5 s"."""
    if nanoseconds >= FOREVER:
        return "forever"
    for unit, size in _UNITS.items():
        # Up to a few minutes, seconds are easier to compare.
        if nanoseconds >= (size if size <= SECOND else 10 * size):
            amount = nanoseconds / size
            return f"{amount:,.0f} {unit}" if amount >= 1000 else f"{amount:.4g} {unit}"
    return f"{nanoseconds} ns" if nanoseconds else "0 s"


def share(part: int, whole: int) -> float | None:
    """To the nearest billionth, as a figure has it."""
    return (2 * part * BILLION + whole) // (2 * whole) / BILLION if whole else None


def counted(count: int, noun: str) -> str:
    """Such as "1 task" or "1,100 tasks"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def times(factor: float) -> str:
    return f"{factor:,.0f} times" if factor >= 10 else f"{factor:.2g} times"
