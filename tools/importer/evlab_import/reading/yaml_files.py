"""YAML with limits, and with every value as the text that was written."""

import re
from typing import Any

import yaml

from ..notes import Refusal, open_bytes, refuse_utf16

_MOST_NODES = 100_000
_DEEPEST = 50
# Maven fills these in, and YAML forbids a value that begins so.
_TOKEN = re.compile(r"(:[ \t]+|^[ \t]*-[ \t]+)(@[\w.-]+@[^\s#]*)", re.M)


def read_text(path: str, most_mebibytes: int) -> str:
    with open_bytes(path) as file:
        written = file.read((most_mebibytes << 20) + 1)
    if len(written) > most_mebibytes << 20:
        raise Refusal(f"{path}: larger than the limit of {most_mebibytes}  MiB")
    text = written.decode("utf-8-sig", errors="replace").replace("\N{NO-BREAK SPACE}", " ")
    refuse_utf16(path, text)
    return text


def yaml_roots(path: str, text: str) -> list[yaml.Node]:
    """Those of its documents that are not empty."""
    try:
        documents = yaml.compose_all(_TOKEN.sub(r'\1"\2"', text), yaml.SafeLoader)  # type: ignore[no-untyped-call]
        return [root for root in documents if root.value]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # What the parser quotes may be a password.
        problem = re.split("['\"]", error.problem or "")[0].removesuffix(", but found ").strip()
        raise Refusal(f"{path}: line {line}: not valid YAML: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise Refusal(f"{path}: not YAML, or nested too deep") from None


def scalar_text(node: yaml.Node) -> str:
    if node.tag.endswith(":null") or not node.value:
        return ""
    return str(node.value.replace("_", "") if node.tag.endswith(":int") else node.value)


def plain(root: yaml.Node, path: str, is_strict: bool = False) -> Any:
    """Dicts, lists and text. It counts every visit, so aliases that multiply are soon refused."""
    visits = 0

    def convert(node: yaml.Node, depth: int) -> Any:
        nonlocal visits
        visits += 1
        if visits > _MOST_NODES or depth > _DEEPEST:
            raise Refusal(
                f"{path}: it expands to more than {_MOST_NODES:,} values, or nests too deep"
            )
        if isinstance(node, yaml.ScalarNode):
            return scalar_text(node)
        if isinstance(node, yaml.SequenceNode):
            return [convert(each, depth + 1) for each in node.value]
        members = {
            str(key.value): convert(each, depth + 1)
            for key, each in node.value
            if isinstance(key.value, str)
        }
        if is_strict and len(members) < len(node.value):
            raise Refusal(
                f"{path}: line {node.start_mark.line + 1}: a key stands twice from here on"
            )
        merged = members.pop("<<", [])
        for each in merged if isinstance(merged, list) else [merged]:
            members = (each if isinstance(each, dict) else {}) | members
        return members

    return convert(root, 0)
