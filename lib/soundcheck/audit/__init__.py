"""Checking a study's records against each other, its site against its records, and both against the data."""

Problems = list[str]  # a check adds what is wrong to such a list, and returns what it looked at


class Skipped(Exception):
    """There is nothing for a check to look at, and that is no fault."""
