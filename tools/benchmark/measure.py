"""The measurements of docs/development/performance.md, which tools/bench calls."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from extras import autoscaling, caches, causes, keys
from release import faster_build, long_studies, release, studies
from timing import HERE, MILLION, PARSE_EACH_LINE, SCENARIOS, Bench, Command, row, table
from waiting import fits, fleet, imports, large_fleet

# Each with the param that sizes it.
WORKLOADS = {
    "M/M/1": ("mm1.json", "default", "count", MILLION),
    "quote service": ("quote-service.json", "two-pools", "baskets", 10_000),
    "retry storm": ("retry-storm.json", "breaker", "", 0),
    "fork-join": ("granularity.json", "too-fine", "items", 262_144),
    "fleet": ("templates/fleet.json", "default", "", 0),
}


def against_simpy(bench: Bench) -> None:
    scenario = SCENARIOS / "mm1.json"
    programs: dict[str, Command] = {
        "SimPy": [sys.executable, HERE / "simpy_mm1.py", str(MILLION)],
        "`evlab run`": bench.logged(scenario),
        "`evlab run --no-log`": bench.unlogged(scenario),
        "A plain C loop": [bench.build / "plain-loop", str(MILLION)],
    }
    costs = bench.best(*programs.values())
    table("A million M/M/1 requests", "Seconds", "Against SimPy")
    for name, cost in zip(programs, costs, strict=True):
        row(name, f"{cost.seconds:.3f}", f"{costs[0].seconds / cost.seconds:.1f}x")


def workloads(bench: Bench) -> None:
    rates = "Unlogged", "Logged", "Verified"
    table(
        "Workload", "Events", *rates, "`verify` against `json.loads`", "`report` against `verify`"
    )
    for name, (file, case, param, size) in WORKLOADS.items():
        options = ["--case", case, *(["--set", f"{param}={size // bench.shrink}"] if param else [])]
        capture = bench.out / Path(file).stem / case
        unlogged, logged, verified, parsed, report = bench.best(
            bench.unlogged(SCENARIOS / file, *options),
            bench.logged(SCENARIOS / file, *options),
            bench.verify(capture),
            [sys.executable, "-c", PARSE_EACH_LINE, capture / "events.jsonl"],
            [bench.build / "evlab-oracle", "report", capture, "-o", bench.out / "report.html"],
        )
        millions = json.loads((capture / "summary.json").read_text())["events"] / MILLION
        row(
            name,
            f"{millions:.2f} M",
            *(f"{millions / cost.seconds:.2f} M/s" for cost in (unlogged, logged, verified)),
            f"{parsed.seconds / verified.seconds:.2f}x",
            f"{report.seconds / verified.seconds:.1f}x, {report.mebibytes:.0f} MiB against "
            f"{verified.mebibytes:.0f}",
        )


def scaling(bench: Bench) -> None:
    table(f"{MILLION // bench.shrink:,} tasks", "Unlogged", "Logged", "Verified", "On one core")
    crowds = HERE / "crowds.json"
    shapes = {"passing through": (SCENARIOS / "mm1.json", "default")}
    shapes |= {case: (crowds, case) for case in json.loads(crowds.read_text())["cases"]}
    for name, (file, case) in shapes.items():
        commands = []
        for count in (MILLION // bench.shrink // 10, MILLION // bench.shrink):
            run = (file, "--case", case, "--set", f"count={count}")
            commands += [bench.unlogged(*run), bench.logged(*run), bench.verify(bench.out)]
            commands.append(["taskset", "-c", str(min(os.sched_getaffinity(0))), *commands[-1]])
        costs = bench.best(*commands)
        growth = [
            f"{large.seconds / small.seconds:.1f}x, {large.mebibytes:.0f} MiB"
            for small, large in zip(costs[:4], costs[4:], strict=True)
        ]
        row(name, *growth)


def sweep(bench: Bench) -> None:
    grid = ["--vary", "count=100000,200000", "--seeds", "100"]
    command: Command = [bench.build / "evlab", "sweep", SCENARIOS / "mm1.json", *grid, "--jobs"]
    one, two = bench.best([*command, "1"], [*command, "2"])
    table("A sweep of 200 runs", "Seconds", "Against one job")
    row("`--jobs 1`", f"{one.seconds:.2f}", "1.00x")
    row("`--jobs 2`", f"{two.seconds:.2f}", f"{one.seconds / two.seconds:.2f}x")


SECTIONS: dict[str, Callable[[Bench], None]] = {
    "simpy": against_simpy,
    "release": release,
    "faster-build": faster_build,
    "studies": studies,
    "long-studies": long_studies,
    "workloads": workloads,
    "fleet": fleet,
    "large-fleet": large_fleet,
    "caches": caches,
    "keys": keys,
    "autoscaling": autoscaling,
    "causes": causes,
    "import": imports,
    "fit": fits,
    "scaling": scaling,
    "sweep": sweep,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", action="append", choices=SECTIONS, help="only this table")
    parser.add_argument("--rounds", type=int, default=3, help="the best of so many counts (3)")
    parser.add_argument("--shrink", type=int, default=1, help="divide the largest runs by this (1)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.build) as scratch:
        for name in options.only or SECTIONS:
            SECTIONS[name](Bench(options.build, Path(scratch), options.rounds, options.shrink))


if __name__ == "__main__":
    main()
