"""What a view writes: never over a user's file, and true for any ids."""

import json
import shutil

import pytest

from harness import ROOT, executor, scenario, stealing

CAPTURE = ROOT / "captures" / "virtual" / "pool-rejection" / "abort"


@pytest.mark.parametrize("victim", ["s.json", "abort/environment.json", "abort/events.jsonl"])
@pytest.mark.parametrize("view", [["trace", "link.json"], ["report", "link.html"]])
def test_no_output_replaces_a_scenario_or_evidence_through_a_link(lab, victim, view):
    shutil.copytree(CAPTURE, lab.folder / "abort")
    lab.write("\ufeff" + json.dumps(scenario({"a": []})))
    before = (lab.folder / victim).read_bytes()
    (lab.folder / view[1]).symlink_to(victim)
    assert lab.oracle(view[0], CAPTURE, "-o", view[1]).returncode == 2
    assert (lab.folder / victim).read_bytes() == before


def test_a_replaced_file_keeps_its_mode(lab):
    earlier = lab.write("earlier", "t.json")
    earlier.chmod(0o600)
    assert lab.oracle("trace", CAPTURE, "-o", earlier).returncode == 0
    assert earlier.stat().st_mode & 0o777 == 0o600
    assert "traceEvents" in earlier.read_text()


def test_minus_one_is_an_id_like_any_other(lab):
    events = [
        {"ev": name, "task": task, **fields}
        for task in (-1, 2)
        for name, fields in [
            ("submitted", {"kind": "k", "res": "p"}),
            ("started", {"thread": -1}),
            ("completed", {}),
            ("work_exited", {}),
        ]
    ] + [{"ev": "end", "status": "quiescent"}]
    header = {"format": 1, "order": "observed", "resources": {"p": executor()}}
    lines = [header, *({"seq": seq, "t": seq, **each} for seq, each in enumerate(events))]
    log = lab.write("\n".join(map(json.dumps, lines)) + "\n", "log.jsonl")
    text = lab.oracle("explain", log, "--task", "2").stdout
    assert "k #2, from the load" in text
    assert 'starts on thread -1 of "p"' in text


def test_each_arrow_leads_from_the_parent_to_its_child(lab):
    """Perfetto takes the topmost slice at an arrow's time. Here joiners run their own children."""
    content = scenario(
        {
            "r": [{"call": "c", "on": "f"}],
            "c": [{"fork": "d", "count": 3}, {"join": "all"}, {"fork": "d"}],
            "d": [{"compute": {"exp": "1ms"}}],
        },
        [{"task": "r", "rate": 400, "count": 40}],
        {"f": stealing(3)},
    )
    run = lab.run(content)
    lab.oracle("trace", run.folder, "-o", "t.json")
    events = json.loads((lab.folder / "t.json").read_text())["traceEvents"]

    def topmost(end):
        covering = [
            (round(each["ts"] * 1000), -each["dur"], each["args"]["task"])
            for each in events
            if each["ph"] == "X" and each["tid"] == end["tid"] and "task" in each["args"]
            if 0 <= round((end["ts"] - each["ts"]) * 1000) < round(each["dur"] * 1000)
        ]
        return max(covering)[2]

    ends = [topmost(each) for each in events if each["ph"] in "sf"]
    forks = [(each["parent"], each["task"]) for each in run.events("submitted") if "parent" in each]
    assert sorted(zip(ends[::2], ends[1::2], strict=True)) == sorted(forks)
