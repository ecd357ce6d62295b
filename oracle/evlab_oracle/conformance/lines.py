"""The orders `turns` and `priority`: which entry of a queue is next, and which is the victim."""

from collections import OrderedDict
from heapq import heapify, heappop, heappush

from .state import Queue, Task

ORDERS = ("turns", "priority")


class Lines:
    """A line for each key or priority that has an entry. Each is oldest first."""

    def __init__(self, order: str) -> None:
        self.by_priority = order == "priority"
        self.lines: OrderedDict[int, Queue] = OrderedDict()

    def line_of(self, task: Task) -> int:
        return task.priority if self.by_priority else task.key

    def add(self, task: Task) -> None:
        line = self.line_of(task)
        if line not in self.lines:
            self.lines[line] = OrderedDict()
        self.lines[line][task] = None

    def remove(self, task: Task) -> None:
        line = self.line_of(task)
        del self.lines[line][task]
        if not self.lines[line]:
            del self.lines[line]

    def has_had_its_turn(self, task: Task) -> None:
        """It has been removed, to start or to get its permits."""
        if (line := self.line_of(task)) in self.lines:
            self.lines.move_to_end(line)

    def next_entry(self) -> Task:
        front = max(self.lines) if self.by_priority else next(iter(self.lines))
        return next(iter(self.lines[front]))

    def is_outranked_by(self, newcomer: Task) -> bool:
        return self.by_priority and newcomer.priority > max(self.lines)


class Victims(Lines):
    """Of the entries that have not started."""

    def __init__(self, order: str) -> None:
        super().__init__(order)
        # A heap of the lines by `_rank`. An item that is no longer its line's rank is stale.
        self._longest: list[tuple[int, int, int]] = []

    def add(self, task: Task) -> None:
        super().add(task)
        self._note_change(task.key)

    def remove(self, task: Task) -> None:
        super().remove(task)
        self._note_change(task.key)

    def _newest(self, line: int) -> Task:
        return next(reversed(self.lines[line]))

    def _rank(self, line: int) -> tuple[int, int, int]:
        """The longest first, and of those the one with the newest entry."""
        return -len(self.lines[line]), -self._newest(line).since_seq, line

    def _note_change(self, line: int) -> None:
        if self.by_priority or line not in self.lines:
            return
        heappush(self._longest, self._rank(line))
        if len(self._longest) > 2 * len(self.lines) + 100:
            self._longest = [self._rank(each) for each in self.lines]
            heapify(self._longest)

    def victim(self, newcomer: Task) -> Task:
        if not self.lines:
            return newcomer
        if self.by_priority:
            lowest = min(self.lines)
            return self._newest(lowest) if lowest < newcomer.priority else newcomer
        longest = self._longest_line()
        own_length = len(self.lines.get(newcomer.key, ())) + 1
        return self._newest(longest) if len(self.lines[longest]) > own_length else newcomer

    def _longest_line(self) -> int:
        while True:
            line = self._longest[0][2]
            if line in self.lines and self._longest[0] == self._rank(line):
                return line
            heappop(self._longest)
