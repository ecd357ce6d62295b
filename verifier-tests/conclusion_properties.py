"""What must hold of the conclusions that are drawn from any service.

python3 verifier-tests/conclusion_properties.py N [FIRST]    # N seeds, from FIRST or 0
"""

import copy
import json
import random
import sys
import tempfile
from collections import Counter

import which_build  # noqa: F401

# isort: split

from evlab_oracle.verify import verify
from harness import SECOND, Lab
from typical_services import harmful_injection, typical_service

GOALS = {"requests.get.error_rate": {"max": 0.02}, "requests.get.good_share": {"min": 0.95}}


def result_of(lab, content):
    result = verify(str(lab.capture(content)))
    assert result.verdict == "valid", result.violations
    return result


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


def study(lab, command, content, *options, seeds=2):
    path = lab.write(content)
    done = lab.evlab(command, path, "--json", "--no-verify", "--jobs=1", "--seeds", seeds, *options)
    assert done.returncode in (0, 3, 4), done.stderr
    return done.returncode, json.loads(done.stdout)


def lengthened(content, times):
    load = [each | {"until": f"{times * int(each['until'][:-1])}s"} for each in content["load"]]
    return content | {"load": load}


def a_harmless_injection_changes_no_answer(lab, rng):
    content = typical_service(rng, 40) | {"params": {"x": 1}}
    content["tasks"]["idle"] = [{"sleep": "1ms"}]
    content["inject"] = [{"load": "$x"}]
    for start in rng.sample([5, 22], rng.choice([0, 1, 1, 1, 2])):
        content["inject"].append(harmful_injection(rng, content, start, start + rng.randint(2, 8)))
    bound = {"max": f"{rng.choice([0, 2, 5, 10, 20])}s"}
    content["expect"] = {"requests.get.recovery_ns": bound, "backlog_growth": 0}
    start = rng.randint(0, 35)
    until = rng.choice([f"{rng.randint(start + 1, 41)}s"] * 4 + ["forever"])
    harmless = {"task": "idle", "slow": 9, "start": f"{start}s", "until": until}
    both = content, content | {"inject": [*content["inject"], harmless]}
    load = f"x={rng.choice([1, 1, 1, 3])}"
    plain, beside = (study(lab, "check", each, "--set", load) for each in both)
    assert plain[0] == beside[0], "the verdict"
    if rng.random() < 0.2:
        found = [study(lab, "find", each, "--max", "x=1..3")[1]["answer"] for each in both]
        assert found[0] == found[1], "the recommendation"
    return plain[1]["requests"]["get"]["down_ns"]["max"] > 0


def what_find_recommends_passes_and_keeps_up(lab, rng):
    content = typical_service(rng, 8) | {"params": {"x": 1}, "inject": [{"load": "$x"}]}
    timed = {"requests.get.response_ns.p99": {"max": content["objectives"]["get"]["within"]}}
    content["expect"] = rng.choice([GOALS, timed, {"requests.get.error_rate": {"max": 0.02}}])
    answer = study(lab, "find", content, "--max", "x=1..6", seeds=3)[1]["answer"]
    if answer is None:
        return False
    content["params"]["x"] = answer
    code, short = study(lab, "check", content, seeds=3)
    assert code == 0, "check"
    longer = lengthened(content, 10) | {"expect": {"backlog_growth": 0}}
    code, long = study(lab, "check", longer, seeds=3)
    assert code == 0, "the longer load"
    before, after = (each["requests"]["get"]["good_share"] for each in (short, long))
    assert after["max"] >= before["min"] - 0.05, "the good share"
    return True


