import json
import shutil

import numpy as np
import pytest
from kit import QUICK, cli, edit, make_study, papermill, plays, results, snapshot, told, write_rows

import eval_core
import make_split
from soundcheck import Study, UserError, tables
from soundcheck.record import harness, parts
from soundcheck.study import runner


def refused(study, action, message):
    before = snapshot(study.params.records)
    with pytest.raises(UserError, match=message):
        action()
    assert snapshot(study.params.records) == before


def test_a_study_from_the_command_line(searched):
    def status():
        return json.loads(cli("status", searched, "--json").stdout)

    assert status()["stage"] == "searched" and status()["trials"] == 10
    assert status()["best"]["ease"] > status()["best"]["popularity"] > 0
    assert "the holdout can detect about" in cli("status", searched).stdout
    assert "Nothing is promoted" in cli("unseal", searched, "--yes", ok=False).stderr
    assert "needs a reason" in cli("promote", searched, "--best", ok=False).stderr
    cli("promote", searched, "--best", "--reason", "They led.")
    assert "stays sealed" in cli("unseal", searched, ok=False).stderr
    cli("unseal", searched, "--yes")
    assert status()["stage"] == "closed"
    assert "no second unsealing" in cli("unseal", searched, "--yes", ok=False).stderr


@pytest.mark.parametrize("part", ["search_test", "holdout"])
def test_every_logged_result_is_that_of_its_own_fresh_fit(closed_once, part):
    study = Study(closed_once)
    history, data = study.history, runner.data_for(study.params, study.history.split, part)
    runs = [run for run in [*history.results.values(), *history.refits.values()] if run.part == part]
    assert len(runs) == {"search_test": 22, "holdout": 12}[part]
    assert data.seen.multiply(data.held_out).nnz == 0 and data.held_out.nnz == study.records.held(part).sum()
    for run in runs:
        model = runner.fit_of(history, run.trial, run.seed).fitted(data.seen)
        ranks = eval_core.ascending(
            eval_core.rank(model.score, data.seen, data.held_out)[0], np.diff(data.held_out.indptr)
        )
        assert (study.records.array(run) == ranks).all()


def test_the_seed_check_uses_five_fresh_seeds(searched_once):
    study = Study(searched_once)
    runs = study.records.runs("bpr", "search_test")
    assert len({run.sha256 for run in runs}) == 5
    assert study.history.results[runs[0].trial].seed not in [run.seed for run in runs]


def test_a_closed_study_allows_nothing_more_even_without_its_caches(closed):
    study = Study(closed)
    shutil.rmtree(closed.parents[1] / ".soundcheck")
    before = snapshot(study.params.records)
    refused(study, study.unseal, "no second unsealing")
    refused(study, lambda: study.promote(best=True, reason="again"), "no promotion")
    study.run()
    assert study.recommender().recommend(["Björk"]).source == "ease"
    assert snapshot(study.params.records) == before
    edit(closed, "search.seed", 5)
    refused(study, Study(closed).run, "no change of plan")
    refused(study, lambda: Study(closed).run(amend="more"), "no amendment")


@pytest.mark.parametrize("loss", ["end of the log", "end of the log and its head", "log and its head"])
def test_losing_lines_of_the_log_does_not_reopen_the_seal(closed, loss):
    study = Study(closed)
    log, line = study.params.records / "log.jsonl", study.history.unsealing.line
    last = study.history.entries[line - 2]
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[: line - 1]))
    if loss == "end of the log and its head":
        (log.parent / "head.json").write_text(last.model_dump_json())
    if loss == "log and its head":
        log.unlink(), (log.parent / "head.json").unlink()
    refused(study, study.unseal, "cut short")
    refused(study, study.run, "cut short")


def test_a_changed_plan_needs_an_amendment_which_cancels_a_promotion(searched):
    study = Study(searched)
    study.promote(best=True, reason="early")
    before = results(study)
    edit(searched, "search.models.ease.popularity", [0, 0.4])
    refused(study, Study(searched).run, r"search\.models\.ease\.popularity.*--amend")
    refused(study, Study(searched).unseal, "plan has changed")
    assert "The plan has changed" in cli("status", searched).stdout
    Study(searched).run(amend="A wider range.")
    assert "they had from 2 to 3 trials" in told("findings", searched)
    assert study.history.plan.reason == "A wider range." and study.history.stage == "searched"
    assert before.items() < results(study).items() and len(study.history.results) == 11
    assert list(tables.leaderboard(study.records, 10).role).count("dropped") == 1
    cli("audit", searched)


