"""The summary that the accounts add up to. It has today's figures for a log of any format."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import asdict
from itertools import chain
from typing import Any

from ..log.formats import OUTCOMES
from ..result import Json
from ..units import LARGEST_INTEGER
from .fold import Accounts
from .hooks import Hooks
from .meters import busy_share
from .retries import Retries
from .services import fleets
from .state import Resource, Source, Tally, Task

HOOKS = Hooks()

_SECTIONS = {
    "summary": (
        *("tasks", "resources", "retries", "sources", "windows", "snapshots"),
        *("requests", "all_requests", "services", "core_ns", "cores", "backlog_growth"),
    ),
    "window": ("tasks", "requests", "all_requests"),
}


def summarize(accounts: Accounts) -> Json:
    header = accounts.header
    return {
        "format": accounts.format.number,
        "run": header.get("run"),
        "case": header.get("case", "default"),
        "seed": header.get("seed"),
        "clock": header.get("clock", "real"),
        "status": accounts.status,
        "duration_ns": accounts.now,
        "events": accounts.seq,
        **_sections(accounts, "summary", range(len(accounts.bounds) + 1)),
    }


def _sections(accounts: Accounts, whole: str, periods: range) -> Json:
    sections = {key: each for hooks in accounts.hook_sets for key, each in hooks.sections.items()}
    return {
        key: (sections.get(f"{whole}.{key}") or sections[key])(accounts, periods)
        for key in _SECTIONS[whole]
        if key != "cores" or accounts.scenario.cores_as_written.limited
    }


@HOOKS.section("tasks")
def tasks(accounts: Accounts, periods: range) -> Json:
    kinds: dict[str, list[Tally]] = {kind: [] for kind in accounts.scenario.kinds}
    for (kind, period), tally in accounts.tallies.items():
        kinds.setdefault(kind, []).extend([tally] if period in periods else [])
    return {kind: _add_up(kinds[kind], accounts.format.errors) for kind in sorted(kinds)}


def _add_up(tallies: list[Tally], errors: Iterable[str]) -> Json:
    def total(name: str) -> int:
        return min(sum(int(getattr(tally, name)) for tally in tallies), LARGEST_INTEGER)

    unseen = sum(tally.outcomes["unseen"] for tally in tallies)
    return {
        **{name: total(name) for name in ("submitted", "started", "exited")},
        **{name: sum(tally.outcomes[name] for tally in tallies) for name in OUTCOMES},
        **({"unseen": unseen} if unseen else {}),
        **{name: total(name) for name in ("unfinished", "wasted_ns")},
        "errors": {name: sum(tally.errors[name] for tally in tallies) for name in errors},
        "latency_ns": distribution(chain.from_iterable(tally.latencies for tally in tallies)),
    }


def distribution(samples: Iterable[int], **further: int) -> Json | None:
    """`further` names more percentiles, in thousandths."""
    ordered = sorted(samples)
    size = len(ordered)
    if not size:
        return None
    points = {"p50": 500, "p95": 950, "p99": 990, **further}
    ranks = {name: ordered[(p * size + 999) // 1000 - 1] for name, p in points.items()}
    return {"mean": sum(ordered) // size, **ranks, "max": ordered[-1]}


@HOOKS.section("resources")
def resources(accounts: Accounts, periods: range) -> Json:
    every = sorted((accounts.resources | accounts.totals).items())
    return {
        name: {key: _figure(getattr(each, key)) for key in accounts.figures_of(name)}
        | each.further_figures()
        | ({"busy_share": _busy_share(accounts, each)} if each.has_busy_share else {})
        for name, each in every
        if name in accounts.scenario.resources
    }


def _busy_share(accounts: Accounts, resource: Resource) -> float | None:
    if resource.meter is None:
        return None
    span_ns = accounts.load_span.ns
    if service := accounts.scenario.resources[resource.name].service:
        span_ns = accounts.part(fleets)[service].census.ready_ns_under_load(accounts.now)
    return busy_share(resource.meter.under_load(accounts.now), resource.busy_size() * span_ns)


def _figure(value: Any) -> Any:
    return distribution(value) if isinstance(value, array) else value


@HOOKS.section("retries")
def retries(accounts: Accounts, periods: range) -> Json:
    return {
        name: {key: min(figure, LARGEST_INTEGER) for key, figure in asdict(retry).items()}
        for name, retry in sorted(accounts.part(Retries).figures.items())
    }


@HOOKS.section("sources")
def sources(accounts: Accounts, periods: range) -> list[Json]:
    size = max(len(accounts.scenario.sources), max(accounts.sources, default=-1) + 1)
    every = (accounts.sources.get(index, Source()) for index in range(size))
    return [{"offered": each.offered, "span_ns": each.last_at - each.first_at} for each in every]


@HOOKS.section("windows")
def windows(accounts: Accounts, periods: range) -> Json:
    return {
        name: _sections(
            accounts, "window", range(*(bisect_right(accounts.bounds, t) for t in span))
        )
        for name, span in sorted(accounts.scenario.windows.items())
    }


def _snapshots(accounts: Accounts) -> Json:
    steps = accounts.scenario.steps.values() if accounts.exact else ()
    empty = dict.fromkeys(accounts.scenario.resources, (0, 0))
    return {step["snapshot"]: dict(empty) for step in steps if "snapshot" in step}


@HOOKS.on("snapshot")
def keep_snapshot(accounts: Accounts, task: Task, event: Json) -> None:
    if "res" in event and (snapshot := accounts.part(_snapshots).get(event["name"])):
        snapshot[event["res"]] = event["active"], event["queued"]


@HOOKS.section("snapshots")
def snapshots(accounts: Accounts, periods: range) -> Json:
    end = {name: accounts.occupancy(name) for name in accounts.scenario.resources}
    return {
        name: {key: {"active": active, "queued": queued} for key, (active, queued) in each.items()}
        for name, each in (accounts.part(_snapshots) | {"end": end}).items()
    }
