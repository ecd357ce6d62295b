"""A quick sample of the mutation campaign."""

from collections import Counter

import pytest
from mutation_campaign import TARGET, mutate, share_refused

from harness import ROOT

SMALL_BYTES = 30_000


@pytest.mark.thorough
def test_single_edits_of_the_committed_logs_are_refused():
    fates = Counter()
    for log in sorted((ROOT / "captures" / "virtual").rglob("events.jsonl")):
        if log.stat().st_size < SMALL_BYTES:
            found, unexplained = mutate(log, edits=20, seed=1)
            assert unexplained == []
            fates += found
    assert fates.total() > 500
    assert share_refused(fates) >= TARGET
