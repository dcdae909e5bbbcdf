"""Asking `make_split.py` for the split. It runs as another process, so this one never holds the holdout early."""

import json
import subprocess
import sys
from typing import Any

from soundcheck import machine
from soundcheck.errors import DATA_MISSING, DataMissing, UserError
from soundcheck.params import Params


def split(params: Params, *, whole: bool = False, download: bool = True, afresh: bool = False) -> dict[str, Any]:
    flags = {"--whole": whole, "--offline": not download, "--afresh": afresh}
    command = [sys.executable, "-P", "-m", "make_split", "-", *(flag for flag, given in flags.items() if given)]
    done = subprocess.run(command, input=params.model_dump_json().encode(), stdout=subprocess.PIPE)
    answer = done.stdout.decode(errors="replace").strip()
    if done.returncode == 0:
        return json.loads(answer.splitlines()[-1])
    if done.returncode == DATA_MISSING:
        raise DataMissing(answer)
    raise UserError(answer or f"make_split.py {machine.ending(done.returncode)}.")
