"""Kills, crashes, full disks and races. Set SOUNDCHECK_KILLS=30 to try more kill points."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time
from unittest.mock import Mock

import psutil
import pytest
from kit import QUICK, ROOT, cli, close, command, edit, make_study, plays, results, wait_until

from soundcheck import Study, UserError
from soundcheck.study.runner import Runner
from soundcheck.tables import provenance

TROUBLE = """
import os, pathlib, signal, time
import numpy as np

class Trouble:
    def __init__(self, kind="fine"):
        self.kind = kind
    def fit(self, train):
        print("a model may print")
        self.shape, died = train.shape, pathlib.Path(__file__).with_name("died")
        train.data[:] = 0  # and may spoil what it is given
        if self.kind == "raises":
            raise RuntimeError("no good")
        if self.kind == "dies" or (self.kind == "dies once" and not died.exists()):
            with died.with_name(self.kind + ".txt").open("a") as file:
                file.write("x")
            if self.kind == "dies once":
                died.touch()
            os._exit(1)
        if self.kind == "crashes":
            if not os.fork():  # a child that outlives its worker, with all of its open files
                time.sleep(100)
            os.kill(os.getpid(), signal.SIGSEGV)
        if self.kind == "asks":
            input("Go on? ")
        if self.kind == "needs a package":
            import colorsys_of_mine
        if self.kind == "hangs":
            died.with_name("started").touch()
            time.sleep(100)
    def score(self, users):
        scores = np.random.rand(len(users), self.shape[1] - (self.kind == "wrong shape"))
        scores[0, 0] = np.nan if self.kind == "nan" else 0
        return scores
