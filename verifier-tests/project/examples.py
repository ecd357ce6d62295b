"""Runs the manual's examples. As a program, it writes their output into the pages."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS))

from harness import BUILD, ROOT  # noqa: E402

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CUT = "..."
PROGRESS = re.compile(r"^(still working, .*|verifying .*|.*not verified yet.*)\n", re.M)
# A scenario that the text before it gives a name to, or commands.
BLOCK = re.compile(
    r"(?:Save this as `([\w.-]+)`:\n\n```(?:json|yaml)|^```(sh|console))\n(.*?)^```", re.M | re.S
)


def shell(script, folder):
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def cut_alike(printed, shown):
    """The output, with as many lines before and after its one cut as the page shows."""
    if CUT not in shown:
        return printed
    before, after = shown.index(CUT), len(shown) - shown.index(CUT) - 1
    return [*printed[:before], CUT, *printed[max(before, len(printed) - after) :]]


def with_real_output(text, folder):
    """The page as it should read. Raises AssertionError if an `sh` block fails."""
    for name in ("scenarios", "captures"):
        (folder / name).symlink_to(ROOT / name)

    def run(block):
        name, language, body = block.groups()
        if name:
            (folder / name).write_text(body)
        elif language == "sh":
            done = shell(body, folder)
            assert done.returncode == 0, done.stdout
        else:
            lines = []
            for command, *shown in map(str.splitlines, re.split(r"^\$ ", body, flags=re.M)[1:]):
                lines += [
                    f"$ {command}",
                    *cut_alike(PROGRESS.sub("", shell(command, folder).stdout).splitlines(), shown),
                ]
            return "\n".join(["```console", *lines, "```"])
        return block[0]

    return BLOCK.sub(run, text)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or PAGES):
        with tempfile.TemporaryDirectory() as scratch:
            page.write_text(with_real_output(page.read_text(), Path(scratch)))
