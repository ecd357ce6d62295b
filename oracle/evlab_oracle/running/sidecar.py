"""Runs the producer or the consumer of a stream in a helper process, with the same result."""

import contextlib
import fcntl
import marshal
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import pairwise
from typing import Any, BinaryIO, NoReturn, TypeVar

from ..rules import Broken
from .processors import processors

Answer = TypeVar("Answer")

_SIZE_BYTES = 8
# Lets either side run ahead through the other's slow spells.
_PIPE_BYTES = 2**20


class _Abandoned(Exception):
    """The stream broke off, and the producer knows why."""


def _can_fork() -> bool:
    # A child would inherit the locks of other threads, and nobody to release them.
    return threading.active_count() == 1 and processors() > 1


def consume_beside(consume: Callable[[Iterable[Any]], Answer], items: Iterable[Any]) -> Answer:
    """As `consume(items)`, for items that `marshal` takes. Only the answer comes back."""
    with contextlib.ExitStack() as stack:
        inbox, outbox = _pipe(stack)
        replies = _start(stack, lambda: consume(_items(inbox)), inbox)
        if replies is None:
            return consume(items)
        try:
            _send(items, outbox)
        except Exception:
            with contextlib.suppress(_Abandoned):
                _receive(replies)
            raise
        answer: Answer = _receive(replies)
    return answer


def produce_beside(items: Iterable[Any], source: BinaryIO) -> Generator[Any, None, None]:
    """As `items`, which are read from `source` and which `marshal` takes. Close it after use."""
    with contextlib.ExitStack() as stack:
        inbox, outbox = _pipe(stack)
        replies = _start(stack, lambda: _send(items, outbox), outbox, source)
        if replies is None:
            yield from items
            return
        with contextlib.suppress(_Abandoned):
            yield from _items(inbox)
        _receive(replies)


def _start(
    stack: contextlib.ExitStack, work: Callable[[], Any], pipe: BinaryIO, *files: BinaryIO
) -> BinaryIO | None:
    """Hands `pipe` to a child that does the work. Returns where it answers, if it can start."""
    if not _can_fork():
        return None
    replies, reply = _pipe(stack)
    try:
        kept = {each.fileno() for each in (pipe, reply, *files)}
        child = os.fork()
    except OSError:
        return None
    if child == 0:
        _serve(work, pipe, reply, kept)
    stack.callback(_reap, child)
    pipe.close()
    reply.close()
    return replies


def _pipe(stack: contextlib.ExitStack) -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    with contextlib.suppress(OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb", 0))


def _reap(child: int) -> None:
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        if os.waitpid(child, os.WNOHANG)[0] == 0:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _send(items: Iterable[Any], outbox: BinaryIO) -> None:
    with outbox:
        for item in items:
            if not _write(outbox, marshal.dumps(item)):
                return
        _write(outbox, b"")


def _write(pipe: BinaryIO, data: bytes) -> bool:
    """Whether the other side still listens."""
    rest = memoryview(len(data).to_bytes(_SIZE_BYTES) + data)
    try:
        while rest:
            rest = rest[pipe.write(rest) :]
    except BrokenPipeError:
        return False
    return True


def _read(pipe: BinaryIO) -> bytes | None:
    """None if the other side is gone."""
    prefix = pipe.read(_SIZE_BYTES)
    size = int.from_bytes(prefix)
    data = pipe.read(size) if len(prefix) == _SIZE_BYTES else None
    return data if data is not None and len(data) == size else None


def _receive(replies: BinaryIO) -> Any:
    data = _read(replies)
    if data is None:
        raise OSError(0, "it was killed, perhaps for lack of memory", "a helper process")
    answer = pickle.loads(data)
    if isinstance(answer, Exception):
        raise answer
    return answer


def _items(inbox: BinaryIO) -> Iterator[Any]:
    while data := _read(inbox):
        yield marshal.loads(data)
    if data is None:
        raise _Abandoned


def _serve(work: Callable[[], Any], pipe: BinaryIO, reply: BinaryIO, kept: set[int]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # Whoever reads the parent's output or its other pipes must not wait for this process.
        for below, above in pairwise([-1, *sorted(kept), os.sysconf("SC_OPEN_MAX")]):
            if below + 1 < above:
                os.closerange(below + 1, above)
        try:
            answer = work()
        except (Broken, _Abandoned, MemoryError, OSError) as error:
            answer = error
        except Exception:
            answer = RuntimeError(f"in a helper process:\n{traceback.format_exc()}")
        pipe.close()
        _write(reply, pickle.dumps(answer))
    finally:
        os._exit(0)
