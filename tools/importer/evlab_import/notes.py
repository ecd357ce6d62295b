"""What the importer tells its user: a refusal, or a report of what it did."""

import gzip
from collections import Counter
from dataclasses import dataclass, field
from typing import IO, Any, cast

Json = dict[str, Any]

_MOST_UNKNOWN_SHOWN = 10


class Refusal(Exception):
    """Bad input. The message names the place and the cause, and never quotes a secret."""


@dataclass
class Notes:
    used: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    counted: Counter[str] = field(default_factory=Counter)

    def all_left_out(self) -> list[str]:
        return self.left_out + [f"{what}: {n:,}" for what, n in self.counted.items() if n]

    def lines(self) -> list[str]:
        more = len(self.unknown) - _MOST_UNKNOWN_SHOWN
        parts = {
            "Used": self.used,
            "Assumed": self.assumed,
            "Warnings": self.warnings,
            "Unknown, most important first (see --ask)": self.unknown[:_MOST_UNKNOWN_SHOWN]
            + [f"and {more:,} more"] * (more > 0),
            "Left out": self.all_left_out(),
        }
        return [
            line
            for title, notes in parts.items()
            if notes
            for line in (f"{title}:", *(f"  {note}" for note in dict.fromkeys(notes)))
        ]


def open_bytes(path: str) -> IO[bytes]:
    with open(path, "rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else open(path, "rb", buffering=1 << 20)


def refuse_utf16(path: str, beginning: str) -> None:
    if "\0" in beginning:
        raise Refusal(f"{path}: this is UTF-16, or no text at all; save it as UTF-8")
