"""A reader for each kind of file that a team has."""
