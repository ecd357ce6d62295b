"""Holds what the oracle says at a horizon against what happens when the run goes on.

    python3 verifier-tests/horizon_property.py N [FIRST]    # N seeds, from FIRST or 0

The waits are rebuilt here from the events alone, so that the oracle does not judge itself.
"""

import json
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict

from harness import Lab
from random_scenarios import random_scenario, tangled_scenario

OUTCOMES = {"completed", "failed", "rejected", "discarded", "cancelled", "drained"}
# What is done to a task. An interrupt that stops its wait shows in the events that follow.
NO_MOVE = {"cancelled", "discarded", "drained", "rejected", "queued", "dequeued"}
NO_MOVE |= {"cancel_signal", "interrupt_observed", "expired"}


def movers(events):
    own = {event.get("task") for event in events if event["ev"] not in NO_MOVE}
    return own | {event.get("parent") for event in events}


class Waits:
    """Who waits for whom after the last of some events."""

    def __init__(self, content, events):
        self.kinds, self.resources = content["tasks"], dict(content["resources"])
        for service in content.get("services", {}).values():
            self.resources |= service["resources"]
        self.live, self.state, self.joined, self.roots = {}, {}, {}, {}
        self.children, self.stacks, self.holders, self.workers = (
            defaultdict(list) for _ in range(4)
        )
        self.decided, self.started, self.raw = set(), set(), defaultdict(set)
        for event in events:
            self.follow(event, event["ev"], event.get("task"))

    def follow(self, event, name, task):
        if name == "submitted":
            self.live[task] = event
            self.roots[task] = self.roots.get(event.get("parent"), task)
            self.children[event.get("parent")].append(task)
        elif name == "worker_started":
            self.workers[event["res"]].append(event["thread"])
        elif name == "worker_retired":
            self.workers[event["res"]].remove(event["thread"])
        elif name in ("started", "resumed"):
            self.started.add(task)
            self.stacks[event["thread"]].append(task)
        elif name in ("work_exited", "suspended"):
            # One that crashes while it is suspended is on no thread.
            next((stack for stack in self.stacks.values() if task in stack), [task]).remove(task)
        elif name in ("crashed", "gone"):
            self.forget_replica(f"_{event['service']}@{event['replica']}")
        elif name == "join":
            self.joined[task] = event["children"]
        elif name in ("acquired", "released"):
            self.follow_permit(event, name, task)
        elif name in OUTCOMES:
            self.decided.add(task)
        if name == "work_exited" or (name in OUTCOMES and task not in self.started):
            self.live.pop(task)
        if name not in ("cancelled", "cancel_signal", "interrupt_observed", "expired"):
            self.state[task] = event

    def forget_replica(self, suffix):
        for by_resource in (self.workers, self.holders, self.raw):
            for name in [name for name in by_resource if name.endswith(suffix)]:
                del by_resource[name]

    def follow_permit(self, event, name, task):
        if "step" not in event or "hold" not in self.step(event["step"]):
            self.raw[event["res"]].add(self.roots[task])
        elif name == "acquired":
            self.holders[event["res"]].append(task)
        else:
            self.holders[event["res"]].remove(task)

    def step(self, place):
        step = self.kinds
        for key in re.findall(r"\w+", place)[1:]:
            step = step[int(key) if key.isdigit() else key]
        return step

    def of(self, task):
        """Those that it surely waits for, and those that it may wait for."""
        event = self.state[task]
        for stack in self.stacks.values():
            if task in stack[:-1]:
                return [stack[stack.index(task) + 1]], []
        on = event.get("on")
        if event["ev"] in ("queued", "overflow") or on in ("room", "grace", "quiet"):
            return self.of_pool(event["res"]), []
        if on in ("join", "exit"):
            return self.of_join(task, event)
        if on == "permit":
            raw = [t for t in self.live if self.roots[t] in self.raw[event["res"]]]
            return self.holders[event["res"]], raw + self.signallers(event["res"])
        if on == "gate":
            return self.of_gate(event["res"])
        return [], []

    def signallers(self, name):
        """A permit that nobody owns may come from anyone who releases it."""
        name = name.partition("#")[0].partition("@")[0]
        if self.resources[name].get("owned", True):
            return []
        steps = {task: json.dumps(self.kinds.get(each["kind"])) for task, each in self.live.items()}
        return [task for task in steps if f'"release": "{name}"' in steps[task]]

    def of_pool(self, name):
        """One that is yet to grow on a timer holds nobody up for sure."""
        pool, workers = self.resources[name.partition("@")[0]], self.workers[name]
        if isinstance(pool.get("grow"), dict) and len(workers) < pool["max"]:
            return []
        return [task for worker in workers for task in self.stacks[worker][:1]]

    def of_join(self, task, event):
        children = self.children[task]
        sure = children if self.joined[task] == len(children) else []
        if "call" in self.step(event["step"]):
            sure = children = children[-1:]
        over = self.decided if event["on"] == "join" else ()
        return [[c for c in each if c in self.live and c not in over] for each in (sure, children)]

    def of_gate(self, gate):
        steps = {task: self.kinds.get(event["kind"], []) for task, event in self.live.items()}
        sure = [t for t in steps if t not in self.started and {"open": gate} in steps[t]]
        return sure, [
            t for t in steps if re.search('"(open|fork|call|batches|hedge)"', json.dumps(steps[t]))
        ]

    def knotted(self, still_waiting):
        """Those on a cycle, among tasks that wait only for one another."""
        waits = {task: self.of(task) for task in self.live if still_waiting(task)}
        closed = {task for task, (sure, _) in waits.items() if sure}
        while loose := {t for t in closed if not closed.issuperset(waits[t][0] + waits[t][1])}:
            closed -= loose
        while tails := closed - {each for task in closed for each in waits[task][0]}:
            closed -= tails
        return closed


