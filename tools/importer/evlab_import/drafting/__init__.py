"""Writing the scenario."""
