"""Requests, outages and their warnings. Every figure here is worked out from the scenario."""

import json

import pytest
from forged_requests import eventful
from oracle_kit import all_findings, observed, record, run_oracle, sleep

from evlab_oracle.result import Outage
from evlab_oracle.terminal import render
from harness import MS, SECOND, executor


def steady(steps=(), seconds=10, **top):
    """Ten a second, evenly."""
    load = [{"task": "job", "rate": 10, "arrivals": "even", "until": f"{seconds}s"}]
    return record({"tasks": {"job": list(steps)}, "load": load, **top})


def failing(*spans):
    """From and until, in seconds."""
    phases = [["0s", 0]]
    for start, until in spans:
        phases += [[f"{start}s", 1], [f"{until}s", 0]]
    return {"fail": {"phases": phases}}


def trigger(start, until="forever"):
    return {"task": "job", "slow": 2, "start": start, "until": until}


def test_each_request_is_counted_once():
    # Of the 60 outside the injection, 15 sleep for 2 s. Those of 8.3, 8.7, 9.1 and 9.5 s are
    # unanswered at 10 s, while those of 9.8 s (250 ms) and 9.9 s are younger than `within`.
    figures = eventful().verify().summary["requests"]["job"]
    counts = [figures[key] for key in ("offered", "pending", "unanswered", "ok", "good")]
    assert counts == [100, 2, 4, 54, 44]
    assert figures["error_rate"] == round(44 / 98, 9)
    assert figures["causes"]["fault"] == 40
    assert (figures["down_ns"], figures["recovery_ns"]) == (4 * SECOND, 0)


def test_an_outage_says_when_how_many_and_why():
    capture = steady([failing((2, 5), (6, 10))], 12)
    result = capture.verify()
    assert result.outages == [Outage("job", a * SECOND, b * SECOND) for a, b in [(2, 5), (6, 10)]]
    assert result.summary["requests"]["job"]["recovery_ns"] == 10 * SECOND
    outage = all_findings(result)["outage"]
    for words in ("from 6 s to 10 s", "40 of 40 requests", "`fault`", "longest of 2"):
        assert words in outage.message
    assert outage.lines[0] == capture.line(capture.first("submitted", task=60))
    assert result.exit_code == 0


def test_two_bad_slots_are_no_outage():
    result = steady([failing((2, 4))], 30).verify()
    assert (result.outages, all_findings(result)) == ([], {})


def test_too_few_good_requests_warn_without_an_outage():
    result = steady([failing((2, 4))], 10).verify()
    assert result.outages == []
    assert "20 of 100 requests" in all_findings(result)["outage"].message
    assert render(result).startswith("valid, with too few good requests:")


def test_slow_answers_are_an_outage_with_no_error():
    result = steady([sleep(200)], objectives={"job": {"within": "199ms"}}).verify()
    assert result.summary["requests"]["job"]["error_rate"] == 0
    assert all_findings(result)["outage"].message.endswith("too slow")


def test_clients_that_hang_are_an_outage():
    steps = [{"sleep": {"phases": [["0s", "100ms"], ["5s", "forever"]]}}]
    load = [{"task": "job", "clients": 3}]
    idle = {"task": "tick", "every": "65s"}
    scenario = {"tasks": {"job": steps, "tick": []}, "load": [*load, idle], "until": "65s"}
    result = record(scenario).verify()
    assert result.outages == [Outage("job", 5 * SECOND, 65 * SECOND)]
    assert all_findings(result)["outage"].message.endswith("unanswered")
    assert result.requests["job"].good_per_second == pytest.approx(150 / 65)


