"""The figures and findings of services."""

import pytest
from forged_services import acquiring, ejecting, fleet, holding, probing
from oracle_kit import burst, findings, record, sleep

from harness import GATE, MS, executor, semaphore

NESTED = [sleep(1), {"call": "ping", "on": "web"}]
TICKS = {"task": "ping", "every": "1s"}


def test_counts_add_up_over_replicas_and_a_peak_is_the_highest_in_one():
    summary = fleet([sleep(10), {"snapshot": "x"}], 5, top={"until": "10ms"}).verify().summary
    web = summary["resources"]["web"]
    assert (web["peak_active"], web["peak_queued"], web["wait_ns"]["mean"]) == (1, 2, 5 * MS)
    assert summary["snapshots"]["end"]["web"] == {"active": 2, "queued": 1}
    replicas = [{"offered": 3, "ok": 1}, {"offered": 2, "ok": 1}]
    assert summary["services"]["s"] == {
        "ejections": 0,
        "crashes": 0,
        "replicas": replicas,
        "replica_ns": 20 * MS,
        "peak_replicas": 2,
        "least_ready": 2,
        "unready": 0,
        "old_replicas": 0,
        "history": [[0, 0, 2, 0]],
    }


@pytest.mark.parametrize("original", [holding, acquiring])
def test_a_crash_conserves_shared_permits(original):
    result = original().verify()
    assert result.summary["requests"]["job"]["causes"]["crashed"] == 2
    assert result.summary["resources"]["db"]["released"] == 3
    assert findings(result) == {}


def test_an_ejected_replica_gets_nothing_until_it_is_back():
    capture = ejecting()
    assert [e["t"] // MS for e in capture.all("submitted", replica=0)] == [0, 2, 7, 9]
    assert capture.verify().summary["services"]["s"]["ejections"] == 2


def test_a_liveness_probe_that_queues_with_the_traffic_kills_busy_replicas():
    summary = probing(restart="1ms").verify().summary
    assert (summary["services"]["s"]["crashes"], summary["duration_ns"]) == (2, 5 * MS)


@pytest.mark.parametrize("ties", [(), ("--ties", "shuffle")])
def test_a_turn_may_open_with_an_ejection(ties):
    scenario = {
        "services": {"s": {"replicas": 5, "eject": {"failures": 1}}},
        "tasks": {
            "job": [{"deadline": "1ms", "propagate": False, "do": [{"call": "work", "on": "s"}]}],
            "work": [sleep(9)],
        },
        "load": [burst("job", 4)],
    }
    capture = record(scenario, *ties)
    assert capture.verify().summary["services"]["s"]["ejections"] == 4
    del capture.events[capture.index(capture.first("ejected")) + 1 :]
    result = capture.bare().verify()
    assert (result.verdict, findings(result).keys() - {"wasted_work"}) == ("unknown", {"ejection"})


def test_a_callers_timeout_counts_even_if_the_task_then_completes():
    steps = [{"call": "work", "on": "s", "timeout": "1ms"}]
    source, tasks = {"on": None, "every": "5ms"}, {"work": [sleep(2)]}
    capture = fleet(steps, 3, tasks, source, eject={"failures": 2})
    assert [(e["t"], e["replica"]) for e in capture.all("ejected")] == [(11 * MS, 0)]


def one_replica_hangs(steps=NESTED, resources=None, inject=(), **service):
    """Job 0 hangs on replica 0, while traffic flows on replica 1 up to a horizon."""
    resources = {"web": executor(1), **(resources or {})}
    scenario = {
        "services": {
            "s": {"replicas": 2, "balance": "least_requests", "resources": resources, **service}
        },
        "tasks": {
            "job": steps,
            "ping": [],
            "opener": [sleep(900), {"open": "go"}] if "go" in resources else [],
        },
        "load": [burst("job", on="web"), {"task": "opener", "on": "web", "every": "1s"}],
        "inject": list(inject),
        "until": "3500ms",
    }
    return findings(record(scenario).verify())


def test_a_deadlock_in_one_replica_is_found_while_another_serves():
    deadlock = one_replica_hangs()["deadlock"]
    assert 'the one worker of "web@0" waits for tasks queued on "web@0"' in deadlock.message


def test_a_gate_in_another_replica_frees_nobody():
    found = one_replica_hangs([{"await": "go"}], {"go": GATE})
    assert 'worker of "web@0"' in found["deadlock"].groups[0].doing


@pytest.mark.parametrize(
    ("help", "finding"),
    [
        ({"inject": [{"crash": "s", "start": "1h"}]}, "stalled"),
        ({"inject": [{"crash": "s", "start": "1h", "replica": 1}]}, "deadlock"),
        ({"probe": {"task": "ping", "on": "web", "restart": "1s"}}, "stalled"),
        ({"probe": {"task": "ping", "on": "web"}}, "deadlock"),
    ],
)
def test_a_crash_to_come_is_help(help, finding):
    assert one_replica_hangs(**help).keys() & {"stalled", "deadlock"} == {finding}


def test_a_liveness_probe_that_passes_does_not_hide_a_deadlock():
    result = fleet(NESTED, 1, probe={"task": "ping", "restart": "1s"}).verify()
    assert result.summary["status"] == "stuck"
    assert "deadlock" in findings(result)


def test_a_deadlock_across_services():
    scenario = {
        "services": {name: {"resources": {f"{name}_web": executor(1)}} for name in "ab"},
        "tasks": {
            "job": [{"call": "back", "on": "b_web"}],
            "back": [{"call": "ping", "on": "a_web"}],
            "ping": [],
        },
        "load": [burst("job", on="a_web"), TICKS],
        "until": "3s",
    }
    deadlock = findings(record(scenario).verify())["deadlock"]
    assert len(deadlock.tasks) == 3
    assert 'hold a worker of "b_web@0"' in " ".join(node.label for node in deadlock.cycle)


def test_a_crash_does_not_wipe_out_a_leak():
    resources = {"web": executor(1), "lock": semaphore(1)}
    top = {"inject": [{"crash": "s", "start": "5ms"}]}
    capture = fleet([{"acquire": "lock"}], 2, source={"every": "6ms"}, top=top, resources=resources)
    assert '"lock@0"' in findings(capture.verify())["permit_leak"].groups[0].doing


def test_old_queues_make_one_finding_for_the_fleet():
    result = fleet([sleep(6000)], 6, replicas=3).verify()
    [old] = [each for each in result.findings if each.name == "queue_age"]
    assert '"web@0" for 5 s, as later in 2 more replicas' in old.message


def test_only_the_replicas_in_use_have_accounts():
    folds = []
    capture = fleet([sleep(1)], 3, replicas=10_000)
    assert capture.verify(on_accounts=folds.append).verdict == "valid"
    assert sorted(folds[0].resources) == ["web@0", "web@1", "web@2"]


@pytest.mark.parametrize("balance", ["random", "two_choices"])
@pytest.mark.parametrize("replicas", [2, 3, 50])
def test_a_true_random_balancer_is_not_accused(balance, replicas):
    capture = fleet(
        [sleep(1)], 1000, source={"on": "s", "rate": 5000}, replicas=replicas, balance=balance
    )
    assert len(capture.all("submitted")) == 1000
