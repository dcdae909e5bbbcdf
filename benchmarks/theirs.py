"""The peers' side of the benchmark. It runs in their environment, and imports nothing of Soundcheck."""

import functools
import importlib.util
import itertools
import os
import warnings
from typing import Any

import by_hand
import numpy as np
from measuring import (
    EASE_PENALTY,
    FACTORS,
    GOWALLA_K,
    NEIGHBOURS,
    RESAMPLES,
    Case,
    K,
    Result,
    answer,
    latency,
    timed,
)
from their_tuning import IRSPACK, dense_vae_tuned, irspack_tuned, laid_out
from threadpoolctl import threadpool_limits

SANSA_PENALTY, SANSA_DENSITY = 5.0, 0.004  # the highest recall of five settings; none reaches ours


def irspack_ease(case: Case) -> Any:
    """With the weights that `ease_stages` left, if it has run."""
    from irspack import DenseSLIMRecommender

    model = DenseSLIMRecommender(case.binary, reg=EASE_PENALTY)
    if (case.folder / "ease.npy").exists():
        model._W = case.array("ease")
        return laid_out(model)
    return laid_out(model.learn())


def irspack_ndcg(model: Any, case: Case, batch: int) -> float:
    from irspack import Evaluator

    return Evaluator(case.test, cutoff=K, n_threads=case.threads, mb_size=batch).get_score(model)["ndcg"]


def ease_stages(case: Case) -> Result:
    """The faster of irspack and LensKit at fitting, plus the faster of irspack and SciPy at ranking."""
    from irspack import DenseSLIMRecommender

    fits = {}
    fits["irspack"], model = timed(DenseSLIMRecommender(case.binary, reg=EASE_PENALTY).learn)
    np.save(case.folder / "ease.npy", laid_out(model).W)
    if importlib.util.find_spec("lenskit"):
        fits["LensKit"] = lenskit_fit(case)
    ranking = ease_rank(case)
    return ranking | {"seconds": min(fits.values()) + ranking["seconds"], "fitting": fits}


def lenskit_fit(case: Case) -> float:
    import pandas as pd
    from lenskit.data import from_interactions_df
    from lenskit.knn import EASEScorer

    users, items = case.train.nonzero()
    data, seconds = from_interactions_df(pd.DataFrame({"user_id": users, "item_id": items})), []
    for os.environ["LK_EASE_SOLVER"] in "scipy", "torch":
        seconds.append(timed(lambda: EASEScorer(regularization=EASE_PENALTY).train(data))[0])
    return min(seconds)


def ease_rank(case: Case) -> Result:
    model = irspack_ease(case)

    def by_scipy(block: int) -> float:
        return by_hand.ndcg(by_hand.top_lists(lambda users: case.binary[users] @ model.W, case, block), case).mean()

    runs = {
        "SciPy": min(timed(functools.partial(by_scipy, block)) for block in (32, 128)),
        "irspack": timed(lambda: irspack_ndcg(model, case, 128)),
    }
    seconds, score = min(runs.values())
    return {"seconds": seconds, "accuracy": score, "ranking": {name: run[0] for name, run in runs.items()}}


def neighbours(case: Case, name: str) -> Result:
    """One fit and ranking, by the faster of irspack and implicit where both have the model."""
    import irspack
    from implicit.nearest_neighbours import BM25Recommender, CosineRecommender

    def by_irspack() -> float:
        settings = {"beta": 0.6} if name == "rp3beta" else {"normalize": True}
        model = getattr(irspack, IRSPACK[name])(case.binary, top_k=NEIGHBOURS, n_threads=case.threads, **settings)
        return irspack_ndcg(laid_out(model.learn()), case, 128)

    def by_implicit() -> float:
        model = {"itemknn": CosineRecommender, "bm25": BM25Recommender}[name](K=NEIGHBOURS, num_threads=case.threads)
        pairs = case.binary.astype(np.float64)  # it takes nothing else
        model.fit(pairs, show_progress=False)
        return implicit_ndcg(model, case, pairs).mean()

    runs = {"irspack": timed(by_irspack)} if name in IRSPACK else {}
    runs |= {"implicit": timed(by_implicit, 2)} if name in ("itemknn", "bm25") else {}
    seconds, score = min(runs.values())
    return {"seconds": seconds, "accuracy": score, "by_peer": {peer: run[0] for peer, run in runs.items()}}


def sansa_fit(case: Case) -> Result:
    """Its incomplete factorisation, which is the faster of its two. It is left out where it did not build."""
    if not importlib.util.find_spec("sansa"):
        return {}
    import logging

    import sansa

    logging.disable(logging.INFO)
    inverter = sansa.UMRUnitLowerTriangleInverterConfig(scans=1, finetune_steps=5)
    config = sansa.SANSAConfig(SANSA_PENALTY, SANSA_DENSITY, sansa.ICFGramianFactorizerConfig(), inverter)
    sansa.SANSA(config).fit(case.binary[:, :2000])  # compiles
    seconds, model = timed(lambda: sansa.SANSA(config).fit(case.binary))
    case.keep_a_tenth()
    lists = by_hand.top_lists(lambda users: model.forward(case.binary[users]).toarray(), case, k=GOWALLA_K)
    return {"seconds": seconds, "accuracy": by_hand.recall(lists, case)}


