"""Scenarios that the reader must refuse, with what its message must name."""

from harness import GATE, executor, scenario, semaphore, stealing

RESOURCES = {"pool": executor(), "db": semaphore(1), "go": GATE}


def with_step(step):
    return scenario({"a": [step], "b": []}, resources=RESOURCES)


def with_pool(pool):
    return scenario({"a": []}, resources={"p": pool})


def with_source(**keys):
    return scenario({"a": []}, [{"task": "a", "count": 1, **keys}])


def with_service(steps, **pool):
    resources = {"web": executor(**pool), "own": semaphore(1)}
    return scenario({"a": steps, "b": []}, services={"s": {"resources": resources}})


def with_top(**keys):
    return scenario({"a": []}) | keys


# The JSON Schema refuses these too.
MISSHAPEN = [
    (with_pool({"type": "cache", "coalesce": "yes"}), "coalesce"),
    (with_step({"lookup": "db"}), "db"),
    (with_step({"deliver": "b", "on_failure": "drop"}), "on_failure"),
    (with_top(services={"s": {"cores": 1, "autoscale": {"target": 0.5}}}), "max"),
    ([], "object"),
    ({"tasks": {"a": []}, "load": []}, "format"),
    (with_top(format=2), "format"),
    (with_top(format="1"), "no quotes"),
    (with_top(seed=1.5), "seed"),
    (with_top(cores=0), "cores"),
    (with_top(untl="1s"), 'did you mean "until"'),
    (with_top(about=3), "about"),
    (with_top(limits={"event": 3}), 'did you mean "events"'),
    (with_top(windows={"w": ["1s"]}), "windows.w"),
    (with_top(cases={"c": {"sett": {}}}), "cases.c"),
    (with_top(expect={"findings": ["deadlok"]}), 'did you mean "deadlock"'),
    (with_top(tasks={"a": [], "../b": []}), "name"),
    (with_pool({"type": "executer", "threads": 1}), 'did you mean "executor"'),
    (with_pool({"type": "executor", "size": 1}), "threads"),
    (with_pool({"type": "executor"}), "resources.p"),
    (with_pool(executor(0)), "resources.p.threads"),
    (with_pool(executor(True)), "resources.p.threads"),
    (with_pool(executor(core=1, max=2) | {"threads": 2}), "resources.p"),
    (with_pool(executor(queue=-1)), "resources.p.queue"),
    (with_pool(executor(on_full="caller-runs")), 'did you mean "caller_runs"'),
    (with_pool(stealing(0)), "resources.p.parallelism"),
    (with_pool(semaphore(1, fair="yes")), "resources.p.fair"),
    (with_pool({"type": "budget"}), "tokens"),
    (with_source(rate=5, every="1s"), "load[0]"),
    (with_source(rate=-1), "load[0].rate"),
    (with_source(think="1s"), "load[0]"),
    (with_source(rate=1, arrivals="evenly"), 'did you mean "even"'),
    (with_step({}), "tasks.a[0]"),
    (with_step({"slep": "1s"}), 'did you mean "sleep"'),
    (with_step({"sleep": "1s", "compute": "1s"}), "tasks.a[0]"),
    (with_step({"sleep": 5}), "tasks.a[0].sleep"),
    (with_step({"sleep": "5 parsecs"}), "tasks.a[0].sleep"),
    (with_step({"sleep": "-1s"}), "tasks.a[0].sleep"),
    (with_step({"sleep": {"expo": "1s"}}), "tasks.a[0].sleep"),
    (with_step({"sleep": {"uniform": ["1s"]}}), "uniform"),
    (with_step({"sleep": {"cycle": []}}), "cycle"),
    (with_step({"sleep": {"java_int": 0}}), "java_int"),
    (with_step({"hold": "db"}), '"do"'),
    (with_step({"join": "some"}), "tasks.a[0].join"),
    (with_step({"fork": "b", "count": 1.5}), "tasks.a[0].count"),
    (with_step({"retry": "r", "do": [], "backoff": {"base": "1s", "jitter": "ful"}}), "jitter"),
    (with_step({"choose": []}), "choose"),
    (with_step({"split": 4}), "threshold"),
    (
        with_top(objectives={"a": {"down_below": 90}}),
        "objectives.a.down_below: a share is at most 1",
    ),
    (with_top(inject=[{"task": "a", "fail": 1.5}]), "inject[0].fail: a share"),
    (with_top(inject=[{"task": "a", "slow": 2}] * 257), "limit of 256"),
    (with_step({"retry": "r", "do": [], "errors": ["child"]}), "no cause"),
    (with_step({"hedge": "b"}), '"after"'),
    (with_pool({"type": "breaker", "failure_rate": 50}), "resources.p.failure_rate"),
    (with_pool({"type": "rate_limiter", "permits": 5}), '"period"'),
    (with_pool(semaphore(5, adapt={"algorithm": "vega"})), 'did you mean "vegas"'),
    (with_top(services={"s": {"balance": "round-robin"}}), 'did you mean "round_robin"'),
]

