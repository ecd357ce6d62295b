"""One file over another."""

import json

import pytest

from harness import executor, scenario

BASE = scenario(
    {"a": [{"call": "b", "timeout": "$wait"}], "b": [{"sleep": "1s"}], "spare": []},
    resources={"p": executor(2, queue=5)},
    params={"wait": "1ms"},
    inject=[{"task": "b", "slow": 2}],
    expect={"requests.a.ok": 1},
)


@pytest.fixture
def lab(lab):
    (lab.folder / "in").mkdir()
    lab.write(BASE, "in/base.json")
    return lab


def over(lab, **patch):
    return lab.write({"extends": "base.json", **patch}, "in/mine.json")


def test_it_is_a_merge_patch_with_its_exceptions(lab):
    path = over(
        lab,
        resources={"p": {"threads": 3, "queue": None}},
        tasks={"spare": None},
        params={"wait": None},
        inject=[{"task": "b", "slow": 3}],
        expect={"tasks.a.latency_ns": None},
    )
    log = (lab.capture(path) / "events.jsonl").read_text()
    assert json.loads(log.splitlines()[0])["scenario"] == scenario(
        {"a": [{"call": "b", "timeout": None}], "b": [{"sleep": "1s"}]},
        resources={"p": executor(3)},
        inject=[{"task": "b", "slow": 2}, {"task": "b", "slow": 3}],
        expect={"requests.a.ok": 1, "tasks.a.latency_ns": None},
    )
    assert "base.json" not in log


@pytest.mark.parametrize("command", ["validate", "check", "chaos", "sweep"])
def test_an_error_names_the_file_that_holds_the_key(lab, command):
    def holder(**patch):
        return lab.evlab(command, over(lab, **patch)).stderr.split(".json:")[0].split("/")[-1]

    assert holder(resources={"p": {"queue": -1}}) == "mine"
    assert holder(inject=[{"task": "x", "slow": 2}]) == "mine"
    lab.write(BASE | {"resources": {"p": executor(-1)}}, "in/base.json")
    assert holder(resources={"p": {"queue": 1}}) == "base"
    lab.write(BASE | {"inject": [{"task": "x", "slow": 2}]}, "in/base.json")
    assert holder(inject=[{"task": "b", "slow": 2}]) == "base"


@pytest.mark.parametrize(
    ("base", "words"),
    [
        ("mine.json", "circle"),
        ("gone.json", "gone.json: cannot read"),
        (".", "no plain"),
        (1, "path"),
    ],
)
def test_a_bad_base_is_refused(lab, base, words):
    done = lab.evlab("validate", over(lab, extends=base))
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.parametrize(("bases", "code"), [(8, 0), (9, 2)])
def test_a_chain_has_a_limit(lab, bases, code):
    lab.write(BASE, "0.json")
    paths = [lab.write({"extends": f"{n}.json"}, f"{n + 1}.json") for n in range(bases)]
    assert lab.evlab("validate", paths[-1]).returncode == code


@pytest.mark.parametrize(
    "command", [["check"], ["sweep"], ["chaos"], ["tune", "--vary=wait=1s,2s"]]
)
def test_no_output_replaces_a_base(lab, command):
    base = lab.write({key: BASE[key] for key in BASE if key != "format"}, "in/base.json")
    before = base.read_text()
    assert lab.evlab(*command, over(lab, format=1), "--csv", base).returncode == 2
    assert base.read_text() == before


@pytest.mark.parametrize(("wait", "ns"), [(None, 5 * 10**9), ("2s", 2 * 10**9)])
def test_a_param_that_is_null_gives_way_to_the_value_beside_it(lab, wait, ns):
    content = scenario({"a": [{"sleep": "$wait or 5s"}]}, params={"wait": wait})
    assert lab.summary(lab.write(content))["requests"]["a"]["response_ns"]["max"] == ns
