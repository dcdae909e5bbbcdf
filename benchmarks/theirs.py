"""The peers' side of the benchmark. It runs in their environment, and imports nothing of Soundcheck."""

import functools
import importlib.util
import itertools
import warnings
from typing import Any

import by_hand
import numpy as np
from measuring import (
    EASE_PENALTY,
    FACTORS,
    GOWALLA_K,
    NEIGHBOURS,
    Case,
    K,
    Result,
    answer,
    latency,
    timed,
)
from their_tuning import irspack_tuned, laid_out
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
    """irspack's fit, which is faster than LensKit's, plus the faster of irspack and SciPy at ranking."""
    from irspack import DenseSLIMRecommender

    seconds, model = timed(DenseSLIMRecommender(case.binary, reg=EASE_PENALTY).learn)
    np.save(case.folder / "ease.npy", laid_out(model).W)
    ranking = ease_rank(case)
    return ranking | {"seconds": seconds + ranking["seconds"]}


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


def similaripy(case: Case, name: str) -> Result:
    """One fit, and each user's ten best. It counts a row as its own neighbour, so it is asked for one more."""
    import similaripy

    x, options = case.binary, {"verbose": False, "format_output": "csr", "num_threads": case.threads}

    def work() -> float:
        rows = x if name == "userknn" else x.T.tocsr()
        if name == "rp3beta":
            weights = similaripy.rp3beta(rows, alpha=1, beta=0.6, k=NEIGHBOURS + 1, **options)
        else:
            weights = similaripy.cosine(rows, k=NEIGHBOURS + 1, **options)
        weights.setdiag(0)
        left, right = {"userknn": (weights, x), "itemknn": (x, weights.T.tocsr()), "rp3beta": (x, weights)}[name]
        best = similaripy.dot_product(left, right, k=K, filter_cols=x, **options)
        user = np.repeat(np.arange(x.shape[0]), np.diff(best.indptr))
        lists = np.full((x.shape[0], K), -1)
        lists[user, np.arange(len(user)) - best.indptr[user]] = best.indices[np.lexsort((-best.data, user))]
        return by_hand.ndcg(lists, case).mean()

    return dict(zip(("seconds", "accuracy"), timed(work, 2), strict=True))


def implicit(case: Case, name: str) -> Result:
    """One fit and ranking of BM25."""
    from implicit.nearest_neighbours import BM25Recommender

    def work() -> float:
        model, pairs = BM25Recommender(K=NEIGHBOURS, num_threads=case.threads), case.binary.astype(np.float64)
        model.fit(pairs, show_progress=False)
        return implicit_ndcg(model, case, pairs).mean()

    return dict(zip(("seconds", "accuracy"), timed(work, 2), strict=True))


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


def trec_compare(case: Case) -> Result:
    """The same six metrics, and a paired t-test for each two runs."""
    import pytrec_eval
    from scipy.stats import ttest_rel

    def work() -> float:
        with (case.folder / "truth.txt").open() as file:
            truth = pytrec_eval.parse_qrel(file)
        measures = {"recip_rank", *(f"{name}.{K}" for name in ("P", "recall", "ndcg_cut", "map_cut", "success"))}
        evaluator, scores = pytrec_eval.RelevanceEvaluator(truth, measures), []
        for path in sorted(case.folder.glob("run-*.txt")):
            with path.open() as file:
                found = evaluator.evaluate(pytrec_eval.parse_run(file))
            scores.append([found[user][f"ndcg_cut_{K}"] for user in truth])
        for first, second in itertools.combinations(scores, 2):
            ttest_rel(first, second)
        return float(np.mean(scores[0]))

    return dict(zip(("seconds", "accuracy"), timed(work, 2), strict=True))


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
        similaripy,
        implicit,
        sansa_fit,
        ease_stages,
        ease_rank,
        implicit_rank,
        implicit_lists,
        irspack_lists,
        implicit_bpr,
        trec_compare,
        irspack_request,
    )
