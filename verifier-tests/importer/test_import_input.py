"""Files as people save them, files that are wrong, and what must not be copied."""

import contextlib
import gzip
import io
import json
import os
import random
import re
import sys
from pathlib import Path

import pytest
from importing import ISTIO, MANIFESTS, SHOP, imported, zipkin

from harness import MS, ROOT

sys.path.append(str(ROOT / "tools" / "importer"))
from evlab_import import cli

CSV = "time,path\n" + "".join(f"{index / 2},/a\n" for index in range(40))
YAML = "server:\n  tomcat:\n    threads:\n      max: 7\n"
BREAKER = """
resilience4j.circuitbreaker:
  configs.default.sliding-window-size: 30
  instances.pay: {failureRateThreshold: 25, ringBufferSizeInClosedState: 5}
"""


def request(trace, path="/a", **tags):
    begin = trace * 100 * MS
    tags |= {"http_method": "GET", "http_path": path}
    return zipkin(trace, trace, None, "SERVER", "get", begin, begin + 5 * MS, **tags)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CSV.replace("\n", "\r\n\r\n"),
        CSV.replace(",", ";"),
        "Requests of Monday\n\n" + CSV.replace("time,path", "Time,PATH"),
        "path,time\n" + "".join(f"/a,2026-03-01T10:00:{index / 2:04.1f}Z\n" for index in range(40)),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_scenario(lab, saved):
    clean, _ = imported(lab, "--load", lab.write(CSV, "clean.csv"))
    assert imported(lab, "--load", lab.write(saved, "saved.csv"))[0] == clean
    assert clean["load"][0]["rate"] == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.yml", "\ufeff" + YAML.replace("\n", "\r\n"), []),
        ("a.yml", "server.tomcat.threads.max: ${THREADS:7}", []),
        ("a.properties", "# pool\nserver.tomcat.threads.max = 7\n", []),
        (
            "a.yml",
            "server.tomcat.threads.max: 9\n---\nspring.config.activate.on-profile: p\n" + YAML,
            ["--profile", "p"],
        ),
    ],
)
def test_springs_spellings_of_one_setting(lab, name, text, options):
    assert imported(lab, "--spring", lab.write(text, name), *options)[0]["params"]["threads"] == 7


def test_a_breaker_inherits_and_an_ignored_key_is_named(lab):
    model, report = imported(lab, "--spring", lab.write(BREAKER, "a.yml"))
    assert {30, 0.25} <= set(model["params"].values())
    assert "ringbuffersizeinclosedstate" in report.lower().replace("-", "")
    assert lab.evlab("run", lab.write(model), "--verify").returncode == 0


def test_nothing_but_names_and_figures_is_copied(lab):
    query = {
        "db_system": "postgresql",
        "db_statement": "SELECT hunter2 FROM t",
        "net_peer_ip": "10.9.8.7",
    }
    spans = [request(index, f"/users/{918273 + index}?token=hunter2") for index in range(20)]
    spans.append(zipkin(0, 99, 0, "CLIENT", "SELECT hunter2 FROM t", MS, 2 * MS, **query))
    settings = "spring.datasource: {password: hunter2, url: 'jdbc:postgresql://10.9.8.7/x'}"
    model, report = imported(
        lab, "--traces", lab.write(spans, "t.json"), "--spring", lab.write(settings, "a.yml")
    )
    assert len(model["load"]) == 1
    assert [
        secret for secret in ("hunter2", "10.9.8.7", "9182") if secret in json.dumps(model) + report
    ] == []


def test_a_broken_line_is_counted(lab):
    lines = gzip.decompress((SHOP / "calm.otlp.jsonl.gz").read_bytes()).decode().splitlines()
    lines[1] = lines[1][:50]
    model, report = imported(lab, "--traces", lab.write("\n".join(lines), "t.jsonl"))
    assert "buy" in model["tasks"]
    assert "broken" in report


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--traces", YAML),
        ("--traces", ""),
        ("--load", "[1, 2]"),
        ("--spring", CSV),
        ("--spring", BOMB),
    ],
)
def test_a_wrong_file_is_refused_by_name(lab, option, text):
    done = lab.evlab("import", option, lab.write(text, "wrong.yml"), "-o", "out.json")
    assert (done.returncode, "wrong.yml" in done.stderr) == (2, True), done.stderr
    assert not (lab.folder / "out.json").exists()


