"""What the views draw adds up to the figures that the oracle rebuilt."""

import json
import random
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from evlab_oracle.views import story
from evlab_oracle.views.commands import load, sketch
from evlab_oracle.views.trace import write_trace
from harness import ROOT, SCENARIOS
from random_scenarios import random_scenario

CAPTURES = sorted(path.parent for path in (ROOT / "captures").glob("[vj]*/**/events.jsonl"))


def check_lines(capture, history):
    """The streamed lines, however thinned, agree with the whole history, and keep the peaks."""
    _, charts = sketch(str(capture), 300)
    for name, what, slot_ns, points in charts["lines"]:
        copies = [
            each for copy, each in history.resources.items() if copy.partition("@")[0] == name
        ]
        if what in ("active", "queued") and copies:
            for time, value in [] if slot_ns else dict(points).items():
                assert value == sum(getattr(each, what).at(time) for each in copies), (name, time)
            spec = history.header.get("scenario", {}).get("resources", {}).get(name, {})
            if name not in charts["fleets"] and not spec.get("per"):
                peak = history.summary["resources"][name][f"peak_{what}"]
                assert max(value for _, value in points) == peak, name
    for id, _, _, _, moments, _ in charts["tasks"]:
        for time, (state, doing, *_) in {m[0]: charts["activities"][m[2]] for m in moments}.items():
            true = history.tasks[int(id)].at(time)
            assert doing.startswith("does more") or state == (
                true.activity.state if true else "ended"
            )
    kept = {int(row[0]) for row in charts["tasks"]}
    for begin, until in charts["whole"]:
        for time in (begin, min(until - 1, history.end)):
            assert {task.id for task, _ in history.live_at(time)} <= kept
    return charts


def check_against_summary(history):
    wasted = Counter()
    for task in history.tasks.values():
        wasted[task.kind] += task.wasted_ns(history.end)
    for kind, figures in history.summary["tasks"].items():
        assert wasted[kind] == figures["wasted_ns"], kind


def check_trace(history, path):
    """Slices nest, and each flow binds to a slice at both ends, as the format demands."""
    with open(path, "w") as file:
        write_trace(history, file)
    events = json.loads(path.read_text())["traceEvents"]
    slices, flows = defaultdict(list), defaultdict(list)
    for event in events:
        assert {"ph", "pid", "tid", "name"} <= event.keys()
        begin = round(event.get("ts", 0) * 1000)
        if event["ph"] == "X":
            slices[event["tid"]].append((begin, begin + round(event["dur"] * 1000)))
        elif event["ph"] in "sf":
            flows[event["id"]].append((event["tid"], begin))
    assert slices.keys() == {event["tid"] for event in events if event["name"] == "thread_name"}
    for track in slices.values():
        open_ends = []
        for begin, end in sorted(track, key=lambda each: (each[0], -each[1])):
            open_ends = [each for each in open_ends if each > begin]
            assert all(end <= each for each in open_ends)
            open_ends.append(end)
    for fork, start in list(flows.values())[:50]:
        assert fork[1] <= start[1]
        assert all(any(a <= t <= b for a, b in slices[track]) for track, t in (fork, start))


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: "/".join(path.parts[-3:]))
@pytest.mark.thorough
def test_committed_captures(capture, tmp_path):
    history = load(str(capture))
    check_lines(capture, history)
    check_against_summary(history)
    check_trace(history, tmp_path / "trace.json")


@pytest.mark.parametrize("batch", range(8))
@pytest.mark.thorough
def test_random_scenarios(lab, batch):
    for seed in range(batch * 25, batch * 25 + 25):
        capture = lab.capture(random_scenario(random.Random(seed)))
        history = load(str(capture))
        # A watchdog may cut a turn between two events that belong together.
        if history.summary["status"] != "watchdog":
            check_lines(capture, history)
            check_against_summary(history)
        check_trace(history, lab.folder / "trace.json")
        for task in list(history.tasks.values())[:10]:
            assert "\n".join(story.tell_task(history, task)).startswith(task.name)
        assert "\n".join(story.dump(history, history.end // 2)).startswith("At ")


def test_thinning_keeps_the_peaks_and_says_so(lab):
    capture = lab.capture(SCENARIOS / "mm1.json", "--set", "count=5000")
    charts = check_lines(capture, load(str(capture)))
    assert all(slot_ns and len(points) < 400 for _, _, slot_ns, points in charts["lines"])
    assert 0 < len(charts["tasks"]) < 100


def test_a_kept_task_does_not_seem_to_run_beneath_one_that_is_left_out(lab):
    capture = lab.capture(SCENARIOS / "granularity.json", case="too-fine")
    history, (_, charts) = load(str(capture)), sketch(str(capture), 2000)
    assert len(charts["tasks"]) < len(history.tasks)
    for id, _, _, _, moments, _ in charts["tasks"]:
        for (begin, _, activity, _), (end, *_) in pairwise(moments):
            if charts["activities"][activity][0] == "running" and end > begin:
                assert history.tasks[int(id)].at((begin + end) // 2).activity.state == "running"
