"""Adds keys, orders, zones, delays, bursts, quotas and ways to balance to a random scenario."""

import copy


class Keys:
    """`make` is the scenario's `Generator`."""

    def __init__(self, make, content):
        self.make = make
        self.content = content
        self.services = content.get("services", {})
        self.percent = make.pick(25, 50, 80)

    def chance(self):
        return self.make.chance(self.percent)

    def span(self):
        return f"{self.make.pick(1, 2, 3, 7, 20)}{self.make.unit}"

    def key(self):
        make = self.make
        drawn = {
            "of": make.pick(1, 2, 3, 5, 10**9),
            **make.optional(50, skew=lambda: make.pick(1, 2.5)),
        }
        return make.pick(0, 1, 7, drawn, drawn)

    def vary_resource(self, resource, is_measured):
        make, kind = self.make, resource["type"]
        if kind in ("semaphore", "rate_limiter") and not is_measured and self.chance():
            resource["per"] = "key"
        has_order = kind == "executor" or (kind == "semaphore" and resource.get("fair", True))
        if has_order and self.chance():
            resource["order"] = make.pick("turns", "priority")
            if resource.get("on_full") in ("block", "discard_oldest") and make.flag():
                resource["on_full"] = make.pick("abort", "discard")

    def cores(self):
        make = self.make
        quota = {"quota": make.pick(0.3, 1, 1.5, "250m"), **make.optional(85, period=self.span)}
        return make.pick(quota, quota, quota, "700m", "2000m")

    def vary_pause(self, holder, key):
        if key in holder and self.chance():
            cap = f"{self.make.pick(20, 30)}{self.make.unit}"
            holder[key] = {"base": self.span(), "cap": cap}

    def vary_service(self, service):
        make, autoscale = self.make, service.get("autoscale", {})
        if self.chance():
            may_share = not autoscale or "of" in autoscale
            service["cores"] = "shared" if may_share and make.chance(30) else self.cores()
        if "request" in autoscale and self.chance():
            autoscale["request"] = "400m"
        service |= make.optional(
            self.percent,
            cost=lambda: make.pick(0.5, 1.3, 3),
            notice=make.time,
            balance=lambda: make.pick("by_key", "round_robin", "least_requests"),
        )
        if service.get("balance") in (None, "round_robin", "least_requests") and self.chance():
            service["slow_start"] = self.span()
        if "eject" in service and self.chance():
            service["eject"]["keep_one"] = make.chance(20)
        probes = service.get("probe", [])
        for probe in probes if isinstance(probes, list) else [probes]:
            self.vary_pause(probe, "restart")
        self.vary_pause(service.get("memory", {}), "restart")
        self.vary_pause(service.get("startup", {}), "again_after")
        for name in service["resources"]:
            resource = service["resources"][name] = dict(service["resources"][name])
            self.vary_resource(resource, name == autoscale.get("of"))

    def delay(self):
        make, start = self.make, self.make.pick(0, 0, 1, 3, 10)
        kinds = [source["task"] for source in self.content["load"]]
        return {
            "task": make.pick(make.pick(*kinds), make.pick(*self.content["tasks"])),
            "delay": "forever" if make.chance(15) else make.time(),
            "start": f"{start}{make.unit}",
            **make.optional(
                50,
                until=lambda: f"{start + make.pick(1, 4, 20)}{make.unit}",
                share=lambda: make.pick(0.5, 0.5, 0, 1),
                count=lambda: make.pick(1, 2, 0),
            ),
        }

    def burst(self):
        kind = self.make.pick(*self.content["load"])["task"]
        return {"burst": kind, "count": self.make.pick(1, 3, 8, 0), "start": self.make.time()}

    def vary_injections(self):
        make, entries = self.make, self.content.get("inject", [])
        for new in (self.delay, self.delay, self.burst):
            if self.chance():
                entries.insert(make.rng.randint(0, len(entries)), new())
        zones = make.pick(1, 2, 2, 3)
        for entry in entries if self.services else ():
            if "crash" in entry and "replica" not in entry and self.chance():
                entry["crash"] = "*"
            narrows = "replica" in entry or entry.keys() & {"slow", "fail", "delay", "crash"}
            if narrows and make.chance(self.percent // 2):
                entry.pop("replica", None)
                entry["zone"] = make.rng.randrange(zones)
        self.content |= {"inject": entries, "zones": zones}

    def add(self):
        make, content = self.make, self.content
        for source in content["load"]:
            source |= make.optional(60, key=self.key, priority=lambda: make.pick(0, 1, 2))
        for service in self.services.values():
            self.vary_service(service)
        for resource in content["resources"].values():
            self.vary_resource(resource, False)
        content |= make.optional(
            self.percent // 2, cores=self.cores, caveats=lambda: {"gc": "It has no pauses."}
        )
        self.vary_injections()
        return content


def with_keys(make, content, percent=50):
    return Keys(make, copy.deepcopy(content)).add() if make.chance(percent) else content
