"""Worker processes on this machine. A model that crashes or runs out of memory takes down only its own."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from soundcheck import machine
from soundcheck.search.task import Data, Died, Task

WORKER_MEMORY = 600 * 2**20  # the interpreter, torch and a block of scores


class Worker:
    """A plain subprocess. A process pool could not tell whose worker died, and would rerun the author's script."""

    def __init__(self, data: Data, root: Path) -> None:
        command = [sys.executable, "-P", "-m", "soundcheck.search.worker", str(os.getpid()), str(root)]
        # Its own session keeps Ctrl-C for the coordinator to handle.
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self.unsent: list[Any] = [data]

    def do(self, task: Task) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            for message in *self.unsent, task:
                pickle.dump(message, self.process.stdin, protocol=5)
            self.unsent = []
            self.process.stdin.flush()
            result = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return Died()
        if isinstance(result, Exception):
            raise result
        return result

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                child.kill()
        self.process.kill()
        with suppress(BrokenPipeError), self.process:  # closes the pipes, and waits
            pass


class LocalPool:
    def __init__(self, data: Data, root: Path, workers: int | None = None) -> None:
        self.data, self.root, self.workers = data, root, workers or machine.cores()
        self.threads = ThreadPoolExecutor(self.workers)
        self.idle: list[Worker] = []
        self.busy: dict[Future, tuple[int, Worker]] = {}

    def run(self, tasks: list[Task]) -> Iterator[tuple[int, Any]]:
        # Tasks that use every core go first; then the largest, so that no long one is left to run alone.
        waiting = sorted(range(len(tasks)), key=lambda at: (not tasks[at].all_cores, -tasks[at].memory))
        retried: set[int] = set()
        memory = machine.memory()
        while waiting or self.busy:
            while waiting and self._fits([tasks[waiting[0]], *(tasks[at] for at, _ in self.busy.values())], memory):
                at, worker = waiting.pop(0), self.idle.pop() if self.idle else Worker(self.data, self.root)
                self.busy[self.threads.submit(worker.do, tasks[at])] = at, worker
            for future in wait(self.busy, return_when=FIRST_COMPLETED).done:
                result = future.result()
                at, worker = self.busy.pop(future)
                if isinstance(result, Died):
                    worker.kill()
                else:
                    self.idle.append(worker)
                if isinstance(result, Died) and at not in retried:
                    retried.add(at)
                    waiting.insert(0, at)
                else:
                    yield at, result

    def close(self) -> None:
        for worker in [*self.idle, *(worker for _, worker in self.busy.values())]:
            worker.kill()
        self.threads.shutdown()

    def _fits(self, together: list[Task], memory: int) -> bool:
        return len(together) == 1 or (
            len(together) <= self.workers
            and not any(task.all_cores for task in together)
            and sum(task.memory + WORKER_MEMORY for task in together) <= memory
        )
