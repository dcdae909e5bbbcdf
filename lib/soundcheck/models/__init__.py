"""The built-in models. Each is a small class with `fit(train)` and `score(users)`; see `base.Model`.

This package imports nothing else of Soundcheck, so a model cannot reach a test set. Importing it is cheap: NumPy,
numba, implicit and torch load only when a model is fitted.
"""

from soundcheck.models.als import ALS
from soundcheck.models.base import Model
from soundcheck.models.bm25 import BM25
from soundcheck.models.bpr import BPR
from soundcheck.models.ease import EASE
from soundcheck.models.multvae import MultVAE
from soundcheck.models.popularity import Popularity

MODELS: dict[str, type[Model]] = {
    "popularity": Popularity,
    "als": ALS,
    "bpr": BPR,
    "bm25": BM25,
    "multvae": MultVAE,
    "ease": EASE,
}
