"""Bad, odd and oversized scenarios."""

import json
import resource

import pytest

from bad_scenarios import INCONSISTENT, MISSHAPEN
from harness import SCENARIOS, scenario

CLEAN = (SCENARIOS / "retry-amplification.json").read_text()


def refusal(lab, content):
    done = lab.evlab("run", lab.write(content).name)
    assert (done.returncode, done.stdout) == (2, "")
    assert not (lab.folder / "evlab-out").exists()
    assert "s.json" in done.stderr
    return done.stderr


@pytest.mark.parametrize(("content", "named"), MISSHAPEN + INCONSISTENT)
def test_a_bad_scenario_is_refused_with_place_and_cause(lab, content, named):
    assert named in refusal(lab, content)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('{"format": 1,\n  "tasks": }', "line 2, column 12"),
        ('{"format": 1, "format": 1}', "duplicate"),
        (CLEAN + CLEAN, "end of file"),
        ("", "s.json"),
        ("[" * 5000, "s.json"),
        (" " * 2**20 + CLEAN, "1 MiB"),
    ],
    ids=["syntax", "repeated key", "two objects", "empty", "deep", "large"],
)
def test_bad_json_is_refused(lab, text, named):
    assert named in refusal(lab, text)


def test_utf_16_is_named(lab):
    (lab.folder / "s.json").write_text(CLEAN, encoding="utf-16")
    assert "UTF-8" in refusal(lab, lab.folder / "s.json")


def test_nesting_and_parameter_growth_are_bounded(lab):
    steps = []
    for _ in range(60):
        steps = [{"repeat": 1, "do": steps}]
    assert "deep" in refusal(lab, scenario({"a": steps}))
    params = {f"p{i}": [{"try": f"$p{i + 1}"}] * 10 for i in range(12)} | {"p12": []}
    assert "s.json" in refusal(lab, scenario({"a": "$p0"}, params=params))


def test_one_bad_file_stops_all_before_anything_runs(lab):
    assert lab.evlab("run", SCENARIOS / "bulkhead.json", lab.write("{")).returncode == 2
    assert not (lab.folder / "evlab-out").exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: json.dumps(json.loads(text), sort_keys=True),
        lambda text: json.dumps(
            json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1]))
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_bytes(lab, save):
    def log(text):
        return (lab.capture(text, case="bounded-backoff") / "events.jsonl").read_bytes()

    assert log(save(CLEAN)) == log(CLEAN)


FOREVER = {"repeat": "unlimited"}
RUNAWAYS = {
    "steps_per_instant": scenario({"a": [FOREVER | {"do": []}]}),
    "events": scenario({"a": [FOREVER | {"do": [{"sleep": "1ms"}]}]}),
    "live_tasks": scenario({"a": [{"fork": "a", "count": 2}, {"join": "all"}]}),
    "time": scenario({"a": [FOREVER | {"do": [{"sleep": "1000000h"}]}]}),
}


@pytest.mark.parametrize("limit", RUNAWAYS)
def test_a_runaway_ends_as_a_watchdog_that_names_its_limit(lab, limit):
    small = {limit: 1000} if limit != "time" else {}
    path = lab.write(RUNAWAYS[limit] | {"limits": small})
    assert lab.run(path).events("end", status="watchdog", limit=limit)
    done = lab.evlab("run", path, "--verify")
    assert done.returncode == 4
    assert "tasks.a[0]" in done.stderr


@pytest.mark.long
@pytest.mark.parametrize("limit", RUNAWAYS)
def test_the_default_limits_stop_a_runaway_within_4_gib(lab, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    done = lab.evlab("run", lab.write(RUNAWAYS[limit]), "--no-log", preexec_fn=cap)
    assert done.returncode == 4
    assert limit in done.stderr


def test_a_key_that_is_like_no_other_gets_no_guess(lab):
    content = {"format": 1, "services": {"s": {"abracadabra": 1}}, "tasks": {}, "load": []}
    assert "did you mean" not in lab.evlab("validate", lab.write(content)).stderr
