"""One request, step by step. These tables come from a recommender, not from the records."""

import numpy as np
import pandas as pd

from soundcheck.serve.recommender import Recommender

SHOWN = 10


def example(system: Recommender) -> np.ndarray:
    """Three popular items that go together, chosen from the weights and from nobody's history."""
    popular = np.argsort(-system.listeners, kind="stable")[:60]
    anchor = popular[min(5, len(popular) - 1)]
    near = np.argsort(-system.weights.between(np.array([anchor]), popular)[0], kind="stable")
    return np.sort([anchor, *[item for item in popular[near] if item != anchor][:2]]).astype(np.int32)


def looked_up(system: Recommender, picks: np.ndarray) -> pd.DataFrame:
    place = np.argsort(np.argsort(-system.listeners, kind="stable")) + 1
    names = [system.item_names[item] for item in picks]
    return pd.DataFrame({"name": names, "place": place[picks], "catalogue": len(place)}).sort_values("place")


def scored(system: Recommender, picks: np.ndarray) -> pd.DataFrame:
    """The highest scores before masking, and the picks' own, as the parts that each pick adds."""
    scores = system.weights.between(picks, np.arange(len(system.item_names))).sum(axis=0)  # with B's zero diagonal
    shown = np.union1d(np.argsort(-scores, kind="stable")[:SHOWN], picks)
    shown = shown[np.argsort(-scores[shown], kind="stable")]
    rows = []
    for place, (item, added) in enumerate(zip(shown, system.weights.between(picks, shown).T, strict=True), 1):
        ends = {True: 0.0, False: 0.0}  # positive parts stack to the right of zero, negative ones to the left
        for pick, weight in zip(picks, added.tolist(), strict=True):
            start, ends[weight > 0] = ends[weight > 0], ends[weight > 0] + weight
            row = (place, system.item_names[item], system.item_names[pick], weight, start, ends[weight > 0])
            rows.append((*row, float(scores[item]), bool(item in picks)))
    return pd.DataFrame(rows, columns=["place", "name", "pick", "weight", "from", "to", "score", "played"]).round(5)


def ranked(system: Recommender, picks: np.ndarray, k: int = SHOWN) -> pd.DataFrame:
    scores, rows = system.scores(picks), []
    for diversity in 0, 0.25, 0.5, 0.75, 1:
        for place, item in enumerate(system.select(scores, picks, k, diversity), 1):
            rows.append((diversity, place, system.item_names[item], float(scores[item])))
    return pd.DataFrame(rows, columns=["diversity", "place", "name", "score"]).round(5)
