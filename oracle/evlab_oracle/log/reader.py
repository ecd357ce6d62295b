"""Reads a log once, strictly and line by line, in bounded memory."""

import json
import math
from array import array
from bisect import bisect_right
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Any, BinaryIO, NoReturn

from ..result import Json
from ..rules import form, quote
from ..units import LARGEST_INTEGER

LINE_LIMIT_BYTES = 16 * 2**20
# A scenario may hold 4 MiB of text, and an escape makes six bytes of one.
HEADER_LIMIT_BYTES = 64 * 2**20
NESTING_LIMIT = 110
_INDENTED = (
    "this is indented JSON, and a log has one object a line; "
    "if it is a scenario, use `evlab run FILE --verify`"
)
_BLOCK_BYTES = 32 * 2**10
_SPACE = b" \t\r\n"
_NO_MARK = bytes(set(range(256)) - set(b"\n{:"))

EventCallback = Callable[[int, Json], None]
# An event's `t`, and the event less `seq` and `t`.
Timed = tuple[int, Json]
# Events on successive lines: the `seq` and line of the first, their times, and the events.
Batch = tuple[int, int, list[int], list[Json]]


class _NotJson(ValueError):
    """The only kind of flaw that cutting a sound line short can cause."""


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"the number {text[:40]} has no place here")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse(text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    members: Json = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {quote(key)} is repeated")
        members[key] = value
    return members


_STRICT = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=_finite, parse_constant=_refuse
)
_INTEGERS_ONLY = json.JSONDecoder(parse_float=_refuse, parse_constant=_refuse)
# These raise TypeError for anything but a dict.
_pop: Callable[[Json, str], Any] = vars(dict)["pop"]
_size: Callable[[Json], int] = vars(dict)["__len__"]


def parse_object(data: bytes) -> Json:
    """One JSON object with no repeated key and bounded nesting. Raises ValueError."""
    try:
        value = _STRICT.decode(data.decode())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except UnicodeDecodeError as error:
        raise _NotJson(f"it is not UTF-8 (byte {error.start + 1})") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            cause = f"more follows a complete value (column {error.colno}); is a newline missing?"
            raise ValueError(cause) from None
        raise _NotJson(f"{error.msg} (column {error.colno})") from None
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    level: list[Any] = [value]
    for _ in range(NESTING_LIMIT):
        members = chain.from_iterable(
            each.values() if isinstance(each, dict) else each for each in level
        )
        level = [member for member in members if isinstance(member, (dict, list))]
        if not level:
            return value
    raise ValueError("it is nested too deeply")


def _parse_flat_objects(block: bytes) -> list[Json]:
    """One object a line, with no repeated key. Raises ValueError or TypeError at any doubt.

    Parsing the lines as one array is faster, and as strict given these counts. Each line starts
    with a brace, there is no other, and there are as many objects as lines. So every brace opens an
    element, and no element can share a line or span two.
    """
    # The newlines stay, so that no string can span two lines.
    elements = block.replace(b"\n{", b",\n{")
    lines = len(elements) - len(block) + 1
    if block[:1] != b"{" or block[-1:] != b"\n":
        raise ValueError("not a brace at the start of each line")
    objects: list[Json] = _INTEGERS_ONLY.decode(f"[{elements.decode()}]")
    # Each member has a colon, so one colon too many may be a repeated key.
    due = lines, lines, sum(map(_size, objects))
    if len(objects) != lines or (_marks(block) != due and _marks(_less_strings(block)) != due):
        raise ValueError("not one object a line")
    return objects


def _marks(text: bytes) -> tuple[int, int, int]:
    """How many newlines, opening braces and colons it has."""
    marks = text.translate(None, _NO_MARK)
    newlines, braces = marks.count(b"\n"), marks.count(b"{")
    return newlines, braces, len(marks) - newlines - braces


