"""This checkout against the last release, which is built beside it."""

import compileall
import shutil
import subprocess
from pathlib import Path

from timing import ROOT, Bench, Command, row, table

LAST_RELEASE = "c5cc23c"
# Both get the release's own scenarios.
_UNLOGGED = {
    "A million M/M/1 requests": ["mm1.json"],
    "The fleet template": ["templates/fleet.json"],
    "One request, which is a run's fixed cost": ["mm1.json", "--set", "count=1"],
}
_VERIFIED = {"A retry storm": ("retry-storm", "breaker"), "A fleet": ("templates/fleet", "default")}


def _build(source: Path, folder: Path, *options: str) -> Path:
    for command in (
        ["meson", "setup", folder, source, "-Dtests=disabled", *options],
        ["ninja", "-C", folder],
    ):
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return folder


def _labs(bench: Bench, then: Path, scenarios: Path) -> None:
    table("Unlogged", "Seconds", f"Against {LAST_RELEASE}")
    for name, (file, *options) in _UNLOGGED.items():
        runs: list[Command] = [
            [build / "evlab", "run", scenarios / file, *options, "--no-log"]
            for build in (then, bench.build)
        ]
        # Each run is short, so take many.
        costs = bench.best(*runs * 20)
        before, after = min(costs[::2]).seconds, min(costs[1::2]).seconds
        row(name, f"{after:.4f}", f"{after / before:.2f}x")


def _oracles(bench: Bench, then: Path, scenarios: Path) -> None:
    """Each verifies what its own lab wrote."""
    compiled = _build(ROOT, bench.scratch / "compiled", "-Dmypyc=true")
    table("`verify`", f"{LAST_RELEASE}, seconds", "Plain", "Compiled")
    for name, (file, case) in _VERIFIED.items():
        runs: list[Command] = []
        for index, build in enumerate((then, bench.build, compiled)):
            out = bench.scratch / f"capture-{index}"
            shutil.rmtree(out, ignore_errors=True)
            path = scenarios / f"{file}.json"
            bench.once([build / "evlab", "run", path, "--case", case, "--out", out])
            runs.append([build / "evlab-oracle", "verify", out])
        costs = bench.best(*runs * 3)
        before, *after = (min(costs[index::3]).seconds for index in range(3))
        row(name, f"{before:.2f}", *(f"{each / before:.2f}x" for each in after))


def release(bench: Bench) -> None:
    source, archive = bench.scratch / "release", bench.scratch / "release.tar"
    subprocess.run(["git", "-C", ROOT, "archive", "-o", archive, LAST_RELEASE], check=True)
    shutil.unpack_archive(archive, source)
    then = _build(source, source / "build")
    for package in (source / "oracle", ROOT / "oracle"):
        compileall.compile_dir(package, quiet=1)
    _labs(bench, then, source / "scenarios")
    _oracles(bench, then, source / "scenarios")
