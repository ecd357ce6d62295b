"""Holds `tune` against the optimum of problems that are small enough to enumerate.

python3 verifier-tests/tuning_problems.py [FIRST_SEED]
"""

import csv
import io
import json
import sys
import tempfile
from collections import defaultdict
from statistics import fmean

from harness import Lab, executor, scenario, semaphore

SEEDS = 10


def served(steps, rate, within, share, resources=None, on=None, **top):
    tasks = {"a": steps, **top.pop("tasks", {})}
    load = [{"task": "a", "rate": rate, "until": "10s", "on": on}, *top.pop("load", [])]
    expect = {"requests.a.good_share": {"min": share}, **top.pop("expect", {})}
    objectives = {"a": {"within": within}, **top.pop("objectives", {})}
    return scenario(tasks, load, resources, objectives=objectives, expect=expect, **top)


def sleep(mean):
    return {"sleep": {"exp": mean}}


def hold(name, *steps, **keys):
    return {"hold": name, "do": list(steps), **keys}


def either_way():
    """Refusing at once and retrying works with few permits, and waiting long works with many."""
    attempts = {"retry": "r", "attempts": "$tries", "backoff": "40ms"}
    steps = [attempts | {"do": [hold("db", sleep("50ms"), timeout="$wait")]}]
    return served(steps, 300, "600ms", 0.99, {"db": semaphore("$permits")})


def two_islands():
    """A curve with two humps: a few connections pass, and so does a larger band."""
    curve = [[4, 4], [8, 4], [12, 1.5], [30, 1.5], [36, 6], [44, 6], [50, 1]]
    load = [{"task": "a", "clients": 60, "until": "2s", "on": "pool"}]
    return scenario(
        {"a": [hold("db", {"compute": {"exp": "5ms"}}), {"sleep": "$pause"}]},
        load,
        {"db": semaphore("$permits"), "pool": executor("$threads")},
        cores={"curve": curve},
        expect={"requests.a.ok": {"min": 1450}},
    )


QUEUED = served([sleep("50ms")], 400, "350ms", 0.98, {"p": executor("$n", queue="$q")}, "p")
NESTED = served(
    [sleep("30ms"), hold("db", sleep("20ms"), timeout="$wait")],
    400,
    "300ms",
    0.99,
    {"p": executor("$n"), "db": semaphore("$permits")},
    "p",
)
CURVED = served(
    [hold("db", {"compute": {"exp": "10ms"}}, timeout="$wait")],
    520,
    "400ms",
    0.98,
    {"db": semaphore("$permits")},
    cores={"curve": [[8, 8], [12, 7], [24, 2]]},
)
BULKHEAD = served(
    [sleep("20ms")],
    100,
    "200ms",
    0.99,
    {"p": executor("$n"), "b": semaphore("$permits")},
    "p",
    tasks={"slow": [hold("b", sleep("400ms"), timeout="0s")]},
    load=[{"task": "slow", "rate": 50, "until": "10s", "on": "p"}],
    expect={"requests.slow.error_rate": {"max": 0.25}},
)
HEDGED = served(
    [{"hedge": "b", "after": "$after", "copies": "$copies", "on": "p"}],
    200,
    "150ms",
    0.985,
    {"p": executor("$n")},
    tasks={"b": [{"sleep": {"lognormal": {"p50": "20ms", "p99": "600ms"}}}]},
)
RATED = served([sleep("50ms")], "$rate", "350ms", 0.98, {"p": executor("$n", queue="$q")}, "p")
P99 = "requests.a.response_ns.p99"

# The scenario, its axes, and the objective.
PROBLEMS = {
    "threads and a queue": (QUEUED, ["n=1..64", "q=0..200:5"], "--minimize n"),
    "the shortest queue": (QUEUED, ["n=10..24", "q=0..200"], "--minimize q"),
    "threads over connections": (
        NESTED,
        ["n=10..60:2", "permits=2..30:2", "wait=0ms..160ms:20ms"],
        "--minimize n",
    ),
    "a narrow band of connections": (
        CURVED,
        ["permits=1..100", "wait=0ms..500ms:20ms"],
        "--maximize permits",
    ),
    "a narrow wedge of bulkheads": (BULKHEAD, ["n=4..60", "permits=1..50"], "--minimize n"),
    "retries or a wait": (
        either_way(),
        ["permits=5..44", "tries=1..6", "wait=0ms..400ms:40ms"],
        "--minimize permits",
    ),
    "two regions, the far one": (
        two_islands(),
        ["permits=1..60", "threads=54..60", "pause=0ms..3ms"],
        "--maximize permits",
    ),
    "two regions, the near one": (
        two_islands(),
        ["permits=1..60", "threads=54..60", "pause=0ms..3ms"],
        "--minimize permits",
    ),
    "a hedge, by its p99": (
        HEDGED,
        ["after=10ms..200ms:5ms", "copies=1..4", "n=6..36:2"],
        f"--minimize {P99}",
    ),
    "the most load": (RATED, ["rate=50..800:10", "n=4..24:4", "q=0..50:10"], "--maximize rate"),
}


def judge(lab, name, first_seed=1):
    """The optimum, what tune found, and its runs as a share of the enumeration's."""
    content, axes, objective = PROBLEMS[name]
    flag, goal = objective.split()
    names = [axis.partition("=")[0] for axis in axes]
    path = lab.write(content | {"params": dict.fromkeys(names, 1)})
    common = [path, *(f"--vary={axis}" for axis in axes), "--seed", first_seed]
    points = defaultdict(list)
    # A winner must pass twice the seeds, and so must the optimum.
    swept = lab.evlab("sweep", *common, "--seeds", 2 * SEEDS, "--csv", "-")
    for row in csv.DictReader(io.StringIO(swept.stdout)):
        points[tuple(row[each] for each in names)].append(row)
    values = {point: fmean(float(row[goal]) for row in rows) for point, rows in points.items()}
    passing = [
        values[point]
        for point, rows in points.items()
        if all(row["result.passed"] == "true" for row in rows)
    ]
    tuned = lab.evlab("tune", *common, "--seeds", SEEDS, flag, goal, "--json", "--no-verify")
    answer = json.loads(tuned.stdout)
    written = (answer["settings"][each] for each in names)
    found = values.get(tuple(map(str, written))) if answer["passes"] else None
    best = (min if flag == "--minimize" else max)(passing)
    return best, found, answer["runs"] / (SEEDS * len(points)), len(passing) / len(points)


if __name__ == "__main__":
    near = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in PROBLEMS:
            best, found, runs, passing = judge(Lab(folder), name, *map(int, sys.argv[1:]))
            near += found is not None and abs(found - best) <= 0.1 * best and runs <= 0.05
            print(f"{name}: {found} for {best}, in {runs:.1%} of the runs; {passing:.1%} pass")
    print(f"{near} of {len(PROBLEMS)} are within 10%")
    sys.exit(near < 0.9 * len(PROBLEMS))
