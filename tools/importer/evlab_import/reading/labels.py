"""What a span is, from old and new semantic conventions."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ..naming import ID, METHODS, RPC, by_convention, fold_path, fold_template, fold_words

Role = Literal["server", "consumer", "call", "inner"]
Part = Literal[
    "",
    "wait",
    "begin",
    "write",
    "end",
    "get",
    "set",
    "transaction",
    "session",
    "lock",
    "lookup",
    "receive",
]

_PATH_KEYS = ("url.path", "http.target", "http.path", "url.full", "http.url", "http.uri")
_HOST_KEYS = ("server.address", "net.peer.name", "client.name", "http.host", "url.full", "http.url")
_JDBC_KEYS = frozenset(
    ("sql.query", "jdbc.query[0]", "jdbc.datasource.name", "jdbc.datasource.pool")
)
_QUERY_KEYS = _JDBC_KEYS | {
    "db.system",
    "db.system.name",
    "db.type",
    "db.statement",
    "db.query.text",
}
_SQL = re.compile(r"sql|postgres|maria|oracle|db2|h2|hsql|derby|cockroach|jdbc|database", re.I)
_STORES = re.compile(r"mysql|postgres(ql)?|redis|memcached?|mongo(db)?|cassandra", re.I)
_CACHES = re.compile(r"redis|valkey|memcache", re.I)
# Node's pg, Go's pgx, Python's SQLAlchemy and Java's data sources.
_WAITS = re.compile(r"pg-pool\.connect|pool\.acquire|connect|\w*DataSource\.getConnection")
_PARTS: dict[str, Part] = {
    **dict.fromkeys(("begin", "begin_tx", "start"), "begin"),
    **dict.fromkeys(("commit", "rollback"), "end"),
    **dict.fromkeys(("update", "delete", "merge", "lock"), "write"),
    **dict.fromkeys(("get", "mget", "hget", "hmget", "hgetall", "getex"), "get"),
    **dict.fromkeys(("set", "setex", "psetex", "setnx", "mset", "hset", "hmset", "add"), "set"),
}
_VERBS = {*_PARTS, "select", "insert", "with", "call"}
_LOCKS = re.compile(r"\bfor (no key )?update\b", re.I)
_STATEMENT = re.compile(
    r"sql\.\w+\.\w+$|(SELECT|INSERT|UPDATE|DELETE|WITH) .*\b(FROM|INTO|SET)\b", re.I
)
_OPERATION_KEYS = ("messaging.operation.type", "messaging.operation", "messaging.operation.name")
_DESTINATION_KEYS = ("messaging.destination.name", "messaging.destination")
SURE_OF_ALL = 99
# Besides 5xx: the client gave up, or was turned away.
FAILURES = ("408", "429", "460", "499")
COMPOSITES = ("transaction", "session", "lock", "lookup")


class Label(NamedTuple):
    service: str
    role: Role
    method: str = ""
    path: str = ""
    name: str = ""  # of what has no path
    peer: str = ""  # the service or store that it calls
    is_query: bool = False
    is_pooled: bool = False  # a query that needs a JDBC connection
    host: str = ""  # tells calls apart, and is never shown
    part: Part = ""  # of a query, or of what several calls make up
    store: str = ""  # the first word of a query's host, shown only if a workload has that name
    sure: int = 0  # so many segments of its path come from a place that holds few values


_shared = lru_cache(maxsize=100_000)(Label)


def _first(tags: Mapping[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        if key in tags:
            return str(tags[key])
    return ""


def _query(service: str, name: str, peer: str, tags: Mapping[str, Any]) -> Label:
    """Only the verb and the table: a span's name can be the whole statement."""
    system = _first(tags, ("db.system", "db.system.name", "db.type"))
    verb = (_first(tags, ("db.operation", "db.operation.name")) or name).partition(" ")[0]
    table = _first(tags, ("db.sql.table", "db.collection.name"))
    statement = _first(tags, ("db.query.text", "db.statement", "sql.query", "jdbc.query[0]"))
    said = "lock" if _LOCKS.search(statement, max(0, len(statement) - 60)) else statement[:12]
    label = _query_label(service, verb, said, table, system, peer, not _JDBC_KEYS.isdisjoint(tags))
    return _stored(label, _first(tags, _HOST_KEYS))


@lru_cache(maxsize=10_000)
def _stored(label: Label, address: str) -> Label:
    return label._replace(store=_host(address).partition(".")[0].rstrip("-"))


