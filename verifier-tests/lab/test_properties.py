"""What holds for every scenario. EVLAB_EXAMPLES sets how many are tried."""

import os
import tempfile

import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies

import conclusion_properties
from harness import BUILD, ROOT, Lab, scenario
from horizon_property import check_seeds
from random_scenarios import random_scenario

EXAMPLES = int(os.environ.get("EVLAB_EXAMPLES", "200"))
# Hypothesis picks the seed. Its own small-first choices would mostly give idle services.
GENERATORS = strategies.randoms(use_true_random=True)


def examples(count):
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=count, derandomize=True, phases=[Phase.generate], **quiet)


@examples(EXAMPLES)
@given(GENERATORS, strategies.sampled_from(["ordered", "shuffle"]))
def test_the_oracle_accepts_it_and_replay_is_identical(rng, ties):
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder)
        run = lab.run(random_scenario(rng), "--ties", ties)
        assert lab.evlab("replay", run.folder).returncode == 0


@pytest.mark.parametrize("steps", range(1, 12))
def test_a_watchdog_in_the_middle_of_a_deploy_leaves_a_true_summary(lab, steps):
    content = scenario(
        {"a": []},
        [{"task": "a", "on": "s", "count": 1, "start": "1s"}],
        services={"s": {"replicas": 3}},
        inject=[{"deploy": "s", "start": "1ms"}],
        limits={"steps_per_instant": steps},
    )
    assert "summary.json" not in lab.evlab("run", lab.write(content), "--verify").stdout


@pytest.mark.thorough
def test_the_stuck_never_move_and_every_lasting_cycle_is_named_at_a_horizon():
    seen, failures = check_seeds(range(max(EXAMPLES, 200)))
    assert failures == []
    assert seen.keys() == {"deadlock", "stranded", "stalled", "lasting cycle"}


@pytest.mark.parametrize("holds", conclusion_properties.PROPERTIES, ids=lambda each: each.__name__)
@pytest.mark.thorough
def test_the_conclusions_are_as_true_as_the_figures(holds):
    tested, failures = conclusion_properties.check_seeds(range(15), [holds])
    assert failures == []
    assert tested.total() > 0


HARD_SERVICES = {
    "the first seeds show too few of the added errors": ("the_gate", [362, 1448]),
    "slowed work goes on for most of the longer run": ("what_lasts", [725]),
    "slowed work goes on for most of the last look": ("a_grade", [463, 495, 1549]),
}


@pytest.mark.parametrize("name", HARD_SERVICES)
@pytest.mark.thorough
def test_the_conclusions_hold_where(name):
    start, seeds = HARD_SERVICES[name]
    [holds] = (each for each in conclusion_properties.PROPERTIES if each.__name__.startswith(start))
    tested, failures = conclusion_properties.check_seeds(seeds, [holds])
    assert failures == []
    assert tested.total() == len(seeds)


@examples(EXAMPLES // 10)
@given(GENERATORS)
def test_the_oracle_accepts_it_on_real_threads(rng):
    content = random_scenario(rng, "us")
    content["limits"]["wall"] = "1s"
    with tempfile.TemporaryDirectory() as folder:
        assert Lab(folder).run(content, "--clock", "real").result.violations == []


@examples(EXAMPLES // 2)
@given(GENERATORS)
@pytest.mark.thorough
def test_it_gives_the_same_bytes_again_and_from_other_builds(rng):
    content = random_scenario(rng)
    others = [ROOT / name for name in os.environ.get("EVLAB_OTHER_BUILDS", "").split()]
    with tempfile.TemporaryDirectory() as folder:
        captures = (Lab(folder, build).capture(content) for build in (BUILD, BUILD, *others))
        names = ("events.jsonl", "summary.json")
        assert len({tuple((each / name).read_bytes() for name in names) for each in captures}) == 1
