"""Any log as columns of text, a piece at a time: lines of text, lines of JSON, or a table."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import IO, Any, NamedTuple

from ..notes import Notes, Refusal, refuse_utf16
from .log_formats import FORMATS, Format, format_of
from .table import K6_METRIC, Table, find_table, headed

_PIECE = 1 << 20
_HEAD_LINES = 60
_LONGEST_HEAD_LINE = 4000
_NO_REQUEST = "lines that are no request"


class Columns(NamedTuple):
    """Those that the log lacks are empty."""

    time: Sequence[str]
    method: Sequence[str]
    target: Sequence[str]
    status: Sequence[str]
    took: Sequence[str]
    weight: Sequence[str] = ()


@dataclass
class Layout:
    words: str  # how it was read
    pieces: Iterator[Columns]
    unit: float | None
    logs_ends: bool
    is_a_log: bool = True  # and no table that someone made
    per_second: float = 1


def _pieces(path: str, file: IO[str]) -> Iterator[str]:
    while text := file.read(_PIECE):
        rest = file.readline(_PIECE)
        if len(rest) == _PIECE:
            raise Refusal(f"{path}: a line is longer than the limit of 1 MiB")
        yield text + rest


def _lines(text: str) -> Iterator[str]:
    return filter(str.strip, text.split("\n"))


def _of_text(pieces: Iterable[str], form: Format, notes: Notes) -> Iterator[Columns]:
    places = form.pattern.groupindex
    for text in pieces:
        rows = form.pattern.findall(text)
        notes.counted[_NO_REQUEST] += max(0, sum(1 for _ in _lines(text)) - len(rows))
        if cells := list(zip(*rows, strict=True)):
            yield Columns(*(cells[places[k] - 1] if k in places else () for k in Columns._fields))


def _of_rows(rows: list[list[str]], table: Table, notes: Notes) -> Columns:
    wanted = table.method, table.target, table.status, table.took, table.count
    widest = max(each or 0 for each in (*table.time, *wanted, table.metric))
    whole = [row for row in rows if len(row) > widest and row[table.target].strip()]
    if table.metric is None:
        notes.counted["rows with no time or path"] += sum(map(any, rows)) - len(whole)
    else:
        whole = [row for row in whole if row[table.metric] == K6_METRIC]

    def column(place: int | None) -> list[str]:
        return [] if place is None else list(map(str.strip, map(itemgetter(place), whole)))

    time = list(map(" ".join, zip(*map(column, table.time), strict=True)))
    return Columns(time, *map(column, wanted))


def _records(text: str) -> Iterator[dict[str, Any]]:
    """A container's name may stand in front."""
    for line in text.split("\n"):
        try:
            yield json.loads(line[line.index("{") :])
        except (ValueError, RecursionError):
            continue


def _keys(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        if not isinstance(value, dict):
            yield (*above, key)
        elif len(above) < 2 and "header" not in key.lower():
            yield from _keys(value, (*above, key))


def _cells(records: list[dict[str, Any]], key: tuple[str, ...]) -> list[str]:
    values: list[Any] = records
    for part in key:
        values = [each.get(part) if isinstance(each, dict) else None for each in values]
    return ["" if each is None else str(each) for each in values]


def _rows(records: list[dict[str, Any]], keys: list[tuple[str, ...]]) -> list[list[str]]:
    return list(map(list, zip(*(_cells(records, key) for key in keys), strict=True)))


def _layout_of_json(
    head: list[dict[str, Any]], pieces: Iterator[str], notes: Notes
) -> Layout | None:
    keys = list(dict.fromkeys(key for record in head for key in _keys(record)))[:200]
    if not (table := headed([" ".join(key) for key in keys], _rows(head, keys))):
        return None
    # Only the keys that matter are looked up, so they get new places.
    kept = [keys[each] for each in table.time]
    table.time = list(range(len(kept)))
    for name in ("target", "method", "count", "status", "took", "metric"):
        if (place := getattr(table, name)) is not None:
            setattr(table, name, len(kept))
            kept.append(keys[place])
    columns = (_of_rows(_rows(list(_records(text)), kept), table, notes) for text in pieces)
    words = f"the keys {table.headings}"
    return Layout(words, columns, table.unit, table.logs_ends, True, table.per_second)


def _of_table(pieces: Iterator[str], table: Table, notes: Notes) -> Iterator[Columns]:
    for number, text in enumerate(pieces):
        lines = islice(_lines(text), 0 if number else table.above, None)
        yield _of_rows(list(csv.reader(lines, delimiter=table.separator)), table, notes)


def _layout(path: str, pieces: Iterator[str], notes: Notes) -> Layout:
    first = next(pieces, "")
    refuse_utf16(path, first[:100])
    pieces = chain([first], pieces)
    head = [line[:_LONGEST_HEAD_LINE] for line in islice(_lines(first), _HEAD_LINES)]
    records = list(_records("\n".join(islice(_lines(first), _HEAD_LINES))))
    if records and all(isinstance(each.get("log"), str) for each in records):  # as Docker wraps it
        inner = ("\n".join(_cells(list(_records(text)), ("log",))) for text in pieces)
        return _layout(path, inner, notes)
    if form := format_of("\n".join(head)):
        words = f"the format of {form.name}"
        return Layout(words, _of_text(pieces, form, notes), form.unit, form.logs_ends)
    if layout := _layout_of_json(records, pieces, notes):
        return layout
    if table := find_table(head):
        words = f"the columns {table.headings}" if table.headings else "two bare columns"
        columns = _of_table(pieces, table, notes)
        return Layout(words, columns, table.unit, table.logs_ends, False, table.per_second)
    names = ", ".join(dict.fromkeys(each.name for each in FORMATS))
    raise Refusal(
        f"{path}: neither an access log ({names}, W3C or JSON lines) nor a CSV with columns "
        "named time and path"
    )


def layout_of(path: str, file: IO[str], notes: Notes) -> Layout:
    return _layout(path, _pieces(path, file), notes)
