"""Checks a log that another program wrote from outside its pool's lock (docs/observed-logs.md)."""