def _less_strings(text: bytes) -> bytes:
    """Sound JSON with its strings cut out, as a name may hold braces and colons."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    return b"".join(text.split(b'"')[::2])


class Lines:
    """The line of each event."""

    def __init__(self) -> None:
        # From each of these `seq` on, an event's line is that far ahead. Blank lines add entries.
        self._shift_from = array("q", [0])
        self._shifts = array("q", [2])

    def __call__(self, seq: int) -> int:
        return seq + self._shifts[bisect_right(self._shift_from, seq) - 1]

    def note(self, seq: int, line: int) -> None:
        if line - seq != self._shifts[-1]:
            self._shift_from.append(seq)
            self._shifts.append(line - seq)


class Reader:
    """Checks form.line, form.seq and form.time, and that no field is a float or a boolean."""

    def __init__(self, file: BinaryIO, on_progress: Callable[[int], None] | None = None) -> None:
        self.file = file
        self._on_progress = on_progress
        self._lines_read = 0
        self._seq = 0
        self._time = 0
        self._read_ahead: deque[bytes] = deque()
        self.line = Lines()
        self.header_line = 1
        # Whether the last line stops in the middle.
        self.cut = False

    def header(self) -> Json | None:
        """None if the log stops before its header is complete."""
        while data := self.file.readline(HEADER_LIMIT_BYTES + 1):
            self._lines_read += 1
            text = data.removeprefix(BOM_UTF8) if self._lines_read == 1 else data
            if text.strip(_SPACE) or len(data) > HEADER_LIMIT_BYTES:
                self.header_line = self._lines_read
                self.line.note(0, self._lines_read + 1)
                if text.strip(_SPACE) == b"{" and data.endswith(b"\n"):
                    raise form.LINE.broken(_INDENTED, self._lines_read)
                return self._parse_line(text, not data.endswith(b"\n"), HEADER_LIMIT_BYTES)
        return None

    def has_more_than(self, size_bytes: int) -> bool:
        """Reads ahead, so that it also answers for a pipe."""
        while sum(map(len, self._read_ahead)) <= size_bytes:
            if not (block := self._read_block()):
                return False
            self._read_ahead.append(block)
        return True

    def parse(self) -> Iterator[Batch | None]:
        """None stands for a last line that is cut short. This may run in another process."""
        ahead = self._read_ahead
        while block := ahead.popleft() if ahead else self._read_block():
            if batch := self._parse_plain(block):
                yield batch
            else:
                yield from self._parse_carefully(block)
        if self.cut:
            yield None

    def take_in(self, parsed: Iterable[Batch | None]) -> Iterator[Batch]:
        for batch in parsed:
            if batch is None:
                self.cut = True
                return
            self.line.note(batch[0], batch[1])
            yield batch
            if self._on_progress:
                self._on_progress(batch[0] + len(batch[2]))

    def _read_block(self) -> bytes:
        block = self.file.read(_BLOCK_BYTES)
        if block and not block.endswith(b"\n"):
            block += self.file.readline(LINE_LIMIT_BYTES + 1)
        return block

    def _parse_plain(self, block: bytes) -> Batch | None:
        """A block of flawless lines, with every loop in C; None at the first doubt."""
        if len(block) > LINE_LIMIT_BYTES:
            return None
        try:
            events = _parse_flat_objects(block)
            seqs: list[int] = list(map(_pop, events, repeat("seq")))
            times: list[int] = list(map(_pop, events, repeat("t")))
            if (
                seqs != list(range(self._seq, self._seq + len(events)))
                or times != sorted(times)
                or not self._time <= times[0] <= times[-1] <= LARGEST_INTEGER
            ):
                return None
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
        # Python takes true for 1, so a comparison of events would not notice one.
        if b"true" in block or b"false" in block:
            values = chain(seqs, times, chain.from_iterable(map(dict.values, events)))
            if bool in set(map(type, values)):
                return None
        batch = self._seq, self._lines_read + 1, times, events
        self.line.note(*batch[:2])
        self._lines_read += len(events)
        self._seq += len(events)
        self._time = times[-1]
        return batch

    def _parse_carefully(self, block: bytes) -> Iterator[Batch]:
        lines = block.split(b"\n")
        for index, data in enumerate(lines, 1):
            unfinished = index == len(lines)
            if unfinished and not data:
                return
            self._lines_read += 1
            if data.strip(_SPACE) or len(data) > LINE_LIMIT_BYTES:
                event = self._parse_line(data, unfinished, LINE_LIMIT_BYTES)
                if event is not None:
                    yield self._check_event(event)

    def _parse_line(self, data: bytes, unfinished: bool, limit: int) -> Json | None:
        if len(data) > limit:
            raise form.LINE.broken(f"the line is longer than {limit >> 20} MiB", self._lines_read)
        try:
            return parse_object(data)
        except ValueError as error:
            if unfinished and isinstance(error, _NotJson) and data.lstrip(_SPACE).startswith(b"{"):
                self.cut = True
                return None
            raise form.LINE.broken(f"the line cannot be read: {error}", self._lines_read) from None

    def _check_event(self, event: Json) -> Batch:
        line = self._lines_read
        seq, time = event.pop("seq", None), event.pop("t", None)
        if type(seq) is not int or seq != self._seq:
            raise form.SEQ.broken(f"`seq` is {quote(seq)} where {self._seq} is due", line)
        if type(time) is not int or not 0 <= time <= LARGEST_INTEGER:
            raise form.TIME.broken(f"`t` is {quote(time)}, not a time in nanoseconds", line)
        if time < self._time:
            message = f"`t` falls from {self._time} to {time}"
            raise form.TIME.broken(message, self.line(seq - 1), line)
        for key, value in event.items():
            if type(value) is not int and type(value) is not str:
                message = f"{quote(key)} is {quote(value)}, neither an integer nor a string"
                raise form.FIELDS.broken(message, line)
        self.line.note(seq, line)
        self._seq += 1
        self._time = time
        return seq, line, [time], [event]
