"""Regenerates captures/ with a given build. tools/regenerate calls it with the pinned one."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CAPTURES = ROOT / "captures"
MOST_EVENTS = 7000
REPEATS = 3
REPRODUCIBLE = ("events.jsonl", "summary.json")

# The experiments that are also captured on real threads, with the cases played on the JVM.
ON_THREADS = {
    "pool-rejection": ["abort", "caller-runs"],
    "timeout-cancel": ["wait-only", "ignore-interrupt", "cooperative"],
    "retry-amplification": ["no-retry", "unbounded", "bounded-backoff"],
    "bulkhead": ["unbounded", "queue", "reject"],
    "bulkhead-cancel": ["cooperative", "ignore-interrupt"],
}

README = """\
# Captures

`tools/regenerate` writes this folder and this page.
[The manual](../docs/how-to/check-the-evidence.md) says how to check them.

| Folder | Holds |
| --- | --- |
| `virtual/` | Every case of the experiments that logs at most {most:,} events. |
| `real/` | {repeats} repeats on real threads of each case of {threaded}. |
| `jvm/` | {jvm_cases} cases of the same experiments, observed on OpenJDK 25. |
| `archive/` | Captures of earlier formats, with their release's answers. Never regenerated. |

| Scenario | In `virtual/` | Left out for size (events) |
| --- | --- | --- |
{rows}
"""


def call(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}Nothing was changed: {Path(command[0]).name} failed.")
    return done.stdout


def capture_virtual(lab: Path, out: Path) -> list[str]:
    """Returns the rows of the README's table."""
    scenarios = ROOT / "scenarios"
    rows = []
    for path in [*sorted(scenarios.glob("*.json")), *sorted(scenarios.glob("incidents/*.json"))]:
        name = path.relative_to(scenarios).with_suffix("")
        kept, left_out = [], []
        for line in call(lab, "run", path, "--no-log", "--json").splitlines():
            summary = json.loads(line)
            if summary["events"] <= MOST_EVENTS:
                call(lab, "run", path, "--case", summary["case"], "--out", out / name.parent)
                kept.append(summary["case"])
            else:
                left_out.append(f"{summary['case']} ({summary['events']:,})")
        rows.append(f"| {name} | {', '.join(kept)} | {', '.join(left_out)} |")
    return rows


def capture_real(lab: Path, out: Path) -> None:
    for name in ON_THREADS:
        path = ROOT / "scenarios" / f"{name}.json"
        call(lab, "run", path, "--clock", "real", "--repeat", str(REPEATS), "--out", out)


def capture_jvm(out: Path) -> None:
    for name, cases in ON_THREADS.items():
        for case in cases:
            path = ROOT / "scenarios" / f"{name}.json"
            call(ROOT / "tools/jvm/compare", path, "--case", case, "--out", out)


def evidence(folder: Path) -> dict[Path, bytes]:
    """The files that must come out the same anywhere. The environment rightly does not."""
    paths = (path for name in REPRODUCIBLE for path in folder.rglob(name))
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def differing_captures(fresh: Path, committed: Path) -> list[Path]:
    new, old = evidence(fresh), evidence(committed)
    return sorted({path.parent for path in new | old if new.get(path) != old.get(path)})


def keep_unchanged_environments(fresh: Path, committed: Path, changed: list[Path]) -> None:
    for path in fresh.rglob("environment.json"):
        earlier = committed / path.relative_to(fresh)
        if path.parent.relative_to(fresh) not in changed and earlier.exists():
            shutil.copyfile(earlier, path)


def readme(rows: list[str]) -> str:
    return README.format(
        most=MOST_EVENTS,
        repeats=REPEATS,
        threaded=", ".join(ON_THREADS),
        jvm_cases=sum(len(cases) for cases in ON_THREADS.values()),
        rows="\n".join(rows),
    )


def replace(fresh: Path, scratch: Path) -> None:
    CAPTURES.mkdir(exist_ok=True)
    for entry in fresh.iterdir():
        target = CAPTURES / entry.name
        if target.is_dir():
            target.rename(scratch / entry.name)
        entry.rename(target)


def regenerate(options: argparse.Namespace, scratch: Path) -> int:
    fresh = scratch / "fresh"
    lab = options.build / "evlab"
    page = readme(capture_virtual(lab, fresh / "virtual"))
    if options.real:
        capture_real(lab, fresh / "real")
    if options.jvm:
        capture_jvm(fresh / "jvm")
    call(options.build / "evlab-oracle", "verify", fresh)
    changed = differing_captures(fresh / "virtual", CAPTURES / "virtual")
    for capture in changed:
        print(f"differs: captures/virtual/{capture}")
    if options.check:
        stale_page = page != (CAPTURES / "README.md").read_text()
        print("differs: captures/README.md" if stale_page else f"{len(changed)} captures differ.")
        return int(bool(changed) or stale_page)
    keep_unchanged_environments(fresh / "virtual", CAPTURES / "virtual", changed)
    (fresh / "README.md").write_text(page)
    replace(fresh, scratch)
    print(f"Regenerated and verified; {len(changed)} virtual captures changed.")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/regenerate")
    parser.add_argument("build", type=Path)
    for flag in ("--check", "--real", "--jvm"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    if options.check and (options.real or options.jvm):
        parser.error("--check is for the virtual captures; no other comes out the same twice")
    # On the same file system as captures/, so that replacing is renaming.
    with tempfile.TemporaryDirectory(dir=options.build) as scratch:
        return regenerate(options, Path(scratch))


if __name__ == "__main__":
    sys.exit(main())
