"""The manual is true: its `sh` blocks run, and its `console` blocks show real output."""

import re

import pytest
from examples import PAGES, with_real_output

from harness import BUILD, ROOT, SCENARIOS, run_program

DOCS = ROOT / "docs"
MOST_WORDS = 19_000


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.M | re.S)


def pages(wanted=lambda page: True):
    return pytest.mark.parametrize(
        "page", list(filter(wanted, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
    )


@pages(lambda page: blocks(page, "sh|console"))
@pytest.mark.thorough
def test_its_commands_do_what_it_says(lab, page):
    assert with_real_output(page.read_text(), lab.folder) == page.read_text()


@pages(lambda page: blocks(page, "json") and "Save this as" not in page.read_text())
@pytest.mark.thorough
def test_its_scenarios_hold(lab, page):
    for _, text in blocks(page, "json"):
        assert lab.evlab("run", lab.write(text), "--verify").returncode == 0


@pages(lambda page: blocks(page, "jsonl"))
def test_its_events_are_those_of_the_references_example(lab, page):
    [(_, text), *_] = blocks(DOCS / "reference" / page.relative_to(DOCS / "spec"), "json")
    log = (lab.capture(text) / "events.jsonl").read_text()
    for _, lines in blocks(page, "jsonl"):
        assert set(lines.splitlines()) <= set(log.splitlines())


def test_the_manual_stays_short():
    manual = [page for page in PAGES[1:] if not {"spec", "development"} & set(page.parts)]
    prose = (re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S) for page in manual)
    assert sum(len(re.findall(r"\S*\w\S*", text)) for text in prose) <= MOST_WORDS


@pages()
def test_its_links_and_paths_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
    for path in re.findall(
        r"`((?:lab|oracle|tools|docs|verifier-tests)/[\w./-]*)`", page.read_text()
    ):
        assert (ROOT / path).exists(), path


def test_every_experiment_and_page_is_listed():
    experiments = (DOCS / "reference" / "experiments.md").read_text()
    paths = [*SCENARIOS.glob("*.json"), *SCENARIOS.glob("incidents/*.json")]
    assert [path.stem for path in paths if f"| `{path.stem}` |" not in experiments] == []
    reached = [PAGES[0]]
    for page in reached:
        paths = re.findall(r"\]\(([^)#]*\.md)", page.read_text())
        reached += {(page.parent / path).resolve() for path in paths} - set(reached)
    assert set(PAGES) - set(reached) == set()


@pytest.mark.parametrize(
    ("program", "commands"),
    [
        (
            "evlab",
            "init validate run check map chaos why tune find sweep replay import fit compare",
        ),
        ("evlab-oracle", "verify explain report trace"),
    ],
)
def test_the_man_page_has_every_option(program, commands):
    page = (ROOT / "tools" / "install" / f"{program}.1").read_text().replace("\\-", "-")
    for command in commands.split():
        options = re.findall(r"--[a-z-]+", run_program(BUILD / program, command, "--help").stdout)
        assert {each for each in (command, *options) if each not in page} <= {"--help"}
