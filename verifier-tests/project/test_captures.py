"""The committed captures belong to their scenarios, and those of earlier formats still open."""

import json

import pytest

from harness import ROOT, SCENARIOS

ARCHIVE = ROOT / "captures" / "archive"
# What each format's release answered.
ANSWERS = {
    f"{path.parent.name}/{name}": answer
    for path in sorted(ARCHIVE.glob("*/answers.json"))
    for name, answer in json.loads(path.read_text()).items()
}


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.thorough
def test_a_capture_of_an_earlier_format_keeps_its_answer_and_can_be_viewed(lab, name):
    capture = ARCHIVE / name
    answer = json.loads(lab.oracle("verify", capture, "--json").stdout)
    answer["findings"] = [finding["name"] for finding in answer["findings"]]
    assert {key: answer[key] for key in ANSWERS[name]} == ANSWERS[name]
    assert lab.evlab("replay", capture).returncode == (0 if "/virtual/" in name else 4)
    for view in (["explain", "--at", "1ms"], ["trace", "-o", "t.json"], ["report", "-o", "r.html"]):
        assert lab.oracle(*view, capture).returncode == 0


@pytest.mark.parametrize(("clock", "code"), [("virtual", 0), ("real", 4)])
def test_each_header_is_its_scenario_files(lab, clock, code):
    top = ROOT / "captures" / clock
    held = 0
    for path in SCENARIOS.rglob("*.json"):
        folder = top / path.relative_to(SCENARIOS).with_suffix("")
        if folder.exists():
            done = lab.evlab("replay", folder, "--scenario", path)
            assert (done.returncode, "another seed" in done.stdout) == (code, False), done.stdout
            held += done.stdout.count("\n")
    assert held == len(list(top.rglob("events.jsonl")))
