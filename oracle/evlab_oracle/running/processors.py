"""How many processors this process may use."""

import os


def processors() -> int:
    return len(os.sched_getaffinity(0))
