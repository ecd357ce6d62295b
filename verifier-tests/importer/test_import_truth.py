"""What the user gave is in the model, as the source that defines it means it."""

import json
import resource
import subprocess
from pathlib import Path

import pytest
from importing import ISTIO, called, imported, served, traces

from harness import BUILD, SCENARIOS

FILES = Path(__file__).with_name("faults")
DJANGO = SCENARIOS / "django"
OPTIONS = {".gz": "--traces", ".json": "--traces", ".yaml": "--kubernetes", ".log": "--load"}


def options(names):
    for name in names.split():
        path = FILES / (name if "." in name else f"{name}.otlp.jsonl.gz")
        kind = "--settings" if path.suffix == ".yml" and "services:" in path.read_text() else None
        yield from (kind or OPTIONS.get(path.suffix, "--spring"), path)


def of(lab, names, *more):
    return imported(lab, *options(names), "--all", *more)


def matches(report):
    return "matches its traces on every route" in report


@pytest.mark.parametrize(
    ("names", "params"),
    [
        ("ten-pods hpa-no-replicas.yaml", {"replicas": 10, "cores": 1, "min_replicas": 2}),
        ("api sidecar-hpa.yaml", {"cpu_request": 1.5, "cores": 1}),
        ("api suffix-wins.yaml", {"replicas": 6, "cores": 2}),
        ("api scaled-to-zero.yaml", {"replicas": 6}),
        ("api average-value.yaml", {"cpu_target": 0.6, "cpu_request": 1}),
        ("api pod-resources.yaml", {"cores": 1}),
        ("api surge-200.yaml", {"surge": "200%"}),
        ("api rollout.yaml", {"replicas": 4}),
        ("api template-in-configmap.yaml", {"replicas": 2}),
        ("api args.yaml args.yml", {"threads": 5, "queue": 8192 - 5 + 1}),
        ("istio-names istio-names.yaml", {"api_shop_replicas": 4, "front_shop_replicas": 3}),
        ("api management-port.yaml management-port.yml", {"drain": "0s"}),
        ("sqs-spring worker.yml", {"consumers": 10}),
    ],
)
def test_params(lab, names, params):
    assert params.items() <= of(lab, names)[0]["params"].items()


@pytest.mark.parametrize(
    "names",
    [
        "api fraction.yaml",
        "three-listeners worker.yml",
        "sqs-receive one-consumer.yml",
        "client-with-children api-threads.yml",
    ],
)
def test_the_model_matches_its_traces(lab, names):
    assert matches(of(lab, names)[1])


def test_a_cpu_limit_that_is_cut_fails_the_gate(lab):
    for age in ("old", "new"):
        model, _ = of(lab, "import-cpu.otlp.json", "--kubernetes", FILES / f"import-cpu.{age}.yml")
        lab.write(model, f"{age}.json")
    assert lab.evlab("check", "new.json", "--against", "old.json", "--no-verify").returncode == 3


def test_its_goals_pass_when_calm_and_fail_under_load_unless_overridden(lab):
    path = lab.write(of(lab, "api api-threads.yml")[0])
    loose = "--set=max_p99=1h", "--set=load=7"
    codes = [
        lab.evlab("check", path, "--no-verify", *each).returncode
        for each in ((), ["--set=load=7"], loose)
    ]
    assert codes == [0, 3, 0]


def test_a_rare_route_has_a_goal(lab):
    model, _ = of(lab, "import-rare.otlp.json")
    assert lab.evlab("check", lab.write(model), "--no-verify").returncode == 0
    model["inject"].append({"task": "checkout", "fail": 1})
    goals = "--set=max_p99=10s", "--set=max_error_rate=0.01"
    assert lab.evlab("check", lab.write(model), "--no-verify", *goals).returncode == 3


@pytest.mark.parametrize("names", ["jpa jpa.yml", "otelsql pool.yml", "otelsql-bare pool.yml"])
def test_a_connection_is_held_across_the_remote_call(lab, names):
    """Ten connections for about 205 ms each carry 49 requests a second, and ten come."""
    model, _ = of(lab, names)
    busy = next(
        e["busy_share"] for e in lab.summary(model)["resources"].values() if e["busy_share"] > 0.05
    )
    assert busy == pytest.approx(0.205, rel=0.15)


