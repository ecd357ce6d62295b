"""How often `check --against` cries wolf, and how often it sees bad requests double from 1%.

python3 verifier-tests/gate_property.py N
"""

import random
import sys
import tempfile

from harness import Lab, executor, scenario


def service(seed, bad_share, name):
    """The name of the called task changes every draw in it, and an idle source every arrival."""
    rng = random.Random(seed)
    kinds = [f"k{each}" for each in range(rng.randint(1, 4))]
    threads, use = rng.randint(2, 20), rng.uniform(0.3, 0.85)
    rate = rng.choice([20, 50, 100])
    mean_us = int(1e6 * use * threads / (rate * len(kinds)))
    tasks = {kind: [{"call": name}] for kind in kinds}
    tasks[name] = [{"sleep": {"exp": f"{mean_us}us"}}, {"fail": bad_share}]
    load = [{"task": kind, "on": "p", "rate": rate, "until": "30s"} for kind in kinds]
    idle = [{"task": kinds[0], "count": 0}] * (5 if name == "new" else 0)
    return scenario(tasks, idle + load, {"p": executor(threads)}, seed=100 * seed)


def fails(lab, seed, bad_share):
    old = lab.write(service(seed, 0.01, "old"), "old.json")
    new = lab.write(service(seed, bad_share, "new"), "new.json")
    return lab.evlab("check", new, "--against", old, "--no-verify").returncode != 0


def measure(count):
    """The false alarms, and the regressions that were caught."""
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder)
        return [sum(fails(lab, seed, share) for seed in range(count)) for share in (0.01, 0.02)]


if __name__ == "__main__":
    pairs = int(sys.argv[1])
    alarms, caught = measure(pairs)
    print(f"{alarms} false alarms and {caught} caught, of {pairs} each")
    sys.exit(alarms >= 0.01 * pairs or caught < 0.95 * pairs)
