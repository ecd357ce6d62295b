"""What traces show is what the model does."""

import json
import random

import pytest
from importing import called, imported, served, traces

from harness import MS, SECOND


def model_of(lab, spans, settings=None):
    options = ["--spring", lab.write(settings, "a.yml")] if settings else []
    return imported(lab, "--traces", lab.write(spans, "t.json"), *options)


def response_ms(lab, model):
    times = lab.summary(model, "--set", "duration=2000s")["requests"]["a"]["response_ns"]
    return {name: ns / MS for name, ns in times.items()}


@pytest.mark.parametrize(("every", "tail"), [(3, "p95"), (15, "p95"), (30, "p99")])
def test_two_speeds_keep_their_median_mean_and_tail(lab, every, tail):
    chance = random.Random(every)
    times = [chance.uniform(0.98, 1.02) * (5 if n % every else 900) for n in range(1200)]
    shown = response_ms(lab, model_of(lab, traces(lambda n: [served(times[n])], 1200))[0])
    assert (shown["p50"], shown[tail]) == pytest.approx((5, 900), rel=0.05)
    assert shown["mean"] == pytest.approx(sum(times) / 1200, rel=0.12)


def test_a_cache_miss_keeps_its_own_time(lab):
    spans = traces(lambda n: [served(2)] if n % 4 else [served(100), called("/b", 0, 40)])
    shown = response_ms(lab, model_of(lab, spans)[0])
    assert (shown["p50"], shown["p95"], shown["mean"]) == pytest.approx((2, 100, 26.5), rel=0.05)


def test_a_call_that_outlasts_its_request_is_not_waited_for(lab):
    model, _ = model_of(lab, traces(lambda _: [served(50), called("/b", 45, 75)]))
    model["inject"].append({"task": "b", "slow": 10})
    assert response_ms(lab, model)["max"] == 50


def test_calls_in_lanes_are_owned_up_to(lab):
    lanes = [called("/b", 0, 20), called("/c", 20, 50), called("/d", 0, 30), called("/e", 30, 50)]
    model, report = model_of(lab, traces(lambda _: [served(50), *lanes]))
    assert response_ms(lab, model)["max"] == 50
    assert "some follow others" in report


def test_hosts_tell_calls_apart_and_are_not_copied(lab):
    def spans_of(n):
        pay = called("/v1", 0, 10, **{"server.address": f"pay-{n % 3}.corp.example.com"})
        mail = called("/v1", 10, 20, **{"peer.service": "mail.example.com"})
        return [served(30), pay, mail, called("https://kept.example.org/people/alice", 20, 30)]

    model, report = model_of(lab, traces(spans_of))
    assert set(model["tasks"]) == {"a", "v1", "v1-2", "people-id"}
    assert [word for word in ("example", "alice") if word in json.dumps(model) + report] == []


def test_the_network_does_not_hold_the_callees_thread(lab):
    behind = (1, "SERVER", "GET /b", 45, 55, {"in": "inner"})
    spans = traces(lambda _: [served(100), called("/b", 0, 100), behind])
    settings = "spring.application.name: inner\nserver.tomcat.threads.max: 1"
    shown = response_ms(lab, model_of(lab, spans, settings)[0])
    assert shown["p50"] == 100
    assert shown["p99"] < 120


def test_micrometer_gives_routes_errors_and_connections(lab):
    def spans_of(n):
        status = (
            {"status": "200", "outcome": "SUCCESS"}
            if n % 10
            else {"status": "500", "outcome": "SERVER_ERROR"}
        )
        root = None, "SERVER", "http get", 0, 30, {"method": "GET", "uri": "/a", **status}
        connection = 0, "CLIENT", "connection", 0, 25, {"jdbc.datasource.pool": "HikariPool-1"}
        return [root, connection, (1, "CLIENT", "query", 1, 9, {"jdbc.query[0]": "select 1"})]

    model, _ = model_of(lab, traces(spans_of), "spring.datasource.hikari.maximum-pool-size: 2")
    assert model["tasks"]["a"][-1] == {"fail": 0.1}
    (held,) = model["tasks"]["connection"]
    assert (held["hold"], held["do"]) == ("hikari", [{"compute": "25ms"}])


def test_a_grpc_method_keeps_its_service(lab):
    name = "oteldemo.ProductCatalogService/GetProduct"
    model, _ = model_of(lab, traces(lambda _: [(None, "SERVER", name, 0, 5, {})]))
    assert list(model["tasks"]) == ["ProductCatalogService-GetProduct"]


def test_one_wrong_clock_does_not_thin_the_rate(lab):
    spans = traces(lambda _: [served(5)])
    spans[0]["timestamp"] -= 3600 * SECOND // 1000
    assert model_of(lab, spans)[0]["load"][0]["rate"] == pytest.approx(10, rel=0.01)
