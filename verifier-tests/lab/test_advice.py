"""Each warning of `validate`, beside the nearest setting that must not draw it."""

import re

import pytest

from harness import executor, scenario, semaphore

WORK = [{"sleep": "10ms"}]


def service(steps, pool, child=WORK, rate=1, **resources):
    load = [{"task": "a", "on": "p", "rate": rate, "count": 100}]
    return scenario({"a": steps, "b": child}, load, {"p": pool, **resources})


def twice_held(permits):
    steps = [{"hold": "db", "do": [{"hold": "db", "do": WORK}]}]
    return service(steps, executor(10), db=semaphore(permits))


def retried(inner_attempts):
    child = [{"retry": "inner", "attempts": inner_attempts, "do": WORK}]
    return service([{"retry": "outer", "do": [{"call": "b"}]}], executor(), child)


def timed(inner):
    child = [{"hold": "db", "timeout": inner, "do": WORK}]
    return service([{"call": "b", "timeout": "1s"}], executor(), child, db=semaphore(1))


def discarding(**join):
    steps = [{"call": "b", "on": "q", **join}]
    return service(steps, executor(), q=executor(queue=1, on_full="discard"))


def measured(**top):
    return scenario({"a": WORK}, [{"task": "a", "rate": 10, "until": "2s"}], **top)


def guarded(rate=100, retry=None, cancel=None, **keys):
    steps = [{"guard": "cb", "do": WORK}]
    steps = [{"retry": "r", "do": steps, **retry}] if retry else steps
    parent = [{"fork": "b", "as": "g"}, {"cancel": "g"}] if cancel else [{"call": "b"}]
    return service(parent, executor(9), steps, rate, cb={"type": "breaker", **keys})


def bounded(deadline):
    attempts = {"retry": "r", "backoff": "1s", "do": [{"call": "b", "timeout": "1s"}]}
    return service([{"deadline": deadline, "do": [attempts]}], executor())


def fleet(replicas=3, rate=1, bears=100, **keys):
    resources = {"p": executor(4), "conns": semaphore(2)}
    steps = [{"hold": "conns", "do": [{"hold": "db", "do": WORK}]}]
    return scenario(
        {"a": steps, "b": []},
        [{"task": "a", "on": "p", "rate": rate, "count": 100}],
        {"db": semaphore(bears)},
        services={"s": {"replicas": replicas, "resources": resources, **keys}},
    )


def counted(count):
    return service([{"hold": "db", "count": count, "do": WORK}], executor(), db=semaphore(4))


def cached(warm):
    steps = [{"lookup": "c", "miss": [{"hold": "db", "do": WORK}]}]
    cache = {"type": "cache", "keys": 10, "warm": warm}
    return service(steps, executor(100), rate=500, db=semaphore(2), c=cache)


def delivered(visibility):
    return service([{"deliver": "b", "visibility": visibility}], executor())


def bursting(count):
    return service([{"fork": "b", "on": "q", "count": count}], executor(), q=executor(16, queue=4))


def drawn(**points):
    return service([{"sleep": {"percentiles": {"p50": "1ms", "p99": "9ms", **points}}}], executor())


