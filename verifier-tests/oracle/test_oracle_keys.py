"""Keys, orders, delays, bursts, zones and quotas: their figures, findings, chains and views."""

import json

import pytest
from forged_faults import busy, crash_loop, restarting, throttled, zone_loss
from forged_keys import HOLD, locking, queueing, tenants, waiting
from forged_services import fleet
from oracle_kit import all_findings, findings, jobs, observed, record, run_oracle, sleep

from evlab_oracle.terminal import render
from harness import MS, executor, semaphore


def tasks_of(capture, name):
    return [event["task"] for event in capture.all(name)]


@pytest.mark.parametrize(
    ("order", "served"), [("priority", [0, 4, 1, 2, 3]), ("turns", [0, 1, 4, 2, 3])]
)
def test_the_order_of_a_queue(order, served):
    assert tasks_of(queueing(order), "started") == served
    assert tasks_of(waiting(order), "acquired") == served


@pytest.mark.parametrize("order", ["priority", "turns"])
def test_the_newest_of_the_crowd_is_the_victim(order):
    assert tasks_of(queueing(order, queue=3), "rejected") == [3]


def test_copies_add_up_and_a_peak_is_that_of_one():
    figures = locking().verify().summary["resources"]["lock"]
    assert (figures["acquired"], figures["peak_active"], figures["busy_share"]) == (2, 1, None)


def test_busy_share_counts_from_the_first_request_to_the_last():
    summary = busy().verify().summary
    assert summary["cores"]["busy_share"] == 20 / 80
    assert summary["resources"]["pool"]["busy_share"] == 20 / 160


def test_a_service_is_busy_by_the_replicas_that_are_ready():
    # Jobs compute from 0 and 10 ms. Of two replicas, one is down from 12 ms to the last job at 20.
    crash = {"crash": "s", "replica": 0, "start": "12ms"}
    capture = fleet([{"compute": "7ms"}], 3, None, {"every": "10ms"}, {"inject": [crash]}, cores=1)
    summary = capture.verify().summary
    assert summary["services"]["s"]["busy_share"] == 14 / 32
    assert summary["resources"]["web"]["busy_share"] == 14 / 32


def test_pauses_begin_afresh_after_ten_minutes():
    probe = {"task": "bad", "every": "10min", "failures": 1, "restart": {}}
    capture = fleet([], 2, {"bad": [{"fail": True}]}, {"every": "35min"}, replicas=1, probe=probe)
    assert [event["t"] // MS for event in capture.all("restarted")] == [
        600_000,
        1_200_000,
        1_800_000,
    ]


