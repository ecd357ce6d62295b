"""The one table that a policy's module exports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..accounts.hooks import Hooks
from ..accounts.state import Resource
from ..conformance.build import Follower
from ..conformance.explain import Explainer
from ..conformance.steps import Step
from ..log.formats import Vocabulary
from ..model.keys import Keys
from ..model.scenario import Scenario
from ..rules import Rule


class ResourceType(NamedTuple):
    """The account and the follower each get the settings, and never meet."""

    settings: Callable[[Keys], Any]
    account: type[Resource]
    follower: Follower


class WaitWords(NamedTuple):
    """A wait as the views tell it. Some end at another task's event, whose task stands for `{}`."""

    doing: str
    ended_by: str | None = None
    until: str = ""
    never: str = ""


@dataclass(frozen=True)
class Policy:
    # Oldest first. A capture of an earlier format than the first cannot use the policy.
    vocabulary: tuple[Vocabulary, ...]
    resources: Mapping[str, ResourceType] = field(default_factory=dict)
    # Takes what it needs from the rest of an exact log's scenario. Raises BadScenario.
    prepare: Callable[[Scenario], None] | None = None
    # Its part of the fold, with its invariants.
    hooks: Hooks = field(default_factory=Hooks)
    # Its conformance: its steps by their key, the rules that they demand events in the name of,
    # and what names a more telling rule than the demand's.
    steps: Mapping[str, type[Step]] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    explain: Explainer | None = None
    # Its events in words, and its waits by their `on`.
    notes: Mapping[str, str] = field(default_factory=dict)
    waits: Mapping[str, WaitWords] = field(default_factory=dict)
