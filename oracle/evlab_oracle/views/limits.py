"""The bounds of `expect`, as numbers to draw."""

from ..result import Json
from ..units import FOREVER, parse_duration


def limits_of(expect: Json) -> dict[str, list[tuple[str, float]]]:
    """By path: each bound's words and its value."""
    limits = {}
    for path, wanted in expect.items():
        bounds = wanted if isinstance(wanted, dict) else {"exactly": wanted}
        words = {"min": "at least", "max": "at most"}
        values = ((words.get(side, side), _number(bound)) for side, bound in bounds.items())
        limits[path] = [(side, value) for side, value in values if value is not None]
    return limits


def _number(bound: object) -> float | None:
    try:
        value = parse_duration(bound) if isinstance(bound, str) else bound
    except ValueError:
        return None
    return value if isinstance(value, int | float) and value < FOREVER else None
