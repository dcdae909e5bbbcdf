"""Scores ranked lists from any tool with the harness's own metrics, and compares them."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import eval_core
from soundcheck import results_table, stats
from soundcheck.comparison import lists
from soundcheck.comparison.roles import Options
from soundcheck.config.view import metric_name
from soundcheck.data.keep import refuse_unseen
from soundcheck.data.text import COMPRESSED
from soundcheck.stats.lists import borne_out, scored
from soundcheck.survey.sheet import Sheet
from soundcheck.system import grids, machine
from soundcheck.system.errors import UserError

Cells = list[list[str]]


@dataclass(frozen=True, repr=False)
class Comparison:
    k: int
    metric: str
    users: int
    metrics: dict[str, dict[str, float]]
    comparisons: list[stats.Claim]
    counts: dict[str, dict[str, int]]  # per run: missing_users, extra_users and tied_hits
    notes: list[str]
    user_ids: list[str] = field(compare=False)
    per_user: dict[str, dict[str, np.ndarray]] = field(compare=False)  # run, metric, then in the order of user_ids

    def to_json(self) -> str:
        shown = {key: getattr(self, key) for key in ("k", "metric", "users", "metrics", "counts", "notes")}
        claims = [asdict(claim) | {"verdict": stats.verdict(claim)} for claim in self.comparisons]
        return json.dumps(shown | {"comparisons": claims}, indent=2)

    def to_text(self) -> str:
        return "\n\n".join([*(grids.plain(rows, _sides(rows)) for rows in self.tables()), "\n".join(self.notes)])

    def to_markdown(self) -> str:
        tables = [grids.markdown(rows, _sides(rows)) for rows in self.tables()]
        return "\n\n".join([*tables, *map(grids.markdown_text, self.notes)])

    def to_latex(self) -> str:
        scores = {
            name: {metric_name(metric, self.k): mean for metric, mean in means.items()}
            for name, means in self.metrics.items()
        }
        table = results_table.latex(
            [results_table.Block("Run", scores, self.comparisons, metric_name(self.metric, self.k))]
        )
        claims = [grids.latex(rows, _sides(rows)) for rows in self.tables()[1:]]
        notes = [f"{results_table.BOLD} {results_table.LETTERS}.", *self.notes]
        return "\n\n".join([table, *claims, *map(grids.latex_text, notes)])

    __repr__ = to_text

    def _repr_html_(self) -> str:
        from soundcheck import display

        return display.comparison(self)

    def tables(self) -> list[Cells]:
        scores = [["Run", *(metric_name(metric, self.k) for metric in eval_core.METRICS)]]
        scores += [[name, *(f"{mean:.4f}" for mean in means.values())] for name, means in self.metrics.items()]
        gap = f"{metric_name(self.metric, self.k)} difference"
        claims = [["Pair", gap, "95% interval", "p (Holm)", "Win/tie/loss", "Verdict"]]
        claims += map(_claim_cells, self.comparisons)
        return [scores, claims] if self.comparisons else [scores]


def compare(truth: Any, runs: Any, k: int = 10, metric: str = "ndcg", **options: Any) -> Comparison:
    """Six metrics at cutoff k for each run, and a corrected paired comparison of every two runs on `metric`.

    The truth and each run are a path or a data frame. `runs` is one run, a list of them, or a dict from name to run.
    `options` are the command's flags, such as `threshold=4` or `score="predicted"`.
    """
    if metric not in eval_core.METRICS:
        raise UserError(f"There is no metric {metric!r}; choose one of {', '.join(eval_core.METRICS)}.")
    if not isinstance(k, int | np.integer) or not 1 <= k <= 10**9:
        raise UserError(f"The cutoff k is {k}; give a whole number from 1, such as 10.")
    k, chosen = int(k), Options.checked(options)
    named = _by_name(runs)
    held_out = _read(lists.read_truth, "truth", truth, chosen)
    read_run = partial(lists.read_run, k=k, users=held_out.user_ids, items=held_out.item_ids)
    seen, sheets = [held_out.seen], {"truth": held_out.sheet}
    lengths: dict[str, np.ndarray] = {}  # of each scored user's list, up to k
    meant = _meant(read_run, named, chosen)

    def score(name: str) -> tuple[dict[str, np.ndarray], dict[str, int], list[str]]:
        run = _read(read_run, name, named[name], chosen if name in meant else chosen.by_heading_only())
        seen.append(run.seen)
        sheets[f"run {name}"], row = run.sheet, lists.positions(held_out.user_ids, run.user_ids)
        lengths[name] = np.where(row >= 0, np.bincount(run.user)[row], 0)
        return _score(name, run, held_out, k)

    with ThreadPoolExecutor(min(machine.cores() + 1, 8)) as pool:
        scores, counts, notes = zip(*pool.map(score, named), strict=True)
    chosen.refuse_unused([sheet.layout for sheet in sheets.values()])
    refuse_unseen(chosen.keep, seen)
    per_user = dict(zip(named, scores, strict=True))
    return Comparison(
        k=k,
        metric=metric,
        users=len(held_out.user_ids),
        metrics={name: {key: float(run[key].mean()) for key in eval_core.METRICS} for name, run in per_user.items()},
        comparisons=borne_out({name: run[metric] for name, run in per_user.items()}, lengths),
        counts=dict(zip(named, counts, strict=True)),
        notes=_truth_notes(held_out) + [note for of_run in notes for note in of_run],
        user_ids=held_out.user_ids.to_pylist(),
        per_user=per_user,
    )


def _meant(read_run: Callable[[Path, Options], lists.Run], runs: dict[str, Any], options: Options) -> list[str]:
    """The runs that a column's number is for: those that raise a question without it, or else all."""
    doubtful = []
    for name, run in runs.items() if len(runs) > 1 and options != options.by_heading_only() else ():
        try:
            _read(read_run, name, run, options.by_heading_only())
        except UserError:
            doubtful.append(name)
    return doubtful or list(runs)


