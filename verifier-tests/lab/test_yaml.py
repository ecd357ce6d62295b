"""A scenario in YAML is the same scenario, and an error in either form gives its line."""

import json

import pytest

from harness import SCENARIOS

TEXT = """\
# A comment
format: 1
resources:
  p: &pool {type: executor, threads: 2}
  q: {<<: *pool, threads: 3}
tasks:
  no: [{sleep: 1ms}, {fail: false}]
load:
  - task: no
    on: p
    count: 1
  - {task: no, on: q, count: 2, about: "1"}
"""
SAME = {
    "format": 1,
    "resources": {"p": {"type": "executor", "threads": 2}, "q": {"type": "executor", "threads": 3}},
    "tasks": {"no": [{"sleep": "1ms"}, {"fail": False}]},
    "load": [{"task": "no", "on": "p", "count": 1}, {"task": "no", "on": "q", "count": 2}],
}


@pytest.mark.parametrize(
    "text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n\r\n"), f"---\n{TEXT}...\n"]
)
def test_it_is_the_same_scenario(lab, text):
    assert lab.summary(lab.write(text, "s.yml")) == lab.summary(SAME)


@pytest.mark.parametrize("path", sorted(SCENARIOS.glob("templates/*.json")), ids=lambda p: p.stem)
def test_init_prints_each_template_in_yaml(lab, path):
    printed = lab.write(lab.evlab("init", path.stem, "--yaml").stdout, "s.yaml")
    assert not printed.read_text().startswith("{")
    both = [lab.evlab("run", each, "--no-log", "--json").stdout for each in (printed, path)]
    assert both[0] == both[1] != ""


def test_extends_crosses_the_forms(lab):
    lab.write(TEXT, "base.yaml")
    lab.write({"extends": "base.yaml", "seed": 5}, "middle.json")
    assert lab.summary(lab.write("extends: middle.json", "top.yaml")) == lab.summary(
        SAME | {"seed": 5}
    )


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LAUGHS, "limit of 200,000 values"),
        ("a: " + "[" * 500_000, "deeper than the limit"),
        ("a: &a [*a]", "no anchor of this name"),
        ("a: 1\na: 2", 'line 2, column 1: the key "a" is repeated'),
        (TEXT + "---\n" + TEXT, "a second document"),
        ("objectives: {*: {within: 1s}}", "a bare * needs quotes"),
        ("a: !!binary x", "no tags"),
        ("", "no scenario"),
        (TEXT.replace("on: p", "on: nowhere"), "(line 10)"),
        (TEXT.replace("fail: false", "fail: no"), "(line 7)"),
        (TEXT + "cases:\n  c:\n    expect:\n      nothing: 1\n", "(line 16)"),
    ],
    ids=lambda each: each[:20],
)
def test_bad_yaml_is_refused_with_its_cause(lab, text, words):
    done = lab.evlab("validate", lab.write(text, "s.yaml"))
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_an_error_in_json_gives_its_line_in_the_file_that_holds_it(lab):
    lab.write(SAME | {"inject": [{"task": "no", "slow": 2}]}, "base.json")
    top = {"about": "é \U0001f600", "extends": "base.json", "inject": [{"task": "none", "slow": 2}]}
    done = lab.evlab("validate", lab.write(json.dumps(top, indent="\t")))
    assert "s.json: inject[1].task" in done.stderr
    assert "(line 6)" in done.stderr


def test_what_does_nothing_is_warned_of(lab):
    content = SAME | {
        "services": {"s": {}},
        "tasks": {"no": [{"try": []}]},
        "load": SAME["load"][:1],
    }
    warnings = lab.evlab("validate", lab.write(content)).stderr
    for place in ("services.s: nothing", "resources.q: nothing", "tasks.no[0]: with neither"):
        assert place in warnings
    assert "resources.p" not in warnings
