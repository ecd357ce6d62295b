"""When requests came: from an access log, or a CSV of time and path."""

import csv
import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from ..notes import Notes, Refusal, open_bytes, refuse_utf16
from .table import Row, find_table
from .times import whole_seconds

# For each method and path, how many came in each second. The method may be unknown.
Arrivals = dict[tuple[str, str], Counter[int]]

_LOGGED = re.compile(r'\[(\d+/\w+/\d+:[^\]]+)\] +"([A-Z]+) +([^ "]+)')
_HEAD_LINES = 30
_COARSEST_SECONDS = 3600


def _logged(lines: Iterable[str], notes: Notes) -> Iterator[Row]:
    for line in lines:
        if found := _LOGGED.search(line):
            yield found[1], found[2], found[3], 1
        else:
            notes.counted["log lines that are no request"] += 1


def _resolution(seconds: Iterable[int], is_counted: bool) -> int:
    """How many seconds one time stands for, in a file of whole minutes or of counts."""
    first, *others = set(seconds)
    step = math.gcd(*(each - first for each in others))
    is_coarse = is_counted or (step % 60 == 0 and len(others) > 1)
    return step if is_coarse and 0 < step <= _COARSEST_SECONDS else 1


def read_arrivals(path: str, arrivals: Arrivals, fold: Callable[[str], str], notes: Notes) -> None:
    """`fold` makes a route of what was asked for."""
    seen: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", errors="replace") as file:
        lines = filter(str.strip, file)
        head = list(islice(lines, _HEAD_LINES))
        refuse_utf16(path, "".join(head[:1]))
        try:
            table = None if any(map(_LOGGED.search, head)) else find_table(path, head)
            rows = table.rows(head, lines, notes) if table else _logged(chain(head, lines), notes)
            for time, method, target, count in rows:
                seen[time][method, fold(target)] += count
        except csv.Error as error:
            raise Refusal(f"{path}: not a readable CSV: {error}") from None
    seconds = whole_seconds(path, seen, table.per_second if table else 1)
    total = sum(seen[time].total() for time in seconds)
    if not total:
        raise Refusal(f"{path}: no row has a time, as seconds or a timestamp, and a path")
    unread = sum(routes.total() for routes in seen.values()) - total
    notes.counted["rows whose time cannot be read"] += unread
    step = _resolution(seconds.values(), table is not None and table.count is not None)
    if step > 1:
        notes.assumed.append(f"{path}: the requests of each {step:,} s came evenly within them")
    for time, second in seconds.items():
        for route, count in seen[time].items():
            counts, parts = arrivals.setdefault(route, Counter()), min(step, count)
            for part in range(parts):
                share = count * (part + 1) // parts - count * part // parts
                counts[second + step * part // parts] += share
    span = max(seconds.values()) - min(seconds.values()) + step
    columns = f", from the columns {table.headings}" if table and table.headings else ""
    notes.used.append(f"{path}: {total:,} arrivals in {span:,} s{columns}")
