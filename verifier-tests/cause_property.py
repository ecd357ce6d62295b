"""Holds chains of causes against a counterfactual: the injection whose removal ends the outage.

python3 verifier-tests/cause_property.py N [FIRST]    # N services, from seed FIRST or 0
"""

import itertools
import random
import re
import sys
import tempfile
from collections import Counter

import which_build  # noqa: F401

# isort: split

from evlab_oracle.verify import verify
from harness import Lab
from typical_services import harmful_injection, typical_service


def mild_injection(rng, content, near):
    """It strikes the same parts as a harmful one does, and often at the same time."""
    start = max(1, near + rng.randint(-8, 3))
    effects = [
        {"task": "query", "slow": rng.choice([1.1, 1.2, 1.3])},
        {"task": "query", "fail": rng.choice([0.01, 0.03])},
        {"task": rng.choice(["get", "home"]), "load": rng.choice([1.1, 1.3])},
        {"task": "render", "slow": rng.choice([2, 5])},
    ]
    return {"start": f"{start}s", "until": f"{start + rng.randint(3, 25)}s"} | rng.choice(effects)


def is_down(lab, content):
    return any(each["down_ns"] for each in lab.summary(content)["requests"].values())


def judge(lab, seed):
    """Where the first chains end: "harmful", "harmless" or "neither". None if there is no case."""
    rng = random.Random(seed)
    content, start = typical_service(rng, 35), rng.randint(10, 15)
    harmful = harmful_injection(rng, content, start, start + rng.randint(4, 10))
    entries = [mild_injection(rng, content, start) for _ in range(2)]
    if is_down(lab, content | {"inject": entries}):
        return None
    entries.insert(index := rng.randrange(3), harmful)
    content["inject"] = entries
    if not is_down(lab, content):
        return None
    findings = verify(str(lab.capture(content)), conformance=False).findings
    chains = [
        list(itertools.takewhile(lambda link: not link.begins_anew, each.because))
        for each in findings
        if each.name == "outage" and each.time_ns
    ]
    named = [
        set(re.findall(r"inject\[(\d)]", chain[-1].message)) if chain else None for chain in chains
    ]
    if any(each and each != {str(index)} for each in named):
        return "harmless"
    return "harmful" if named and all(named) else "neither"


def check_services(count, first=0):
    """The seeds of so many services, by where their chains end."""
    with tempfile.TemporaryDirectory() as folder:
        judged = ((judge(Lab(folder), seed), seed) for seed in itertools.count(first))
        ends = {"harmful": [], "harmless": [], "neither": []}
        for end, seed in itertools.islice((each for each in judged if each[0]), count):
            ends[end].append(seed)
    return ends


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], 0][:2])
    ends = check_services(count, first)
    print(dict(Counter({end: len(seeds) for end, seeds in ends.items()})))
    print(f"harmless: {ends['harmless']}\nneither: {ends['neither']}")
    sys.exit(len(ends["harmful"]) < 0.95 * count or len(ends["harmless"]) >= 0.01 * count)
