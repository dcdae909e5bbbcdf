"""The errors that are a user's to fix, and how a command reports them: one line, with no traceback."""

import errno
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

DATA_MISSING = 3  # the exit status


class UserError(Exception):
    """Names a cause and, where there is one, the fix."""


class DataMissing(UserError):
    """The source data is not on this machine and could not be fetched."""


def installing(package: str) -> str:
    """The command that installs a package for this very Python."""
    return f"{shlex.quote(sys.executable)} -m pip install {package}"


def refuse_windows() -> None:
    """Workers, kernels and Quarto are all started in ways that only Unix has."""
    if sys.platform == "win32":
        raise UserError("Soundcheck does not run on Windows itself. Run it inside WSL: `wsl --install` sets that up.")


@contextmanager
def reported(stream: TextIO | None = None, prefix: str = "Error: ") -> Iterator[None]:
    try:
        yield
        return
    except UserError as error:
        message, status = str(error), DATA_MISSING if isinstance(error, DataMissing) else 1
    except BrokenPipeError:  # the output was piped to something like `head`, which has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        message, status = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            message = f"The disk is full ({message[:-1]}). Free some space and run again; finished work is kept."
    except KeyboardInterrupt:
        message, status, prefix = "Stopped. Finished work is kept; run the same command to go on.", 130, ""
    print(prefix + message, file=stream or sys.stderr)
    sys.exit(status)