FAST = {"requests.a.response_ns.p99": {"max": "1s"}}
PAIRS = {
    "flatter": (
        measured(expect=FAST),
        measured(expect=FAST | {"requests.a.error_rate": {"max": 0.01}}),
    ),
    "bounds its errors": tuple(
        measured(expect=FAST | {f"requests.a.{n}": 0}) for n in ("causes.timeout", "error_rate")
    ),
    "requests.a.response_ns.p99: nothing": tuple(
        scenario(
            {"a": WORK, "ab": WORK},
            [{"task": "a", "count": 1}, {"task": "ab", "count": 1}],
            expect=FAST | {f"requests.{kind}.error_rate": 0},
        )
        for kind in ("ab", "a")
    ),
    "needs 100 calls": (
        guarded(9, window="10s"),
        guarded(9, window="10s") | {"inject": [{"load": 2}]},
    ),
    "about 80 in": tuple(
        guarded(4, {"attempts": n, "backoff": "1ms"}, window="10s") for n in (2, 3)
    ),
    "needs 101 calls": tuple(guarded(window=500, min_calls=n) for n in (101, 100)),
    "slows nothing": tuple(
        guarded() | {"inject": [{"task": kind, "slow": 2}]} for kind in ("a", "b")
    ),
    "strikes nothing": tuple(
        fleet()
        | {
            "inject": [{"task": "a", "fail": 1, "replica": 1}],
            "tasks": {"a": WORK, "b": []},
            "load": [{"task": "a", "count": 1, "on": on}],
        }
        for on in (None, "p")
    ),
    "may strike nothing": tuple(
        measured(inject=[{"start": start, "load": 2}]) for start in ("2s", "1s")
    ),
    'traffic on "conns"': tuple(
        fleet(probe={"task": kind, "restart": "1s"}) for kind in ("a", "b")
    ),
    "not failed": tuple(measured(expect={f"tasks.a.{n}": 0}) for n in ("failed", "rejected")),
    'nothing uses "$x"': (measured(params={"x": 1}), measured(params={"x": 1}, seed="$x")),
    "ever slower": (drawn(), drawn(max="1s")),
    "never open": (guarded(9, window="10s"), guarded(11, window="10s")),
    "counts the cancels": (guarded(cancel=True), guarded(cancel=True, errors=["fault"])),
    "no backoff": (guarded(retry={"attempts": 2}), guarded(retry={"backoff": "1ms"})),
    "shorter than the 5 s": (bounded("4s"), bounded("5s")),
    "never granted": (counted(5), counted(4)),
    "burst of 5": (bursting(5), bursting(4)),
    "it bears 5": (fleet(bears=5), fleet(bears=6)),
    "one replica down": (fleet(rate=410), fleet(rate=390)),
    "queues with the traffic": tuple(
        fleet(probe={"task": "b", "on": on, "restart": "1s"}) for on in ("p", None)
    ),
    "after the load": tuple(measured(windows={"w": [start, "3s"]}) for start in ("2s", "1s")),
    "not a share": tuple(measured(expect={"tasks.a.completed": {"min": n}}) for n in (0.99, 1.0)),
    "give a unit": tuple(measured(expect={"duration_ns": {"min": n}}) for n in (1.5, "1.5s")),
    "never reached": (
        service(WORK, executor(core=2, max=9)),
        service(WORK, executor(core=2, max=9, queue=5)),
    ),
    "own pool": tuple(
        service([{"call": "b", "on": "p", "blocking": blocking}], executor(4))
        for blocking in (True, False)
    ),
    "+ 1 = 11": (twice_held(10), twice_held(11)),
    "9 attempts": (retried(3), retried(1)),
    "inner timeouts": (timed("2s"), timed("1s")),
    "discards": (discarding(), discarding(timeout="1s")),
    "while this cache is cold": (cached(warm=False), cached(warm=True)),
    "is below the work's p99": (delivered("5ms"), delivered("50ms")),
    "any answer counts as good": (
        measured(expect={"requests.a.good_share": {"min": 0.9}}),
        measured(
            expect={"requests.a.good_share": {"min": 0.9}}, objectives={"a": {"within": "1s"}}
        ),
    ),
    "needs 20,000 workers": (
        service(WORK, executor(4), rate=2_000_000),
        service(WORK, executor(4)),
    ),
    "needs 4.1 workers": (
        service(WORK, executor(4), rate=410),
        service(WORK, executor(4), rate=390),
    ),
}


@pytest.mark.parametrize("words", PAIRS)
def test_a_harmful_setting_is_warned_of_and_its_neighbour_is_not(lab, words):
    harmful, harmless = PAIRS[words]
    for command in ("validate", "run"):
        done = lab.evlab(command, lab.write(harmful))
        assert (done.returncode, words in done.stderr) == (0, True), done.stderr
    assert lab.evlab("validate", lab.write(harmless)).stderr == ""


def test_a_count_stays_a_count_when_its_kind_is_named_like_a_duration(lab):
    path = "tasks.query_ns.completed"
    load = [{"task": "query_ns", "count": 3}]
    file = lab.write(scenario({"query_ns": WORK}, load, expect={path: {"max": 0.5}}))
    done = lab.evlab("run", file, "--verify")
    assert "not a share" in done.stderr
    assert f"{path} is 3, expected" in done.stdout
    assert re.search(r" 3$", lab.evlab("sweep", file, "--show", path).stdout, re.MULTILINE)
