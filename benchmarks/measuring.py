"""What both sides of the benchmark share: the data, the clock and the way to answer. It imports no package of ours."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

ROOT = Path(__file__).parents[1]
K = 10
TRIALS = 20
NEIGHBOURS = 100
GOWALLA_PENALTY, GOWALLA_K = 80.0, 20
EASE_PENALTY = 100.0
FACTORS = 128
Result = dict[str, Any]


class Case:
    """A folder that peers.py prepared."""

    def __init__(self, folder: str, threads: int) -> None:
        self.folder, self.threads = Path(folder), threads
        self.train, self.test = (sparse.load_npz(self.folder / f"{name}.npz") for name in ("train", "test"))
        self.binary = (self.train > 0).astype(np.float32)

    def array(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")

    def json(self, name: str) -> Any:
        return json.loads((self.folder / f"{name}.json").read_text())

    def ndcg(self, score: Callable[[np.ndarray], np.ndarray], used: np.ndarray) -> float:
        """By our harness, of a model that knows only the `used` items."""
        sys.path.append(str(ROOT))
        import eval_core

        def padded(users: np.ndarray) -> np.ndarray:
            known = score(users)
            scores = np.full((len(users), self.train.shape[1]), known.min(), known.dtype)
            scores[:, used] = known
            return scores

        held = np.diff(self.test.indptr)
        ranks = eval_core.rank(padded, self.train, self.test, threads=self.threads)[0]
        return float(eval_core.metrics(eval_core.ascending(ranks, held), held, K)["ndcg"].mean())

    def keep_a_tenth(self) -> None:
        """Of the users, for scoring a model that is slow to rank."""
        self.train, self.test, self.binary = self.train[::10], self.test[::10], self.binary[::10]

    def requests(self) -> list[int]:
        """Users whose histories are nearest to 40 items. irspack looks a plain integer up faster than NumPy's."""
        return np.argsort(np.abs(self.train.getnnz(axis=1) - 40), kind="stable")[:500].tolist()


def timed[T](work: Callable[..., T], repeats: int = 1) -> tuple[float, T]:
    """The best of some runs."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def latency(request: Callable[[int], Any], users: list[int]) -> Result:
    """The median of warm requests, each for another user; and a check that both sides list the same items."""
    lists = [request(user) for user in users]
    seconds = np.median([timed(lambda user=user: request(user))[0] for user in users])
    return {"seconds": float(seconds), "accuracy": float(np.mean([int(items[0]) for items in lists]))}


def answer(*works: Callable[..., Result]) -> None:
    """Run the work that the command line names, with any further arguments."""
    folder, threads, name, *arguments = sys.argv[1:]
    result = {work.__name__: work for work in works}[name](Case(folder, int(threads)), *arguments)
    print("\n" + json.dumps(result))
