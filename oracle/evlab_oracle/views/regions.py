"""Grids: which settings pass, and what each severity of each fault did."""

from itertools import combinations
from typing import NamedTuple

from ..result import Json

_MOST_CELLS_A_SIDE = 100
_MOST_GRIDS = 6
# Each with its mark, so that colour is never alone.
_SETTINGS = {
    "winner": "★",
    "passes": "●",
    "mixed": "◐",
    "unproven": "○",
    "unjudged": "·",
    "fails": "✕",
    "undecided": "?",
    "untried": "",
}
_SETTINGS_IN_WORDS = {
    "winner": "the answer",
    "passes": "passes every seed",
    "mixed": "holds settings that pass, and others that fail",
    "unproven": "passed the few seeds that it ran",
    "unjudged": "ran, with no goal to meet",
    "fails": "fails",
    "undecided": "undecided, which is no pass",
    "untried": "not tried",
}
_NO_PASS = {"fails", "undecided"}
_GRADES = {
    "lasts": "✕",
    "spreads": "◆",
    "lingers": "▲",
    "contained": "■",
    "survived": "●",
    "undecided": "?",
    "untried": "",
}

_GRADES_IN_WORDS = {
    "lasts": "lasts: the outage goes on after the fault",
    "spreads": "spreads: more goes down than needs that part",
    "lingers": "lingers: slow to come back",
    "contained": "contained: only requests that need that part are lost, which may be all",
    "survived": "survived: no more is lost than the goals allow",
    "undecided": "undecided",
    "untried": "not tried",
}


class Grid(NamedTuple):
    title: str
    corner: str
    columns: list[str]
    # Each a label, and the state of each cell.
    rows: list[tuple[str, list[str]]]
    marks: dict[str, str]
    words: dict[str, str]
    note: str = ""

    @property
    def states(self) -> list[str]:
        shown = {state for _, cells in self.rows for state in cells}
        return [each for each in self.marks if each in shown]


def _bins(values: list[str]) -> tuple[int, list[str]]:
    size = -(-len(values) // _MOST_CELLS_A_SIDE)
    parts = (values[at : at + size] for at in range(0, len(values), size))
    return size, [" to ".join(dict.fromkeys((each[0], each[-1]))) for each in parts]


def _state_of(states: set[str]) -> str:
    if "winner" not in states and states & _NO_PASS and states - _NO_PASS:
        return "mixed"
    return next((each for each in _SETTINGS if each in states), "untried")


def of_settings(axes: list[Json], points: list[Json], is_a_sweep: bool) -> list[Grid]:
    """One for each two axes. A point has its place `at` and its `state`."""
    pairs = list(combinations(range(len(axes)), 2)) or [(0, 0)] * len(axes)
    has_goals = not any(point["state"] == "unjudged" for point in points)
    title = "Which settings pass" if has_goals else "Which settings ran"
    winner = next((each["at"] for each in points if each["state"] == "winner"), None)
    words = _SETTINGS_IN_WORDS | (
        {"winner": "passes, and is first in the table"} if is_a_sweep else {}
    )
    grids = []
    for one, other in pairs[:_MOST_GRIDS]:
        (height, rows), (width, columns) = (_bins(axes[each]["values"]) for each in (one, other))
        if one == other:
            rows = [""]
        cells: list[list[set[str]]] = [[set() for _ in columns] for _ in rows]
        for point in points:
            at = point["at"]
            # A failure with other values of the rest says nothing of this cell.
            if not winner or all(
                at[i] == winner[i] for i in range(len(at)) if i not in (one, other)
            ):
                cells[at[one] // height * (one != other)][at[other] // width].add(point["state"])
        names = [axes[each]["name"] for each in dict.fromkeys((one, other))]
        rest = (
            "The other settings are as at the star."
            if winner
            else "A cell holds all that were tried with those values."
        )
        notes = [rest] if len(axes) > 2 else []
        if len(pairs) > _MOST_GRIDS:
            notes.append(f"{len(pairs) - _MOST_GRIDS} more pairs are not drawn.")
        grids.append(
            Grid(
                f"{title}, by {' and '.join(names)}",
                " ↓ ".join(names) + " →",
                columns,
                [
                    (label, list(map(_state_of, row)))
                    for label, row in zip(rows, cells, strict=True)
                ],
                _SETTINGS,
                words,
                " ".join(notes),
            )
        )
    return grids


def of_faults(faults: list[Json]) -> list[Grid]:
    """One for each scale of severity."""
    rows: dict[tuple[str, ...], list[tuple[str, list[str]]]] = {}
    for each in faults:
        rows.setdefault(tuple(each["severities"]), []).append((each["name"], each["grades"]))
    return [
        Grid(
            f"What each fault does, from {scale[0]} to {scale[-1]}"
            if scale[0]
            else "The faults with no severity",
            "fault",
            [each or "grade" for each in scale],
            own,
            _GRADES,
            _GRADES_IN_WORDS,
            "The worst of the seeds that ran there. ",
        )
        for scale, own in rows.items()
    ]
