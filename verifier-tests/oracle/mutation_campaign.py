"""Measures how many single edits of true virtual logs the oracle's rules refuse.

    python3 verifier-tests/oracle/mutation_campaign.py [PATH...] [--edits N] [--seed N]

Each edited log is bare, with `seq` renumbered and `t` never falling, so no summary and no simple
check of form gives it away. Exits with 1 below 99%, or if a survivor has no explanation.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "verifier-tests"))

from harness import Lab  # noqa: E402

# isort: split
from evlab_oracle.verify import find_captures, verify  # noqa: E402

TARGET = 0.99
TOO_LARGE_TO_COMMIT = ("balancers", "lose-a-pod", "hedging")
SHARED_CORES_TOLERANCE_NS = 2
REFUSED = "invalid"
CUT_SHORT = "unknown, as the log has lost its end"
UNEXPLAINED = "UNEXPLAINED"


class Edit(NamedTuple):
    """`count` events from `index` on give way to `events`."""

    kind: str
    index: int
    count: int
    events: list
    field: str = ""


class Log:
    def __init__(self, path):
        path = Path(path)
        text = (path / "events.jsonl" if path.is_dir() else path).read_text()
        self.header, *self.events = map(json.loads, text.splitlines())
        self.values = {}
        for event in self.events:
            del event["seq"]
            for field, value in event.items():
                self.values.setdefault(field, {})[value] = None
        self._texts = [_without_brace(event) for event in self.events]

    def text_after(self, edit):
        texts = list(self._texts)
        texts[edit.index : edit.index + edit.count] = map(_without_brace, edit.events)
        lines = (f'{{"seq": {seq}, {text}\n' for seq, text in enumerate(texts))
        return json.dumps(self.header) + "\n" + "".join(lines)

    def written_at(self, place):
        """What the scenario says at a path such as tasks.a[0].do[1]."""
        written = self.header["scenario"]
        for key, index in re.findall(r"([\w-]+)|\[(\d+)\]", place):
            written = written[key or int(index)]
        return written


def _without_brace(event):
    return json.dumps(event)[1:]


def drop(log, index, chance):
    return Edit("drop", index, 1, [])


def double(log, index, chance):
    return Edit("double", index, 0, [log.events[index]])


def swap(log, index, chance):
    """With one of the next few events. The times stay where they are."""
    events = log.events[index : index + chance.choice((2, 2, 3, 6))]
    first, last = events[0], events[-1]
    events[0], events[-1] = last | {"t": first["t"]}, first | {"t": last["t"]}
    return Edit("swap", index, len(events), events)


def change_field(log, index, chance):
    """To a near number or to a value that the field has elsewhere; now and then, remove it."""
    event = dict(log.events[index])
    field = chance.choice([field for field in event if field != "t"])
    value = event.pop(field)
    others = [other for other in log.values[field] if other != value]
    if chance.random() < 0.1:
        return Edit("change a field", index, 1, [event], field)
    if isinstance(value, int) and (not others or chance.random() < 0.5):
        event[field] = value + chance.choice((-1, 1)) if value else 1
    else:
        event[field] = chance.choice(others or [value + "2"])
    return Edit("change a field", index, 1, [event], field)


def shift_event(log, index, chance):
    return _shift("shift an event", log, index, index, chance)


def shift_instant(log, index, chance):
    """Harder to see than one event, as the turns stay whole."""
    same = [i for i, event in enumerate(log.events) if event["t"] == log.events[index]["t"]]
    return _shift("shift an instant", log, same[0], same[-1], chance)


def _shift(kind, log, first, last, chance):
    """Moves events by 1 ns to 1 ms, and takes along those that they would pass."""
    events = log.events
    time = max(0, events[first]["t"] + chance.choice((-1, 1)) * 10 ** chance.randrange(7))
    while first > 0 and events[first - 1]["t"] > time:
        first -= 1
    while last + 1 < len(events) and events[last + 1]["t"] < time:
        last += 1
    moved = [event | {"t": time} for event in events[first : last + 1]]
    return Edit(kind, first, len(moved), moved)


MUTATORS = (drop, double, swap, change_field, shift_event, shift_instant)


def _is_random(written):
    return re.search(r'"(exp|uniform|lognormal|percentiles|jitter)"', json.dumps(written))


def explain(log, edit):
    """Why a surviving log is a legal run too. This reads the scenario, and not the oracle."""
    scenario = log.header["scenario"]
    before = log.events[edit.index : edit.index + edit.count]
    name = before[0]["ev"] if before else None
    if edit.field == "until" and name in ("sleep", "backoff"):
        if _is_random(log.written_at(before[0]["step"])[name]):
            return "another drawn length for a wait that never ran out"
    elif edit.field == "value" and name == "drew":
        if _is_random(log.written_at(before[0]["place"])):
            return "another draw in range, with the same effect"
    elif edit.field == "value" and name == "chose":
        return "another choice, with the same effect"
    elif "ties" in log.header and (edit.field == "client" or name == "worker_idle"):
        return "another order of shuffled ties"
    elif edit.kind.startswith(("shift", "swap")) or (edit.kind, name) == ("drop", "submitted"):
        sources = (scenario["load"][e["source"]] for e in before if "source" in e)
        if any("rate" in each and each.get("arrivals") != "even" for each in sources):
            return "a Poisson arrival at another time"
        if edit.kind == "swap" and "ties" in log.header:
            return "another order of shuffled ties"
        if isinstance(cores := scenario.get("cores"), int) and edit.events:
            # The tolerance is in time computed, which passes more slowly on a shared core.
            slowest = max(1, len(log.values["thread"]) / cores)
            if abs(edit.events[0]["t"] - before[0]["t"]) <= SHARED_CORES_TOLERANCE_NS * slowest:
                return "a compute on shared cores that ends within its tolerance"
    return UNEXPLAINED


def mutate(path, edits, seed):
    """Counts (kind of edit, fate), and lists the edits that survived with no explanation."""
    log = Log(path)
    fates, unexplained = Counter(), []
    if log.header.get("clock") != "virtual" or log.events[-1].get("status") == "watchdog":
        return fates, unexplained
    chance = random.Random(f"{seed} {log.header['run']}")
    with tempfile.TemporaryDirectory() as folder:
        mutant = Path(folder) / "mutant.jsonl"

        def verdict_after(edit):
            mutant.write_text(log.text_after(edit))
            return verify(str(mutant)).verdict

        if verdict_after(Edit("none", 0, 0, [])) != "valid":
            raise ValueError(f"{path} is not valid as it is")
        for number in range(edits):
            mutator = MUTATORS[number % len(MUTATORS)]
            edit = mutator(log, chance.randrange(len(log.events)), chance)
            before = log.events[edit.index : edit.index + edit.count]
            if edit.events == before:
                continue
            fate = verdict_after(edit)
            if fate == "unknown":
                fate = (
                    CUT_SHORT if edit.kind == "drop" and before[0]["ev"] == "end" else UNEXPLAINED
                )
            elif fate == "valid":
                fate = explain(log, edit)
            fates[edit.kind, fate] += 1
            if fate == UNEXPLAINED:
                unexplained.append(f"{path}:{edit.index + 2}: {before} -> {edit.events}")
    return fates, unexplained


def share_refused(fates):
    """Survivors count against it, even those that are legal runs."""
    refused = (count for (_, fate), count in fates.items() if fate in (REFUSED, CUT_SHORT))
    return sum(refused) / fates.total()


def capture_thinned(folder):
    """Runs the experiments that are too large to commit at a twentieth of their load."""
    for name in TOO_LARGE_TO_COMMIT:
        content = json.loads((ROOT / "scenarios" / f"{name}.json").read_text())
        content["inject"] = [*content.get("inject", []), {"load": 0.05}]
        lab = Lab(folder)
        assert lab.evlab("run", lab.write(content, f"{name}.json")).returncode == 0
    return str(Path(folder) / "evlab-out")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--edits", type=int, default=600, help="for each log (default 600)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    fates, logs = Counter(), 0
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        paths = options.paths or [str(ROOT / "captures" / "virtual"), capture_thinned(folder)]
        campaign = partial(mutate, edits=options.edits, seed=options.seed)
        for found, unexplained in pool.map(campaign, find_captures(paths)):
            fates += found
            logs += bool(found)
            for line in unexplained:
                print(line)
    if not fates:
        parser.error("there is no virtual log to edit")
    for (kind, fate), count in sorted(fates.items()):
        print(f"{count:9,}  {kind}: {fate}")
    print(f"{share_refused(fates):.2%} of {fates.total():,} edits of {logs} logs were refused")
    return int(share_refused(fates) < TARGET or any(fate == UNEXPLAINED for _, fate in fates))


if __name__ == "__main__":
    sys.exit(main())
