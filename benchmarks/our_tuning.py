"""Our searches, timed through the command line from start-up, with reading, splitting and the records."""

import json
import subprocess
import sys
import time
from pathlib import Path

import yaml
from measuring import TRIALS, Case, Result

COMMAND = [sys.executable, "-P", "-m", "soundcheck"]


def tuned(case: Case, model: str) -> Result:
    """To the last trial of the search. The seed check that follows it is cut off, since no peer makes one."""
    path = case.folder / model / "params" / "study.yml"
    path.parent.mkdir(parents=True)
    path.write_text(
        yaml.safe_dump(case.json("study") | {"search": {"searches": 1, "trials": TRIALS, "models": {model: {}}}})
    )
    log, start = case.folder / model / "records" / "study" / "log.jsonl", time.perf_counter()
    line = [*COMMAND, "run", str(path), "--no-site", "--workers", str(case.threads)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while True:
            ended = run.poll() is not None
            if len(scores := _scores(log)) > TRIALS:  # the untuned run is one more
                break
            if ended:
                sys.exit(f"The search of {model} ended after {len(scores)} trials.")
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        run.terminate()
    return {"seconds": seconds, "accuracy": max(scores)}


def _scores(log: Path) -> list[float]:
    lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
    return [json.loads(line)["scores"]["ndcg"] for line in lines if b'"event": "trial"' in line]
