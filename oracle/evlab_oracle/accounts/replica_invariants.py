"""The invariants of one replica's life: its start-up, its memory and its draining."""

from collections import Counter
from functools import partial

from ..log.formats import OUTCOMES
from ..result import Json
from ..rules import describe
from ..units import FOREVER, counted
from .fold import Accounts
from .hooks import Hooks, Objection
from .services import fleet_of, is_balanced
from .state import Replica, Task

HOOKS = Hooks()
invariant = partial(HOOKS.invariant, observed=False)
with_memory = partial(HOOKS.on, observed=False, only_with="memory")


@invariant("lifecycle.withheld", "submitted", "probed", only_with="withholding")
def none_for_the_withheld(accounts: Accounts, task: Task, event: Json) -> None:
    """No task is sent to a replica that is starting, draining or gone, and none is probed."""
    if "replica" not in event:
        return
    replica = accounts.replica(event)
    fleet = fleet_of(accounts, replica)
    if fleet.roster.withholds(replica.index):
        is_probe = any(event.get("step") == each.place for each in fleet.settings.probes)
        if event["ev"] == "probed" or is_probe or is_balanced(accounts, event):
            raise Objection(f"{describe(event)}, but that replica is {replica.state}", replica.seq)


@invariant("lifecycle.startup", "started_up")
def true_startup(accounts: Accounts, nobody: Task, event: Json) -> None:
    """A replica with a `startup` runs it once at each start, and turns ready exactly if that task
    completes."""
    replica = accounts.replica(event)
    task = replica.startup
    if replica.state != "starting" or task is None or task.outcome is None:
        raise Objection(f"{describe(event)}, but no start-up of it has just ended", replica.seq)
    if (event["result"] == "passed") != (task.outcome == "completed"):
        raise Objection(f"{describe(event)}, but its task is {task.outcome}", task.outcome_seq)


@invariant("lifecycle.drain", "gone")
def drains_first(accounts: Accounts, nobody: Task, event: Json) -> None:
    """A replica is gone only once it is removed and has no live task. Its tasks get `drain` to
    end, and then it crashes."""
    replica = accounts.replica(event)
    if replica.state == "gone" or fleet_of(accounts, replica).roster.is_member(replica.index):
        raise Objection(f"{describe(event)}, but it is {replica.state}, not draining")
    for task in replica.tasks:
        if not task.ended:
            raise Objection(f"{describe(event)}, but task {task.id} is live there", task.seq)


@HOOKS.on("timer", observed=False, only_with="withholding", part_of=drains_first)
def gets_its_whole_drain(accounts: Accounts, nobody: Task, event: Json) -> None:
    if "replica" in event and event.get("step") == (service := accounts.service(event)).drain_place:
        replica = accounts.replica(event)
        if replica.state != "draining" or accounts.now < replica.removed_at + service.drain_ns:
            raise Objection(f"{describe(event)}, but it has not been draining for `drain`")


class LiveTasks(Counter[Replica]):
    def __init__(self, accounts: Accounts) -> None:
        super().__init__()
        # Those that have had too many since they last started.
        self.overfull: set[Replica] = set()


@invariant("capacity.memory", "timer", only_with="memory")
def out_of_memory(accounts: Accounts, nobody: Task, event: Json) -> None:
    """A replica runs out of memory exactly when it has had more live tasks than `memory.tasks`."""
    memory = accounts.service(event).memory if "replica" in event else None
    is_its_timer = memory is not None and event.get("step") == memory.place
    if memory and is_its_timer and accounts.replica(event) not in accounts.part(LiveTasks).overfull:
        most = counted(memory.tasks, "live task")
        raise Objection(f"{describe(event)}, but it has had no more than {most}")


@with_memory("submitted")
def count_live_task(accounts: Accounts, task: Task, event: Json) -> None:
    if "replica" in event:
        replica, live = accounts.replica(event), accounts.part(LiveTasks)
        live[replica] += 1
        memory = accounts.service(event).memory
        if memory and live[replica] > memory.tasks and not replica.down:
            live.overfull.add(replica)


@with_memory("work_exited", *OUTCOMES)
def count_ended_task(accounts: Accounts, task: Task, event: Json) -> None:
    if task.replica and (event["ev"] == "work_exited" or task.started_at == FOREVER):
        accounts.part(LiveTasks)[task.replica] -= 1


@with_memory("crashed", "gone")
def free_memory(accounts: Accounts, nobody: Task, event: Json) -> None:
    accounts.part(LiveTasks).overfull.discard(accounts.replica(event))
