"""Chains of causes name the culprit, and not a bystander."""

import json
import re

import pytest

from cause_property import check_services
from harness import SCENARIOS, executor, scenario, semaphore

# What each file's `about` says went wrong, in the order in which a chain must come to it.
STORIES = {
    ("incidents/health-check-needs-db", "reported"): ["balancer", "health", "db", "inject[0]"],
    ("incidents/hot-retry", "reported"): ["catalog", "inject[0]"],
    ("incidents/membership-storm", "reported"): ["renew", "metadata", "inject[0]", "a loop"],
    ("incidents/migration-lock-queue", "reported"): ["table", "migration", "report"],
    ("incidents/overlapping-cycles", "reported"): ["consumers", "bucket", "load[0]"],
    ("incidents/pool-wait-unbounded", "reported"): ["web", "db", "inject[0]"],
    ("incidents/sticky-streams", "reported"): ["core", "replica 0", "carried", "crashed"],
    ("incidents/fast-failing-replica", "reported"): ["replica", "balancer", "inject[0]"],
    ("retry-storm", "storm"): ["db", "inject[0]", "a loop"],
    ("slow-dependency", "before"): ["web", "buy", "price", "inject[0]"],
    ("lose-a-pod", "unnoticed"): ["replica 0", "inject[0] crashed"],
}


def chains(findings, *names):
    found = (each.because for each in findings if each.name in names and each.because)
    return ["\n".join(link.message for link in each) for each in found]


def why(lab, content):
    """The chain of the first outage."""
    return chains(lab.run(content).result.findings, "outage")[0]


def tells(chain, words):
    rest = chain
    for each in words:
        _, found, rest = rest.partition(each)
        if not found:
            return False
    return True


def loaded(tasks, resources=None, rate=50, within="500ms", on=None, **top):
    kind = next(iter(tasks))
    load = [{"task": kind, "rate": rate, "until": "40s", **({"on": on} if on else {})}]
    return scenario(tasks, load, resources, objectives={kind: {"within": within}}, **top)


def during(**effect):
    return {"start": "20s", "until": "30s", **effect}


@pytest.mark.parametrize(("name", "case"), STORIES)
@pytest.mark.thorough
def test_a_shipped_incident_is_told_as_it_happened(lab, name, case):
    run = lab.run(SCENARIOS / f"{name}.json", case=case)
    told = chains(run.result.findings, "outage", "overload", "amplification")
    assert any(tells(each, STORIES[name, case]) for each in told), told
    for each in run.result.findings:
        assert len(each.because) <= 6 * (1 + sum(link.begins_anew for link in each.because))


@pytest.mark.thorough
def test_every_command_gives_the_chain(lab):
    path = SCENARIOS / "incidents/pool-wait-unbounded.json"
    ran = lab.evlab("run", path, "--case", "reported", "--verify")
    capture = "evlab-out/pool-wait-unbounded/reported"
    checked = lab.evlab("check", path, "--case", "reported", "--seeds", "1")
    for done in (ran, checked, lab.oracle("verify", capture), lab.oracle("explain", capture)):
        assert "because inject[0] made that 100 times slower" in done.stdout
    findings = json.loads(lab.oracle("verify", capture, "--json").stdout)["findings"]
    assert any(each["folded"] for each in findings if each["name"] == "queue_age")


@pytest.mark.thorough
def test_the_harmful_injection_is_told_from_mild_ones():
    ends = check_services(8)
    assert len(ends["harmful"]) == 8, ends


def test_the_step_that_changed_is_blamed_and_not_the_longest(lab):
    tasks = {
        "page": [{"call": "rank"}, {"call": "geo"}],
        "rank": [{"sleep": "300ms"}],
        "geo": [{"sleep": "20ms"}],
    }
    chain = why(lab, loaded(tasks, inject=[during(task="geo", slow=12)]))
    assert tells(chain, ["geo", "inject[0]"])
    assert "rank" not in chain


def test_many_small_steps_add_up(lab):
    tasks = {
        "page": [{"call": "auth"}, {"repeat": 20, "do": [{"call": "query"}]}],
        "auth": [{"sleep": "90ms"}],
        "query": [{"sleep": "5ms"}],
    }
    inject = [during(task="auth", slow=1.5), during(task="query", slow=8)]
    assert tells(why(lab, loaded(tasks, rate=10, inject=inject)), ["query", "inject[1]"])


@pytest.mark.parametrize("query", ["60ms", "600ms"])
def test_a_fallback_leads_to_what_failed_first(lab, query):
    tasks = {
        "get": [{"try": [{"call": "redis"}], "catch": [{"call": "query"}]}],
        "redis": [{"sleep": "1ms"}],
        "query": [{"hold": "db", "do": [{"sleep": query}]}],
    }
    db = semaphore(1 if query == "60ms" else 1000)
    chain = why(lab, loaded(tasks, {"db": db}, inject=[during(task="redis", fail=1)]))
    assert tells(chain, ["query", "fell back", "inject[0]"])


