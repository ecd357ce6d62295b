"""Where the events are linear, so is the work. It is counted in instructions, not timed."""

import re

import pytest

from harness import ROOT, quietly, run_program, scenario

POLL = [{"fork": "c"}, quietly({"join": "all", "timeout": "1ms"})]
LOOPS = {
    "poll": POLL,
    "poll by index": [{"fork": "c"}, quietly({"join": "all", "index": 900, "timeout": "1ms"})],
    "cancel": [{"fork": "c", "as": "g"}, {"sleep": "1ms"}, {"cancel": "g"}],
}


@pytest.mark.parametrize("name", LOOPS)
@pytest.mark.thorough
def test_unjoined_children_cost_no_more_each_as_they_pile_up(lab, name):
    def instructions(rounds):
        tasks = {"r": [{"repeat": rounds, "do": LOOPS[name]}], "c": [{"sleep": "1h"}]}
        path = lab.write(scenario(tasks))
        counter = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null"]
        done = run_program(*counter, ROOT / "build" / "evlab", "run", path, "--no-log")
        return int(re.search(r"Collected : (\d+)", done.stderr)[1])

    assert instructions(8000) < 5 * instructions(2000)
