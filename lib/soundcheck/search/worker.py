"""A local worker's life: read the data from its socket, then answer one task after another."""

import atexit
import os
import pickle
import signal
import socket
import sys
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import sparse

import eval_core
from soundcheck.search import own_code
from soundcheck.search.pool import Data, Died, Task
from soundcheck.system import machine


def serve(coordinator: int, descriptor: int, root: Path) -> None:
    sys.path.append(str(root))  # where an author's own model lives
    threading.Thread(target=_follow, args=(coordinator,), daemon=True).start()
    os.dup2(2, 1)  # what a model prints must not end up in a command's own output
    sys.stdout = sys.stderr
    channel = socket.socket(fileno=descriptor).makefile("rwb")
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        data = pickle.load(channel)
        while task := pickle.load(channel):
            if not task.code:
                channel.write(_answer(task, data))
            else:  # where it cannot fork, the pool starts a worker for each
                channel.write(_in_a_copy(task, data, root) if machine.FORKS else _authors(task, data, root))
            channel.flush()
    os._exit(0)


def _answer(task: Task, data: Data) -> bytes:
    try:
        return pickle.dumps(task.work(data, task.threads), protocol=5)
    except Exception as error:
        return pickle.dumps(error)


def _authors(task: Task, data: Data, root: Path) -> bytes:
    """It leaves the process unfit for another task."""
    assert task.code
    sys.meta_path.insert(0, own_code.Importer(task.code, root))
    answer = _answer(task, data)
    atexit._run_exitfuncs()  # the model's temporary files go, and its helper processes
    sys.stderr.flush()
    return answer


def _in_a_copy(task: Task, data: Data, root: Path) -> bytes:
    """An author's fit gets a new process. Forking one that has only loaded the harness saves a second each time."""
    eval_core.rank(lambda _: np.zeros((1, 1)), sparse.csr_matrix((1, 1)), sparse.csr_matrix([[1]]))
    with tempfile.TemporaryFile() as answer:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # its threads are idle
            child = os.fork()
        if child == 0:
            try:
                answer.write(_authors(task, data, root))
                answer.flush()
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        answer.seek(0)
        return (answer.read() if status == 0 else b"") or pickle.dumps(Died(machine.ending(status)))


def _follow(coordinator: int) -> None:
    """Leave when the coordinator does, even if it was killed outright, and take any children along."""
    while os.getppid() == coordinator:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
