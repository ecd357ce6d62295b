"""`evlab compare` and `evlab fit`, on logs whose params are known and on a real system's."""

import json
import math

import pytest

import django_predictions as django
from fit_property import log_of, model, ranges_hold
from harness import scenario


def study(lab, command, content, measured, *options):
    done = lab.evlab(command, lab.write(content), "--measured", measured, "--json", *options)
    return done.returncode, json.loads(done.stdout or "null"), done.stderr


def test_a_model_agrees_with_its_own_run_and_a_stale_one_does_not(lab):
    measured = log_of(lab, model(100), "--seed=77")
    code, answer, _ = study(lab, "compare", model(100), measured)
    assert (code, answer["agrees"]) == (0, True)
    offered = [
        [each["offered"] for each in answer[side]["slots"]] for side in ("measured", "modelled")
    ]
    assert offered[0] == offered[1]
    code, answer, text = study(lab, "compare", model(100), measured, "--set=web_cost=1.5")
    assert (code, answer["agrees"], text.startswith("The model DIFFERS")) == (3, False, True)


def test_it_moves_only_what_was_wrong_and_its_file_keeps_the_load(lab):
    def two_routes(rate):
        """The second needs only the database, which tells the two costs apart."""
        content = model(rate)
        content["load"].append({"task": "query", "on": "db", "rate": 20, "until": "30s"})
        return content

    measured = log_of(lab, two_routes(160), "--set=db_cost=2", "--seed=77")
    content = two_routes(30) | {"caveats": {"capacity": "It is only an upper bound."}}
    code, answer, _ = study(lab, "fit", content, measured, "-o", "fitted.json")
    assert (code, answer["settings"]) == (0, {"web_cost": 1, "db_cost": pytest.approx(2, rel=0.1)})
    assert "load" not in json.loads((lab.folder / "fitted.json").read_text())
    assert lab.evlab("compare", "fitted.json", "--measured", measured).returncode == 0
    assert "upper bound" not in lab.evlab("check", "fitted.json", "--no-verify").stdout


def test_data_in_which_nothing_filled_shows_no_limit(lab):
    measured = log_of(lab, model(30), "--set=web_cost=2", "--seed=77")
    content = model(30) | {"caveats": {"capacity": "It is only an upper bound."}}
    _, answer, text = study(lab, "fit", content, measured, "-o", "fitted.json")
    assert answer["shows_a_limit"] is False
    assert "cannot show a limit" in text
    assert "upper bound" in lab.evlab("check", "fitted.json", "--no-verify").stdout


def test_a_param_with_no_effect_is_not_pinned_down(lab):
    content = model(40)
    content["params"]["threads"] = 50
    content["services"]["web"]["resources"]["threads"]["threads"] = "$threads"
    measured = log_of(lab, content, "--set=threads=90", "--seed=77")
    answer = study(lab, "fit", content, measured, "--vary=threads=1..100")[1]
    assert (answer["not_pinned"], answer["ranges"]["threads"][1]) == (["threads"], 100)


@pytest.mark.thorough
def test_the_ranges_hold_the_truth_nine_times_in_ten(lab):
    assert sum(ranges_hold(lab, seed) for seed in range(10)) >= 9


@pytest.mark.parametrize(
    "fault",
    [
        {"task": "query", "fail": 0.3, "start": "5s", "until": "15s"},
        {"task": "query", "delay": "500ms", "start": "3s", "until": "9s"},
    ],
)
def test_data_of_another_shape_does_not_fit(lab, fault):
    measured = log_of(lab, model(60) | {"inject": [fault]}, "--seed=77")
    code, answer, _ = study(lab, "fit", model(60), measured, "-o", "fitted.json")
    assert (code, answer["agrees"], (lab.folder / "fitted.json").exists()) == (3, False, False)


def test_an_incident_gives_how_slow_the_database_was(lab):
    content = model(60) | {
        "inject": [{"task": "query", "slow": "$slow", "start": "10s", "until": "20s"}]
    }
    content["params"]["slow"] = 1
    measured = log_of(lab, content, "--set=slow=9", "--seed=77")
    low, high = study(lab, "fit", content, measured, "--vary=slow=1..50")[1]["ranges"]["slow"]
    assert 5 < low <= 9 <= high < 25