def implicit_ndcg(model: Any, case: Case, history: Any = None) -> np.ndarray:
    history = case.train if history is None else history
    return by_hand.ndcg(model.recommend(np.arange(history.shape[0]), history, N=K)[0], case)


def implicit_rank(case: Case) -> Result:
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(FACTORS, num_threads=case.threads)
    model.user_factors, model.item_factors = case.array("user_factors"), case.array("item_factors")
    runs = []
    for blas in 1, case.threads:
        with threadpool_limits(blas, "blas"):
            runs.append(timed(lambda: implicit_ndcg(model, case).mean(), 3))
    return dict(zip(("seconds", "accuracy"), min(runs), strict=True))


def implicit_lists(case: Case) -> Result:
    from implicit.cpu.als import AlternatingLeastSquares

    model, users = AlternatingLeastSquares(FACTORS, num_threads=case.threads), np.arange(case.train.shape[0])
    model.user_factors, model.item_factors = case.array("user_factors"), case.array("item_factors")
    runs = []
    for blas in 1, case.threads:
        with threadpool_limits(blas, "blas"):
            runs.append(timed(lambda: float(model.recommend(users, case.train, N=K)[0][:, 0].mean()), 3))
    return dict(zip(("seconds", "accuracy"), min(runs), strict=True))


def irspack_lists(case: Case) -> Result:
    from irspack.utils import IDMapper

    model, users = irspack_ease(case), list(range(case.train.shape[0]))
    mapper = IDMapper(users, list(range(case.train.shape[1])))

    def first_items(batch: int) -> float:
        batches = (users[at : at + batch] for at in range(0, len(users), batch))
        lists = (
            mapper.recommend_for_known_user_batch(model, some, cutoff=K, n_threads=case.threads) for some in batches
        )
        return float(np.mean([one[0][0] for some in lists for one in some]))

    runs = [timed(lambda batch=batch: first_items(batch)) for batch in (128, 1024)]
    return dict(zip(("seconds", "accuracy"), min(runs), strict=True))


def implicit_bpr(case: Case) -> Result:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    model = BayesianPersonalizedRanking(FACTORS, 0.05, 0.01, iterations=10, num_threads=case.threads)
    seconds, _ = timed(lambda: model.fit(case.binary, show_progress=False))
    return {"seconds": seconds / 10, "accuracy": implicit_ndcg(model, case).mean()}


def scipy_intervals(scores: np.ndarray, together: bool) -> float:
    """The width of the first pair's interval. `together` resamples all 15 differences in one call."""
    from scipy.stats import bootstrap

    gaps = np.array([a - b for a, b in itertools.combinations(scores, 2)])
    options = {"n_resamples": RESAMPLES, "method": "percentile", "batch": 20, "axis": -1, "rng": 0}
    found = [bootstrap((some,), np.mean, **options).confidence_interval for some in ([gaps] if together else gaps)]
    return float(np.ravel(found[0].high - found[0].low)[0])


def scipy_bootstrap(case: Case) -> Result:
    runs = [
        timed(lambda together=together: scipy_intervals(case.array("scores"), together)) for together in (True, False)
    ]
    return dict(zip(("seconds", "accuracy"), min(runs), strict=True))


def ranx_compare(case: Case) -> Result:
    import ranx

    def work(prefix: str) -> float:
        truth = ranx.Qrels.from_file(str(case.folder / f"{prefix}truth.txt"), kind="trec")
        runs = [
            ranx.Run.from_file(str(path), kind="trec", name=path.stem)
            for path in sorted(case.folder.glob(f"{prefix}run-*.txt"))
        ]
        metrics = [f"{metric}@{K}" for metric in ("precision", "recall", "ndcg", "mrr", "map")]
        report = ranx.compare(truth, runs, metrics, stat_test="student", make_comparable=True)  # its quickest test
        return report.results[runs[0].name][f"ndcg@{K}"]

    work("warm-")
    seconds, score = timed(lambda: work(""))
    return {"seconds": seconds, "accuracy": score}


def irspack_request(case: Case) -> Result:
    from irspack.utils import IDMapper

    model = irspack_ease(case)
    mapper = IDMapper(*(list(range(size)) for size in case.train.shape))
    return latency(
        lambda user: [item for item, _ in mapper.recommend_for_known_user_id(model, user, cutoff=K)], case.requests()
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    answer(
        irspack_tuned,
        dense_vae_tuned,
        neighbours,
        sansa_fit,
        ease_stages,
        ease_rank,
        implicit_rank,
        implicit_lists,
        irspack_lists,
        implicit_bpr,
        scipy_bootstrap,
        ranx_compare,
        irspack_request,
    )
