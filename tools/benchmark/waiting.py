"""What users wait for: a fleet's studies, and an import."""

import gzip
import json
import sys
from typing import Any

from timing import HERE, MILLION, PARSE_EACH_LINE, ROOT, SCENARIOS, Bench, Command, row, table

_READ_A_LOG = """
import gc, sys
gc.disable()
sys.path.insert(0, sys.argv[1])
from evlab_import.notes import Notes
from evlab_import.reading.logs import read_log
read_log(sys.argv[2], Notes()).arrivals()
"""


def fleet(bench: Bench) -> None:
    one, four = SCENARIOS / "templates/fleet.json", bench.scratch / "four.json"
    cases = {f"bulkhead-{size}": {"set": {"bulkhead": size}} for size in (4, 5, 6, 7)}
    four.write_text(json.dumps(json.loads(one.read_text()) | {"cases": cases}))
    evlab = bench.build / "evlab"
    studies: dict[str, Command] = {
        "One verified run": [*bench.logged(one), "--verify"],
        "`check`, four cases and 20 seeds": [evlab, "check", four, "--out", bench.out],
        "`chaos`": [evlab, "chaos", one, "--out", bench.out],
        "`why`": [evlab, "why", one, "--out", bench.out],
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


def large_fleet(bench: Bench) -> None:
    """A minute of its load fits the default limits, and the 100 s that chaos needs do not."""
    evlab, path = bench.build / "evlab", HERE / "large_fleet.json"
    load = ["--set", f"duration={60 // bench.shrink + 1}s"] if bench.shrink > 1 else []
    studies: dict[str, Command] = {
        "`run --no-log`": bench.unlogged(path, *load),
        "`check --no-verify`, 20 seeds": [evlab, "check", path, *load, "--no-verify"],
    }
    costs = bench.best(*studies.values())
    costs.append(bench.once([evlab, "chaos", path, "--out", bench.out], allowed=(4,)))
    table("200 replicas at 20,000 a second", "Seconds", "Against one run", "Memory")
    for name, cost in zip([*studies, "`chaos`, until it says what to raise"], costs, strict=True):
        ratio = cost.seconds / costs[0].seconds
        row(name, f"{cost.seconds:.1f}", f"{ratio:.1f}x", f"{cost.mebibytes:.0f} MiB")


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


def fits(bench: Bench) -> None:
    """A minute of 100 requests a second, and a log of a million lines."""
    evlab, model, log = bench.build / "evlab", bench.scratch / "model.json", bench.scratch / "log"
    django = SCENARIOS / "django"
    traced: Command = [
        "--traces",
        django / "calm.otlp.jsonl.gz",
        "--settings",
        django / "settings.yml",
    ]
    bench.once([evlab, "import", *traced, "-o", model, "--force"])
    run, fit = bench.best(
        bench.unlogged(model, "--set=load=5"),
        [evlab, "fit", model, "--measured", django / "k6.csv.gz", "--vary=web_cost=0.2..5"],
    )
    lines, copies = (
        gzip.decompress((django / "spike.access.log.gz").read_bytes()).decode(),
        MILLION // bench.shrink // 4212 + 1,
    )
    with log.open("w") as file, (bench.scratch / "json").open("w") as plain:
        for copy in range(copies):
            file.write(
                lines.replace(":08:1", f":{copy // 6 % 24:02}:{copy % 6}").replace(
                    "31/Dec", f"{copy // 144 + 1:02}/Dec"
                )
            )
            for words in map(str.split, lines.splitlines()):
                record = {
                    "time": words[3],
                    "method": words[5],
                    "path": words[6],
                    "status": words[8],
                    "took": words[12],
                }
                plain.write(json.dumps(record) + "\n")
    read, parsed = bench.best(
        [sys.executable, "-c", _READ_A_LOG, ROOT / "tools/importer", log],
        [sys.executable, "-c", PARSE_EACH_LINE, bench.scratch / "json"],
    )
    table("Measurements", "Seconds", "Ratio", "Memory")
    row(
        "`fit` of one param, against an unlogged run",
        f"{fit.seconds:.1f}",
        f"{fit.seconds / run.seconds:.0f}x",
        f"{fit.mebibytes:.0f} MiB",
    )
    row(
        f"{copies * 4212:,} lines of a log, against `json.loads`",
        f"{read.seconds:.1f}",
        f"{read.seconds / parsed.seconds:.1f}x",
        f"{read.mebibytes:.0f} MiB",
    )
