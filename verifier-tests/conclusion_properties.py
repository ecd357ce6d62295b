"""What must hold of the conclusions that are drawn from any service.

python3 verifier-tests/conclusion_properties.py N [FIRST]    # N seeds, from FIRST or 0
"""

import json
import random
import sys
import tempfile
from collections import Counter

import which_build  # noqa: F401

# isort: split

from evlab_oracle.verify import verify
from harness import Lab, scenario
from typical_services import duration, harmful_injection, typical_service

GOALS = {"requests.get.error_rate": {"max": 0.02}, "requests.get.good_share": {"min": 0.95}}


def result_of(lab, content):
    result = verify(str(lab.capture(content)))
    assert result.verdict == "valid", result.violations
    return result


def warnings_of(result):
    return {each.name for each in result.findings}


def a_pass_at_a_horizon_lasts(lab, rng):
    """At most a tenth of the requests may be pending unsaid, so at most so many turn out bad."""
    content = typical_service(rng, 20) | {"expect": GOALS}
    content["inject"] = [harmful_injection(rng, content, rng.randint(8, 19), 999)]
    if rng.random() < 0.5:
        del content["objectives"]
    early = result_of(lab, content | {"until": "20s"})
    if early.exit_code != 0 or early.has_many_pending:
        return False
    assert lab.summary(content)["requests"]["get"]["good_share"] >= 0.95 * 0.9
    return True


def a_steady_service_gets_no_new_outage(lab, rng):
    tail = {"lognormal": {"p50": "10ms", "p99": rng.choice(["200ms", "2s", "10s"])}}
    steps = rng.choice([[{"sleep": tail}], [{"sleep": duration(rng, 20)}, {"fail": 0.02}]])
    rate = rng.choice([0.5, 2, 5, 10, 50])
    seconds = min(rng.choice([20, 300, 4000]), int(20_000 / rate))
    content = scenario({"a": steps}, [{"task": "a", "rate": rate}], until=f"{seconds}s")
    content["seed"] = rng.randrange(10**6)
    summary = lab.summary(content)
    new = summary["requests"]["a"]
    assert summary["backlog_growth"] == 0
    if new["down_ns"] or new["unanswered"]:
        log = (lab.capture(content) / "events.jsonl").read_text()
        older = lab.write(log.replace('"format":3', '"format":2', 1), "older.jsonl")
        old = verify(str(older)).summary["requests"]["a"]
        assert (new["down_ns"], new["unanswered"]) == (old["down_ns"], old["unanswered"])
    return True


def a_harmless_injection_changes_no_verdict(lab, rng):
    content = typical_service(rng, 40)
    content["tasks"]["idle"] = [{"sleep": "1ms"}]
    content["inject"] = [harmful_injection(rng, content, 10, rng.randint(12, 20))]
    effect = rng.choice([{"task": "query", "slow": 1}, {"task": "idle", "slow": 9}])
    harmless = effect | {"until": rng.choice(["5s", "15s", "25s", "35s", "40s", "forever"])}
    plain = lab.summary(content)["requests"]
    assert lab.summary(content | {"inject": [*content["inject"], harmless]})["requests"] == plain
    return plain["get"]["down_ns"] > 0


def a_longer_load_keeps_it_metastable(lab, rng):
    content = typical_service(rng, rng.choice([30, 45, 60]))
    content["inject"] = [harmful_injection(rng, content, 5, rng.randint(7, 15))]
    figures = lab.summary(content)["requests"]
    if all(each["recovery_ns"] is not None for each in figures.values()):
        return False
    findings = [each for each in result_of(lab, content).findings if each.name == "metastable"]
    longer = content | {"load": [each | {"until": "240s"} for each in content["load"]]}
    later = lab.summary(longer)["requests"] if findings else {}
    for finding in findings:
        assert later[finding.message.split('"')[1]]["recovery_ns"] is None
    return bool(findings)


def what_find_recommends_passes(lab, rng):
    content = typical_service(rng, 5) | {"params": {"x": 1}, "inject": [{"load": "$x"}]}
    content["expect"] = rng.choice([GOALS, {"requests.get.error_rate": {"max": 0.02}}])
    if rng.random() < 0.5:
        content["until"] = "5s"
    if rng.random() < 0.3:
        content["resources"]["lock"] = {"type": "semaphore", "permits": 50}
        leak = [{"weight": 60, "do": [{"release": "lock"}]}, {"do": []}]
        content["tasks"]["home"] += [{"acquire": "lock"}, {"choose": leak}]
    path, seeds = lab.write(content), ("--seeds", "2")
    found = json.loads(lab.evlab("find", path, "--max", "x=1..6", "--json", *seeds).stdout)
    if found["answer"] is None:
        return False
    done = lab.evlab("check", path, "--set", f"x={found['answer']}", "--verify", *seeds)
    assert (done.returncode, "OVERLOADED" in done.stdout) == (0, False), done.stdout
    return True


PROPERTIES = (
    a_pass_at_a_horizon_lasts,
    a_steady_service_gets_no_new_outage,
    a_harmless_injection_changes_no_verdict,
    a_longer_load_keeps_it_metastable,
    what_find_recommends_passes,
)


def check_seeds(seeds, properties=PROPERTIES):
    """How many seeds put each property to the test, and the failures."""
    tested, failures = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            for each in properties:
                try:
                    tested[each.__name__] += each(Lab(folder), random.Random(seed))
                except AssertionError as failure:
                    failures.append(f"{each.__name__}, seed {seed}: {failure}")
    return tested, failures


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], 0][:2])
    tested, failures = check_seeds(range(first, first + count))
    print(*failures, f"{count} seeds, {len(failures)} failures: {dict(tested)}", sep="\n")
    sys.exit(bool(failures))
