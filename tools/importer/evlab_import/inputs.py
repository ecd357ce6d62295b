"""Reads every file, and settles what is known of each service."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .naming import (
    fold_path,
    fold_template,
    name_of,
    relaxed,
    shared_words,
    without_rare_words,
    words_of,
)
from .notes import Json, Notes, Refusal
from .reading import istio, kubernetes, spring, workloads
from .reading.activation import application_name, read_properties
from .reading.arrivals import Arrivals, add_arrivals
from .reading.environment import spring_environment
from .reading.labels import Label
from .reading.logs import read_log
from .reading.manifests import Manifest, read_manifests
from .reading.metrics import Metrics, read_metrics
from .reading.properties import Properties
from .reading.told import Settings, Told, read_settings
from .requests import Traced, from_metrics, from_traces, service_named
from .shown import Shown, recognise
from .shown.calls import every_call
from .shown.probes import is_a_probe
from .shown.profiles import fold_labels
from .shown.sampling import Sampling

MOST_LABELS = 200
_EMBEDDED = ("sqlite", "h2", "hsqldb", "derby")

# The service of each database and cache, by its system and the first word of its host.
Stores = dict[tuple[str, str], str]


@dataclass
class Inputs:
    shown: Shown
    springs: dict[str, Properties]  # by service
    told: dict[str, Told]  # by service
    stores: Stores
    settings: Settings
    mesh: dict[str, Json]  # Istio's rules, by host
    arrivals: Arrivals
    entry: str  # the service that takes the load
    sampling: Sampling
    bindings: dict[str, list[str]]
    # The service whose params have no prefix, if one is plainly the subject.
    subject: str | None


def _spring_files(
    paths: list[str], traced: set[str], entry: str | None, notes: Notes
) -> dict[str, list[str]]:
    names = {path: application_name(path) for path in paths}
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
    return files


def _springs(
    files: dict[str, list[str]],
    running: dict[str, list[Manifest]],
    profiles: list[str],
    notes: Notes,
) -> dict[str, Properties]:
    environments = {
        name: spring_environment(each[0], workloads.main_container(each[0], name), notes)
        for name, each in running.items()
    }
    active = [each for written in profiles for each in written.split(",")]
    return {name: each for name, each in environments.items() if each.values} | {
        name: read_properties(paths, active, environments.get(name, Properties(notes)), notes)
        for name, paths in files.items()
    }


def _bindings(written: list[str]) -> dict[str, list[str]]:
    bindings: dict[str, list[str]] = {}
    for each in written:
        instance, _, call = each.partition("=")
        if not instance or not call:
            raise Refusal(f"--bind: expected INSTANCE=CALL, not {each!r}")
        bindings.setdefault(relaxed(instance), []).append(call)
    return bindings


def _stores(traced: Traced, services: set[str], manifests: list[Manifest]) -> Stores:
    labels = {call.label for call in every_call(traced.requests)}
    found = {}
    for system, host in sorted({(each.peer, each.store) for each in labels if each.is_query}):
        if system.lower() not in _EMBEDDED:
            name = workloads.holder_of(system, host, manifests) or name_of(system or "database")
            found[system, host] = f"{name}-store" if name in services else name
    return found


def _route(words: frozenset[tuple[str, str]], context: str, target: str) -> str:
    """A traced route's own words are no ids, and a log has the context path that it may lack."""
    path = fold_path(target, words) if "/" in target or ":" not in target else "/"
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
    asked: Arrivals = {}
    for path in paths:
        fold = partial(_route, words, "" if is_traced_too else context)
        add_arrivals(read_log(path, notes), asked, fold, notes)
    checks = {key for key in asked if is_a_probe(Label("", "server", path=key[1]), probe_paths)}
    if len(checks) == len(asked):
        checks = set()
    if checks:
        notes.counted["health checks among the arrivals"] += sum(
            asked[each].total() for each in checks
        )
    shared = shared_words((path, each.total()) for (_, path), each in asked.items()) | {
        word for word, _ in words
    }
    arrivals: Arrivals = {}
    for method, path in sorted(asked.keys() - checks):
        seconds = arrivals.setdefault(
            (method, without_rare_words(path, shared)), asked[method, path]
        )
        if seconds is not asked[method, path]:
            seconds.update(asked[method, path])
    return arrivals


def _take_metrics(metrics: Metrics, named: list[str], entry: str, told: dict[str, Told]) -> None:
    for label, cores in metrics.cpu_used.items():
        service = service_named(label, named, "" if len(metrics.cpu_used) > 1 else entry)
        if service and "cpu_used" not in told[service].values:
            told[service].tell("the metrics", cpu_used=round(sum(cores) / len(cores), 4))
        if service and len(cores) > 1 and "replicas" not in told[service].values:
            told[service].tell("the metrics", replicas=len(cores))