def test_slow_misses_lead_to_the_flush(lab):
    tasks = {"get": [{"lookup": "redis", "miss": [{"sleep": "800ms"}]}]}
    cache = {"redis": {"type": "cache", "keys": 500}}
    chain = why(lab, loaded(tasks, cache, inject=[{"flush": "redis", "start": "20s"}]))
    assert tells(chain, ["redis", "inject[0] flushed"])


@pytest.mark.thorough
def test_more_calls_a_request_are_not_laid_on_the_load(lab):
    rounds = {"phases": [["0s", 1], ["20s", 8]]}
    tasks = {
        "page": [{"repeat": rounds, "do": [{"call": "query"}]}],
        "query": [{"hold": "db", "do": [{"sleep": "10ms"}]}],
    }
    chain = why(lab, loaded(tasks, {"db": semaphore(2)}, inject=[during(load=1.2)]))
    assert tells(chain, ["db", "`phases` of tasks.page[0]"])


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_constant_rate_is_never_said_to_have_risen(lab, seed):
    content = loaded({"a": [{"sleep": "30ms"}]}, {"p": executor(2)}, 80, on="p", seed=seed)
    chain = why(lab, content)
    assert "could be served" in chain
    assert "before" not in chain


def test_a_fault_that_came_later_is_no_trigger(lab):
    rate = {"phases": [["0s", 10], ["5s", 100]]}
    tasks, pool = {"a": [{"sleep": "30ms"}]}, {"p": executor(2, queue=50)}
    inject = [{"task": "a", "slow": 1.5, "start": "15s", "until": "17s"}]
    run = lab.run(loaded(tasks, pool, rate, on="p", inject=inject))
    assert "metastable" not in run.warnings
    assert "inject" not in chains(run.result.findings, "outage")[0]


def test_two_bad_replicas_are_both_named(lab):
    inject = [during(task="a", fail=1, replica=each) for each in (1, 3)]
    services = {"s": {"replicas": 5}}
    run = lab.run(loaded({"a": [{"sleep": "5ms"}]}, on="s", services=services, inject=inject))
    [chain] = chains(run.result.findings, "outage")
    assert "replica 1" in chain
    assert "replica 3" in chain
    odd = [each.message[:9] for each in run.result.findings if each.name == "odd_replica"]
    assert sorted(odd) == ["replica 1", "replica 3"]


def test_a_slow_replica_is_named_though_it_fails_nothing(lab):
    content = scenario(
        {"a": [{"sleep": "40ms"}]},
        [{"task": "a", "on": "api", "rate": 100, "until": "20s"}],
        services={"api": {"replicas": 60}},
        inject=[{"task": "a", "replica": 55, "slow": 30}],
    )
    said = 'replica 55 of "api" typically took 1.2 s over a task, and a typical other 40 ms'
    capture = lab.capture(content)
    assert said in lab.oracle("verify", capture).stdout
    lab.oracle("report", capture, "-o", "r.html")
    assert '</thead>\n<tr><th scope="row">replica 55<' in (lab.folder / "r.html").read_text()


def test_a_source_may_start_at_a_drawn_time(lab):
    load = [
        {"task": "a", "on": "p", "rate": 50, "until": "30s", "start": {"uniform": ["0s", "1ms"]}},
        {"task": "a", "on": "p", "rate": 100, "start": "15s", "until": "30s"},
    ]
    content = scenario(
        {"a": [{"sleep": "10ms"}]}, load, {"p": executor()}, objectives={"a": {"within": "500ms"}}
    )
    [chain] = chains(lab.run(content).result.findings, "outage")
    assert "load[1]" in chain


def explained(lab, content, task):
    return lab.oracle("explain", lab.capture(content), "--task", task).stdout


def test_explain_names_the_head_of_a_fair_line(lab):
    tasks = {
        "read": [{"hold": "table", "do": [{"sleep": "1s"}]}],
        "alter": [{"hold": "table", "count": 10, "do": []}],
    }
    load = [
        {"task": kind, "count": 1, "start": f"{at}ms"}
        for at, kind in enumerate(["read", "alter", "read"])
    ]
    assert "behind alter #1" in explained(lab, scenario(tasks, load, {"table": semaphore(10)}), 2)


def test_explain_says_that_a_core_was_short(lab):
    content = scenario({"a": [{"compute": "10ms"}]}, [{"task": "a", "count": 4}], cores=1)
    assert "short of a core: with one to itself, that takes 10 ms" in explained(lab, content, 0)