def test_a_slow_start_begins_with_a_tenth_of_the_weight():
    # Replica 0 gains a tenth at each choice from 7 ms on, and leads at the sixth.
    sent = restarting(slow_start="1s").all("submitted", replica=0)
    assert [event["t"] // MS for event in sent] == [0, 2, 4, 6, 12]


def test_core_ns_bills_each_replica_its_size():
    assert fleet([sleep(10)], 2, cores="250m").verify().summary["core_ns"] == 5 * MS


def test_a_quota_throttles_until_the_next_period():
    assert throttled().first("completed")["t"] == 22 * MS


def test_pauses_double_up_to_their_cap():
    capture = crash_loop({"base": "2ms", "cap": "5ms"})
    pairs = zip(capture.all("crashed"), capture.all("restarted"), strict=False)
    assert [(up["t"] - down["t"]) // MS for down, up in pairs][:5] == [0, 2, 4, 5, 5]


def test_a_zone_holds_every_nth_replica():
    assert [event["replica"] for event in zone_loss().all("crashed")] == [1, 3]


def test_a_down_replica_gets_tasks_until_it_is_noticed():
    assert [event["t"] for event in restarting(notice="2ms").all("failed")] == [2 * MS]


def test_an_observed_log_has_the_figures_that_it_can_tell():
    rows = [
        ("submitted", 0, {"kind": "job", "res": "pool"}),
        ("started", 0),
        ("work_exited", 0),
        ("completed", 0),
        ("submitted", 1, {"kind": "job", "res": "pool"}),
    ]
    summary = observed({"pool": executor(1)}, *rows, status=None).verify().summary
    assert summary["resources"]["pool"]["busy_share"] == 1 / 4
    assert summary["all_requests"]["offered"] == 2
    assert summary["core_ns"] is None


def test_a_goal_on_all_requests_is_undecided_while_most_are_pending():
    capture = record(jobs([sleep(10)], 2, until="5ms", objectives={"job": {"within": "1s"}}))
    capture.header["scenario"]["expect"] = {"all_requests.error_rate": {"max": 0.1}}
    assert capture.verify().expectations[-1].undecided


def test_caveats_follow_the_headline_as_safe_text():
    capture = record(jobs([]))
    capture.header["scenario"]["caveats"] = {"gc": "No\x1b pauses"}
    result = capture.verify()
    assert result.verdict == "valid"
    assert render(result).splitlines()[1] == "  caveat (gc): No\\x1b pauses"


def test_a_deadlock_on_one_copy_leaves_the_other_keys_out():
    tasks = {"stuck": [{"hold": "lock", "do": HOLD}], "job": [{"hold": "lock", "do": [sleep(90)]}]}
    sources = {"task": "stuck", "key": 3}, {"key": 4, "count": 2}
    capture = tenants([], {"lock": semaphore(1, per="key")}, *sources, tasks=tasks, until="50ms")
    deadlock = findings(capture.verify())["deadlock"]
    assert deadlock.tasks == [0]
    assert any("lock#3" in node.name for node in deadlock.cycle)


def test_a_deadlock_is_not_dated_by_a_later_one_on_another_key():
    tasks = {"job": [{"hold": "lock", "do": HOLD}]}
    sources = {"key": 3, "start": "5ms"}, {"key": 4, "start": "30ms"}
    capture = tenants([], {"lock": semaphore(1, per="key")}, *sources, tasks=tasks, until="50ms")
    deadlock = findings(capture.verify())["deadlock"]
    assert (deadlock.tasks, deadlock.time_ns) == ([0, 1], 5 * MS)


def test_a_waiter_starved_by_priority_is_no_deadlock():
    sources = {"clients": 2, "count": "unlimited", "priority": 1}, {"start": "1ms"}
    capture = tenants(HOLD, {"lock": semaphore(1, order="priority")}, *sources, until="95ms")
    assert findings(capture.verify()) == {}


def test_a_delay_without_end_strands_its_task():
    capture = record(jobs([], inject=[{"task": "job", "delay": "forever"}]))
    assert findings(capture.verify())["stranded"].tasks == [0]


def test_leaks_of_many_keys_are_one_group():
    source = {"count": 50, "key": {"of": 10**6}}
    capture = tenants([{"acquire": "lock"}], {"lock": semaphore(1, per="key")}, source)
    assert [group.count for group in findings(capture.verify())["permit_leak"].groups] == [50]


def troubled(steps, source=None, **top):
    """A hundred jobs a second for 12 s, each of which is good within 50 ms."""
    load = [{"task": "job", "rate": 100, "arrivals": "even", "until": "12s", **(source or {})}]
    objectives = {"job": {"within": "50ms"}}
    return record({"tasks": {"job": steps}, "load": load, "objectives": objectives, **top})


SPAN = {"start": "3s", "until": "8s"}
CHAINS = {
    "key 0 had": lambda: troubled(
        [{"hold": "lock", "do": [sleep(15)]}],
        {"key": {"of": 1000, "skew": 3}},
        resources={"lock": semaphore(1, per="key")},
    ),
    "of that replica's tasks": lambda: troubled(
        [sleep(15)],
        {"key": {"of": 1000, "skew": 3}, "on": "web"},
        services={"s": {"replicas": 4, "balance": "by_key", "resources": {"web": executor(1)}}},
    ),
    'delayed "job" by 1 s': lambda: troubled([], inject=[{"task": "job", "delay": "1s", **SPAN}]),
    "a burst of 300": lambda: troubled(
        [sleep(6)],
        {"on": "pool"},
        resources={"pool": executor(1)},
        inject=[{"burst": "job", "count": 300, "start": "3s"}],
    ),
    "took down zone 1": lambda: troubled(
        [],
        {"on": "s"},
        services={"s": {"replicas": 2}},
        zones=2,
        inject=[{"crash": "*", "zone": 1, **SPAN}],
    ),
    "throttled": lambda: troubled([{"compute": "3ms"}], cores={"quota": 0.28}),
}


@pytest.mark.parametrize("words", CHAINS)
def test_a_chain_tells_it(words):
    chain = all_findings(CHAINS[words]().verify())["outage"].because
    assert words in " ".join(link.message for link in chain)


def test_views_group_the_copies_under_their_resource(tmp_path):
    source = {"count": 200, "key": {"of": 100}}
    lock, caveats = {"lock": semaphore(1, per="key")}, {"gc": "No pauses"}
    folder = tenants(HOLD, lock, source, caveats=caveats).write(tmp_path / "capture")
    assert "lock#" not in run_oracle("explain", folder, "--at", "5ms").stdout
    run_oracle("trace", folder, "-o", tmp_path / "trace.json", check=True)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["name"] for event in events if event["ph"] == "C"} == {"lock"}
    for name in ("report.md", "report.html"):
        run_oracle("report", folder, "-o", tmp_path / name, check=True)
        assert "No pauses" in (tmp_path / name).read_text()


LIMITERS = [{"rate": 50}, {"permits": 1, "period": "20ms"}]


@pytest.mark.parametrize("limiter", LIMITERS, ids=["bucket", "periods"])
def test_copies_that_are_as_new_are_dropped_and_still_counted(limiter):
    resources = {
        "lock": semaphore(1, per="key"),
        "api": {"type": "rate_limiter", "per": "key", **limiter},
    }
    source = {"count": 1500, "every": "1ms", "key": {"of": 10**6, "skew": 1.1}}
    capture, folds = tenants([{"take": "api", "timeout": "30ms"}, *HOLD], resources, source), []
    result = capture.verify(on_accounts=folds.append)
    assert result.verdict == "valid"
    assert len({event["key"] for event in capture.all("submitted")}) > 500
    assert len(folds[0].key_copies) < 300
