"""`evlab map`, on services whose use follows from Little's law."""

import json
import subprocess

import pytest

from harness import executor, scenario, semaphore


def shop(**top):
    """Of 2 cores, 30 x 10 ms + 10 x 10 ms are in use; of 10 permits, 10 x 100 ms."""
    tasks = {
        "home": [{"compute": "10ms"}],
        "buy": [{"compute": "10ms"}, {"hold": "psp", "do": [{"call": "charge", "timeout": "2s"}]}],
        "charge": [{"sleep": "100ms"}],
    }
    load = [
        {"task": kind, "on": "api", "rate": rate, "until": "60s"}
        for kind, rate in (("home", 30), ("buy", 10))
    ]
    return scenario(
        tasks, load, {"psp": semaphore(10)}, services={"api": {"replicas": 2, "cores": 1}}, **top
    )


def mapped(lab, content, *options):
    done = lab.evlab("map", lab.write(content), "--json", *options)
    return list(map(json.loads, done.stdout.splitlines())), done.stderr


def test_parts_are_ranked_by_the_load_that_fills_them(lab):
    passing = {"task": "charge", "slow": 9, "start": "5s", "until": "30s"}
    rows, text = mapped(lab, shop(inject=[passing]))
    assert [(each["name"], each["full_at"], each["mostly_used_by"]) for each in rows] == [
        ("api", pytest.approx(5, rel=0.05), "home"),
        ("psp", pytest.approx(10, rel=0.05), "buy"),
    ]
    assert text.startswith('"api" fills first')
    assert "a run had" in text
    assert mapped(lab, shop(inject=[passing]), "--jobs=1")[0] == rows


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_service_with_no_spare_is_named(lab, replicas):
    content = shop()
    content["services"]["api"]["replicas"] = replicas
    assert ('"api" has only one replica' in mapped(lab, content)[1]) == (replicas == 1)


def test_a_rate_limiter_fills_too(lab):
    content = shop()
    content["resources"]["limit"] = {"type": "rate_limiter", "rate": 60, "burst": 20}
    content["tasks"]["home"].insert(0, {"take": "limit"})
    first = mapped(lab, content)[0][0]
    assert (first["name"], first["full_at"]) == ("limit", pytest.approx(2, rel=0.1))


def test_hot_cores_that_fill_before_the_mean_are_owned_up_to(lab):
    content = shop(objectives={"*": {"within": "1s"}})
    content["services"]["api"]["balance"] = "by_key"
    assert "ALREADY failed or late" in mapped(lab, content)[1]


@pytest.mark.parametrize("timeout", ["forever", "2s"])
@pytest.mark.parametrize("of", ["replica", "key"])
def test_a_hot_replica_or_key_fills_at_its_own_load(lab, of, timeout):
    """The one key keeps its worker or its lock busy for 10 x 50 ms a second."""
    content = scenario(
        {
            "a": [
                {"hold": "db", "do": [{"sleep": "20ms"}]},
                {"hold": "hot", "timeout": timeout, "do": [{"sleep": "50ms"}]},
            ]
        },
        [{"task": "a", "on": "api", "rate": 10, "until": "60s"}],
        {"db": semaphore(1)},
        services={"api": {"replicas": 4, "balance": "by_key", "resources": {"hot": semaphore(1)}}},
    )
    if of == "key":
        content["resources"]["hot"] = semaphore(1, per="key")
        content["services"]["api"]["resources"] = {}
    rows, text = mapped(lab, content)
    assert (rows[0]["name"], rows[0]["full_at"]) == ("hot", pytest.approx(2, rel=0.15))
    assert text.startswith(f'One {of} of "hot" fills first')


def test_a_service_that_scales_fills_at_its_most_replicas(lab):
    content = shop()
    content["services"]["api"]["autoscale"] = {"min": 2, "max": 20, "target": 0.6}
    rows, _ = mapped(lab, content)
    assert [(each["name"], each["full_at"]) for each in rows] == [
        ("psp", pytest.approx(10, rel=0.1)),
        ("api", pytest.approx(50, rel=0.1)),
    ]


def test_a_model_with_no_limit_is_told_so(lab):
    content = scenario({"a": [{"sleep": "1ms"}]}, [{"task": "a", "rate": 9, "until": "9s"}])
    assert mapped(lab, content)[1].startswith("NOTHING in this model can fill")


def test_the_picture_groups_by_service_and_has_the_timeouts(lab):
    content = shop()
    content["tasks"] |= {f"kind-{n}": [{"compute": "1us"}] for n in range(100)}
    content["tasks"]["home"] += [{"call": f"kind-{n}"} for n in range(100)]
    content["services"]["api"]["resources"] = {"web": executor(4)}
    content["load"] = [each | {"until": "2s", "on": "web"} for each in content["load"]]
    mapped(lab, content, "--dot", "m.dot")
    laid = json.loads(subprocess.check_output(["dot", "-Tjson0", lab.folder / "m.dot"]))
    names = {each["label"].split("\\n")[0] for each in laid["objects"]}
    assert names == {"the requests", "api", "psp", "charge"}
    assert "timeout 2s" in {each["label"] for each in laid["edges"]}


def test_the_oracles_commands_are_behind_the_front_door(lab):
    capture = lab.capture(scenario({"a": [{"sleep": "1ms"}]}, [{"task": "a", "count": 2}]))
    for command in (["verify", capture], ["explain", capture, "--task=0"], ["verify", "absent"]):
        own, theirs = lab.evlab(*command), lab.oracle(*command)
        assert (own.returncode, own.stdout) == (theirs.returncode, theirs.stdout)
