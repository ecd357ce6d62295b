"""What a policy's account tells the wait graph of an observed program."""

from typing import Any

from ..accounts.state import Pool
from ..mixins import trait
from .graph import Waits
from .stall import POOL, Bottleneck

# A `ObservedGraph`, whose module imports this one.
Graph = Any


@trait
class Suspect:
    def waits(self, graph: Graph) -> Waits | None:
        """None if it moves by itself, and in any doubt."""
        raise NotImplementedError

    def is_closed(self) -> bool:
        """Whether those in its line stay there for as long as nothing else happens."""
        raise NotImplementedError

    def bottleneck(self) -> Bottleneck:
        raise NotImplementedError


class SuspectPool(Pool, Suspect):
    def is_exhausted(self) -> bool:
        """Whether a queued task can only start once a busy thread is free."""
        raise NotImplementedError

    def waits(self, graph: Graph) -> Waits | None:
        if graph.stuck or self.is_exhausted():
            return Waits(next(iter(tasks)) for tasks in self.busy.values())
        return None

    def bottleneck(self) -> Bottleneck:
        return Bottleneck(POOL, self.name, len(self.busy))
