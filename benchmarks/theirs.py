"""The peers' side of the benchmark. It runs in their environment, and imports nothing of Soundcheck."""

import itertools
import warnings
from typing import Any

import by_hand
import numpy as np
from measuring import EASE_PENALTY, FACTORS, RESAMPLES, VAE_SEEDS, Case, K, Result, answer, latency, peak_mb, timed
from threadpoolctl import threadpool_limits

BLOCKS = (32, 128, 1024)
IRSPACK_BATCHES = (2048, 8192, 20480)  # it copies its weights for every batch, so small ones take minutes


def irspack_ease(case: Case, penalty: float = EASE_PENALTY) -> Any:
    from irspack import DenseSLIMRecommender

    return DenseSLIMRecommender(case.binary, reg=penalty).learn()


def irspack_ndcg(model: Any, case: Case, batch: int) -> float:
    from irspack import Evaluator

    return Evaluator(case.test, cutoff=K, n_threads=case.threads, mb_size=batch).get_score(model)["ndcg"]


def irspack_trial(case: Case) -> Result:
    import irspack  # noqa: F401  (not on the clock)

    fitting, model = timed(lambda: irspack_ease(case))
    peak = peak_mb()  # of the fit alone: its fastest batch size would add gigabytes
    ranking, score = min(timed(lambda batch=batch: irspack_ndcg(model, case, batch)) for batch in IRSPACK_BATCHES)
    return {"seconds": fitting + ranking, "accuracy": score, "fit": fitting, "rank": ranking, "peak_mb": peak}


def lenskit_fit(case: Case) -> Result:
    import os

    import pandas as pd
    from lenskit.data import from_interactions_df
    from lenskit.knn import EASEScorer

    users, items = case.train.nonzero()
    data, seconds = from_interactions_df(pd.DataFrame({"user_id": users, "item_id": items})), []
    for os.environ["LK_EASE_SOLVER"] in "scipy", "torch":
        seconds.append(timed(lambda: EASEScorer(regularization=EASE_PENALTY).train(data))[0])
    return {"seconds": min(seconds)}


def scipy_ndcg(weights: np.ndarray, case: Case, block: int = 32) -> np.ndarray:
    return by_hand.ndcg(by_hand.top_lists(lambda users: case.binary[users] @ weights, case, block), case)


def scipy_rank(case: Case) -> Result:
    weights = np.ascontiguousarray(irspack_ease(case).W, dtype=np.float32)
    seconds, score = min(timed(lambda block=block: scipy_ndcg(weights, case, block).mean(), 2) for block in BLOCKS)
    return {"seconds": seconds, "accuracy": score}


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
    model._W = np.ascontiguousarray(model.W)  # as for a request
    model.X_train_all = model.X_train_all.astype(np.float32)
    mapper = IDMapper(users, list(range(case.train.shape[1])))

    def first_items(batch: int) -> float:
        batches = (users[at : at + batch] for at in range(0, len(users), batch))
        lists = (
            mapper.recommend_for_known_user_batch(model, some, cutoff=K, n_threads=case.threads) for some in batches
        )
        return float(np.mean([one[0][0] for some in lists for one in some]))

    runs = [timed(lambda batch=batch: first_items(batch)) for batch in (128, 1024)]
    return dict(zip(("seconds", "accuracy"), min(runs), strict=True))


def implicit_fitted(name: str, s: dict[str, Any], case: Case) -> tuple[Any, Any]:
    """A model and the matrix that it was given."""
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.cpu.bpr import BayesianPersonalizedRanking
    from implicit.nearest_neighbours import BM25Recommender

    x, common = case.binary.copy(), {"num_threads": case.threads}
    with threadpool_limits(1, "blas"):
        if name == "als":
            x.data = 1 + s["confidence"] * np.log1p(case.train.data)
            model = AlternatingLeastSquares(s["factors"], s["regularization"], iterations=s["iterations"], **common)
        elif name == "bpr":
            model = BayesianPersonalizedRanking(
                s["factors"], s["learning_rate"], s["regularization"], iterations=s["epochs"], **common
            )
        else:
            x = x.astype(np.float64)
            x.data = np.log1p(case.train.data, dtype=np.float64) if s["counts"] == "log" else x.data
            model = BM25Recommender(K=s["neighbours"], K1=s["k1"], B=s["b"], **common)
        model.fit(x, show_progress=False)
    return model, x


