"""A fit must not flatter: on logs that the lab made from known costs, its ranges must hold them.

python3 verifier-tests/fit_property.py N
"""

import json
import random
import sys
import tempfile

from harness import Lab, executor, scenario


def model(rate, seconds=30):
    """Two tiers, each on a core of its own, behind a client that gives up."""
    tasks = {
        "get": [{"call": "page", "on": "threads", "timeout": "1s"}],
        "page": [{"compute": {"exp": "6ms"}}, {"call": "query", "on": "db"}],
        "query": [{"compute": {"exp": "4ms"}}],
    }
    services = {
        "web": {"cores": 1, "cost": "$web_cost", "resources": {"threads": executor(8)}},
        "db": {"cores": 1, "cost": "$db_cost"},
    }
    steps = {"phases": [[f"{n * seconds // 3}s", rate * (n + 1) / 3] for n in range(3)]}
    load = [{"task": "get", "rate": steps, "until": f"{seconds}s"}]
    return scenario(tasks, load, services=services, params={"web_cost": 1, "db_cost": 1})


def log_of(lab, content, *options, name="measured.csv"):
    """A table of each request's end, path, status and duration."""
    run = lab.run(content, *options)
    came = {each["task"]: each for each in run.events("submitted") if "parent" not in each}
    rows = sorted(
        (end["t"], came[end["task"]]["kind"], status, end["t"] - came[end["task"]]["t"])
        for outcome, status in (("completed", 200), ("failed", 504), ("rejected", 503))
        for end in run.events(outcome)
        if end["task"] in came
    )
    lines = (f"{t / 1e9:.6f},/{kind},{status},{ns / 1e6:.3f}" for t, kind, status, ns in rows)
    return lab.write("\n".join(["time,path,status,duration_ms", *lines]), name)


def ranges_hold(lab, seed):
    rng = random.Random(seed)
    content = model(rng.choice([40, 100, 160]))
    truth = {"web_cost": 1, "db_cost": 1}
    truth |= {
        each: round(rng.uniform(0.5, 2.2), 2)
        for each in rng.sample(sorted(truth), rng.randint(1, 2))
    }
    measured = log_of(lab, content | {"params": truth}, "--seed", str(1000 + seed))
    ranges = json.loads(
        lab.evlab("fit", lab.write(content), "--measured", measured, "--json").stdout
    )["ranges"]
    return bool(ranges) and all(
        ranges[name][0] <= each <= ranges[name][1] for name, each in truth.items()
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        missed = [seed for seed in range(int(sys.argv[1])) if not ranges_hold(Lab(folder), seed)]
    print(f"{sys.argv[1]} seeds; the ranges missed in {missed}")
