"""The measurements of docs/performance.md. tools/bench builds the programs and calls this."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCENARIOS = HERE.parent.parent / "scenarios"
MILLION = 1_000_000
PARSE_EACH_LINE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
WORKLOADS = {
    "M/M/1": ["mm1.json", "--case", "default"],
    "quote service": ["quote-service.json", "--case", "two-pools", "--set", "baskets=10000"],
    "retry storm": ["incidents/storm-outlives-outage.json", "--case", "budget-15"],
    "fork-join": ["granularity.json", "--case", "too-fine", "--set", "items=262144"],
}

Command = list[str | Path]


@dataclass(order=True)
class Cost:
    seconds: float
    mebibytes: float


class Bench:
    def __init__(self, build: Path, scratch: Path, rounds: int) -> None:
        self.build, self.out, self.rounds = build, scratch / "out", rounds

    def once(self, command: Command) -> Cost:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        # A scaled scenario misses its expectations, which is 3; its evidence is still valid.
        if process.returncode not in (0, 3):
            sys.exit(f"exit code {process.returncode}: {' '.join(map(str, command))}")
        return Cost(seconds, usage.ru_maxrss / 1024)

    def best(self, *commands: Command) -> list[Cost]:
        """Takes the commands in turn, so that a slow spell of the machine hits them all."""
        rounds = []
        for _ in range(self.rounds):
            shutil.rmtree(self.out, ignore_errors=True)
            rounds.append([self.once(command) for command in commands])
        return [min(costs) for costs in zip(*rounds, strict=True)]

    def unlogged(self, *arguments: str | Path) -> Command:
        return [self.build / "evlab", "run", *arguments, "--no-log"]

    def logged(self, *arguments: str | Path) -> Command:
        return [self.build / "evlab", "run", *arguments, "--out", self.out]

    def verify(self, folder: Path) -> Command:
        return [self.build / "evlab-oracle", "verify", folder]


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def table(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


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
    table("Workload", "Events", "Unlogged", "Logged", "Verified", "`verify` against `json.loads`")
    for name, (file, *options) in WORKLOADS.items():
        capture = bench.out / Path(file).stem / options[1]
        unlogged, logged, verified, parsed = bench.best(
            bench.unlogged(SCENARIOS / file, *options),
            bench.logged(SCENARIOS / file, *options),
            bench.verify(capture),
            [sys.executable, "-c", PARSE_EACH_LINE, capture / "events.jsonl"],
        )
        millions = json.loads((capture / "summary.json").read_text())["events"] / MILLION
        rates = [f"{millions / cost.seconds:.2f} M/s" for cost in (unlogged, logged, verified)]
        row(name, f"{millions:.1f} M", *rates, f"{parsed.seconds / verified.seconds:.2f}x")


def scaling(bench: Bench) -> None:
    table("A million tasks", "Unlogged", "Logged", "Verified")
    crowds = HERE / "crowds.json"
    shapes = {"passing through": (SCENARIOS / "mm1.json", "default")}
    shapes |= {case: (crowds, case) for case in json.loads(crowds.read_text())["cases"]}
    for name, (file, case) in shapes.items():
        commands = []
        for count in (MILLION // 10, MILLION):
            run = (file, "--case", case, "--set", f"count={count}")
            commands += [bench.unlogged(*run), bench.logged(*run), bench.verify(bench.out)]
        costs = bench.best(*commands)
        growth = [
            f"{large.seconds / small.seconds:.1f}x, {large.mebibytes:.0f} MiB"
            for small, large in zip(costs[:3], costs[3:], strict=True)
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
    "workloads": workloads,
    "scaling": scaling,
    "sweep": sweep,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", action="append", choices=SECTIONS, help="only this table")
    parser.add_argument("--rounds", type=int, default=3, help="the best of so many counts (3)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.build) as scratch:
        for name in options.only or SECTIONS:
            SECTIONS[name](Bench(options.build, Path(scratch), options.rounds))


if __name__ == "__main__":
    main()
