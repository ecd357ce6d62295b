"""Adds causes, injections, deadlines and hedges to a random scenario."""

CAUSES = ["fault", "rejected", "timeout", "interrupted", "open", "invalid", "crashed"]
BODIES = ("do", "try", "catch", "finally", "managed", "miss")


def step_lists(steps):
    """This list and all those within it, innermost first."""
    for step in steps:
        for holder in step.get("choose", [step]):
            for key in BODIES:
                yield from step_lists(holder[key]) if key in holder else ()
    yield steps


class Flow:
    """`make` is the scenario's `Generator`."""

    def __init__(self, make, content):
        self.make = make
        self.content = content

    def causes(self):
        return self.make.rng.sample(CAUSES, self.make.pick(1, 3, 5))

    def injection(self):
        make = self.make
        kind = {"task": make.pick(*self.content["tasks"])}
        effects = [
            kind | {"slow": make.pick(2, 0, 0.3, 10, 1.000000007)},
            kind | {"fail": make.pick(0.5, 0, 0.2, 1)},
        ]
        for source in self.content["load"]:
            if "rate" in source:
                covered = make.pick({}, {"task": source["task"]})
                effects += [covered | {"load": make.pick(3, 0, 0.7)}] * 2
        start = make.pick(0, 0, 1, 3, 10)
        until = make.optional(70, until=lambda: f"{start + make.pick(1, 4, 20)}{make.unit}")
        return {"start": f"{start}{make.unit}", **until, **make.pick(*effects)}

    def hedge(self, step):
        make = self.make
        budgets = [
            name
            for name, resource in self.content["resources"].items()
            if resource["type"] in ("budget", "retry_throttle")
        ]
        keys = make.optional(
            40,
            copies=lambda: make.pick(3, 5, make.count()),
            losers=lambda: make.pick("interrupt", "cancel", "leave"),
            budget=lambda: make.pick(*budgets),
            timeout=make.timeout,
            **{"as": lambda: make.pick("r", "copies")},
        )
        kept = {key: step[key] for key in ("on", "on_interrupt") if key in step}
        return {"hedge": step["call"], "after": make.timeout(), **kept, **keys}

    def deadline(self, steps):
        make = self.make
        step = {"deadline": make.timeout(), "do": steps, **make.optional(propagate=make.flag)}
        cleanup = [{"sleep": make.time()}, *[{"try": [make.fail()], "catch": []}] * make.flag()]
        return make.pick(
            step, step, {"try": [step], "catch": []}, {"try": [step], "finally": cleanup}
        )

    def vary(self, step):
        make = self.make
        if "fail" in step and make.chance(40):
            return step | {"error": make.pick(*CAUSES)}
        if "catch" in step and make.chance(30):
            return step | {"errors": self.causes()}
        if "call" in step and make.chance(25):
            return self.hedge(step)
        return step

    def add(self):
        make = self.make
        deadlines = make.pick(0, 15, 40)
        for steps in [each for kind in self.content["tasks"].values() for each in step_lists(kind)]:
            steps[:] = map(self.vary, steps)
            if steps and make.chance(deadlines):
                first = make.rng.randrange(len(steps))
                last = make.rng.randint(first + 1, len(steps))
                steps[first:last] = [self.deadline(steps[first:last])]
        if make.chance(35):
            self.content["inject"] = [self.injection() for _ in range(make.pick(1, 2, 4))]
        return self.content


def with_flow(make, content):
    return Flow(make, content).add()
