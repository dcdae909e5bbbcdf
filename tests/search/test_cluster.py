"""A real Dask scheduler and two workers on 127.0.0.1, each in a folder of its own."""

import json
import os
import subprocess
import sys

import distributed
import pytest
from kit import ROOT, cli, command, edit, make_study, results, wait_until

from soundcheck import Study

SLOW = """
import pathlib, time
import numpy as np

class Slow:
    def fit(self, train):
        self.items = train.shape[1]
        if pathlib.Path("stall").exists():  # in the worker's own folder
            pathlib.Path("stalled").touch()
            time.sleep(100)
    def score(self, users):
        return np.random.rand(len(users), self.items)
"""


@pytest.fixture
def cluster(tmp_path):
    processes, file = [], tmp_path / "scheduler.json"

    def start(name, *arguments, **environment):
        (tmp_path / name).mkdir(exist_ok=True)
        line = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes.append(
            subprocess.Popen(line, cwd=tmp_path / name, stderr=subprocess.DEVNULL, env=os.environ | environment)
        )
        return processes[-1]

    def worker(name, **environment):
        process = start(name, "worker", address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0", **environment)
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(processes) - 1, timeout=60)
        return process

    start("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(file))
    wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    yield address, worker
    for process in processes:
        process.kill(), process.wait()


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_and_survives_a_killed_worker(cluster, tmp_path):
    address, worker = cluster
    models = {
        "bpr": {"factors": 4, "learning_rate": {"low": 0.02, "high": 0.2}},
        "rp3beta": {},
        "slow": {"class": "slow.Slow"},
    }
    paths = [make_study(tmp_path / name, models) for name in ("local", "remote")]
    for path in paths:
        edit(path, "search.trials", 9), edit(path, "search.searches", 2)
        (path.parents[1] / "slow.py").write_text(SLOW)
    doomed = worker("a")
    (tmp_path / "a" / "stall").touch()
    run = subprocess.Popen(command("run", paths[1], "--no-site", "--scheduler", address))
    wait_until((tmp_path / "a" / "stalled").exists, 90)
    worker("b"), doomed.kill()
    assert run.wait(90) == 0
    cli("run", paths[0], "--no-site")
    history = Study(paths[1]).history
    assert len(history.results) == (2 * 9 + 1) + (2 * 9 - 4 + 1) + 1 and len(history.runs("bpr", "search_test")) == 6
    assert results(Study(paths[1])) == results(Study(paths[0]))


def test_a_worker_with_another_harness_is_refused(cluster, tmp_path):
    address, worker = cluster
    (tmp_path / "odd").mkdir()
    (tmp_path / "odd" / "eval_core.py").write_bytes((ROOT / "eval_core.py").read_bytes() + b"# changed\n")
    worker("odd", PYTHONPATH=str(tmp_path / "odd"))
    path = make_study(tmp_path / "report")
    assert "has another eval_core.py" in cli("run", path, "--scheduler", address, ok=False).stderr
    assert not Study(path).history.results
