"""Run in the peers' environment: python irspack_tuned.py SPLIT_FOLDER TRIALS MODEL...

Tunes each model with irspack's own `tune` and ranges on train and search-test, and prints a line of JSON with the
winner's NDCG@10 by our harness. irspack gets the pairs without their counts, as its documentation has it.
"""

import json
import logging
import sys
import time
from pathlib import Path
from typing import Any

import irspack
import numpy as np
import optuna
from scipy import sparse

sys.path.append(str(Path(__file__).parents[1]))
import eval_core

PEERS = {
    "itemknn": irspack.CosineKNNRecommender,
    "userknn": irspack.CosineUserKNNRecommender,
    "rp3beta": irspack.RP3betaRecommender,
    "als": irspack.IALSRecommender,
    "ease": irspack.DenseSLIMRecommender,
}


def tuned(model: str, train: sparse.csr_matrix, test: sparse.csr_matrix, trials: int) -> dict[str, Any]:
    used = np.flatnonzero(train.getnnz(axis=0))  # it is spared the items that it could only give a score of 0
    start = time.perf_counter()
    spare = sparse.csr_matrix(test[:, used])
    evaluator = irspack.Evaluator(spare, cutoff=10, target_metric="ndcg")
    quiet = logging.getLogger("quiet")
    best, _ = PEERS[model].tune(train[:, used], evaluator, n_trials=trials, tuning_random_seed=0, logger=quiet)
    seconds = time.perf_counter() - start
    fitted = PEERS[model](train[:, used], **best).learn()

    def score(users: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(users), train.shape[1]))
        scores[:, used] = fitted.get_score(users)
        return scores

    held = np.diff(test.indptr)
    ranks = eval_core.ascending(eval_core.rank(score, train, test)[0], held)
    return {"model": model, "ndcg": eval_core.metrics(ranks, held, 10)["ndcg"].mean(), "seconds": seconds, "best": best}


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    folder, trials, *models = sys.argv[1:]
    train, test = (sparse.load_npz(Path(folder, f"{part}.npz")).sign() for part in ("train", "search_test"))
    for model in models or PEERS:
        print("\n" + json.dumps(tuned(model, train, test, int(trials)), default=str), flush=True)
