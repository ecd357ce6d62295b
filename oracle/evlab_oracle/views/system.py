"""What calls what in a scenario, grouped by where it runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..result import Json

USERS = "the requests"
_SUBMITS = ("call", "fork", "deliver", "batches")
_USES = ("hold", "acquire", "lookup", "guard", "take")
_SIZES = {"threads": "threads", "max": "threads", "parallelism": "threads", "permits": "permits"}
_MOST_KINDS_NAMED = 8
_MOST_OUTSIDERS = 16
_MOST_LINES = 6
_MOST_LABELS = 2


@dataclass
class Node:
    """A service, a shared resource, work that is called outside any, or the requests."""

    name: str
    sort: str
    lines: list[str] = field(default_factory=list)
    # What can fill: its name, what a report measures of it, and the size of one copy.
    parts: list[tuple[str, str, float]] = field(default_factory=list)
    kinds: set[str] = field(default_factory=set)
    replicas: int = 1


def _size(written: Any) -> float:
    """0 for one that has no bound, or no single one."""
    if isinstance(written, dict):
        written = written.get("quota")
    if isinstance(written, str) and written[:-1].isdigit():
        return int(written[:-1]) / 1000
    return written if isinstance(written, int | float) else 0


def _resource(name: str, keys: Json) -> tuple[str, list[tuple[str, str, float]]]:
    key = next((each for each in _SIZES if keys.get(each) is not None), None)
    if keys["type"] == "rate_limiter":
        return f"{keys.get('rate') or keys.get('permits')} each {keys.get('period') or '1s'}", []
    if key is None:
        return str(keys["type"]), []
    queue = f", queue {keys['queue']}" if isinstance(keys.get("queue"), int) else ""
    size = 0 if keys.get("per") else _size(keys[key])
    unit = _SIZES[key].removesuffix("s" if keys[key] == 1 else "") + (
        " a key" if keys.get("per") else ""
    )
    return f"{keys[key]} {unit}{queue}", ([(name, "active", size)] if size else [])


def _service(name: str, keys: Json) -> Node:
    replicas, cores, scaler = (
        keys.get("replicas") or 1,
        _size(keys.get("cores")),
        keys.get("autoscale"),
    )
    count = f"{scaler.get('min', 1)} to {scaler.get('max')}" if scaler else replicas
    first = f"{count} replica{'s' if count != 1 else ''}" + (
        f" of {cores:g} core{'s' if cores != 1 else ''}" if cores else ""
    )
    node = Node(
        name,
        "service",
        [first],
        ([(name, "cores in use", cores)] if cores else []),
        replicas=replicas,
    )
    for own, each in (keys.get("resources") or {}).items():
        words, parts = _resource(own, each)
        if len(node.lines) < _MOST_LINES:
            node.lines.append(f"{own}: {words}")
        node.parts += parts
    return node


def _steps(written: Any, around: Json) -> Iterator[tuple[Json, Json]]:
    """Each step, with the attempts and the deadline of those around it."""
    for each in written if isinstance(written, list) else ():
        if isinstance(each, dict):
            yield each, around
            own = {"attempts": each.get("attempts") or 3} if "retry" in each else {}
            own |= {"deadline": each["deadline"]} if "deadline" in each else {}
            for inner in each.values():
                yield from _steps(inner, around | own)


def _label(step: Json, around: Json) -> str:
    times = (("timeout", step.get("timeout")), ("deadline", around.get("deadline")))
    words = [
        f"{name} {time}" for name, time in times if isinstance(time, str) and time != "forever"
    ]
    attempts = around.get("attempts")
    return ", ".join(words + ([f"{attempts} attempts"] if attempts not in (None, 1) else []))


class System:
    def __init__(self, scenario: Json) -> None:
        self._tasks: Json = scenario.get("tasks") or {}
        self._shared: Json = scenario.get("resources") or {}
        services: Json = scenario.get("services") or {}
        self._homes = {
            own: name
            for name, keys in services.items()
            for own in (name, *(keys.get("resources") or ()))
        }
        self._services = services
        kinds = list(dict.fromkeys(each["task"] for each in scenario.get("load") or ()))
        more = (
            [f"and {len(kinds) - _MOST_KINDS_NAMED} more"] if len(kinds) > _MOST_KINDS_NAMED else []
        )
        self.nodes = {USERS: Node(USERS, "users", kinds[:_MOST_KINDS_NAMED] + more)}
        self.edges: dict[tuple[str, str], list[str]] = {}
        due: list[tuple[str, str, Json]] = [
            (each["task"], self._reach(USERS, each.get("on"), ""), {})
            for each in scenario.get("load") or ()
        ]
        while due:
            kind, place, around = due.pop()
            if kind not in self.nodes[place].kinds:
                self.nodes[place].kinds.add(kind)
                due += self._follow(kind, place, around)
        if cores := _size(scenario.get("cores")):
            self.nodes["the machine"] = Node(
                "the machine",
                "resource",
                [f"{cores:g} shared core{'s' if cores != 1 else ''}"],
                [("cores", "cores in use", cores)],
            )
            for name, keys in services.items():
                if keys.get("cores") == "shared" and name in self.nodes:
                    self._connect(name, "the machine", "")

    def _connect(self, source: str, target: str, label: str) -> None:
        if source != target:
            labels = self.edges.setdefault((source, target), [])
            if label and label not in labels and len(labels) < _MOST_LABELS:
                labels.append(label)

    def _reach(self, source: str, name: str | None, label: str) -> str:
        """Adds the node of that service or resource, and returns its key."""
        if name in self._homes:
            key = self._homes[name]
            self.nodes.setdefault(key, _service(key, self._services[key]))
        elif name in self._shared:
            key = name
            words, parts = _resource(key, self._shared[key])
            self.nodes.setdefault(key, Node(key, "resource", [words], parts))
        else:
            return source
        self._connect(source, key, label)
        return key

    def _is_an_outsider(self, kind: str) -> bool:
        """Work that only takes time, as a call to something that is not modelled does."""
        steps = [step for step, _ in _steps(self._tasks.get(kind), {})]
        is_plain = not any(key in step for step in steps for key in (*_SUBMITS, *_USES, "compute"))
        return (
            is_plain
            and sum(each.sort == "outsider" for each in self.nodes.values()) < _MOST_OUTSIDERS
        )

    def _follow(self, kind: str, place: str, outer: Json) -> Iterator[tuple[str, str, Json]]:
        for step, around in _steps(self._tasks.get(kind), outer):
            for name in (step[key] for key in _USES if isinstance(step.get(key), str)):
                if name in self._shared:
                    self._reach(place, name, "")
            for callee in (step[key] for key in _SUBMITS if isinstance(step.get(key), str)):
                target = self._reach(place, step.get("on"), _label(step, around))
                if target == place and (
                    f"task {callee}" in self.nodes or self._is_an_outsider(callee)
                ):
                    target = f"task {callee}"
                    self.nodes.setdefault(target, Node(callee, "outsider"))
                    self._connect(place, target, _label(step, around))
                yield callee, target, around if target == place else {}
