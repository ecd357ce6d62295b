"""Which columns of a table, or keys of a JSON log, hold what of a request."""

import csv
import re
from dataclasses import dataclass

from .times import TIME_OF_DAY, seconds_of

_TIME = re.compile(r"time|date|^(t|ts|at|when|start|sec|arrival|offset|minute)s?\b|\bat$|^second")
_NO_TIME = re.compile(r"resp|request time|upstream|duration|elapsed|latency|taken|serv|zone|\bend")
_BEGINNING = re.compile(r"start|begin|arriv|sent|receiv")
_TOOK = re.compile(
    r"duration|elapsed|latency|taken|took|^rt$|(request|resp\w*|total) time\b(?! ?st)"
)
_STATUS = re.compile(
    r"(^|^sc |^http |response |downstream |tags |res )status( code)?$|response code$"
)
_PATH = re.compile(r"path|endpoint|\bur[il]|route|^request$")
_METHOD = re.compile(r"method|verb")
_COUNT = re.compile(r"^(count|requests|hits|n|total|request count)$")
_TARGET = re.compile(r"([A-Z]+ +)?(/|https?://)")
_UNITS = {
    r"\bms(ecs?)?\b|milli": 1e3,
    r"\b[uµ]s(ecs?)?\b|micro": 1e6,
    r"\bns\b|nano": 1e9,
    r"\b(s|secs?|seconds?)$|^request time$": 1,
}
# k6 writes a row for each metric of a request. One of them has its milliseconds.
K6_METRIC = "http_req_duration"
_K6_COLUMNS = (("metric name", "metric value"), ("metric", "data value"))


@dataclass
class Table:
    """Each column is known by its place."""

    time: list[int]  # a date and a time of day may stand apart
    target: int
    method: int | None = None
    count: int | None = None
    status: int | None = None
    took: int | None = None
    metric: int | None = None
    per_second: float = 1
    unit: float | None = None  # of `took`, in seconds, if its heading says
    logs_ends: bool = True
    headings: str = ""
    above: int = 0  # lines before the rows
    separator: str = ","


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()


def _per_second(name: str) -> float | None:
    return next((size for word, size in _UNITS.items() if re.search(word, name)), None)


def _add_duration(table: Table, names: list[str], took: list[int]) -> None:
    took.sort(key=lambda i: ("upstream" in names[i], "latency" in names[i]))
    table.took = took[0] if took else None
    for metric, value in _K6_COLUMNS:
        if metric in names and value in names:
            table.metric, table.took, table.unit = names.index(metric), names.index(value), 1e-3
            return
    if table.took is not None and (size := _per_second(names[table.took])):
        table.unit = 1 / size
    # JMeter's `elapsed` stands beside the time of sending.
    is_jmeter = {"time stamp", "elapsed"} <= set(names)
    table.logs_ends = not (is_jmeter or _BEGINNING.search(names[table.time[0]]))


def headed(headings: list[str], rows: list[list[str]]) -> Table | None:
    """A heading only proposes a column; the cells beneath it must bear it out."""
    names = [_words(each) for each in headings]
    columns = [[row[i].strip() for row in rows if len(row) > i] for i in range(len(names))]

    def named(pattern: re.Pattern[str]) -> list[int]:
        return [i for i, name in enumerate(names) if pattern.search(name) and columns[i]]

    times = [
        i
        for i in named(_TIME)
        if not _NO_TIME.search(names[i]) and any(seconds_of(c) is not None for c in columns[i])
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
    method, count, status = (next(iter(named(each)), None) for each in (_METHOD, _COUNT, _STATUS))
    table = Table(time, targets[0], method, count, status)
    table.per_second = _per_second(names[time[0]]) or 1
    _add_duration(table, names, named(_TOOK))
    taken = (*time, method, targets[0], count, status, table.took)
    table.headings = ", ".join(names[i] for i in taken if i is not None)
    return table


def find_table(head: list[str]) -> Table | None:
    for number, line in enumerate(head):
        is_w3c = line.startswith("#Fields:")
        for separator in "\t " if is_w3c else ";\t,|":
            cells, *rows = csv.reader(head[number:], delimiter=separator)
            is_bare = len(cells) == 2 and _TARGET.match(cells[1].strip())
            if is_bare and seconds_of(cells[0].strip()) is not None:
                return Table([0], 1, above=number, separator=separator)
            table = headed(line.split()[1:] if is_w3c else cells, rows)
            # A title may name both columns too, but then the real headings lie beneath it.
            if table and not headed(rows[0], rows[1:]):
                table.above, table.separator = number + 1, separator
                return table
    return None