def mangled(data, chance):
    data = bytearray(data)
    words = [
        b"null",
        b"[]",
        b"{}",
        b'""',
        b"-1",
        b"1e999",
        b"9" * 30,
        b"\n",
        b"\xff",
        b"${a}",
        b"0",
        b"",
    ]
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data))
        # Replacing a whole value gets past the parser more often than replacing a byte.
        begin = data.find(b": ", at) + 2
        ends = [end for mark in (b",", b"}", b"\n") if (end := data.find(mark, begin)) > 0]
        whole = begin > 1 and ends and chance.random() < 0.8
        data[begin if whole else at : min(ends) if whole else at + 1] = chance.choice(words)
    return data


def seeds_of_the_fuzzer():
    otlp = json.loads(gzip.decompress((SHOP / "calm.otlp.jsonl.gz").read_bytes()).splitlines()[0])
    for resource in otlp["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            del scope["spans"][8:]
    return [
        ("--traces", json.dumps(otlp).encode()),
        ("--traces", json.dumps([request(index) for index in range(4)]).encode()),
        ("--spring", (SHOP / "application.yml").read_bytes() + BREAKER.encode()),
        ("--load", CSV.encode()),
        ("--kubernetes", MANIFESTS.encode()),
        ("--settings", (SHOP.parent / "storefront" / "settings.yml").read_bytes()),
        ("--load", (SHOP / "calm.access.log").read_bytes()[:800]),
    ]


def further_seeds():
    django, faults = SHOP.with_name("django"), Path(__file__).with_name("faults")
    series = [{"metric": {"le": le}, "values": [[0, "1"], [15, "2.5"]]} for le in ("0.1", "+Inf")]
    return [
        *(("--load", each.read_bytes()[:2000]) for each in sorted(faults.glob("*.log"))),
        *(("--kubernetes", each.read_bytes()) for each in sorted(faults.glob("*.yaml"))),
        ("--kubernetes", ISTIO.encode()),
        ("--load", gzip.decompress((django / "k6.csv.gz").read_bytes())[:4000]),
        ("--metrics", json.dumps({"data": {"result": series}}).encode()),
        (
            f"--metrics={django / 'calm.end.prom.gz'} --metrics",
            gzip.decompress((django / "calm.start.prom.gz").read_bytes()),
        ),
    ]


def test_mangled_files_never_crash_it(tmp_path):
    """EVLAB_IMPORT_FUZZ sets how many."""
    chance, path = random.Random(1), tmp_path / "input.yml"
    seeds = seeds_of_the_fuzzer() + further_seeds()
    for _ in range(int(os.environ.get("EVLAB_IMPORT_FUZZ", "300"))):
        option, data = chance.choice(seeds)
        path.write_bytes(mangled(data, chance))
        with (
            contextlib.redirect_stderr(io.StringIO()) as report,
            contextlib.redirect_stdout(io.StringIO()),
        ):
            code = cli.main([*option.split(), str(path)])
        assert code in (0, 2), report.getvalue()


def test_an_otlp_kind_may_be_a_number_in_quotes(lab):
    text = gzip.decompress((SHOP / "calm.otlp.jsonl.gz").read_bytes()).decode()
    quoted = re.sub(r'"kind": ?(\d)', r'"kind":"\1"', text)
    assert quoted != text
    models = [imported(lab, "--traces", lab.write(each, "t.jsonl"))[0] for each in (text, quoted)]
    assert models[0] == models[1]


def test_a_number_too_large_for_any_parser_is_no_crash(lab):
    done = lab.evlab(
        "import", "--traces", lab.write('[{"duration": 1e' + "9" * 30 + "}]", "t.json")
    )
    assert (done.returncode, "t.json" in done.stderr) == (2, True), done.stderr


def test_a_large_file_is_read_whole_by_several_processes(lab):
    lines = [json.dumps(request(index, padding="x" * 500)) for index in range(6000)]
    lines[3000] = lines[3000][:50]
    model, report = imported(lab, "--traces", lab.write("\n".join(lines), "t.jsonl"))
    assert "5,999 spans" in report
    assert "broken lines: 1" in report
    assert model["load"][0]["rate"] == 10


def test_a_file_that_breaks_off_keeps_what_came_before(lab):
    chance = random.Random(1)
    spans = (request(index, padding=chance.randbytes(500).hex()) for index in range(6000))
    whole = gzip.compress("\n".join(map(json.dumps, spans)).encode(), 1)
    (lab.folder / "t.gz").write_bytes(whole[: len(whole) * 3 // 4])
    _, report = imported(lab, "--traces", "t.gz")
    count = int(re.search(r"([\d,]+) spans", report)[1].replace(",", ""))
    assert count == pytest.approx(4500, rel=0.01)
    assert "breaks off" in report