def what_lasts_lasts_and_what_comes_back_does(lab, rng):
    content = typical_service(rng, rng.choice([20, 30]))
    content["inject"] = [harmful_injection(rng, content, 5, rng.randint(7, 15))]
    followed = study(lab, "check", content, seeds=1)[1]["longer"]
    said = {each["kind"]: each["course"] for each in followed}
    if not {"lasts", "comes_back"} & set(said.values()):
        return False
    later = lab.summary(lengthened(content, 30))["requests"]
    for kind, course in said.items():
        if course == "lasts":
            assert later[kind]["recovery_ns"] is None, f"{kind} came back"
        if course == "comes_back":
            assert later[kind]["down_ns"] < 300 * SECOND, f"{kind} stayed down"
    return True


def the_gate_passes_no_worse_and_nothing_else(lab, rng):
    old = typical_service(rng, 10)
    old["tasks"]["get"].append({"fail": 0.01})
    if rng.random() < 0.5:
        old["inject"] = [harmful_injection(rng, old, 2, 5)]
    path = lab.write(old, "old.json")

    def verdict(new):
        return study(lab, "check", new, "--against", path, seeds=5)[0]

    def failing(share):
        new = copy.deepcopy(old)
        new["tasks"]["get"][-1]["fail"] = share
        return new

    doubled = copy.deepcopy(old)
    for kind in ("query", "render"):
        doubled["tasks"][kind] *= 2
    erring = copy.deepcopy(old)
    erring["tasks"]["home"].append({"fail": 0.04})  # an outage may hide half of these
    assert verdict(old) == 0, "itself"
    assert verdict(failing(0)) == 0, "fewer errors"
    assert verdict(doubled) != 0, "doubled work"
    assert verdict(erring) != 0, "more errors"
    return True


def grades(lab, content, only):
    options = ["--json", "--no-verify", "--jobs=1", "--seeds=1", "--for=10s", "--only", only]
    lines = lab.evlab("chaos", lab.write(content), *options).stdout.splitlines()
    return {line["fault"]: line for line in map(json.loads, lines)}


def a_grade_holds_beside_an_idle_injection_over_like_kinds_and_for_longer(lab, rng):
    content = typical_service(rng, 20)
    name = rng.choice(["slow query", "fail query", "delay query"])
    if not (line := grades(lab, content, name).get(name)):
        return False
    idle = copy.deepcopy(content) | {"inject": [{"task": "idle", "slow": 9, "start": "3s"}]}
    idle["tasks"]["idle"] = [{"sleep": "1ms"}]
    assert grades(lab, idle, name)[name]["grade"] == line["grade"], "the idle injection"

    spread = copy.deepcopy(content)
    source = spread["load"].pop(0)
    for kind in ("get", "get-2", "get-3", "get-4"):
        spread["tasks"][kind] = [{"call": "work"}]
        spread["load"].append(source | {"task": kind, "rate": source["rate"] / 4})
        spread["objectives"][kind] = content["objectives"]["get"]
    spread["tasks"]["work"] = content["tasks"]["get"]
    if line["lost_share"] > 0.05 and (other := grades(lab, spread, name).get(name)):
        assert other["grade"] != "survived", "four like kinds"

    if line["grade"] != "undecided":
        seconds = 3 * line["load_until_ns"] // SECOND
        longer = lengthened(content, -(-seconds // 20)) | {"inject": [line["inject"]]}
        later = lab.summary(longer | {"until": f"{seconds}s", "limits": {"events": "unlimited"}})
        is_down = any(each["recovery_ns"] is None for each in later["requests"].values())
        stays = is_down or later["backlog_growth"] > 0 or later["status"] == "watchdog"
        assert stays == (line["grade"] == "lasts") or line["recovery_ns"] is None, "for longer"
        assert stays or line["grade"] != "lasts", "it came back"
    return True


PROPERTIES = (
    a_pass_at_a_horizon_lasts,
    a_harmless_injection_changes_no_answer,
    what_find_recommends_passes_and_keeps_up,
    what_lasts_lasts_and_what_comes_back_does,
    the_gate_passes_no_worse_and_nothing_else,
    a_grade_holds_beside_an_idle_injection_over_like_kinds_and_for_longer,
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
