"""Our searches, timed through the command line from start-up, with reading, splitting and the records."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import yaml
from measuring import ROOT, TRIALS, VAE_TRIALS, Case, Result, timed

COMMAND = [sys.executable, "-P", "-m", "soundcheck"]
SINCE_DROPPED = "cloudpickle", "duckdb"  # libraries that the first release needs


def tuned(case: Case, model: str) -> Result:
    """To the last trial of the search. The seed check that follows it is cut off, since no peer makes one."""
    trials = VAE_TRIALS if model == "multvae" else TRIALS
    path = case.folder / model / "params" / "study.yml"
    path.parent.mkdir(parents=True)
    path.write_text(
        yaml.safe_dump(case.json("study") | {"search": {"searches": 1, "trials": trials, "models": {model: {}}}})
    )
    log, start = case.folder / model / "records" / "study" / "log.jsonl", time.perf_counter()
    line = [*COMMAND, "run", str(path), "--no-site", "--workers", str(case.threads)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while True:
            ended = run.poll() is not None
            if len(scores := _scores(log)) > trials:  # the untuned run is one more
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


def default_study(case: Case, version: str) -> Result:
    """`init` and `run`, to the seal. The same on a few lines comes first, so that nothing is compiled on the clock."""
    folder, environment = case.folder / version, dict(os.environ)
    folder.mkdir()
    if version != "today":
        archive = subprocess.run(["git", "archive", version], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "--target", str(folder / "lib")]
        subprocess.run([*pip, "--constraint", str(folder / "constraints.txt"), *SINCE_DROPPED], check=True)
        environment["PYTHONPATH"] = os.pathsep.join([str(folder), str(folder / "lib")])
    plays, few = Path(case.json("files")[0]), folder / "few.tsv"
    few.write_bytes(b"".join(plays.read_bytes().splitlines(keepends=True)[:1000]))

    def study(data: Path) -> None:
        report = folder / f"on-{data.stem}"
        path, call = report / "params" / "study.yml", partial(subprocess.run, env=environment, capture_output=True)
        call([*COMMAND, "init", str(report), "--data", str(data)], check=True)
        path.write_text(path.read_text().replace("searches: 3", "searches: 1"))  # as the earlier version has
        call([*COMMAND, "run", str(path), "--no-site"], check=True)

    study(few)
    seconds, _ = timed(lambda: study(plays))
    scores = _scores(folder / f"on-{plays.stem}" / "records" / "study" / "log.jsonl")
    return {"seconds": seconds, "accuracy": max(scores), "trials": len(scores)}
