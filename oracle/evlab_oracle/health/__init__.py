"""Findings: whether the service was healthy, which is apart from whether the evidence is valid."""
