"""Write a study's split: python make_split.py PARAMS

This is the only file that reads the source data's pairs, knows where the holdout is, or opens it. It hands the
holdout over (as `everything.npz`) only once the study's log records the intent to unseal.
"""

import argparse
import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import eval_core
from soundcheck.config import params
from soundcheck.data import sources
from soundcheck.data.events import Events
from soundcheck.record import dates, harness, overlap, parts, ranks, siblings
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.system import files
from soundcheck.system.errors import DataMissing, UserError, reported

# Each file's name once the holdout is open, and until then.
SEALED = {"everything.npz": "sealed/holdout.npz", "everything-order.npz": "sealed/order.npz"}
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
        if not history.unsealed:  # a study that is past its unsealing keeps the split that it had
            study.split.suits(study.data)
        stored = json.loads((folder / INDEX).read_bytes()) if (folder / INDEX).exists() and not afresh else {}
        settings = files.digest([study.split_hash, harness.stamp()])
        damaged = {name for name, sha in stored.get("files", {}).items() if not files.intact(folder / name, sha)}
        same = stored.get("settings") in {files.digest([study.split_hash, stamp]) for stamp in harness.accepted()}
        usable = same and damaged <= (set() if whole or history.unsealed else set(SEALED.values()))
        try:
            source = list(map(sources.fingerprint, sources.locate(study.data, study.root, download and not usable)))
        except DataMissing:
            if not usable:
                raise
        else:
            if not usable or damaged or source != stored["split"]["sources"] or "order" not in stored["split"]:
                stored = _rebuild(study, history, source, settings)
        _refuse_another(history, stored["split"])
        for released, sealed in SEALED.items() if history.unsealed else ():
            if sealed in stored["files"] and not files.intact(folder / released, stored["files"][sealed]):
                files.write(folder / released, (folder / sealed).read_bytes())
        return stored["split"]


@dataclass(frozen=True)
class Divided:
    matrices: dict[str, sparse.csr_matrix]
    rows: np.ndarray  # which of the events' users each row is
    columns: np.ndarray
    known: dict[str, tuple[int, int]]  # as in the log
    times: dict[str, Any]
    early: sparse.csr_matrix | None  # on dated data, what train and search-test hold from before one date
    order: dict[str, dict[str, np.ndarray]]  # by matrix, its pairs' `times` and `places`, under a split by time


@dataclass(frozen=True)
class Pairs:
    """Each distinct pair of a user and an item, once."""

    user: np.ndarray
    item: np.ndarray
    keys: np.ndarray  # a hash of the two ids and the seed, which stands in for chance
    first: np.ndarray | None  # the time of its first event, in seconds
    of_event: np.ndarray  # which pair each event belongs to


def divide(events: Events, rule: params.SplitSettings, cuts: tuple[float, float] | None = None) -> Divided:
    """Give each pair its part, and make the three matrices that each hold the parts up to one."""
    pairs = _pairs(events, rule.seed)
    if rule.by == "timeline" and not cuts:
        cuts = _cuts(rule, pairs.first)
    part, period = _parts(events, pairs, rule, cuts)
    rows, columns, corners = _arrangement(events, pairs, part, period)
    row, column = np.argsort(rows)[pairs.user], np.argsort(columns)[pairs.item]

    def matrix(chosen: np.ndarray, until: np.ndarray | float) -> sparse.csr_matrix:
        counts = _counts(events, pairs, until)
        return sparse.csr_matrix((counts[chosen], (row[chosen], column[chosen])), (len(rows), len(columns)))

    matrices, order = {}, {}
    for name, last in ("train", eval_core.TRAIN), ("known", eval_core.SEARCH_TEST), ("everything", eval_core.HOLDOUT):
        chosen = part <= last
        matrices[name] = matrix(chosen, _end(events, pairs, part, last, cuts))
        if pairs.first is not None:
            order[name] = _order(row[chosen], column[chosen], pairs.first[chosen], pairs.keys[chosen], events.ordered)
    matrices["search_test"] = parts.added(matrices["known"], matrices["train"])

    if pairs.first is None or events.ordered:  # an order does not say which of two users came first
        return Divided(matrices, rows, columns, corners, {"dated": False} if order else {}, None, order)
    unsealed = part < eval_core.HOLDOUT
    one_cut = cuts[0] if cuts else eval_core.cuts(pairs.first[unsealed], 0, 0.2)[1]
    early = matrix(unsealed & (pairs.first < one_cut), one_cut)
    return Divided(matrices, rows, columns, corners, dates.described(pairs.first, part, cuts), early, order)


