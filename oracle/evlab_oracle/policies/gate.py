"""Gates: latches that are closed until a step opens them."""

from collections import OrderedDict
from collections.abc import Sequence

from ..accounts import state as account
from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks
from ..conformance.run import Run
from ..conformance.state import INTERRUPTED, TURN_ENDS, Error, Flow, Queue, Resource, Task
from ..conformance.steps import Step
from ..health.awaited import AnyoneWho, Awaited
from ..health.graph import Waits
from ..health.stall import Bottleneck, Words
from ..health.suspect import Suspect
from ..health.suspicion import ObservedGraph
from ..health.waits import WaitGraph
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..result import Json
from ..rules import lifecycle
from ..units import format_duration
from .table import Policy, ResourceType, WaitWords

_WORDS = Words("gate", 'gate "{}"', 'tasks held at gate "{}"', verb="open")


class GateAccount(account.Resource, Suspect):
    noun = "gate"
    waited_on = "gate"
    warns_of_age = False

    def __init__(self, name: str, settings: object) -> None:
        super().__init__(name, settings)
        # Who began to wait since it was last opened, by the `seq` of that wait.
        self.waiters: dict[int, account.Task] = {}
        self.opened_at: int | None = None

    def remark(self) -> str:
        if self.opened_at is None:
            return ""
        return f", a gate that was shut until {format_duration(self.opened_at)}"

    def awaited_step(self) -> str:
        return "open"

    def users(
        self, holders: Sequence[account.Task], waiters: Sequence[account.Task]
    ) -> account.Use:
        return account.Use(holders, account.SIGNALLERS, "the tasks that could open it", busy=0)

    def leave(self, since: int, seq: int, now: int) -> None:
        super().leave(since, seq, now)
        self.waiters.pop(seq, None)

    def waits(self, graph: ObservedGraph) -> Waits | None:
        if not graph.stuck:
            return None
        places = [at for at, step in graph.scenario.steps.items() if step.get("open") == self.name]
        kinds = {place.removeprefix("tasks.").partition("[")[0] for place in places}
        return Waits(task for task in graph.live if task.tally.kind in kinds)

    def is_closed(self) -> bool:
        return self.opened_at is None

    def bottleneck(self) -> Bottleneck:
        return Bottleneck(_WORDS, self.name)


HOOKS = Hooks()


@HOOKS.on("waiting", observed=False, only_with="gate")
def line_up(accounts: Accounts, task: account.Task, event: Json) -> None:
    if event["on"] == "gate":
        accounts.named(event, GateAccount).waiters[accounts.seq] = task


@HOOKS.on("opened")
def let_through(accounts: Accounts, task: account.Task, event: Json) -> None:
    """In an observed log each waiter shows for itself that it goes on."""
    gate = accounts.named(event, GateAccount)
    if gate.opened_at is None:
        gate.opened_at = accounts.now
    for waiter in list(gate.waiters.values()):
        accounts.end_wait(waiter)


class Gate(Resource, Awaited):
    def __init__(self, run: Run, name: str, settings: None) -> None:
        super().__init__(name)
        self.open = False
        self.waiters: Queue = OrderedDict()

    def waits(self, graph: WaitGraph) -> Waits | None:
        return None if self.open else Waits(graph.candidates(AnyoneWho("open", self.name)))

    def bottleneck(self) -> Bottleneck:
        return Bottleneck(_WORDS, self.name)


class Await(Step):
    def read(self, keys: Keys) -> None:
        self.gate = self.awaits = keys.lookup("await", self.run.all(Gate))
        self.wait_words = f'gate "{self.gate.name}"'
        self.read_on_interrupt(keys)

    def follow(self, task: Task) -> Flow:
        gate, error = self.gate.at(task), self.run.check_interrupt(task, self)
        if error or gate.open:
            return error
        self.run.begin_wait(task, self, "gate", gate.name)
        gate.waiters[task] = None
        yield TURN_ENDS
        return INTERRUPTED if task.woken_by == "signal" else None

    def abandon(self, task: Task) -> None:
        self.gate.at(task).waiters.pop(task, None)

    def halt(self, task: Task) -> None:
        self.abandon(task)


class Open(Step):
    simple = True

    def read(self, keys: Keys) -> None:
        self.gate = keys.lookup("open", self.run.all(Gate))
        self.effects = [("open", self.gate.name)]

    def act(self, task: Task) -> Error | None:
        gate = self.gate.at(task)
        due = {"ev": "opened", "task": task.id, "step": self.place, "res": gate.name}
        self.log.expect(lifecycle.STEPS, due)
        gate.open = True
        while gate.waiters:
            self.run.wake(gate.waiters.popitem(last=False)[0], "open")
        return None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=1,
            exact={"opened": "task step res"},
            observed={"opened": "task res step?"},
            words={"on": "gate"},
            figures={"gate": ""},
        ),
    ),
    resources={"gate": ResourceType(lambda keys: None, GateAccount, Gate)},
    hooks=HOOKS,
    steps={"await": Await, "open": Open},
    notes={"opened": 'opens "{res}"'},
    waits={
        "gate": WaitWords(
            'waits at the gate "{res}"', "opened", "until {} opens it", "which nobody opens"
        )
    },
)
