"""Spring's YAML and .properties files, as documents of keys and values."""

import re
from collections.abc import Iterator
from typing import Any

import javaproperties

from ..notes import Notes, Refusal
from .properties import Key, Properties, parts_of
from .yaml_files import plain, read_text, yaml_roots


def flatten(key: Key, value: Any) -> Iterator[tuple[Key, str]]:
    if isinstance(value, bool):
        yield key, str(value).lower()
    elif isinstance(value, str) or not value:
        yield key, value or ""
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from flatten((*key, str(index)), each)
    else:
        for name, each in value.items():
            yield from flatten(key + parts_of(name), each)


def _entries(path: str) -> list[list[tuple[Key, str]]]:
    text = read_text(path, 1)
    if path.lower().endswith(".properties"):
        pages = re.split(r"^[#!]---[ \t\r]*$", text, flags=re.M)
        try:
            return [
                [(parts_of(k), v) for k, v in javaproperties.loads(page).items()] for page in pages
            ]
        except ValueError:
            raise Refusal(f"{path}: not a .properties file") from None
    documents = [plain(root, path) for root in yaml_roots(path, text)]
    if not all(isinstance(each, dict) for each in documents):
        raise Refusal(
            f"{path}: no settings found; --spring takes an application.yml or .properties"
        )
    return [list(flatten((), each)) for each in documents]


def read_documents(path: str, notes: Notes) -> list[Properties]:
    documents = []
    for entries in _entries(path):
        documents.append(Properties(notes, path))
        for key, value in entries:
            documents[-1].put(key, value)
    if not any(each.values for each in documents):
        notes.warnings.append(f"{path} holds no setting, so Spring's defaults are taken")
    return documents