@lru_cache(maxsize=10_000)
def _query_label(
    service: str, verb: str, said: str, table: str, system: str, peer: str, sql: bool
) -> Label:
    """`said` is how its statement begins."""
    pooled = sql or _SQL.search(system or peer) is not None or not (system or peer)
    # As in "pg.query:SELECT", "redis-GET" and "sql.tx.commit"; others name only the database.
    words = re.split(r"[.:-]", verb.lower())[-1], *said.lower().replace(";", " ").split()[:1]
    known = next((each for each in words if each in _VERBS), "")
    part = "write" if said == "lock" else _PARTS.get(known, "")
    if not (_CACHES.search(system or peer) if part in ("get", "set") else pooled):
        part = ""
    if pooled and (_WAITS.fullmatch(verb) or (sql and verb == "connection")):
        part = "session" if verb == "connection" else "wait"
    verb = known if ":" in verb or "/" in verb else fold_words(verb).lower()
    name = f"{verb} {fold_words(table)}".strip()
    store = fold_words(system or peer)
    return _shared(service, "call", "", "", name or "query", store, True, pooled, part=part)


def label_of(service: str, role: Role, name: str, peer: str, tags: Mapping[str, Any]) -> Label:
    peer = tags.get("peer.service", peer)
    if role != "server" and (
        not _QUERY_KEYS.isdisjoint(tags)
        or (peer and _STORES.fullmatch(peer))
        or name.endswith("DataSource.getConnection")
        or (role == "call" and _STATEMENT.match(name))
    ):
        return _query(service, name, peer, tags)
    method = tags.get("http.request.method") or tags.get("http.method") or ""
    route = tags.get("http.route") or tags.get("url.template")
    if "outcome" in tags:  # Micrometer's own names
        method, uri = method or tags.get("method", ""), str(tags.get("uri"))
        route = route or (uri if role == "server" and uri[0] == "/" else None)
    if route and ("{controller" in str(route) or "{action" in str(route)):
        path, sure = fold_template(by_convention(route, _first(tags, _PATH_KEYS))), 0
    elif route:
        path = fold_template(route)
        is_a_template = ID in path and re.search(r"[{<(*]|/:", route)
        sure = SURE_OF_ALL if is_a_template else 1
    else:
        target = _first(tags, _PATH_KEYS)
        path, sure = fold_path(target) if target else "", 0
    host = _host(_first(tags, _HOST_KEYS) or peer) if role == "call" else ""
    is_a_receive = False
    if role == "consumer":
        peer = tags.get("messaging.system", peer)
        is_a_receive = _first(tags, _OPERATION_KEYS) in ("receive", "poll")
    if not method and role != "server":
        host = _first(tags, _DESTINATION_KEYS) or host
    label = _web_label(
        service, role, method, path, "" if path and method else name, peer, host, sure
    )
    return label._replace(part="receive") if is_a_receive else label


@lru_cache(maxsize=10_000)
def _host(address: str) -> str:
    """Up to its first digit, since numbers tell only replicas apart."""
    found = re.match(r"(?:\w+://)?(?:[^/@]*@)?([A-Za-z_.-]*)", address)
    return found[1].lower() if found else ""


@lru_cache(maxsize=10_000)
def _web_label(
    service: str, role: Role, method: str, path: str, name: str, peer: str, host: str, sure: int
) -> Label:
    words = fold_words(name).split()
    if words and words[0].upper() in METHODS:
        method = words.pop(0)
    elif words and words[0].isupper() and role == "call":  # a command, and then its arguments
        del words[1:]
    if not path and RPC.fullmatch(name):
        sure = SURE_OF_ALL
    path = path or next((word for word in words if word[0] == "/"), "")
    name, method = "" if path else " ".join(words), method.upper()
    if method not in METHODS:
        method = ""
    peer = fold_words(peer) if role != "call" or "." not in peer else ""
    return _shared(service, role, method, path, name, peer, host=host, sure=sure)


def has_failed(tags: Mapping[str, Any]) -> bool:
    status = tags.get("http.response.status_code") or tags.get("http.status_code")
    status = status or (tags.get("status") if "outcome" in tags else None)
    flagged = "error" in tags and tags["error"] not in (False, "false")
    return (
        flagged
        or tags.get("otel.status_code") == "ERROR"
        or bool(status and (str(status)[0] == "5" or str(status) in FAILURES))
    )