# These are wrong only in what they refer to, or in how two values relate, which no schema sees.
INCONSISTENT = [
    (with_top(services={"s": {"autoscale": {"max": 3, "target": 0.5}}}), "a share of something"),
    (with_top(cores={"curve": [[8, 4], [4, 4]]}), "curve"),
    (with_top(inject=[{"flush": "db"}], resources=RESOURCES), "cache"),
    (
        with_step({"fork": "b", "on": "pol"}),
        'tasks.a[0].on: no resource "pol" (did you mean "pool"?)',
    ),
    (with_step({"fork": "c"}), "tasks.a[0].fork"),
    (with_step({"hold": "pool", "do": []}), "semaphore"),
    (with_step({"join": "all", "of": "nobody"}), "nobody"),
    (with_step({"sleep": "$nap"}), "nap"),
    (with_step({"sleep": "0.5ns"}), "tasks.a[0].sleep"),
    (with_step({"sleep": "9999999999h"}), "tasks.a[0].sleep"),
    (with_step({"sleep": {"uniform": ["2s", "1s"]}}), "uniform"),
    (with_step({"sleep": {"phases": [["1s", "1s"]]}}), "phases"),
    (with_pool(executor(core=3, max=2)), "resources.p.max"),
    (with_pool(executor(queue=0, on_full="discard_oldest")), "queue"),
    (with_top(expect={"tasks.a.complete": 1}), 'did you mean "completed"'),
    (with_top(params={"x": "$x"}, until="$x"), "refers to itself"),
    (with_top(objectives={"b": {}}), 'objectives.b: no task "b"'),
    (with_step({"call": "b"}) | {"objectives": {"b": {}}}, "no source submits"),
    (with_top(inject=[{"task": "b", "slow": 2}]), 'inject[0].task: no task "b"'),
    (with_top(inject=[{"task": "a", "slow": 2, "start": "2s", "until": "1s"}]), "empty"),
    (with_top(inject=[{"task": "a", "slow": 2, "fail": 1}]), "exactly one"),
    (with_top(inject=[{"load": 2}]), "no source with"),
    (with_top(inject=[{"crash": "s", "replica": 2}], services={"s": {"replicas": 2}}), "at most 1"),
    (with_top(expect={"requests.a.error_rate": {"max": 5}}), "a share is at most 1"),
    (with_top(expect={"requests.a.good_share": {"min": 0.9, "max": 0.1}}), "empty"),
    (with_pool({"type": "breaker", "window": "1500ms"}), "whole seconds"),
    (with_pool(semaphore(5, adapt={"algorithm": "aimd", "max": 10})), '"min" (20)'),
    (with_top(services={"s": {"replicas": 10_001}}), "limit of 10,000"),
    (with_service([]) | {"resources": {"web": GATE}}, "unique"),
    (with_service([{"hold": "own", "do": []}]), "outside every service"),
    (with_service([{"call": "b", "on": "web"}], on_full="caller_runs"), "boundary"),
    (
        with_top(
            tasks={f"k{n}": [] for n in range(4000)} | {"a": []},
            windows={f"w{n}": ["0s", "1s"] for n in range(64)},
        ),
        "250,000 rows",
    ),
]
