"""Made-up files, after shapes seen in real ones, each of which has a right reading."""

import json
from pathlib import Path

import pytest
from importing import imported

from harness import MS, SECOND

FILES = Path(__file__).with_name("faults")


def read(lab, *names):
    def option(name):
        return "--spring" if name.endswith(".yml") else "--load" if ".log" in name else "--traces"

    return imported(lab, *(each for name in names for each in (option(name), FILES / name)))


def figures(lab, model, kind, **settings):
    options = (f"--set={name}={value}" for name, value in settings.items())
    return lab.summary(model, *options)["requests"][kind]


def rates(model):
    rate = model["load"][0]["rate"]
    return [each for _, each in rate["phases"]] if isinstance(rate, dict) else [rate]


def test_a_refused_call_keeps_its_errors(lab):
    model, _ = read(lab, "refused.json")
    assert figures(lab, model, "a", duration="1000s")["error_rate"] == pytest.approx(0.1, abs=0.015)


def test_a_route_that_always_fails_does_so_slowly(lab):
    shown = figures(lab, read(lab, "all-fail.json")[0], "a")
    assert (shown["error_rate"], shown["response_ns"]["p50"]) == (1, 5001 * MS)


@pytest.mark.parametrize(
    ("names", "kind", "ms"),
    [
        (["two-servers.json", "twenty.yml", "front.yml"], "f", 104),
        (["nested-server.json", "twenty.yml"], "a", 100),
    ],
)
def test_servers_under_one_span_take_one_thread_at_a_time(lab, names, kind, ms):
    model, _ = read(lab, *names)
    assert figures(lab, model, kind)["response_ns"]["p50"] == pytest.approx(ms * MS, rel=0.01)
    assert lab.summary(model, "--set", "load=30")["status"] == "quiescent"


@pytest.mark.parametrize(
    ("names", "rate"),
    [
        (["orphan-client.json"], 10),
        (["zero-parent.json"], 1),
        (["tempo-v2.json"], 1),
        (["sampled.json", "sampled.yml"], 100),
        (["sampled-jaeger.json"], 100),
        (["orphan-client.json", "sampled.yml"], 100),
        (["five-exports.jsonl.gz", "four.yml"], 20),
    ],
)
def test_the_rate(lab, names, rate):
    assert rates(read(lab, *names)[0]) == pytest.approx([rate], rel=0.05)


@pytest.mark.parametrize(
    ("names", "peak"),
    [
        (["peak.jsonl.gz"], 60),
        (["calm.jsonl.gz", "spike.log.gz"], 400),
        (["calm.jsonl.gz", "daily-burst.log.gz"], 300),
    ],
)
@pytest.mark.thorough
def test_what_is_cut_keeps_its_peak(lab, names, peak):
    model, _ = read(lab, *names, "four.yml")
    assert max(rates(model)) == pytest.approx(peak, rel=0.1)
    assert min(rates(model)) < 2.5


def test_a_connection_is_held_across_a_remote_call(lab):
    model, _ = read(lab, "connection-span.jsonl.gz", "four.yml")
    [held] = model["tasks"]["connection"]
    assert (held["hold"], held["do"][-1]) == ("hikari", {"call": "charge"})


def test_a_read_timeout_is_the_calls(lab):
    model, _ = read(lab, "call.json", "client-timeout.yml")
    assert model["params"]["read_timeout"] == "500ms"
    assert figures(lab, model, "a", read_timeout="50ms")["error_rate"] == 1


def test_one_consumer_takes_one_message_at_a_time(lab):
    model, _ = read(lab, "consumer.json", "consumer.yml")
    # 20 a second for 60 s, at 80 ms each, are 96 s of work.
    assert figures(lab, model, "orders-process", load=2)["response_ns"]["max"] > 25 * SECOND


@pytest.mark.parametrize(
    ("name", "param", "value"),
    [
        ("other-pool.yml", "connections", 50),
        ("reactive.yml", "threads", None),
        ("default-profile.yml", "threads", 50),
        ("maven-token.yml", "threads", 50),
        ("underscore.yml", "connection_timeout", "30s"),
    ],
)
def test_a_setting(lab, name, param, value):
    assert read(lab, name)[0]["params"].get(param) == value


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["other-pool.yml"], "spring.datasource.dynamic.hikari.maxPoolSize"),
        (["calm.jsonl.gz", "four.yml"], "a tenth of the requests by default"),
        (["calm.jsonl.gz"], "Nothing in this model can queue"),
        (["client-timeout.yml", "calm.jsonl.gz"], "the read timeout"),
    ],
)
def test_it_is_said(lab, names, words):
    assert words in read(lab, *names)[1]


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["users.json", "users.log"], "users-export"),
        (["context.json", "context.log", "context.yml"], "a"),
    ],
)
def test_a_line_of_the_log_goes_to_its_route(lab, names, kind):
    model, _ = read(lab, *names)
    assert [each["task"] for each in model["load"]] == [kind]
    assert "PLACEHOLDER" not in json.dumps(model)


def test_a_span_of_another_service_is_a_call(lab):
    assert read(lab, "no-kind.json")[0]["tasks"]["a"][-1] == {"call": "back-Lookup", "on": "back"}


def test_a_no_break_space_is_a_space(lab):
    path = lab.write("spring:\n  application:\n    name:\u00a0shop\n", "a.yml")
    assert list(imported(lab, "--spring", path)[0]["services"]) == ["shop"]


def test_an_empty_file_of_settings_is_said(lab):
    assert "holds no setting" in imported(lab, "--spring", lab.write("", "a.yml"))[1]