def test_routes_that_are_regular_expressions_stay_apart(lab):
    model, _ = of(lab, "django django.log")
    assert {e["task"] for e in model["load"]} == {
        "api-orders",
        "api-orders-id",
        "api-orders-id-invoice",
    }
    assert "PLACEHOLDER" not in json.dumps(model)


def test_a_conventional_route_is_as_many_as_its_actions(lab):
    def spans_of(n):
        path = ["/Orders/List", "/Orders/Show/7", "/"][n % 3]
        route = "{controller=Home}/{action=Index}/{id?}"
        return [served(5, **{"http.method": "GET", "http.route": route, "url.path": path})]

    model, _ = imported(lab, "--traces", lab.write(traces(spans_of), "t.json"))
    assert {each["task"] for each in model["load"]} == {
        "Orders-List",
        "Orders-Show-id",
        "Home-Index",
    }


def test_names_do_not_follow_the_mix(lab):
    def names(every):
        def spans_of(n):
            word, ms = ("first", 5) if n % every else ("second", 20)
            route = f"/a-route-whose-name-is-long-enough-to-be-cut/{word}"
            query = 0, "CLIENT", "SELECT", 1, ms, {"db.system": "mysql"}
            return [served(30, **{"http.method": "GET", "http.route": route}), query]

        return imported(lab, "--traces", lab.write(traces(spans_of), "t.json"))[0]["tasks"]

    assert names(10) == names(2)


def test_what_manifests_give_behaves_as_kubernetes_does(lab):
    model, _ = of(lab, "api management-port.yaml management-port.yml")
    service = model["services"]["api"]
    [probe] = service["probe"]
    assert "on" not in probe
    assert probe["restart"]["cap"] == "5min"
    assert "compute" in model["tasks"][probe["task"]][0]
    model["inject"].append({"crash": "api", "replica": 0, "start": "11s"})
    assert lab.summary(model)["all_requests"]["error_rate"] < 0.04


def test_the_rest_of_a_containers_settings_is_named(lab):
    model, report = of(lab, "api args.yaml args.yml")
    assert all(each in report for each in ("GUNICORN_CMD_ARGS", "GOMAXPROCS", "1% of the requests"))
    assert "threads" not in of(lab, "api gateway.yml")[0]["params"]
    assert model["params"]["threads"] == 5


def test_a_message_with_two_spans_is_one(lab):
    def spans_of(_):
        return [(None, "CONSUMER", "q process", 0, 9, {}), (0, "CONSUMER", "listener", 1, 8, {})]

    model, _ = imported(lab, "--traces", lab.write(traces(spans_of), "t.json"))
    assert [each["rate"] for each in model["load"]] == [pytest.approx(10, rel=0.01)]


def test_a_call_within_a_call_is_the_callers(lab):
    """The two threads of api are held for 10 ms, and not for the caller's 290."""
    summary = lab.summary(of(lab, "client-with-children api-threads.yml")[0])
    assert summary["resources"]["threads"]["busy_share"] < 0.1


def test_a_few_overlaps_are_no_lock(lab):
    assert "row-lock" not in json.dumps(
        imported(lab, "--traces", DJANGO / "calm2.otlp.jsonl.gz")[0]
    )


def test_messages_follow_their_producers_under_a_log(lab):
    calm = "--traces", DJANGO / "calm.otlp.jsonl.gz", "--settings", DJANGO / "settings.yml"
    model, _ = imported(lab, *calm, "--load", DJANGO / "burst.arrivals.csv.gz")
    figures = lab.summary(model)["requests"]
    assert figures["run-shop-fulfil"]["offered"] == pytest.approx(
        figures["post-order"]["offered"], rel=0.15
    )


def test_a_backoff_with_no_attempts_is_said_to_be_unused(lab):
    given = "--traces", lab.write(traces(lambda _: [served(50), called("/ads", 5, 9)]), "t.json")
    settings = lab.write("services: {app: {calls: {ads: {backoff: 50ms}}}}", "s.yml")
    report = imported(lab, *given, "--settings", settings)[1]
    assert "ads: its backoff is not used" in report


