"""A local worker's life: read the data from stdin, then answer one task after another."""

import os
import pickle
import sys
import threading
import time
from contextlib import suppress


def serve(coordinator: int, root: str) -> None:
    sys.path.append(root)  # where an author's own model lives
    threading.Thread(target=_follow, args=(coordinator,), daemon=True).start()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a model prints must not end up among the answers
    sys.stdout = sys.stderr
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        data = pickle.load(sys.stdin.buffer)
        while task := pickle.load(sys.stdin.buffer):
            try:
                result = task.work(data, task.threads)
            except Exception as error:
                result = error
            pickle.dump(result, answers, protocol=5)
            answers.flush()
    os._exit(0)


def _follow(coordinator: int) -> None:
    """Leave when the coordinator does, even if it was killed outright."""
    while os.getppid() == coordinator:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2])
