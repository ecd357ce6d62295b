"""What the importer tells its user: a refusal, or a report of what it did."""

import gzip
from collections import Counter
from dataclasses import dataclass, field
from typing import IO, Any, cast

Json = dict[str, Any]

_MOST_SHOWN = 6
_MOST_NAMED = 8
_TITLES = {
    "warnings": "Warnings",
    "unknown": "Unknown, most important first (see --ask)",
    "assumed": "Assumed",
    "left_out": "Left out",
    "used": "Used",
}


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
    caveats: dict[str, str] = field(default_factory=dict)  # they go into the scenario

    def lists(self) -> dict[str, list[str]]:
        counts = [f"{what}: {n:,}" for what, n in self.counted.items() if n]
        return {
            "used": _once_each(self.used),
            "assumed": _once_each(self.assumed),
            "warnings": _once_each(self.warnings),
            "unknown": _once_each(self.unknown),
            "left_out": _once_each(self.left_out) + counts,
        }

    def lines(self, is_whole: bool) -> list[str]:
        """Every warning, and the first few of the rest."""
        lines = [f"CAVEAT: {text}" for text in self.caveats.values()]
        lists = self.lists()
        for key, title in _TITLES.items():
            shown = lists[key] if is_whole or key == "warnings" else lists[key][:_MOST_SHOWN]
            if shown:
                lines += [f"{title}:", *(f"  {note}" for note in shown)]
            if more := len(lists[key]) - len(shown):
                lines.append(f"  and {more:,} more; --all shows them")
        return lines


def some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _once_each(notes: list[str]) -> list[str]:
    """Those that differ only in the name before their colon become one."""
    subjects: dict[str, dict[str, None]] = {}
    for note in notes:
        subject, _, said = note.partition(": ")
        subject, said = (subject, said) if said and " " not in subject else ("", note)
        subjects.setdefault(said, {})[subject] = None
    return [f"{some(list(each))}: {said}".removeprefix(": ") for said, each in subjects.items()]


def open_bytes(path: str) -> IO[bytes]:
    with open(path, "rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else open(path, "rb", buffering=1 << 20)


def refuse_utf16(path: str, beginning: str) -> None:
    if "\0" in beginning:
        raise Refusal(f"{path}: this is UTF-16, or no text at all; save it as UTF-8")
