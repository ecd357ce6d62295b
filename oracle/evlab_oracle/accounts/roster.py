"""The state of each replica of a service. Every change of one goes through here."""

from collections.abc import Sequence
from typing import Literal, Protocol

from ..model.reconciling import Leeway, leeway, next_move
from ..model.services import ServiceSettings
from ..units import BILLION
from .balancer import Balancer

State = Literal["starting", "ready", "down", "draining", "gone"]


class Enrolled(Protocol):
    index: int
    state: State
    ready_at: int | None


class Roster:
    """A set of replicas is a bit mask.

    A draining replica that crashes is down, and no member, until its tasks have ended.
    """

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self.balancer = Balancer(settings)
        # How many numbers have been used.
        self.numbers = self.wanted = settings.replicas
        self.members = self.existing = (1 << settings.replicas) - 1
        self.in_state: dict[State, int] = dict.fromkeys(("starting", "down", "draining", "gone"), 0)
        self.in_state["ready"] = self.members
        self.old = 0
        # The old members and the new ones, each in the order in which they were added.
        self._old_in_order: dict[int, None] = {}
        self._new_in_order = dict.fromkeys(range(settings.replicas))
        self._pace: Sequence[int | str] = (0, 0)

    @property
    def serving(self) -> int:
        return self.in_state["ready"] & ~self.balancer.unready

    @property
    def leeway(self) -> Leeway:
        return leeway(self._pace, self.wanted)

    @property
    def lowest_gone(self) -> int:
        return (~self.existing & self.existing + 1).bit_length() - 1

    def is_member(self, index: int) -> bool:
        return bool(self.members >> index & 1)

    def withholds(self, index: int) -> bool:
        return not self.balancer.admitted >> index & 1

    def may_eject_another(self, now: int) -> bool:
        share = self._settings.eject.max_share if self._settings.eject else 0
        most = max(1, share * self.members.bit_count() // BILLION)
        return self.balancer.ejected(now).bit_count() < most

    def next_change(self) -> tuple[Literal["added", "removed"], int] | None:
        """The event that reconciling calls for now, and its replica."""
        old, new = self._old_in_order, self._new_in_order
        new_serving = (self.serving & ~self.old).bit_count()
        match next_move(self.wanted, self.leeway, len(old), len(new), new_serving):
            case "add":
                return "added", self.lowest_gone
            case "remove old":
                return "removed", self._to_remove(self.old, old)
            case "remove new":
                return "removed", self._to_remove(self.members ^ self.old, new)
        return None

    def _to_remove(self, group: int, in_order: dict[int, None]) -> int:
        among = group & ~self.in_state["ready"] or group
        return next(index for index in reversed(in_order) if among >> index & 1)

    def deploy(self, pace: Sequence[int | str]) -> None:
        self._pace, self.old = pace, self.members
        self._old_in_order |= self._new_in_order
        self._new_in_order = {}

    def add(self, replica: Enrolled, now: int) -> None:
        self.members |= 1 << replica.index
        self.existing |= 1 << replica.index
        self.numbers = max(self.numbers, replica.index + 1)
        self._new_in_order[replica.index] = replica.ready_at = None
        self.start(replica, now)

    def start(self, replica: Enrolled, now: int) -> None:
        self.balancer.note_start(replica.index, is_added=replica.state == "gone")
        if self._settings.startup is None:
            self.turn_ready(replica, now)
        else:
            self._move(replica, "starting")
            self.balancer.withhold(replica.index)

    def turn_ready(self, replica: Enrolled, now: int) -> None:
        self._move(replica, "ready")
        replica.ready_at = now
        self.balancer.admit(replica.index, now)

    def crash(self, replica: Enrolled, now: int) -> None:
        self._move(replica, "down")
        self.balancer.note_crash(replica.index, now)

    def remove(self, replica: Enrolled) -> None:
        self._move(replica, "draining")
        self._old_in_order.pop(replica.index, None)
        self._new_in_order.pop(replica.index, None)
        self.members &= ~(1 << replica.index)
        self.old &= self.members
        self.balancer.forget(replica.index)

    def end(self, replica: Enrolled) -> None:
        self._move(replica, "gone")
        self.existing &= ~(1 << replica.index)

    def _move(self, replica: Enrolled, state: State) -> None:
        self.in_state[replica.state] &= ~(1 << replica.index)
        self.in_state[state] |= 1 << replica.index
        replica.state = state
