"""What only a longer load shows, in services whose limit follows from their figures."""

import json

import pytest

from harness import executor, scenario, semaphore

GOAL = {"requests.a.good_share": {"min": 0.99}}
TIMELY = {"a": {"within": "2s"}}


def study(lab, command, content, *options):
    done = lab.evlab(command, lab.write(content), "--json", "--no-verify", *options)
    return json.loads(done.stdout.splitlines()[0]), done.stderr


def bucket(rate, burst, *others, **top):
    """It passes 20 a second, and at first `burst` more."""
    return scenario(
        {"a": [{"take": "api", "timeout": "0s"}], "cron": [{"sleep": "1ms"}]},
        [{"task": "a", "rate": rate, "arrivals": "even", "until": "30s"}, *others],
        {"api": {"type": "rate_limiter", "rate": 20, "burst": burst}},
        objectives=TIMELY,
        **top,
    )


def largest_rate(lab, cron_until):
    cron = {"task": "cron", "every": "5s", "until": cron_until}
    content = bucket("$rate", 1500, cron, params={"rate": 10}, expect=GOAL)
    return study(lab, "find", content, "--max=rate=10..60:5", "--seeds=2")


def test_a_timer_that_just_outlasts_the_load_does_not_keep_it_short(lab):
    """Over 300 s, the burst is worth 5 a second."""
    found, text = largest_rate(lab, "31s")
    assert found["answer"] == 25
    assert "NOT" not in text


def test_a_source_that_was_not_made_longer_is_named(lab):
    assert "load[0] ends sooner or by a count, so it was NOT" in largest_rate(lab, "60s")[1]


def test_what_a_search_recommends_collapses_in_no_seed(lab):
    """A pod with 14 tasks runs out of memory, and then the other does too."""
    api = {"replicas": 2, "notice": "1s", "memory": {"tasks": 14, "restart": "20s"}}
    content = scenario(
        {"a": [{"sleep": {"exp": "80ms"}}]},
        [{"task": "a", "on": "web", "rate": "$rate", "until": "$until"}],
        services={"api": api | {"resources": {"web": executor(2)}}},
        params={"rate": 30, "until": "30s"},
        objectives=TIMELY,
        expect=GOAL,
    )
    rate = study(lab, "find", content, "--max=rate=10..50", "--seed=201")[0]["answer"]
    longer = "--set", f"rate={rate}", "--set=until=300s", "--seed=201", "--no-verify"
    assert lab.evlab("check", lab.write(content), *longer).returncode == 0


def test_a_leak_that_only_a_longer_run_shows_is_no_pass(lab):
    """The request that fails at 100 s keeps its permit."""
    fails = {"fail": {"phases": [["0s", 0], ["100s", 1], ["100.1s", 0]]}}
    content = scenario(
        {"a": [{"acquire": "db"}, fails, {"release": "db"}]},
        [{"task": "a", "rate": 10, "arrivals": "even", "until": "30s"}],
        {"db": semaphore("$permits")},
        params={"permits": 5},
        expect=GOAL,
    )
    found, text = study(lab, "find", content, "--min=permits=3..5", "--seeds=1")
    assert found["answer"] is None
    assert "it leaks permits" in text


def test_a_factor_on_the_load_is_told_as_a_rate(lab):
    content = bucket(10, 1, params={"x": 1}, inject=[{"load": "$x"}], expect=GOAL)
    found, text = study(lab, "find", content, "--max=x=1..3", "--seeds=1")
    assert found["answer"] == 2
    assert "about 20 requests" in text


def test_a_change_that_only_puts_the_harm_off_does_not_count(lab):
    answer, text = study(lab, "why", bucket(60, 600))
    assert [edit["path"] for edit in answer["changes"][0]["edits"]] == ["resources.api.rate"]
    assert "burst" in next(line for line in text.splitlines() if "puts the harm off" in line)


