"""The scenario as it is put together, and its text."""

import json
from dataclasses import dataclass, field
from typing import Any

from ..naming import unique
from ..notes import Json

_WIDTH = 150


@dataclass
class Draft:
    params: Json = field(default_factory=dict)
    resources: Json = field(default_factory=dict)  # that all replicas share
    services: Json = field(default_factory=dict)
    tasks: dict[str, list[Json]] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # of services and resources

    def param(self, name: str, value: Any) -> str:
        name = unique(name.replace("-", "_"), self.params)
        self.params[name] = value
        return f"${name}"

    def claim(self, name: str) -> str:
        name = unique(name, self.names)
        self.names.add(name)
        return name

    def resource(self, service: str | None, name: str, keys: Json) -> str:
        name = self.claim(name)
        (self.services[service]["resources"] if service else self.resources)[name] = keys
        return name

    def kind(self, name: str, steps: list[Json]) -> str:
        name = unique(name, self.tasks)
        self.tasks[name] = steps
        return name


def printed(value: Any, indent: str = "") -> str:
    """JSON with whatever fits on one line."""
    flat = json.dumps(value)
    if (
        len(indent) + len(flat) <= _WIDTH
        or not isinstance(value, dict | list)
        or "percentiles" in value
        or "sleep" in value
    ):
        return flat
    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + printed(each, inner) for each in value) + f"\n{indent}]"
    members = (f"{inner}{json.dumps(key)}: {printed(each, inner)}" for key, each in value.items())
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"
