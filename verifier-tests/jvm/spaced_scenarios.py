"""Random scenarios that the JVM can play, and whose outcomes do not depend on timing."""

import itertools
import json
import random
import re

from harness import GATE, executor, scenario, semaphore

KINDS = ["a", "b", "c"]
SHAKES = 25


class Generator:
    """A pause stands before each step, so that no step races with what the last one woke."""

    def __init__(self, rng):
        self.rng = rng
        self.pick = lambda *options: rng.choice(options)

    def time(self, most=200):
        return f"{self.rng.randint(30, most)}ms"

    def pool(self):
        core, queue = self.pick(0, 1, 1, 2), self.pick(0, 1, 2, "unlimited")
        policies = ["abort", "caller_runs", "discard"] + ["discard_oldest"] * (queue != 0)
        most = max(1, core + self.pick(0, 1))
        removes = self.pick(False, True)
        return executor(
            core=core, max=most, queue=queue, on_full=self.pick(*policies), remove_cancelled=removes
        )

    def patience(self):
        return {"timeout": self.time(400), "on_timeout": self.pick("leave", "cancel", "interrupt")}

    def step(self, children, depth):
        def body():
            return self.steps(children, depth + 1, 1)

        def child(verb):
            return {verb: self.pick(*children), "on": self.pick("p", "q", "q", None)}

        def forks():
            return [
                child("fork") | {"as": "g"},
                {"sleep": self.time(60)},
                child("fork") | {"as": "g"},
            ]

        simple = [
            lambda: [{"sleep": self.time(400), "on_interrupt": self.pick("stop", "ignore")}],
            lambda: [{"fail": {"first": self.pick(0, 1, {"cycle": [0, 2]})}}],
            lambda: [self.pick({"await": "gate"}, {"open": "gate"}, {"open": "gate"})],
        ]
        nesting = [
            *[
                lambda: [
                    {"hold": "s", "timeout": self.pick("0s", "forever", self.time()), "do": body()}
                ]
            ]
            * 2,
            lambda: [{"retry": "r", "attempts": 2, "backoff": self.time(60), "do": body()}],
            lambda: [{"try": body(), "catch": []}],
        ]
        forking = [
            lambda: [child("call")],
            *[lambda: [child("call") | self.patience()]] * 2,
            lambda: [
                *forks(),
                {"sleep": self.time()},
                {"cancel": "g", "interrupt": self.pick(True, False)},
            ],
            lambda: [
                *forks(),
                self.pick({"join": "any"}, {"join": "all", "fail_fast": True}, {"join": "all"}),
            ],
            lambda: [*forks(), {"join": "all", **self.patience()}],
        ]
        return self.pick(*simple, *nesting * (depth < 2), *forking * bool(children))()

    def steps(self, children, depth=0, most=2):
        steps = [{"sleep": self.time()}]
        for _ in range(self.rng.randint(1, most)):
            steps += [*self.step(children, depth), {"sleep": self.time(60)}]
        return steps

    def scenario(self):
        tasks = {kind: self.steps(KINDS[index + 1 :]) for index, kind in enumerate(KINDS)}
        source = {
            "task": self.pick("a", "b"),
            "on": self.pick("p", "p", None),
            "every": self.time(),
        }
        load = [source | {"count": self.rng.randint(3, 6)}]
        if self.rng.random() < 0.15:
            tasks["stop"] = [{"shutdown": self.pick("p", "q"), "now": self.pick(True, False)}]
            load.append({"task": "stop", "count": 1, "start": self.time(600)})
        resources = {
            "p": self.pool(),
            "q": self.pool(),
            "s": semaphore(self.pick(1, 2)),
            "gate": GATE,
        }
        return scenario(tasks, load, resources)


def counts(summary):
    def whole_numbers(figures):
        timed = ("peak", "oldest", "wait", "latency", "wasted", "backoff")
        return {key: value for key, value in figures.items() if not key.startswith(timed)}

    parts = ("tasks", "resources", "retries")
    return summary["status"], [list(map(whole_numbers, summary[part].values())) for part in parts]


def is_spaced(lab, content):
    """Only the lab is asked: its counts must survive shaking every duration and every tie."""
    plain = lab.summary(content)
    shaken = re.sub(
        r'"(\d+)ms"',
        lambda match: f'{{"uniform": ["{int(match[1]) - 10}ms", "{int(match[1]) + 15}ms"]}}',
        json.dumps(content),
    )
    return plain["duration_ns"] < 2.5e9 and all(
        counts(lab.summary(shaken, "--seed", seed, "--ties", "shuffle")) == counts(plain)
        for seed in range(SHAKES)
    )


def spaced_scenario(lab, seed):
    rng = random.Random(seed)
    candidates = (Generator(rng).scenario() for _ in itertools.count())
    return next(content for content in candidates if is_spaced(lab, content))