def _by_name(runs: Any) -> dict[str, Any]:
    """Files are named by their stems, or by more of their paths where the stems clash."""
    if not isinstance(runs, Mapping):
        runs = list(runs) if isinstance(runs, Sequence) and not isinstance(runs, str) else [runs]
    if not len(runs):
        raise UserError("There is nothing to score; give at least one run.")
    if isinstance(runs, Mapping):
        return {str(name): run for name, run in runs.items()}
    paths = [Path(run if isinstance(run, str | os.PathLike) else f"run {n}") for n, run in enumerate(runs, 1)]
    stems = [Path(path.stem).stem if path.suffix.lower() in COMPRESSED else path.stem for path in paths]
    for names in (stems, [path.name for path in paths], [path.as_posix() for path in paths]):
        if len(set(names)) == len(runs):
            return dict(zip(names, runs, strict=True))
    return {f"{stem} ({n})": run for n, (stem, run) in enumerate(zip(stems, runs, strict=True), 1)}


def _read[T](reader: Callable[[Path, Options], T], name: str, source: Any, options: Options) -> T:
    if isinstance(source, str | os.PathLike):
        return reader(Path(source), options)
    from soundcheck.data.parquet import write_table

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frame.parquet")
        try:
            write_table(source, path)
            return reader(path, options)
        except UserError as error:
            raise UserError(f"{name}: {error}".replace(path.name, "the data frame")) from None


def _score(
    name: str, run: lists.Run, truth: lists.Truth, k: int
) -> tuple[dict[str, np.ndarray], dict[str, int], list[str]]:
    users, items = lists.positions(run.user_ids, truth.user_ids), lists.positions(run.item_ids, truth.item_ids)
    if users.max() < 0:
        raise UserError(
            f"{name} shares no user with the truth (it has {run.user_ids[0].as_py()!r}, the truth has "
            f"{truth.user_ids[0].as_py()!r}); ids are compared as text, so write them the same way in both."
        )
    pairs = users[run.user] << 32 | items[run.item]  # negative if either is unknown
    metrics, hit = scored(truth.pairs, pairs, run.rank, k)
    missing, extra = len(truth.user_ids) - int((users >= 0).sum()), int((users < 0).sum())
    tied = int(run.tied[hit].sum())
    notes = {
        _columns_used(run.sheet): True,
        f"users with no list, scored as 0: {missing:,}": missing,
        f"users with no held-out items, ignored: {extra:,}": extra,
        f"hits that tie with another item, placed by item id: {tied:,}": tied,
        "has no scores or ranks, so its lists are taken in the order written": run.ordered_by == "line",
        "none of its items is in the truth; check that the ids are written the same way": items.max() < 0,
    }
    return (
        metrics,
        {"missing_users": missing, "extra_users": extra, "tied_hits": tied},
        [f"{name}: {note}." for note, applies in notes.items() if applies],
    )


def _columns_used(sheet: Sheet) -> str:
    shapes = {"trec": "TREC's format", "lines": "lines of a user and items", "lists": "a user and a cell of items"}
    if sheet.layout.format in shapes:
        return f"read as {shapes[sheet.layout.format]}"
    used = [f"{role} from {sheet.label(column)}" for role, column in sheet.roles.items()]
    used += [f"{sheet.label(column)} {note}" for column, note in sheet.notes.items()]
    return ", ".join(used) + (f"; not used: {', '.join(map(sheet.label, sheet.unused))}" if sheet.unused else "")


def _truth_notes(truth: lists.Truth) -> list[str]:
    notes = {
        f"The truth: {_columns_used(truth.sheet)}.": True,
        f"Scored users: {len(truth.user_ids):,}. Held-out items: {len(truth.pairs):,}.": True,
        f"Users with nothing relevant, not scored: {truth.empty_users:,}.": truth.empty_users,
        "The truth has grades of relevance; every grade above 0 counts the same.": truth.graded,
    }
    return [note for note, applies in notes.items() if applies]


def _claim_cells(claim: stats.Claim) -> list[str]:
    undecided = not claim.real and not claim.withheld and claim.detectable > 0
    return [
        f"{claim.first} vs {claim.second}",
        f"{claim.difference:+.4f}",
        f"[{claim.low:+.4f}, {claim.high:+.4f}]",
        f"{claim.p:.4f}",
        f"{claim.wins}/{claim.ties}/{claim.losses}",
        stats.verdict(claim) + (f" (could detect {claim.detectable:.4f})" if undecided else ""),
    ]


def _sides(rows: Cells) -> str:
    return "".join("l" if heading in ("Run", "Pair", "Verdict") else "r" for heading in rows[0])
