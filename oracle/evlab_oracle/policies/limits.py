"""How the limit of an adaptive semaphore moves. The order of the arithmetic is the language's."""

import math
from typing import NamedTuple

from ..model.keys import Keys
from ..model.values import BadScenario, Value, count, duration, number, read_value
from ..units import BILLION

MOST_PERMITS = BILLION
_WARM_UP_SAMPLES = 10


class Sample(NamedTuple):
    rtt_ns: int
    inflight: int
    dropped: bool


def _real(keys: Keys, key: str, default: float, most: int = BILLION * BILLION) -> float:
    billionths = keys.plain(key, number, default)
    if billionths > most:
        raise BadScenario(keys.at(key), "this is too large")
    return billionths / 1e9


class Limit:
    """Made with its first value. A semaphore works on a copy."""

    def __init__(self, keys: Keys, first: int, least: int, most: int) -> None:
        self.least, self.most = keys.finite("min", count, least), keys.finite("max", count, most)
        if not (self.least <= self.most <= MOST_PERMITS and 1 <= first <= MOST_PERMITS):
            raise BadScenario(keys.place, "limits lie from 1 to 10^9, and `min` is at most `max`")
        self.value = float(first)

    @property
    def permits(self) -> int:
        return max(1, int(self.value))

    def clamp(self, value: float) -> float:
        return float(max(self.least, min(self.most, value)))

    def wants(self) -> Value | None:
        """What it must `take` before the next sample."""
        return None

    def take(self, billionths: int) -> None:
        raise NotImplementedError

    def add(self, sample: Sample) -> None:
        raise NotImplementedError


class Aimd(Limit):
    def __init__(self, keys: Keys, first: int) -> None:
        super().__init__(keys, first, 20, 200)
        self._ratio = _real(keys, "backoff_ratio", 0.9, most=BILLION - 1)
        self._timeout_ns = keys.plain("timeout", duration, "5s")

    def add(self, sample: Sample) -> None:
        if sample.dropped or sample.rtt_ns > self._timeout_ns:
            self.value = math.floor(self.value * self._ratio)
        elif 2 * sample.inflight >= self.value:
            self.value += 1
        self.value = self.clamp(self.value)


class Gradient2(Limit):
    def __init__(self, keys: Keys, first: int) -> None:
        super().__init__(keys, first, 20, 200)
        self._tolerance = _real(keys, "tolerance", 1.5)
        self._smoothing = _real(keys, "smoothing", 0.2, most=BILLION)
        self._queue_size = float(keys.plain("queue_size", count, 4))
        self._weight = 2.0 / (keys.finite("long_window", count, 600) + 1)
        self._samples, self._sum, self._long_rtt = 0, 0.0, 0.0

    def add(self, sample: Sample) -> None:
        rtt, limit = float(sample.rtt_ns), self.value
        usual = self._average_with(rtt)
        self._long_rtt = usual * 0.95 if usual / rtt > 2 else usual
        if sample.inflight >= limit / 2:
            gradient = max(0.5, min(1.0, self._tolerance * usual / rtt))
            aim = limit * gradient + self._queue_size
            self.value = self.clamp(limit * (1 - self._smoothing) + aim * self._smoothing)

    def _average_with(self, rtt: float) -> float:
        if self._samples == _WARM_UP_SAMPLES:
            return self._long_rtt * (1 - self._weight) + rtt * self._weight
        self._samples += 1
        self._sum += rtt
        return self._sum / self._samples


class Vegas(Limit):
    def __init__(self, keys: Keys, first: int) -> None:
        super().__init__(keys, first, 1, 1000)
        self._smoothing = _real(keys, "smoothing", 1, most=BILLION)
        self._multiplier = float(keys.finite("probe_multiplier", count, 30))
        written, place = keys.get("probe_jitter"), keys.at("probe_jitter")
        if isinstance(written, dict):
            raise BadScenario(place, "a plain number is due")
        jitters = {"uniform": [0.5, 1]} if written is None else written
        self._jitters = read_value(jitters, place, number, keys.seed)
        self._jitter: float | None = None
        self._samples = self._baseline_ns = 0

    def wants(self) -> Value | None:
        return self._jitters if self._jitter is None else None

    def take(self, billionths: int) -> None:
        self._jitter = billionths / 1e9

    def add(self, sample: Sample) -> None:
        self._samples += 1
        if (self._jitter or 0.0) * self._multiplier * self.value <= self._samples:
            self._samples, self._baseline_ns, self._jitter = 0, sample.rtt_ns, None
        elif not self._baseline_ns or sample.rtt_ns < self._baseline_ns:
            self._baseline_ns = sample.rtt_ns
        elif change := self._change(sample):
            aim = self.clamp(self.value + change)
            self.value = (1 - self._smoothing) * self.value + self._smoothing * aim

    def _change(self, sample: Sample) -> int:
        step = max(1, len(str(int(self.value))) - 1)
        queue = math.ceil(self.value * (1 - float(self._baseline_ns) / float(sample.rtt_ns)))
        if sample.dropped:
            return -step
        if 2 * sample.inflight < self.value:
            return 0
        if queue < 3 * step:
            return 6 * step if queue <= step else step
        return -step if queue > 6 * step else 0


def read_limit(keys: Keys, first: int) -> Limit:
    limit = keys.lookup("algorithm", {"aimd": Aimd, "gradient2": Gradient2, "vegas": Vegas})
    made: Limit = limit(keys, first)
    keys.finish()
    return made
