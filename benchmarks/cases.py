"""The data that both sides of the benchmark are given."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from measuring import FACTORS, ROOT
from scipy import sparse

import eval_core
from soundcheck.config import params
from soundcheck.data.events import Events
from soundcheck.data.generated import generate
from soundcheck.data.load import load
from soundcheck.data.sources import locate
from soundcheck.models.als import ALS
from soundcheck.record.events import SEARCH_TEST
from soundcheck.search import trial
from soundcheck.search.pool import Data
from soundcheck.study import runner, splitter
from soundcheck.system import machine

GENERATED = {"large": (39_499, 11_607, 1_680_000), "tall": (90_000, 5_000, 2_000_000)}
SEED = 303  # of the real data's split; no study and no default was made on it


def prepare(shape: str, folder: Path) -> None:
    folder.mkdir()
    if shape in GENERATED:
        data = _generated(*GENERATED[shape])
        _outputs(folder, data, as_files=shape == "large")
    else:
        data = _published(shape) if shape == "gowalla" else _searched(shape, folder)
    sparse.save_npz(folder / "train.npz", data.seen, compressed=False)
    sparse.save_npz(folder / "test.npz", data.held_out, compressed=False)


def _generated(users: int, items: int, pairs: int) -> Data:
    """An 80/20 split."""
    events = generate(users=users, items=items, pairs=pairs, tastes=20, seed=0)
    user_keys, item_keys = eval_core.id_keys(events.user_ids, "users"), eval_core.id_keys(events.item_ids, "items")
    keys = eval_core.pair_keys(user_keys[events.user], item_keys[events.item])
    return _parted(events, eval_core.split(events.user, keys, 0, 0.2) > 0)


def _published(name: str) -> Data:
    events = load(params.load(ROOT / "params" / f"{name}.yml").data, ROOT, keep_time=False)
    assert events.published is not None
    return _parted(events, events.published == eval_core.HOLDOUT)


def _parted(events: Events, tested: np.ndarray) -> Data:
    """Items are in the order of a hash, as in a study."""
    column = np.argsort(np.argsort(eval_core.id_keys(events.item_ids, "items")))[events.item]
    size = len(events.user_ids), len(events.item_ids)
    train, test = (
        sparse.csr_matrix((values[chosen].astype(np.float32), (events.user[chosen], column[chosen])), size)
        for values, chosen in ((events.count, ~tested), (np.ones(len(tested)), tested))
    )
    return Data(train, test)


def _searched(name: str, folder: Path) -> Data:
    """Train and search-test, as a study of a published study's data makes them."""
    published = ROOT / "params" / f"{name}-searches.yml"
    settings = yaml.safe_load(published.read_text())["data"]
    locate(params.load(published).data, ROOT, download=True)
    study = {"name": "study", "data": settings, "split": {"seed": SEED}}
    path = folder / "params" / "study.yml"
    path.parent.mkdir()
    path.write_text(yaml.safe_dump(study | {"search": {"trials": 1, "models": {"popularity": {}}}}))
    (folder / "study.json").write_text(json.dumps(study))
    given = params.load(path)
    return runner.data_for(given, splitter.split(given), SEARCH_TEST)


def _outputs(folder: Path, data: Data, as_files: bool) -> None:
    """Factors to rank with and, `as_files`, a truth and three runs in TREC's format."""
    model = ALS(FACTORS, regularization=30, iterations=3)
    model.fit(data.seen)
    np.save(folder / "user_factors.npy", model.user_factors)
    np.save(folder / "item_factors.npy", model.item_factors)
    if not as_files:
        return
    user, item = data.held_out.nonzero()
    _trec(folder / "truth.txt", user=user, q=0, item=item, relevance=1)
    for at, factors in enumerate((4, 8, 12)):
        model = ALS(factors, regularization=30, iterations=3)
        model.fit(data.seen)
        _, lists = trial.rank(model, data, machine.cores(), top=100)
        user, place = np.nonzero(lists >= 0)
        ranks = {"rank": place + 1, "score": 1 / (place + 1)}
        _trec(folder / f"run-{at}.txt", user=user, q="Q0", item=lists[user, place], **ranks, tag=at)


def _trec(path: Path, **columns: object) -> None:
    pd.DataFrame(columns).round(6).to_csv(path, sep=" ", header=False, index=False)
