"""Requests, outages and their warnings. Every figure here is worked out from the scenario."""

import json

import pytest
from forged_requests import eventful
from oracle_kit import all_findings, observed, record, run_oracle, sleep

from evlab_oracle.accounts.series import Series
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
    assert result.summary["requests"]["job"]["recovery_ns"] == 4 * SECOND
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
    assert all_findings(result)["outage"].groups[0].doing == "too slow"


def test_clients_that_hang_are_an_outage():
    steps = [{"sleep": {"phases": [["0s", "100ms"], ["5s", "forever"]]}}]
    load = [{"task": "job", "clients": 3}]
    idle = {"task": "tick", "every": "65s"}
    scenario = {"tasks": {"job": steps, "tick": []}, "load": [*load, idle], "until": "65s"}
    result = record(scenario).verify()
    assert result.outages == [Outage("job", 5 * SECOND, 65 * SECOND)]
    assert all_findings(result)["outage"].groups[0].doing == "unanswered"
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
        ((2, 99), [trigger("2.4s", "5s")], True),
        ((2, 99), [trigger("2.5s", "5s")], False),
    ],
)
def test_metastable(down, inject, metastable):
    # The warning needs a backlog, so one task stays queued throughout.
    scenario = {
        "resources": {"pool": executor(1)},
        "tasks": {"job": [failing(down), sleep(1)], "long": [sleep(30_000)]},
        "load": [
            {"task": "job", "rate": 10, "arrivals": "even", "until": "20s"},
            {"task": "long", "on": "pool", "count": 2},
        ],
    }
    found = all_findings(record(scenario | {"inject": inject}).verify())
    assert "outage" in found
    assert ("metastable" in found) == metastable


def queueing(milliseconds, seconds, within="forever", **top):
    """Ten a second for one thread."""
    load = {"task": "job", "on": "pool", "rate": 10, "arrivals": "even", "until": f"{seconds}s"}
    scenario = {
        "resources": {"pool": executor(1)},
        "tasks": {"job": [sleep(milliseconds)], "idle": []},
        "load": [load, *top.pop("load", ())],
        "objectives": {"job": {"within": within}},
    }
    return record(scenario | top).verify()


def test_a_backlog_that_falls_is_not_metastable():
    # Some 87 are queued at 15 s, and each second leaves 2.5 fewer.
    result = queueing(80, 30, "200ms", inject=[trigger("5s", "15s") | {"slow": 10}])
    found = all_findings(result)
    assert "metastable" not in found
    assert "had not ended when the load did, and the backlog was falling" in found["outage"].message


def test_a_backlog_that_stays_level_is_metastable():
    found = all_findings(queueing(100, 30, "200ms", inject=[trigger("5s", "15s")]))
    assert found["metastable"].to_json()["kind"] == "job"
    assert "a longer load may yet bring it back" in found["metastable"].message


def test_a_service_that_never_kept_up_is_overloaded_and_not_metastable():
    # The backlog grows by two a second from the start, but answers are late only after the fault.
    found = all_findings(queueing(125, 40, "3s", inject=[trigger("8s", "9s")]))
    assert found.keys() & {"outage", "overload", "metastable"} == {"outage", "overload"}


@pytest.mark.parametrize(
    ("values", "is_falling"),
    [
        ([9, 8, 7], False),
        ([9, 8, 7, 6], True),
        ([0, 0, 5, 6, 1, 1, 4, 4], True),
        ([0, 0, 1, 1, 5, 6, 4, 4], True),
        ([9, 9, 5, 4, 6, 4, 4, 3], False),
    ],
)
def test_a_backlog_falls_if_its_last_quarter_is_below_the_second_or_the_third(values, is_falling):
    series = Series()
    series.times, series.values = list(range(len(values) + 1)), [100, *values]
    assert series.is_falling(from_ns=1) == is_falling


@pytest.mark.parametrize(
    ("start", "until", "growth"),
    [("1s", "9.9s", 50), ("1s", "10s", 0), ("15s", "19.9s", 0), ("15s", "20s", 50)],
)
def test_growth_does_not_count_under_a_passing_fault(start, until, growth):
    # The later half is from 9.9 s to the last request at 19.9 s: 100 come, and 50 are served.
    result = queueing(200, 20, inject=[trigger(start, until) | {"task": "idle"}])
    assert result.summary["backlog_growth"] == growth
    assert result.is_overloaded == bool(growth)


@pytest.mark.parametrize(("seconds", "growth"), [(40, 50), (100, 0)], ids=["half", "a fifth"])
def test_growth_is_also_judged_where_one_kinds_load_ends(seconds, growth):
    idle = {"task": "idle", "rate": 10, "arrivals": "even", "until": f"{seconds}s"}
    assert queueing(200, 20, load=[idle]).summary["backlog_growth"] == growth


