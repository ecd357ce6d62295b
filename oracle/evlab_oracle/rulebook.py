"""Puts the core and the policies together: all the rules, and those for one log."""

from .accounts import (
    backlog,
    causes,
    families,
    invariants,
    observed,
    permits,
    pools,
    requests,
    retries,
    services,
    summary,
    tasks,
    usage,
)
from .accounts.fold import Accounts
from .accounts.hooks import Hooks
from .conformance.build import build_run
from .conformance.sources import LoadedRun
from .health import uncovered
from .log.formats import compose
from .model.scenario import Scenario
from .policies.language import POLICIES
from .result import Json, LineOf
from .rules import Rule, claim, closure, form, lifecycle, policy, time
from .why import hot_keys, profile, replicas, trail

_FAMILIES = ("form", "lifecycle", "capacity", "policy", "time", "closure", "claim")

INVARIANTS = [
    entry
    for hooks in (invariants.HOOKS, observed.HOOKS, *(each.hooks for each in POLICIES))
    for entry in hooks.invariants
]


def _rules_in(*modules: object) -> list[Rule]:
    return [each for module in modules for each in vars(module).values() if isinstance(each, Rule)]


CONFORMANCE = _rules_in(lifecycle, policy, time, closure)
CONFORMANCE += (rule for each in POLICIES for rule in each.rules)
RULES = sorted(
    [*{each.rule: None for each in INVARIANTS if each.rule}, *CONFORMANCE, *_rules_in(form, claim)],
    key=lambda rule: _FAMILIES.index(rule.name.partition(".")[0]),
)


class Rulebook:
    """For a header whose form is sound. Raises BadScenario."""

    def __init__(self, header: Json) -> None:
        self.header = header
        number = header["format"]
        self.policies = [each for each in POLICIES if each.vocabulary[0].since <= number]
        vocabulary = (part for each in self.policies for part in each.vocabulary)
        self.format = compose(number, header["order"] == "exact", vocabulary)
        types = {name: t for each in self.policies for name, t in each.resources.items()}
        self._types = {name: t for name, t in types.items() if name in self.format.figures}
        self.scenario = Scenario(header, {name: t.settings for name, t in self._types.items()})
        for each in self.policies:
            if each.prepare and self.format.exact:
                each.prepare(self.scenario)
        self.explainers = [each.explain for each in self.policies if each.explain]

    def accounts(self, line: LineOf) -> Accounts:
        make: type[Accounts] = Accounts if self.format.exact else observed.ObservedAccounts
        types = {name: each.account for name, each in self._types.items()}
        return make(self.header, self.format, self.scenario, types, self._hook_sets(), line)

    def _hook_sets(self) -> list[Hooks]:
        """In the order in which they enter an event. The last may forget its task."""
        of_policies = [each.hooks for each in self.policies]
        first = [invariants.HOOKS, causes.HOOKS, *[families.REFUSALS] * self.format.exact]
        first += [profile.HOOKS, summary.HOOKS, pools.HOOKS, tasks.HOOKS, trail.HOOKS]
        first += [requests.HOOKS, permits.HOOKS]
        if self.format.exact:
            return [
                usage.HOOKS,
                *first,
                families.HOOKS,
                retries.HOOKS,
                *of_policies,
                backlog.HOOKS,
                services.HOOKS,
                replicas.HOOKS,
                hot_keys.HOOKS,
                families.ENDINGS,
            ]
        last = [backlog.HOOKS, services.HOOKS, observed.HOOKS, uncovered.HOOKS]
        return [*first, retries.HOOKS, *of_policies, *last]

    def follower(self) -> LoadedRun:
        """For an exact log. Raises BadScenario."""
        followers = {name: each.follower for name, each in self._types.items()}
        steps = {key: step for each in self.policies for key, step in each.steps.items()}
        return build_run(self.header, self.scenario, followers, steps)
