"""What a policy's follower tells the wait graph of an exact run."""

from typing import Any, NamedTuple

from ..conformance.pool import Pool
from ..mixins import trait
from .graph import Node, Waits
from .stall import POOL, Bottleneck

# A `WaitGraph`, whose module imports this one.
Graph = Any


class AnyoneWho(NamedTuple):
    """Stands for whoever may yet do this to a resource."""

    verb: str
    resource: str


@trait
class Awaited:
    """A node of a policy: a resource, or something that may yet happen to one."""

    # Whether, with no holder, it is a signal from whoever may rescue it.
    may_be_a_signal = False

    def waits(self, graph: Graph) -> Waits | None:
        """None if it moves by itself, and in any doubt."""
        raise NotImplementedError

    def bottleneck(self) -> Bottleneck | None:
        """How a cycle shows it, if at all."""
        return None


@trait
class AwaitedPool(Pool, Awaited):
    def growth(self) -> list[Node]:
        """What could start a queued task while no worker moves."""
        raise NotImplementedError

    def vacancy(self) -> Waits | None:
        """What a task that is yet to be offered would wait for."""
        raise NotImplementedError

    def admitters(self) -> list[Node]:
        """What could make the submit of a blocked task return without starting it."""
        return []

    def droppers(self) -> list[Node]:
        """Who, besides its parent, could end a queued task before it starts."""
        return [AnyoneWho("shutdown_now", self.name)]

    def rejecters(self) -> list[Node]:
        """What could reject a queued task while no worker moves."""
        return []

    def stalls_at_ceiling(self) -> bool:
        return False

    def waits(self, graph: Graph) -> Waits | None:
        # A worker that is neither idle nor holding a task is about to look for one.
        if self.active + len(self.idle) < len(self.workers):
            return None
        return Waits((worker.bottom for worker in self.workers if worker.bottom), self.growth())

    def bottleneck(self) -> Bottleneck:
        return Bottleneck(POOL, self.name, self.active)
