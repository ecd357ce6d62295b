"""Reads files of traces as a stream."""

import codecs
import json
import os
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, islice
from typing import IO, Any

import ijson

from ..notes import Notes, Refusal, open_bytes
from .parallel import in_rotation
from .spans import Batch, Span

MOST_SPANS = 3_000_000
_LONGEST_LINE = 32 << 20
_BATCH_BYTES = 1 << 18
_BYTES_FOR_A_WORKER = 1 << 20
_MOST_WORKERS = 4
_DEEPEST = 200
_BROKEN = (ijson.JSONError, ArithmeticError, EOFError, zlib.error, UnicodeError, RecursionError)


class Spans:
    def __init__(self, notes: Notes) -> None:
        self.by_trace: dict[str, list[Span]] = defaultdict(list)
        self.count = 0
        self.notes = notes

    def read(self, path: str) -> None:
        before = self.count
        try:
            for batch in _batches(path):
                self._add(batch)
        except _BROKEN:
            if self.count > before:
                self.notes.warnings.append(f"{path} breaks off; the spans before that are used")
        if self.count == before:
            raise Refusal(f"{path}: no span found; --traces takes OTLP, Jaeger or Zipkin v2 JSON")
        self.notes.used.append(f"{path}: {self.count - before:,} spans")

    def _add(self, batch: Batch) -> None:
        by_trace = self.by_trace
        for trace, span in batch.spans:
            by_trace[trace].append(span)
        self.count += len(batch.spans)
        if batch.counted:
            self.notes.counted.update(batch.counted)
        if self.count > MOST_SPANS:
            raise Refusal(f"more than the limit of {MOST_SPANS:,} spans; export a shorter time")


def _rewind(file: IO[bytes]) -> None:
    file.seek(0)
    if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        file.seek(0)


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    return filter(bytes.strip, iter(lambda: file.readline(_LONGEST_LINE), b""))


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _has_a_record_a_line(file: IO[bytes]) -> bool:
    """The first lines may be broken, but those of an indented document never stand alone."""
    for line in islice(_lines(file), 5):
        if line.strip() in (b"{", b"[") or len(line) == _LONGEST_LINE:
            return False
        if isinstance(_parsed(line), dict | list):
            return True
    return False


def _list_in_document(file: IO[bytes]) -> str:
    """The path of the list whose items can be taken one at a time."""
    for prefix, event, _ in islice(ijson.parse(file), 1000):
        if event == "start_array" and prefix in ("", "resourceSpans", "batches", "data"):
            return f"{prefix}.item".lstrip(".")
    return ""


def _refuse_deep_nesting(path: str, file: IO[bytes]) -> None:
    """The parser's memory grows as the square of the depth. Brackets in text can only raise a
    doubt."""
    pieces = iter(lambda: file.read(1024), b"")
    rises = (sum(map(each.count, b"[{")) - sum(map(each.count, b"]}")) for each in pieces)
    if any(depth > _DEEPEST for depth in accumulate(rises)):
        _rewind(file)
        steps = (
            event.startswith("start") - event.startswith("end")
            for event, _ in ijson.basic_parse(file, multiple_values=True)
        )
        if any(depth > _DEEPEST for depth in accumulate(steps)):
            raise Refusal(f"{path}: nested deeper than the limit of {_DEEPEST}; that is no trace")


def _take_line(batch: Batch, line: bytes) -> None:
    """The record is freed before the next is parsed, which keeps them in the processor's cache."""
    record = _parsed(line)
    if record is None:
        batch.counted["broken lines"] += 1
    else:
        batch.take(record)


def _share_of_lines(path: str, first: int, step: int) -> Iterator[Batch]:
    """Every so manyth batch of lines."""
    with open_bytes(path) as file:
        _rewind(file)
        batch, number, size = Batch(), 0, 0
        try:
            for line in _lines(file):
                if number % step == first:
                    _take_line(batch, line)
                size += len(line)
                if size > _BATCH_BYTES:
                    if number % step == first:
                        yield batch
                    batch, number, size = Batch(), number + 1, 0
        except _BROKEN:
            yield batch
            raise
        yield batch


def _batches(path: str) -> Iterator[Batch]:
    with open_bytes(path) as file:
        _rewind(file)
        if _has_a_record_a_line(file):
            most = os.path.getsize(path) // _BYTES_FOR_A_WORKER
            workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS, most)
            yield from in_rotation(partial(_share_of_lines, path), workers)
            return
        _rewind(file)
        with suppress(*_BROKEN):
            _refuse_deep_nesting(path, file)
        _rewind(file)
        prefix = _list_in_document(file)
        _rewind(file)
        batch = Batch()
        for record in ijson.items(file, prefix, multiple_values=True, use_float=True):
            batch.take(record)
            yield batch
            batch.spans.clear()
            batch.counted.clear()
