"""The wait graph as it stands: with no timeout, rescuer or further arrival to count on."""

from ..conformance.joins import Join
from ..conformance.sources import LoadedRun, Source
from ..conformance.state import Task
from .awaited import Awaited
from .graph import Node, Waits
from .reach import Reach
from .waits import WaitGraph


class UnaidedGraph:
    def __init__(self, run: LoadedRun, reach: Reach) -> None:
        self._graph = WaitGraph(run, reach, count_timeouts=False)

    def waits_of(self, node: Node) -> Waits | None:
        if isinstance(node, Source):
            return Waits()
        waits = self._graph.waits_of(node)
        if waits is None:
            return None
        on = list(waits.on)
        if isinstance(node, Awaited) and node.may_be_a_signal and not on:
            # With no holder to give a permit back, it is a signal from whoever releases it.
            return Waits(waits.rescuers)
        return Waits(on, needs_all=waits.needs_all or _joins_all(node))


def _joins_all(node: Node) -> bool:
    if not isinstance(node, Task) or not isinstance(node.target, Join):
        return False
    return node.wait == "exit" or not node.target.options.any
