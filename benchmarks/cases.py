"""The data that both sides of the benchmark are given."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import FACTORS, K
from scipy import sparse

import eval_core
from soundcheck.config import params
from soundcheck.data.events import Events
from soundcheck.data.generated import generate
from soundcheck.data.load import load
from soundcheck.models.als import ALS
from soundcheck.record.history import History
from soundcheck.search import plan, trial
from soundcheck.search.task import Data
from soundcheck.system import machine

ROOT = Path(__file__).parents[1]
FIRST_TRIALS = 2


def events(shape: str) -> Events:
    if shape == "lastfm-2k":
        return load(params.load(ROOT / "params" / "lastfm-2k.yml").data, ROOT, keep_time=False)
    users, items, pairs = {"large": (39_499, 11_607, 1_680_000), "tall": (90_000, 5_000, 2_000_000)}[shape]
    return generate(users=users, items=items, pairs=pairs, tastes=20, seed=0)


def prepare(shape: str, folder: Path) -> None:
    """An 80/20 split, under a key that no study uses."""
    data = events(shape)
    user_keys, item_keys = (
        eval_core.id_keys(data.user_ids, "benchmark"),
        eval_core.id_keys(data.item_ids, "benchmark items"),
    )
    tested = eval_core.split(data.user, eval_core.pair_keys(user_keys[data.user], item_keys[data.item]), 0, 0.2) > 0
    column, size = np.argsort(np.argsort(item_keys))[data.item], (len(user_keys), len(item_keys))
    train, test = (
        sparse.csr_matrix((values[chosen].astype(np.float32), (data.user[chosen], column[chosen])), size)
        for values, chosen in ((data.count, ~tested), (np.ones(len(tested)), tested))
    )
    folder.mkdir()
    sparse.save_npz(folder / "train.npz", train, compressed=False)
    sparse.save_npz(folder / "test.npz", test, compressed=False)
    _outputs(folder, Data(train, test), as_files=shape == "large")

    study = params.load(ROOT / "params" / "lastfm-360k.yml")
    gridded = study.model_copy(update={"search": study.search.model_copy(update={"strategy": "sobol"})})
    taken, first = Counter[str](), []
    for planned in plan.draw_up(gridded, plan.drafts(gridded), plan.facts(train, train.shape), History()).trials:
        taken[planned.model] += 1
        first += [planned.model_dump()] if taken[planned.model] <= FIRST_TRIALS else []
    (folder / "plan.json").write_text(json.dumps(first))


def _outputs(folder: Path, data: Data, as_files: bool) -> None:
    """Factors to rank with, six models' scores to compare, and three runs as TREC files."""
    held, scores = np.diff(data.held_out.indptr), []
    for at, factors in enumerate((4, 8, 12, 16, 24, FACTORS)):
        model = ALS(factors, regularization=30, iterations=3)
        model.fit(data.seen)
        listed = as_files and at < 3
        ranks, lists = trial.rank(model, data, machine.cores(), top=100 * listed)
        scores.append(eval_core.metrics(eval_core.ascending(ranks, held), held, K)["ndcg"])
        if listed:
            user, place = np.nonzero(lists >= 0)
            run = {
                "user": user,
                "q": "Q0",
                "item": lists[user, place],
                "rank": place + 1,
                "score": 1 / (place + 1),
                "tag": at,
            }
            _trec(folder, f"run-{at}.txt", pd.DataFrame(run))
    user, item = data.held_out.nonzero()
    _trec(folder, "truth.txt", pd.DataFrame({"user": user, "q": 0, "item": item, "relevance": 1}))
    for name, array in {
        "scores": np.array(scores),
        "user_factors": model.user_factors,
        "item_factors": model.item_factors,
    }.items():
        np.save(folder / f"{name}.npy", array)


def _trec(folder: Path, name: str, lines: pd.DataFrame) -> None:
    for prefix, some in ("", lines), ("warm-", lines[lines.user < 100]):
        some.round(6).to_csv(folder / f"{prefix}{name}", sep=" ", header=False, index=False)