@pytest.mark.parametrize(("open_for", "grade"), [("1s", "survived"), ("10min", "lingers")])
def test_chaos_watches_for_as_long_as_a_breaker_is_open(lab, open_for, grade):
    """The fallback gets 1% more than it can do, which is too late after 200 s."""
    guarded = {"guard": "cb", "do": [{"call": "dep"}]}
    content = scenario(
        {
            "a": [{"try": [guarded], "catch": [{"call": "other", "on": "fallback"}]}],
            "dep": [{"sleep": "20ms"}],
            "other": [{"sleep": "101ms"}],
        },
        [{"task": "a", "rate": 10, "arrivals": "even", "until": "60s"}],
        {
            "fallback": executor(1),
            "cb": {"type": "breaker", "window": 20, "min_calls": 20, "open_for": open_for},
        },
        objectives=TIMELY,
    )
    assert study(lab, "chaos", content, "--only=fail dep", "--seeds=1")[0]["grade"] == grade


def test_a_stall_ends_when_its_task_goes_on(lab):
    """The job at 35 s stalls with the lock, and the 20 requests a second need 5 ms each."""
    content = scenario(
        {
            "a": [{"hold": "lock", "do": [{"sleep": "5ms"}]}],
            "job": [{"hold": "lock", "do": [{"call": "upload"}]}],
            "upload": [{"sleep": "200ms"}],
        },
        [
            {"task": "a", "rate": 20, "until": "120s"},
            {"task": "job", "every": "35s", "until": "120s"},
        ],
        {"lock": semaphore(1)},
        objectives={"*": {"within": "2s"}},
    )
    line = study(lab, "chaos", content, "--only=stall one upload", "--seeds=1")[0]
    assert line["grade"] == "spreads"
    assert line["lost"] > 0
    assert line["recovery_ns"] <= 2 * 10**9


def test_a_rare_kind_with_a_heavy_tail_fails_no_ample_pool(lab):
    report = {"sleep": {"lognormal": {"p50": "100ms", "p99": "10s"}}}
    content = scenario(
        {"a": [{"sleep": "10ms"}], "report": [report]},
        [
            {"task": kind, "on": "pool", "rate": rate, "until": "60s"}
            for kind, rate in (("a", 5), ("report", 0.05))
        ],
        {"pool": executor("$threads")},
        params={"threads": 64},
        objectives=TIMELY,
        expect=GOAL,
    )
    assert study(lab, "find", content, "--min=threads=63..64")[0]["answer"] == 63


def test_a_size_that_only_puts_the_harm_off_gives_way_to_the_next(lab):
    """The load ends by needing 15.2 threads."""
    rate = {"ramp": [["0s", 20], ["60s", 76]]}
    content = scenario(
        {"a": [{"sleep": "200ms"}]},
        [{"task": "a", "on": "pool", "rate": rate, "until": "60s"}],
        {"pool": executor(10)},
        objectives=TIMELY,
    )
    (edit,) = study(lab, "why", content, "--only=capacity")[0]["changes"][0]["edits"]
    assert edit["to"] >= 16


def test_more_load_on_a_kind_that_fails_anyway_is_no_harm(lab):
    content = scenario(
        {"a": [{"sleep": "50ms"}, {"fail": 0.05}]},
        [{"task": "a", "on": "pool", "rate": 2, "until": "60s"}],
        {"pool": executor(20)},
        objectives=TIMELY,
    )
    assert study(lab, "chaos", content, "--only=load", "--seeds=3")[0]["grade"] == "survived"


def test_a_backlog_that_grows_behind_slowed_work_does_not_last(lab):
    """At 100 times, a piece of work holds one of the two threads for 10 s."""
    content = scenario(
        {"a": [{"call": "query", "on": "db"}], "query": [{"sleep": {"exp": "100ms"}}]},
        [{"task": "a", "rate": 10, "until": "60s"}],
        {"db": executor(2)},
        objectives=TIMELY,
    )
    line = study(lab, "chaos", content, "--only=slow query", "--for=10s")[0]
    assert line["grade"] == "lingers"
