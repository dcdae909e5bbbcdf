"""What both sides of the benchmark share: the data, the clock and the way to answer. Only NumPy and SciPy."""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

K = 10
EASE_PENALTY = 100.0
FACTORS = 128
RESAMPLES = 5000
VAE_SEEDS = 5
T = TypeVar("T")
Result = dict[str, Any]


class Case:
    """A folder that peers.py prepared."""

    def __init__(self, folder: str, threads: int) -> None:
        self.folder, self.threads = Path(folder), threads
        self.train, self.test = (sparse.load_npz(self.folder / f"{name}.npz") for name in ("train", "test"))
        self.binary = (self.train > 0).astype(np.float32)

    def array(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")

    def plan(self) -> list[dict[str, Any]]:
        return json.loads((self.folder / "plan.json").read_text())

    def requests(self) -> np.ndarray:
        """Users whose histories are nearest to 40 items."""
        return np.argsort(np.abs(self.train.getnnz(axis=1) - 40), kind="stable")[:500]


def timed(work: Callable[..., T], repeats: int = 1) -> tuple[float, T]:
    """The best of some runs."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def latency(request: Callable[[int], Any], users: np.ndarray) -> Result:
    """The median of warm requests, each for another user; and a check that both sides list the same items."""
    lists = [request(user) for user in users]
    seconds = np.median([timed(lambda user=user: request(user))[0] for user in users])
    return {"seconds": float(seconds), "accuracy": float(np.mean([int(items[0]) for items in lists]))}


def answer(works: dict[str, Callable[[Case], Result]]) -> None:
    name, folder, threads = sys.argv[1:]
    result = works[name](Case(folder, int(threads)))
    print(json.dumps({"peak_mb": peak_mb()} | result))


def peak_mb() -> int:
    status = Path("/proc/self/status")  # on Linux, getrusage would count the parent's memory before the exec
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) // 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 2**20
