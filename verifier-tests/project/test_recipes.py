"""The manual's workflow and its notebook, run as they are written."""

import re
import shutil
import sys

import pytest
import yaml
from examples import shell

from harness import BUILD, ROOT, SCENARIOS, run_program


def block(page, language):
    text = (ROOT / "docs" / "how-to" / page).read_text()
    return re.search(rf"^```{language}\n(.*?)^```", text, re.M | re.S)[1]


@pytest.mark.thorough
@pytest.mark.parametrize(("connections", "passes"), [(1, False), (8, True)])
def test_the_workflow_judges_a_change_of_application_yml(lab, connections, passes):
    for side in (lab.folder / "base", lab.folder):
        shutil.copytree(SCENARIOS / "shop", side, dirs_exist_ok=True)
        (side / "goals.json").write_text(block("gate-a-change.md", "json"))
    settings = lab.folder / "application.yml"
    settings.write_text(
        re.sub(r"(maximum-pool-size:) 4", rf"\1 {connections}", settings.read_text())
    )
    (lab.folder / "evlab").mkdir()
    (lab.folder / "evlab" / "build").symlink_to(BUILD)
    steps = yaml.safe_load(block("gate-a-change.md", "yaml"))["jobs"]["capacity"]["steps"]
    install, *commands = (step["run"] for step in steps if "run" in step)
    assert (ROOT / install.removeprefix("evlab/")).exists()
    done = shell("\n".join(["GITHUB_STEP_SUMMARY=summary.md", *commands]), lab.folder)
    assert done.returncode == (0 if passes else 3), done.stdout
    assert f"params.connections: 4 -> {connections}" in (lab.folder / "summary.md").read_text()
    assert ("<failure" not in (lab.folder / "evlab.xml").read_text()) == passes


@pytest.mark.thorough
def test_the_notebook_loads_the_sheets(lab):
    (lab.folder / "scenarios").symlink_to(SCENARIOS)
    assert shell(block("use-a-notebook.md", "sh"), lab.folder).returncode == 0
    done = run_program(sys.executable, "-c", block("use-a-notebook.md", "python"), cwd=lab.folder)
    assert re.search(r"^bulkhead +0\.0$", done.stdout, re.M), done.stderr
