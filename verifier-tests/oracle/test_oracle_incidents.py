"""The chains of known incidents say what a reader needs to hear, and nothing that is false."""

import json
import os
import re

import pytest
from test_oracle_causes import chains, loaded, tells

from harness import ROOT, SCENARIOS, executor, scenario, semaphore

INCIDENTS = ROOT / "verifier-tests" / "incidents"

# What the chain of each one's last outage finding must come to, in this order.
STORIES = {
    "all-endpoints-ejected": ["(4 ejected)", "ejection for 60 s", "inject[0]"],
    "autoscaler-scales-in": ["from 6 replicas to 2", "autoscaler", "inject[0]", "only 2 of the 6"],
    "blocking-token-lock": ['"runtime"', "deadlock", '"lock"'],
    "cancel-while-connecting": ['"pool"', "inject[1]", "when that was over", "had leaked"],
    "cause-boot": ['"boot" failed', "inject[0] began a deploy"],
    "cause-gate": ['"ready"', "shut until 20 s", '"opener"'],
    "cause-nested": ["inject[0]", '"inner" made 3.0', '"outer" 3.0', 'about 9 "q"', "a loop"],
    "cause-signal": ['"items"', '"prod"', "inject[0]"],
    "deadline-blames-last-call": ["deadline", 'waited for "pool"', "inject[0]"],
    "generation-not-aborted": ["inject[0]", "when that was over", "nobody was waiting for 100%"],
    "login-storm": ["inject[0]", "when that was over", '"login"', "a loop"],
    "probe-never-ends": ["half open", '"provider"', "never ends"],
    "shared-load-cancelled": ["shared a load", '"branch" ran out of its deadline', "inject[0]"],
    "slow-thread-injection": ["one worker every 500 ms", '40 "request" at once', "a loop"],
    "throttled-to-dead-letters": ["their 3 attempts", "no room", '8 "message" at once'],
    "ttl-lockstep": ["inject[0] flushed", "in the outage from 45 s", "expired together"],
}
NEVER_SAID = {
    "autoscaler-scales-in": "start-up",
    "blocking-token-lock": '"refresh"',
    "cause-gate": "load[0]",
    "deadline-blames-last-call": '"origin"',
    "generation-not-aborted": "load[0]",
    "shared-load-cancelled": '"check" timed out',
    "throttled-to-dead-letters": "load[0]",
}
QUICK = (
    *("blocking-token-lock", "cause-boot", "cause-gate", "cause-signal"),
    *("generation-not-aborted", "probe-never-ends", "throttled-to-dead-letters"),
)


def outages(lab, name, case=None):
    path = INCIDENTS / f"{name}.json"
    case = case or ("broken" if "cases" in json.loads(path.read_text()) else "default")
    return chains(lab.run(path, case=case).result.findings, "outage")


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.thorough) for n in STORIES]
)
def test_an_incident_is_told_as_it_happened(lab, name):
    chain = outages(lab, name)[-1]
    assert tells(chain, STORIES[name]), chain
    if name in NEVER_SAID:
        assert NEVER_SAID[name] not in chain


def test_a_few_long_waits_are_no_outage_and_have_no_chain(lab):
    assert outages(lab, "prefetch-behind-long-task") == []


def test_work_that_is_interrupted_is_not_said_to_be_abandoned(lab):
    assert "nobody was waiting" not in outages(lab, "generation-not-aborted", "fixed")[0]


@pytest.mark.thorough
def test_a_storm_of_retries_is_laid_on_the_failures_that_began_it(lab):
    content = json.loads((SCENARIOS / "retry-storm.json").read_text())
    content["inject"] = [{"task": "query", "fail": 1, "start": "10s", "until": "13s"}]
    content["load"][0]["until"] = "20s"
    [chain] = chains(lab.run(content, case="storm").result.findings, "outage")
    assert tells(chain, ["inject[0] failed", "when that was over", "a loop"]), chain
    assert "load[0]" not in chain


def test_slowed_work_is_told_by_its_mean_in_the_log(lab):
    inject = [{"task": "a", "slow": 10, "start": "20s", "until": "30s"}]
    content = loaded({"a": [{"sleep": {"exp": "60ms"}}]}, rate=20, inject=inject)
    run = lab.run(content)
    slowed = [e for e in run.log if e["ev"] == "sleep" and 20e9 <= e["t"] < 30e9]
    mean_ms = sum(each["until"] - each["t"] for each in slowed) / len(slowed) / 1e6
    said = re.search(r"needs (\d+) ms on average", chains(run.result.findings, "outage")[0])
    assert int(said[1]) == pytest.approx(mean_ms, abs=5)


def test_a_load_within_capacity_is_not_blamed_for_refusals(lab):
    # Four workers serve 80 a second, but with no queue they refuse some of 50.
    content = loaded({"a": [{"sleep": {"exp": "50ms"}}]}, {"p": executor(4, queue=0)}, on="p")
    [chain] = chains(lab.run(content).result.findings, "outage")
    assert "load[0]" not in chain


@pytest.mark.thorough
def test_a_chain_does_not_follow_the_order_of_a_set(lab):
    capture = lab.capture(INCIDENTS / "cause-nested.json")
    salted = ({**os.environ, "PYTHONHASHSEED": str(salt)} for salt in range(6))
    (told,) = {lab.oracle("verify", capture, env=env).stdout for env in salted}
    assert '"inner" made 3.0' in told


def test_a_burst_that_runs_out_is_not_laid_on_a_little_more_load(lab):
    content = scenario(
        {"a": [{"take": "api", "timeout": "0s"}]},
        [{"task": "a", "rate": 30, "until": "40s"}],
        {"api": {"type": "rate_limiter", "rate": 10, "burst": 600}},
        inject=[{"load": 1.2, "start": "25s", "until": "35s"}],
    )
    (chain,) = chains(lab.run(content).result.findings, "outage")
    assert "load[0] sent" in chain
    assert "inject[0]" not in chain


def test_a_step_in_the_load_is_told_at_its_own_rate_with_the_fleet_that_met_it(lab):
    rate = {"phases": [["0s", 40], ["20s", 5], ["70s", 40]]}
    scaling = {"min": 1, "max": 4, "target": 0.7, "down_after": "15s"}
    api = {"replicas": 4, "cores": 1, "startup": {"task": "boot"}, "autoscale": scaling}
    content = scenario(
        {"a": [{"compute": "60ms"}], "boot": [{"sleep": "20s"}]},
        [{"task": "a", "on": "web", "rate": rate, "until": "90s"}],
        services={"api": api | {"resources": {"web": executor(10, queue=10)}}},
        objectives={"a": {"within": "1s"}},
    )
    (chain,) = chains(lab.run(content).result.findings, "outage")
    assert "1 of its earlier 4 replicas" in chain
    assert float(re.search(r"sent ([\d.]+)", chain)[1]) == pytest.approx(40, rel=0.3)


def test_a_job_that_takes_part_of_a_pool_is_named_beside_the_steady_load(lab):
    content = scenario(
        {
            "a": [{"hold": "db", "do": [{"sleep": "200ms"}]}],
            "cron": [{"hold": "db", "do": [{"sleep": "20s"}]}],
        },
        [
            {"task": "a", "rate": 40, "arrivals": "even", "until": "40s"},
            {"task": "cron", "count": 4, "every": "100ms", "start": "10s"},
        ],
        {"db": semaphore(10)},
        objectives={"a": {"within": "1s"}},
    )
    assert '"cron"' in chains(lab.run(content).result.findings, "outage")[0]
