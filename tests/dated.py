"""Small studies of dated data."""

import random

from kit import QUICK, make_study, plays, write_rows

import make_split
from soundcheck.config import params
from soundcheck.record import events, parts
from soundcheck.study import runner

START, DAY = 1_600_041_600, 86_400  # 2020-09-14


HEADER = ("user", "artist", "timestamp")


def dated(seed=0, users=150):
    """A row per play, over 100 days. Some pairs are played again, and some users and items arrive late."""
    rng, rows = random.Random(seed), []
    for user, item, _ in plays(users):
        arrival = 70 if user[-1] == "7" else 85 if item.startswith("W") else 0
        rows += [(user, item, START + DAY * rng.randrange(arrival, 100)) for _ in range(rng.choice([1, 1, 2]))]
    return [*rows, ("too late", "Low", START + 99 * DAY)]


def study_of(root, by, rows, models=QUICK, **split):
    path = make_study(root, models, split={"by": by, **split})
    write_rows(root / "plays.csv", rows, HEADER)
    return path


def made(path):
    """The split, each matrix as {(user, item): count}, and what the search's models get."""
    study = params.load(path)
    split = events.Split(**make_split.ensure(study))
    stored = parts.Parts(study, split.hashes)
    found = {name: pairs(stored.matrix(name), stored.labels()) for name in ("train", "search_test", "known")}
    return split, found, runner.data_for(study, split, "search_test")


def pairs(matrix, labels):
    return {(labels["user_ids"][u], labels["item_ids"][i]): n for (u, i), n in matrix.todok().items()}
