"""Tasks, and worker processes on this machine. A model that crashes or runs out of memory takes down only its own."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import psutil
from scipy import sparse

from soundcheck.models.base import Context
from soundcheck.search.own_code import Code
from soundcheck.system import machine

WORKER_MEMORY = 600 * 2**20  # the interpreter, torch and a block of scores


@dataclass(frozen=True)
class Data:
    """All that a worker ever knows: what models learn from, and what they are scored on."""

    seen: sparse.csr_matrix
    held_out: sparse.csr_matrix
    tastes: tuple[np.ndarray, np.ndarray] | None = None
    train: sparse.csr_matrix | None = None  # the first rows of `seen`, where a model is not to know of the rest
    folds_in: bool = False  # the scored users are among the rest, so the model is handed their histories
    context: Context | None = None  # of `fitted_on`

    @property
    def fitted_on(self) -> sparse.csr_matrix:
        return self.seen if self.train is None else self.train


@dataclass(frozen=True)
class Task:
    work: Callable[[Data, int], Any]  # takes the data and a number of threads
    all_cores: bool
    memory: int
    # An author's model. It gets a new process, so that nothing which one fit leaves in memory reaches another.
    code: Code | None = None

    @property
    def threads(self) -> int:
        return machine.cores() if self.all_cores else 1


@dataclass(frozen=True)
class Died:
    """In place of a task's result, when its worker died on every try."""

    how: str  # as in "its worker was killed by SIGSEGV"


class Pool(Protocol):
    def run(self, tasks: list[Task]) -> Iterator[tuple[int, Any]]:
        """Each task's position and result, as they finish. The caller may add to `tasks` as it goes."""

    def close(self) -> None: ...


class Worker:
    """A plain subprocess. A process pool could not tell whose worker died, and would rerun the author's script."""

    def __init__(self, data: Data | None, root: Path) -> None:
        self.socket, theirs = socket.socketpair()
        arguments = map(str, (os.getpid(), theirs.fileno(), root))
        with theirs:  # its own session keeps Ctrl-C for the coordinator to handle
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "soundcheck.search.worker", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.unsent: list[Any] = [data]
        self.watcher = threading.Thread(target=self._watch, daemon=True)
        self.watcher.start()

    def do(self, task: Task) -> Any:
        try:
            with self.socket.makefile("rwb") as channel:
                for message in *self.unsent, task:
                    pickle.dump(message, channel, protocol=5)
                self.unsent = []
                channel.flush()
                result = pickle.load(channel)
        except EOFError, OSError, pickle.UnpicklingError:
            self.watcher.join(5)
            return Died(machine.ending(self.process.returncode or 0))
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        if self.watcher.is_alive():
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
        self.process.kill()
        self.watcher.join()
        self.socket.close()

    def _watch(self) -> None:
        """A child that outlives the worker would hold its socket open, and `do` would wait for ever."""
        self.process.wait()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


def alone(task: Task, data: Data | None, root: Path) -> Any:
    """The task's result, from a process that does nothing else."""
    with closing(Worker(data, root)) as worker:
        return worker.do(task)


class LocalPool:
    def __init__(self, data: Data, root: Path, workers: int | None = None) -> None:
        self.data, self.root, self.workers = data, root, workers or machine.cores()
        self.threads = ThreadPoolExecutor(self.workers)
        # Those for authors' models are kept apart: forking is not safe once a built-in model has started its threads.
        self.idle: dict[bool, list[Worker]] = {False: [], True: []}
        self.busy: dict[Future, tuple[int, Worker]] = {}

    def run(self, tasks: list[Task]) -> Iterator[tuple[int, Any]]:
        waiting: list[int] = []
        retried: set[int] = set()
        known, memory = 0, machine.memory()
        while waiting or self.busy or known < len(tasks):
            waiting, known = [*waiting, *range(known, len(tasks))], len(tasks)
            # Tasks that use every core go first; then the largest, so that no long one is left to run alone.
            waiting.sort(key=lambda at: (not tasks[at].all_cores, -tasks[at].memory))
            while waiting and self._fits([tasks[waiting[0]], *(tasks[at] for at, _ in self.busy.values())], memory):
                at = waiting.pop(0)
                idle = self.idle[bool(tasks[at].code)]
                worker = idle.pop() if idle else Worker(self.data, self.root)
                self.busy[self.threads.submit(worker.do, tasks[at])] = at, worker
            for future in wait(self.busy, return_when=FIRST_COMPLETED).done:
                result = future.result()
                at, worker = self.busy.pop(future)
                if isinstance(result, Died) or (tasks[at].code and not machine.FORKS):
                    worker.close()
                else:
                    self.idle[bool(tasks[at].code)].append(worker)
                if isinstance(result, Died) and at not in retried:
                    retried.add(at)
                    waiting.insert(0, at)
                else:
                    yield at, result

    def close(self) -> None:
        for worker in [*self.idle[False], *self.idle[True], *(worker for _, worker in self.busy.values())]:
            worker.close()
        self.threads.shutdown()

    def _fits(self, together: list[Task], memory: int) -> bool:
        return len(together) == 1 or (
            len(together) <= self.workers
            and not any(task.all_cores for task in together)
            and sum(task.memory + WORKER_MEMORY for task in together) <= memory
        )
