"""Has `chaos` find the fault of each shipped scenario anew, and runs its grades for longer.

python3 verifier-tests/chaos_rediscovery.py
"""

import json
import tempfile

from harness import SCENARIOS, SECOND, Lab

GRADES = ["survived", "contained", "lingers", "spreads", "lasts"]
# The words of the fault, the broken case, and its fix.
STORIES = {
    "adaptive-limits": ("slow", "fixed", "gradient2"),
    "balancers": ("slow", "round-robin", "least-requests"),
    "cache-flush": ("flush", "flushed", "bulkhead"),
    "consumer-lag": ("fail", "prefetched", "longer-visibility"),
    "crash-loop": ("crash", "together", "cancelled"),
    "lose-a-pod": ("crash", "ejected", "one-spare"),
    "more-connections": ("load", "too-many", "enough"),
    "retry-storm": ("slow", "storm", "budgets"),
    "rolling-deploy": ("deploy", "default", "surge-only"),
    "scale-out": ("slow", "up-to-20", "up-to-6"),
    "slow-dependency": ("slow", "before", "bulkhead"),
    "incidents/fast-failing-replica": ("fail", "reported", "fixed"),
    "incidents/health-check-needs-db": ("load", "reported", "fixed"),
    "incidents/hot-retry": ("fail", "reported", "fixed"),
    "incidents/membership-storm": ("slow", "reported", "fixed"),
    "incidents/pool-wait-unbounded": ("slow", "reported", "fixed"),
    "incidents/probe-kills-busy-pod": ("slow", "reported", "fixed"),
    "incidents/sticky-streams": ("crash", "reported", "fixed"),
    "incidents/storm-outlives-outage": ("slow", "load-280", "no-retry"),
}


def worst(lab, path, words, case):
    """Its line, and the scenario that chaos wrote."""
    options = ["--case", case, "--only", words, "--json", "--no-verify", "-o", f"{case}.json"]
    lines = map(json.loads, lab.evlab("chaos", path, *options).stdout.splitlines())
    line = max(lines, key=lambda each: rank(each["grade"]))
    written = lab.folder / f"{case}.json"
    content = json.loads(written.read_text())
    written.unlink()
    return line, content


def rank(grade):
    return GRADES.index(grade) if grade in GRADES else -1


def holds_for_longer(lab, line, content):
    """Whether a plain run's figures bear the grade out, with three times the load."""
    until = 3 * line["load_until_ns"]
    params = {
        "chaos_inject": [line["inject"]],
        "chaos_load_until": f"{until}ns",
        "chaos_until": f"{until + 60 * SECOND}ns",
    }
    content = content | {"params": content["params"] | params, "limits": {"events": "unlimited"}}
    kinds = lab.summary(content, "--case", "default", "--seed", line["seed"])["requests"]
    down = {kind for kind, figures in kinds.items() if figures["down_ns"]}
    is_back = all(figures["recovery_ns"] is not None for figures in kinds.values())
    return down == set(line["down"]) and is_back == (line["grade"] != "lasts")


def rediscover(lab, name):
    """The worst grade in the broken case and in the fix, and whether the first holds for longer."""
    words, broken, fix = STORIES[name]
    content = json.loads((SCENARIOS / f"{name}.json").read_text())
    path = lab.write(content | {"inject": []}, "calm.json")
    found, written = worst(lab, path, words, broken)
    fixed, _ = worst(lab, path, words, fix)
    return found["grade"], fixed["grade"], holds_for_longer(lab, found, written)


def is_rediscovered(broken, fixed, holds):
    return rank(broken) > 0 and 0 <= rank(fixed) <= rank(broken) and holds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in STORIES:
            result = rediscover(Lab(folder), name)
            print(name, *result, "" if is_rediscovered(*result) else "MISSED")
