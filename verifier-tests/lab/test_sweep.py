"""`evlab sweep`."""

import csv
import re
import shlex

import pytest

from harness import SCENARIOS, executor, run_program, scenario

QUOTES = SCENARIOS / "quote-service.json"
LOSSY = scenario(
    {"job": [{"sleep": {"exp": "$work"}}]},
    [{"task": "job", "on": "pool", "rate": 100, "count": 200}],
    {"pool": executor("$threads", queue=2, on_full="$policy")},
    params={"threads": 1, "work": "20ms", "policy": "abort"},
    expect={"tasks.job.rejected": 0},
)
GRID = ["--vary", "threads=1..3", "--vary", "work=10ms..30ms:10ms", "--seeds", "4"]


def rows(lab, content, *options):
    done = lab.evlab("sweep", lab.write(content), *options, "--csv", "rows.csv")
    assert done.returncode == 0, done.stderr
    with open(lab.folder / "rows.csv", newline="") as file:
        return list(csv.DictReader(file)), done.stdout


def test_it_finds_the_quote_services_boundary(lab):
    found, text = rows(lab, QUOTES, "--vary", "baskets=30..50")
    assert [int(row["baskets"]) for row in found if row["status"] == "stuck"] == list(range(40, 51))
    assert re.search(r"stuck at baskets=40 .*not seen in 1 seed at baskets=39", text)
    assert "unverified" in text
    assert not (lab.folder / "evlab-out").exists()


def test_it_finds_the_two_connection_boundary(lab):
    path = SCENARIOS / "incidents" / "two-connections.json"
    found, _ = rows(lab, path, "--case", "pool-50", "--vary", "connections=45..55")
    assert min(int(row["connections"]) for row in found if row["status"] == "quiescent") == 51


def test_a_row_is_the_run_that_its_settings_give(lab):
    found, _ = rows(lab, LOSSY, *GRID, "--vary", "policy=abort,discard")
    assert len(found) == 3 * 3 * 2 * 4
    for row in found[::7]:
        settings = [f"--set={name}={row[name]}" for name in ("threads", "work", "policy")]
        summary = lab.summary(LOSSY, *settings, "--seed", row["seed"])
        assert int(row["tasks.job.rejected"]) == summary["tasks"]["job"]["rejected"]
        assert int(row["tasks.job.latency_ns.p99"]) == summary["tasks"]["job"]["latency_ns"]["p99"]


def test_the_printed_command_captures_a_row(lab):
    _, text = rows(lab, LOSSY, *GRID)
    done = lab.evlab(*shlex.split(text.splitlines()[-1])[1:])
    assert done.stdout.startswith("valid")


def test_rows_are_the_same_for_any_number_of_jobs(lab):
    assert rows(lab, LOSSY, *GRID, "--jobs", "1") == rows(lab, LOSSY, *GRID, "--jobs", "7")


def test_shards_merged_by_gnu_parallel_equal_the_whole(lab):
    sweep = [lab.build / "evlab", "sweep", lab.write(LOSSY), *GRID, "--csv", "-"]
    shards = run_program(
        "parallel", "--keep-order", "--quote", *sweep, "--shard", "{}/5", ":::", *"12345"
    )
    merged = run_program("awk", "NR == 1 { head = $0; print } $0 != head", input=shards.stdout)
    assert merged.stdout == run_program(*sweep).stdout
    assert merged.stdout.count("\n") == 1 + 36


@pytest.mark.parametrize("verify", [[], ["--verify"]])
def test_the_headline_gives_the_range_in_which_every_seed_holds(lab, verify):
    found, text = rows(lab, LOSSY, "--vary", "threads=2..14:2", "--seeds", "3", *verify)
    lossy = {int(row["threads"]) for row in found if row["requests.job.causes.rejected"] != "0"}
    assert text.splitlines()[0].endswith(f"at threads={max(lossy) + 2} to 14")
    assert ("unverified" in text.splitlines()[0]) == (not verify)


def test_the_csv_has_the_summarys_figures_but_for_the_slots(lab):
    names = list(rows(lab, LOSSY)[0][0])
    assert names[:2] == ["seed", "status"]
    assert {"tasks.job.submitted", "requests.job.error_rate", "snapshots.end.pool.queued"} < {
        *names
    }
    assert not [name for name in names if "slots" in name]


