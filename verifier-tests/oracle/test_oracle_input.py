"""The reader: harmless variants of a file, logs that stop early, and garbage."""

import json
import sys

import pytest
from forged_events import queue_one_too_long
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oracle_kit import burst, findings, jobs, record, rules, sleep, verify_bytes
from oracle_originals import full_pool
from test_oracle_observed import busy_program

from evlab_oracle.log.reader import LINE_LIMIT_BYTES
from evlab_oracle.terminal import render
from evlab_oracle.verify import verify
from harness import executor, semaphore, stealing

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def rewritten(text, **options):
    return "".join(json.dumps(json.loads(line), **options) + "\n" for line in text.splitlines())


VARIANTS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last newline": str.rstrip,
    "sorted keys": lambda text: rewritten(text, sort_keys=True),
    "compact": lambda text: rewritten(text, separators=(",", ":")),
    "spacious": lambda text: rewritten(text, separators=(" , ", "\t: ")).replace("\n", " \n "),
    "escapes": lambda text: text.replace("job", "j\\u006fb"),
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_variants_of_a_file_give_the_same_result(variant):
    # Long enough to fill several of the reader's blocks.
    capture = record(jobs([sleep(1)], 300, executor(2)))
    capture.header["scenario"]["expect"] = {"tasks.job.completed": 300, "status": "quiescent"}
    text = capture.text()
    plain, varied = verify_bytes(text.encode()), verify_bytes(variant(text).encode())
    assert varied.verdict == "valid"
    assert (varied.summary, varied.expectations) == (plain.summary, plain.expectations)


def test_cited_lines_count_blank_ones():
    text = queue_one_too_long().text()
    [plain] = verify_bytes(text.encode()).violations
    [spaced] = verify_bytes(text.replace("\n", "\n\n").encode()).violations
    assert spaced.lines == [2 * line - 1 for line in plain.lines]


def test_a_name_that_reads_like_a_boolean_is_fine():
    scenario = {"tasks": {"true": [], "false": []}, "load": [burst("true"), burst("false")]}
    assert record(scenario).verify().verdict == "valid"


def test_a_log_cut_anywhere_is_unknown():
    data = full_pool().text().encode().rstrip()
    for length in range(0, len(data), 7):
        assert verify_bytes(data[:length]).exit_code == 4, length


@pytest.mark.parametrize("cut_bytes", [0, 20])
def test_a_truncated_log_still_shows_its_findings(cut_bytes):
    scenario = jobs([{"call": "child", "on": "pool"}], pool=executor(1), tasks={"child": []})
    *lines, end = record(scenario).text().splitlines(keepends=True)
    result = verify_bytes(("".join(lines) + end[:cut_bytes]).encode())
    assert (result.verdict, result.exit_code) == ("unknown", 4)
    assert "deadlock" in findings(result)
    assert "fault: deadlock" in render(result)


def test_a_last_line_that_is_complete_but_flawed_is_not_a_cut():
    text = full_pool().text().rstrip()
    assert rules(verify_bytes(text.replace("\n", "\r").encode())) == ["form.line"]
    assert rules(verify_bytes(f'{text[:-1]}, "ev": "end"}}'.encode())) == ["form.line"]


def test_a_lie_before_the_cut_is_still_invalid():
    capture = queue_one_too_long()
    capture.events.pop()
    assert capture.verify().verdict == "invalid"


def test_a_watchdog_is_unknown_wherever_it_stops_the_run():
    for limit in range(1, 12):
        scenario = jobs([sleep(1)], 3, executor(1), limits={"events": limit})
        assert record(scenario).verify().exit_code == 4


def test_a_newer_format_is_unknown_whatever_follows():
    assert verify_bytes(b'{"format": 1000, "novelty": 1}\nnot JSON\n').exit_code == 4


def test_a_line_over_the_limit_is_refused():
    header = full_pool().text().splitlines(keepends=True)[0].encode()
    assert rules(verify_bytes(header + b" " * (LINE_LIMIT_BYTES + 1) + b"{}\n"))[0] == "form.line"


@pytest.mark.parametrize(
    "line", [b"[" * 100_000, b'{"seq": ' + b"9" * 5000 + b"}", b"\xff", b'{"t": NaN}', b"null"]
)
def test_hard_lines_are_refused(line):
    header = full_pool().text().splitlines(keepends=True)[0].encode()
    assert rules(verify_bytes(line + b"\n")) == ["form.line"]
    assert rules(verify_bytes(header + line + b"\n")) == ["form.line"]


