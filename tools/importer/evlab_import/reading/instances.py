"""Resilience4j's instances, and what each inherits from its configs."""

from collections.abc import Callable
from typing import TypeVar

from ..naming import relaxed
from ..notes import Notes
from .properties import Key, Properties

T = TypeVar("T")

_COMMON = "baseConfig eventConsumerBufferSize writableStackTraceEnabled"
_HEALTH = "registerHealthIndicator allowHealthIndicatorToFail"
_BACKOFF = (
    "enableExponentialBackoff exponentialBackoffMultiplier enableRandomizedWait "
    "randomizedWaitFactor"
)
# For each module: the settings that are modelled or change nothing, and those that are left out.
MODULES = {
    "retry": (
        f"maxAttempts waitDuration exponentialMaxWaitDuration failAfterMaxAttempts {_BACKOFF}",
        "retryExceptions ignoreExceptions retryExceptionPredicate resultPredicate "
        "intervalBiFunction "
        "consumeResultBeforeRetryAttempt",
    ),
    "circuitbreaker": (
        "slidingWindowType slidingWindowSize minimumNumberOfCalls failureRateThreshold "
        "slowCallRateThreshold slowCallDurationThreshold waitDurationInOpenState "
        "permittedNumberOfCallsInHalfOpenState maxWaitDurationInHalfOpenState "
        f"automaticTransitionFromOpenToHalfOpenEnabled ignoreClassBindingExceptions {_HEALTH}",
        "recordExceptions ignoreExceptions recordFailurePredicate recordResultPredicate "
        "initialState "
        "ignoreExceptionPredicate transitionToStateAfterWaitDuration "
        f"exponentialMaxWaitDurationInOpenState {_BACKOFF}",
    ),
    "ratelimiter": (
        f"limitForPeriod limitRefreshPeriod timeoutDuration subscribeForEvents {_HEALTH}",
        "",
    ),
    "timelimiter": ("timeoutDuration cancelRunningFuture", ""),
    "bulkhead": ("maxConcurrentCalls maxWaitDuration", ""),
    "threadpoolbulkhead": (
        "coreThreadPoolSize maxThreadPoolSize queueCapacity keepAliveDuration contextPropagators",
        "",
    ),
}
_ALIASES = {"ratelimiter": "limiters", "timelimiter": "instances"}


def _groups(module: str) -> list[str]:
    return [_ALIASES.get(module, "backends"), "instances"]


class Instance:
    """`levels` are its own entry and then its parents."""

    def __init__(self, properties: Properties, entry: Key) -> None:
        self.properties, self.levels = properties, [entry]
        self.name = properties.spelling[properties.under(*entry)[0]][3]
        while parent := self._parent(self.levels[-1]):
            if parent in self.levels:
                raise properties.refuse(
                    (*self.levels[-1], "baseconfig"), "the configs inherit in a circle"
                )
            self.levels.append(parent)

    def _parent(self, entry: Key) -> Key | None:
        properties, configs = self.properties, (*entry[:2], "configs")
        if base := properties.text((*entry, "baseconfig")):
            if not properties.under(*configs, base):
                raise properties.refuse((*entry, "baseconfig"), f"there is no config {base!r}")
            return (*configs, relaxed(base))
        names = ["default"]
        if entry[1] == "circuitbreaker":
            names = [] if entry[2] == "configs" else [entry[3], "default"]
        parents = ((*configs, name) for name in names)
        return next((each for each in parents if each != entry and properties.under(*each)), None)

    def find(self, read: Callable[[Key], T | None], name: str, start: int = 0) -> T | None:
        values = (read((*level, relaxed(name))) for level in self.levels[start:])
        return next((value for value in values if value is not None), None)

    def count(self, name: str, default: int, least: int = 1) -> int:
        value = self.find(self.properties.number, name)
        if value is not None and value < least:
            raise self.properties.refuse((*self.levels[0], name), f"it must be at least {least}")
        return default if value is None else int(value)

    def share(self, name: str, default: float) -> float:
        value = self.find(self.fraction, name)
        if value is not None and not 1 <= value <= 100:
            raise self.properties.refuse(
                (*self.levels[0], name), "it is a percentage from 1 to 100"
            )
        return round((default if value is None else value) / 100, 9)

    def fraction(self, key: Key) -> float | None:
        return self.properties.number(key, whole=False)

    def duration_ns(self, name: str, default: int) -> int:
        value = self.find(self.properties.duration_ns, name)
        return default if value is None else value


def _check_keys(properties: Properties, module: str, notes: Notes) -> None:
    modelled, omitted = (set(map(relaxed, each.split())) for each in MODULES[module])
    for key in properties.under("resilience4j", module):
        is_entry = len(key) > 2 and key[2] in (*_groups(module), "configs")
        if is_entry and len(key) > 4 and key[4] in omitted:
            sorts_errors = "exception" in key[4] or "predicate" in key[4]
            notes.left_out.append(
                f"{module} {properties.spelling[key][4]}: not modelled"
                + ", so every error counts" * sorts_errors
            )
        elif key[-1] in ("timelimiteraspectorder", "bulkheadaspectorder"):
            notes.left_out.append(
                f"{properties.name(key)}: the time limit and the bulkhead stay innermost"
            )
        elif is_entry and (
            len(key) == 4 or (key[4:5] and key[4] in modelled | set(map(relaxed, _COMMON.split())))
        ):
            continue
        elif not key[-1].endswith("aspectorder") and key[2:3] not in (("tags",), ("metrics",)):
            notes.warnings.append(f"Resilience4j silently ignores {properties.name(key)}")


def instances_of(properties: Properties, module: str, notes: Notes) -> dict[str, Instance]:
    """By relaxed name. An annotation may also name a config that is nobody's parent."""
    _check_keys(properties, module, notes)

    def entries(group: str) -> dict[str, Key]:
        keys = properties.under("resilience4j", module, group)
        return {key[3]: key[:4] for key in keys if len(key) > 3}

    named = {name: entry for group in _groups(module) for name, entry in entries(group).items()}
    found = {name: Instance(properties, entry) for name, entry in named.items()}
    configs = {name: Instance(properties, entry) for name, entry in entries("configs").items()}
    parents = {level for each in (*found.values(), *configs.values()) for level in each.levels[1:]}
    unused = {name: each for name, each in configs.items() if each.levels[0] not in parents}
    if found:
        unused.pop("default", None)
    return dict(sorted((unused | found).items()))
