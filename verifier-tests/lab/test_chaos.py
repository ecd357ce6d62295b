"""`evlab chaos`, on services whose fate follows from their figures."""

import csv
import json
import signal
import subprocess
import time

import pytest

from chaos_rediscovery import is_rediscovered, rediscover
from harness import BUILD, ROOT, SCENARIOS, SECOND, executor, scenario, semaphore


def chaos(lab, content, *options):
    """Its exit code, its lines by fault, and its text."""
    done = lab.evlab("chaos", lab.write(content), "--json", "--seeds", 2, *options)
    lines = map(json.loads, done.stdout.splitlines())
    return done.returncode, {each["fault"]: each for each in lines}, done.stderr


def steady(tasks, resources=None, rate=20, on=None, **top):
    load = [{"task": "a", "rate": rate, "arrivals": "even", "until": "20s", "on": on}]
    return scenario(tasks, load, resources, objectives={"a": {"within": "1s"}}, **top)


def queue(work="10ms", **top):
    return steady({"a": [{"sleep": work}]}, {"p": executor(1)}, on="p", **top)


def test_a_backlog_that_drains_lingers_from_where_it_outlives_the_fault(lab):
    # At s times 40 ms, 30 s leave 600 - 750 / s requests, and 5 drain a second: s > 1.67.
    code, faults, _ = chaos(lab, queue("40ms"), "--only", "slow", "--no-verify")
    assert (code, faults["slow a"]["grade"], faults["slow a"]["inject"]["slow"]) == (
        0,
        "lingers",
        2,
    )


def test_a_model_in_which_nothing_can_run_out_gets_no_all_clear(lab):
    for content, is_told in (steady({"a": [{"sleep": "10ms"}]}), True), (queue(), False):
        headline = chaos(lab, content, "--only", "load", "--no-verify")[2].splitlines()[0]
        assert ("NOTHING in this model can run out" in headline) == is_told


def test_a_limit_that_stops_the_calm_is_named_with_a_value_that_is_enough(lab):
    code, _, text = chaos(lab, queue(limits={"events": 2000}), "--only", "slow", "--no-verify")
    assert code == 4
    limits = json.loads(text.partition('"limits": ')[2].partition(", or")[0])
    assert chaos(lab, queue(limits=limits), "--only", "slow", "--no-verify")[0] == 0


def test_one_that_drains_for_hours_is_still_no_storm(lab):
    _, faults, text = chaos(lab, queue("49.9ms"), "--only", "load", "--no-verify")
    assert (faults["load"]["grade"], faults["load"]["recovery_ns"]) == ("lingers", None)
    assert "still draining" in text


@pytest.mark.thorough
def test_a_storm_lasts_and_its_file_fails_until_the_fix_is_set(lab):
    call = {"call": "b", "on": "p", "timeout": "200ms"}
    tasks = {"a": [{"retry": "r", "attempts": "$n", "do": [call]}], "b": [{"sleep": "20ms"}]}
    content = steady(tasks, {"p": executor(1, queue=30)}, params={"n": 4})
    code, faults, text = chaos(lab, content, "--only", "slow", "-o", "weak.json")
    assert (code, faults["slow b"]["grade"], len(faults["slow b"]["verified"])) == (3, "lasts", 1)
    assert text.startswith("One fault would outlast itself.")
    assert "which closes a loop" in text
    again = text.split("To see it again:\n")[1].splitlines()[0].split()[1:]
    assert "metastable" in lab.evlab(*again).stdout
    assert lab.evlab("check", "weak.json", "--seeds", 2).returncode == 3
    assert lab.evlab("check", "weak.json", "--seeds", 2, "--set", "n=1").returncode == 0


def test_a_leak_that_only_a_fault_brings_on_lasts(lab):
    tasks = {"a": [{"acquire": "db"}, {"call": "b"}, {"release": "db"}], "b": []}
    code, faults, _ = chaos(lab, steady(tasks, {"db": semaphore(100_000)}), "--only", "fail")
    assert (code, faults["fail b"]["grade"], faults["fail b"]["down"]) == (3, "lasts", ["a"])