@pytest.mark.parametrize(
    ("down", "inject", "metastable"),
    [
        ((2, 99), [trigger("2s", "5s")], True),
        ((2, 99), [trigger("2s", "10s")], True),
        ((2, 99), [trigger("2s", "10.1s")], False),
        ((2, 19), [trigger("2s", "5s")], False),
        ((6, 99), [trigger("2s", "5s")], True),
        ((2, 99), [trigger("2s")], False),
        ((2, 99), [trigger("2s", "5s"), trigger("4s")], False),
        ((2, 99), [trigger("2s", "5s"), trigger("0s")], True),
        ((2, 99), [trigger("2s", "5s"), trigger("50s", "60s")], True),
        ((2, 99), [], False),
    ],
)
def test_metastable(down, inject, metastable):
    found = all_findings(steady([failing(down), sleep(1)], 20, inject=inject).verify())
    assert "outage" in found
    assert ("metastable" in found) == metastable
    if metastable:
        assert ("inject[1] never ends" in found["metastable"].message) == (trigger("0s") in inject)


def test_slots_double_until_they_are_few():
    result = steady(objectives={"job": {"slot": "1ms"}}).verify()
    slots = result.summary["requests"]["job"]["slots"]
    assert (slots["ns"], len(slots["offered"])) == (8 * MS, 9900 // 8 + 1)


@pytest.mark.parametrize(
    ("path", "expected", "held"),
    [
        ("error_rate", 0.3, True),
        ("error_rate", {"max": 0.3000000001}, True),
        ("error_rate", {"max": 0.299999999}, False),
        ("good_share", {"min": 0, "max": 1}, True),
        ("good_share", 1, False),
        ("recovery_ns", None, True),
        ("recovery_ns", {"max": "forever"}, False),
        ("down_ns", "3s", True),
        ("slots.good.7", 0, True),
        ("slots.good.10", 0, False),
    ],
)
def test_expectations(path, expected, held):
    result = steady([failing((7, 99))], expect={f"requests.job.{path}": expected}).verify()
    assert result.exit_code == (0 if held else 3)


def test_the_text_leads_with_requests_and_is_not_green_over_an_outage():
    result = steady([sleep(10), failing((2, 6))], expect={"warnings": ["outage"]}).verify()
    verdict, *lines = render(result).splitlines()
    assert verdict.startswith("valid, with an outage: ")
    assert lines[:3] == [
        "  job: 100 requests, 40% errors (40 fault)",
        "    response p50 10 ms, p99 10 ms, max 10 ms; 6 good a second",
        "    down for 4 s (2 s to 6 s); recovered at 6 s",
    ]
    assert "32m" not in render(result, colour=True)
    assert "32m" in render(steady().verify(), colour=True)


def test_a_folder_counts_its_outages(tmp_path):
    steady().write(tmp_path / "well")
    steady([failing((2, 6))]).write(tmp_path / "down")
    assert run_oracle("verify", tmp_path).stdout.endswith("2 valid; 1 with an outage\n")
    down = json.loads(run_oracle("verify", tmp_path / "down", "--json").stdout)
    assert down["outages"] == [{"kind": "job", "from_ns": 2 * SECOND, "until_ns": 6 * SECOND}]


def test_format_1_shows_an_outage_outside_its_summary_and_findings():
    capture = steady([failing((2, 6))]).bare()
    figures = capture.verify().summary["requests"]["job"]
    capture.header["format"] = 1
    result = capture.verify()
    assert ("requests" in result.summary, all_findings(result)) == (False, {})
    assert result.requests["job"].figures | {"pending_growth": 0, "down_at_end_ns": 0} == figures
    assert render(result).startswith("valid, with an outage")


def test_a_log_that_stops_early_blames_no_young_request():
    capture = steady([sleep(3000)]).bare()
    capture.events = [event for event in capture.events if event["t"] < 7 * SECOND]
    result = capture.verify()
    assert (result.verdict, all_findings(result)) == ("unknown", {})


def test_an_observed_log_has_requests_for_its_root_tasks():
    rows = [
        ("submitted", 1, {"kind": "page"}),
        ("started", 1),
        ("submitted", 2, {"kind": "query", "parent": 1, "res": "pool"}),
        ("rejected", 2),
        ("failed", 1, {"error": "timeout"}),
        ("work_exited", 1),
    ]
    requests = observed({"pool": executor()}, *rows, format=2).verify().summary["requests"]
    assert list(requests) == ["page"]
    assert requests["page"]["causes"]["timeout"] == 1
    assert requests["page"]["response_ns"]["max"] == 4 * MS
