"""Has `why` find the fix of each broken case anew, and holds its advice to 20 new seeds.

python3 verifier-tests/why_rediscovery.py
"""

import copy
import csv
import io
import json
import re
import tempfile

from harness import ROOT, Lab

# The broken case and its fix, by file. A fix that changes the load or the fault is none.
SHIPPED = {
    "adaptive-limits": "fixed vegas",
    "balancers": "round-robin least-requests",
    "breaker-and-retry": "inside outside",
    "cache-flush": "flushed bulkhead",
    "common-pool": "shared dedicated",
    "consumer-lag": "prefetched longer-visibility",
    "crash-loop": "together cancelled",
    "hedging": "busy-hedged busy",
    "lose-a-pod": "unnoticed one-spare",
    "more-connections": "too-many enough",
    "quote-service": "lunchtime two-pools",
    "resource-groups": "one-limit limit-each",
    "retry-storm": "storm drop-stale",
    "rolling-deploy": "default surge-only",
    "scale-out": "up-to-20 up-to-6",
    "slow-dependency": "before bulkhead",
    "traffic-ramp": "as-today warmed",
    "incidents/collapse": "rps-200 short-queue-200",
    "incidents/discard-strands": "discard abort",
    "incidents/max-never-reached": "core-1 threads-first",
    "incidents/nested-pool": "four fixed",
    "incidents/storm-outlives-outage": "load-280 no-retry",
    "incidents/two-connections": "reported pool-51",
}
SEEDS = 20
AS_MUCH = 0.05  # of the loss


def stories():
    found = {ROOT / "scenarios" / f"{name}.json": cases.split() for name, cases in SHIPPED.items()}
    for folder in ("scenarios/incidents", "verifier-tests/incidents"):
        for path in sorted((ROOT / folder).glob("*.json")):
            cases = json.loads(path.read_text()).get("cases", {})
            for broken in {"reported", "broken"} & set(cases) if "fixed" in cases else ():
                found.setdefault(path, [broken, "fixed"])
    return found


def resolved(content, case):
    params = content.get("params", {}) | content["cases"][case].get("set", {})

    def fill(value):
        if isinstance(value, dict):
            return {key: fill(each) for key, each in value.items() if key != "about"}
        if isinstance(value, list):
            return list(map(fill, value))
        return fill(params[value[1:]]) if isinstance(value, str) and value[:1] == "$" else value

    return fill(
        {
            key: content[key]
            for key in content.keys() - {"params", "cases", "$schema", "expect", "expect_real"}
        }
    )


def parts(path):
    return [
        int(index) if index else key for key, index in re.findall(r"([^.[\]]+)|\[(\d+)\]", path)
    ]


def edited(content, edits):
    content = copy.deepcopy(content)
    for edit in edits:
        *way, last = parts(edit["path"])
        holder = content
        for part in way:
            holder = holder[part] if isinstance(part, int) else holder.setdefault(part, {})
        holder[last] = edit["to"]
    return content


def value_at(content, path):
    for part in parts(path):
        try:
            content = content[part]
        except (LookupError, TypeError):
            return None
    return content


def bad_share(lab, content, assumed):
    """On seeds that `why` never saw."""
    objectives = content.get("objectives") or {}
    requested = {source["task"] for source in content["load"]}
    objectives |= {
        kind: (objectives.get(kind) or {}) | assumed[kind] for kind in requested & set(assumed)
    }
    path = lab.write(content | {"objectives": objectives, "params": {"n": 1}}, "changed.json")
    done = lab.evlab(
        "sweep", path, "--vary=n=1", "--seeds", SEEDS, "--seed", 1000, "--no-verify", "--csv", "-"
    )
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    return 1 - sum(float(row["all_requests.good_share"]) for row in rows) / len(rows)


def rediscover(lab, path, broken, fix):
    """What became of it, and whether the recommended change holds."""
    answer = json.loads(lab.evlab("why", path, "--case", broken, "--json", "--no-verify").stdout)
    if not answer["lost"]:
        return "no request is lost", True
    content = json.loads(path.read_text())
    before, after = resolved(content, broken), resolved(content, fix)
    was, fixed = (bad_share(lab, each, answer["assumed"]) for each in (before, after))
    if fixed >= was:
        return "its fix saves no request", True
    settings = [each for each in answer["changes"] if each["sort"] == "setting"][:3]
    holds = None
    for change in settings or answer["changes"][:1]:
        share = bad_share(lab, edited(before, change["edits"]), answer["assumed"])
        holds = share < was if holds is None else holds
        paths = [edit["path"] for edit in change["edits"]]
        is_the_fix = all(value_at(before, each) != value_at(after, each) for each in paths)
        is_the_fix &= not any(
            isinstance(edit["to"], list) or "do" in str(edit["to"]) for edit in change["edits"]
        )
        if settings and (is_the_fix or share <= fixed + AS_MUCH * was):
            return "found" if is_the_fix else "saves as much", holds
    return f"MISSED: {was:.1%} are bad, and {fixed:.1%} with the fix", holds is not False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for path, cases in stories().items():
            outcome, holds = rediscover(Lab(folder), path, *cases)
            print(
                f"{path.stem}: {outcome}{'' if holds else '; its advice DOES NOT HOLD'}", flush=True
            )
