"""Soundcheck's side of the benchmark. Each work warms its compiled code first, as the peers' side does."""

import dataclasses
import resource
from contextlib import closing
from typing import Any

import numpy as np
from measuring import EASE_PENALTY, FACTORS, VAE_SEEDS, Case, K, Result, answer, latency, peak_mb, timed
from threadpoolctl import threadpool_limits

import eval_core
from soundcheck import stats
from soundcheck.models.base import Model
from soundcheck.models.bpr import BPR
from soundcheck.models.ease import EASE
from soundcheck.models.multvae import MultVAE
from soundcheck.search import trial
from soundcheck.search.task import Data


def trained(model: Any, train: Any) -> None:
    model.fit(train)
    for _ in range(model.epochs):
        model.train_epoch()


def ndcg(model: Model, case: Case) -> float:
    ranks, _ = trial.rank(model, Data(case.train, case.test), case.threads)
    held = np.diff(case.test.indptr)
    return float(eval_core.metrics(eval_core.ascending(ranks, held), held, K)["ndcg"].mean())


def ease(case: Case) -> EASE:
    model = EASE(EASE_PENALTY)
    model.fit(case.train)
    return model


def warm(case: Case) -> None:
    for rows, columns in (300, 100), (100, 300):
        model = EASE()
        model.fit(case.train[:rows, :columns])
        trial.rank(model, Data(case.train[:rows, :columns], case.test[:rows, :columns]), 1)


def ease_trial(case: Case) -> Result:
    warm(case)
    seconds, score = timed(lambda: ndcg(ease(case), case), 2)
    return {"seconds": seconds, "accuracy": score}


def ease_fit(case: Case) -> Result:
    warm(case)
    return {"seconds": timed(lambda: ease(case).memory(0, 0), 3)[0]}


def rank_ease(case: Case) -> Result:
    model = ease(case)
    seconds, score = timed(lambda: ndcg(model, case), 3)
    return {"seconds": seconds, "accuracy": score}


def rank_factors(case: Case) -> Result:
    model = BPR()
    model.user_factors, model.item_factors = case.array("user_factors"), case.array("item_factors")
    seconds, score = timed(lambda: ndcg(model, case), 3)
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


def vae(case: Case, precision: str, epochs: int = 1, seeds: int = 1, batch: int = 500) -> Result:
    with trial.limited(trial.Fit("", "multvae", {}, 0), case.threads):
        trained(MultVAE(epochs=1, precision=precision), case.train[:600])  # type: ignore[arg-type]
        runs = []
        for seed in range(seeds):
            model = MultVAE(epochs=epochs, batch=batch, precision=precision, seed=seed)  # type: ignore[arg-type]
            runs.append((timed(lambda model=model: trained(model, case.train))[0], ndcg(model, case)))
    seconds, scores = zip(*runs, strict=True)
    return {"seconds": min(seconds), "accuracy": float(np.mean(scores)), "by_seed": scores}


def bpr_epoch(case: Case) -> Result:
    trained(BPR(epochs=1), case.train[:100])
    model = BPR(FACTORS, learning_rate=0.05, epochs=20)
    return {"seconds": timed(lambda: trained(model, case.train), 2)[0] / 20, "accuracy": ndcg(model, case)}


def bootstrap(case: Case) -> Result:
    scores = {str(at): row for at, row in enumerate(case.array("scores"))}
    seconds, claims = timed(lambda: stats.compare(scores), 3)
    return {"seconds": seconds, "accuracy": claims[0].high - claims[0].low}


def compare_files(case: Case) -> Result:
    from soundcheck.comparison import compare

    runs = sorted(case.folder.glob("run-*.txt"))
    seconds, result = timed(lambda: compare(case.folder / "truth.txt", runs, k=K), 2)
    return {"seconds": seconds, "accuracy": result.metrics[runs[0].stem]["ndcg"]}


def request(case: Case, diversity: float) -> Result:
    from soundcheck.serve.recommender import Recommender

    model, (users, items) = ease(case), ([str(n) for n in range(size)] for size in case.train.shape)
    vectors, listeners = case.array("item_factors"), model.listeners.astype(np.float32)
    Recommender(model.weights, vectors, listeners, items, items, users, case.binary).save(case.folder / "served")
    system = Recommender.load(case.folder / "served")  # as a user has it: mapped from disk
    return latency(
        lambda user: [i.id for i in system.recommend(user=users[user], diversity=diversity).items], case.requests()
    )


def study(case: Case, precision: str, share: bool) -> Result:
    """Through the search's own pool, so the time includes starting the workers and importing their libraries."""
    from soundcheck.search.pool import LocalPool

    def work() -> dict[str, float]:
        pairs = (case.train + case.test).tocoo()
        user_keys, item_keys = (eval_core.id_keys(map(str, range(size)), str(size)) for size in pairs.shape)
        eval_core.split(pairs.row, eval_core.pair_keys(user_keys[pairs.row], item_keys[pairs.col]), 0, 0.2)
        fits = [trial.Fit(t["id"], t["model"], t["settings"], 0) for t in case.plan()]
        fits = [
            dataclasses.replace(f, settings=f.settings | {"precision": precision}) if f.model == "multvae" else f
            for f in fits
        ]
        jobs = trial.jobs(fits, "ndcg", K) if share else [trial.Job([fit], "ndcg", K) for fit in fits]
        best: dict[str, Any] = {}
        with closing(LocalPool(Data(case.train, case.test), case.folder)) as pool:
            for at, outcomes in pool.run([job.task(case.train.shape) for job in jobs]):
                for outcome in outcomes:
                    scores = eval_core.metrics(outcome["ranks"], np.diff(case.test.indptr), K)["ndcg"]
                    best[jobs[at].fits[0].model] = max(best.get(jobs[at].fits[0].model, scores), scores, key=np.mean)
        stats.compare(best)
        return {model: float(scores.mean()) for model, scores in best.items()}

    seconds, scores = timed(work)
    at_most = (
        peak_mb() + case.threads * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 2**10
    )  # with the workers
    return {
        "seconds": seconds,
        "accuracy": float(np.mean(list(scores.values()))),
        "by_model": scores,
        "peak_mb": at_most,
    }


def product_limit(case: Case) -> Result:
    """The time of n³ operations at the best matrix-product rate that this machine shows."""
    square = np.ones((4000, 4000), dtype=np.float32)
    with threadpool_limits(case.threads):
        rate = 2 * len(square) ** 3 / timed(lambda: square @ square, 5)[0]
    return {"seconds": min(case.train.shape) ** 3 / rate}


if __name__ == "__main__":
    answer(
        {
            work.__name__: work
            for work in (
                ease_trial,
                ease_fit,
                rank_ease,
                rank_factors,
                lists_ease,
                lists_factors,
                bpr_epoch,
                bootstrap,
                compare_files,
                product_limit,
            )
        }
        | {
            "vae_bfloat16": lambda case: vae(case, "bfloat16"),
            "vae_float32": lambda case: vae(case, "float32"),
            "vae_seeds_bfloat16": lambda case: vae(case, "bfloat16", 10, VAE_SEEDS, 100),
            "vae_seeds_float32": lambda case: vae(case, "float32", 10, VAE_SEEDS, 100),
            "request": lambda case: request(case, 0),
            "request_mmr": lambda case: request(case, 0.5),
            "study_bfloat16": lambda case: study(case, "bfloat16", share=False),
            "study_float32": lambda case: study(case, "float32", share=False),
            "study_shared": lambda case: study(case, "auto", share=True),
        }
    )
