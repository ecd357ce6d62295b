"""Which of an application's files and documents apply, and in what order."""

import re
from pathlib import Path

from ..notes import Notes, Refusal
from .properties import Properties, key_of
from .settings_files import read_documents

_ROOTS = ("spring", "server", "resilience4j", "management", "logging")
_INNERMOST = re.compile(r"\(([^()]*)\)")


def _matches(expression: str, active: list[str]) -> bool:
    """A bracket gives way to an empty name, which always holds, or to its negation."""

    def holds(term: str) -> bool:
        return (term.strip(" !") in ("", *active)) == (term.count("!") % 2 == 0)

    def evaluate(flat: str) -> bool:
        return any(all(map(holds, either.split("&"))) for either in flat.split("|"))

    replaced = 1
    while replaced:
        expression, replaced = _INNERMOST.subn(lambda m: "" if evaluate(m[1]) else "!", expression)
    return evaluate(expression)


def _conditions(document: Properties) -> list[list[str]]:
    """One of each list must hold. A cloud platform counts as a profile of its name."""
    names = ("config.activate.on-profile", "profiles", "config.activate.on-cloud-platform")
    return [words for name in names if (words := document.words(key_of(f"spring.{name}")))]


def _profile_of(path: str) -> str | None:
    found = re.fullmatch(r"application-(.+)", Path(path).stem)
    return found[1] if found else None


def _active(base: Properties, asked: list[str], paths: list[str], notes: Notes) -> list[str]:
    active = asked or base.words(key_of("spring.profiles.active"))
    named = sorted({name for path in paths if (name := _profile_of(path))})
    if not active and len(named) == 1:
        notes.assumed.append(f"the profile {named[0]} is active, as its file was given")
        active = named
    active = active or base.words(key_of("spring.profiles.default"))
    pending, active = [*base.words(key_of("spring.profiles.include")), *active], []
    while pending:
        if (name := pending.pop(0)) not in active:
            active.append(name)
            pending[:0] = base.words(key_of(f"spring.profiles.group.{name}"))
    return active or ["default"]


def read_properties(
    paths: list[str], profiles: list[str], environment: Properties, notes: Notes
) -> Properties:
    """One application's files. A profile's file overrides the others, and .properties YAML."""
    ordered = sorted(paths, key=lambda path: path.endswith(".properties"))
    documents = {path: read_documents(path, notes) for path in ordered}
    roots = {key[0] for each in documents.values() for one in each for key in one.values if key}
    if roots and roots.isdisjoint(_ROOTS):
        raise Refusal(
            f"{paths[0]}: this is no Spring configuration: no key begins with {', '.join(_ROOTS)}"
        )
    base = Properties(notes, paths[0])
    for document in (each for path in ordered if not _profile_of(path) for each in documents[path]):
        if not _conditions(document):
            base.update(document)
    base.update(environment)
    active = _active(base, profiles, paths, notes)
    rank = {None: -1} | {name: place for place, name in enumerate(active)}
    merged = Properties(notes, paths[0])
    for path in sorted(ordered, key=lambda path: rank.get(_profile_of(path), -1)):
        if _profile_of(path) not in rank:
            notes.left_out.append(f"{path}: its profile is not active; see --profile")
            continue
        for document in documents[path]:
            conditions = _conditions(document)
            if all(any(_matches(each, active) for each in either) for either in conditions):
                merged.update(document)
            else:
                wanted = " and ".join(", ".join(either) for either in conditions)
                notes.left_out.append(f"{path}: the part for {wanted}; see --profile")
    merged.update(environment)
    return merged


def application_name(path: str) -> str | None:
    documents = read_documents(path, Notes())
    return next(
        filter(None, (each.text(key_of("spring.application.name")) for each in documents)), None
    )