def _sampled_share(traced: Traced, metrics: Metrics | None, entry: str) -> float | None:
    """What the traces hold of the requests that the metrics count."""
    starts = [each.start for each in traced.requests if each.label.service == entry]
    if not metrics or not metrics.log.route or len(starts) < 10 or max(starts) == min(starts):
        return None
    counted = len(metrics.log.route) / metrics.share / metrics.seconds
    return float(f"{len(starts) * 1e6 / (max(starts) - min(starts)) / counted:.3g}")


def read_inputs(options: argparse.Namespace, notes: Notes) -> Inputs:
    bindings = _bindings(options.bind)
    traced = from_traces(options.traces, notes)
    if folded := fold_labels(traced.requests, MOST_LABELS):
        notes.left_out.append(f'the {folded:,} rarest routes and calls are folded into "other"')
    services, entry = traced.services(), traced.entry()
    files = _spring_files(options.spring, services, entry, notes)
    manifests = [each for path in options.kubernetes for each in read_manifests(path, notes)]
    stores, settings = _stores(traced, services, manifests), Settings()
    aliases = {system: name for (system, _), name in stores.items()}
    for path in options.settings:
        read_settings(
            path, aliases | {e: e for e in (*stores.values(), *services)}, settings, notes
        )
    named = [*files, *settings.services]
    serving = (
        name
        for name, each in settings.services.items()
        if {"threads", "event_loop"} & each.values.keys()
    )
    entry = entry or next(iter([*files, *serving, *named]), None)
    running = workloads.by_service(
        manifests, {*services, *stores.values()} or set(named), entry, notes
    )
    kubernetes.note_idle_autoscalers(manifests, notes)
    taker: str = entry or [*running, "service"][0]

    metrics = read_metrics(options.metrics, options.interval, notes) if options.metrics else None
    share = options.sampling or _sampled_share(traced, metrics, taker)
    known = [*services, *stores.values(), *named, *running]
    if metrics and not options.traces:
        traced = from_metrics(
            metrics, [service_named(each, known, taker) for each in metrics.services]
        )
        fold_labels(traced.requests, MOST_LABELS)
        services = traced.services()
    springs = _springs(files, running, options.profile, notes)
    of_kubernetes = {
        name: kubernetes.told_of(e, name, manifests, notes) for name, e in running.items()
    }
    probes = (each.life.get("probe", {}).values() for each in of_kubernetes.values())
    probe_paths = {fold_template(keys["path"]) for each in probes for keys in each}
    in_view = {
        n for n, each in springs.items() if spring.is_open_in_view(each, n in traced.with_hibernate)
    }
    shown = recognise(traced.requests, probe_paths, in_view, notes)

    told: dict[str, Told] = defaultdict(Told)
    for service in sorted(services):
        replicas = shown.replicas.get(service, 1)
        if replicas > 1 or any(each.label.service == service for each in shown.probes):
            told[service].tell("the traces", replicas=replicas if replicas > 1 else None)
    subjects = {*named, *running} - set(stores.values()) or set(told) or set(services)
    for service in (*sorted(services), *stores.values()):
        told[service].tell("the traces", replicas=shown.replicas.get(service))
    of_spring = {name: spring.told_by(each, notes) for name, each in springs.items()}
    for source in (of_spring, of_kubernetes, settings.services):
        for service, each in source.items():
            told[service].override(each)
    if metrics:
        _take_metrics(metrics, known, taker, told)
    for service, each in told.items():
        cores = each.values.get("cores")
        if cores == "shared":
            cores = settings.machine["cores"]
        if (
            cores
            and each.origins["cores"] == each.origins.get("cpu_used")
            and each.values["cpu_used"] > cores
        ):
            raise Refusal(
                f"{each.origins['cores']}: {service}: cpu_used is above its cores; both "
                "are of one replica"
            )
    if not told or (options.load and taker not in told):
        told[taker] = Told()
    context = spring.context_path(springs[taker]) if taker in springs else ""
    sampling = Sampling(share, {n: spring.sampling_of(p) for n, p in springs.items()})
    arrivals = _arrivals(options.load, shown, context, probe_paths, notes)
    subject = subjects.pop() if len(subjects) == 1 else None if subjects else taker
    mesh = istio.rules_by_host(manifests, {each[0].namespace for each in running.values()}, notes)
    return Inputs(
        shown,
        springs,
        dict(told),
        stores,
        settings,
        mesh,
        arrivals,
        taker,
        sampling,
        bindings,
        subject,
    )