def implicit_bpr(case: Case) -> Result:
    settings = {"factors": FACTORS, "learning_rate": 0.05, "regularization": 0.01, "epochs": 20}
    seconds, (model, _) = timed(lambda: implicit_fitted("bpr", settings, case), 2)
    return {"seconds": seconds / 20, "accuracy": implicit_ndcg(model, case).mean()}


def dense_vae(case: Case, seeds: int = 1, **settings: Any) -> Result:
    warming: dict[str, Any] = settings | {"epochs": 1}
    by_hand.dense_vae(case.binary[:600], case.threads, **warming)
    runs = [
        timed(lambda seed=seed: by_hand.dense_vae(case.binary, case.threads, seed, **settings)) for seed in range(seeds)
    ]
    scores = [by_hand.ndcg(by_hand.top_lists(score, case), case).mean() for _, score in runs]
    return {"seconds": min(seconds for seconds, _ in runs), "accuracy": np.mean(scores), "by_seed": scores}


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
    model._W = np.ascontiguousarray(model.W)  # a request reads rows
    model.X_train_all = model.X_train_all.astype(np.float32)  # or every request would convert the weights to float64
    mapper = IDMapper(*(list(range(size)) for size in case.train.shape))
    return latency(
        lambda user: [item for item, _ in mapper.recommend_for_known_user_id(model, user, cutoff=K)], case.requests()
    )


def study(case: Case) -> Result:
    """The fastest peer at each stage, added up. No import or start-up is on the clock."""
    import implicit  # noqa: F401
    import irspack
    import torch  # noqa: F401

    def run(name: str, s: dict[str, Any]) -> np.ndarray:
        if name == "popularity":
            listeners = case.train.getnnz(axis=0).astype(np.float32)
            return by_hand.ndcg(
                by_hand.top_lists(lambda users: np.tile(listeners, (case.train[users].shape[0], 1)), case), case
            )
        if name == "multvae":
            return by_hand.ndcg(by_hand.top_lists(by_hand.dense_vae(case.binary, case.threads, **s), case), case)
        if name == "ease":  # irspack's EDLAE has the dropout; the other settings would not change its time
            model = irspack.EDLAERecommender(case.binary, s["regularization"], s["dropout"]).learn()
            return scipy_ndcg(np.ascontiguousarray(model.W), case)
        model, given = implicit_fitted(name, s, case)
        return implicit_ndcg(model, case, given)

    stages = {"split": timed(lambda: irspack.rowwise_train_test_split(case.train + case.test, 0.2))[0]}
    best: dict[str, np.ndarray] = {}
    for trial in case.plan():
        name = trial["model"]
        seconds, scores = timed(lambda trial=trial: run(trial["model"], trial["settings"]))
        stages[name], best[name] = stages.get(name, 0) + seconds, max(best.get(name, scores), scores, key=np.mean)
    stages["comparisons"] = min(
        timed(lambda t=t: scipy_intervals(np.array(list(best.values())), t))[0] for t in (True, False)
    )
    means = {name: scores.mean() for name, scores in best.items()}
    return {
        "seconds": sum(stages.values()),
        "accuracy": np.mean(list(means.values())),
        "stages": stages,
        "by_model": means,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    works = (
        irspack_trial,
        lenskit_fit,
        scipy_rank,
        implicit_rank,
        implicit_lists,
        irspack_lists,
        implicit_bpr,
        scipy_bootstrap,
        ranx_compare,
        irspack_request,
        study,
    )
    answer(
        {work.__name__: work for work in works}
        | {
            "dense_vae": lambda case: dense_vae(case, epochs=1),
            "dense_vae_autocast": lambda case: dense_vae(case, epochs=1, bfloat16=True),
            "dense_vae_seeds": lambda case: dense_vae(case, VAE_SEEDS, epochs=10, batch=100),
        }
    )
