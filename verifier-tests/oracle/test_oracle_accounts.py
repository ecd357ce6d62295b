"""The accounts stand on their own, with conformance switched off or wrong."""

import copy
import json
import random

import pytest
from oracle_kit import rules
from oracle_originals import full_pool
from test_oracle_rules import FORGERIES

from evlab_oracle.policies.executor import Executor
from evlab_oracle.rulebook import CONFORMANCE, INVARIANTS
from evlab_oracle.verify import verify
from harness import ROOT
from random_scenarios import random_scenario
from which_build import IS_COMPILED

NAMES = {entry.rule.name for entry in INVARIANTS}
AGAINST_AN_INVARIANT = [
    (rule, forge) for rule, forge in FORGERIES if rule in NAMES and not forge.needs_conformance
]


@pytest.mark.parametrize(
    ("rule", "forge"), AGAINST_AN_INVARIANT, ids=[f.__name__ for _, f in AGAINST_AN_INVARIANT]
)
def test_the_accounts_alone_catch_a_forgery_against_an_invariant(rule, forge):
    assert rules(forge().verify(conformance=False))[:1] == [rule]


def test_the_accounts_alone_rebuild_the_summary_and_say_what_they_skip():
    logs = sorted((ROOT / "captures" / "virtual").rglob("events.jsonl"))
    small = [log for log in logs if log.stat().st_size < 30_000]
    assert small
    for log in small:
        result = verify(str(log), conformance=False)
        assert result.summary == json.loads(log.with_name("summary.json").read_text())
        assert set(result.skipped) == {rule.name for rule in CONFORMANCE}


@pytest.mark.skipif(IS_COMPILED, reason="compiled code cannot be patched")
def test_a_queue_bound_that_is_wrong_in_both_the_log_and_conformance(monkeypatch):
    capture = full_pool().bare()
    # The log is that of a queue of 2, under a header that says 1.
    capture.header["scenario"]["resources"]["pool"]["queue"] = 1
    monkeypatch.setattr("evlab_oracle.rules.form.check_run_id", lambda header, line: None)
    monkeypatch.setattr(Executor, "has_room", lambda pool: len(pool.fresh) <= pool.settings.queue)
    assert rules(capture.verify()) == ["capacity.queue"]

    def without_that_invariant(accounts):
        accounts.resources["pool"].queue_bound += 1

    assert capture.verify(on_accounts=without_that_invariant).verdict == "valid"


def scramble(events, chance):
    """Well-formed events in a wrong place, or with another event's value in a field."""
    index, other = chance.randrange(len(events)), chance.choice(events)
    shared = sorted(events[index].keys() & other.keys() - {"t"})
    match chance.randrange(3):
        case 0:
            del events[index]
        case 1:
            events.insert(index, other | {"t": events[index]["t"]})
        case _:
            events[index] = events[index] | {(key := chance.choice(shared)): other[key]}


def scrambled_logs(lab, seed, count):
    chance = random.Random(seed)
    log = lab.capture(random_scenario(chance)) / "events.jsonl"
    header, *events = map(json.loads, log.read_text().splitlines()[:300])
    for _ in range(count if len(events) > 3 else 0):
        edited = copy.copy(events)
        for _ in range(chance.randint(1, 3)):
            scramble(edited, chance)
        numbered = (event | {"seq": seq} for seq, event in enumerate(edited))
        yield lab.write("".join(f"{json.dumps(each)}\n" for each in (header, *numbered)), "log")


@pytest.mark.parametrize("batch", range(3))
@pytest.mark.thorough
def test_what_the_accounts_alone_refuse_both_layers_refuse_no_later(lab, batch):
    refused = 0
    for seed in range(batch * 10, batch * 10 + 10):
        for log in scrambled_logs(lab, seed, 12):
            alone, both = verify(str(log), conformance=False), verify(str(log))
            if alone.violations:
                refused += 1
                assert both.violations[0].lines[-1] <= alone.violations[0].lines[-1]
    assert refused > 20
