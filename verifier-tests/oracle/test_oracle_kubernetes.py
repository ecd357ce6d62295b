"""The autoscaler and the rolling update decide as Kubernetes was recorded to."""

import json
from collections import Counter

import pytest

from evlab_oracle.model.reconciling import leeway, next_move
from evlab_oracle.model.scaling import Sample, decide, recommend
from evlab_oracle.model.services import Autoscaling
from harness import ROOT, SECOND


def recorded(name):
    path = ROOT / "verifier-tests" / "kubernetes" / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()]


AUTOSCALERS, UPDATES = recorded("hpa"), recorded("rollout")


def by_id(recording):
    return recording["id"]


def standing(pod, now, autoscaler):
    """Rule 2 of the recordings' README."""
    state, cpu, sampled_until, started_at, changed_at = pod
    if state in "TP":
        return "ignored" if state == "T" else "unready"
    if cpu is None:
        return "missing"
    ready_throughout = state == "R" and changed_at <= sampled_until - autoscaler["window"]
    return "good" if ready_throughout or now - started_at >= autoscaler["cpuInit"] else "unready"


def sample_of(decision, autoscaler):
    pods = [(standing(pod, decision["t"], autoscaler), pod[1]) for pod in decision["pods"]]
    counts = Counter(name for name, _ in pods)
    usage = sum(cpu for name, cpu in pods if name == "good")
    return Sample(
        counts["good"], counts["unready"], counts["missing"], usage, autoscaler["request"]
    )


def test_all_the_recordings_are_there():
    assert (sum(len(each["decisions"]) for each in AUTOSCALERS), len(UPDATES)) == (1104, 22)


@pytest.mark.parametrize("autoscaler", AUTOSCALERS, ids=by_id)
def test_each_recommendation(autoscaler):
    decisions, target = autoscaler["decisions"], float(autoscaler["target"])
    ours = [recommend(sample_of(each, autoscaler), each["cur"], target) for each in decisions]
    assert ours == [each["raw"] for each in decisions]


@pytest.mark.parametrize("autoscaler", [a for a in AUTOSCALERS if not a["behavior"]], ids=by_id)
def test_each_decision(autoscaler):
    settings = Autoscaling(
        place="autoscale",
        least=autoscaler["min"],
        most=autoscaler["max"],
        target=autoscaler["target"] * 10**7,
        request=autoscaler["request"] * 10**6,
        of=None,
        every_ns=autoscaler["sync"] * SECOND,
        down_after_ns=autoscaler["downWindow"] * SECOND,
    )
    remembered, ours = ((round(autoscaler["first"] * SECOND), autoscaler["start"]),), []
    for each in autoscaler["decisions"]:
        sample, now = sample_of(each, autoscaler), round(each["t"] * SECOND)
        wanted, remembered = decide(settings, each["cur"], sample, now, remembered)
        ours.append(wanted)
    assert ours == [each["to"] for each in autoscaler["decisions"]]


def roll_out(update):
    """Its rows, where each pod takes the whole `startup` to start and the whole `drain` to end."""
    wanted = old = update["replicas"]
    allowed = leeway((update["maxSurge"], update["maxUnavailable"]), wanted)
    now, ready_at, gone_at = 0, [], []
    while now is not None:
        serving = sum(time <= now for time in ready_at)
        while move := next_move(wanted, allowed, old, len(ready_at), serving):
            if move == "add":
                ready_at.append(now + update["startup"])
            else:
                assert move == "remove old"
                old -= 1
                gone_at.append(now + update["drain"])
        yield [now, old, len(ready_at) - serving, serving, sum(time > now for time in gone_at)]
        now = min((time for time in ready_at + gone_at if time > now), default=None)


@pytest.mark.parametrize("update", UPDATES, ids=by_id)
def test_each_rolling_update(update):
    assert list(roll_out(update)) == update["settled"]
