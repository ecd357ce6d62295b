"""Runs a scenario in the lab and on the JVM. tools/jvm/compare builds both and calls this."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
JDK = ROOT / ".toolchain" / "jvm" / "bin"
CLASS_PATH = f"{ROOT / '.toolchain' / 'jvm-classes'}:/usr/share/java/gson.jar"
OUTCOMES = (
    "submitted",
    "completed",
    "failed",
    "rejected",
    "discarded",
    "cancelled",
    "drained",
    "unfinished",
)
COMPARED = {
    "tasks": OUTCOMES,
    "retries": ("requests", "attempts", "succeeded"),
    "resources": ("rejected", "caller_runs", "acquired", "released", "timed_out"),
}
CAPTURE_FILES = {"events.jsonl", "environment.json", "jfr.json"}

Counts = dict[str, Any]


class Failed(Exception):
    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def call(*command: str | Path, allowed: tuple[int, ...] = (0,)) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in allowed:
        raise Failed((done.stderr or done.stdout).strip(), done.returncode)
    return done.stdout


def java(*arguments: str | Path) -> str:
    return call(
        JDK / "java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", CLASS_PATH, *arguments
    )


def counts(capture: Path) -> Counts:
    """As the oracle rebuilt them. Raises Failed unless the evidence is valid."""
    result = json.loads(
        call(ROOT / "build/evlab-oracle", "verify", capture, "--json", allowed=(0, 3))
    )
    faults = sorted({each["name"] for each in result["findings"] if each["severity"] == "fault"})
    found: Counts = {"status": result["summary"]["status"], "faults": ", ".join(faults) or "none"}
    for section, keys in COMPARED.items():
        for name, figures in result["summary"][section].items():
            # A stealing pool's refusal of a spare thread has no event in an observed log.
            figures["rejected"] = 0 if "steals" in figures else figures.get("rejected")
            found |= {f"{section}.{name}.{key}": figures[key] for key in keys if figures.get(key)}
    return found


def play(lab_capture: Path, capture: Path, recording: Path) -> None:
    capture.mkdir()
    recording.parent.mkdir(parents=True, exist_ok=True)
    java("evlab.Runner", lab_capture / "events.jsonl", capture / "events.jsonl", recording)
    (capture / "jfr.json").write_text(java("evlab.Flight", recording))
    environment = json.loads((lab_capture / "environment.json").read_text())
    environment["compiler"] = call(JDK / "javac", "--version").strip()
    (capture / "environment.json").write_text(json.dumps(environment, indent=2) + "\n")


def keep(capture: Path, target: Path) -> None:
    if target.exists():
        if {entry.name for entry in target.iterdir()} != CAPTURE_FILES:
            raise Failed(f"{target} is not an earlier JVM capture; choose another --out", 2)
        target.rename(capture.with_name("earlier"))
    target.parent.mkdir(exist_ok=True)
    capture.rename(target)


def show(case: str, lab: Counts, jvm: Counts) -> bool:
    print(f"{case}: {'agree' if lab == jvm else 'DIFFER'}")
    width = max(map(len, lab | jvm))
    print(f"  {'':{width}}  {'lab':>13}  {'JVM':>13}")
    for path in lab | jvm:
        ours, theirs = lab.get(path, 0), jvm.get(path, 0)
        print(f"  {path:{width}}  {ours:>13}  {theirs:>13}{'  differs' if ours != theirs else ''}")
    return lab == jvm


def compare(options: argparse.Namespace, scratch: Path) -> int:
    flags = [f"--set={each}" for each in options.set]
    flags += [f"--{key}={value}" for key in ("case", "seed") if (value := getattr(options, key))]
    lab_out = scratch / "lab"
    printed = call(
        ROOT / "build/evlab", "run", "--json", "--out", lab_out, *flags, "--", options.scenario
    )
    (experiment,) = lab_out.iterdir()
    exit_code = 0
    for case in (json.loads(line)["case"] for line in printed.splitlines()):
        capture, target = scratch / case / "jvm", options.out / experiment.name / case
        capture.parent.mkdir(exist_ok=True)
        try:
            play(
                experiment / case,
                capture,
                ROOT / "evlab-out/recordings" / f"{experiment.name}-{case}.jfr",
            )
            keep(capture, target)
            exit_code = max(exit_code, not show(case, counts(experiment / case), counts(target)))
        except Failed as failure:
            print(f"{case}: {failure}", file=sys.stderr)
            exit_code = max(exit_code, failure.exit_code)
        shutil.rmtree(experiment / case)
    return exit_code


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tools/jvm/compare",
        epilog="Exits with 1 if a count differs, and with 2 if a case cannot be played.",
    )
    parser.add_argument("scenario")
    parser.add_argument("--case")
    parser.add_argument("--seed")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--out", type=Path, default=Path("evlab-out/jvm"), metavar="DIR")
    options = parser.parse_args()
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=options.out, prefix=".") as scratch:
            return compare(options, Path(scratch))
    except (Failed, OSError) as failure:
        print(failure, file=sys.stderr)
        return failure.exit_code if isinstance(failure, Failed) else 2


if __name__ == "__main__":
    sys.exit(main())
