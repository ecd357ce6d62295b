"""Adds caches, deliveries, subjects and ramps to a random scenario."""

import copy

from random_flow import CAUSES, step_lists

SHARED_CACHES = ("near", "far")


class Caches:
    """Comes after the services, so that each of them can get a cache of its own."""

    def __init__(self, make, content):
        self.make = make
        self.content = content
        self.services = content.get("services", {})

    def cache(self):
        make = self.make
        drawn = make.pick({"exp": self.span()}, {"uniform": ["0s", self.span()]})
        cycle = {"cycle": [self.span(), drawn, "forever"]}
        return {
            "type": "cache",
            **make.optional(
                65,
                keys=lambda: make.pick(1, 2, 3, 5, 5, 2000, 10**8),
                ttl=lambda: make.pick(make.time(), make.time(), drawn, cycle),
                coalesce=lambda: True,
                warm=lambda: make.pick(False, False, True, 0, 500),
            ),
            **make.optional(
                40,
                skew=lambda: make.pick(1, 0.5, 2.5, 10),
                size=lambda: make.pick(1, 2, 3),
                stale=lambda: make.pick("forever", self.span()),
                key=lambda: make.pick("fresh", "request"),
            ),
        }

    def span(self):
        return f"{self.make.pick(1, 2, 3, 7, 20)}{self.make.unit}"

    def lookup(self, steps, caches):
        make = self.make
        work = [{"sleep": make.time()}] * make.flag()
        keys = make.optional(
            15, key=lambda: make.pick("fresh", "request"), on_interrupt=lambda: "ignore"
        )
        return {"lookup": make.pick(*caches), "miss": work + steps, **keys}

    def deliver(self, step):
        make = self.make
        keys = make.optional(
            75,
            visibility=make.timeout,
            attempts=lambda: make.pick(2, 3, make.count()),
            on_failure=lambda: make.pick("requeue", "wait"),
        )
        kept = {key: step[key] for key in ("on", "on_interrupt") if key in step}
        return {"deliver": step.get("call") or step["hedge"], **kept, **keys}

    def vary(self, step):
        make = self.make
        if step.keys() & {"call", "hedge"} and make.chance(25):
            return self.deliver(step)
        if "hedge" in step and make.chance(50):
            return step | {"errors": make.rng.sample(CAUSES, make.pick(1, 3, 5))}
        if "choose" in step and make.chance(60):
            branches = [each | {"weight": make.pick(1, 1, 2.5)} for each in step["choose"]]
            return step | {"choose": branches, "per": "request"}
        return step

    def ramp(self):
        make, times = self.make, sorted(self.make.rng.sample(range(1, 30), self.make.pick(0, 1, 3)))
        scale = 1000 if make.unit == "us" else 1
        return {
            "ramp": [
                [f"{t}{make.unit}", make.pick(0, 100, 777.7, 3000) * scale] for t in [0, *times]
            ]
        }

    def flush(self, caches):
        make = self.make
        name = make.pick(*caches)
        entry = {"flush": name, "start": make.time()}
        entry |= make.optional(60, share=lambda: make.pick(0.5, 0, 0.3, 1))
        return entry | make.optional(0 if name in SHARED_CACHES else 40, replica=lambda: 0)

    def add_lookups(self):
        make, content = self.make, self.content
        content["resources"] |= {name: self.cache() for name in SHARED_CACHES}
        own = {name: f"local_{name}" for name in self.services}
        for name, service in self.services.items():
            service["resources"][own[name]] = self.cache()
        for kind, body in content["tasks"].items():
            caches = [*SHARED_CACHES, *(own[name] for name in own if kind.endswith(f"_{name}"))]
            for steps in list(step_lists(body)):
                if make.chance(50 if steps is body else 15):
                    first = make.rng.randint(0, len(steps) // 2)
                    last = make.rng.randint(first, len(steps))
                    steps[first:last] = [self.lookup(steps[first:last], caches)]
        flushes = [self.flush([*SHARED_CACHES, *own.values()]) for _ in range(make.pick(0, 1, 3))]
        content["inject"] = content.get("inject", []) + flushes

    def add(self):
        make, content = self.make, self.content
        for body in content["tasks"].values():
            for steps in list(step_lists(body)):
                steps[:] = map(self.vary, steps)
        for source in content["load"]:
            if "rate" in source and make.chance(50):
                source["rate"] = self.ramp()
        if make.chance(70):
            self.add_lookups()
        return content


def with_caches(make, content, percent=50):
    return Caches(make, copy.deepcopy(content)).add() if make.chance(percent) else content
