"""Which columns of a CSV hold the time and the path of a request."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from ..notes import Notes, Refusal
from .times import TIME_OF_DAY, seconds_of

# Its time, method and target as written, and how many requests it stands for.
Row = tuple[str, str, str, int]

_TIME = re.compile(r"time|date|^(t|ts|at|when|start|sec|arrival|offset|minute)s?\b|\bat$|^second")
_DURATION = re.compile(r"resp|request time|upstream|duration|elapsed|latency|taken|serv|zone|\bend")
_PATH = re.compile(r"path|endpoint|\bur[il]|route|^request$")
_METHOD = re.compile(r"method|verb")
_COUNT = re.compile(r"^(count|requests|hits|n|total|request count)$")
_TARGET = re.compile(r"([A-Z]+ +)?(/|https?://)")
_UNITS = {r"\bms\b|milli": 1e3, r"\b[uµ]s\b|micro": 1e6, r"\bns\b|nano": 1e9}


@dataclass
class Table:
    above: int  # lines before the rows
    separator: str
    time: list[int]  # a date and a time of day may stand apart
    target: int
    method: int | None = None
    count: int | None = None
    per_second: float = 1
    headings: str = ""

    def rows(self, head: list[str], rest: Iterable[str], notes: Notes) -> Iterator[Row]:
        widest = max(*self.time, self.target, self.method or 0, self.count or 0)
        for cells in csv.reader(chain(head[self.above :], rest), delimiter=self.separator):
            cells = [cell.strip() for cell in cells]
            count = cells[self.count] if self.count is not None and len(cells) > widest else "1"
            if len(cells) > widest and cells[self.target] and re.fullmatch(r"\d{1,9}", count):
                *verb, target = cells[self.target].split()[:2]
                method = "".join(verb) if self.method is None else cells[self.method]
                yield " ".join(cells[i] for i in self.time), method.upper(), target, int(count)
            else:
                notes.counted["rows with no time or path"] += any(cells)


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()


def _headed(above: int, separator: str, headings: list[str], rows: list[list[str]]) -> Table | None:
    """A heading only proposes a column; the cells beneath it must bear it out."""
    names = [_words(each) for each in headings]
    columns = [[row[i].strip() for row in rows if len(row) > i] for i in range(len(names))]

    def named(pattern: re.Pattern[str]) -> list[int]:
        return [i for i, name in enumerate(names) if pattern.search(name) and columns[i]]

    times = [
        i
        for i in named(_TIME)
        if not _DURATION.search(names[i]) and any(seconds_of(c) is not None for c in columns[i])
    ]
    paths = [
        i
        for i, cells in enumerate(columns)
        if any(map(_TARGET.match, cells)) and "refer" not in names[i]
    ]
    targets = [i for i in named(_PATH) if i in paths] + paths + named(_PATH)
    targets = [i for i in targets if i not in times[:1]]
    if not times or not targets or any(map(_TARGET.match, headings)):
        return None
    clocks = [i for i in times if TIME_OF_DAY.fullmatch(columns[i][0])]
    dates = [i for i in times if "date" in names[i] and ":" not in columns[i][0]]
    time = [dates[0], clocks[0]] if dates and clocks else times[:1]
    method, count = (next(iter(named(each)), None) for each in (_METHOD, _COUNT))
    unit = next((size for word, size in _UNITS.items() if re.search(word, names[time[0]])), 1)
    taken = ", ".join(names[i] for i in (*time, method, targets[0], count) if i is not None)
    return Table(above, separator, time, targets[0], method, count, unit, taken)


def find_table(path: str, head: list[str]) -> Table:
    for number in range(len(head)):
        for separator in ";\t,|":
            cells, *rows = csv.reader(head[number:], delimiter=separator)
            is_bare = len(cells) == 2 and _TARGET.match(cells[1].strip())
            if is_bare and seconds_of(cells[0].strip()) is not None:
                return Table(number, separator, [0], 1)
            table = _headed(number + 1, separator, cells, rows)
            # A title may name both columns too, but then the real headings lie beneath it.
            if table and not _headed(number + 2, separator, rows[0], rows[1:]):
                return table
    raise Refusal(
        f"{path}: neither an access log (Common or Combined) nor a CSV with columns named "
        "time and path"
    )
