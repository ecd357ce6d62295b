"""Services. Their accounts and followers are in the core, as any task may be on a replica."""

from ..accounts.service_invariants import (
    HOOKS,
    crash_ends_all,
    earned_ejection,
    earned_readiness,
    fair_choice,
)
from ..conformance.run import Run
from ..log.formats import Vocabulary
from ..result import Json
from ..rules import Charge, describe
from .table import Policy

_RULES = {
    "compared": fair_choice,
    "ejected": earned_ejection,
    **dict.fromkeys(("probed", "ready", "unready"), earned_readiness),
    **dict.fromkeys(("crashed", "restarted"), crash_ends_all),
}


def _explain(run: Run, event: Json, due: Json) -> Charge | None:
    name = event["ev"]
    if name in _RULES and due.get("ev") not in _RULES:
        return Charge(_RULES[name], f"{describe(event)}, but nothing calls for it here")
    return None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=2,
            exact={
                "submitted": "service? replica?",
                "timer": "step? service? replica?",
                "released": "step?",
                "rejected": "res?",
                "compared": "task service replica",
                "ejected": "service replica until?",
                "probed": "service replica result",
                "unready ready crashed restarted": "service replica",
            },
            words={"service": "", "probed.result": "passed failed"},
        ),
    ),
    hooks=HOOKS,
    explain=_explain,
    notes={
        "compared": 'is not sent to replica {replica} of "{service}", the other choice',
        "ejected": 'replica {replica} of "{service}" is ejected',
        "probed": 'the probe of replica {replica} of "{service}" has {result}',
        "unready": 'replica {replica} of "{service}" is not ready, and leaves the balancer',
        "ready": 'replica {replica} of "{service}" is ready again',
        "crashed": 'replica {replica} of "{service}" crashes',
        "restarted": 'replica {replica} of "{service}" is back',
    },
)
