"""The built-in models. Each is a small class with `fit(train)` and `score(users)`; see `base.Model`.

This package imports nothing else of Soundcheck, so a model cannot reach a test set. Importing it is cheap: numba,
implicit and torch load only when a model is fitted.
"""

import importlib

from soundcheck.models.base import Model

# A model's name is that of its module. This is also the order in which the report presents them.
_CLASSES = [
    "popularity.Popularity",
    "itemknn.ItemKNN",
    "userknn.UserKNN",
    "bm25.BM25",
    "rp3beta.RP3Beta",
    "gfcf.GFCF",
    "als.ALS",
    "bpr.BPR",
    "multvae.MultVAE",
    "ease.EASE",
    "trending.Trending",
    "rules.Rules",
]
MODELS: dict[str, type[Model]] = {
    name: getattr(importlib.import_module(f"{__name__}.{name}"), kind)
    for name, kind in (c.split(".") for c in _CLASSES)
}
# The parts that some of them play outside the comparison.
FLOOR = "popularity"  # what a personal model has to beat, and the answer to a request with no history
SERVED = "ease"  # its item × item weights are the recommender
EMBEDDER = "als"  # its item vectors say how alike two items are, and its sweep shows what capacity does
