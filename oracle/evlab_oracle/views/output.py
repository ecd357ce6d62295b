"""Writing a view's file: whole or not at all, and only over one of its own sort."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

_CAPTURE_FILES = ("events.jsonl", "summary.json", "environment.json", "kernel.json", "jfr.json")
# Scenarios, logs and summaries are JSON objects, even when half edited. So is a trace.
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*[{[]")
_A_TRACE = b'{"displayTimeUnit":'
_OPENING_BYTES = 1 << 20


def is_precious(output: str, inputs: list[str]) -> bool:
    """Whether writing there would replace an input, a file of a capture or another sort."""
    target = Path(output).resolve()
    if target.name in _CAPTURE_FILES and (target.parent / _CAPTURE_FILES[0]).exists():
        return True
    if not target.is_file():
        return False
    with target.open("rb") as file:
        start = file.read(_OPENING_BYTES)
    is_input = any(os.path.exists(path) and target.samefile(path) for path in inputs)
    is_renamed_by_a_link = target.suffix.lower() != Path(output).suffix.lower()
    is_other_json = _JSON.match(start) is not None and not start.startswith(_A_TRACE)
    return is_input or is_other_json or (is_renamed_by_a_link and bool(start))


@contextmanager
def whole_file(output: str) -> Iterator[TextIO]:
    target = Path(output).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        draft = Path(scratch, target.name)
        with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
