"""A replica's life: start-up, memory and draining. Like services, it is followed in the core."""

from ..accounts.replica_invariants import HOOKS, drains_first, true_startup
from ..conformance.run import Run
from ..log.formats import Vocabulary
from ..result import Json
from ..rules import Charge, describe
from .table import Policy

_RULES = {"started_up": true_startup, "gone": drains_first}


def _explain(run: Run, event: Json, due: Json) -> Charge | None:
    if event["ev"] in _RULES and not due:
        return Charge(_RULES[event["ev"]], f"{describe(event)}, but nothing calls for it here")
    return None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(
            since=3,
            exact={
                "started_up": "service replica result",
                "gone": "service replica",
                "probed": "step?",
            },
            words={"started_up.result": "passed failed"},
        ),
    ),
    hooks=HOOKS,
    explain=_explain,
    notes={
        "started_up": 'the start-up of replica {replica} of "{service}" has {result}',
        "gone": 'replica {replica} of "{service}" is gone',
    },
)
