"""Subjects, for which a draw is made once, so that a retry or a second copy meets the same."""

from __future__ import annotations

from collections.abc import Hashable

from ..rules import closure
from .log import Departure


class Subject:
    __slots__ = ("_drawn", "_within")

    def __init__(self) -> None:
        # Each result, with the `seq` of the event that first showed it.
        self._drawn: dict[Hashable, tuple[int, int]] = {}
        self._within: dict[tuple[str, int], Subject] = {}

    def within(self, step: str, number: int) -> Subject:
        """That of a round or a child, which a later attempt or copy comes to again."""
        return self._within.get((step, number)) or self._within.setdefault(
            (step, number), Subject()
        )

    def is_first(self, draw: Hashable, result: int, seq: int) -> bool:
        """Whether the event makes this draw. Any later one must show the same result."""
        first, first_seq = self._drawn.setdefault(draw, (result, seq))
        if result != first:
            cause = f"its subject has drawn {first} before"
            raise Departure(closure.SUBJECTS, cause=cause, proof=(first_seq,))
        return seq == first_seq
