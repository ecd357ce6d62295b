"""The JSON Schema agrees with the reader."""

import json
import random

import jsonschema
import pytest

from bad_scenarios import INCONSISTENT, MISSHAPEN
from harness import BUILD, ROOT, SCENARIOS, run_program
from random_scenarios import random_scenario

SCHEMA = json.loads((ROOT / "docs" / "scenario.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


def test_it_is_a_schema():
    assert jsonschema.Draft7Validator(VALIDATOR.META_SCHEMA).is_valid(SCHEMA)


def test_it_follows_the_readers_tables():
    made = run_program(BUILD / "lab/tests/schema", ROOT / "docs" / "scenario.schema.json")
    assert json.loads(made.stdout) == SCHEMA


@pytest.mark.parametrize("path", sorted(SCENARIOS.rglob("*.json")), ids=lambda path: path.stem)
def test_both_accept_a_shipped_scenario(lab, path):
    content = json.loads(path.read_text()) | {"$schema": "scenario.schema.json"}
    assert VALIDATOR.is_valid(content)
    assert lab.evlab("validate", lab.write(content)).returncode == 0


@pytest.mark.thorough
def test_it_accepts_the_whole_language():
    assert [s for s in range(40) if not VALIDATOR.is_valid(random_scenario(random.Random(s)))] == []


def test_it_refuses_what_is_misshapen_and_leaves_the_rest_to_the_reader():
    assert [content for content, _ in MISSHAPEN if VALIDATOR.is_valid(content)] == []
    assert [content for content, _ in INCONSISTENT if not VALIDATOR.is_valid(content)] == []