def scenario_and_horizon(seed):
    rng = random.Random(seed)
    content = (tangled_scenario if seed % 3 else random_scenario)(rng)
    # Traffic that flows on keeps the run from simply ending as stuck.
    content["tasks"]["tick"] = []
    content["load"].append({"task": "tick", "count": 2, "every": "10s"})
    return content, rng.choice([1, 4, 10, 30])


def check_seed(lab, seed):
    """Raises AssertionError, or returns the names of what this seed put to the test."""
    content, horizon_ms = scenario_and_horizon(seed)
    early = lab.run(content | {"until": f"{horizon_ms}ms"})
    named = {finding.name: set(finding.tasks) for finding in early.result.findings if finding.tasks}
    stuck = named.get("deadlock", set()) | named.get("stranded", set())
    waits = Waits(content, early.log)
    at_horizon = early["status"] == "horizon"
    if not stuck and not (at_horizon and waits.knotted(lambda task: True)):
        return [*named]
    folder = lab.capture(content | {"until": f"{100 * horizon_ms}ms"})
    lines = (folder / "events.jsonl").read_text().splitlines()
    later = [json.loads(line) for line in lines[len(early.log) :]]
    moved = movers(later)
    assert not stuck & moved, f"seed {seed}: tasks {stuck & moved} were called stuck, and moved"
    if not at_horizon or later[-1]["status"] == "watchdog":
        return [*named]
    knotted = waits.knotted(lambda task: task not in moved)
    missed = knotted - named.get("deadlock", set()) - named.get("stalled", set())
    assert not missed, f"seed {seed}: tasks {missed} wait for one another, and were not named"
    return [*named, *["lasting cycle"] * bool(knotted)]


def check_seeds(seeds):
    """How many seeds showed each thing, and the failures."""
    seen, failures = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            try:
                seen.update(check_seed(Lab(folder), seed))
            except AssertionError as failure:
                failures.append(f"{seed}: {failure}")
    return seen, failures


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], 0][:2])
    seen, failures = check_seeds(range(first, first + count))
    print(*failures, f"{count} scenarios, {len(failures)} failures: {dict(seen)}", sep="\n")
    sys.exit(bool(failures))
