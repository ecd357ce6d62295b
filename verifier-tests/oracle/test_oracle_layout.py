"""Imports run one way, a policy is one module, and a released format never changes."""

import ast
import re
from graphlib import TopologicalSorter

import pytest
from oracle_kit import rules
from oracle_originals import full_pool

from evlab_oracle.log.formats import Vocabulary, compose
from evlab_oracle.policies.language import POLICIES
from harness import ROOT

PACKAGE = ROOT / "oracle" / "evlab_oracle"
MODULES = {".".join(p.relative_to(PACKAGE).with_suffix("").parts): p for p in PACKAGE.rglob("*.py")}
# Any other module lies below all of these.
LAYERS = [
    {"accounts"},
    {"conformance"},
    {"why"},
    {"health"},
    {"policies"},
    {"rulebook", "running", "verify"},
    {"views", "cli", "__main__"},
]


def imports_of(name):
    """All of them, also within functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(MODULES[name].read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert "evlab_oracle" not in ast.unparse(node), "import within the package relatively"
        if isinstance(node, ast.ImportFrom) and node.level:
            base = [*name.split(".")[: -node.level], *filter(None, [node.module])]
            for alias in node.names:
                choices = ([*base, alias.name], [*base, alias.name, "__init__"], base)
                dotted = map(".".join, (*choices, [*base, "__init__"]))
                yield next(each for each in dotted if each in MODULES)


def layer_of(name):
    return next((i for i, layer in enumerate(LAYERS) if name.partition(".")[0] in layer), -1)


def test_imports_form_no_circle():
    graph = {name: set(imports_of(name)) for name in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()


def test_no_module_imports_from_a_later_layer():
    edges = [(name, each) for name in MODULES for each in imports_of(name)]
    assert [(name, each) for name, each in edges if layer_of(each) > layer_of(name)] == []


@pytest.mark.parametrize("policy", ["gate"])
def test_a_policy_is_named_in_few_files(policy):
    sources = [path for path in PACKAGE.rglob("*.*") if path.suffix != ".pyc"]
    naming = [path for path in sources if re.search(f"(?i)(?<![a-z]){policy}", path.read_text())]
    assert 1 <= len(naming) <= 4, naming


def format_1(*later):
    return compose(1, True, [*(part for each in POLICIES for part in each.vocabulary), *later])


def test_a_later_format_adds_nothing_to_an_earlier_one():
    later = Vocabulary(2, exact={"tripped": "res", "failed": "cause"}, words={"error": "open"})
    first, second = format_1(later), compose(2, True, [later])
    failed = {"ev": "failed", "task": 0, "error": "open", "cause": 0}
    assert first.errors == ("fault", "rejected", "timeout", "interrupted", "child")
    assert first.events.flaw(failed)
    assert first.events.flaw({"ev": "tripped", "res": "a"})
    assert second.events.flaw(failed) is None


@pytest.mark.parametrize("number", ["format", "engine", "scenario.format"])
def test_a_number_from_a_later_release_is_unknown(number):
    capture = full_pool().bare()
    holder = capture.header["scenario"] if "." in number else capture.header
    holder[number.rpartition(".")[2]] = 1000
    result = capture.verify()
    assert (result.verdict, result.exit_code) == ("unknown", 4)
    assert number.rpartition(".")[2] in result.reason


def test_an_unknown_type_of_resource_is_refused():
    capture = full_pool().bare()
    capture.header["scenario"]["resources"]["other"] = {"type": "turnstile"}
    assert rules(capture.verify()) == ["form.scenario"]
