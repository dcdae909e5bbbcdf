"""Every figure: a data frame in, an Altair chart out. A chart holds that one frame and derives the rest from it."""

from soundcheck.figures.comparisons import any_pair, cost, false_claims, forest, outcomes, standing, two_parts
from soundcheck.figures.data import histories, sampled, test_shares, toy_list
from soundcheck.figures.search import best_of, capacity, leaderboard, optimism, seeds, tuning
from soundcheck.figures.served import by_history, by_popularity, short_histories, slider

__all__ = [
    "any_pair",
    "best_of",
    "by_history",
    "by_popularity",
    "capacity",
    "cost",
    "false_claims",
    "forest",
    "histories",
    "leaderboard",
    "optimism",
    "outcomes",
    "sampled",
    "seeds",
    "short_histories",
    "slider",
    "standing",
    "test_shares",
    "toy_list",
    "tuning",
    "two_parts",
]
