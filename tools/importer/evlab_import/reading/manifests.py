"""Kubernetes' objects, as `kubectl get -o yaml` and `helm template` print them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ..amounts import rounded
from ..naming import name_of
from ..notes import Json, Notes, Refusal
from .yaml_files import plain, read_text, yaml_roots

WORKLOADS = ("Deployment", "StatefulSet", "Rollout")
_KINDS = (*WORKLOADS, "HorizontalPodAutoscaler", "VirtualService", "DestinationRule")
_TEMPLATE = re.compile(r"{{-?\s*(\.Values|\.Release|\.Chart|include|if|toYaml)\b")


@dataclass
class Manifest:
    path: str
    keys: Json

    def at(self, *keys: str, within: Any = None) -> Any:
        value = self.keys if within is None else within
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value or None

    def objects(self, *keys: str, within: Any = None) -> list[Json]:
        items = self.at(*keys, within=within)
        return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []

    @property
    def name(self) -> str:
        return str(self.at("metadata", "name") or "")

    def text(self, pattern: str, *keys: str, within: Any = None) -> str | None:
        value = self.at(*keys, within=within)
        if value is not None and not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise Refusal(
                f"{self.path}: {name_of(self.name)}: {keys[-1]} is not as Kubernetes takes it"
            )
        return None if value is None else str(value)

    def count(self, *keys: str, within: Any = None, absent: int = 0) -> int:
        return int(self.text(r"\d{1,6}", *keys, within=within) or absent)

    @property
    def namespace(self) -> str:
        return str(self.at("metadata", "namespace") or "default")

    @property
    def pod(self) -> Json:
        spec = self.at("spec", "template", "spec")
        return spec if isinstance(spec, dict) else {}

    @property
    def containers(self) -> list[Json]:
        return self.objects("containers", within=self.pod)

    def cores(self, *keys: str, within: Any) -> float | None:
        text = self.text(r"(\d{1,6}\.?\d*|\.\d+)m?", *keys, within=within)
        return (text and rounded(float(text.rstrip("m")) / (1000 if "m" in text else 1))) or None


def _objects(node: yaml.Node) -> Iterator[yaml.Node]:
    items = _member(node, "items")
    listed = (
        [each for each in items if isinstance(each, yaml.Node)] if isinstance(items, list) else []
    )
    return (each for each in (node, *listed) if _member(each, "kind") != "List")


def _member(node: yaml.Node, name: str) -> object:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value.value for key, value in pairs if key.value == name), None)


def read_manifests(path: str, notes: Notes) -> list[Manifest]:
    text = read_text(path, 4)
    of_a_chart = Refusal(f"{path}: this is a chart's template; give what helm template prints")
    try:
        roots = yaml_roots(path, text)
    except Refusal as refusal:
        raise of_a_chart if _TEMPLATE.search(text) else refusal from None
    objects = [(_member(each, "kind"), each) for root in roots for each in _objects(root)]
    # The others may be huge, and may hold secrets, or templates of their own.
    kept = [each for kind, each in objects if kind in _KINDS]
    spans = (text[each.start_mark.index : each.end_mark.index] for each in kept)
    if "# Source:" not in text and any(re.search(r"{{-?\s*\.(Values|Release)", e) for e in spans):
        raise of_a_chart
    if others := {name_of(k) for k, _ in objects if isinstance(k, str) and k not in _KINDS}:
        notes.left_out.append(f"of {path}, every {', '.join(sorted(others))}")
    if not kept:
        raise Refusal(f"{path}: no {', '.join(_KINDS[:-1])} or {_KINDS[-1]} found")
    return [Manifest(path, plain(each, path)) for each in kept]
