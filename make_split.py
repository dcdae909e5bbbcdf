"""Write a study's split: python make_split.py PARAMS

This is the only file that reads the source data's pairs, knows where the holdout is, or opens it. It hands the
holdout over (as `everything.npz`) only once the study's log records the intent to unseal.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import eval_core
from soundcheck.config import params
from soundcheck.data import sources
from soundcheck.data.events import Events
from soundcheck.record import overlap, parts, siblings
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.system import files
from soundcheck.system.errors import DataMissing, UserError, reported

SEALED = "sealed/holdout.npz"
RELEASED = Path(siblings.RELEASED).name
INDEX = "split.json"
MIN_SCORED_USERS = 5
MIN_ITEMS = 5


def ensure(study: params.Params, *, whole: bool = False, download: bool = True, afresh: bool = False) -> dict[str, Any]:
    """Make the split on disk match the source data, and return its description.

    Without the source data, an intact earlier split will do, and unless `whole` it may lack the holdout.
    """
    folder = parts.folder(study)
    files.keep_out_of_git(study.root / ".soundcheck", "*")
    with files.locked(study.work / "split.lock"):
        history = Log(study.records).history
        if reason := siblings.resealed(history, study):
            raise UserError(reason)
        stored = json.loads((folder / INDEX).read_bytes()) if (folder / INDEX).exists() and not afresh else {}
        settings = files.digest([study.split_hash, files.harness()])
        damaged = {name for name, sha in stored.get("files", {}).items() if not files.intact(folder / name, sha)}
        usable = stored.get("settings") == settings and damaged <= (set() if whole or history.unsealed else {SEALED})
        try:
            source = [files.sha256(path) for path in sources.locate(study.data, study.root, download and not usable)]
        except DataMissing:
            if not usable:
                raise
        else:
            if not usable or damaged or source != stored["split"]["sources"] or "sketch" not in stored["split"]:
                stored = _rebuild(study, history, source, settings)
        _refuse_another(history, stored["split"])
        if history.unsealed and not files.intact(folder / RELEASED, stored["files"][SEALED]):
            files.write(folder / RELEASED, (folder / SEALED).read_bytes())
        return stored["split"]


def divide(events: Events, rule: params.SplitSettings) -> tuple[dict[str, sparse.csr_matrix], np.ndarray, np.ndarray]:
    """The matrices of the split, and which of the events' users and items each row and column is."""
    users, items = len(events.user_ids), len(events.item_ids)
    codes, pair = np.unique(events.user.astype(np.int64) * items + events.item, return_inverse=True)
    user, item = np.divmod(codes, items)
    keys = _pair_keys(events, user, item, str(rule.seed))
    first = None if events.time is None else _smallest(events.time, pair, len(codes))

    own = np.ones(len(codes), dtype=bool)
    shares = rule.search_test, rule.holdout
    if events.in_test is not None:  # the published test file is the holdout; search-test comes out of the rest
        own[pair[events.in_test]] = False
        shares = rule.search_test / (1 - rule.holdout), 0
    part = np.full(len(codes), eval_core.HOLDOUT, dtype=np.int8)
    part[own] = eval_core.split(user[own], keys[own], *shares, time=None if first is None else first[own])

    # Columns follow a hash of the id, so a tie favours no item. Rows follow a hash of the user's train items, so
    # nobody can find a user in the published ranks from the id alone.
    signature = np.zeros(users, dtype=np.uint64)
    np.add.at(signature, user[part == eval_core.TRAIN], keys[part == eval_core.TRAIN])
    rows, columns = np.argsort(signature), np.argsort(eval_core.id_keys(events.item_ids, "column"))
    row, column = np.argsort(rows)[user], np.argsort(columns)[item]

    def up_to(last: int) -> sparse.csr_matrix:
        counted = events.count
        if events.time is not None and first is not None:  # a play after the cut is not yet known
            cut = _smallest(first[part > last], user[part > last], users)
            counted = counted * ((events.time < cut[events.user]) | (events.time == first[pair]))
        total, chosen = np.bincount(pair, counted), part <= last
        if total.max() > np.finfo(np.float32).max:
            raise UserError(f"The counts of one pair add up to {total.max():.3g}, which is too large to be a count.")
        count = total.astype(np.float32)
        return sparse.csr_matrix((count[chosen], (row[chosen], column[chosen])), shape=(users, items))

    train, known, everything = map(up_to, (eval_core.TRAIN, eval_core.SEARCH_TEST, eval_core.HOLDOUT))
    matrices = {"train": train, "search_test": parts.added(known, train), "known": known, "everything": everything}
    return matrices, rows, columns


