"""One service of the draft. Each of its pools is added when a step first needs it."""

from statistics import fmean
from typing import Any

from ..amounts import duration_text, fit_durations, rounded
from ..naming import name_of, relaxed
from ..notes import Json, Notes
from ..reading.properties import Properties
from ..reading.spring import TaskExecutor, is_virtual
from ..reading.told import EVERY_CALL, Told
from .draft import Draft
from .resilience import Resilience


class Service:
    def __init__(
        self,
        name: str,
        told: Told,
        spring: Properties | None,
        draft: Draft,
        notes: Notes,
        prefixed: bool,
    ) -> None:
        self.told, self.spring, self.draft, self.notes = told, spring, draft, notes
        self.name = draft.claim(name_of(name))
        self.prefix = f"{self.name}-" if prefixed else ""
        self.used: set[str] = set()  # of `told.values`, and after "calls." of `told.calls`
        self._made: dict[str, str] = {}
        self.overhead: list[Json] = []  # what each message costs it before its delivery
        self.cost: float = 1  # its computing, over its own time in the traces
        self.keys: Json = {
            "replicas": self.setting("replicas", 1),
            "cost": self.param("cost", 1),
            "resources": {},
        }
        draft.services[self.name] = self.keys
        self.threads: int = 0 if self.value("event_loop") else self.value("threads") or 0
        self.entrance = self._threads() if self.threads else self.name
        properties = spring or Properties(notes)
        self.resilience = Resilience(properties, draft, notes, self.name)
        self.task_executor = TaskExecutor(properties, self.param)

    def set_cost(self, cost: float) -> None:
        self.cost = self.draft.params[self.keys["cost"][1:]] = max(rounded(cost), 0.001)

    def set_overhead(self, each_ns: float) -> None:
        """What a consumer's spans miss is spent on the broker's side, and holds no consumer."""
        work = self.own_time(duration_text(rounded(each_ns / self.cost)))
        work[0] = {"about": "CPU that no span shows", **work[0]}
        self.overhead = [{"call": self.draft.kind(f"{self.name}-overhead", work), "on": self.name}]

    def value(self, key: str) -> Any:
        self.used.add(key)
        return self.told.values.get(key)

    def param(self, name: str, value: object) -> str:
        """Once for each name."""
        if name not in self._made:
            self._made[name] = self.draft.param(self.prefix + name, value)
        return self._made[name]

    def setting(self, key: str, absent: object = None) -> str:
        value = self.value(key)
        return self.param(key, absent if value is None else value)

    def resource(self, name: str, keys: Json) -> str:
        if f"@{name}" not in self._made:
            self._made[f"@{name}"] = self.draft.resource(self.name, self.prefix + name, keys)
        return self._made[f"@{name}"]

    def say_used(self, key: str, what: str) -> None:
        self.notes.used.append(f"{self.told.origins[key]}: {what}")

    def _threads(self) -> str:
        virtual = self.spring is not None and is_virtual(self.spring)
        queue = self.told.values.get("queue", "unlimited")
        what = "virtual threads, one for each connection" if virtual else "threads"
        room = f"{queue:,}" if isinstance(queue, int) else "any number of"
        who = "Tomcat" if self.spring else self.name
        self.say_used(
            "threads", f"{who} with {self.threads:,} {what}, and room for {room} more requests"
        )
        keys = {
            "type": "executor",
            "threads": self.param("max_connections" if virtual else "threads", self.threads),
            "queue": self.setting("queue", queue),
        }
        return self.resource("tomcat" if self.spring else "threads", keys)

    def own_time(self, duration: str | Json) -> list[Json]:
        if not self.told.values.get("event_loop"):
            return [{"compute": duration}]
        self.say_used("event_loop", f"{self.name} computes on an event loop, one task at a time")
        loop = self.resource("loop", {"type": "semaphore", "permits": 1})
        return [{"hold": loop, "do": [{"compute": duration}]}]

    def traced_time(self, samples_us: list[int]) -> list[Json]:
        """What it did not compute it waited for, and the long tail is taken to be of that."""
        if self.cost >= 1 or not any(samples_us):
            shrink = self.cost if self.overhead else 1
            return self.own_time(fit_durations([round(each / shrink) for each in samples_us]))
        low, high, wanted = 0.0, float(max(samples_us)), self.cost * fmean(samples_us)
        few = samples_us[:: len(samples_us) // 1000 + 1]
        for _ in range(30):
            most = (low + high) / 2
            low, high = (most, high) if fmean(min(e, most) for e in few) < wanted else (low, most)
        computing = fit_durations([round(min(each, high) / self.cost) for each in samples_us])
        waiting = fit_durations([round(max(each - high, 0)) for each in samples_us])
        return [*self.own_time(computing), {"sleep": waiting}]

    @property
    def has_database(self) -> bool:
        if self.spring and self.told.origins["connections"] == self.spring.origin:
            return bool(self.spring.under("spring", "datasource"))
        return "connections" in self.told.values

    def with_connection(self, steps: list[Json]) -> list[Json]:
        if not (size := self.value("connections")):
            return steps
        keys = {"type": "semaphore", "permits": self.setting("connections")}
        pool = self.resource("hikari" if self.spring else "connections", keys)
        timeout = self.told.values.get("connection_timeout", "forever")
        who = "HikariCP" if self.spring else f"each replica of {self.name}"
        self.say_used("connections", f"{who} with {size:,} connections and a timeout of {timeout}")
        return [{"hold": pool, "timeout": self.setting("connection_timeout", timeout), "do": steps}]

    def consumers(self, listener: str, broker: str) -> str | None:
        """Spring gives each listener its own. `listener` is empty if there is only one."""
        if not (count := self.value("consumers")):
            return None
        is_of_spring = self.spring and self.told.origins["consumers"] == self.spring.origin
        if is_of_spring and "sqs" in broker:
            count = self.told.spring["sqs_consumers"]
        whom = "for each listener " if is_of_spring and listener else ""
        self.say_used("consumers", f"{count:,} consuming {whom}in each replica of {self.name}")
        keys = {"type": "executor", "threads": self.param("consumers", count)}
        return self.resource(f"{listener}-consumers" if whom else "consumers", keys)

    def executor(self) -> str | None:
        """Where calls side by side run; None for a thread each."""
        if "@executor" not in self._made and self.task_executor.is_configured:
            self.resource("executor", self.task_executor.keys())
            self.notes.assumed.append(
                f"calls that {self.name} makes side by side run on its task executor"
            )
        return self._made.get("@executor")

    def call_settings(self, names: set[str], is_remote: bool) -> dict[str, str]:
        """The params of a call that goes by those relaxed names."""
        params: dict[str, str] = {}
        for name in sorted(self.told.calls, key=lambda each: each == EVERY_CALL):
            if relaxed(name) in names or (name == EVERY_CALL and is_remote):
                self.used.add(f"calls.{name}")
                lead = "read" if name == EVERY_CALL else name_of(name)
                for key, value in self.told.calls[name].items():
                    if key == "optional":
                        params |= {key: ""} if value else {}
                    elif key not in params:
                        params[key] = self.param(f"{lead}_{key}", value)
        return params

    def note_unused(self) -> None:
        """Spring's defaults are no news."""
        unused = [f"calls.{name}" for name in self.told.calls if f"calls.{name}" not in self.used]
        unused += (
            key
            for key, origin in self.told.origins.items()
            if key not in self.used and not (self.spring and origin == self.spring.origin)
        )
        if unused:
            self.notes.left_out.append(
                f"of {self.name}, as the model has no call or pool that it applies to: "
                + ", ".join(unused).replace(f"calls.{EVERY_CALL}", "the read timeout")
            )
