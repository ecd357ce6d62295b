"""Timing whole processes in turn, and printing tables."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SCENARIOS = ROOT / "scenarios"
MILLION = 1_000_000
PARSE_EACH_LINE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"

Command = list[str | Path]


@dataclass(order=True)
class Cost:
    seconds: float
    mebibytes: float
    cpu_seconds: float


class Bench:
    def __init__(self, build: Path, scratch: Path, rounds: int, shrink: int) -> None:
        self.build, self.scratch, self.out = build, scratch, scratch / "out"
        self.rounds, self.shrink = rounds, shrink

    def once(self, command: Command, allowed: tuple[int, ...] = (0, 3)) -> Cost:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        # A scaled scenario misses its expectations, which is 3; its evidence is still valid.
        if process.returncode not in allowed:
            sys.exit(f"exit code {process.returncode}: {' '.join(map(str, command))}")
        return Cost(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)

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