def test_a_range_query_of_a_histogram(lab):
    """Exponential times of 100 ms on average, 20 a second."""
    series = [
        {
            "metric": {"le": le},
            "values": [[15 * n, str(20 * (1 - math.exp(-float(le) / 0.1)))] for n in range(9)],
        }
        for le in ("0.025", "0.05", "0.1", "0.25", "0.5", "1", "+Inf")
    ]
    measured = lab.write({"data": {"resultType": "matrix", "result": series}}, "q.json")
    content = scenario(
        {"a": [{"sleep": {"exp": "$mean"}}]}, [{"task": "a", "rate": 1, "until": "9s"}]
    )
    codes = [
        study(lab, "compare", content | {"params": {"mean": e}}, measured)[0]
        for e in ("100ms", "200ms")
    ]
    assert codes == [0, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,path\n" + "1,/get\n" * 50, "no status and no duration"),
        ("time,path,status\n1,/get,200", "too few"),
        ("time,path,status,duration\n" + "1,/get,200,12.5\n" * 50, "seconds or milliseconds"),
        ("time,path,status\n" + "1,/jane-doe,200\n" * 50, "match no kind"),
        ('{"resourceSpans": []}', "neither an access log"),
    ],
)
def test_a_bad_file_gets_its_cause_and_no_word_of_it_is_shown(lab, text, cause):
    content = model(10)
    content["load"].append({"task": "query", "on": "db", "count": 1})
    code, _, said = study(lab, "compare", content, lab.write(text, "m.csv"))
    assert code == 2
    assert cause in said
    assert "jane" not in said


def test_a_route_may_be_given_its_kind(lab):
    measured = log_of(lab, model(30), "--seed=77")
    renamed = lab.write((lab.folder / measured).read_text().replace("/get", "/v2/x/17"), "r.csv")
    assert study(lab, "compare", model(30), renamed, "--route", "/v2/x/{id}=get")[0] == 0


@pytest.mark.thorough
@pytest.mark.parametrize("name", django.INPUTS)
def test_one_load_test_predicts_the_django_shop(lab, name):
    """It really carried 79 to 97 a second, and 58 to 88% failed in p130, and 43 to 57% in spike."""
    assert 0.65 * 97 <= django.capacity(lab, name, {}) <= 1.35 * 79
    assert django.error_rate(lab, name, "p130", {}) > 0.5
    params = django.fitted_params(lab, name)
    for run, least, most in (("p60", 0, 0.1), ("p130", 0.48, 0.98), ("spike", 0.33, 0.67)):
        assert least <= django.error_rate(lab, name, run, params) <= most
    if name != "scrapes":
        assert 11 <= django.drain_seconds(lab, name, params) <= 18


def steady_log(lab, row_of, count=240):
    rows = (f"{n / 10},{row_of(n)}" for n in range(count))
    return lab.write("\n".join(["start,path,status,duration_ms", *rows]), "m.csv")


@pytest.mark.parametrize(
    ("row_of", "code"),
    [
        (lambda n: "/a,200,20", 0),
        (lambda n: f"/a,200,{20 if n % 4 else 2000}", 3),
        (lambda n: "/a,200,20" if n % 7 else "/new,500,20", 3),
        (lambda n: "/a,200,20" if n % 30 else "/new,200,8000", 3),
        (lambda n: "/a,404,20", 3),
        (lambda n: "/a,200,20" if n % 40 else "/a,500,20", 3),
    ],
    ids=[
        "as modelled",
        "a slow quarter",
        "a new route that fails",
        "a rare new route that is slow",
        "all turned away",
        "a few errors",
    ],
)
def test_a_short_log_is_judged_beyond_its_median(lab, row_of, code):
    content = scenario({"a": [{"sleep": "20ms"}]}, [{"task": "a", "rate": 1, "until": "9s"}])
    assert study(lab, "compare", content, steady_log(lab, row_of))[0] == code


def test_a_short_outage_in_a_long_log_is_not_lost(lab):
    content = scenario({"a": [{"sleep": "20ms"}]}, [{"task": "a", "rate": 1, "until": "9s"}])
    log = steady_log(lab, lambda n: f"/a,{500 if 6000 <= n < 6040 else 200},20", 12_000)
    code, _, text = study(lab, "compare", content, log, "--seeds=2")
    assert code == 3
    assert "from 600 s to 610 s, the error rate was really 40%" in text


@pytest.mark.parametrize(("broken", "code"), [(10, 0), (200, 2)])
def test_lines_that_cannot_be_read_are_counted_and_most_are_refused(lab, broken, code):
    content = scenario({"a": [{"sleep": "20ms"}]}, [{"task": "a", "rate": 1, "until": "9s"}])
    log = steady_log(lab, lambda n: "/a,200,20", 100)
    log.write_text(log.read_text() + "\nnoon,/a,200,20" * broken)
    got, _, text = study(lab, "compare", content, log)
    assert got == code
    assert f"{broken}" in next(line for line in text.splitlines() if "cannot be read" in line)


def test_a_stall_that_the_model_does_not_have_shows_no_limit(lab):
    measured = steady_log(lab, lambda n: f"/get,200,{110 if 300 < n < 400 else 10}", 900)
    assert study(lab, "fit", model(10), measured)[1]["shows_a_limit"] is False