def test_explain_says_why_there_was_no_replica_and_what_a_probe_is(lab):
    services = {"s": {"probe": {"task": "health", "every": "1s", "failures": 1}}}
    load = [{"task": "a", "on": "s", "count": 1, "start": "2500ms"}]
    content = scenario({"a": [], "health": [{"fail": 1}]}, load, services=services)
    [request] = lab.run(content).tasks("submitted", kind="a")
    assert tells(explained(lab, content, request), ["had none", "unready", "readiness probes"])
    assert "from services.s.probe" in explained(lab, content, 0)


def test_a_redelivery_is_laid_on_the_visibility_and_not_on_the_queue(lab):
    tasks = {"m": [{"deliver": "h", "on": "c", "visibility": "1s"}], "h": [{"sleep": "2500ms"}]}
    run = lab.run(loaded(tasks, {"c": executor(4)}, rate=1))
    [chain] = chains(run.result.findings, "amplification")
    assert tells(chain, ["visibility", "2.5 s"])
    assert "queued" not in chain


@pytest.mark.thorough
def test_an_overload_is_laid_on_what_keeps_it_up_after_the_trigger(lab):
    # Calls of 4 s take all 400 threads. Their backlog then sends 240 queries at once to a
    # database that serves about 100 a second with so many, while 200 come.
    content = json.loads((SCENARIOS / "templates/checkout.json").read_text())
    content["params"] |= {"connections": 30, "bulkhead": 50, "attempts": 3}
    # The later half of the load must begin after the fault, which ends at 30 s.
    content["load"] = [each | {"until": "70s"} for each in content["load"]]
    findings = lab.run(content).result.findings
    assert "inject[0]" in chains(findings, "outage")[0]
    (overload,) = chains(findings, "overload")
    assert tells(overload, ["tomcat", "postgres", "shrunk"])
    assert "inject[0]" not in overload


@pytest.mark.thorough
def test_a_start_up_is_timed_though_others_leave_the_balancer_meanwhile(lab):
    content = json.loads((SCENARIOS / "templates/kubernetes.json").read_text())
    content["tasks"]["boot"] = [{"sleep": "45s"}]
    content["load"][0] |= {
        "rate": {"ramp": [["0s", 60], ["30s", 60], ["60s", 220]]},
        "until": "150s",
    }
    chain = why(lab, content | {"inject": []})
    assert "new replicas took about 45 s to start" in chain
    assert len(set(chain.splitlines())) == len(chain.splitlines())


def test_steady_work_is_told_by_its_mean_and_not_by_one_long_sample(lab):
    content = loaded(
        {"a": [{"sleep": {"uniform": ["100ms", "900ms"]}}]}, {"p": executor(20)}, on="p"
    )
    content["objectives"]["a"]["within"] = "2s"
    assert 450 <= int(re.search(r"needs (\d+) ms on average", why(lab, content))[1]) <= 550


@pytest.mark.thorough
def test_a_crowd_of_over_ten_thousand_is_told_as_a_small_one_is(lab):
    tasks = {"a": [{"hold": "db", "do": [{"sleep": "20ms"}]}]}
    inject = [{"task": "a", "slow": 100, "start": "2s", "until": "30s"}]
    chain = why(lab, loaded(tasks, {"db": semaphore(20)}, rate=600, inject=inject))
    assert tells(chain, ['"db"', "(sleep), which needs 2 s", "inject[0]"])


def test_a_load_that_was_always_too_much_is_blamed_once_a_mild_fault_is_over(lab):
    # 120 a second of 110 ms need 13.2 workers.
    tasks = {"a": [{"sleep": "100ms"}, {"call": "log"}], "log": [{"sleep": "10ms"}]}
    inject = [{"task": "log", "slow": 3, "start": "2s", "until": "7s"}]
    content = loaded(tasks, {"p": executor(10)}, rate=120, within="1s", on="p", inject=inject)
    told = chains(lab.run(content).result.findings, "outage", "overload")
    assert [tells(each, ["tasks.a[0]", "load[0]"]) for each in told] == [True, True]


def test_a_rise_after_a_fault_is_blamed_for_the_overload_that_follows(lab):
    # Ten workers serve 100 a second.
    inject = [{"task": "a", "slow": 3, "start": "4s", "until": "12s"}]
    rate = {"phases": [["0s", 70], ["14s", 140]]}
    content = loaded({"a": [{"sleep": "100ms"}]}, {"p": executor(10)}, rate, on="p", inject=inject)
    outage, overload = chains(lab.run(content).result.findings, "outage", "overload")
    assert "inject[0]" in outage
    assert "inject[0]" not in overload
    assert "load[0]" in overload
