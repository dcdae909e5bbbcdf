"""Kernels forked from one process that has already loaded the chapters' libraries, which saves seconds a page.

Jupyter starts a stand-in, which asks for a kernel over a socket. Either one ends when the other does, and all
end with the build.
"""

import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from soundcheck.system import machine

LOADED = (
    "ipykernel.kernelapp",
    "ipykernel.debugger",
    "soundcheck.chapter",
    "soundcheck.figures",
    "soundcheck.text.claims",
)
STAND_IN = """import json, signal, socket, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Jupyter interrupts a kernel before it kills it
line = socket.socket(socket.AF_UNIX)
line.connect(sys.argv[1])
line.sendall(json.dumps(sys.argv[2:]).encode() + b"\\n")
line.recv(1)"""


@contextmanager
def running(root: Path) -> Iterator[list[str]]:
    """A command that starts a kernel of this very Python in `root`. It takes ipykernel's arguments."""
    with machine.scratch() as scratch:
        address = f"{scratch}/nursery"
        with socket.socket(socket.AF_UNIX) as door:
            door.bind(address)
            door.listen()
            # It starts outside `root`, whose modules could shadow a library. With -P, no chapter could import them.
            command = [sys.executable, "-m", __name__, str(door.fileno()), str(root)]
            nursery = subprocess.Popen(
                command, cwd=scratch, stdin=subprocess.PIPE, pass_fds=[door.fileno()], start_new_session=True
            )
        with nursery:
            try:
                yield [sys.executable, "-I", "-S", "-c", STAND_IN, address]
            finally:
                nursery.kill()


def serve(door: socket.socket, root: str) -> None:
    _leave_at_the_end_of(sys.stdin.fileno())
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # the debugger, which every kernel loads, would print a warning
    for name in LOADED:
        importlib.import_module(name)
    _rehearse()
    os.chdir(root)
    gc.freeze()  # or each kernel's collector would go through all of this, and so copy it
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for a kernel
    while True:
        line, _ = door.accept()
        if machine.fork() == 0:
            door.close()
            _become_a_kernel(line)
        line.close()


def _rehearse() -> None:
    """Altair, numba and SciPy load much of themselves only on first use."""
    import altair
    import pandas as pd

    from soundcheck import stats

    frame = pd.DataFrame({"a": [0.0, 1.0], "b": [1.0, 0.0]})
    altair.Chart(frame).mark_point().encode(x="a").to_dict()
    stats.compare({name: frame[name].to_numpy() for name in frame})


def _become_a_kernel(line: socket.socket) -> None:
    from ipykernel.kernelapp import launch_new_instance

    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _leave_at_the_end_of(os.dup(sys.stdin.fileno()))  # the build holds its other end
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        arguments = json.loads(line.makefile().readline())
        _leave_at_the_end_of(line.fileno())
        launch_new_instance(arguments)
    finally:
        os._exit(0)


def _leave_at_the_end_of(descriptor: int) -> None:
    """Even if the process at its other end was killed outright. Any children go too."""

    def follow() -> None:
        with suppress(OSError):
            os.read(descriptor, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=follow, daemon=True).start()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
