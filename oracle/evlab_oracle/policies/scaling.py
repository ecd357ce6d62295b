"""Autoscalers and deploys, which add and remove replicas. They are followed in the core."""

from ..accounts.scaling_invariants import HOOKS, reconciles_in_order
from ..conformance.run import Run
from ..log.formats import Vocabulary
from ..result import Json
from ..rules import Charge, describe
from .table import Policy


def _explain(run: Run, event: Json, due: Json) -> Charge | None:
    if event["ev"] in ("added", "removed") and not due:
        return Charge(reconciles_in_order, f"{describe(event)}, but no turn reconciles here")
    return None


POLICY: Policy = Policy(
    vocabulary=(
        Vocabulary(since=3, exact={"added removed": "service replica", "scaled": "service value"}),
    ),
    hooks=HOOKS,
    explain=_explain,
    notes={
        "added": 'replica {replica} of "{service}" is added',
        "removed": 'replica {replica} of "{service}" is removed, and takes no more tasks',
        "scaled": 'the autoscaler of "{service}" now wants {value}',
    },
)