@pytest.mark.parametrize(
    ("spans", "outages"),
    [([(20, 70)], [(20, 61)]), ([(20, 60)], []), ([(20, 50), (60, 90)], [])],
)
def test_five_bad_requests_in_a_row_are_an_outage_of_a_quiet_route(spans, outages):
    load = [{"task": "job", "every": "10s", "until": "200s"}]
    result = record({"tasks": {"job": [failing(*spans)]}, "load": load}).verify()
    assert result.outages == [Outage("job", a * SECOND, b * SECOND) for a, b in outages]


def test_a_quiet_route_needs_three_slots_too():
    load = [{"task": "job", "rate": 4, "arrivals": "even", "until": "30s"}]
    assert record({"tasks": {"job": [failing((2, 4))]}, "load": load}).verify().outages == []


def recoveries(result):
    figures = result.summary["requests"]["job"]
    names = ("recovery_at_least_ns", "recovery_ns", "recovery_at_most_ns")
    return [None if figures[name] is None else figures[name] / SECOND for name in names]


@pytest.mark.parametrize(
    ("inject", "seconds", "at_most"),
    [
        ([trigger("8s", "15s")], 5, 5),
        ([trigger("8s", "12s"), trigger("9s", "17s")], 3, 8),
        ([trigger("8s", "12s"), trigger("9s", "20s")], 0, 8),
        ([trigger("8s", "12s"), trigger("9s", "30s")], 8, 8),
        ([trigger("2s", "10s"), trigger("9s", "30s")], 0, 10),
        ([trigger("8s", "39.9s")], 0, 0),
        ([trigger("2s", "6s"), trigger("3s", "8s")], 12, 14),
        # None of these is a fault of the outage. The last request comes at 39.9 s.
        ([], 10, 10),
        ([trigger("20s", "25s")], 10, 10),
        ([trigger("8s", "40s")], 10, 10),
        ([trigger("8s", "15s") | {"slow": 1}], 10, 10),
    ],
)
def test_the_recovery_of_an_outage_from_10_s_to_20_s(inject, seconds, at_most):
    result = steady([failing((10, 20))], 40, inject=inject).verify()
    assert recoveries(result) == [seconds, seconds, at_most]


@pytest.mark.parametrize(
    ("inject", "seconds"),
    [([trigger("4s", "8s")], 25 - 8), ([trigger("4s", "8s"), trigger("19s", "22s")], 25 - 22)],
)
def test_an_outage_takes_the_faults_of_the_one_before_if_it_has_none(inject, seconds):
    result = steady([failing((5, 10), (20, 25))], 40, inject=inject).verify()
    assert recoveries(result) == [seconds] * 3


def test_an_outage_that_has_not_ended_counts_as_far_as_it_went():
    result = steady([failing((5, 99))], 12, inject=[trigger("5s", "10s")]).verify()
    assert recoveries(result) == [2, None, None]


@pytest.mark.parametrize(
    ("back_at", "goal", "exit_code", "advice"),
    [
        # It came back 3 s after the later fault, and 8 s after the earlier.
        (20, {"max": "8s"}, 0, None),
        (20, {"max": "7s"}, 4, "evlab check"),
        (20, "3s", 4, "evlab check"),
        (20, {"max": "2s"}, 3, None),
        (20, {"min": "3s"}, 0, None),
        # It was still down at 40 s, which is 23 s after the later fault.
        (99, {"max": "23s"}, 4, "let the load go on longer"),
        (99, "30s", 4, "let the load go on longer"),
        (99, {"max": "22s"}, 3, None),
        (99, {"min": "1s"}, 3, None),
        (99, None, 0, None),
    ],
)
def test_a_goal_on_recovery(back_at, goal, exit_code, advice):
    inject = [trigger("8s", "12s"), trigger("9s", "17s")]
    expect = {"requests.job.recovery_ns": goal}
    result = steady([failing((10, back_at))], 40, inject=inject, expect=expect).verify()
    assert result.exit_code == exit_code
    if advice:
        assert advice in result.expectations[-1].undecided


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
        ("recovery_ns", {"min": 0}, False),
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
    assert [(each["name"], each["kind"]) for each in down["findings"]] == [("outage", "job")]


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_log_of_any_format_has_the_same_conclusions(number):
    capture = steady([failing((2, 6))]).bare()
    today = capture.verify()
    capture.header["format"] = number
    result = capture.verify()
    assert result.summary["requests"] == today.summary["requests"]
    assert result.findings == today.findings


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
