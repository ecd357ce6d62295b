"""An imported model behaves as what it was imported from."""

import json
import statistics
from pathlib import Path

import pytest
from importing import CALM, SHOP, imported, zipkin

from harness import scenario

MEASURED = json.loads(Path(__file__).with_name("measured.json").read_text())


def predictions(lab, name):
    """For each of 20 seeds: the p50 and p99 in ms of the answers to /buy, and its failures."""
    model, _ = imported(lab, *CALM, "--load", SHOP / f"{name}.arrivals.csv")
    if slow := MEASURED[name]["settings"].get("database_5x_slower_s"):
        start, until = (f"{second}s" for second in slow)
        model["inject"].append(
            {"task": "select-postgresql", "slow": 5, "start": start, "until": until}
        )
    for seed in range(1, 21):
        buy = lab.summary(model, "--seed", str(seed))["tasks"]["buy"]
        latency = buy["latency_ns"]
        yield latency["p50"] / 1e6, latency["p99"] / 1e6, buy["submitted"] - buy["completed"]


@pytest.mark.parametrize("name", ["u70", "u130", "slow5x"])
def test_calm_traces_predict_the_shop_under_load(lab, name):
    measured = MEASURED[name]["endpoints"]["buy"]
    columns = zip(*predictions(lab, name), strict=True)
    for figure, seeds in zip(("p50_ms", "p99_ms", "failed"), columns, strict=True):
        median, real = statistics.median(seeds), measured[figure]
        print(
            f"{name} {figure}: {real} against {median:.0f} ({min(seeds):.0f} to {max(seeds):.0f})"
        )
        assert abs(real - median) <= 0.11 * median


def test_otlp_and_zipkin_give_one_model(lab):
    models = [
        imported(lab, "--traces", SHOP / f"calm.{form}.gz")[0]
        for form in ("otlp.jsonl", "zipkin.json")
    ]
    assert models[0] == models[1]


def spans_of(run):
    submitted = {event["task"]: event for event in run.events("submitted")}
    for outcome in ("completed", "failed"):
        for event in run.events(outcome):
            own = submitted[event["task"]]
            parent, tags = own.get("parent"), {"http_method": "GET"}
            tags |= {"http_route" if parent is None else "http_path": f"/{own['kind']}"}
            tags |= {"error": "true", "http_status_code": "500"} if outcome == "failed" else {}
            ids = own["task"] if parent is None else parent, own["task"], parent
            kind = "SERVER" if parent is None else "CLIENT"
            yield zipkin(*ids, kind, f"GET /{own['kind']}", own["t"], event["t"], **tags)


@pytest.mark.parametrize("seed", [1, 2])
def test_traces_of_a_lab_run_import_to_the_same_figures(lab, seed):
    tasks = {
        "order": [
            {"sleep": {"exp": "5ms"}},
            {"fork": "price"},
            {"fork": "stock"},
            {"join": "all"},
            {"choose": [{"do": [{"call": "audit"}]}, {"do": []}]},
            {"fail": 0.1},
        ],
        "price": [{"sleep": {"exp": "20ms"}}],
        "stock": [{"sleep": {"lognormal": {"p50": "30ms", "p99": "120ms"}}}],
        "audit": [{"sleep": "40ms"}],
    }
    run = lab.run(scenario(tasks, [{"task": "order", "rate": 50, "until": "40s"}], seed=seed))
    model, _ = imported(lab, "--traces", lab.write(list(spans_of(run)), "spans.json"))
    before, after = (
        run["requests.order"],
        lab.summary(model, "--set", "duration=400s")["requests"]["order"],
    )
    # About four standard errors of 2,000 requests.
    assert after["offered"] / 10 == pytest.approx(before["offered"], rel=0.05)
    assert after["error_rate"] == pytest.approx(before["error_rate"], abs=0.02)
    for figure, noise in (("mean", 0.05), ("p50", 0.07), ("p99", 0.2)):
        assert after["response_ns"][figure] == pytest.approx(
            before["response_ns"][figure], rel=noise
        )
