"""Other stacks' spans, --settings, --kubernetes and the self-check."""

import json
import random

import pytest
from importing import MANIFESTS, called, imported, served, traces

from harness import MS

PG = {"db.system": "postgresql"}


def span(name, begin, end, kind="CLIENT", **tags):
    return 0, kind, name, begin, end, tags


def of(lab, spans, settings=None, *options):
    options += ("--settings", lab.write(settings, "s.yml")) if settings else ()
    return imported(lab, "--traces", lab.write(spans, "t.json"), *options)


@pytest.mark.parametrize(
    ("wait", "begin", "commit"),
    [
        (span("pg-pool.connect", 0, 20, **PG), "pg.query:BEGIN db", "pg.query:COMMIT db"),
        (span("pool.acquire", 0, 20, **PG), "sql.conn.begin_tx", "sql.tx.commit"),
        (span("connect", 0, 20, **PG), "SELECT db", "COMMIT"),
        (span("HikariDataSource.getConnection", 0, 20, None), "SELECT db", "COMMIT"),
    ],
)
def test_a_wait_is_no_work_and_a_transaction_holds_its_connection(lab, wait, begin, commit):
    calls = [wait, span(begin, 20, 22, **PG), called("/pay", 22, 60), span(commit, 60, 62, **PG)]
    model, _ = of(lab, traces(lambda _: [served(62), *calls]), "services: {app: {connections: 9}}")
    summary = lab.summary(model)
    assert summary["requests"]["a"]["response_ns"]["p50"] == 42 * MS
    [held] = model["tasks"]["transaction-postgresql"]
    assert {"call": "pay"} in held["do"]


def test_writes_that_overlap_freely_share_no_lock(lab):
    calls = [span("BEGIN", 0, 1, **PG), span("UPDATE", 1, 2, **PG), span("COMMIT", 250, 251, **PG)]
    assert "resources" not in of(lab, traces(lambda _: [served(251), *calls]))[0]


def test_a_read_and_a_write_with_no_hits_are_no_cache(lab):
    redis = {"db.system": "redis"}
    calls = [span("GET", 0, 1, **redis), span("SELECT", 1, 5, **PG), span("SET", 5, 6, **redis)]
    assert "resources" not in of(lab, traces(lambda _: [served(6), *calls]))[0]
    model, _ = of(lab, traces(lambda n: [served(6), *calls[: 3 if n % 4 == 0 else 1]]))
    hits = lab.summary(model, "--set", "duration=2000s")["resources"]["redis"]["hit_share"]
    assert hits == pytest.approx(0.75, abs=0.02)


def test_resends_are_a_retry(lab):
    chance = random.Random(1)

    def spans_of(_):
        fails = [chance.random() < 0.3 for _ in range(3)]
        fails = fails[: fails.index(False) + 1] if False in fails else fails
        marks = [{"error": "true"} if each else {} for each in fails]
        calls = [called("/b", 30 * n, 30 * n + 10, **mark) for n, mark in enumerate(marks)]
        return [served(30 * len(fails) - 20, **marks[-1]), *calls]

    model, _ = of(lab, traces(spans_of, 2000), None, "--strict")
    assert (model["params"]["b_attempts"], model["params"]["b_backoff"]) == (3, "20ms")
    shown = lab.summary(model, "--set", "duration=2000s")["requests"]["a"]
    assert shown["error_rate"] == pytest.approx(0.3**3, abs=0.01)


def test_an_event_loop_computes_one_task_at_a_time_and_waits_for_many(lab):
    spans = traces(lambda _: [served(510), called("/b", 10, 510)])
    model, _ = of(lab, spans, "services: {app: {event_loop: true}}")
    slow = [
        lab.summary(model, "--set", f"load={load}")["requests"]["a"]["response_ns"]["p50"]
        > 1000 * MS
        for load in (8, 12)
    ]
    assert slow == [False, True]


