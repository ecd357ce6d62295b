"""True captures, small enough to reason about."""

from oracle_kit import jobs, observed, record, sleep

from harness import executor, semaphore, stealing


def full_pool(*options, **settings):
    """Four jobs of 10 ms, one worker and a queue of two: 0 starts, 1 and 2 queue, 3 overflows."""
    return record(jobs([sleep(10)], 4, executor(1, queue=2, **settings)), *options)


def bulkhead(count=3, **options):
    """Jobs that each hold the one permit for 10 ms."""
    steps = [{"hold": "db", "do": [sleep(10)], **options}]
    return record(jobs(steps, count, resources={"db": semaphore(1)})).bare()


def timeout(on_interrupt="stop", on_timeout="interrupt"):
    """A job waits 40 ms for work of 100 ms."""
    call = {"call": "work", "timeout": "40ms", "on_timeout": on_timeout}
    return record(jobs([call], tasks={"work": [sleep(100, on_interrupt=on_interrupt)]})).bare()


def failing(resources=None, **options):
    """A retry whose every attempt fails."""
    steps = [{"retry": "again", "attempts": 3, "do": [{"fail": True}], **options}]
    return record(jobs(steps, resources=resources)).bare()


def fan_out():
    """Task 0 forks 1, 2 and 3 and joins them. It helps with 1, while a thief takes 2."""
    steps = [{"fork": "leaf", "count": 3}, {"join": "all"}]
    return record(jobs(steps, pool=stealing(2), tasks={"leaf": [sleep(10)]})).bare()


def real_computing():
    return record(jobs([{"compute": "2ms"}], 2, executor(2)), "--clock", "real")


def virtual_threads():
    rows = [
        ("submitted", 7, {"kind": "job"}),
        ("started", 7, {"thread": 30, "thread_type": "virtual"}),
        ("work_exited", 7),
        ("completed", 7),
    ]
    capture = observed({}, *rows, thread_types={"*": "virtual"})
    counts = {
        "evlab.Transition": 5,
        "jdk.VirtualThreadStart": 1,
        "jdk.VirtualThreadEnd": 1,
        "jdk.ThreadSleep": 2,
        "jdk.ThreadPark": 0,
        "jdk.VirtualThreadPinned": 0,
        "jdk.VirtualThreadSubmitFailed": 0,
    }
    capture.files["jfr.json"] = {"size_bytes": 900, "span_ns": 9, "events": 9, "counts": counts}
    assert capture.verify().verdict == "valid"
    return capture
