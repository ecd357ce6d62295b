"""How a service comes to have the members that it wants, and how a deploy replaces them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Move = Literal["remove old", "remove new", "add"]


class Leeway(NamedTuple):
    surge: int
    unavailable: int


def leeway(pace: Sequence[int | str], wanted: int) -> Leeway:
    """`pace` is a deploy's two amounts as written."""
    surge, unavailable = pace
    if isinstance(surge, str):
        surge = -(-int(surge[:-1]) * wanted // 100)
    if isinstance(unavailable, str):
        unavailable = int(unavailable[:-1]) * wanted // 100
    return Leeway(surge, unavailable if surge or unavailable else 1)


def next_move(wanted: int, allowed: Leeway, old: int, new: int, new_serving: int) -> Move | None:
    if old > max(0, wanted - allowed.unavailable - new_serving):
        return "remove old"
    if new > wanted:
        return "remove new"
    if new < wanted and (not old or old + new < wanted + allowed.surge):
        return "add"
    return None