def _pairs(events: Events, seed: int) -> Pairs:
    items = len(events.item_ids)
    codes, of_event = np.unique(events.user.astype(np.int64) * items + events.item, return_inverse=True)
    user, item = np.divmod(codes, items)
    user_keys = eval_core.id_keys(events.user_ids, f"user {seed}")
    item_keys = eval_core.id_keys(events.item_ids, f"item {seed}")
    first = None if events.time is None else _smallest(dates.in_seconds(events.time), of_event, len(codes))
    return Pairs(user, item, eval_core.pair_keys(user_keys[user], item_keys[item]), first, of_event)


def _cuts(rule: params.SplitSettings, first: np.ndarray | None) -> tuple[float, float]:
    assert first is not None
    return dates.checked(rule.dates or eval_core.cuts(first, *rule.shares), first)


def _parts(
    events: Events, pairs: Pairs, rule: params.SplitSettings, cuts: tuple[float, float] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's part, and its period: the part from which on it makes its user and its item known to the models."""
    from_the_start = np.full(len(pairs.user), eval_core.TRAIN)
    if rule.by == "timeline":
        assert pairs.first is not None and cuts
        part = eval_core.timeline(pairs.first, *cuts)
        return part, part
    if rule.by == "users":
        user_keys = eval_core.id_keys(events.user_ids, f"user {rule.seed}")
        part, group = eval_core.held_out_users(pairs.user, pairs.keys, user_keys, *rule.shares)
        return part, group[pairs.user]
    if rule.by == "last":
        return eval_core.last(pairs.user, pairs.keys, pairs.first), from_the_start
    return _within_histories(events, pairs, rule), from_the_start


def _within_histories(events: Events, pairs: Pairs, rule: params.SplitSettings) -> np.ndarray:
    """A published file is its part as it stands. A part that has none takes its share of the other pairs."""
    part, (search_test, holdout) = np.full(len(pairs.user), eval_core.TRAIN, np.int8), rule.shares
    if events.published is not None:
        part[pairs.of_event] = events.published
    if (part == eval_core.HOLDOUT).any():
        search_test, holdout = search_test / (1 - holdout), 0
    if (part == eval_core.SEARCH_TEST).any():
        search_test = 0
    own = part == eval_core.TRAIN
    first = None if pairs.first is None else pairs.first[own]
    part[own] = eval_core.split(pairs.user[own], pairs.keys[own], search_test, holdout, first)
    return part


def _arrangement(
    events: Events, pairs: Pairs, part: np.ndarray, period: np.ndarray
) -> tuple[np.ndarray, np.ndarray, dict[str, tuple[int, int]]]:
    """The user of each row, the item of each column, and the corner of the matrix that is known in each part.

    What is known first comes first. Then columns follow a hash of the id, so a tie favours no item. Rows follow a hash
    of the user's items in their earliest part, so nobody can find a user in the published ranks from the id alone.
    """
    users, items = len(events.user_ids), len(events.item_ids)
    user_period, item_period = _smallest(period, pairs.user, users), _smallest(period, pairs.item, items)
    earliest = part == _smallest(part, pairs.user, users)[pairs.user]
    signature = np.zeros(users, dtype=np.uint64)
    np.add.at(signature, pairs.user[earliest], pairs.keys[earliest])
    rows = np.lexsort((signature, user_period))
    columns = np.lexsort((eval_core.id_keys(events.item_ids, "column"), item_period))
    corners = {
        name: (int((user_period <= last).sum()), int((item_period <= last).sum()))
        for last, name in enumerate((SEARCH_TEST, HOLDOUT))
    }
    return rows, columns, corners if period.any() else {}


def _end(
    events: Events, pairs: Pairs, part: np.ndarray, last: int, cuts: tuple[float, float] | None
) -> np.ndarray | float:
    """When the part `last` ends: at the timeline's cut, or for each event at its user's first pair of a later part."""
    if pairs.first is None or last == eval_core.HOLDOUT:
        return np.inf
    if cuts:
        return cuts[last]
    later = part > last
    return _smallest(pairs.first[later], pairs.user[later], len(events.user_ids))[events.user]


def _counts(events: Events, pairs: Pairs, until: np.ndarray | float) -> np.ndarray:
    """Each pair's count. An event from `until` on is not yet known, unless it is the pair's first."""
    counted = events.count
    if events.time is not None and pairs.first is not None:
        time = dates.in_seconds(events.time)
        counted = counted * ((time < until) | (time == pairs.first[pairs.of_event]))
    total = np.bincount(pairs.of_event, counted)
    if total.max() > np.finfo(np.float32).max:
        raise UserError(f"The counts of one pair add up to {total.max():.3g}, which is too large to be a count.")
    return total.astype(np.float32)


def _order(
    row: np.ndarray, column: np.ndarray, first: np.ndarray, keys: np.ndarray, undated: bool
) -> dict[str, np.ndarray]:
    """Some pairs' times, and their places in their users' histories, in the order that a matrix stores the pairs."""
    in_time, stored = np.lexsort((keys, first, row)), np.lexsort((column, row))
    places = np.empty(len(row), np.int32)
    places[in_time] = np.arange(len(row)) - np.searchsorted(row[in_time], row[in_time])
    # A row's number in the file would tell how many rows before it were held out.
    return {"times": (places if undated else first)[stored].astype(float), "places": places[stored]}


def _rebuild(study: params.Params, history: History, source: list[str], settings: str) -> dict[str, Any]:
    from soundcheck.data.load import REPLACED, has_times, load

    rule = study.split
    timed = rule.by in ("time", "timeline") or (rule.by == "last" and has_times(study.data, study.root))
    events = load(study.data, study.root, keep_time=timed)
    if events.ordered:
        dates.refuse_a_timeline(rule.by)
    if events.time is not None and not np.ptp(events.time) and not history.results:
        raise UserError(f"Every row has the same time, so `by: {rule.by}` cannot order them. Split at random instead.")
    cuts = None
    if rule.by == "timeline" and REPLACED in events.report["dropped"]:  # a rating after a cut must not undo one before
        assert events.time is not None
        fixed = cuts = _cuts(rule, dates.in_seconds(events.time))
        events = load(
            study.data, study.root, keep_time=True, period=lambda t: eval_core.timeline(dates.in_seconds(t), *fixed)
        )
    made = divide(events, rule, cuts)
    matrices, rows, columns = made.matrices, made.rows, made.columns
    train, known, everything = (np.diff(matrices[name].indptr) for name in ("train", "known", "everything"))
    sizes = np.column_stack([train, known - train, everything - known])
    _refuse_too_small(sizes, len(columns))
    keys = overlap.keys(events.user_ids, events.item_ids, events.user, events.item)
    split = {
        "sources": source,
        "settings": study.split_hash,
        "data": hashlib.sha256(keys.tobytes()).hexdigest(),  # whatever the pairs' order, counts, format or split
        "sketch": overlap.sketch(keys),
        "rule": {**study.split.hashed(), "published": bool(study.data.test), "validation": bool(study.data.validation)},
        "known": made.known,
        "times": made.times,
        "order": _order_hash(made.order["known"]) if made.order else None,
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
    stored = []
    for name, matrix in (matrices if made.early is None else matrices | {"early": made.early}).items():
        stored.append(SEALED.get(f"{name}.npz", f"{name}.npz"))
        with files.replacing(folder / stored[-1]) as file:
            sparse.save_npz(file, matrix, compressed=False)
    for stale in folder.glob("*-order.npz"):
        stale.unlink()
    for name, order in made.order.items():
        stored.append(SEALED.get(f"{name}-order.npz", f"{name}-order.npz"))
        with files.replacing(folder / stored[-1]) as file:
            np.savez(file, times=order["times"], places=order["places"])
    with files.replacing(folder / "sizes.npy") as file:
        np.save(file, sizes)
    files.write(folder / "labels.json", json.dumps(labels).encode())
    hashes = {name: files.sha256(folder / name) for name in [*stored, "sizes.npy", "labels.json"]}
    description = json.dumps({"settings": settings, "split": split, "files": hashes})
    files.write(folder / INDEX, description.encode())
    return json.loads(description)


def _order_hash(order: dict[str, np.ndarray]) -> str:
    return hashlib.sha256(order["times"].astype("<f8").tobytes() + order["places"].astype("<i4").tobytes()).hexdigest()


def _smallest(values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    smallest = np.full(groups, np.inf)
    np.minimum.at(smallest, group, values)
    return smallest


def _refuse_another(history: History, split: dict[str, Any]) -> None:
    if history.split_is_fixed and not history.split.same_as(split["hashes"], split.get("order")):
        what = (
            "data has"
            if all(split["rule"][key] == value for key, value in history.split.rule.items())
            else "split settings have"
        )
        raise UserError(
            f"The {what} changed since this study's first trial or try, and scores on two splits cannot be compared. "
            "Undo the change, or copy the parameter file under a new name to start another study."
        )


def _refuse_too_small(sizes: np.ndarray, items: int) -> None:
    scored = min(np.count_nonzero(ranks.held(sizes, part)) for part in (SEARCH_TEST, HOLDOUT))
    if scored < MIN_SCORED_USERS or items < MIN_ITEMS:
        raise UserError(
            f"The data is too small or too sparse to study: {scored} of its {len(sizes)} users have both a history "
            f"and something to find in each part, among {items} items. A study needs {MIN_SCORED_USERS} such users "
            f"and {MIN_ITEMS} items."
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