def test_a_model_that_is_off_says_so_first(lab):
    spans, settings = (
        lab.write(traces(lambda _: [served(150)]), "t.json"),
        "services: {app: {threads: 1}}",
    )
    options = [
        "--traces",
        spans,
        "--settings",
        lab.write(settings, "s.yml"),
        "--json",
        "-o",
        "m.json",
    ]
    done = lab.evlab("import", *options, "--strict")
    route = json.loads(done.stdout)["routes"]["a"]
    assert (done.returncode, route["agrees"], route["traced"]["p50_ns"]) == (3, False, 150 * MS)
    assert done.stderr.startswith("The model does NOT match its traces on a (p50")
    assert [lab.evlab("import", *options, *more).returncode for more in ([], ["--force"])] == [2, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("services: {app: {thread: 4}}", "no setting 'thread'"),
        ("services: {shop: {threads: 4}}", "no such service, but app"),
        ("services: {app: {connection_timeout: 30}}", "with its unit"),
        ("services: {app: {threads: 4, event_loop: true}}", "one thread"),
        ("app: {threads: 4}", "the keys services"),
    ],
)
def test_an_unclear_setting_is_refused_with_its_cause(lab, text, cause):
    spans = lab.write(traces(lambda _: [served(5)], 20), "t.json")
    done = lab.evlab("import", "--traces", spans, "--settings", lab.write(text, "s.yml"))
    assert done.returncode == 2
    assert cause in done.stderr


def deployed(lab, own_ms=5, settings=None, *options):
    spans = traces(lambda _: [served(own_ms)])
    return of(lab, spans, settings, "--kubernetes", lab.write(MANIFESTS, "k.yml"), *options)


def test_manifests_give_the_replicas_life(lab):
    model, report = deployed(lab)
    wanted = {
        "replicas": 4,
        "cores": 0.5,
        "cpu_request": 2.25,
        "cpu_target": 0.7,
        "min_replicas": 2,
        "max_replicas": 9,
        "readiness_every": "5s",
        "liveness_failures": 6,
        "startup_time": "20s",
        "drain": "45s",
        "surge": 1,
        "unavailable": 0,
    }
    assert {key: model["params"][key] for key in wanted} == wanted
    assert "hunter2" not in json.dumps(model) + report
    assert "a metric other than CPU" in report
    assert "0 warnings" in lab.evlab("validate", lab.write(model)).stdout
    run = lab.run(model, "--set", "deploy_at=1s", "--set", "duration=100s")
    assert (run["services.app.peak_replicas"], run["services.app.old_replicas"]) == (5, 0)


def test_a_limit_stays_though_the_model_then_does_not_match(lab):
    model, report = deployed(lab, 900)
    assert model["services"]["app"]["cores"] == {"quota": "$cores"}
    assert "does NOT match" in report


def test_settings_win_over_manifests_and_spring(lab):
    spring = "--spring", lab.write("server.tomcat.threads.max: 7", "a.yml")
    params = deployed(lab, 5, "services: {app: {replicas: 6, threads: 3}}", *spring)[0]["params"]
    assert (params["replicas"], params["threads"], params["cores"]) == (6, 3, 0.5)


def test_what_a_manifest_holds_besides_is_named(lab):
    text = MANIFESTS.replace("name: PASSWORD", "name: DB_POOL").replace("      replicas: 4\n", "")
    manifests = "--kubernetes", lab.write(text + "---\nkind: ScaledObject\n", "k.yml")
    model, report = of(lab, traces(lambda _: [served(5)]), None, *manifests)
    for said in ("sets DB_POOL", "every ScaledObject, Secret"):
        assert said in report
    assert model["params"]["replicas"] == 2
    assert "has one replica" not in report


@pytest.mark.parametrize(("path", "is_load"), [("/streams/live", True), ("/api/ready", False)])
def test_an_everyday_word_names_a_probe_only_near_the_root(lab, path, is_load):
    other = None, "SERVER", f"GET {path}", 0, 5, {}
    model, _ = of(lab, traces(lambda n: [served(5) if n % 2 else other]))
    assert len(model["load"]) == 1 + is_load


@pytest.mark.parametrize("has_commit", [True, False])
def test_a_lock_is_found_behind_another_write_or_with_no_commit(lab, has_commit):
    """Every other request comes while the one before holds the row, and waits until 150 ms."""
    locking = PG if has_commit else PG | {"db.statement": "SELECT a FROM b FOR UPDATE"}

    def spans_of(n):
        got = 52 if n % 2 else 3
        end = got + 20 if n % 2 else 150
        return [
            served(end + 1),
            *[span("UPDATE", 0, 1, **PG)] * has_commit,
            span("UPDATE" if has_commit else "SELECT", 2, got, **locking),
            span("COMMIT" if has_commit else "INSERT", end, end + 1, **PG),
        ]

    assert "takes one lock" in of(lab, traces(spans_of))[1]