def test_a_field_nested_about_as_deep_as_python_recurses_is_refused():
    text = full_pool().text()
    for depth in range(sys.getrecursionlimit() - 120, sys.getrecursionlimit()):
        nested = text.replace('"task": 0', f'"task": {"[" * depth}{"]" * depth}', 1)
        assert verify_bytes(nested.encode()).verdict == "invalid", depth


def test_tasks_nest_on_a_thread_deeper_than_python_recurses():
    steps = [{"split": 3000, "threshold": 1, "item": "1ns", "ratio": 0.9999}]
    assert record(jobs(steps, pool=stealing(1))).verify().verdict == "valid"


def test_a_view_gets_each_accepted_event_with_its_line(tmp_path):
    capture, seen = full_pool(), []
    verify(str(capture.write(tmp_path)), lambda line, event: seen.append((line, event)))
    assert seen == [(seq + 2, {"seq": seq, **each}) for seq, each in enumerate(capture.events)]


def test_a_view_gets_the_header_once_and_first(tmp_path):
    capture, seen = full_pool(), []
    verify(str(capture.write(tmp_path)), lambda line, _: seen.append(line), on_header=seen.append)
    assert seen == [capture.header, *range(2, len(capture.events) + 2)]


def rich_capture():
    attempt = [{"hold": "db", "timeout": "2ms", "do": [sleep(3), {"fail": 0.5}]}]
    backoff = {"base": "1ms", "jitter": {"scale": [0.5, 1.5]}}
    steps = [
        {"fork": "child", "on": "forks", "count": {"uniform": [1, 2]}, "as": "all"},
        {"retry": "again", "backoff": backoff, "budget": "tokens", "do": attempt},
        {"choose": [{"weight": {"cycle": [1, 2]}, "do": [{"snapshot": "mid"}]}]},
        {"join": "any", "of": "all", "timeout": {"phases": [["0s", "9ms"]]}},
    ]
    child = [{"split": 3, "threshold": 1, "item": "1ms"}, {"managed": [{"compute": "1ms"}]}]
    resources = {
        "db": semaphore(1),
        "forks": stealing(2),
        "tokens": {"type": "budget", "tokens": 1},
    }
    load = [burst("job", 2, on="pool", rate=500), burst("job", 2, clients=2, think="1ms")]
    top = {"windows": {"all": ["0s", "1s"]}, "expect": {"duration_ns": {"max": "1s"}}, "cores": 1}
    return record(jobs(steps, 1, executor(2), resources, {"child": child}, load=load, **top))


WORDS = ["forever", "0s", "unlimited", "pool", "db", "job", "end", "watchdog", "\x1b[2J", "\ud800"]
KEYS = ["ev", "task", "res", "child", "cycle", "phases", "exp", "min", "first", "base", "about"]
GARBAGE = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 5)
    | st.sampled_from([2**62, 2**63, 10**400, 0.5, 1e308, -1e308, *WORDS])
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2)
    ),
    max_leaves=4,
)


def places(value):
    """Every container within a value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def answers_cleanly(result):
    json.dumps(result.to_json())
    return result.exit_code in (0, 1, 3, 4) and all(
        map(str.isprintable, render(result).split("\n"))
    )


@pytest.mark.parametrize("part", ["header", "events", "files"])
@pytest.mark.parametrize("make", [rich_capture, busy_program])
@settings(seeded, max_examples=60)
@given(position=st.integers(0, 10**6), garbage=GARBAGE)
@pytest.mark.thorough
def test_garbage_in_any_place_gets_an_answer(make, part, position, garbage):
    capture = make()
    spots = list(places(getattr(capture, part)))
    if part == "events":
        spots = [spot for spot in spots if spot[0] is not capture.events]
    container, key = spots[position % len(spots)]
    container[key] = garbage
    assert answers_cleanly(capture.verify())


@settings(seeded, max_examples=100)
@given(position=st.integers(0, 10**6), dropped=st.integers(0, 9), noise=st.binary(max_size=9))
def test_garbled_bytes_get_an_answer(position, dropped, noise):
    data = full_pool().text().encode()
    position %= len(data)
    assert answers_cleanly(verify_bytes(data[:position] + noise + data[position + dropped :]))
