"""Asking `make_split.py` for the split. It runs as another process, so this one never holds the holdout early."""

import subprocess
import sys

from soundcheck.config.params import Params
from soundcheck.data import sources
from soundcheck.record import parts
from soundcheck.record.events import Split
from soundcheck.system import machine
from soundcheck.system.errors import DATA_MISSING, DataMissing, UserError


def split(params: Params, *, whole: bool = False, download: bool = True, afresh: bool = False) -> Split:
    flags = {"--whole": whole, "--offline": not download, "--afresh": afresh}
    command = [sys.executable, "-P", "-m", "make_split", "-", *(flag for flag, given in flags.items() if given)]
    done = subprocess.run(command, input=params.model_dump_json().encode(), stdout=subprocess.PIPE)
    answer = done.stdout.decode(errors="replace").strip()
    if done.returncode == 0:
        return Split.model_validate_json(answer.splitlines()[-1])
    if done.returncode == DATA_MISSING:
        raise DataMissing(answer)
    raise UserError(answer or f"make_split.py {machine.ending(done.returncode)}.")


def at_hand(params: Params) -> bool:
    """Whether the study's own split is in the cache now, with nothing downloaded to make it."""
    try:
        if not parts.folder(params).exists():
            sources.locate(params.data, params.root, download=False)  # spares a process where there is no data
        split(params, download=False)
    except UserError:
        return False
    return True
