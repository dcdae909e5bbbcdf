"""Soundcheck's side of the benchmark. Each work warms its compiled code first, as the peers' side does."""

from typing import Any

import numpy as np
from measuring import (
    EASE_PENALTY,
    FACTORS,
    GOWALLA_K,
    GOWALLA_PENALTY,
    NEIGHBOURS,
    Case,
    K,
    Result,
    answer,
    latency,
    timed,
)
from our_tuning import tuned

import eval_core
from soundcheck.models.base import Model
from soundcheck.models.bpr import BPR
from soundcheck.models.ease import EASE
from soundcheck.search import trial
from soundcheck.search.pool import Data


def fitted(name: str, train: Any, **settings: Any) -> Any:
    return trial.Fit("", name, settings, 0).fitted(train)


def scored(model: Model, case: Case, metric: str = "ndcg", k: int = K) -> float:
    ranks, _ = trial.rank(model, Data(case.train, case.test), case.threads)
    held = np.diff(case.test.indptr)
    return float(eval_core.metrics(eval_core.ascending(ranks, held), held, k)[metric].mean())


def warm(case: Case, name: str, **settings: Any) -> None:
    corner = Data(case.train[:900, :300], case.test[:900, :300])
    trial.rank(fitted(name, corner.seen, **settings), corner, 1)


def neighbours(case: Case, name: str) -> Result:
    settings = {"neighbours": NEIGHBOURS} | ({"solver": "native"} if name == "bm25" else {})  # as the search has it
    warm(case, name, **settings)
    seconds, score = timed(lambda: scored(fitted(name, case.train, **settings), case), 2)
    return {"seconds": seconds, "accuracy": score}


def gowalla_ease(case: Case, form: str) -> Result:
    warm(case, "ease", form=form)
    seconds, model = timed(lambda: fitted("ease", case.train, regularization=GOWALLA_PENALTY, form=form))
    case.keep_a_tenth()
    model.train = case.train
    return {"seconds": seconds, "accuracy": scored(model, case, "recall", GOWALLA_K)}


def ease(case: Case) -> EASE:
    return fitted("ease", case.train, regularization=EASE_PENALTY)


def ease_trial(case: Case) -> Result:
    warm(case, "ease")
    seconds, score = timed(lambda: scored(ease(case), case))
    return {"seconds": seconds, "accuracy": score}


def rank_ease(case: Case) -> Result:
    model = ease(case)
    seconds, score = timed(lambda: scored(model, case), 3)
    return {"seconds": seconds, "accuracy": score}


def rank_factors(case: Case) -> Result:
    model = BPR()
    model.user_factors, model.item_factors = case.array("user_factors"), case.array("item_factors")
    seconds, score = timed(lambda: scored(model, case), 3)
    return {"seconds": seconds, "accuracy": score}


def lists(case: Case, score: Any) -> Result:
    from soundcheck.serve import everyone

    seconds, blocks = timed(lambda: list(everyone.ranked(score, case.train, K)), 3)
    return {"seconds": seconds, "accuracy": float(np.mean(np.concatenate([item[::K] for _, item, _, _ in blocks])))}


def lists_ease(case: Case) -> Result:
    return lists(case, ease(case).score)


def lists_factors(case: Case) -> Result:
    model = BPR()
    model.user_factors, model.item_factors = case.array("user_factors"), case.array("item_factors")
    return lists(case, model.score)


def bpr_epoch(case: Case) -> Result:
    """By triples, as implicit's is, and not in batches."""
    warm(case, "bpr", epochs=1)
    seconds, model = timed(lambda: fitted("bpr", case.train, factors=FACTORS, learning_rate=0.05, epochs=10))
    return {"seconds": seconds / 10, "accuracy": scored(model, case)}


def compare_files(case: Case) -> Result:
    from soundcheck.comparison import compare

    runs = sorted(case.folder.glob("run-*.txt"))
    seconds, result = timed(lambda: compare(case.folder / "truth.txt", runs, k=K), 2)
    return {"seconds": seconds, "accuracy": result.metrics[runs[0].stem]["ndcg"]}


def request(case: Case) -> Result:
    from soundcheck.serve.recommender import Recommender

    model, (users, items) = ease(case), ([str(n) for n in range(size)] for size in case.train.shape)
    vectors, listeners = case.array("item_factors"), model.listeners.astype(np.float32)
    Recommender(model.weights, vectors, listeners, items, items, users, case.binary).save(case.folder / "served")
    system = Recommender.load(case.folder / "served")  # as a user has it: mapped from disk
    return latency(lambda user: [i.id for i in system.recommend(user=users[user]).items], case.requests())


if __name__ == "__main__":
    answer(
        tuned,
        neighbours,
        gowalla_ease,
        ease_trial,
        rank_ease,
        rank_factors,
        lists_ease,
        lists_factors,
        bpr_epoch,
        compare_files,
        request,
    )
