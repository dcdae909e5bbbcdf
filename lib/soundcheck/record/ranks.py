"""What a study found: its log, and the ranks that the log vouches for. No source data is needed to read them."""

import io
import lzma
from functools import cached_property
from pathlib import Path

import numpy as np

import eval_core
from soundcheck import stats
from soundcheck.record.events import HOLDOUT, SEARCH_TEST, Refit, Scored, Stored
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.system import files
from soundcheck.system.errors import UserError


def store(folder: Path, name: str, values: np.ndarray) -> dict[str, str]:
    """Save whole numbers in the fewest bytes, and return the fields by which a log entry vouches for them."""
    values, content = values.astype(np.min_scalar_type(values.max(initial=0))), io.BytesIO()
    np.save(content, values)
    width = values.itemsize.bit_length() - 1  # telling LZMA where each number starts saves about a tenth
    options = {"id": lzma.FILTER_LZMA2, "preset": 6 if values.size < 10**5 else 0, "lc": 0, "lp": width, "pb": width}
    path = folder / f"{name}.npy.xz"
    files.write(path, lzma.compress(content.getvalue(), filters=[options]))
    return {"file": f"{name}.npy.xz", "sha256": files.sha256(path)}


def strays(folder: Path, history: History) -> list[str]:
    """Stored files that no line of the log accounts for."""
    stored = {path.relative_to(folder).as_posix() for path in folder.rglob("*.npy.xz")}
    return sorted(stored - {entry.file for entry in history.entries if isinstance(entry, Stored)})


def masked(sizes: np.ndarray, part: str) -> np.ndarray:
    """How many items each user's history has when a part is scored."""
    return sizes[:, : eval_core.HOLDOUT if part == HOLDOUT else eval_core.SEARCH_TEST].sum(axis=1)


def held(sizes: np.ndarray, part: str) -> np.ndarray:
    """How many items each user is scored on. A newcomer, who has no history yet, has none."""
    return np.where(masked(sizes, part), sizes[:, eval_core.HOLDOUT if part == HOLDOUT else eval_core.SEARCH_TEST], 0)


class Records:
    def __init__(self, folder: Path, history: History | None = None) -> None:
        self.folder, self.history = folder, history or Log(folder).history
        self._arrays: dict[str, np.ndarray] = {}
        self._scores: dict[tuple[str, int], dict[str, dict[str, np.ndarray]]] = {}
        self._claims: dict[str, list[stats.Claim]] = {}
        self.consulted: set[int] = set()  # the log lines whose files were read, for a figure to cite

    def array(self, entry: Stored) -> np.ndarray:
        self.consulted.add(entry.line)
        if entry.file not in self._arrays:
            path = self.folder / entry.file
            if not files.intact(path, entry.sha256):
                raise UserError(f"{path} is missing, or is not the file that the log records. Restore it.")
            self._arrays[entry.file] = np.load(io.BytesIO(lzma.decompress(path.read_bytes())))
        return self._arrays[entry.file].astype(np.int32)

    @cached_property
    def sizes(self) -> np.ndarray:
        """users × 3: each user's number of train, search-test and holdout items."""
        return self.array(self.history.split)

    def held(self, part: str = SEARCH_TEST) -> np.ndarray:
        return held(self.sizes, part)

    def masked(self, part: str) -> np.ndarray:
        return masked(self.sizes, part)

    def scored_users(self, part: str = SEARCH_TEST) -> int:
        return int((self.held(part) > 0).sum())

    def metrics(self, run: Scored, k: int) -> dict[str, np.ndarray]:
        """Each scored user's six metrics in one trial or refit. They are NaN beyond the depth of its lists."""
        found = eval_core.metrics(self.array(run), self.held(run.part), k)
        return found if k <= (run.depth or k) else {metric: scores * np.nan for metric, scores in found.items()}

    def runs(self, model: str, part: str) -> list[Refit]:
        """A model's refits, one per search and seed."""
        return self.history.runs(model, part)

    def finalist_scores(self, part: str, k: int) -> dict[str, dict[str, np.ndarray]]:
        """metric → model → searches × users, each a mean over its seeds; with one search, seeds × users."""
        runs = {model: self.runs(model, part) for model in self.history.scored(part)}
        self.consulted |= {self.history.split.line, *(run.line for of_model in runs.values() for run in of_model)}
        if (part, k) not in self._scores:
            by_model = {model: [self.metrics(run, k) for run in of_model] for model, of_model in runs.items()}
            self._scores[part, k] = {
                metric: {model: self._rows(model, [run[metric] for run in found]) for model, found in by_model.items()}
                for metric in eval_core.METRICS
            }
        return self._scores[part, k]

    def _rows(self, model: str, runs: list[np.ndarray]) -> np.ndarray:
        searches, by_run = len(self.history.finalists_of(model)), np.stack(runs)
        return by_run if searches == 1 else by_run.reshape(searches, -1, by_run.shape[1]).mean(axis=1)

    def primary_scores(self, part: str) -> dict[str, np.ndarray]:
        """`finalist_scores` of the primary metric, best model first."""
        metric, k = self.history.primary
        scores = self.finalist_scores(part, k)[metric]
        return dict(sorted(scores.items(), key=lambda pair: -pair[1].mean()))

    def claims(self, part: str) -> list[stats.Claim]:
        """The study's verdicts: every pair of finalists on the primary metric, the higher mean first."""
        scores = self.primary_scores(part)
        if part not in self._claims:
            self._claims[part] = stats.compare(scores, focus=self.history.plan.search.focus)
        return list(self._claims[part])
