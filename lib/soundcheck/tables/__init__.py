"""The data behind every figure, as data frames made from a study's records alone."""

from soundcheck.tables.finalists import pairs, seeds, standing, two_parts
from soundcheck.tables.harness import toy_lists
from soundcheck.tables.sampling import sampled
from soundcheck.tables.served import by_history, by_popularity, calibration, lists, short_histories, slider
from soundcheck.tables.split import histories, test_shares
from soundcheck.tables.trials import best_of, capacity, leaderboard, optimism, tuning

__all__ = [
    "best_of",
    "by_history",
    "by_popularity",
    "calibration",
    "capacity",
    "histories",
    "leaderboard",
    "lists",
    "optimism",
    "pairs",
    "sampled",
    "seeds",
    "short_histories",
    "slider",
    "standing",
    "test_shares",
    "toy_lists",
    "tuning",
    "two_parts",
]
