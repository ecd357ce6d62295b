"""The committed captures belong to their scenarios, and those of earlier formats still open."""

import json
import shutil

import pytest

from harness import ROOT, SCENARIOS

ARCHIVE = ROOT / "captures" / "archive"
# What each format's release answered.
ANSWERS = {
    f"{path.parent.name}/{name}": answer
    for path in sorted(ARCHIVE.glob("*/answers.json"))
    for name, answer in json.loads(path.read_text()).items()
}


def flattened(figures, path=()):
    if not isinstance(figures, dict):
        return {path: figures}
    return {
        place: figure
        for key, each in figures.items()
        for place, figure in flattened(each, (*path, key)).items()
    }


def is_drawn_anew(name, path):
    """Whether its release defined that figure otherwise."""
    if path[-1] in ("down_ns", "recovery_ns", "down_at_end_ns", "backlog_growth", "busy_share"):
        return True
    # Format 2 left pending the requests that this service never answers.
    of_the_pending = {"pending", "unanswered", "error_rate", "good_share", "response_ns", "slots"}
    return name == "format-2/virtual/dies-halfway" and not of_the_pending.isdisjoint(path)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_capture_of_an_earlier_format_keeps_its_verdict_counts_and_times(lab, name):
    answer = json.loads(lab.oracle("verify", ARCHIVE / name, "--json").stdout)
    assert answer["verdict"] == ANSWERS[name]["verdict"]
    then, now = flattened(ANSWERS[name]["summary"]), flattened(answer["summary"])
    kept = [path for path in then if not is_drawn_anew(name, path)]
    assert {path: now[path] for path in kept} == {path: then[path] for path in kept}
    if "/virtual/" in name:
        older = {".".join(path[:3]) for path in then if is_drawn_anew(name, path)}
        assert set(answer["skipped"]) == older


def test_its_conclusions_are_drawn_anew(lab):
    # Its release called it metastable, though the backlog was draining.
    name = "format-2/virtual/draining"
    answer = json.loads(lab.oracle("verify", ARCHIVE / name, "--json").stdout)
    assert "metastable" in ANSWERS[name]["findings"]
    assert [finding["name"] for finding in answer["findings"]] == ["outage", "queue_age"]


@pytest.mark.parametrize(
    ("name", "figure", "claim", "rules"),
    [
        ("format-3/virtual/two-faults", "down_ns", 1, []),
        ("format-3/virtual/two-faults", "recovery_ns", None, []),
        ("format-3/virtual/two-faults", "down_ns", None, ["claim.summary"]),
        ("format-3/virtual/two-faults", "down_ns", {"host": "mine"}, ["claim.summary"]),
        ("format-3/virtual/two-faults", "pending_growth", 1, ["claim.summary"]),
        ("format-3/virtual/two-faults", "recovery_at_least_ns", 0, ["form.allowlist"]),
        ("format-3/virtual/dies-halfway", "pending", 10**6, ["claim.summary"]),
        ("format-2/virtual/dies-halfway", "pending", 10**6, []),
        ("format-2/virtual/dies-halfway", "good", 10**6, ["claim.summary"]),
        ("format-2/virtual/dies-halfway", "slots", {"host": "mine"}, ["claim.summary"]),
        ("format-2/virtual/draining", "pending", 10**6, ["claim.summary"]),
        ("format-2/virtual/draining", "down_at_end_ns", 0, ["form.allowlist"]),
    ],
)
def test_all_else_that_it_claims_is_still_checked(lab, tmp_path, name, figure, claim, rules):
    capture = shutil.copytree(ARCHIVE / name, tmp_path / "forged")
    summary = json.loads((capture / "summary.json").read_text())
    summary["requests"]["a"][figure] = claim
    (capture / "summary.json").write_text(json.dumps(summary))
    answer = json.loads(lab.oracle("verify", capture, "--json").stdout)
    assert [violation["rule"] for violation in answer["violations"]] == rules


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.thorough
def test_a_capture_of_an_earlier_format_can_be_replayed_and_viewed(lab, name):
    capture = ARCHIVE / name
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
