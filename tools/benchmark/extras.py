"""What caches, autoscaling and the chains of causes cost, each against its plainer twin."""

import json
import sys
from pathlib import Path
from typing import Any

from timing import HERE, MILLION, SCENARIOS, Bench, Command, row, table

_VERIFY = """
import sys
sys.path.insert(0, sys.argv[1])
from evlab_oracle.cli import main
from evlab_oracle.why import profile, replicas, trail
if sys.argv[2] == "without":
    for each in (profile, replicas, trail):
        each.HOOKS.handlers.clear()
sys.argv[1:] = ["verify", sys.argv[3]]
main()
"""


def _written(bench: Bench, name: str, **content: Any) -> Path:
    path = bench.out.parent / f"{name}.json"
    path.write_text(json.dumps({"format": 1, **content}))
    return path


def _asking(bench: Bench, name: str, resource: dict[str, Any], step: dict[str, Any]) -> Command:
    load = [{"task": "a", "rate": 10_000, "count": 3 * MILLION // bench.shrink}]
    path = _written(bench, name, resources={"r": resource}, tasks={"a": [step]}, load=load)
    return bench.unlogged(path)


def caches(bench: Bench) -> None:
    lookup = {"lookup": "r", "miss": []}
    commands = {
        "A `hold`": _asking(
            bench, "hold", {"type": "semaphore", "permits": 1}, {"hold": "r", "do": []}
        ),
        **{
            f"A `lookup`, {keys:,} keys, skew {skew}": _asking(
                bench,
                f"{keys}-{skew}",
                {"type": "cache", "keys": keys, "skew": skew, "ttl": "1min"},
                lookup,
            )
            for keys, skew in ((1000, 1), (MILLION, 1), (MILLION, 0))
        },
    }
    costs = bench.best(*commands.values())
    table("Requests of one step", "Seconds", "Against `hold`")
    for name, cost in zip(commands, costs, strict=True):
        row(name, f"{cost.seconds:.3f}", f"{cost.seconds / costs[0].seconds:.2f}x")


def keys(bench: Bench) -> None:
    def keyed(name: str, count: int, **content: Any) -> Command:
        source = {"task": "a", "on": "p", "rate": 1000, "count": MILLION // bench.shrink}
        load = [source | {"key": {"of": count, "skew": 1}}]
        return bench.unlogged(_written(bench, f"{name}-{count}", load=load, **content))

    nap = [{"sleep": {"exp": "10ms"}}]
    pool = {"type": "executor", "threads": 9, "queue": 500}
    lock = {"type": "semaphore", "permits": 2, "per": "key"}

    def locks(count: int) -> Command:
        resources = {"p": pool | {"threads": 1000}, "s": lock}
        return keyed("per", count, resources=resources, tasks={"a": [{"hold": "s", "do": nap}]})

    def turns(count: int) -> Command:
        return keyed("turns", count, resources={"p": pool | {"order": "turns"}}, tasks={"a": nap})

    def shards(count: int) -> Command:
        service = {"replicas": count, "balance": "by_key", "cores": {"quota": 2}}
        return keyed("shards", count, services={"p": service}, tasks={"a": [{"compute": "1ms"}]})

    table("Ten times the", "Unlogged time", "Memory")
    for name, make, count in (
        ("Keys, each with a semaphore, to a million", locks, MILLION),
        ("Keys that take turns in a full queue, to 1,000", turns, 1000),
        ("Replicas with a quota, by key, to 10,000", shards, 10_000),
    ):
        small, large = bench.best(make(count // 10), make(count))
        row(
            name,
            f"{large.seconds / small.seconds:.1f}x",
            f"{large.mebibytes / small.mebibytes:.1f}x",
        )


def autoscaling(bench: Bench) -> None:
    # Slow enough for the autoscaler to keep up, or this would measure a backlog.
    rate = {"ramp": [["0s", 5], ["5min", 30], ["10min", 200], ["15min", 700], ["20min", 5]]}
    scaler = {"min": 10, "max": 1000, "target": 0.7, "down_after": "30s"}
    fleets: dict[str, dict[str, object]] = {
        "1,000 replicas": {"replicas": 1000},
        "From 10 to 1,000": {"replicas": 10, "autoscale": scaler},
    }
    paths = [
        _written(
            bench,
            f"fleet-{service['replicas']}",
            services={"api": {"cores": 1, **service}},
            tasks={"a": [{"compute": {"exp": "1s"}}]},
            load=[
                {"task": "a", "on": "api", "rate": rate, "until": f"{1500 // bench.shrink + 1}s"}
            ],
        )
        for service in fleets.values()
    ]
    costs = bench.best(*map(bench.unlogged, paths))
    table("The same requests, on", "Seconds", "Against the fixed fleet")
    for name, cost in zip(fleets, costs, strict=True):
        row(name, f"{cost.seconds:.3f}", f"{cost.seconds / costs[0].seconds:.2f}x")


def causes(bench: Bench) -> None:
    table("`verify`", "Seconds", "Against no chain of causes")
    runs = {
        "Healthy: M/M/1": ("mm1", "default", "--set", f"count={100_000 // bench.shrink}"),
        "Healthy: a deploy": ("rolling-deploy", "surge-only"),
        "An outage: a retry storm": ("retry-storm", "breaker"),
        "An outage: a cache flush": ("cache-flush", "flushed"),
    }
    for name, (file, case, *options) in runs.items():
        verify: Command = [sys.executable, "-c", _VERIFY, HERE.parent.parent / "oracle"]
        _, without, with_them = bench.best(
            bench.logged(SCENARIOS / f"{file}.json", "--case", case, *options),
            *([*verify, how, bench.out / file / case] for how in ("without", "with")),
        )
        row(name, f"{with_them.seconds:.2f}", f"{with_them.seconds / without.seconds:.2f}x")