def test_a_changed_harness_stops_an_open_study_but_a_closed_one_still_opens(searched, closed_once, monkeypatch):
    study = Study(searched)
    study.promote(best=True, reason="They led.")
    monkeypatch.setattr(harness, "stamp", lambda: "0" * 64)
    for action in study.run, study.unseal, lambda: study.run(amend="no matter"):
        refused(study, action, "eval_core.py has changed")
    Study(closed_once).run()
    assert len(tables.standing(Study(closed_once).records, "holdout", 10)) == 4


def test_changed_data_or_another_split_is_refused_but_reordered_data_is_not(searched):
    study, data = Study(searched), searched.parents[1] / "plays.csv"
    write_rows(data, plays()[:-30])
    refused(study, study.run, "The data has changed")
    data.write_text("")
    refused(study, study.run, "empty")
    write_rows(data, plays()[::-1])
    study.run()
    edit(searched, "split.seed", 1)
    refused(study, Study(searched).run, "split settings have changed")


def test_only_a_competing_trial_of_every_model_can_be_promoted(searched):
    study = Study(searched)
    history = study.history
    by_role = {
        (trial.model, trial.role): name
        for name, trial in history.planned.items()
        if name not in history.leaders.values()
    }
    runner_up = by_role["bpr", "search"]
    for names, best, message in [
        (["nothing"], True, "not a trial of the plan"),
        ([runner_up, history.leaders["bpr"]], True, "one per search"),
        ([runner_up], False, "No finalist is named for popularity, als, ease"),
    ]:
        refused(study, lambda names=names, best=best: study.promote(names, best=best, reason="x"), message)
    assert study.promote([runner_up], best=True, reason="It is cheaper.") == history.leaders | {"bpr": runner_up}
    assert study.history.stage == "promoted" and len(study.records.runs("bpr", "search_test")) == 5


def test_a_poor_search_falls_back_to_the_defaults_and_a_sweep_only_warns(tmp_path):
    path = make_study(tmp_path, {"ease": {"regularization": [0.01, 0.02]}})
    edit(path, "search.sweeps", {"ease": {"regularization": [30, 100]}})
    said = cli("run", path, "--no-site").stdout
    study = Study(path)
    history = study.history
    assert history.planned[history.leaders["ease"]].role == "untuned"
    assert "outscored by its defaults" in said and "outscored by its defaults" in told("search", path)
    swept = [run.trial for run in history.finished("sweep")]
    refused(study, lambda: study.promote(swept, reason="x"), "outside the equal budget")
    assert (tmp_path / ".soundcheck" / ".gitignore").read_text() == "*\n"


def test_the_search_and_every_chapter_run_without_the_holdout_or_the_source(tmp_path, searched_once):
    path = make_study(tmp_path)
    study = Study(path)
    study.register()
    (parts.folder(study.params) / make_split.SEALED["everything.npz"]).unlink()
    (tmp_path / "plays.csv").unlink()
    cli("run", path, "--no-site")
    assert results(study) == results(Study(searched_once))
    pages = {number: told(f"{number:02}-", path) for number in range(1, 12)}
    assert all(pages.values()) and "the holdout is sealed" in pages[8]
    study.promote(best=True, reason="They led.")
    refused(study, study.unseal, "plays.csv does not exist")


def test_replacing_the_holdout_changes_no_search_result(tmp_path):
    rows, found = plays(), []
    train, spare = [row for at, row in enumerate(rows) if at % 4], rows[:-2:4]
    for name, test in ("a", spare[::2]), ("b", spare[1::2]):
        path = make_study(tmp_path / name, QUICK, rows=train)
        write_rows(tmp_path / name / "test.csv", test)
        edit(path, "data.test", "test.csv")
        Study(path).run()
        found.append({file: sha for file, sha in results(Study(path)).items() if not file.startswith("sizes")})
    assert len(found[0]) == 6 and found[0] == found[1]


@pytest.mark.slow
def test_a_new_study_beside_a_closed_one_says_so(closed):
    second = make_study(closed.parents[1], QUICK, name="second", split={"seed": 9})
    status, shown = papermill("findings", closed.parents[1], "-f", second)
    assert status == 0 and "This is a replication" in shown
    assert "replication" not in told("findings", closed)
