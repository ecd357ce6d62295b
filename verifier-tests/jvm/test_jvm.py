"""The lab and the oracle against a real JVM. EVLAB_JVM_SCENARIOS sets how many random ones run."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from spaced_scenarios import spaced_scenario

from evlab_oracle.verify import verify
from harness import ROOT, SCENARIOS, executor, run_program, scenario

sys.path.append(str(ROOT / "tools" / "jvm"))
import compare

HERE = Path(__file__).parent
RANDOM_SCENARIOS = int(os.environ.get("EVLAB_JVM_SCENARIOS", "3"))
# A pause of the machine can reorder any two events; a wrong model differs every time.
TRIES = int(os.environ.get("EVLAB_JVM_TRIES", "6"))
COMMITTED = sorted((ROOT / "captures" / "jvm").glob("*/*"))


def test_thirteen_cases_are_committed():
    assert len(COMMITTED) == 13


@pytest.mark.parametrize("capture", COMMITTED, ids=lambda path: "/".join(path.parts[-2:]))
@pytest.mark.thorough
def test_a_committed_capture_agrees_with_the_lab(capture):
    in_lab = ROOT / "captures" / "virtual" / capture.parent.name / capture.name
    assert compare.counts(capture) == compare.counts(in_lab)


def run_java(lab, *arguments):
    done = run_program(compare.JDK / "java", "-cp", compare.CLASS_PATH, *arguments, cwd=lab.folder)
    assert done.returncode == 0, done.stderr
    return verify(str(lab.folder / "events.jsonl"))


def faults(result):
    return [finding.name for finding in result.findings if finding.severity == "fault"]


def compared(lab, content, *options):
    return run_program(
        sys.executable, compare.__file__, lab.write(content), *options, cwd=lab.folder
    )


@pytest.mark.thorough
class TestOnTheJvm:
    @pytest.mark.parametrize("seed", range(RANDOM_SCENARIOS))
    def test_a_random_scenario_agrees(self, lab, seed):
        capture = lab.capture(spaced_scenario(lab, seed))
        for _ in range(TRIES):
            run_java(lab, "evlab.Runner", capture / "events.jsonl", "events.jsonl")
            found = compare.counts(lab.folder / "events.jsonl")
            # Only an observed log counts work that outlives its parent's permit.
            found["faults"] = re.sub("(, )?over_capacity(, )?", "", found["faults"]) or "none"
            if found == compare.counts(capture):
                break
        assert found == compare.counts(capture)

    @pytest.mark.parametrize(
        ("name", "case"),
        [
            ("quote-service", "lunchtime"),
            ("managed-blocking", "ceiling"),
            ("helping", "one-stealing-worker"),
        ],
    )
    def test_an_experiment_agrees(self, lab, name, case):
        # With a gap of 0 the JVM may still be submitting when the first basket forks.
        content = json.loads(
            (SCENARIOS / f"{name}.json").read_text().replace('"sleep": "5ms"', '"sleep": "500ms"')
        )
        runs = (compared(lab, content, "--case", case) for _ in range(TRIES))
        assert any(done.stdout.startswith(f"{case}: agree") for done in runs)
        capture = verify(str(lab.folder / "evlab-out" / "jvm" / "s" / case))
        assert faults(capture) == ["deadlock"] * (name == "quote-service")

    def test_a_difference_is_shown(self, lab):
        """In the lab, work due at a deadline beats it. On a JVM, a thread cannot start in 1 ns."""
        tasks = {
            "a": [{"call": "b", "timeout": "1ns"}],
            "b": [{"repeat": 2000, "do": [{"sleep": "0s"}]}],
        }
        runs = (compared(lab, scenario(tasks)) for _ in range(TRIES))
        assert any(
            done.returncode == 1 and re.search("a.failed +0 +1  differs", done.stdout)
            for done in runs
        )

    @pytest.mark.parametrize(
        ("content", "named"),
        [
            (
                scenario({"a": [{"sleep": {"exp": "1ms"}}]}),
                'tasks.a[0].sleep: the JVM runner cannot play the value "exp"',
            ),
            (scenario({"a": [{"choose": [{"do": []}]}]}), '"choose"'),
            (scenario({"a": []}, resources={"p": executor(order="lifo")}), "resources.p.order"),
            (scenario({"a": [{"deadline": "1s", "do": []}]}), '"deadline"'),
            (scenario({"a": []}, inject=[{"task": "a", "slow": 2}]), '"inject"'),
        ],
    )
    def test_what_cannot_be_played_is_refused_by_name(self, lab, content, named):
        done = compared(lab, content)
        assert done.returncode == 2
        assert named in done.stderr

    def test_endless_work_meets_the_watchdog(self, lab):
        capture = lab.capture(scenario({"a": [{"compute": "1h"}]}, limits={"wall": "100ms"}))
        result = run_java(lab, "evlab.Runner", capture / "events.jsonl", "events.jsonl")
        assert result.summary["status"] == "watchdog"

    @pytest.mark.parametrize(
        "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 20))]
    )
    def test_a_correct_pool_is_never_accused(self, lab, seed):
        result = run_java(lab, HERE / "RacingTasks.java", seed)
        assert (result.violations, faults(result)) == ([], [])
        assert (result.summary["status"], result.summary["tasks"]["task"]["submitted"]) == (
            "quiescent",
            5000,
        )

    @pytest.mark.parametrize(
        ("release", "found"), [("at-timeout", ["over_capacity"]), ("at-exit", [])]
    )
    def test_a_permit_returned_at_the_timeout_is_caught(self, lab, release, found):
        result = run_java(lab, HERE / "Bulkhead.java", release, "virtual")
        assert (result.verdict, faults(result)) == ("valid", found)

    def test_a_false_thread_type_is_caught(self, lab):
        result = run_java(lab, HERE / "Bulkhead.java", "at-exit", "platform")
        assert [violation.rule for violation in result.violations] == ["claim.thread_type"]

    def test_the_manuals_example_with_the_recorder_alone(self, lab):
        manual = (ROOT / "docs/how-to/check-my-own-program.md").read_text()
        example = re.search(r"```java\n(.*?)```", manual, re.S)[1]
        sources = lab.write(example, "Example.java"), ROOT / "tools/jvm/evlab/Recorder.java"
        assert (
            run_program(
                compare.JDK / "javac", "--release", "17", "-d", lab.folder, *sources
            ).returncode
            == 0
        )
        result = run_java(lab, "-cp", ".", "Example")
        assert (result.verdict, result.summary["resources"]["db"]["acquired"]) == ("valid", 10)
