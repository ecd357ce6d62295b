"""Causes, injections, deadlines and hedges, as the oracle reads them."""

import random

import pytest
from forged_flow import FOR_THE_ACCOUNTS, hedging, injected, relay
from oracle_kit import burst, findings, jobs, observed, record, rules, run_oracle, sleep

from evlab_oracle.log.formats import OUTCOMES
from evlab_oracle.model.injections import multiplied, origins
from evlab_oracle.units import BILLION, LARGEST_VALUE
from harness import GATE, executor, quietly

CHILDREN = {
    "slow": [sleep(5), {"fail": True, "error": "timeout"}],
    "wrong": [{"fail": True, "error": "invalid"}],
    "long": [sleep(100)],
}
SLOW, WRONG = {"call": "slow"}, {"call": "wrong"}


def first_cause(capture):
    causes = []

    def watch(task, event):
        if event["ev"] in OUTCOMES and task.parent is None:
            causes.append(task.cause)

    result = capture.verify(on_accounts=lambda accounts: setattr(accounts, "watcher", watch))
    assert result.verdict == "valid"
    return causes[0]


def then(step, *cleanup):
    return {"try": [step], "finally": list(cleanup)}


def catching(cause, step):
    return {"try": [step], "catch": [], "errors": [cause]}


def in_turn(*kinds):
    return [{"fork": kind} for kind in kinds]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([quietly(SLOW), WRONG], "invalid"),
        ([catching("invalid", SLOW), WRONG], "timeout"),
        ([then(SLOW, WRONG)], "invalid"),
        ([then(SLOW, quietly(WRONG))], "timeout"),
        ([then(SLOW, catching("fault", then(WRONG, {"fail": True})))], "timeout"),
        ([then(WRONG, catching("timeout", {"deadline": "1ms", "do": [SLOW]}))], "invalid"),
        ([then(SLOW, {"retry": "r", "do": [{"fail": {"first": 2}}]})], "timeout"),
        ([then(SLOW, {"repeat": 2, "do": [quietly(then(WRONG, WRONG))]})], "timeout"),
        ([*in_turn("slow", "wrong"), {"join": "all"}], "timeout"),
        ([*in_turn("long", "slow", "wrong"), {"join": "all", "fail_fast": True}], "invalid"),
        ([{"fork": "long", "as": "g"}, {"cancel": "g"}, {"join": "all"}], "interrupted"),
        ([{"hedge": "wrong", "after": "1s"}], "invalid"),
    ],
)
def test_the_cause_is_that_of_the_error_which_got_out(steps, cause):
    assert first_cause(record(jobs(steps, tasks=CHILDREN))) == cause


def test_in_an_observed_log_the_first_bad_child_gives_the_cause():
    rows = [("submitted", 1, {"kind": "job"}), ("started", 1)]
    rows += [("submitted", child, {"kind": "work", "parent": 1}) for child in (2, 3)]
    rows += [("failed", 3, {"error": "fault"}), ("failed", 2, {"error": "open"})]
    rows += [("failed", 1, {"error": "child"}), ("work_exited", 1)]
    assert first_cause(observed({}, *rows, format=2)) == "open"
    assert rules(observed({}, *rows).verify()) == ["form.fields"]


def test_the_origins_of_a_product_are_exactly_the_values_that_give_it():
    rng = random.Random(1)
    for _ in range(2000):
        factors = rng.choices([0, 1, BILLION // 3, BILLION, 7 * BILLION + 1, BILLION**2], k=2)
        value = rng.randrange(2 ** rng.randint(1, 62))
        product = multiplied(value, factors)
        least, most = origins(product, factors)
        assert multiplied(least, factors) == product == multiplied(most, factors)
        assert least == 0 or multiplied(least - 1, factors) < product
        assert most == LARGEST_VALUE or multiplied(most + 1, factors) > product


@pytest.mark.parametrize("factor", [0, 1e-7, 0.37, 1e9])
def test_a_slowdown_that_hides_the_draws_accuses_no_true_log(factor):
    scenario = injected(jobs([{"sleep": {"exp": "10ms"}}], 1000), slow=factor)
    assert record(scenario).verify().verdict == "valid"


@pytest.mark.parametrize("forge", FOR_THE_ACCOUNTS, ids=lambda forge: forge.__name__)
def test_the_accounts_alone_refuse_it(forge):
    assert rules(forge().verify(conformance=False))[:1] == [FOR_THE_ACCOUNTS[forge]]
    assert forge().verify().verdict == "invalid"


def self_call(wait, **top):
    """The one worker waits for a task in its own queue."""
    load = [burst("job", on="pool"), burst("work", start="1h")]
    return record(jobs([wait], pool=executor(1), tasks={"work": []}, load=load, **top)).verify()


CALL = {"call": "work", "on": "pool"}
DEAF = CALL | {"on_interrupt": "ignore"}


def within_a_minute(step, **keys):
    return {"deadline": "1min", "do": [step], **keys}


@pytest.mark.parametrize(
    ("wait", "finding"),
    [
        (within_a_minute(CALL, propagate=False), "stalled"),
        (within_a_minute(DEAF), "stalled"),
        (within_a_minute(DEAF, propagate=False), "deadlock"),
        (within_a_minute(then(sleep(1), CALL), propagate=False), "deadlock"),
        ({"hedge": "work", "on": "pool", "after": "1ms"}, "deadlock"),
        ({"hedge": "work", "on": "pool", "after": "1ms", "timeout": "1min"}, "stalled"),
    ],
)
def test_at_a_horizon_only_a_timer_that_can_end_the_wait_is_help(wait, finding):
    assert findings(self_call(wait, until="1s")).keys() & {"stalled", "deadlock"} == {finding}


def test_a_cycle_that_a_deadline_breaks_is_starvation():
    assert "starvation" in findings(self_call(within_a_minute(CALL)))
    assert "starvation" not in findings(self_call(within_a_minute(DEAF, propagate=False)))


def test_a_hedge_is_help_for_the_copy_that_it_will_interrupt():
    steps = [{"hedge": "work", "after": "1ms", "timeout": "1min"}]
    scenario = jobs(
        steps, resources={"gate": GATE}, tasks={"work": [{"await": "gate"}]}, until="1s"
    )
    assert "stranded" not in findings(record(scenario).verify())
    steps[0]["losers"] = "leave"
    assert "stranded" in findings(record(scenario).verify())


@pytest.mark.parametrize(
    ("scenario", "task", "words"),
    [
        (relay(), 0, "its deadline in tasks.job[0] expires"),
        (relay(), 2, "is cancelled (a deadline has expired)"),
        (hedging(), 0, 'sends copy 2 of "work"'),
    ],
)
def test_explain_tells_it(tmp_path, scenario, task, words):
    folder = record(scenario).write(tmp_path)
    assert words in run_oracle("explain", folder, "--task", task).stdout
