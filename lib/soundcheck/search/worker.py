"""A local worker's life: read the data from its socket, then answer one task after another."""

import os
import pickle
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from soundcheck import own_code


def serve(coordinator: int, descriptor: int, root: Path) -> None:
    sys.path.append(str(root))  # where an author's own model lives
    threading.Thread(target=_follow, args=(coordinator,), daemon=True).start()
    os.dup2(2, 1)  # what a model prints must not end up in a command's own output
    sys.stdout = sys.stderr
    channel = socket.socket(fileno=descriptor).makefile("rwb")
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        data = pickle.load(channel)
        while task := pickle.load(channel):
            if task.code:
                sys.meta_path.insert(0, own_code.Importer(task.code, root))
            try:
                result = task.work(data, task.threads)
            except Exception as error:
                result = error
            pickle.dump(result, channel, protocol=5)
            channel.flush()
            if task.code:
                return  # an orderly end, in which the model's temporary files are removed
    os._exit(0)


def _follow(coordinator: int) -> None:
    """Leave when the coordinator does, even if it was killed outright, and take any children along."""
    while os.getppid() == coordinator:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
