"""Which children a join is about. An exact log gives only their number."""

from dataclasses import dataclass, field

from ..result import Json
from .history import Task


@dataclass
class Family:
    # Each unjoined child, with its group and its number there.
    places: dict[Task, tuple[str | None, int]] = field(default_factory=dict)
    sizes: dict[str | None, int] = field(default_factory=dict)
    next_numbers: dict[str | None, int] = field(default_factory=dict)
    joining: list[Task] = field(default_factory=list)
    # By a retry's step: the line at which its current attempt began.
    attempts: dict[str, int] = field(default_factory=dict)

    def adopt(self, child: Task, step: Json) -> None:
        group = None if "split" in step else step.get("as")
        number = self.next_numbers[group] if self.sizes.get(group) else 0
        self.places[child] = group, number
        self.sizes[group] = self.sizes.get(group, 0) + 1
        self.next_numbers[group] = number + 1

    def drop(self, child: Task) -> None:
        if child in self.places:
            self.sizes[self.places.pop(child)[0]] -= 1

    def turn_away(self, child: Task) -> None:
        """One that its pool rejects at once never took a number."""
        if child in self.places and child.moments[-1].time == child.submitted_at:
            group, number = self.places[child]
            self.next_numbers[group] = number
        self.drop(child)

    def begin_join(self, step: Json, count: int) -> None:
        if "join" not in step:
            newest = zip(range(count), reversed(self.places), strict=False)
            self.joining = [child for _, child in newest][::-1]
            return
        group, number = step.get("of"), step.get("index")
        self.joining = [
            child
            for child, place in self.places.items()
            if place == (group, number) or (number is None and group in (None, place[0]))
        ]

    def drop_attempt(self, place: str) -> None:
        began = self.attempts.pop(place, None)
        while began and self.places:
            newest = next(reversed(self.places))
            if newest.moments[0].line < began:
                return
            self.drop(newest)
