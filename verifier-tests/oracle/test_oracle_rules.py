"""Every rule is seen to fire, and is documented."""

import json
from importlib import import_module
from pathlib import Path

import forged_events
import pytest
import rules_page
from oracle_kit import rules, run_oracle
from oracle_originals import full_pool

from evlab_oracle.model.values import JavaRandom
from evlab_oracle.rulebook import RULES
from which_build import IS_COMPILED

FORGERIES = [
    (forge.rule, forge)
    for path in sorted(Path(__file__).parent.glob("forged_*.py"))
    for forge in vars(import_module(path.stem)).values()
    if hasattr(forge, "rule")
]


@pytest.mark.parametrize(("rule", "forge"), FORGERIES, ids=[f.__name__ for _, f in FORGERIES])
def test_forgery_is_caught_by_its_rule(rule, forge):
    result = forge().verify()
    assert rules(result)[:1] == [rule], result.violations
    assert (result.verdict, result.exit_code) == ("invalid", 1)


def test_every_rule_has_a_forgery():
    assert {rule for rule, _ in FORGERIES} == {rule.name for rule in RULES}


@pytest.mark.skipif(IS_COMPILED, reason="it reads the source of each invariant")
def test_the_docs_show_every_rule_and_the_code_of_each_invariant():
    page = rules_page.PAGE.read_text()
    assert page == rules_page.refreshed(page), "run verifier-tests/oracle/rules_page.py"
    assert [rule.name for rule in RULES if page.count(f"`{rule.name}`") == 0] == []


def test_verdicts_are_the_same_without_assertions(tmp_path):
    for index, (_, forge) in enumerate(FORGERIES):
        forge().write(tmp_path / str(index))
    full_pool().write(tmp_path / str(len(FORGERIES)))
    output = run_oracle("verify", tmp_path, "--json", python_options=["-O"]).stdout
    *forged, true = map(json.loads, output.splitlines())
    assert [each["violations"][0]["rule"] for each in forged] == [rule for rule, _ in FORGERIES]
    assert true["verdict"] == "valid"


def test_a_violation_cites_the_lines_that_prove_it():
    capture = forged_events.queue_one_too_long()
    [violation] = capture.verify().violations
    assert violation.lines == [capture.line(event) for event in capture.all("queued")]


def test_java_random_gives_the_well_known_sequence():
    random = JavaRandom(42)
    assert [random.next_int(10) for _ in range(5)] == [0, 3, 8, 4, 0]