def test_a_deadlock_that_only_a_fault_brings_on_lasts(lab):
    tasks = {"a": [{"sleep": "10ms"}, {"call": "b", "on": "p"}], "b": []}
    _, faults, text = chaos(lab, steady(tasks, {"p": executor(3)}, on="p"), "--only", "slow")
    # Three requests, 50 ms apart, are in their sleep at once when it takes over 100 ms.
    assert faults["slow a"]["grade"] == "lasts"
    assert faults["slow a"]["inject"]["slow"] in (10, 15)
    assert "fault: " in text


def test_harm_that_does_not_rise_with_severity_is_found(lab):
    """A breaker opens on very slow calls, and misses those that are merely slow."""
    guarded = {"guard": "cb", "do": [{"call": "b", "timeout": "900ms", "on_timeout": "interrupt"}]}
    breaker = {"type": "breaker", "window": 4, "min_calls": 2}
    tasks = {"a": [guarded], "b": [{"sleep": "40ms"}], "home": [{"sleep": "1ms"}]}
    content = steady(tasks, {"p": executor(10), "cb": breaker | {"open_for": "5s"}}, on="p")
    content["load"].append(content["load"][0] | {"task": "home"})
    content["objectives"]["home"] = {"within": "1s"}
    _, faults, _ = chaos(lab, content, "--only", "slow b", "--no-verify", "--csv", "runs.csv")
    assert (faults["slow b"]["grade"], faults["slow b"]["inject"]["slow"]) == ("spreads", 15)
    rows = csv.DictReader((lab.folder / "runs.csv").open())
    assert {row["grade"] for row in rows if row["severity"] == "100"} == {"contained"}


@pytest.mark.parametrize(
    ("balance", "grade"), [("round_robin", "contained"), ("least_requests", "spreads")]
)
def test_a_dead_replica_spreads_if_it_draws_more_than_its_share(lab, balance, grade):
    services = {"s": {"replicas": 5, "balance": balance}}
    content = steady({"a": [{"sleep": "300ms"}]}, rate=60, on="s", services=services)
    code, faults, _ = chaos(lab, content, "--only", "crash", "--no-verify", "--fail-on", "spreads")
    assert (faults["crash s on one replica"]["grade"], code) == (grade, 3 * (grade == "spreads"))


def test_a_deploy_is_watched_until_its_last_replica(lab):
    services = {
        "s": {"replicas": 2, "startup": {"task": "boot"}, "warmup": {"slow": 99, "for": "9s"}}
    }
    tasks = {"a": [{"compute": "50ms"}], "boot": [{"sleep": "10min"}]}
    _, faults, _ = chaos(lab, steady(tasks, on="s", services=services), "--only", "deploy")
    assert faults["deploy s"]["grade"] == "contained"
    assert faults["deploy s"]["load_until_ns"] > 1200 * SECOND


def test_the_fault_strikes_at_the_peak(lab):
    content = queue("1ms")
    content["load"][0] |= {"rate": {"phases": [["0s", 5], ["100s", 50]]}, "until": "200s"}
    _, faults, _ = chaos(lab, content, "--only", "load", "--no-verify")
    assert 90 <= int(faults["load"]["inject"]["start"].rstrip("s")) <= 105


def test_only_an_injection_of_the_whole_load_stays(lab):
    passing = {"task": "a", "fail": 1, "start": "5s", "until": "10s"}
    assert chaos(lab, queue(inject=[passing]), "--only", "load")[0] == 0
    code, faults, text = chaos(lab, queue(inject=[{"load": 9}]))
    assert (code, faults["calm"]["grade"]) == (3, "trouble")
    assert "in trouble with no fault" in text


