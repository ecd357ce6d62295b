"""Has `chaos` find the fault of each shipped scenario and incident anew.

python3 verifier-tests/chaos_rediscovery.py
"""

import json
import tempfile

from harness import ROOT, SCENARIOS, SECOND, Lab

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
        "chaos_inject": [line["inject"], *content["params"]["chaos_inject"]],
        "chaos_load_until": f"{until}ns",
        "chaos_until": f"{until + 60 * SECOND}ns",
    }
    content = content | {"params": content["params"] | params, "limits": {"events": "unlimited"}}
    kinds = lab.summary(content, "--case", "default", "--seed", line["seed"])["requests"]
    is_back = all(figures["recovery_ns"] is not None for figures in kinds.values())
    return is_back == (line["grade"] != "lasts")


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


def without_its_trigger(content):
    """Side sources go too: those that send a fixed number, or start late."""
    kept = [each for each in content["load"] if "count" not in each and "start" not in each]
    return content | {"inject": [], "load": kept or content["load"]}


def find_the_weakness(lab, path):
    """The fault whose loss the fix lessens most, with the loss before and after."""
    content = without_its_trigger(json.loads(path.read_text()))
    used = json.dumps(content | {"params": {}, "cases": {}})
    content["params"] = {
        key: each for key, each in content["params"].items() if f'"${key}"' in used
    }
    for case in content["cases"].values():
        case.pop("expect", None)
        case["set"] = {k: each for k, each in case.get("set", {}).items() if k in content["params"]}
    calm = lab.write(content, "calm.json")
    options = ["--json", "--no-verify", "--seeds=3"]
    done = lab.evlab("chaos", calm, "--case=broken", *options, "-o", "weak.json")
    harmful = [
        each for each in map(json.loads, done.stdout.splitlines()) if rank(each["grade"]) > 0
    ]
    weak = json.loads((lab.folder / "weak.json").read_text()) if harmful else {}
    (lab.folder / "weak.json").unlink(missing_ok=True)

    def bad(line, case):
        params = weak["params"] | content["params"] | content["cases"][case]["set"]
        params |= {"chaos_inject": [line["inject"]], "chaos_until": f"{line['load_until_ns']}ns"}
        if "chaos_load_until" in params:
            params["chaos_load_until"] = params["chaos_until"]
        run = lab.summary(weak | {"params": params}, "--case=default", "--seed", line["seed"])
        return (
            run["all_requests"]["offered"]
            - run["all_requests"]["pending"]
            - run["all_requests"]["good"]
        )

    losses = [(line["fault"], bad(line, "broken"), bad(line, "fixed")) for line in harmful]
    return min(losses, key=lambda each: each[2] / max(1, each[1]), default=("none", 0, 0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in STORIES:
            result = rediscover(Lab(folder), name)
            print(name, *result, "" if is_rediscovered(*result) else "MISSED")
        for path in sorted((ROOT / "verifier-tests" / "incidents").glob("*.json")):
            if "cases" in json.loads(path.read_text()):
                fault, broken, fixed = find_the_weakness(Lab(folder), path)
                print(path.stem, fault, broken, fixed, "" if fixed < 0.9 * broken else "MISSED")