@pytest.mark.parametrize("verify", [[], ["--verify"]])
@pytest.mark.parametrize("timeout", ["forever", "1h"])
def test_it_never_recommends_a_row_that_is_stuck_or_stalled(lab, verify, timeout):
    content = scenario(
        {
            "a": [{"sleep": "1ms"}, {"call": "b", "on": "p", "timeout": timeout}],
            "b": [],
            "tick": [],
        },
        [{"task": "a", "on": "p", "count": 2}, {"task": "tick", "every": "100ms"}],
        {"p": executor("$threads")},
        params={"threads": 1},
        until="1s",
        expect={"requests.tick.error_rate": 0},
    )
    _, text = rows(lab, content, "--vary", "threads=1..4", *verify)
    assert text.splitlines()[0].endswith("at threads=3 and 4")


def test_a_shard_says_that_it_is_one_and_concludes_nothing(lab):
    _, text = rows(
        lab, LOSSY, "--vary", "threads=1,200", "--seeds", "3", "--shard", "2/3", "--verify"
    )
    assert text.startswith("Shard 2 of 3: 2 of the sweep's 6 runs")
    assert not re.search("Boundary|meets expect|not seen", text)


def test_children_that_lose_a_race_are_no_failure(lab):
    tasks = {
        "a": [{"fork": "b", "count": "$copies"}, {"join": "any"}],
        "b": [{"sleep": {"exp": "1ms"}}],
    }
    content = scenario(tasks, [{"task": "a", "count": 500}], params={"copies": 1})
    _, text = rows(lab, content, "--vary", "copies=1,2")
    assert text.startswith("In 1 seed, requests failed at 0 of 2 settings.")
    assert "p99 is lowest at copies=2" in text


def test_verify_names_the_missed_expectation_and_a_run_that_misses_it(lab):
    content = {**LOSSY, "expect": {"tasks.job.completed": {"max": 199}}}
    _, text = rows(lab, content, "--vary", "threads=1,200", "--verify")
    assert re.search(r"^200 +0/1 +tasks\.job\.completed +200$", text, re.MULTILINE)
    assert re.search(r"^1 +1/1 +- ", text, re.MULTILINE)
    assert "threads=200" in text.splitlines()[-1]


def test_a_grid_is_one_table_with_the_best_first_and_the_figures_that_expect_names(lab):
    grid = ["--vary", "threads=1..12", "--vary", "work=10ms..30ms:10ms", "--seeds", "3"]
    lines = rows(lab, LOSSY, *grid)[1].splitlines()
    table = [line.split() for line in lines if re.match(r"\d+ +\d+ms", line)]
    passes = [row[2] for row in table]
    assert len(table) == 36
    assert len(lines) < 46
    assert passes == sorted(passes, reverse=True)
    assert [row[-1] == "0" for row in table] == [each == "3/3" for each in passes]


def test_values_with_no_order_have_no_boundary(lab):
    content = {key: value for key, value in LOSSY.items() if key != "expect"}
    assert "oundary" not in rows(lab, content, "--vary", "policy=abort,block")[1]


def test_verify_adds_the_faults_to_each_row(lab):
    found, _ = rows(lab, QUOTES, "--vary", "baskets=39,40", "--verify")
    assert [row["faults"] for row in found] == ["", "deadlock"]


def test_what_no_seed_showed_comes_with_its_exact_bound(lab):
    _, text = rows(lab, scenario({"a": []}), "--seeds", "20")
    assert f"0/20 [0%, {100 * (1 - 0.025 ** (1 / 20)):.3g}%]" in text


def test_a_cell_that_looks_like_a_formula_stays_text(lab):
    content = scenario({"a": []}, params={"note": ""})
    found, _ = rows(lab, content, "--vary", 'note=["=1+1", "a,\\"b"]')
    assert [row["note"] for row in found] == ["'=1+1", 'a,"b']


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--vary", "thread=1..2"], 'did you mean "threads"'),
        (["--vary", "threads=3..1"], "--vary"),
        (["--vary", "threads=1..2:0"], "--vary"),
        (["--vary", "work=1s..1.5s"], "default step"),
        (["--vary", "threads=0..2"], "threads"),
        (["--vary", "threads=1..999999999999"], "--vary"),
        (["--vary", "threads=1", "--vary", "threads=2"], "threads"),
        (["--vary", "threads=1", "--shard", "3/2"], "--shard"),
        (["--vary", "threads=1", "--show", "tasks.job.nonsense"], "nonsense"),
    ],
)
def test_a_bad_grid_is_refused_and_keeps_the_earlier_csv(lab, options, named):
    earlier = lab.write("earlier", "rows.csv")
    done = lab.evlab("sweep", lab.write(LOSSY), *options, "--csv", earlier)
    assert (done.returncode, named in done.stderr) == (2, True), done.stderr
    assert earlier.read_text() == "earlier"
