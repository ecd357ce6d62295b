"""Requests' keys. They are followed in the core, as any task has one."""

from ..accounts.keys import HOOKS
from ..log.formats import Vocabulary
from .table import Policy

POLICY: Policy = Policy(vocabulary=(Vocabulary(since=4, exact={"submitted": "key?"}),), hooks=HOOKS)
