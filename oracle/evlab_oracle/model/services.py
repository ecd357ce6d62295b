"""The scenario's services, as settings."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ..log.formats import CAUSES
from ..units import BILLION, FOREVER
from .cores import UNLIMITED, CoreSupply, amount_of_cores, read_cores
from .keys import Keys
from .values import BadScenario, count, duration, number

MOST_SERVICES = 256
MOST_REPLICAS = 10_000
_EJECTING = frozenset(CAUSES) - {"invalid", "interrupted"}

Part = TypeVar("Part")


class Ejection(NamedTuple):
    failures: int
    for_ns: int
    errors: frozenset[str]
    # In billionths.
    max_share: int
    keep_one: bool


class Pause(NamedTuple):
    """Before a restart. With a cap it doubles, and with none it is always `base_ns`."""

    base_ns: int
    cap_ns: int | None = None

    def after(self, restarts: int) -> int:
        if self.cap_ns is None:
            return self.base_ns
        # No cap is as much as 2^62 times its base.
        return min(self.cap_ns, self.base_ns << min(restarts - 1, 62)) if restarts else 0


class Probing(NamedTuple):
    place: str
    kind: str
    pool: str | None
    every_ns: int
    timeout_ns: int
    failures: int
    passes: int
    # None if it tests readiness.
    restart: Pause | None

    @property
    def named_as(self) -> str | None:
        """The `step` of its `probed`, which only one of a list has."""
        return self.place if self.place.endswith("]") else None


class Startup(NamedTuple):
    place: str
    kind: str
    again_after: Pause


class Warmup(NamedTuple):
    slow: int
    for_ns: int

    def factor(self, ready_for_ns: int) -> int:
        """In billionths, as `slow` is."""
        return self.slow - (self.slow - BILLION) * min(ready_for_ns, self.for_ns) // self.for_ns


class Memory(NamedTuple):
    place: str
    tasks: int
    restart: Pause


class Autoscaling(NamedTuple):
    place: str
    least: int
    most: int
    # Both in billionths. With `of`, the scenario fills in the request.
    target: int
    request: int
    of: str | None
    every_ns: int
    down_after_ns: int

    def clamp(self, replicas: int) -> int:
        return min(max(replicas, self.least), self.most)


class ServiceSettings:
    """Less its resources, which the scenario lists with the shared ones."""

    def __init__(self, name: str, keys: Keys) -> None:
        self.name = name
        self.replicas = keys.finite("replicas", count, 1)
        self.shares_cores = keys.since(4).get("cores") == "shared"
        self.cores = UNLIMITED if self.shares_cores else read_cores(keys)
        # In billionths.
        self.cost = keys.since(4).finite("cost", number, 1)
        self._read_balancing(keys)
        self.eject = _optional(keys, "eject", _read_ejection)
        self.probes = _read_probes(keys, name)
        self.readiness = next((each for each in self.probes if each.restart is None), None)
        self.liveness = next((each for each in self.probes if each.restart is not None), None)
        if len(self.probes) > bool(self.readiness) + bool(self.liveness):
            raise BadScenario(keys.at("probe"), "one with `restart` and one without are the most")
        newer = keys.since(3)
        self.startup = _optional(newer, "startup", _read_startup)
        self.warmup = _optional(newer, "warmup", _read_warmup)
        self.drain_place, self.drain_ns = keys.at("drain"), newer.plain("drain", duration, "30s")
        self.memory = _optional(newer, "memory", _read_memory)
        self.autoscale = _optional(newer, "autoscale", lambda k: _read_autoscaling(k, self.cores))
        if self.shares_cores and self.scales_by_cores:
            raise BadScenario(keys.at("autoscale"), "with shared cores it needs an `of`")

    def _read_balancing(self, keys: Keys) -> None:
        newest = keys.since(4)
        if newest.get("balance") == "by_key":
            self.balance = "by_key"
        else:
            self.balance = keys.word(
                "balance", "round_robin", "random", "least_requests", "two_choices"
            )
        self.notice_ns = newest.plain("notice", duration, "forever")
        self.slow_start_ns = 0
        if newest.get("slow_start") is not None:
            self.slow_start_ns = newest.finite("slow_start", duration)
            if self.balance not in ("round_robin", "least_requests"):
                raise BadScenario(keys.at("slow_start"), f"`{self.balance}` has none")

    @property
    def billed_cores(self) -> int:
        """Those of one replica, in billionths."""
        if self.autoscale and self.autoscale.of is None:
            return self.autoscale.request
        return self.cores.size if self.cores.limited else BILLION

    @property
    def most_wanted(self) -> int:
        return max(self.replicas, self.autoscale.most if self.autoscale else 0)

    @property
    def scales_by_cores(self) -> bool:
        return self.autoscale is not None and self.autoscale.of is None

    def back_at(self, ejected_at: int) -> int:
        return min(ejected_at + self.eject.for_ns, FOREVER) if self.eject else ejected_at


def _optional(keys: Keys, key: str, read: Callable[[Keys], Part]) -> Part | None:
    if keys.get(key) is None:
        return None
    nested = keys.nested(key)
    part = read(nested)
    nested.finish()
    return part


def _read_ejection(keys: Keys) -> Ejection:
    errors = _EJECTING if keys.get("errors") is None else keys.causes("errors")
    if (max_share := keys.since(3).plain("max_share", number, 1)) > BILLION:
        raise BadScenario(keys.at("max_share"), "a share is at most 1")
    return Ejection(
        keys.plain("failures", count, 5),
        keys.plain("for", duration, "30s"),
        errors,
        max_share,
        keys.since(4).flag("keep_one", True),
    )


def _read_probes(keys: Keys, service: str) -> list[Probing]:
    listed = keys.since(3).get("probe")
    if isinstance(listed, list) and listed:
        places = (f"{keys.at('probe')}[{index}]" for index in range(len(listed)))
        return [_read_probing(each, service) for each in map(keys.other, listed, places)]
    return [] if keys.get("probe") is None else [_read_probing(keys.nested("probe"), service)]


def _read_probing(keys: Keys, service: str) -> Probing:
    probing = Probing(
        place=keys.place,
        kind=keys.name("task"),
        pool=None if keys.get("on") in (None, service) else keys.name("on"),
        every_ns=keys.finite("every", duration, "10s"),
        timeout_ns=keys.finite("timeout", duration, "1s"),
        failures=keys.plain("failures", count, 3),
        passes=keys.since(3).finite("passes", count, 1),
        restart=None if keys.get("restart") is None else _read_pause(keys, "restart"),
    )
    if probing.restart is not None and keys.since(3).get("passes") is not None:
        raise BadScenario(keys.at("passes"), "a probe with `restart` has none")
    keys.finish()
    return probing


def _read_pause(keys: Keys, key: str) -> Pause:
    if not isinstance(keys.since(4).get(key), dict):
        return Pause(keys.plain(key, duration, "10s"))
    doubling = keys.nested(key)
    base_ns, cap_ns = (
        doubling.finite("base", duration, "10s"),
        doubling.finite("cap", duration, "5min"),
    )
    doubling.finish()
    if base_ns > cap_ns:
        raise BadScenario(doubling.at("cap"), "it must be at least `base`")
    return Pause(base_ns, cap_ns)


def _read_startup(keys: Keys) -> Startup:
    again_after = _read_pause(keys, "again_after")
    if not again_after.base_ns:
        raise BadScenario(keys.at("again_after"), "it must be above 0")
    return Startup(keys.place, keys.name("task"), again_after)


def _read_warmup(keys: Keys) -> Warmup:
    if (slow := keys.plain("slow", number)) < BILLION:
        raise BadScenario(keys.at("slow"), "at least 1 is due")
    return Warmup(slow, keys.finite("for", duration))


def _read_memory(keys: Keys) -> Memory:
    return Memory(keys.place, keys.finite("tasks", count), _read_pause(keys, "restart"))


def _read_autoscaling(keys: Keys, cores: CoreSupply) -> Autoscaling:
    of = None if keys.get("of") is None else keys.name("of")
    has_request = keys.get("request") is not None
    if (of and has_request) or not (of or has_request or cores.limited):
        raise BadScenario(keys.place, "either `request` or `of` is due")
    autoscaling = Autoscaling(
        place=keys.place,
        least=keys.finite("min", count, 1),
        most=keys.finite("max", count),
        target=keys.finite("target", number),
        request=keys.finite("request", amount_of_cores) if has_request else cores.size,
        of=of,
        every_ns=keys.finite("every", duration, "15s"),
        down_after_ns=keys.plain("down_after", duration, "5min"),
    )
    if autoscaling.least > autoscaling.most:
        raise BadScenario(keys.at("max"), "it must be at least `min`")
    return autoscaling