def test_what_was_not_tried_or_decided_is_no_pass(lab):
    closed = scenario(
        {"a": [{"sleep": "1ms"}]}, [{"task": "a", "clients": 2, "think": "50ms"}], until="9s"
    )
    code, faults, text = chaos(lab, closed, "--only", "load")
    assert (code, faults["load"]["grade"]) == (4, "untried")
    assert "ten times the calm p99: 10 ms for a" in text
    code, faults, text = chaos(lab, queue(limits={"live_tasks": 50}), "--only", "slow")
    assert (code, faults["slow a"]["grade"]) == (4, "undecided")
    assert "live_tasks" in text
    rare = steady({"a": [{"call": "b"}], "b": [{"sleep": "1ms"}]}, rate=0.05)
    assert chaos(lab, rare, "--only", "slow")[1]["slow b"]["grade"] == "undecided"
    burst = scenario({"a": [{"call": "b"}], "b": []}, [{"task": "a", "count": 50}])
    assert chaos(lab, burst, "--only", "fail")[1]["fail b"]["lost_share"] > 0


def test_the_answer_is_the_same_for_any_jobs(lab):
    one, three = (chaos(lab, queue("30ms"), "--no-verify", "--jobs", jobs) for jobs in (1, 3))
    assert one == three


def test_it_replaces_only_its_own_untouched_file(lab):
    options = ["--only", "load", "--no-verify", "-o"]
    assert [chaos(lab, queue(), *options, "w.json")[0] for _ in range(2)] == [0, 0]
    assert lab.evlab("chaos", lab.write({"extends": "w.json"}), *options, "w.json").returncode == 2
    written = lab.folder / "w.json"
    written.write_text(written.read_text().replace("10ms", "11ms"))
    assert [chaos(lab, queue(), *options, name)[0] for name in ("w.json", "s.json")] == [2, 2]


@pytest.mark.parametrize(
    "options", [["--for", "1s"], ["--for", "soon"], ["--only", "x"], ["--fail-on", "survived"]]
)
def test_a_bad_option_is_named(lab, options):
    code, _, text = chaos(lab, queue(), *options)
    assert code == 2
    assert options[0] in text


def test_a_signal_leaves_nothing(lab):
    command = [BUILD / "evlab", "chaos", SCENARIOS / "templates/fleet.json", "--seeds", "1000"]
    with subprocess.Popen([*command, "-o", "w.json"], cwd=lab.folder) as process:
        time.sleep(0.3)
        process.terminate()
    assert (process.returncode, list(lab.folder.iterdir())) == (-signal.SIGTERM, [])


@pytest.mark.parametrize("name", ["slow-dependency", "incidents/pool-wait-unbounded"])
def test_a_shipped_fault_is_found_anew(lab, name):
    assert is_rediscovered(*rediscover(lab, name))


def test_a_storm_behind_the_requests_lasts_though_none_is_down(lab):
    call = {"call": "b", "on": "p", "timeout": "200ms"}
    tasks = {
        "a": [{"fork": "job"}],
        "job": [{"retry": "r", "do": [call]}],
        "b": [{"sleep": "20ms"}],
    }
    code, faults, _ = chaos(lab, steady(tasks, {"p": executor(1)}), "--only=slow", "-o", "w.json")
    assert (code, faults["slow b"]["grade"], faults["slow b"]["down"]) == (3, "lasts", [])
    assert lab.evlab("check", "w.json", "--seeds", 2, "--no-verify").returncode == 3


def sent(rate, start, until):
    return {"task": "a", "on": "p", "rate": rate, "arrivals": "even"} | {
        "start": f"{start}s",
        "until": f"{until}s",
    }


@pytest.mark.parametrize(
    ("load", "starts"),
    [
        ([sent(30, 0, 40), sent(40, 40, 50), sent(50, 50, 60)], range(30, 61)),
        ([sent(50, 0, 60), sent(50, 58, 60)], range(10, 61)),
        ([sent(50, 0, 100), sent(2, 100, 200)], range(10, 11)),
    ],
)
def test_sources_that_take_turns_are_not_added_up(lab, load, starts):
    """The worker serves 66 a second."""
    _, faults, _ = chaos(lab, queue("15ms") | {"load": load}, "--only=load", "--no-verify")
    assert int(faults["load"]["inject"]["start"].rstrip("s")) in starts


