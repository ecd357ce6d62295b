"""Random scenarios over the whole language.

Sizes are small and durations few, so that queues fill and events tie.
"""

from random_caches import with_caches
from random_flow import with_flow
from random_keys import with_keys
from random_policies import with_policies
from random_services import with_objectives, with_services

KINDS = ["a", "b", "c", "d"]
POOLS = ["pool", "other", "thieves"]
SEMAPHORES = ["lock", "slots"]
GROUPS = ["g", "h"]


class Generator:
    """Makes one scenario from a `random.Random`, or Hypothesis's stand-in for one."""

    def __init__(self, rng, unit="ms"):
        self.rng = rng
        self.unit = unit
        self.groups = []

    def pick(self, *options):
        return self.rng.choice(options)

    def chance(self, percent):
        return self.rng.randrange(100) >= 100 - percent

    def optional(self, percent=30, **makers):
        return {key: make() for key, make in makers.items() if self.chance(percent)}

    def time(self):
        return f"{self.pick(1, 0, 1, 2, 3, 5, 10, 20)}{self.unit}"

    def value(self, plain, low, high, java=4):
        """Mostly a plain value, and otherwise one of every drawn form."""
        if not self.chance(20):
            return plain()
        return self.pick(
            lambda: {"uniform": [low, high]},
            lambda: {"exp": low},
            lambda: {"lognormal": {"p50": low, "p99": high}},
            lambda: {"percentiles": {"p50": low, "p99.9": high}},
            lambda: {"cycle": [plain(), self.value(plain, low, high, java), plain()]},
            lambda: {
                "phases": [["0s", plain()], [f"4{self.unit}", self.value(plain, low, high, java)]]
            },
            lambda: {"java_int": java},
        )()

    def duration(self):
        return self.value(self.time, f"1{self.unit}", f"9{self.unit}")

    def timeout(self):
        return "forever" if self.chance(5) else self.duration()

    def count(self):
        return self.value(lambda: self.pick(1, 2, 0, 2, 3), 1, 3)

    def probability(self):
        return self.value(lambda: self.pick(0.5, 0, 0.2, 1), 0.1, 0.9, java=2)

    def flag(self):
        return self.chance(50)

    def executor(self):
        core = self.pick(1, 0, 2, 3)
        queue = self.pick("unlimited", 0, 1, 1, 2, 3)
        policies = ["abort", "caller_runs", "discard", "block"] + ["discard_oldest"] * (queue != 0)
        return {
            "type": "executor",
            "core": core,
            "max": max(core, 1) + self.pick(0, 0, 1, 2),
            "queue": queue,
            "on_full": self.pick(*policies),
            **self.optional(
                keep_alive=self.time,
                grow=lambda: "threads_first",
                order=lambda: "lifo",
                remove_cancelled=self.flag,
            ),
        }

    def stealing(self):
        parallelism = self.pick(2, 1, 3)
        return {
            "type": "stealing",
            "parallelism": parallelism,
            **self.optional(
                async_mode=self.flag,
                max_threads=lambda: parallelism + self.pick(0, 1, 2),
                min_runnable=lambda: self.pick(0, 1, 2, 3),
                saturate=self.flag,
                fork_cost=self.time,
                steal_cost=self.time,
            ),
        }

    def semaphore(self):
        return {
            "type": "semaphore",
            "permits": self.pick(1, 1, 2, 3, 0, "unlimited"),
            **self.optional(40, fair=lambda: False, capacity=lambda: self.pick(1, 2, 5)),
        }

    def resources(self):
        return {
            "pool": self.executor(),
            "other": self.executor() if self.chance(75) else self.stealing(),
            "thieves": self.stealing(),
            "lock": self.semaphore(),
            "slots": self.semaphore(),
            "gate": {"type": "gate"},
            "tokens": {
                "type": "budget",
                "tokens": self.pick(1, 0, 2.5),
                **self.optional(50, per_request=lambda: 0.3, per_second=lambda: 150),
            },
        }

    def on(self):
        return self.optional(70, on=lambda: self.pick("pool", *POOLS, None))

    def group(self):
        self.groups.append(self.pick(*GROUPS))
        return self.groups[-1]

    def join_keys(self):
        return self.optional(
            timeout=self.timeout,
            on_timeout=lambda: self.pick("interrupt", "cancel", "leave"),
            blocking=lambda: False,
            **{"for": lambda: "exit"},
        )

    def join(self):
        mode = self.pick("all", "all", "any")
        step = {
            "join": mode,
            **self.join_keys(),
            **self.optional(10, index=lambda: self.pick(0, 1)),
        }
        if self.groups and self.chance(40):
            step["of"] = self.pick(*self.groups)
        if mode == "all" and self.chance(25):
            step["fail_fast"] = True
        return step

    def backoff(self):
        if self.chance(30):
            return self.duration()
        jitters = ["none", "full", "equal", "decorrelated", {"scale": [0.5, 1.5]}]
        return {
            "base": self.duration(),
            **self.optional(
                50,
                factor=lambda: self.pick(1, 1.5, 3),
                cap=self.timeout,
                jitter=lambda: self.pick(*jitters, {"add": self.duration()}),
            ),
        }

    def waiting_steps(self, body):
        """The makers of the steps that take `on_interrupt`."""
        timeout = {"timeout": self.timeout}
        return [
            *[lambda: {"sleep": "forever" if self.chance(2) else self.duration()}] * 6,
            *[lambda: {"compute": self.duration(), **self.optional(60, check_every=self.duration)}]
            * 2,
            *[lambda: {"hold": self.pick(*SEMAPHORES), "do": body(), **self.optional(**timeout)}]
            * 3,
            lambda: {"acquire": self.pick(*SEMAPHORES), **self.optional(**timeout)},
            *[self.join] * 2,
            *[
                lambda: {
                    "retry": self.pick("r", "s"),
                    "do": [*body(), self.fail()],
                    **self.optional(
                        50, attempts=self.count, backoff=self.backoff, budget=lambda: "tokens"
                    ),
                }
            ]
            * 2,
            lambda: {"await": "gate"},
            lambda: {"settle": True},
            lambda: {
                "split": self.pick(5, 0, 1, 8, 13),
                "threshold": self.count(),
                "item": self.duration(),
                **self.optional(ratio=lambda: 0.2, merge=self.duration, **{"as": lambda: "piece"}),
            },
            lambda: {"quiesce": "thieves", **self.optional(60, **timeout)},
            self.shutdown if self.chance(40) else self.join,
        ]

    def shutdown(self):
        style = self.pick({}, {"now": True}, {"grace": self.timeout()})
        return {"shutdown": self.pick(*POOLS), **style, **self.optional(cancel=self.flag)}

    def fail(self):
        return {"fail": self.pick(self.probability(), {"first": self.count()}, self.flag())}

    def child_steps(self, kinds):
        def fork():
            keys = self.optional(60, count=self.count, **{"as": self.group})
            return {"fork": self.pick(*kinds), **self.on(), **keys}

        def call():
            return {"call": self.pick(*kinds), **self.on(), **self.join_keys()}

        def batches():
            return {
                "batches": self.pick(*kinds),
                "total": self.pick(3, 0, 7),
                "size": 2,
                **self.on(),
                **self.optional(
                    50, max=lambda: 4, grow_below=self.duration, shrink_above=self.duration
                ),
            }

        return [fork] * 8 + [call] * 5 + [batches] if kinds else []

    def other_steps(self, body):
        def cancel():
            keys = self.optional(index=lambda: self.pick(0, 1), interrupt=self.flag)
            return {"cancel": self.pick(*self.groups), **keys}

        def branch():
            return {"weight": self.value(lambda: self.pick(1, 0, 2.5), 1, 3), "do": body()}

        return [
            self.fail,
            lambda: {"release": self.pick(*SEMAPHORES)},
            *[lambda: {"try": body(), **self.optional(60, catch=body, **{"finally": body})}] * 3,
            lambda: {"repeat": self.count(), "do": body()},
            lambda: {"choose": [branch(), {"do": body()}]},
            lambda: {"open": "gate"},
            lambda: {"snapshot": self.pick("x", "y")},
            lambda: {"managed": body()},
            *[cancel] * (5 if self.groups else 0),
        ]

    def step(self, kinds, depth):
        def body():
            return self.steps(kinds, depth + 1) if depth < 2 else []

        if self.chance(25):
            return self.pick(*self.other_steps(body))()
        step = self.pick(*self.waiting_steps(body), *self.child_steps(kinds))()
        return {**step, **self.optional(15, on_interrupt=lambda: "ignore")}

    def steps(self, kinds, depth=0):
        steps = []
        for _ in range(self.rng.randint(0 if depth else 1, 2 if depth else 4)):
            steps.append(self.step(kinds, depth))
            if "fork" in steps[-1] and self.chance(50):
                steps += [{"sleep": self.time()}] * self.flag() + [self.join()]
            elif "fork" in steps[-1] and self.chance(60):
                steps += self.impatience()
        return steps

    def impatience(self):
        """Left to chance, few children would be interrupted at work, or joined a second time."""
        how = self.pick("interrupt", "interrupt", "leave")
        join = {
            "join": "all",
            "timeout": self.pick(f"1{self.unit}", self.time()),
            "on_timeout": how,
        }
        return [{"try": [join], "catch": []}, {"sleep": self.time()}, self.join()]

    def long_work(self):
        work = {self.pick("sleep", "compute"): f"{self.pick(3, 10)}{self.unit}"}
        return self.pick(work, {"hold": self.pick(*SEMAPHORES), "do": [work]})

    def tasks(self):
        tasks = {}
        for position, kind in enumerate(KINDS):
            self.groups = []
            # Recursion is rare, as it usually runs into a limit.
            tasks[kind] = self.steps(KINDS if self.chance(2) else KINDS[position + 1 :])
            if position and self.chance(30):
                tasks[kind] = [self.long_work(), *tasks[kind][: self.pick(0, 4)]]
        return tasks

    def source(self):
        rate = self.value(lambda: self.pick(500, 100, 3000, 0), 100, 900, java=1000)
        pace = self.pick(
            {},
            {"every": self.duration()},
            {"clients": self.count(), **self.optional(60, think=self.duration)},
            {"rate": rate, "arrivals": self.pick("poisson", "even")},
        )
        return {
            "task": self.pick("a", *KINDS),
            "count": self.value(lambda: self.pick(3, 1, 2, 6, 12), 2, 9),
            **pace,
            **self.on(),
            **self.optional(20, start=self.duration, until=self.duration),
        }

    def limits(self):
        tight = self.optional(
            3,
            events=lambda: self.rng.randint(1, 200),
            steps_per_instant=lambda: self.rng.randint(1, 40),
            live_tasks=lambda: self.rng.randint(1, 10),
        )
        return {"events": 5000, **tight}

    def scenario(self):
        return {
            "format": 1,
            "seed": self.rng.randint(-5, 1000),
            "resources": self.resources(),
            "tasks": self.tasks(),
            "load": [self.source() for _ in range(self.rng.randint(1, 3))],
            "limits": self.limits(),
            **self.optional(
                25,
                cores=lambda: self.pick(1, 2),
                until=lambda: f"{self.pick(10, 0, 5, 25, 60)}{self.unit}",
                windows=lambda: {
                    "early": ["0s", f"3{self.unit}"],
                    "late": [self.time(), "forever"],
                },
            ),
        }