def test_stores_are_services_and_the_client_keeps_the_names(lab):
    def spans_of(_):
        return [
            served(50),
            (0, "CLIENT", "GET", 1, 3, {"db.system": "redis"}),
            called("/ads", 5, 9),
        ]

    settings = "client: {timeout: 20ms}\nservices: {app: {calls: {ads: {optional: true}}}}"
    given = "--traces", lab.write(traces(spans_of), "t.json")
    model, _ = imported(lab, *given, "--settings", lab.write(settings, "s.yml"))

    def error_rate(inject, timeout):
        run = lab.summary(model | {"inject": [inject]}, f"--set=client_timeout={timeout}")
        return run["requests"]["a"]["error_rate"]

    assert error_rate({"task": "ads", "fail": 1}, "1s") == 0
    assert error_rate({"crash": "redis"}, "1s") == 1
    assert error_rate({"load": 1}, "20ms") == 1


def test_istios_rules_and_a_spread_over_zones(lab):
    model, _ = of(lab, "istio-names", "--kubernetes", lab.write(ISTIO, "i.yaml"))
    assert model["params"]["zones"] == 3
    assert model["params"]["mesh_api_shop_eject"] == {
        "failures": 7,
        "for": "180s",
        "max_share": 0.5,
        "keep_one": False,
    }
    model["params"]["load"] = 0.05
    model["inject"].append({"task": "api-shop-work", "slow": 8})
    page = lab.summary(model)["requests"]["page"]
    # Two retries make three attempts of 100 ms each, with up to 75 ms of backoff.
    assert page["error_rate"] == 1
    assert 300e6 < page["response_ns"]["p50"] < 400e6


@pytest.mark.parametrize("name", ["envoy", "haproxy", "json", "docker-json"])
def test_fifty_arrivals_in_ten_seconds(lab, name):
    assert "50 arrivals in 10 s" in of(lab, f"{name}.log")[1]


_K6 = (
    '{{"type": "Point", "metric": "METRIC", "data": {{"time": "2026-01-01T00:00:{s:02}.5Z", '
    '"value": 2000, "tags": {{"url": "http://h/a", "status": "200"}}}}}}'
)
LINES = {
    "alb": (
        "https 2026-01-01T00:00:{s:02}.5Z app/x/1 192.0.2.1:1 192.0.2.2:80 0.001 2.000 0.000 "
        '200 200 1 2 "GET https://h:443/a HTTP/1.1" "ua"'
    ),
    "nginx": (
        '192.0.2.1 - - [01/Jan/2026:00:00:{s:02} +0000] "GET /a HTTP/1.1" 200 1 "-" '
        '"ua/1.234" rt=2.000 urt=1.000'
    ),
    "uwsgi": (
        "[pid: 1] 192.0.2.1 () [Thu Jan  1 00:00:{s:02} 2026] GET /a => generated 4 bytes in "
        "2000 msecs (HTTP/1.1 200)"
    ),
    "caddy": (
        'c | {{"ts": 17670000{s:02}.5, "request": {{"method": "GET", "uri": "/a"}}, '
        '"duration": 0.2, "status": 200}}'
    ),
    "w3c": "2026-01-01 00:00:{s:02} GET /a 200 2000",
    "k6": "\n".join(_K6.replace("METRIC", each) for each in ("http_req_duration", "http_reqs")),
}


