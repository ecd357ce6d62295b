"""The scenario in a log's header, read with the oracle's own defaults."""