def extended(make):
    """A scenario of the first release's language, with what later ones have added."""
    content = make.scenario()
    content = with_policies(make, content)
    content = with_flow(make, content)
    content = with_services(make, content)
    content = with_objectives(make, content)
    content = with_caches(make, content)
    content = with_keys(make, content)
    return content


def random_scenario(rng, unit="ms", first_release=False):
    """Use `unit="us"` on the real clock, where short waits race and cost little."""
    make = Generator(rng, unit)
    return make.scenario() if first_release else extended(make)


class Tangler(Generator):
    """Makes tasks that wait for one another, and latecomers that may or may not free them."""

    def resources(self):
        pool = self.executor() | self.optional(50, queue=lambda: self.pick(4, 8, "unlimited"))
        pool |= self.optional(60, core=lambda: 1, max=lambda: max(pool["core"], 1))
        return super().resources() | {"pool": pool, "lock": {"type": "semaphore", "permits": 1}}

    def on(self):
        return {"on": self.pick("pool", "pool", "pool", "pool", "thieves", "other", None)}

    def timeout(self):
        return self.pick("1h", "forever", f"50{self.unit}", self.time())

    def late(self):
        return f"{self.pick(2, 15, 40, 90, 5000)}{self.unit}"

    def rescue(self):
        return self.pick(
            self.shutdown(),
            self.shutdown() | {"shutdown": "pool"},
            {"open": "gate"},
            {"open": "gate"},
            {"release": "lock"},
            {"quiesce": "thieves"},
            {"fork": "d", "count": self.count(), **self.on()},
        )

    def tangle(self, kinds):
        call = {"call": self.pick(*kinds), **self.on(), **self.join_keys()}
        fork = {"fork": self.pick(*kinds), "count": self.count(), "as": "g", **self.on()}
        wait = self.pick(call, call, call, {"await": "gate"}, {"hold": "lock", "do": []})
        wait |= self.optional(15, on_interrupt=lambda: "ignore")
        return self.pick(
            [wait],
            [wait],
            [{"hold": self.pick(*SEMAPHORES), "do": [{"sleep": self.time()}, wait]}],
            [{"acquire": "lock"}, wait, {"release": "lock"}],
            [{"managed": [wait]}],
            [{"repeat": self.count(), "do": [fork]}, self.join()],
            [fork, {"sleep": self.late()}, {"cancel": "g", "interrupt": self.flag()}],
        )

    def tasks(self):
        tasks = {"d": [self.pick({"sleep": self.time()}, {"open": "gate"})]}
        for position, kind in enumerate(KINDS[:-1]):
            pause = [{"sleep": f"1{self.unit}"}] * self.flag()
            tasks[kind] = pause + self.tangle(KINDS[position + 1 :])
            tasks[kind] += [self.rescue()] * self.chance(25)
        relay = [{self.pick("fork", "call"): "rescuer", **self.on()}]
        return tasks | {"rescuer": [self.rescue()], "relay": relay}

    def scenario(self):
        first = {"task": "a", "count": self.pick(1, 2, 4), **self.on()}
        later = [
            self.source()
            | {"task": self.pick(*["rescuer", "relay"] * 2, *KINDS), "start": self.late()}
            for _ in range(self.pick(0, 1, 2))
        ]
        for source in later:
            source |= self.optional(40, until=self.late)
        content = super().scenario()
        return content | {"load": [first, *content["load"][: self.flag()], *later]}


def tangled_scenario(rng):
    return extended(Tangler(rng))