def _rebuild(study: params.Params, history: History, source: list[str], settings: str) -> dict[str, Any]:
    from soundcheck.data.load import load

    events = load(study.data, study.root, keep_time=study.split.by == "time")
    matrices, rows, columns = divide(events, study.split)
    train, known, everything = (np.diff(matrices[name].indptr) for name in ("train", "known", "everything"))
    sizes = np.column_stack([train, known - train, everything - known])
    _refuse_too_small(sizes, len(columns))
    keys = overlap.keys(events.user_ids, events.item_ids, events.user, events.item)
    split = {
        "sources": source,
        "settings": study.split_hash,
        "data": hashlib.sha256(keys.tobytes()).hexdigest(),  # whatever the pairs' order, counts, format or split
        "sketch": overlap.sketch(keys),
        "rule": {**study.split.hashed(), "published": events.in_test is not None},
        "generated": events.tastes is not None,
        "shape": matrices["train"].shape,
        "hashes": {name: parts.matrix_hash(matrix) for name, matrix in matrices.items()},
        "report": events.report,
    }
    _refuse_another(history, split)

    labels = {
        "user_ids": [events.user_ids[row] for row in rows],
        "item_ids": [events.item_ids[column] for column in columns],
        "item_names": [events.item_names[column] for column in columns],
        "tastes": events.tastes and (events.tastes[0][rows].tolist(), events.tastes[1][columns].tolist()),
    }
    folder = parts.folder(study)
    (folder / INDEX).unlink(missing_ok=True)  # it is written last, so a half-written split is never used
    stored = {SEALED if name == "everything" else f"{name}.npz": matrix for name, matrix in matrices.items()}
    for name, matrix in stored.items():
        with files.replacing(folder / name) as file:
            sparse.save_npz(file, matrix, compressed=False)
    with files.replacing(folder / "sizes.npy") as file:
        np.save(file, sizes)
    files.write(folder / "labels.json", json.dumps(labels).encode())
    hashes = {name: files.sha256(folder / name) for name in [*stored, "sizes.npy", "labels.json"]}
    description = json.dumps({"settings": settings, "split": split, "files": hashes})
    files.write(folder / INDEX, description.encode())
    return json.loads(description)


def _pair_keys(events: Events, user: np.ndarray, item: np.ndarray, key: str) -> np.ndarray:
    user_keys = eval_core.id_keys(events.user_ids, f"user {key}")
    return eval_core.pair_keys(user_keys[user], eval_core.id_keys(events.item_ids, f"item {key}")[item])


def _smallest(values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    smallest = np.full(groups, np.inf)
    np.minimum.at(smallest, group, values)
    return smallest


def _refuse_another(history: History, split: dict[str, Any]) -> None:
    if history.results and split["hashes"] != history.split.hashes:
        what = "data has" if split["rule"] == history.split.rule else "split settings have"
        raise UserError(
            f"The {what} changed since this study's first result, and scores on two splits cannot be compared. "
            "Undo the change, or copy the parameter file under a new name to start another study."
        )


def _refuse_too_small(sizes: np.ndarray, items: int) -> None:
    scored = (sizes[:, 1:] > 0).sum(axis=0).min()
    if scored < MIN_SCORED_USERS or items < MIN_ITEMS:
        raise UserError(
            f"The data is too small or too sparse to study: {scored} of its {len(sizes)} users have enough items to "
            f"be tested, among {items} items. A study needs {MIN_SCORED_USERS} such users and {MIN_ITEMS} items."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a study's split and seal its holdout.")
    parser.add_argument("params", help="the parameter file, or - to take JSON on stdin and answer in JSON")
    parser.add_argument("--whole", action="store_true", help="fail unless the sealed holdout is there too")
    parser.add_argument("--offline", action="store_true", help="download nothing")
    parser.add_argument("--afresh", action="store_true", help="read the source data even if the split is there")
    args = parser.parse_args()
    options = {"whole": args.whole, "download": not args.offline, "afresh": args.afresh}
    if args.params == "-":
        with reported(sys.stdout, prefix=""):
            print(json.dumps(ensure(params.Params.model_validate_json(sys.stdin.buffer.read()), **options)))
        return
    with reported():
        study = params.load(Path(args.params))
        split = ensure(study, **options)
        train, search_test, holdout = parts.Parts(study, split["hashes"]).sizes().sum(axis=0)
        print(f"{train:,} train, {search_test:,} search-test and {holdout:,} holdout pairs in {parts.folder(study)}")


if __name__ == "__main__":
    main()
