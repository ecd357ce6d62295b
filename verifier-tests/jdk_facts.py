"""Ties tests to the facts in jdk/, so that none is silently left out."""

import pytest

from harness import ROOT, jdk_data


class Facts:
    def __init__(self, name):
        self.observed = {case["id"]: case["observed"] for case in jdk_data(name)["cases"]}
        self.setups = {case["id"]: case["setup"] for case in jdk_data(name)["cases"]}
        self.tested = set()

    def __call__(self, *ids):
        """Runs a test for each fact, with its id as `fact` and its observations as `jdk`."""
        self.tested.update(ids)
        return pytest.mark.parametrize(
            ("fact", "jdk"), [(i, self.observed[i]) for i in ids], ids=ids
        )

    def unaccounted(self):
        page = (ROOT / "docs" / "spec" / "jdk.md").read_text()
        return {fact for fact in self.observed.keys() - self.tested if f"`{fact}`" not in page}
