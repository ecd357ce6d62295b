"""Resilience4j's decorators as steps around a call, in the order in which Spring stacks them."""

from collections.abc import Callable

from ..amounts import duration_text
from ..naming import name_of, relaxed
from ..notes import Json, Notes
from ..reading.instances import MODULES, Instance, instances_of
from ..reading.properties import Properties
from .draft import Draft

_MS = 10**6
_SECOND = 1000 * _MS
_ASSUMED_CPUS = 4
_OUTER_ORDER = {"retry": 2**31 - 6, "circuitbreaker": 2**31 - 5, "ratelimiter": 2**31 - 4}

Wrap = Callable[[list[Json]], list[Json]]


class Resilience:
    def __init__(self, properties: Properties, draft: Draft, notes: Notes, service: str) -> None:
        self.properties, self.draft, self.notes, self.service = properties, draft, notes, service
        self.modules = {module: instances_of(properties, module, notes) for module in MODULES}
        self.names = {
            key: each.name for module in self.modules.values() for key, each in module.items()
        }
        self.declared = {
            key
            for module in self.modules.values()
            for key, each in module.items()
            if each.levels[0][2] != "configs"
        }
        self.made: dict[str, list[Wrap]] = {}

    def wrap(self, name: str, steps: list[Json]) -> list[Json]:
        if name not in self.made:
            outer = sorted(_OUTER_ORDER, key=self._aspect_order)
            makers = {
                "retry": self._retry,
                "circuitbreaker": self._breaker,
                "ratelimiter": self._limiter,
            }
            self.made[name] = [
                makers[each](self.modules[each][name])
                for each in outer
                if name in self.modules[each]
            ]
            self.made[name].append(self._bounds(name))
        for wrap in reversed(self.made[name]):
            steps = wrap(steps)
        return steps

    def _aspect_order(self, module: str) -> float:
        order = self.properties.number(("resilience4j", module, f"{module}aspectorder"))
        return _OUTER_ORDER[module] if order is None else order

    def _param(self, instance: Instance, name: str, value: object) -> str:
        return self.draft.param(f"{name_of(instance.name)}_{name}", value)

    def _time(self, instance: Instance, name: str, setting: str, default_ns: int) -> str:
        return self._param(instance, name, duration_text(instance.duration_ns(setting, default_ns)))

    def _count(
        self, instance: Instance, name: str, setting: str, default: int, least: int = 1
    ) -> str:
        return self._param(instance, name, instance.count(setting, default, least))

    def _resource(self, instance: Instance, name: str, keys: Json) -> str:
        return self.draft.resource(self.service, f"{name_of(instance.name)}-{name}", keys)

    def _retry(self, instance: Instance) -> Wrap:
        keys = {
            "retry": name_of(instance.name),
            "attempts": self._count(instance, "attempts", "maxAttempts", 3),
            "backoff": self._backoff(instance),
        }
        return lambda steps: [keys | {"do": steps}]

    def _backoff(self, instance: Instance) -> str | Json:
        """Only a level that sets `waitDuration` builds the wait; others' flags do nothing."""
        properties, levels = self.properties, instance.levels
        at = next(
            (i for i, level in enumerate(levels) if properties.text((*level, "waitduration"))),
            len(levels),
        )
        for key in (key for level in levels[:at] for key in properties.under(*level)):
            if key[4:] and ("exponential" in key[4] or "randomized" in key[4]):
                self.notes.warnings.append(
                    f"Resilience4j silently ignores {properties.name(key)}, since that level "
                    "sets no waitDuration"
                )
        wait = self._time(instance, "wait", "waitDuration", 500 * _MS)
        grows, varies = (
            instance.find(properties.flag, name, at)
            for name in ("enableExponentialBackoff", "enableRandomizedWait")
        )
        if not grows and not varies:
            return wait
        multiplier = instance.find(instance.fraction, "exponentialBackoffMultiplier", at)
        spread = instance.fraction((*levels[at], "randomizedwaitfactor"))
        if grows and multiplier is None and spread is not None and varies:
            self.notes.warnings.append(
                f"retry {instance.name}: Resilience4j silently ignores randomizedWaitFactor "
                "without a multiplier"
            )
            spread = None
        backoff: Json = {
            "base": wait,
            "factor": self._param(instance, "multiplier", multiplier or 1.5) if grows else 1,
        }
        cap = instance.find(properties.duration_ns, "exponentialMaxWaitDuration", at)
        if (
            cap is not None
            and grows
            and multiplier is not None
            and (spread is not None or not varies)
        ):
            backoff["cap"] = self._param(instance, "max_wait", duration_text(cap))
        elif cap is not None:
            self.notes.warnings.append(
                f"retry {instance.name}: Resilience4j silently ignores "
                "exponentialMaxWaitDuration without an explicit multiplier and, if it is "
                "randomized, factor"
            )
        if varies:
            if spread is None:
                spread = 0.5
            backoff["jitter"] = {
                "scale": self._param(
                    instance, "jitter", [round(1 - spread, 9), round(1 + spread, 9)]
                )
            }
        return backoff

    def _breaker(self, instance: Instance) -> Wrap:
        window = relaxed(instance.find(self.properties.text, "slidingWindowType") or "countbased")
        if window not in ("countbased", "timebased"):
            key = (*instance.levels[0], "slidingWindowType")
            raise self.properties.refuse(key, "it is COUNT_BASED or TIME_BASED")
        if instance.duration_ns("waitDurationInOpenState", _MS) < _MS:
            key = (*instance.levels[0], "waitDurationInOpenState")
            raise self.properties.refuse(key, "it must be at least 1ms")
        timed = window == "timebased"
        size = instance.count("slidingWindowSize", 100)
        patience = instance.duration_ns("maxWaitDurationInHalfOpenState", 0)
        keys = {
            "type": "breaker",
            "window": self._param(instance, "window", f"{size}s" if timed else size),
            "min_calls": self._count(instance, "min_calls", "minimumNumberOfCalls", 100),
            "failure_rate": self._param(
                instance, "failure_rate", instance.share("failureRateThreshold", 50)
            ),
            "slow_after": self._time(
                instance, "slow_after", "slowCallDurationThreshold", 60 * _SECOND
            ),
            "slow_rate": self._param(
                instance, "slow_rate", instance.share("slowCallRateThreshold", 100)
            ),
            "open_for": self._time(instance, "open_for", "waitDurationInOpenState", 60 * _SECOND),
            "probes": self._count(instance, "probes", "permittedNumberOfCallsInHalfOpenState", 10),
        }
        if instance.find(self.properties.flag, "automaticTransitionFromOpenToHalfOpenEnabled"):
            keys["auto_half_open"] = self._param(instance, "auto_half_open", True)
        if patience >= _MS:
            keys["probe_timeout"] = self._param(instance, "probe_timeout", duration_text(patience))
        breaker = self._resource(instance, "breaker", keys)
        return lambda steps: [{"guard": breaker, "do": steps}]

    def _limiter(self, instance: Instance) -> Wrap:
        if instance.find(self.properties.text, "limitRefreshPeriod") is None:
            self.notes.warnings.append(
                f"rate limiter {instance.name} has the default period of 500 ns, so it "
                "limits nothing"
            )
        keys = {
            "type": "rate_limiter",
            "permits": self._count(instance, "limit", "limitForPeriod", 50),
            "period": self._time(instance, "period", "limitRefreshPeriod", 500),
        }
        take = {
            "take": self._resource(instance, "limiter", keys),
            "timeout": self._time(instance, "limiter_timeout", "timeoutDuration", 5 * _SECOND),
        }
        return lambda steps: [take, *steps]

    def _thread_pool(self, instance: Instance) -> str:
        if None in (
            instance.find(self.properties.text, name)
            for name in ("coreThreadPoolSize", "maxThreadPoolSize")
        ):
            self.notes.assumed.append(
                f"{_ASSUMED_CPUS} processors, for the default size of thread-pool bulkhead "
                f"{instance.name}"
            )
        most = instance.count(
            "maxThreadPoolSize", max(_ASSUMED_CPUS, instance.count("coreThreadPoolSize", 1))
        )
        core = instance.count("coreThreadPoolSize", min(_ASSUMED_CPUS - 1, most))
        if core > most:
            raise self.properties.refuse(
                (*instance.levels[0], "coreThreadPoolSize"), "it is above maxThreadPoolSize"
            )
        keys = {
            "type": "executor",
            "core": self._param(instance, "core", core),
            "max": self._param(instance, "max", most),
            "queue": self._count(instance, "queue", "queueCapacity", 100, least=0),
            "keep_alive": self._time(instance, "keep_alive", "keepAliveDuration", 20 * _MS),
        }
        return self._resource(instance, "pool", keys)

    def _bounds(self, name: str) -> Wrap:
        """A time limit stops no work: it keeps its slot, or its place in the pool's queue. Nor does
        it cover the wait for a semaphore's slot."""
        limit, slots, pool = (
            self.modules[each].get(name)
            for each in ("timelimiter", "bulkhead", "threadpoolbulkhead")
        )
        call: Json = (
            {"timeout": self._time(limit, "time_limit", "timeoutDuration", _SECOND)}
            if limit
            else {}
        )
        if pool and slots:
            self.notes.left_out.append(
                f"thread-pool bulkhead {pool.name}: an annotation takes the semaphore of "
                "that name by default"
            )
        elif pool:
            call["on"] = self._thread_pool(pool)
        if slots:
            permits = self._count(slots, "concurrent_calls", "maxConcurrentCalls", 25, least=0)
            bulkhead = self._resource(slots, "bulkhead", {"type": "semaphore", "permits": permits})
            wait = self._time(slots, "bulkhead_wait", "maxWaitDuration", 0)

        def apart(steps: list[Json]) -> Json:
            return {"call": self.draft.kind(f"{name_of(self.names[name])}-attempt", steps), **call}

        def wrap(steps: list[Json]) -> list[Json]:
            if not slots:
                return [apart(steps)] if call else steps
            if not call:
                return [{"hold": bulkhead, "timeout": wait, "do": steps}]
            return [
                {"acquire": bulkhead, "timeout": wait},
                apart([{"try": steps, "finally": [{"release": bulkhead}]}]),
            ]

        return wrap
