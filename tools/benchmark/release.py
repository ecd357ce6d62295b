"""This checkout against the last release, which is built beside it."""

import compileall
import shutil
import subprocess
from pathlib import Path

from timing import ROOT, SCENARIOS, Bench, Command, row, table

LAST_RELEASE = "5e45f71"
# Both get the release's own scenarios.
_UNLOGGED = {
    "A million M/M/1 requests": ["mm1.json"],
    "The fleet template": ["templates/fleet.json"],
    "One request, which is a run's fixed cost": ["mm1.json", "--set", "count=1"],
}
_VERIFIED = {"A retry storm": ("retry-storm", "breaker"), "A fleet": ("templates/fleet", "default")}


_STUDIES = {
    "`check` of the fleet template": ["check", "templates/fleet.json"],
    "`check` of the retry storm": ["check", "retry-storm.json"],
    "`check` of the slow dependency": ["check", "slow-dependency.json"],
    "`find` of the load": ["find", "templates/service.json", "--max", "rate=50..500:10"],
    "`find` of a bulkhead": [
        "find",
        "slow-dependency.json",
        "--case=bulkhead",
        "--min",
        "permits=1..40",
    ],
}
_SHOP = str(ROOT / "verifier-tests/judging/boutique.json")
_LONG_STUDIES = {
    "`chaos` of the retry storm": ["chaos", "retry-storm.json", "--case=storm"],
    "The same, unverified": ["chaos", "retry-storm.json", "--case=storm", "--no-verify"],
    "`chaos` of a shop, unverified": ["chaos", _SHOP, "--no-verify", "--seeds=2"],
    "`find` of that shop's load": ["find", _SHOP, "--set=duration=60s", "--max=load=1..20"],
}


def _build(source: Path, folder: Path, *options: str) -> Path:
    for command in (
        ["meson", "setup", folder, source, "-Dtests=disabled", *options],
        ["ninja", "-C", folder],
    ):
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return folder


def _compare(bench: Bench, name: str, runs: list[Command], repeats: int) -> None:
    """In CPU time, against the first run."""
    times = [each.cpu_seconds for each in bench.best(*runs * repeats)]
    before, *after = (min(times[index :: len(runs)]) for index in range(len(runs)))
    row(name, f"{before:.3g}", *(f"{each / before:.2f}x" for each in after))


def _labs(bench: Bench, builds: dict[str, Path], scenarios: Path) -> None:
    table("Unlogged", *builds)
    for name, (file, *options) in _UNLOGGED.items():
        runs: list[Command] = [
            [build / "evlab", "run", scenarios / file, *options, "--no-log"]
            for build in builds.values()
        ]
        _compare(bench, name, runs, repeats=20)


def _oracles(bench: Bench, builds: dict[str, Path], scenarios: Path) -> None:
    """Each verifies what its own lab wrote."""
    table("`verify`", *builds)
    for name, (file, case) in _VERIFIED.items():
        runs: list[Command] = []
        for index, build in enumerate(builds.values()):
            out = bench.scratch / f"capture-{index}"
            shutil.rmtree(out, ignore_errors=True)
            path = scenarios / f"{file}.json"
            bench.once([build / "evlab", "run", path, "--case", case, "--out", out])
            runs.append([build / "evlab-oracle", "verify", out])
        _compare(bench, name, runs, repeats=3)


def _studies(bench: Bench, studies: dict[str, list[str]]) -> None:
    source = _released(bench)
    builds, scenarios = [source / "build", bench.build], source / "scenarios"
    table("With default options", f"{LAST_RELEASE}, CPU seconds", "Plain")
    for name, (command, file, *options) in studies.items():
        runs: list[Command] = [
            [build / "evlab", command, scenarios / file, *options, "--out", bench.out]
            for build in builds
        ]
        _compare(bench, name, runs, repeats=1)


def _released(bench: Bench) -> Path:
    """Its sources, with their build."""
    source, archive = bench.scratch / "release", bench.scratch / "release.tar"
    if not source.exists():
        subprocess.run(["git", "-C", ROOT, "archive", "-o", archive, LAST_RELEASE], check=True)
        shutil.unpack_archive(archive, source)
        _build(source, source / "build")
    for package in (source / "oracle", ROOT / "oracle"):
        compileall.compile_dir(package, quiet=1)
    return source


def studies(bench: Bench) -> None:
    _studies(bench, _STUDIES)


def long_studies(bench: Bench) -> None:
    _studies(bench, _LONG_STUDIES)


def release(bench: Bench) -> None:
    source = _released(bench)
    builds = {f"{LAST_RELEASE}, CPU seconds": source / "build", "Plain": bench.build}
    _labs(bench, builds, source / "scenarios")
    _oracles(bench, builds, source / "scenarios")


def faster_build(bench: Bench) -> None:
    fast = _build(ROOT, bench.scratch / "fast", "-Dprofiled=true", "-Dmypyc=true")
    builds = {"Plain, CPU seconds": bench.build, "Faster build": fast}
    _labs(bench, builds, SCENARIOS)
    _oracles(bench, builds, SCENARIOS)