@pytest.mark.parametrize("name", LINES)
def test_a_format_gives_its_requests_and_their_durations(lab, name):
    head = "#Fields: date time cs-method cs-uri-stem sc-status time-taken\n" * (name == "w3c")
    text = head + "\n".join(LINES[name].format(s=10 + n // 4) for n in range(80))
    model, report = imported(lab, "--load", lab.write(text, "a.log"))
    assert "80 arrivals in 20 s" in report
    assert "arrivals" not in model["caveats"]
    assert [each["task"] for each in model["load"]] == ["a"]


def test_an_arrival_is_the_end_less_the_duration(lab):
    """All came in the first ten seconds, and were answered over fifty."""
    rows = (f"{n / 100 + n * 0.04:.3f},/a,200,{n * 40}" for n in range(1000))
    model, _ = imported(
        lab, "--load", lab.write("\n".join(["time,path,status,duration_ms", *rows]), "a.csv")
    )
    assert model["params"]["duration"] in ("10s", "11s")
    assert "arrivals" in of(lab, "django.log")[0]["caveats"]
    assert "4,206 arrivals" in imported(lab, "--load", DJANGO / "k6.csv.gz")[1]


PRIVATE = (
    "jdoe jane ssn patients acme prod-db qwErt hunter secret 550e8400 salary 10.9.8 10.1.2 sk_live "
    "ann.example 7f3c9a1e vault"
)


@pytest.mark.parametrize(
    "names",
    ["leak.otlp.json leak.application.yml", "leak.access.log", "leak.application.yml", "raw-route"],
)
def test_nothing_private_is_copied(lab, names):
    model, report = of(lab, names)
    said = (
        json.dumps(model) + report + lab.evlab("import", *options(names), "--ask").stdout
    ).lower()
    assert [each for each in PRIVATE.lower().split() if each in said] == []


def test_an_error_of_yaml_quotes_nothing(lab):
    done = lab.evlab("import", "--spring", lab.write("spring:\n  password: *hunter2\n", "a.yml"))
    assert done.returncode == 2
    assert "line 2" in done.stderr
    assert "hunter" not in done.stderr


def test_deep_nesting_is_refused_in_little_memory(lab):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, resource.RLIM_INFINITY))

    command = [BUILD / "evlab-import", "--traces", lab.write("[" * 20_000, "t.json")]
    done = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 2
    assert "nested deeper" in done.stderr


def test_the_report_of_eleven_services_fits_a_screen(lab):
    assert len(imported(lab, *options("boutique"))[1].splitlines()) <= 40


def scrape(lab, name, count, started=1, pods="a", histogram="http_server_duration"):
    lines = [f"process_start_time_seconds {started}"]
    for pod in pods:
        lines.append(f'process_cpu_seconds_total{{instance="{pod}"}} {count / 100}')
        for bound, share in (("5", 0), ("10", 0), ("25", 1), ("+Inf", 1)):
            lines.append(f'{histogram}_bucket{{instance="{pod}",le="{bound}"}} {count * share}')
    return f"--metrics={lab.write(chr(10).join(lines), name)}"


def test_scrapes_of_three_pods_give_their_number_and_the_cpu_of_a_request(lab):
    """Each request takes 10 to 25 ms, of which 10 are computing."""
    both = (scrape(lab, name, count, pods="abc") for name, count in (("b", 2400), ("a", 1200)))
    model, _ = imported(lab, *both, "--interval=1min")
    assert (model["params"]["replicas"], model["load"][0]["rate"]) == (3, pytest.approx(60, abs=1))
    assert model["params"]["cost"] == pytest.approx(10 / 17.5, rel=0.05)


def test_scrapes_across_a_restart_are_refused(lab):
    done = lab.evlab("import", scrape(lab, "a", 100_000), scrape(lab, "b", 600, started=2))
    assert done.returncode == 2
    assert "restarted" in done.stderr


def test_a_workload_of_another_namespace_does_not_replace_the_one_that_is_meant(lab):
    def manifests(*workloads):
        form = "kind: Deployment\nmetadata: {{name: {}, namespace: {}}}\nspec: {{replicas: {}}}"
        return "--kubernetes", lab.write(
            "\n---\n".join(form.format(*e) for e in workloads), "k.yaml"
        )

    both = ("api", "staging", 9), ("api", "prod", 2)
    model, _ = of(lab, "client-with-children", *manifests(*both, ("front", "prod", 1)))
    assert model["params"]["api_replicas"] == 2
    assert (
        "in the namespaces prod, staging"
        in lab.evlab("import", *options("api"), *manifests(*both)).stderr
    )


def test_istio_retries_only_what_it_is_told_to(lab):
    rules = ISTIO.replace("attempts: 2,", "attempts: 2, retryOn: connect-failure,")
    model, _ = of(lab, "istio-names", "--kubernetes", lab.write(rules, "i.yaml"))
    model["inject"].append({"task": "api-shop-work", "fail": 0.3})
    del model["services"]["api-shop"]["eject"]
    assert lab.summary(model)["requests"]["page"]["error_rate"] == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("services: {api: {cores: 1, cpu_used: 3}}", "above its cores"),
        ("services:\n  api: {threads: 5}\n  api: {replicas: 2}", "stands twice"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(lab, settings, cause):
    assert (
        cause
        in lab.evlab("import", *options("api"), "--settings", lab.write(settings, "s.yml")).stderr
    )
