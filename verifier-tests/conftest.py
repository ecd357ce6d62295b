"""Puts the oracle and the helpers on the path, and gives the tests a lab to run."""

import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE))

from harness import Lab  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
