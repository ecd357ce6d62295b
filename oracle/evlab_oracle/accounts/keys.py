"""Enters each task's key, and adds up the copies that resources have for each key."""

from functools import partial

from ..model.request_keys import plain_name
from ..result import Json
from ..rules import describe
from .fold import Accounts
from .hooks import CLOSE, WITH_A_RESOURCE, Hooks, Objection
from .state import Task

HOOKS = Hooks()
on = partial(HOOKS.on, observed=False, only_with="keys")


def key_of(accounts: Accounts, submitted: Json) -> int:
    if "parent" in submitted:
        return accounts.task(submitted["parent"]).key
    if "key" in submitted:
        return int(submitted["key"])
    sources, index = accounts.scenario.request_keys, submitted.get("source", -1)
    return sources[index].key if 0 <= index < len(sources) else 0


@HOOKS.invariant("lifecycle.key", WITH_A_RESOURCE, observed=False, only_with="per_key")
def own_key(accounts: Accounts, task: Task, event: Json) -> None:
    """A request has a `key` exactly if its source draws one. Of a resource that is `per` key, a
    task uses only the copy for its request's key."""
    name = event.get("res", "")
    if event["ev"] == "snapshot" or "task" not in event or plain_name(name) not in accounts.per_key:
        return
    if name.partition("#")[2] != str(task.key):
        raise Objection(f"{describe(event)}, but the task has the key {task.key}", task.seq)


@on("submitted", part_of=own_key)
def drawn_by_its_source(accounts: Accounts, task: Task, event: Json) -> None:
    sources, index = accounts.scenario.request_keys, event.get("source", -1)
    keys = sources[index].drawn_from if 0 <= index < len(sources) else 0
    if not keys and "key" in event:
        raise Objection(f"{describe(event)}, but no key is drawn for it")
    if keys and not 0 <= event.get("key", -1) < keys:
        raise Objection(f"{describe(event)}, but a key below {keys:,} is due")


@on("submitted")
def give_key(accounts: Accounts, task: Task, event: Json) -> None:
    task.key = key_of(accounts, event)


@on(CLOSE)
def add_up_copies(accounts: Accounts, nobody: Task, end: Json) -> None:
    for resource in accounts.resources.values():
        resource.absorb_keys(accounts.figures_of(resource.plain_name))
