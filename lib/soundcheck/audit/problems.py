"""How a check answers: it adds what is wrong to a list, and returns what it looked at."""

Problems = list[str]


class Skipped(Exception):
    """There is nothing for this check to look at, and that is no fault."""
