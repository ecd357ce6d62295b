"""The lab makes the decisions that the real libraries were recorded making, in every case."""

import json

import pytest

from harness import MS, ROOT, scenario


def table(name):
    lines = (ROOT / "verifier-tests" / "libraries" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def ms(number):
    return f"{number}ms"


def play(lab, resource, calls, steps_of, **top):
    """Call i is task i."""
    tasks = {f"c{i}": steps_of(call) for i, call in enumerate(calls)}
    load = [{"task": f"c{i}", "count": 1, "start": ms(c["at_ms"])} for i, c in enumerate(calls)]
    return lab.run(scenario(tasks, load, {"r": resource}, **top))


def breaker_of(config):
    size = config["window_size"]
    return {
        "type": "breaker",
        "window": f"{size}s" if config["window_type"] == "time" else size,
        "min_calls": config["minimum_calls"],
        "failure_rate": config["failure_rate"] / 100,
        "slow_rate": config["slow_rate"] / 100,
        "slow_after": ms(config["slow_ms"]),
        "open_for": ms(config["open_ms"]),
        "auto_half_open": config.get("automatic", False),
        "probes": config["half_open_calls"],
        "probe_timeout": ms(config["half_open_max_ms"]) if config["half_open_max_ms"] else None,
        "errors": ["fault"],
    }


def guarded(call):
    error = "invalid" if call["result"] == "ignored" else "fault"
    work = [{"sleep": ms(call["takes_ms"])}, {"fail": call["result"] != "ok", "error": error}]
    return [{"guard": "r", "do": work}]


@pytest.mark.parametrize("name", ["resilience4j-breaker", "resilience4j-breaker-automatic"])
@pytest.mark.thorough
def test_resilience4j_breaker(lab, name):
    for case in table(name):
        run = play(lab, breaker_of(case["config"]), case["calls"], guarded)
        permitted = [i for i, call in enumerate(case["calls"]) if call["permitted"]]
        assert run.tasks("admitted") == permitted, case["seed"]
        turns = [{"at_ms": e["at"] / MS, "to": e["state"]} for e in run.events("turned")]
        assert turns == case["transitions"], case["seed"]
        assert run["resources.r.opened"] == sum(each["to"] == "open" for each in turns)


def assert_same_waits(lab, case, resource, timeout):
    run = play(lab, resource, case["calls"], lambda _: [{"take": "r", "timeout": timeout}])
    answers = {e["task"]: e for e in run.events("passed") + run.events("refused")}
    made = [
        {
            "at_ms": call["at_ms"],
            "permitted": answers[i]["ev"] == "passed",
            "wait_ms": round(answers[i]["t"] / MS) - call["at_ms"],
        }
        for i, call in enumerate(case["calls"])
    ]
    assert made == case["calls"], case["seed"]


@pytest.mark.thorough
def test_resilience4j_rate_limiter(lab):
    for case in table("resilience4j-ratelimiter"):
        config = case["config"]
        keys = {"permits": config["limit_for_period"], "period": ms(config["period_ms"])}
        assert_same_waits(lab, case, {"type": "rate_limiter", **keys}, ms(config["timeout_ms"]))


@pytest.mark.thorough
def test_go_token_bucket(lab):
    for case in table("token-bucket"):
        config = case["config"]
        resource = {"type": "rate_limiter", "rate": config["rate_per_s"], "burst": config["burst"]}
        patience = "forever" if config["max_wait_ms"] is None else ms(config["max_wait_ms"])
        assert_same_waits(lab, case, resource, patience)


def throttled(event):
    """A second attempt ends with an error that costs nothing, so each call is one event."""
    failing = [{"fail": {"first": 1}}, {"fail": True, "error": "invalid"}]
    work = failing if event["result"] == "fail" else []
    return [{"retry": "rpc", "attempts": 2, "errors": ["fault"], "budget": "r", "do": work}]


@pytest.mark.thorough
def test_grpc_throttle(lab):
    for case in table("grpc-throttle"):
        config = case["config"]
        keys = {"tokens": config["max_tokens"], "ratio": config["token_ratio"]}
        calls = [event | {"at_ms": i} for i, event in enumerate(case["events"])]
        run = play(lab, {"type": "retry_throttle", **keys}, calls, throttled)
        allowed = [i for i, event in enumerate(calls) if event.get("retry_allowed")]
        assert run.tasks("attempt", n=2) == allowed, case["seed"]