"""


def troubled(root, kinds):
    path = make_study(root, {"trouble": {"class": "trouble.Trouble", "kind": kinds}, "popularity": {}})
    (root / "trouble.py").write_text(TROUBLE)
    edit(path, "search.trials", len(kinds))
    return path


def alive(processes):
    return [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.slow
def test_bad_trials_are_logged_as_failed_and_the_search_goes_on(tmp_path):
    path = troubled(tmp_path, ["raises", "nan", "wrong shape", "dies", "dies once", "crashes", "asks"])
    cli("run", path, "--no-site", timeout=90)
    history = Study(path).history
    errors = {trial.settings.get("kind"): history.failure(name) for name, trial in history.planned.items()}
    assert "no good" in errors["raises"] and "NaN" in errors["nan"] and "shape" in errors["wrong shape"]
    assert "worker died" in errors["dies"] and (tmp_path / "dies.txt").read_text() == "xx"
    assert "killed by SIGSEGV" in errors["crashes"] and "memory" not in errors["crashes"]
    assert "EOFError" in errors["asks"]
    assert errors["dies once"] is None and history.stage == "searched"
    cli("audit", path)


@pytest.mark.slow
def test_a_retry_runs_what_failed_keeps_the_failure_and_cancels_a_promotion(tmp_path):
    path = troubled(tmp_path / "report", ["needs a package"])
    study = Study(path)
    assert "--retry" in cli("run", path, "--no-site").stdout
    study.promote(best=True, reason="Only popularity ran.")
    (tmp_path / "colorsys_of_mine.py").touch()
    installed = os.environ | {"PYTHONPATH": str(tmp_path)}
    cli("run", path, "--no-site", env=installed)
    assert list(study.history.finalists) == ["popularity"]

    cli("run", path, "--no-site", "--retry", env=installed)
    assert study.history.stage == "searched" and set(study.history.finalists) == {"trouble", "popularity"}
    assert len(provenance.failures(study.records)) == 1 and not study.history.failed_runs
    cli("audit", path)


def test_a_library_that_cannot_load_stops_the_run_and_fails_no_trial(tmp_path):
    (tmp_path / "implicit.py").write_text("raise ImportError('libgomp.so.1: cannot open shared object file')")
    path = make_study(tmp_path / "report")
    said = cli("run", path, "--no-site", ok=False, env=os.environ | {"PYTHONPATH": str(tmp_path)}).stderr
    assert "libgomp1" in said and not Study(path).history.failed_runs


@pytest.mark.parametrize("counts", [[1e39], [3e38, 3e38], [1e-50]])
def test_a_count_that_no_model_could_hold_is_refused_before_anything_is_logged(tmp_path, counts):
    path = make_study(tmp_path, rows=[*plays(), *(("someone", "Low", count) for count in counts)])
    assert "count" in cli("run", path, ok=False).stderr and not (tmp_path / "records").exists()


@pytest.mark.slow
def test_the_largest_counts_that_are_allowed_give_a_closed_study(tmp_path):
    rows = [(user, item, 3e38 if at % 3 else count) for at, (user, item, count) in enumerate(plays())]
    path = make_study(tmp_path, QUICK | {"bm25": {"neighbours": [5, 20]}}, rows)
    assert "closed" in close(path).stdout


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_leaves_no_workers(tmp_path, how):
    process = psutil.Popen(
        command("run", troubled(tmp_path, ["hangs", "fine"])),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )
    wait_until((tmp_path / "started").exists)
    workers = process.children(recursive=True)
    process.send_signal(how)
    said = process.communicate(timeout=20)[1]  # the trial itself would take 100 s
    wait_until(lambda: not alive(workers), 10)
    assert workers and "Traceback" not in said and ("Stopped" in said) == (how == signal.SIGINT)


@pytest.mark.slow
def test_two_commands_take_turns_and_one_worker_gives_the_same_results(tmp_path, searched_once):
    path = make_study(tmp_path)
    both = [subprocess.Popen(command("run", path, "--no-site", "--workers", "1")) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert len(Study(path).history.entries) == len(Study(searched_once).history.entries)
    assert results(Study(path)) == results(Study(searched_once))


def test_a_torn_last_line_is_recovered_and_noted(searched):
    study = Study(searched)
    log, before = study.params.records / "log.jsonl", study.history
    log.write_bytes(log.read_bytes()[:-40])
    assert study.history.stage == "checking"
    study.run()
    assert [entry.dropped_bytes > 0 for entry in study.history.entries if entry.event == "recovery"] == [True]
    assert study.history.diagnosis.calibration == before.diagnosis.calibration
    cli("audit", searched)


@pytest.mark.slow
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(tmp_path, searched_once):
    path = make_study(tmp_path)
    Study(path).register()
    room = (tmp_path / "records" / "study" / "log.jsonl").stat().st_size + 2500
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    assert "The disk is full" in cli("run", path, "--no-site", ok=False, **limit).stderr
    assert 0 < len(Study(path).history.results) < 10
    Study(path).run()
    assert results(Study(path)) == results(Study(searched_once))


def test_an_interrupted_unsealing_can_only_finish_the_same_one(searched, closed_once, monkeypatch):
    study = Study(searched)
    study.promote(best=True, reason="They led.")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runner, "score_holdout", Mock(side_effect=KeyboardInterrupt))
        study.unseal()
    with pytest.raises(UserError, match="no promotion"):
        study.promote(best=True, reason="Second thoughts.")
    shutil.rmtree(searched.parents[1] / ".soundcheck")
    study.unseal()
    assert (
        results(study) == results(Study(closed_once))
        and [entry.event for entry in study.history.entries].count("unseal") == 1
    )


def steps(root):
    path = make_study(root, QUICK | {"bpr": {"factors": 8, "epochs": [10, 30]}})
    (root / "chapters").mkdir()
    shutil.copy(ROOT / "chapters" / "01-findings.ipynb", root / "chapters")
    return path, {
        "split": ["run", path, "--plan-only"],
        "search": ["run", path, "--no-site"],
        "promote": ["promote", path, "--best", "--reason", "They led."],
        "unseal": ["unseal", path, "--yes"],
        "render": ["render", root],
    }


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path, commands = steps(tmp_path_factory.mktemp("unbroken"))
    seconds = {}
    for name, arguments in commands.items():
        start = time.monotonic()
        cli(*arguments)
        seconds[name] = time.monotonic() - start
    return results(Study(path)), seconds


def interrupt(arguments, root, delay, whole_group):
    """Kill a command while it is at work. If it finishes first, put the report back and strike sooner."""
    backup = shutil.copytree(root, root.with_name("backup"))
    for _ in range(6):
        process = subprocess.Popen(
            command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )
        time.sleep(delay)
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
        if process.wait() == -signal.SIGKILL:
            break
        shutil.rmtree(root), shutil.copytree(backup, root)
        delay /= 2
    shutil.rmtree(backup)
    assert process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("seed", range(max(1, int(os.environ.get("SOUNDCHECK_KILLS", 4)) // 4)))
@pytest.mark.slow
def test_kill_9_at_a_seeded_point_of_each_step(tmp_path, unbroken, seed):
    (expected, seconds), rng = unbroken, random.Random(seed)
    path, commands = steps(tmp_path / "report")
    study = Study(path)
    for name, arguments in commands.items():
        if name != "promote":
            interrupt(arguments, path.parents[1], seconds[name] * rng.uniform(0.15, 0.95), whole_group=seed % 2)
        kept = study.history.entries
        if not (name == "unseal" and study.history.closed):
            cli(*arguments)
        assert study.history.entries[: len(kept)] == kept
    assert results(study) == expected
    assert not list(study.params.records.rglob(".*"))
    assert "figures match" in cli("audit", path).stdout
