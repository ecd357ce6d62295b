"""What a container's variables and arguments set."""

import json
import re
import shlex
from contextlib import suppress

from ..naming import name_of
from ..notes import Json, Notes
from .manifests import Manifest
from .properties import Properties, parts_of
from .settings_files import flatten

_OF_SPRING = re.compile(
    r"spring[._]|server[._](tomcat|shutdown)|management[._]|resilience4j[._]", re.I
)
_OF_THE_JVM = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS")
_INLINE = "SPRING_APPLICATION_JSON"
_ABOUT_CAPACITY = re.compile(
    r"^(OTEL_TRACES_SAMPLER|JAVA_|JDK_|GOMAXPROCS|GUNICORN|UWSGI|NODE_OPTIONS)"
    r"|POOL|THREAD|WORKER|TIMEOUT|RETR[YI]|CONNECTIONS|CONCURRENCY"
)


def _variables(workload: Manifest, container: Json) -> dict[str, str | None]:
    """None for one whose value lies elsewhere."""
    return {
        str(each.get("name")): each["value"] if isinstance(each.get("value"), str) else None
        for each in workload.objects("env", within=container)
    }


def _words(container: Json) -> list[str]:
    lists = (container.get(key) for key in ("command", "args"))
    return [
        word for each in lists if isinstance(each, list) for word in each if isinstance(word, str)
    ]


def _options(words: list[str], lead: str) -> list[tuple[str, str]]:
    pairs = (each.removeprefix(lead).partition("=") for each in words if each.startswith(lead))
    return [(name, value) for name, _, value in pairs]


def spring_environment(workload: Manifest, container: Json, notes: Notes) -> Properties:
    """In Spring's order, the strongest last. It has no values unless some are Spring's."""
    found = Properties(notes, workload.path)
    variables = {name: each for name, each in _variables(workload, container).items() if each}
    found.variables = variables
    words, pairs = (
        _words(container),
        [(k.lower().replace("_", "."), v) for k, v in variables.items()],
    )
    for name in _OF_THE_JVM:
        with suppress(ValueError):
            pairs += _options(shlex.split(variables.get(name, "")), "-D")
    pairs += _options(words, "-D")
    with suppress(ValueError, RecursionError, AttributeError):
        inline = json.loads(variables.get(_INLINE, "{}"), parse_int=str, parse_float=str)
        pairs += ((".".join(key), value) for key, value in flatten((), inline))
    for name, value in (*pairs, *_options(words, "--")):
        if _OF_SPRING.match(name) and name != "spring.application.json":
            found.impose(parts_of(name), value)
    return found


def note_the_unread(workload: Manifest, container: Json, service: str, notes: Notes) -> None:
    """Only names, since a value may be a password."""
    variables = _variables(workload, container)
    flags = re.findall(r"(?:^|\s)--?([a-z][a-z-]{0,30})(?=[=\s]|$)", " ".join(_words(container)))
    names = [
        name_of(name)
        for name in (*variables, *flags)
        if (_OF_SPRING.match(name) and variables.get(name) is None and _ABOUT_CAPACITY.search(name))
        or (not _OF_SPRING.match(name) and _ABOUT_CAPACITY.search(name.upper()))
    ]
    if names:
        notes.warnings.append(
            f"{service}: its container sets {', '.join(names)}, which the model does "
            "not take; give their values with --settings or --sampling"
        )
