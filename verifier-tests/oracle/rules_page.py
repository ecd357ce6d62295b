"""Writes the rules into docs/spec/invariants.md. Run it after changing one."""

import inspect
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "oracle"))

from evlab_oracle.rulebook import INVARIANTS, RULES  # noqa: E402

PAGE = ROOT / "docs" / "spec" / "invariants.md"


def invariant(rule):
    check = next(entry.action for entry in INVARIANTS if entry.rule == rule)
    path = Path(inspect.getfile(check)).relative_to(ROOT)
    logs = "It also holds for observed logs" if rule.observed else "It holds for exact logs"
    return (
        f"### `{rule.name}`\n\n{rule.statement}\n\n"
        f"{logs}, and is checked by `{check.__name__}` in [`{path.name}`](../../{path}).\n"
    )


def row(rule):
    return f"| `{rule.name}` | {rule.statement} | {'yes' if rule.observed else ''} |\n"


def refreshed(page):
    invariants = {entry.rule for entry in INVARIANTS}
    parts = {
        "invariants": "\n".join(invariant(rule) for rule in RULES if rule in invariants),
        "other rules": "| Rule | Statement | Observed |\n| --- | --- | --- |\n"
        + "".join(row(rule) for rule in RULES if rule not in invariants),
    }
    return re.sub(
        r"<!-- ([a-z ]+) -->\n.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n\n{parts[match[1]]}\n<!-- end -->",
        page,
        flags=re.S,
    )


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text()))
