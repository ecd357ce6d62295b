"""Why each replica went down, or out of its balancer."""

from itertools import islice

from ..accounts.fold import Accounts
from ..accounts.services import fleets
from ..accounts.state import Replica, Task
from ..result import Topic
from ..stops import Stop, commonest
from ..units import counted

_MOST_ASKED = 5


class FleetHistory:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        # The last probe and start-up of each replica, by their place.
        self.jobs: dict[tuple[Replica, str], Task] = {}
        # What opened this turn, which is why a replica crashes or is removed in it.
        self.opener: Stop | None = None
        self.deploys: dict[str, Stop] = {}
        self.last_failure: dict[Replica, Stop] = {}
        self.why_down: dict[Replica, Stop] = {}
        self.why_new: dict[Replica, Stop] = {}
        # By "unready" or "ejection", and service: the first one's replica, time and `seq`.
        self.first_out: dict[tuple[str, str], tuple[int, int, int]] = {}
        # The deploy that added each replica which has not started up yet.
        self.deployed_by: dict[Replica, Stop] = {}
        self.added_at: dict[Replica, int] = {}
        # By service: when each replica was added or first restarted, and when it had started up.
        self.starts: dict[str, list[tuple[int, int]]] = {}
        # By service: those that were taken out, the latest last.
        self._why_out: dict[str, dict[int, Stop]] = {}

    def take_out(self, replica: Replica, stop: Stop) -> None:
        reasons = self._why_out.setdefault(replica.service, {})
        reasons.pop(replica.index, None)
        reasons[replica.index] = stop

    def note_first(self, finding: str, replica: Replica) -> None:
        first = replica.index, self._accounts.now, self._accounts.seq
        self.first_out.setdefault((finding, replica.service), first)

    def why_short(self, service: str) -> Stop | None:
        """Why most of the last replicas to leave the balancer, and stay out, left it."""
        inside = self._accounts.part(fleets)[service].balancer.inside(self._accounts.now)
        reasons = reversed(self._why_out.get(service, {}).items())
        stops = list(
            islice((stop for index, stop in reasons if not inside >> index & 1), _MOST_ASKED)
        )
        if len(stops) > 1:
            return commonest(each.anywhere() for each in stops)
        return stops[0] if stops else None

    def no_replica_stop(self, service: str, seq: int) -> Stop:
        fleet = self._accounts.part(fleets)[service]
        states, unready = fleet.roster.in_state, fleet.balancer.unready
        ejected = fleet.balancer.ejected(self._accounts.now)
        counts = {
            "unready": unready,
            "ejected": ejected & ~unready,
            "starting": states["starting"] & ~unready,
            "down": states["down"] & ~unready & ~ejected,
        }
        out = ", ".join(f"{mask.bit_count():,} {state}" for state, mask in counts.items() if mask)
        members = counted(fleet.roster.members.bit_count(), "replica")
        words = f'the balancer of "{service}" had none of its {members} to pick'
        if out:
            words += f" ({out})"
        topic = Topic("replicas", service)
        return Stop(("balancer", service), words, seq, self.why_short(service), topic=topic)
