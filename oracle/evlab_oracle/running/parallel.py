"""Verifies many captures on all cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait

from ..result import Result
from ..verify import verify


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A parent that is killed cannot stop its workers, and they would hold its output open."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def verify_in_parallel(
    captures: list[str], workers: int, on_progress: Callable[[int], None]
) -> Iterator[Result]:
    """Yields the results in the order of `captures`."""
    try:
        executor = ProcessPoolExecutor(workers, initializer=_prepare_worker)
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
