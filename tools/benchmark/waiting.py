"""What users wait for: the lab against its last release, a fleet's studies, and an import."""

import gzip
import json
import shutil
import subprocess
import sys
from typing import Any

from timing import MILLION, PARSE_EACH_LINE, ROOT, SCENARIOS, Bench, Command, row, table

LAST_RELEASE = "c5cc23c"


def release(bench: Bench) -> None:
    source, archive = bench.scratch / "release", bench.scratch / "release.tar"
    subprocess.run(["git", "-C", ROOT, "archive", "-o", archive, LAST_RELEASE], check=True)
    shutil.unpack_archive(archive, source)
    for command in (["meson", "setup", "build"], ["ninja", "-C", "build"]):
        subprocess.run(command, cwd=source, check=True, stdout=subprocess.DEVNULL)
    now = bench.unlogged(SCENARIOS / "mm1.json")
    # Each run is short, so take many.
    then: Command = [source / "build/evlab", "run", source / "scenarios/mm1.json", "--no-log"]
    costs = bench.best(*[then, now] * 10)
    before, after = min(costs[::2]).seconds, min(costs[1::2]).seconds
    table("A million M/M/1 requests, unlogged", "Seconds", f"Against {LAST_RELEASE}")
    row(LAST_RELEASE, f"{before:.3f}", "1.00x")
    row("This checkout", f"{after:.3f}", f"{after / before:.2f}x")


def fleet(bench: Bench) -> None:
    one, four = SCENARIOS / "templates/fleet.json", bench.scratch / "four.json"
    cases = {f"bulkhead-{size}": {"set": {"bulkhead": size}} for size in (4, 5, 6, 7)}
    four.write_text(json.dumps(json.loads(one.read_text()) | {"cases": cases}))
    evlab = bench.build / "evlab"
    studies: dict[str, Command] = {
        "One verified run": [*bench.logged(one), "--verify"],
        "`check`, four cases and 20 seeds": [evlab, "check", four, "--out", bench.out],
        "`chaos`": [evlab, "chaos", one, "--out", bench.out],
        "`find`, 20 seeds": [
            evlab,
            "find",
            one,
            "--max",
            "bulkhead=1..12",
            "--seeds",
            "20",
            "--out",
            bench.out,
        ],
    }
    costs = bench.best(*studies.values())
    table("The fleet template", "Seconds", "Against one verified run")
    for name, cost in zip(studies, costs, strict=True):
        row(name, f"{cost.seconds:.1f}", f"{cost.seconds / costs[0].seconds:.1f}x")
    sweep: Command = [evlab, "sweep", one, "--vary", "pods=6", "--seeds"]
    sixty = bench.unlogged(one, "--set", "pods=60")
    pairs: dict[str, tuple[Command, Command]] = {
        "Replicas": (bench.unlogged(one), sixty),
        "Requests": (sixty, [*sixty, "--set", "rate=600"]),
        "Seeds": ([*sweep, "20"], [*sweep, "200"]),
    }
    table("Ten times the", "Unlogged time")
    for name, pair in pairs.items():
        small, large = bench.best(*pair)
        row(name, f"{large.seconds / small.seconds:.1f}x")


def _spans(documents: list[Any]) -> list[Any]:
    resources = (each for document in documents for each in document["resourceSpans"])
    return [span for each in resources for scope in each["scopeSpans"] for span in scope["spans"]]


def imports(bench: Bench) -> None:
    """The shop's calm half minute, over and over."""
    with gzip.open(SCENARIOS / "shop/calm.otlp.jsonl.gz") as lines:
        documents = [json.loads(line) for line in lines]
    spans, path = _spans(documents), bench.scratch / "spans.jsonl"
    copies = -(-MILLION // bench.shrink // len(spans))
    with path.open("w") as file:
        for copy in range(copies):
            for span in spans:
                span["traceId"] = f"{copy:08x}{span['traceId'][8:]}"
                for key in ("startTimeUnixNano", "endTimeUnixNano"):
                    span[key] = str(int(span[key]) + 22 * 10**9)
            file.writelines(json.dumps(each) + "\n" for each in documents)
    imported, parsed = bench.best(
        [bench.build / "evlab", "import", "--traces", path],
        [sys.executable, "-c", PARSE_EACH_LINE, path],
    )
    table("Spans", "`import`, seconds", "Against `json.loads`", "Memory")
    ratio = imported.seconds / parsed.seconds
    row(
        f"{copies * len(spans):,}",
        f"{imported.seconds:.1f}",
        f"{ratio:.1f}x",
        f"{imported.mebibytes:.0f} MiB",
    )
