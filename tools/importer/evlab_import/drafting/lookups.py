"""Each cache that the traces show, with as many keys as give its traced hits."""

from collections import Counter, defaultdict
from collections.abc import Callable

from ..amounts import rounded
from ..naming import name_of, unique
from ..notes import Notes
from ..reading.labels import Label
from ..shown.caches import is_a_hit
from ..shown.calls import Call, every_call
from .draft import Draft
from .load import Load
from .service import Service

_MOST_KEYS = 10**8
_USUAL_TTL = "1min"
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}


def _hit_share(keys: int, skew: float, lookups_a_ttl: float) -> float:
    """A key that is asked for x times in one ttl hits x / (1 + x) of the time."""
    bands, first = [], 1
    while first <= keys:
        count = min(1 + first // 50, keys - first + 1)
        bands.append((count, (first + (count - 1) / 2) ** -min(skew, 20)))
        first += count
    total = sum(count * weight for count, weight in bands)
    chances = ((count, weight / total) for count, weight in bands)
    return float(sum(count * p * (1 - 1 / (1 + lookups_a_ttl * p)) for count, p in chances))


def _fit_keys(hit_share: float, skew: float, lookups_a_ttl: float) -> int:
    low, high = 1, _MOST_KEYS
    while high > 1.005 * low + 1:
        middle = max(low + 1, int((low * high) ** 0.5))
        low, high = (
            (middle, high) if _hit_share(middle, skew, lookups_a_ttl) > hit_share else (low, middle)
        )
    return int(rounded(low))


def _seconds(duration: str) -> float:
    unit = duration.lstrip("0123456789.")
    return float(duration.removesuffix(unit)) * _SECONDS[unit] if unit in _SECONDS else 1e6


def add_caches(
    requests: list[Call],
    calm: Load,
    load: Load,
    services: dict[str, Service],
    draft: Draft,
    notes: Notes,
) -> dict[Label, str]:
    """Returns their names, by the label of their lookups."""
    lookups: dict[Label, Counter[Label]] = defaultdict(Counter)
    hits, routes = Counter[Label](), Counter(each.label for each in requests)
    for request in requests:
        for call in every_call(request.children) if request.children else ():
            if call.label.part == "lookup":
                lookups[call.label][request.label] += 1
                hits[call.label] += is_a_hit(call)

    def rate(label: Label, of: Load, rate_of: Callable[[Label], float]) -> float:
        made = lookups[label].items()
        return sum(
            count / routes[route] * rate_of(route) for route, count in made if route in of.rates
        )

    names = {}
    for label in sorted(lookups):
        service, share = services.get(label.service), hits[label] / lookups[label].total()
        told = {key: service.value(key) if service else None for key in ("ttl", "skew", "keys")}
        ttl, skew = told["ttl"] or _USUAL_TTL, 1 if told["skew"] is None else told["skew"]
        keys = told["keys"] or _fit_keys(
            share, skew, rate(label, calm, calm.mean_rate) * _seconds(ttl)
        )
        values = {
            "keys": keys,
            "skew": skew,
            "ttl": ttl,
            "warm": rounded(rate(label, load, load.opening_rate)),
        }
        # A cache may have the name of the service that holds it.
        name = names[label] = unique(name_of(label.peer or "cache"), draft.resources)
        draft.names.add(name)
        draft.resources[name] = {"type": "cache"}
        draft.resources[name] |= {
            key: draft.param(f"{name}_{key}", value) for key, value in values.items()
        }
        notes.assumed.append(
            f"{label.service} reads through the cache {name}, where {share:.0%} of "
            f"{lookups[label].total():,} lookups hit: {keys:,} keys at skew {skew}, kept for {ttl}"
        )
    return names
