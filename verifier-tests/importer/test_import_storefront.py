"""Calm traces of a second real system, with a cache, a row lock and replicas, predict its runs."""

import json
import statistics
from pathlib import Path

import pytest
import yaml
from importing import imported

from harness import SCENARIOS

STOREFRONT = SCENARIOS / "storefront"
TRACES = ["--traces", STOREFRONT / "calm.otlp.jsonl.gz"]
CALM = [*TRACES, "--settings", STOREFRONT / "settings.yml"]
MEASURED = json.loads(Path(__file__).with_name("storefront.json").read_text())
SLOW = {"task": "select-postgresql", "slow": 5, "start": "5s", "until": "15s"}
EVENTS = {"flush": {"flush": "redis", "start": "10s"}, "slow": SLOW}
KINDS = {"product": "product-id", "order": "post-order", "render": "render"}


def predictions(lab, name):
    """For each route, the figures of 20 seeds."""
    run = MEASURED[name]
    model, _ = imported(lab, *CALM, "--load", STOREFRONT / f"{name}.arrivals.csv.gz")
    model["inject"] += [EVENTS[run["experiment"]]] if run["event"] else []
    model["params"]["front_back_attempts"] = run["attempts"]
    seeds = [lab.summary(model, "--seed", seed)["requests"] for seed in range(1, 21)]
    return {route: [each[kind] for each in seeds] for route, kind in KINDS.items()}


@pytest.mark.thorough
def test_calm_traces_predict_the_storefront_under_load(lab):
    near = 0
    for name, run in MEASURED.items():
        for route, seeds in predictions(lab, name).items():
            real, rates = run["routes"][route], [100 * each["error_rate"] for each in seeds]
            down = sum(each["down_ns"] > 0 for each in seeds)
            back = sum(each["recovery_ns"] is not None for each in seeds)
            median = statistics.median(rates)
            print(
                f"{name} {route}: {real['error_rate']:.0%} against {median:.0f} "
                f"({min(rates):.0f} to {max(rates):.0f}); down in {down}, back in {back}, "
                f"really {'back' if real['recovered'] else 'not back'}"
            )
            near += route != "render" and abs(median - 100 * real["error_rate"]) <= 10
            assert (down > 10) == (real["last_outage_ends_s"] > 0)
    assert near >= 9


def test_what_the_traces_show_is_in_the_model(lab):
    model, report = imported(lab, *CALM, "--strict")
    params, text = model["params"], json.dumps(model)
    assert (params["front_replicas"], params["back_replicas"]) == (3, 2)
    assert params["redis_keys"] == pytest.approx(1500, rel=0.35)
    assert [each["task"] for each in model["services"]["front"]["probe"]] == ["healthz"]
    assert {each["task"] for each in model["load"]} == set(KINDS.values())
    assert '"fork"' not in text
    assert "connect-" not in text
    [held] = model["tasks"]["transaction-postgresql"]
    assert (held["hold"], model["tasks"][held["do"][-1]["call"]][0]["hold"]) == (
        "back-connections",
        "row-lock",
    )
    assert [
        word for word in ("127.0", "pg_sleep", "item:", "back-0") if word in text + report
    ] == []


def test_few_sampled_traces_are_flagged(lab):
    path = STOREFRONT / "calm-sampled.otlp.jsonl.gz"
    done = lab.evlab("import", "--traces", path, "--sampling", 0.1, "--strict")
    assert done.returncode == 3
    assert "so it may be off by" in done.stderr


@pytest.mark.thorough
def test_its_questions_come_back_as_settings(lab):
    asked = lab.evlab("import", *TRACES, "--ask").stdout
    services = yaml.safe_load(asked)["services"]
    assert (services["front"]["replicas"], services["back"]["connections"]) == (3, None)
    blank, report = imported(lab, *TRACES, "--settings", lab.write(asked, "blank.yml"))
    assert blank["tasks"].keys() == imported(lab, *TRACES)[0]["tasks"].keys()
    assert "--ask):\n  back: how many database connections" in report
    filled = lab.write(lab.evlab("import", *CALM, "--ask").stdout, "filled.yml")
    assert imported(lab, *TRACES, "--settings", filled)[0] == imported(lab, *CALM)[0]


def test_a_cache_is_warm_for_the_opening_rate_and_not_for_a_partial_second(lab):
    """That run sent 1,366 requests for products in 40 s."""
    model, _ = imported(lab, *CALM, "--load", STOREFRONT / "flush.arrivals.csv.gz")
    assert model["params"]["redis_warm"] == pytest.approx(34, rel=0.05)
