"""What bears on capacity, and is neither traced nor told."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import yaml

from .drafting.titles import title_of
from .inputs import Inputs
from .naming import relaxed
from .notes import Json
from .reading.labels import Label
from .reading.told import EVERY_CALL, Told
from .shown.calls import every_call

# The most important first.
_WORDS = {
    "connections": "how many database connections a replica has",
    "threads": "its threads, or whether it has an event loop",
    "consumers": "how many messages a replica handles at once",
    "calls": "the timeouts and attempts of its calls",
    "cache": "how long its cache keeps an entry",
    "cpu_used": "the cores that a replica used while it was traced, as kubectl top shows",
    "replicas": "its replicas",
    "connection_timeout": "how long it waits for a connection",
    "cores": "its cores",
}


def _callee(label: Label) -> str:
    """As a team would call it, but never by its address."""
    return label.service if label.role == "server" else label.peer or title_of(label, False)


def _of_services(inputs: Inputs) -> dict[str, Json]:
    """As the file of --settings has them, with None for a blank; the busiest service first."""
    requests, told = inputs.shown.requests, inputs.told
    labels, callees = Counter[Label](), defaultdict(set)
    for call in every_call(requests):
        labels[call.label] += 1
        for child in call.children:
            if not child.label.is_query:
                callees[call.label.service].add(child.label)
    services: dict[str, Json] = {
        name: {} for name in (*(each.service for each, _ in labels.most_common()), *told)
    }
    for label in labels:
        keys = ["event_loop", "threads", "queue"] if label.role == "server" else []
        if label.role == "consumer":
            keys.append("consumers")
        if label.part == "lookup":
            keys.append("cache")
        if label.is_pooled:
            keys += ["connections", "connection_timeout"]
        services[label.service] |= dict.fromkeys(keys)
    for name, asked in services.items():
        known = told.get(name, Told())
        order = (
            "replicas",
            "cores",
            "cpu_used",
            "event_loop",
            "threads",
            "queue",
            "consumers",
            "connections",
            "connection_timeout",
        )
        services[name] = {
            key: known.values.get(key)
            for key in order
            if key in (*asked, "replicas", "cores", "cpu_used")
        }
        if "cache" in asked:
            services[name]["cache"] = {
                key: known.values.get(key) for key in ("ttl", "keys", "skew")
            }
        calls = {relaxed(each): keys for each, keys in known.calls.items()}
        for callee in sorted(map(_callee, callees[name])):
            given = calls.get(EVERY_CALL, {}) | calls.get(relaxed(callee), {})
            services[name].setdefault("calls", {})[callee] = {
                key: given.get(key) for key in ("timeout", "attempts", "backoff", "optional")
            }
    return services


def questions_of(inputs: Inputs) -> Json:
    client = {key: inputs.settings.client.get(key) for key in ("timeout", "attempts", "backoff")}
    machine = {"cores": inputs.settings.machine.get("cores")}
    return {"client": client, "machine": machine, "services": _of_services(inputs)}


def unknown_of(questions: Json) -> Iterator[str]:
    yield from _unknown_of_services(questions["services"])
    if not questions["client"]["timeout"]:
        yield "client: how long your callers wait, and how often they try"


def _unknown_of_services(questions: dict[str, Json]) -> Iterator[str]:
    for key, words in _WORDS.items():
        for name, asked in questions.items():
            value = asked.get(key, True)
            if key == "calls":
                blank = [each for each, keys in asked.get(key, {}).items() if not keys["timeout"]]
                if blank:
                    yield f"{name}: {words}"
            elif key == "cache" and isinstance(value, dict):
                if not value["ttl"]:
                    yield f"{name}: {words}"
            elif value is None and not (key in ("threads", "cores") and asked.get("event_loop")):
                yield f"{name}: {words}"


class _Blanks(yaml.SafeDumper):
    pass


_Blanks.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "")
)


def printed_questions(questions: Json) -> str:
    lead = (
        "# Fill in what you know, and give this file to --settings. A duration needs its unit.\n"
        "# Without cores and cpu_used, or a load test for evlab fit, capacity is only an "
        "upper bound.\n"
        "# Give machine its cores only if services have cores: shared.\n"
    )
    return lead + str(yaml.dump(questions, Dumper=_Blanks, sort_keys=False)).rstrip()
