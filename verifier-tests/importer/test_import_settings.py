"""Spring's settings: which apply, which are ignored, and which it would refuse."""

import pytest
from importing import imported


def threads(count):
    return f"server.tomcat.threads.max: {count}\n"


def settings(lab, text, *options):
    model, report = imported(lab, "--spring", lab.write(text, "a.yml"), *options)
    return model["params"], report


@pytest.mark.parametrize(
    ("expression", "profiles", "applies"),
    [
        ("!(dev | test)", "prod", True),
        ("!(dev | test)", "test", False),
        ("prod & (eu | us)", "prod,us", True),
        ("prod & (eu | us)", "us", False),
        ("!prod & !(a & b)", "a", True),
    ],
)
def test_profile_expressions(lab, expression, profiles, applies):
    text = f"{threads(9)}---\nspring.config.activate.on-profile: '{expression}'\n{threads(7)}"
    assert settings(lab, text, "--profile", profiles)[0]["threads"] == (7 if applies else 9)


def test_lists_of_profiles_and_groups_are_no_conditions(lab):
    text = (
        "spring.profiles: {active: [live], group: {live: [big], big: [huge]}}\n"
        f"server.tomcat.accept-count: 5\n---\nspring.config.activate.on-profile: huge\n{threads(7)}"
    )
    params, _ = settings(lab, text)
    assert (params["threads"], params["queue"]) == (7, 8192 - 7 + 5)


def test_a_cloud_platforms_part_waits_to_be_asked_for(lab):
    text = f"{threads(9)}---\nspring.config.activate.on-cloud-platform: kubernetes\n{threads(7)}"
    assert settings(lab, text)[0]["threads"] == 9
    assert settings(lab, text, "--profile", "kubernetes")[0]["threads"] == 7


@pytest.mark.parametrize(
    ("files", "options", "size"),
    [(3, [], 1), (3, ["--profile", "dev"], 2), (3, ["--profile", "dev,prod"], 3), (2, [], 2)],
)
def test_the_files_of_two_profiles_are_not_mixed(lab, files, options, size):
    for count, name in enumerate(("", "-dev", "-prod")[:files], 1):
        options = [*options, "--spring", lab.write(threads(count), f"application{name}.yml")]
    assert imported(lab, *options)[0]["params"]["threads"] == size


@pytest.mark.parametrize(
    ("text", "param", "value"),
    [
        ("ratelimiter.limiters.a: {limitForPeriod: 7, limitRefreshPeriod: 1s}", "a_limit", 7),
        ("retry.configs.a.maxAttempts: 7", "a_attempts", 7),
        ("retry.instances.a: {}", "a_attempts", 3),
    ],
)
def test_other_ways_to_name_an_instance(lab, text, param, value):
    params, report = settings(lab, f"resilience4j.{text}")
    assert params[param] == value
    assert "ignores" not in report


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("server.tomcat.thread.max: 7", "misspelt"),
        ("spring.datasource.hikari.maximun-pool-size: 7", "misspelt"),
        ("server.undertow.threads.worker: 7", "Tomcat stands in"),
        ("spring.datasource.druid.max-active: 7", "HikariCP stands in"),
        ("spring.config.import: pools.yml", "spring.config.import"),
        ("resilience4j.bulkhead.bulkheadAspectOrder: 1", "stay innermost"),
    ],
)
def test_a_setting_with_no_effect_is_named(lab, text, said):
    assert said in settings(lab, text)[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind: ConfigMap\ndata: {}", "no Spring configuration"),
        ("spring.threads.virtual.enabled: maybe", "true or false"),
        ("resilience4j.retry.instances.a.waitDuration: P1M", "a duration"),
        ("resilience4j.circuitbreaker.instances.a.slidingWindowType: TIME", "TIME_BASED"),
        ("resilience4j.circuitbreaker.instances.a.waitDurationInOpenState: 0", "at least 1ms"),
    ],
)
def test_what_spring_would_refuse_is_refused(lab, text, cause):
    done = lab.evlab("import", "--spring", lab.write(text, "a.yml"))
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
