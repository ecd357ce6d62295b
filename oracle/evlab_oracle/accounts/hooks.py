"""How a module takes part in the fold."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ..result import Json
from ..rules import Rule

# Gets the accounts, the event's task and the event.
Action = Callable[[Any, Any, Json], None]
# Gives a part of the summary from the accounts, for the tasks of some periods.
Section = Callable[[Any, range], Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# In place of an event's name: the moment after the last event, which then gets `end` or nothing.
CLOSE = "close"
# Likewise: the moment before the first event at or after `accounts.next_sample_at`.
SAMPLE = "sample"
# Every event with a `task`; and those of them that only a task at work can log.
ANY_OF_A_TASK = "any"
WORK = "work"
# Those of them that may name a resource.
WITH_A_RESOURCE = "with a resource"


class Objection(Exception):
    """An invariant does not hold. `proof` holds the `seq` of earlier events."""

    def __init__(self, message: str, *proof: int, rule: Rule | None = None) -> None:
        super().__init__(message)
        self.proof = proof
        self.rule = rule


class Entry(NamedTuple):
    action: Action
    events: tuple[str, ...]
    exact: bool
    observed: bool
    # A type or feature of resource or service, or a step, without which it has nothing to do.
    only_with: str | None
    # Only an invariant has one.
    rule: Rule | None = None


class Hooks:
    """Before an event its invariants are checked, and then its handlers enter it, in order."""

    def __init__(self, racing_steps: tuple[str, ...] = ()) -> None:
        # The keys of steps that race copies of a child, which belong to no group.
        self.racing_steps = racing_steps
        self.invariants: list[Entry] = []
        self.handlers: list[Entry] = []
        self.sections: dict[str, Section] = {}

    def invariant(
        self,
        name: str,
        *events: str,
        exact: bool = True,
        observed: bool = True,
        only_with: str | None = None,
    ) -> Callable[[Action], Rule]:
        """Makes a rule of a function that raises Objection. Its docstring is the statement."""

        def add(check: Action) -> Rule:
            rule = Rule(name, " ".join((check.__doc__ or "").split()), observed)
            self.invariants.append(Entry(check, events, exact, observed, only_with, rule))
            return rule

        return add

    def on(
        self,
        *events: str,
        exact: bool = True,
        observed: bool = True,
        only_with: str | None = None,
        part_of: Rule | None = None,
    ) -> Callable[[Function], Function]:
        """Adds a handler; or with `part_of`, what an invariant demands of further events."""

        def add(action: Function) -> Function:
            entries = self.invariants if part_of else self.handlers
            entries.append(Entry(action, events, exact, observed, only_with, part_of))
            return action

        return add

    def section(self, key: str) -> Callable[[Section], Section]:
        return lambda section: self.sections.setdefault(key, section)