def test_it_strikes_in_the_last_phase_or_when_it_is_told_to(lab):
    content = queue({"phases": [["0s", "1ms"], ["15s", "5ms"]]})
    for options, start in (([], "25s"), (["--at", "2s"], "2s")):
        _, faults, _ = chaos(lab, content, "--only=load", "--no-verify", *options)
        assert faults["load"]["inject"]["start"] == start


def of_a_file(lab, name, *options):
    content = json.loads((ROOT / "verifier-tests" / f"{name}.json").read_text())
    return chaos(lab, content, "--no-verify", *options)


@pytest.mark.parametrize("name", ["quiet-routes", "autoscale"])
def test_the_crash_of_the_only_pod_loses_everything(lab, name):
    _, faults, _ = of_a_file(lab, f"judging/chaos-{name}", "--only=crash")
    assert all(each["lost_share"] > 0.95 and each["down"] for each in faults.values())


def test_what_is_survived_goes_by_the_goals(lab):
    _, faults, _ = of_a_file(lab, "judging/chaos-survived", "--only=on one replica")
    (crash,) = (each for name, each in faults.items() if name.startswith("crash"))
    assert crash["grade"] == "contained"


def test_the_time_to_come_back_is_a_range_over_the_severities(lab):
    _, faults, _ = of_a_file(lab, "judging/chaos-comes-back", "--only=slow")
    assert max(each["recovery_range_ns"][1] for each in faults.values()) >= 15 * SECOND


def test_its_file_keeps_the_goals_that_the_user_wrote(lab):
    of_a_file(lab, "judging/chaos-drops-goal", "--only=charge", "-o", "w.json")
    search = ["--vary=bulkhead=1..20", "--minimize=bulkhead", "--no-verify", "--json"]
    found = json.loads(lab.evlab("tune", "w.json", *search).stdout)["settings"]["bulkhead"]
    checked = lab.evlab("check", "s.json", f"--set=bulkhead={found}", "--no-verify", "--seeds=10")
    assert checked.returncode == 0


def test_slowed_work_that_is_still_being_done_does_not_last(lab):
    """120 loads of 5 s share one core, so they take ten minutes."""
    _, faults, _ = of_a_file(lab, "incidents/ttl-lockstep", "--case=broken", "--only=slow")
    assert faults["slow query"]["grade"] == "lingers"


def test_an_outage_that_the_twin_has_too_is_no_faults(lab):
    options = "--case=broken", "--set=burst=0", "--seeds=3"
    assert list(of_a_file(lab, "incidents/slow-thread-injection", *options)[1]) == ["calm"]


def test_work_that_no_request_needs_is_not_listed(lab):
    content = queue()
    content["tasks"]["unused"] = [{"sleep": "1ms"}]
    assert not [name for name in chaos(lab, content, "--no-verify")[1] if "unused" in name]


@pytest.mark.thorough
def test_the_headline_names_the_lone_pod_and_the_load_that_is_carried(lab):
    _, faults, text = of_a_file(lab, "judging/boutique", "--only=crash,load", "--for=10s")
    assert 'One pod of "redis" takes every request down' in text
    assert "times today's load" in text
    assert faults["crash redis"]["lost_share"] == 1


@pytest.mark.thorough
def test_from_a_scenario_to_a_passing_change_with_no_hint(lab):
    lab.evlab("chaos", SCENARIOS / "payments.json", "-o", "weak.json", "--no-verify")
    assert lab.evlab("why", "weak.json", "-o", "fixed.json", "--no-verify").returncode == 0
    gate = lab.evlab("check", "fixed.json", "--against", "weak.json", "--no-verify", "--seeds=5")
    assert gate.returncode == 0, gate.stdout
