"""Reads every file, and settles what is known of each service."""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .naming import fold_path, fold_template, relaxed, words_of
from .notes import Notes, Refusal
from .reading import kubernetes, spring
from .reading.activation import application_name, read_properties
from .reading.arrivals import Arrivals, read_arrivals
from .reading.labels import Label
from .reading.properties import Properties
from .reading.told import Told, read_settings
from .reading.traces import Spans
from .shown import Shown, recognise
from .shown.calls import Call, every_call, requests_of
from .shown.probes import is_a_probe
from .shown.profiles import fold_labels
from .shown.sampling import Sampling

MOST_LABELS = 200


@dataclass
class Inputs:
    shown: Shown
    springs: dict[str, Properties]  # by service
    told: dict[str, Told]  # by service: those that are modelled as one
    arrivals: Arrivals
    entry: str  # the service that takes the load
    sampling: Sampling
    bindings: dict[str, list[str]]
    # The service whose params have no prefix, if one is plainly the subject.
    subject: str | None


def _requests(paths: list[str], notes: Notes) -> list[Call]:
    spans = Spans(notes)
    for path in paths:
        spans.read(path)
    requests = []
    while spans.by_trace:
        requests += requests_of(spans.by_trace.popitem()[1], notes)
    if paths and not requests:
        raise Refusal(
            "nothing to model: every span is a call whose parent is missing, so none stands "
            "for a request"
        )
    return requests


def _springs(
    options: argparse.Namespace, traced: set[str], entry: str | None, notes: Notes
) -> dict[str, Properties]:
    names = {path: application_name(path) for path in options.spring}
    taker: str = entry or [*(name for name in names.values() if name), "service"][0]
    known = {relaxed(name): name for name in traced}
    files: dict[str, list[str]] = defaultdict(list)
    for path, name in names.items():
        beside = {
            other
            for each, other in names.items()
            if other and Path(each).parent == Path(path).parent
        }
        owner: str = name or (min(beside) if len(beside) == 1 else taker)
        if traced and relaxed(owner) not in known:
            notes.assumed.append(
                f"{path} belongs to {taker}, which takes the load: the traces have no "
                "service of its name"
            )
        files[known.get(relaxed(owner), taker) if traced else owner].append(path)
    profiles = [each for written in options.profile for each in written.split(",")]
    return {service: read_properties(paths, profiles, notes) for service, paths in files.items()}


def _bindings(written: list[str]) -> dict[str, list[str]]:
    bindings: dict[str, list[str]] = {}
    for each in written:
        instance, _, call = each.partition("=")
        if not instance or not call:
            raise Refusal(f"--bind: expected INSTANCE=CALL, not {each!r}")
        bindings.setdefault(relaxed(instance), []).append(call)
    return bindings


def _route(words: frozenset[tuple[str, str]], context: str, target: str) -> str:
    """A traced route's own words are no ids, and a log has the context path that it may lack."""
    path = fold_path(target, words)
    return (
        path.removeprefix(context) or "/"
        if context and f"{path}/".startswith(f"{context}/")
        else path
    )


def _arrivals(
    paths: list[str], shown: Shown, context: str, probe_paths: set[str], notes: Notes
) -> Arrivals:
    routes = {call.label.path for call in shown.requests}
    is_traced_too = any(f"{each}/".startswith(f"{context}/") for each in routes)
    words = words_of([*routes, *(context + each for each in routes)])
    arrivals: Arrivals = {}
    for path in paths:
        read_arrivals(
            path, arrivals, partial(_route, words, "" if is_traced_too else context), notes
        )
    users = {
        key: counts
        for key, counts in arrivals.items()
        if not is_a_probe(Label("", "server", path=key[1]), probe_paths)
    }
    if users and len(users) < len(arrivals):
        checks = ", ".join(sorted({path for _, path in arrivals.keys() - users.keys()}))
        notes.left_out.append(f"the health checks among the arrivals, as no users' load: {checks}")
    return users or arrivals


def read_inputs(options: argparse.Namespace, notes: Notes) -> Inputs:
    bindings = _bindings(options.bind)
    requests = _requests(options.traces, notes)
    if folded := fold_labels(requests, MOST_LABELS):
        notes.left_out.append(f'the {folded:,} rarest routes and calls are folded into "other"')
    traced = {call.label.service for call in every_call(requests)}
    loads = Counter(call.label.service for call in requests)
    entry = min(loads, key=lambda name: (-loads[name], name), default=None)
    springs = _springs(options, traced, entry, notes)
    settings = [read_settings(path, traced, notes) for path in options.settings]
    named = [*springs, *(name for each in settings for name in each)]
    entry = entry or next(iter(named), None)
    manifests = [
        each for path in options.kubernetes for each in kubernetes.read_manifests(path, notes)
    ]
    of_kubernetes = kubernetes.told_by(manifests, traced or set(named), entry, notes)
    taker: str = entry or [*of_kubernetes, "service"][0]
    probes = (each.life.get("probe", {}).values() for each in of_kubernetes.values())
    probe_paths = {fold_template(keys["path"]) for each in probes for keys in each}
    shown = recognise(requests, probe_paths, notes)

    told: dict[str, Told] = defaultdict(Told)
    for service in sorted(traced):
        replicas = shown.replicas.get(service, 1)
        if replicas > 1 or any(each.label.service == service for each in shown.probes):
            told[service].tell("the traces", replicas=replicas if replicas > 1 else None)
    of_spring = {name: spring.told_by(each, notes) for name, each in springs.items()}
    for source in (of_spring, of_kubernetes, *settings):
        for service, each in source.items():
            if each.values or each.calls or each.life or not traced:
                told[service].override(each)
    subjects = {*named, *of_kubernetes} or set(told)
    context = spring.context_path(springs[taker]) if taker in springs else ""
    sampling = Sampling(options.sampling, {n: spring.sampling_of(p) for n, p in springs.items()})
    arrivals = _arrivals(options.load, shown, context, probe_paths, notes)
    subject = subjects.pop() if len(subjects) == 1 else None
    return Inputs(shown, springs, dict(told), arrivals, taker, sampling, bindings, subject)
