"""Moves part of a random scenario into services."""

import copy

from random_flow import CAUSES, step_lists

USES = ("hold", "acquire", "release", "guard", "take", "await", "open", "shutdown", "budget")
FORKS = ("fork", "call", "batches", "hedge")
POOLS = ("executor", "stealing")


class Services:
    """Each service gets a copy of every kind and resource, under a name that ends in its own.

    A copy's steps use their service's resources or the shared ones, and its forks may go anywhere.
    """

    def __init__(self, make, content):
        self.make = make
        self.content = content
        self.names = make.pick(["s"], ["s"], ["s", "t"])
        self.shared = make.pick(20, 50, 80)
        self.resources = content["resources"]
        # The chance of each key of a replica's life. Many services have none.
        self.life = make.pick(0, 30, 60)

    def named(self, name, service):
        return name if service is None else f"{name}_{service}"

    def redirect(self, holder, key, home):
        """Picks where a fork or a source sends its tasks."""
        make, pool = self.make, holder.get("on")
        service = home if home and make.chance(60) else make.pick(*self.names, *self.names, None)
        if pool and service != home and self.resources[pool].get("on_full") == "caller_runs":
            service = home
        if pool:
            holder["on"] = self.named(pool, service)
        elif service is None or (service == home and make.flag()):
            service = home
        else:
            holder["on"] = service
        holder[key] = self.named(holder[key], service)

    def move(self, steps, home):
        for step in [step for each in step_lists(steps) for step in each]:
            for key in USES:
                if step.get(key) and not self.make.chance(self.shared):
                    step[key] = self.named(step[key], home)
            if "quiesce" in step:
                step["quiesce"] = self.named(step["quiesce"], home)
            for key in step.keys() & FORKS:
                self.redirect(step, key, home)
        return steps

    def ejection(self):
        make = self.make
        return {
            "failures": make.pick(1, 1, 2),
            "for": make.pick("forever", self.span()),
            **make.optional(
                errors=lambda: make.rng.sample(CAUSES, 4), max_share=lambda: make.pick(0, 0.5, 0.7)
            ),
        }

    def span(self):
        return f"{self.make.pick(1, 2, 3, 7, 20)}{self.make.unit}"

    def pause(self):
        return "forever" if self.make.chance(10) else self.make.time()

    def own_task(self, service):
        return self.make.pick("ping", "ping", self.named(self.make.pick("c", "d"), service))

    def probes(self, service):
        make = self.make
        readiness = self.probe(service) | make.optional(
            self.life, passes=lambda: make.pick(1, 2, 3)
        )
        liveness = self.probe(service) | {"restart": self.pause()}
        if make.chance(self.life):
            return make.rng.sample([readiness, liveness], make.pick(1, 2, 2))
        return liveness if make.chance(60) else readiness

    def probe(self, service):
        make = self.make
        pools = [
            self.named(name, service)
            for name, each in self.resources.items()
            if each["type"] in POOLS and each.get("on_full") != "caller_runs"
        ]
        return {
            "task": self.own_task(service),
            "every": self.span(),
            "timeout": self.span(),
            "failures": make.pick(1, 1, 2),
            **make.optional(60, on=lambda: make.pick(*pools)),
        }

    def autoscale(self, service):
        make, least = self.make, self.make.pick(1, 1, 2, 3)
        sized = [
            self.named(name, service)
            for name, each in self.resources.items()
            if each["type"] == "executor"
            or (each["type"] == "semaphore" and each["permits"] in (1, 2, 3))
        ]
        # The real clock has no cores to measure.
        by_resource = make.unit == "us" or make.flag()
        return {
            "min": least,
            "max": least + make.pick(0, 1, 3, 6),
            "target": make.pick(0.05, 0.3, 0.55, 0.7, 1.5),
            "every": self.span(),
            **({"of": make.pick(*sized)} if by_resource else {"request": make.pick(0.1, 0.5, 1)}),
            **make.optional(80, down_after=self.pause),
        }

    def service(self, name):
        make = self.make
        balances = ["round_robin", "random", "least_requests", "two_choices"]
        service = {
            "replicas": make.pick(1, 2, 2, 3),
            "resources": {self.named(key, name): each for key, each in self.resources.items()},
            **make.optional(
                50,
                balance=lambda: make.pick(*balances),
                cores=lambda: cores(make),
                eject=self.ejection,
                probe=lambda: self.probes(name),
            ),
            **make.optional(
                self.life,
                startup=lambda: {"task": self.own_task(name), "again_after": self.span()},
                warmup=lambda: {"slow": make.pick(1, 1.5, 4), "for": self.span()},
                drain=self.pause,
                memory=lambda: {"tasks": make.pick(1, 2, 4, 8), "restart": self.pause()},
                autoscale=lambda: self.autoscale(name),
            ),
        }
        if "cores" in service and make.flag():
            service.get("autoscale", {}).pop("request", None)
        return service

    def deploy(self):
        make = self.make

        def amount():
            return make.pick(0, 1, 2, "0%", "34%", "100%")

        pace = make.optional(70, surge=amount, unavailable=amount)
        return {"deploy": make.pick(*self.names), "start": make.time(), **pace}

    def crash(self, highest):
        make, start = self.make, self.make.pick(0, 1, 2, 3, 5, 10, 30)
        until = make.optional(80, until=lambda: f"{start + make.pick(1, 4, 20)}{make.unit}")
        replica = make.optional(50, replica=lambda: make.rng.randint(0, highest))
        where = {"crash": make.pick(*self.names), **replica}
        return {"start": f"{start}{make.unit}", **until, **where}

    def injections(self):
        make = self.make
        entries = [each for each in self.content.get("inject", []) if "load" not in each]
        for entry in entries:
            entry["task"] = self.named(entry["task"], make.pick(*self.names))
            entry |= make.optional(50, replica=lambda: 0)
        if any("rate" in source for source in self.content["load"]):
            entries += [{"load": 2, "until": self.span()}] * make.chance(10)
        timed = [self.deploy() for _ in range(2) if make.chance(self.life)]
        scales = any("autoscale" in each for each in self.content["services"].values())
        highest = 3 if timed or scales else 0
        timed += [self.crash(highest) for _ in range(make.pick(0, 1, 2, 3))]
        return entries + make.rng.sample(timed, len(timed))

    def add(self):
        content = self.content
        content["tasks"] = {
            self.named(kind, home): self.move(copy.deepcopy(steps), home)
            for home in (None, *self.names)
            for kind, steps in content["tasks"].items()
        } | {"ping": [{"sleep": self.make.time()}] * self.make.flag()}
        for source in content["load"]:
            self.redirect(source, "task", None)
        content["services"] = {name: self.service(name) for name in self.names}
        content["inject"] = self.injections()
        return content


def cores(make):
    curves = [[[2, 1.5], [5, 0.4]], [[1, 0.7], [4, 3]], [[3, 1]]]
    return make.pick(1, 2, 1, 2, 0.5, 1.3, {"curve": make.pick(*curves)})


def with_services(make, content, percent=30):
    if "cores" in content:
        content["cores"] = cores(make)
    return Services(make, content).add() if make.chance(percent) else content


def with_objectives(make, content):
    def objective():
        return make.optional(
            60,
            within=make.time,
            down_below=lambda: make.pick(0.5, 0, 1),
            slot=lambda: make.pick(f"1{make.unit}", f"3{make.unit}", "7ns"),
        )

    kinds = [source["task"] for source in content["load"] if make.chance(40)]
    return content | {"objectives": {kind: objective() for kind in kinds}} if kinds else content
