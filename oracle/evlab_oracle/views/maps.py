"""The picture of a system: in Graphviz's language, and laid out for a page."""

import json
import subprocess
from collections.abc import Sequence
from functools import lru_cache

from ..result import Json
from ..terminal import safe
from .system import Node, System

_LONGEST_LINE = 34
_MOST_NODES = 150
_PATIENCE_SECONDS = 30
_SHAPES = {"users": "style=bold", "outsider": "style=dashed", "resource": "style=rounded"}


def _cut(text: str) -> str:
    text = safe(text)
    return text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - 1]}…"


def _quoted(lines: Sequence[str]) -> str:
    """Graphviz reads entities and backslashes in any label."""
    plain = (each.replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"') for each in lines)
    return '"' + "\\n".join(plain) + '"'


def _busiest(node: Node, rows: list[Json]) -> Json | None:
    names = {name for name, _, _ in node.parts} | {node.name}
    return next((each for each in rows if each["name"] in names and each["full_at"]), None)


def _lines(node: Node, rows: list[Json]) -> list[str]:
    """The last says how full it is."""
    row = _busiest(node, rows) if node.sort != "outsider" else None
    state = (
        f"{row['busy_share']:.0%} busy, full at {row['full_at']:.2g}x"
        if row and row["full_at"] < 99
        else ""
    )
    state = state or (f"{row['busy_share']:.1%} busy" if row else (" " if node.parts else ""))
    return [_cut(each) for each in (node.name, *node.lines, state) if each]


def _dot(system: System, rows: list[Json]) -> str:
    numbers = {key: number for number, key in enumerate(system.nodes)}
    lines = [
        "digraph evlab {",
        "rankdir=LR; nodesep=0.18; ranksep=0.3",
        "node [shape=box, fontname=Helvetica, fontsize=13, height=0.3]",
        "edge [fontname=Helvetica, fontsize=12]",
    ]
    for key, node in system.nodes.items():
        width = 2.1 if node.parts else 0.8
        look = _SHAPES.get(node.sort, "style=solid")
        lines.append(
            f"n{numbers[key]} [label={_quoted(_lines(node, rows))}, width={width}, {look}]"
        )
    for (source, target), labels in system.edges.items():
        lines.append(
            f"n{numbers[source]} -> n{numbers[target]} [label={_quoted(list(map(_cut, labels)))}]"
        )
    return "\n  ".join(lines) + "\n}\n"


def dot_of(picture: Json) -> str:
    return _dot(System(picture["scenario"]), picture["rows"])


@lru_cache
def _layout(dot: str) -> Json | None:
    try:
        done = subprocess.run(
            ["dot", "-Tjson0"],
            input=dot.encode(),
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return dict(json.loads(done.stdout))


def _point(text: str, height: float) -> tuple[float, float]:
    x, y = map(float, text.split(",")[-2:])
    return round(x, 1), round(height - y, 1)


def _edge(laid: Json, labels: list[str], height: float) -> Json:
    tip, start, *bends = (_point(each, height) for each in laid["pos"].split())
    path = f"M{start[0]} {start[1]}C{' '.join(f'{x} {y}' for x, y in bends)}L{tip[0]} {tip[1]}"
    return {
        "path": path,
        "lines": list(map(_cut, labels)),
        "at": _point(laid.get("lp", "0,0"), height),
    }


def drawn(scenario: Json, rows: list[Json]) -> Json | None:
    """None without Graphviz, or where there is nothing to draw."""
    system = System(scenario)
    if not 1 < len(system.nodes) <= _MOST_NODES or not (layout := _layout(_dot(system, rows))):
        return None
    width, height = map(float, layout["bb"].split(",")[2:])
    keys, nodes = list(system.nodes), []
    for laid, node in zip(layout["objects"], system.nodes.values(), strict=True):
        row = _busiest(node, rows) if node.sort != "outsider" else None
        nodes.append(
            {
                "at": _point(laid["pos"], height),
                "size": [round(72 * float(laid[each])) for each in ("width", "height")],
                "lines": _lines(node, rows),
                "busy": row and row["busy_share"],
                "is_first": bool(row) and row is rows[0],
                "kinds": sorted(node.kinds),
                **{key: getattr(node, key) for key in ("name", "sort", "parts", "replicas")},
            }
        )
    edges = [
        _edge(each, system.edges[keys[each["tail"]], keys[each["head"]]], height)
        | {"ends": [each["tail"], each["head"]]}
        for each in layout.get("edges", ())
    ]
    return {"size": [round(width), round(height)], "nodes": nodes, "edges": edges}
