"""explain, trace and report, from the command line."""

import html.parser
import json
import re
import shutil
import subprocess
import sys

import pytest
from markup import MARKUP, foreign_log

from harness import ROOT, SCENARIOS, scenario

VIRTUAL = ROOT / "captures" / "virtual"
VIEWS = [
    ["explain", "--task", "0"],
    ["trace", "-o", "out.json"],
    ["report", "-o", "out.html"],
    ["report", "-o", "out.md"],
]


@pytest.fixture
def capture(lab):
    return shutil.copytree(VIRTUAL / "pool-rejection" / "abort", lab.folder / "abort")


def test_the_checker_never_imports_the_views():
    code = (
        "import sys; from evlab_oracle.cli import main; main(['verify', sys.argv[1]]);"
        "sys.exit(any('views' in name or 'jinja' in name for name in sys.modules))"
    )
    command = [sys.executable, "-c", code, VIRTUAL / "bulkhead" / "queue"]
    assert subprocess.run(command, cwd=ROOT / "oracle").returncode == 0


@pytest.mark.parametrize("view", VIEWS)
def test_invalid_evidence_is_refused(lab, capture, view):
    summary = capture / "summary.json"
    summary.write_text(summary.read_text().replace('"completed": 5', '"completed": 6'))
    done = lab.oracle(*view, capture)
    assert (done.returncode, done.stdout) == (1, "")
    assert "claim.summary" in done.stderr
    assert not list(lab.folder.glob("out.*"))


@pytest.mark.parametrize("view", VIEWS)
def test_a_log_that_stops_early_is_shown_as_unknown(lab, capture, view):
    text = (capture / "events.jsonl").read_text()
    done = lab.oracle(*view, "-", input=text[: len(text) * 2 // 3])
    assert done.returncode == 4
    assert "unknown" in done.stderr
    assert done.stdout or list(lab.folder.glob("out.*"))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["explain", "abort", "--task", "18"], "0 to 17"),
        (["explain", "abort", "--at", "5"], "60ms"),
        (["explain", VIRTUAL / "bulkhead", "--task", "0"], "3 captures"),
        (["explain", "missing", "--task", "0"], "missing"),
        (["report", "abort", "-o", "out.pdf"], ".html or .md"),
        (["trace", "abort", "-o", "abort/summary.json"], "is evidence"),
    ],
)
def test_bad_usage_is_named(lab, capture, arguments, named):
    done = lab.oracle(*arguments)
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr
    assert lab.oracle("verify", capture).returncode == 0


def test_a_story_says_whom_the_task_waited_for(lab, capture):
    """Task 4 comes at 8 ms, behind 2 and 3, and gets a worker after two rounds of 60 ms."""
    text = lab.oracle("explain", capture, "--task", "4").stdout
    assert 'is queued on "pool" for 112 ms' in text
    assert "2 x job (#0, #1)" in text
    assert "2 tasks had been queued before it" in text


def test_a_dump_groups_like_tasks(lab):
    text = lab.oracle("explain", VIRTUAL / "quote-service" / "lunchtime", "--at", "500ms").stdout
    assert "40 active, 1,100 queued" in text
    assert re.search(r"40 x basket +waits in tasks.basket\[2\]", text)
    assert re.search(r'1,080 x line +is queued on "shared"', text)


def test_a_trace_has_threads_counters_and_flows(lab):
    lab.oracle("trace", VIRTUAL / "timeout-cancel" / "wait-only", "-o", "t.json")
    events = json.loads((lab.folder / "t.json").read_text())["traceEvents"]
    assert [e["dur"] for e in events if e.get("cat") == "task"] == [40_000, 240_000]
    assert [e["args"]["active"] for e in events if e["ph"] == "C" and e["name"] == "pool"] == [1, 0]
    assert [e["ph"] for e in events if e.get("cat") == "fork"] == ["s", "f"]


def test_markdown_gives_differences_figures_findings_and_command(lab):
    lab.oracle("report", VIRTUAL / "timeout-cancel", "-o", "r.md")
    text = (lab.folder / "r.md").read_text()
    assert "on_timeout | interrupt | interrupt | leave |" in text
    assert "| wasted work | 0 | 200 ms | 200 ms |" in text
    assert "wasted_work" in text
    assert "    evlab replay " in text


class TestMarkupStaysText:
    @pytest.fixture
    def log(self, lab):
        return lab.write(foreign_log(), "a <b> `c`.jsonl")

    def test_in_html(self, lab, log):
        assert lab.oracle("report", log, "-o", "r.html").returncode == 0
        tags = []
        parser = html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
        parser.feed((lab.folder / "r.html").read_text())
        assert [tag for tag, _ in tags if tag in ("script", "img")] == ["script"] * 3
        assert not [name for _, attributes in tags for name in attributes if name.startswith("on")]

    def test_in_markdown(self, lab, log):
        assert lab.oracle("report", log, "-o", "r.md").returncode == 0
        prose = [
            line for line in (lab.folder / "r.md").read_text().splitlines() if line[:4] != "    "
        ]
        unescaped = re.sub(r"\\.", "", "\n".join(prose))
        assert "bold" in unescaped
        assert not re.search(r"[<`\[\x1b]|\*bold|\|cell|^# |://", unescaped, re.M)

    @pytest.mark.parametrize(
        "view", [["verify"], ["explain", "--task", "7"], ["explain", "--at", "0"]]
    )
    def test_in_the_terminal(self, lab, log, view):
        text = lab.oracle(*view, log).stdout
        assert "bold" in text
        assert MARKUP not in text
        assert "\x1b" not in text


@pytest.mark.long
@pytest.mark.parametrize(
    "arguments",
    [
        (SCENARIOS / "incidents" / "storm-outlives-outage.json", "load-280"),
        (SCENARIOS / "mm1.json", "default", "--set", "count=170000"),
    ],
)
def test_a_million_events_give_a_page_under_5_mb(lab, arguments):
    path, case, *options = arguments
    capture = lab.capture(path, *options, case=case)
    assert json.loads((capture / "summary.json").read_text())["events"] >= 1_000_000
    assert lab.oracle("report", capture, "-o", "r.html").returncode == 0
    assert (lab.folder / "r.html").stat().st_size < 5_000_000


def test_before_stands_ahead_of_after_and_a_missed_time_has_its_unit(lab):
    content = scenario(
        {"a": [{"sleep": "$work"}]},
        [{"task": "a", "count": 1}],
        params={"work": "2s"},
        expect={"duration_ns": {"max": "1s"}},
        cases={"before": {}, "after": {"set": {"work": "1s"}}},
    )
    lab.evlab("run", lab.write(content))
    lab.oracle("report", "evlab-out", "-o", "out.md")
    page = (lab.folder / "out.md").read_text()
    assert "| Figures | before | after |" in page
    assert "duration_ns is 2 s (2,000,000,000 ns), expected at most 1s" in page


def test_markdown_makes_no_list_or_link_of_a_users_text(lab):
    lab.evlab("run", lab.write(scenario({"a": []}, about="1. first ops@example.org")))
    lab.oracle("report", "evlab-out", "-o", "out.md")
    assert "> 1\\. first ops@<!-- -->example.org" in (lab.folder / "out.md").read_text()


def test_a_studys_page_has_the_deadlock_that_its_case_expects(lab):
    options = "--case", "lunchtime", "--seeds", "1", "--html", "c.html"
    assert lab.evlab("check", SCENARIOS / "quote-service.json", *options).returncode == 0
    page = (lab.folder / "c.html").read_text()
    assert 'class="cycle"' in page
    assert "expectation failed" not in page
