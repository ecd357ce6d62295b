"""The oracle calls the evidence of a buggy lab invalid. No scenario here is aimed at a bug."""

import random
import shutil
import subprocess

import pytest
from planted_bugs import BUGS

from evlab_oracle.verify import verify
from harness import ROOT, Lab, scenario
from random_scenarios import random_scenario

SCENARIOS_TRIED = 3000
# These need a rare mix of pools and joins, which the policies and services would make rarer still.
RARE = {"a spare thread past the ceiling", "waste that a later join does not undo"}
# The bugs that break an invariant or the summary, which the accounts must catch with no help.
# The others keep every invariant, and only do things in a wrong order or at a wrong time.
AGAINST_THE_ACCOUNTS = {
    "a queue one too long": "capacity.queue",
    "a pool one thread too large": "capacity.threads",
    "a spare thread past the ceiling": "capacity.threads",
    "a release skipped on interrupt": "capacity.conservation",
    "a permit given back twice": "capacity.permits",
    "one attempt too many": "policy.attempt_cap",
    "a retry that costs no token": "policy.budget",
    "waste that a later join does not undo": "claim.summary",
    "a window that includes its end": "claim.summary",
    "an off-by-one percentile": "claim.summary",
    "an unanswered request that does not count": "claim.summary",
    "a slow answer that counts as good": "claim.summary",
    "a call through an open breaker": "policy.open_circuit",
    "a token that is never spent": "policy.rate",
    "a throttle that allows half": "policy.budget",
    "a deadline that spares descendants at work": "policy.overdue",
    "a hedge with a copy too many": "policy.hedge",
    "fresh work that is dropped": "policy.drop_after",
    "a rotation that stands still": "policy.balance",
    "two choices that take the busier": "policy.balance",
    "the last replica that is ejected": "policy.ejection",
    "a probe that kills too soon": "policy.probe",
    "a crash that keeps shared permits": "capacity.conservation",
}


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    for name in ("lab", "oracle", "scenarios", "tools"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("meson.build", "meson_options.txt"):
        shutil.copy(ROOT / name, folder)
    options = ["-Doptimization=0", "-Db_lto=false", "-Dtests=disabled"]
    subprocess.run(["meson", "setup", "build", *options], cwd=folder, check=True)
    return folder


def first_violation(lab, name, first=0, conformance=True):
    for seed in range(first, SCENARIOS_TRIED):
        # A crash is no catch: only a whole capture counts.
        if lab.evlab(
            "run", lab.write(random_scenario(random.Random(seed), first_release=name in RARE))
        ).returncode in (0, 4):
            capture = str(lab.folder / "evlab-out/s/default")
            for violation in verify(capture, conformance=conformance).violations:
                return seed, violation.rule
    return None


@pytest.mark.parametrize("name", BUGS)
def test_the_bug_still_fits_the_source(name):
    file, right, _ = BUGS[name]
    assert (ROOT / "lab" / file).read_text().count(right) == 1


def test_the_bugs_against_the_accounts_are_planted():
    assert AGAINST_THE_ACCOUNTS.keys() <= BUGS.keys()


def plant(copy, name):
    file, right, wrong = BUGS[name]
    source = copy / "lab" / file
    original = source.read_text()
    try:
        source.write_text(original.replace(right, wrong))
        subprocess.run(["ninja", "--quiet", "-C", copy / "build"], check=True)
    finally:
        source.write_text(original)


@pytest.mark.long
def test_check_exits_with_1_on_a_wrong_summary(copy, tmp_path):
    plant(copy, "an off-by-one percentile")
    lab = Lab(tmp_path, copy / "build")
    content = scenario({"a": [{"sleep": {"exp": "1ms"}}]}, [{"task": "a", "count": 100}])
    done = lab.evlab("check", lab.write(content))
    assert done.returncode == 1
    assert "INVALID" in done.stdout


@pytest.mark.long
@pytest.mark.parametrize("name", BUGS)
def test_the_oracle_catches(copy, tmp_path, name):
    plant(copy, name)
    caught = first_violation(Lab(tmp_path, copy / "build"), name)
    print(f"{name}: scenario and rule {caught}")
    assert caught
    if name in AGAINST_THE_ACCOUNTS:
        alone = first_violation(Lab(tmp_path, copy / "build"), name, caught[0], conformance=False)
        assert alone is not None
        assert alone[1] == AGAINST_THE_ACCOUNTS[name]
