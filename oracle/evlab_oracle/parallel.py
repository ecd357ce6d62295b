"""Verifies many captures on all cores."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait

from .result import Result
from .verify import verify


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def verify_in_parallel(
    captures: list[str], workers: int, on_progress: Callable[[int], None]
) -> Iterator[Result]:
    """Yields the results in the order of `captures`."""
    try:
        executor = ProcessPoolExecutor(workers, initializer=_ignore_interrupts)
    except (OSError, NotImplementedError):
        # Some containers have no shared memory for the pool's locks.
        yield from map(verify, captures)
        return
    earlier_children = set(multiprocessing.active_children())
    try:
        futures = [executor.submit(verify, path) for path in captures]
        for done, future in enumerate(futures):
            while not wait([future], timeout=0.1).done:
                on_progress(done)
            yield future.result()
    except BrokenExecutor:
        raise OSError(0, "it was killed, perhaps for lack of memory", "a worker process") from None
    except BaseException:
        # After Ctrl-C or a closed pipe nobody wants the rest, which may take minutes.
        for child in set(multiprocessing.active_children()) - earlier_children:
            child.terminate()
        raise
    finally:
        executor.shutdown()
