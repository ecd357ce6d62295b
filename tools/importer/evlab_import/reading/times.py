"""The times of a log or table, as seconds."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import chain

from dateutil import parser

from ..notes import Refusal

_NUMBER = re.compile(r"-?\d+([.,]\d*)?([eE][-+]?\d+)?")
_COMPACT = re.compile(r"(19|20)\d{12}(\.\d+)?")
_DAY_OR_MONTH = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}\b")
TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.I)
_DAY = 86_400
# What a spreadsheet counts for the years 2000 to 2100.
_SERIAL_DAYS = range(36_526, 73_051)


@lru_cache(maxsize=10_000)
def seconds_of(text: str, per_second: float = 1, day_first: bool = False) -> float | None:
    """`per_second` is the unit of a small number. A large one counts from 1970."""
    try:
        if _NUMBER.fullmatch(text) and not _COMPACT.fullmatch(text):
            number = float(text.replace(",", "."))
            unit = next((each for each in (1e9, 1e6, 1e3) if number > 5e8 * each), 1)
            return number / max(unit, per_second) if abs(number) < 1e20 else None
        # As Apache and Kibana join a date and a time.
        text = re.sub(r"(?<=/\d{4}):| @ ", " ", text.strip("[]"))
        return parser.parse(
            text,
            dayfirst=day_first and _DAY_OR_MONTH.match(text) is not None,
            tzinfos=lambda _, offset: offset or 0,
        ).timestamp()
    except (ValueError, ArithmeticError):
        return None


def _is_day_first(path: str, times: Collection[str]) -> bool:
    dates = {(int(found[1]), int(found[2])) for found in map(_DAY_OR_MONTH.match, times) if found}
    if len(dates) > 1 and max(chain(*dates)) <= 12:
        raise Refusal(
            f"{path}: its dates could be day first or month first; write them as 2026-01-31"
        )
    return any(first > 12 for first, _ in dates)


def seconds_by_text(path: str, times: Collection[str], per_second: float) -> dict[str, float]:
    """Of those that can be read. They come in the order of the file."""
    day_first = _is_day_first(path, times)
    seconds: dict[str, float] = {}
    midnights, previous = 0, 0.0
    for text in times:
        if (time := seconds_of(text, per_second, day_first)) is None:
            continue
        if TIME_OF_DAY.fullmatch(text):
            midnights += round((previous - time) / _DAY) if seconds else 0
            previous = time
        seconds[text] = time + midnights * _DAY
    first, last = min(seconds.values(), default=0), max(seconds.values(), default=0)
    if per_second == 1 and int(first) in _SERIAL_DAYS and last - first < 10:
        raise Refusal(
            f"{path}: its times look like a spreadsheet's count of days; write them as "
            "2026-01-31 12:00:00, or as seconds from 0"
        )
    return seconds


def interval_of(text: str) -> float:
    """In seconds."""
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)(s|min|m|h)", text)
    if not found or not float(found[1]):
        raise Refusal("--interval: expected a time with its unit, such as 60s")
    return float(found[1]) * {"s": 1, "h": 3600}.get(found[2], 60)
