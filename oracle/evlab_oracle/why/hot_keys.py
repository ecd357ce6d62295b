"""Counts the keys that meet a line or a refusal, and those that a balancer sends to a replica."""

from collections import Counter, defaultdict

from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks
from ..accounts.services import is_balanced
from ..accounts.state import Task
from ..model.request_keys import plain_name
from ..result import Json
from ..stops import percent

HOOKS = Hooks()


class KeyCounts:
    """Over the whole run."""

    def __init__(self, accounts: Accounts) -> None:
        self.held_up: dict[str, Counter[int]] = defaultdict(Counter)
        self.sent: dict[tuple[str, int], Counter[int]] = defaultdict(Counter)

    def at_resource(self, name: str) -> str:
        """Words to add to a link, if one key stands out."""
        return _hot_key(self.held_up.get(name), "the waits and refusals there")

    def at_replica(self, replica: tuple[str, int]) -> str:
        return _hot_key(self.sent.get(replica), "that replica's tasks")


def _hot_key(counts: Counter[int] | None, of_what: str) -> str:
    if not counts:
        return ""
    [(key, count)] = counts.most_common(1)
    share = count / counts.total()
    return f"; key {key} had {percent(share)} of {of_what}" if share > 0.5 else ""


@HOOKS.on("waiting", "refused", observed=False, only_with="per_key")
def count_held_up(accounts: Accounts, task: Task, event: Json) -> None:
    if "#" in event.get("res", "") and event.get("on") != "refusal":
        accounts.part(KeyCounts).held_up[plain_name(event["res"])][task.key] += 1


@HOOKS.on("submitted", observed=False, only_with="by_key")
def count_sent(accounts: Accounts, task: Task, event: Json) -> None:
    by_key = "replica" in event and accounts.service(event).balance == "by_key"
    if by_key and is_balanced(accounts, event):
        accounts.part(KeyCounts).sent[event["service"], event["replica"]][task.key] += 1
