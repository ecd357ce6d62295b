"""Arrivals: the right columns, the right units, and their shape over time."""

from datetime import datetime, timedelta

import pytest
from importing import imported

# Two a second for two minutes, across midnight.
MOMENTS = [datetime(2026, 3, 14, 23, 59) + timedelta(seconds=n / 2) for n in range(240)]


def table(heading, row):
    return (
        heading
        + "\n"
        + "".join(row.format(t=t, n=n, ms=n * 500) + "\n" for n, t in enumerate(MOMENTS))
    )


def access_log(seconds):
    moments = (MOMENTS[0] + timedelta(seconds=second) for second in seconds)
    return "".join(f'::1 - - [{t:%d/%b/%Y:%T} +0000] "GET /a HTTP/1.1" 200 5\n' for t in moments)


def load_of(lab, text):
    model, report = imported(lab, "--load", lab.write(text, "load.csv"))
    return model["load"], model["params"]["duration"], report


TABLES = {
    "date apart": table("Date,Time,Path", "{t:%F},{t:%T},/a"),
    "response time": table("response_time,timestamp,path", "0.{n},{t:%FT%T},/a"),
    "request id": table("time,request_id,request_method,url", "{t:%FT%T},r{n},GET,/a"),
    "referer": table("time,referer_url,target", "{t:%FT%T},https://example.com/b,/a"),
    "compact": table("time,path", "{t:%Y%m%d%H%M%S},/a"),
    "milliseconds": table("time_ms,path", "{ms},/a"),
    "time of day": table("time,path", "{t:%T},/a"),
    "apache": table("time,request", "[{t:%d/%b/%Y:%T} +0000],GET /a HTTP/1.1"),
    "kibana": table("@timestamp,url.path", '"{t:%b %d, %Y @ %T}.000",/a'),
    "zone by name": table("time,path", "{t:%F %T} CET,/a"),
    "title": table("Requests over time, by path\ntime,path", "{t:%FT%T},/a"),
    "title with a year": table("Export 2026; all paths\nTime;Path", "{t:%FT%T};/a"),
    "counts": "time,path,count\n" + "".join(f"{n * 10},/a,20\n" for n in range(12)),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_spelling_of_one_load(lab, name):
    load, duration, report = load_of(lab, TABLES[name])
    assert ([(each["task"], each["rate"]) for each in load], duration) == ([("a", 2)], "120s")
    assert "240 arrivals in 120 s, from the columns" in report
    assert "Warning:" not in report


def test_whole_minutes_are_no_bursts(lab):
    text = "time,path\n" + "".join(f"2026-03-14 10:0{n // 120},/a\n" for n in range(480))
    assert load_of(lab, text)[0][0]["rate"] == 2


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (table("time,path", "46095.41{n:03},/a").encode(), "count of days"),
        (TABLES["compact"].encode("utf-16"), "UTF-16"),
        (b"time,path\n01/02/2026 10:00,/a\n02/02/2026 10:00,/a\n", "day first"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(lab, saved, cause):
    (lab.folder / "load.csv").write_bytes(saved)
    done = lab.evlab("import", "--load", "load.csv")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


@pytest.mark.thorough
def test_a_short_peak_in_a_long_day_keeps_its_height(lab):
    peak = [50_003 + n // 50 for n in range(1000)]
    (source,), _, _ = load_of(lab, access_log(sorted([*range(0, 86_400, 4), *peak])))
    assert max(rate for _, rate in source["rate"]["phases"]) == pytest.approx(50, rel=0.02)


def test_a_stray_old_line_does_not_stretch_the_load(lab):
    load, duration, report = load_of(lab, access_log([-(10**7), *sorted([*range(100)] * 3)]))
    assert (load[0]["rate"], duration) == (pytest.approx(3, rel=0.01), "101s")
    assert "in which nothing came" in report
