"""Takes turns at the items of several processes."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import TypeVar

T = TypeVar("T")


def _work(items: Iterator[T], outlet: Connection, inherited: list[Connection]) -> None:
    """With no other reader open, it dies at its next item if its parent has."""
    for each in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(each, signal.SIG_DFL)
    for inlet in inherited:
        inlet.close()
    try:
        for item in items:
            outlet.send(item)
    except Exception as error:
        outlet.send(error)
    outlet.send(None)


def in_rotation(share: Callable[[int, int], Iterator[T]], workers: int) -> Iterator[T]:
    """`share(i, n)` gives items i, i + n and so on. What it raises is raised here."""
    if workers < 2:
        yield from share(0, 1)
        return
    context = multiprocessing.get_context("fork")
    inlets: list[Connection] = []
    for index in range(workers):
        inlet, outlet = context.Pipe(duplex=False)
        inlets.append(inlet)
        context.Process(
            target=_work, args=(share(index, workers), outlet, inlets), daemon=True
        ).start()
        outlet.close()
    while inlets:
        try:
            item = inlets[0].recv()
        except EOFError:
            raise OSError(0, "a process that read it was killed") from None
        if isinstance(item, Exception):
            raise item
        inlet = inlets.pop(0)
        if item is not None:
            inlets.append(inlet)
            yield item
