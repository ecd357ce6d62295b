"""For how long a connection is held: for one query, a transaction, or a span of its own."""

from ..reading.labels import Label
from .calls import Call, every_call, made_of


def _on_a_held_connection(calls: list[Call]) -> list[Call]:
    for each in calls:
        each.label = each.label._replace(is_pooled=False)
    return calls


def _adopt_into_sessions(children: list[Call]) -> list[Call]:
    """Micrometer's span lasts for as long as the connection is out, whatever is done meanwhile."""
    kept: list[Call] = []
    for child in children:
        last = kept[-1] if kept else None
        is_inside = last and last.label.part == "session" and child.end <= last.end
        if last and is_inside and child.label.part != "session":
            last.children += _on_a_held_connection([child])
        else:
            kept.append(child)
    return kept


def _transaction(parent: Label, parts: list[Call]) -> Call:
    store = parts[-1].label
    label = store._replace(name="transaction", host=repr(parent), part="transaction")
    return made_of(label, _on_a_held_connection(parts))


def _close_after_a_locking_read(parent: Label, calls: list[Call], begun: int) -> None:
    """SELECT FOR UPDATE means a transaction, though no COMMIT is traced. Its last query ends it."""
    queries = [at for at in range(begun, len(calls)) if calls[at].label.is_pooled]
    for at in queries[:-1]:
        if calls[at].label.part == "write" and calls[at].label.name.startswith("select"):
            calls[at : queries[-1] + 1] = [_transaction(parent, calls[at : queries[-1] + 1])]
            return


def _group_transactions(parent: Label, children: list[Call]) -> list[Call]:
    """Some drivers trace no BEGIN. It then began when the connection came, or with a query."""
    kept: list[Call] = []
    begun: int | None = None
    has_begin = False
    for child in children:
        part = child.label.part
        is_first = begun is None and child.label.is_pooled and part not in ("session", "wait")
        if part == "wait" and not has_begin:
            begun = None
        elif is_first or (part == "begin" and not has_begin):
            begun, has_begin = len(kept), part == "begin"
        kept.append(child)
        if part == "end" and begun is not None and begun < len(kept) - 1:
            kept[begun:] = [_transaction(parent, kept[begun:])]
        if part == "end":
            begun, has_begin = None, False
    if begun is not None:
        _close_after_a_locking_read(parent, kept, begun)
    return kept


def _fold_waits(children: list[Call]) -> list[Call]:
    """The wait for a connection is no work. It goes to the query or transaction that follows."""
    kept: list[Call] = []
    for child in children:
        if kept and kept[-1].label.part == "wait" and child.label.is_pooled:
            start = kept.pop().start
            child.waited += child.start - start
            child.start, child.duration = start, child.end - start
        kept.append(child)
    return kept


def group(callers: list[Call]) -> list[Call]:
    """Returns the transactions."""
    transactions: list[Call] = []
    for call in callers:
        if any(each.label.part and each.label.is_pooled for each in call.children):
            children = _group_transactions(call.label, _adopt_into_sessions(call.children))
            call.children = _fold_waits(children)
            transactions += (each for each in children if each.label.part == "transaction")
    return transactions


def hold_to_the_end(callers: list[Call], services: set[str]) -> None:
    """With JPA's open-in-view, a request keeps its connection from its first query on."""
    for call in callers:
        if call.label.role != "server" or call.label.service not in services:
            continue
        pooled = [at for at, each in enumerate(call.children) if each.label.is_pooled]
        if not pooled or call.children[pooled[0]].label.part == "session":
            continue
        parts = call.children[pooled[0] :]
        label = parts[0].label._replace(name="session", host=repr(call.label), part="session")
        session = made_of(label, parts)
        session.duration = max(session.duration, call.end - call.network // 2 - session.start)
        _on_a_held_connection([e for e in every_call(parts) if e.label.service == label.service])
        call.children[pooled[0] :] = [session]
