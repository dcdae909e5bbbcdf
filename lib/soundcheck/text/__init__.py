"""The report's computed sentences. Each reads the result, and reads as well when it goes the other way."""

from soundcheck.text.closing import cost, order, reproduction
from soundcheck.text.markup import Markup, counted, fill, listed
from soundcheck.text.safeguards import (
    best_of,
    budget,
    capacity,
    edges,
    optimism,
    reading,
    sampled,
    seeds,
    test_shares,
    tuning,
)
from soundcheck.text.served import by_history, by_popularity, no_recommender, short_histories, slider
from soundcheck.text.verdicts import (
    aside,
    calibration,
    finding,
    headline,
    held_up,
    how_many_real,
    power,
    replication,
    verdict_table,
)

__all__ = [
    "Markup",
    "aside",
    "best_of",
    "budget",
    "by_history",
    "by_popularity",
    "calibration",
    "capacity",
    "cost",
    "counted",
    "edges",
    "fill",
    "finding",
    "headline",
    "held_up",
    "how_many_real",
    "listed",
    "no_recommender",
    "optimism",
    "order",
    "power",
    "reading",
    "replication",
    "reproduction",
    "sampled",
    "seeds",
    "short_histories",
    "slider",
    "test_shares",
    "tuning",
    "verdict_table",
]
