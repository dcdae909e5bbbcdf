import importlib.metadata
import shutil
from collections import Counter
from pathlib import Path

import pytest
from kit import ROOT, cli, drawn, edit, make_study, random_matrix

from soundcheck import Study, UserError
from soundcheck.config import params, space
from soundcheck.search import plan
from soundcheck.search.pool import Data
from soundcheck.system import machine


@pytest.mark.parametrize("path", sorted(ROOT.glob("params/*.yml")), ids=lambda path: path.stem)
def test_every_committed_plan_has_equal_budgets_and_distinct_trials(path, tmp_path):
    study = params.load(path)
    edit(copy := Path(shutil.copy(path, tmp_path)), "search.strategy", "sobol")
    trials = drawn(copy, ordered=True, days=365).trials
    budgets = Counter(
        (trial.model, trial.search) for trial in trials if trial.role == "search" and trial.model != "popularity"
    )
    assert set(budgets.values()) == {study.search.trials}
    assert len({trial.id for trial in trials}) == len(trials)
    assert "auto" not in [value for trial in trials for value in trial.settings.values()]


def test_ranges_are_sampled_in_bounds_and_crossed_with_lists(tmp_path):
    bpr = {
        "factors": {"low": 8, "high": 64, "log": True},
        "learning_rate": {"low": "1e-3", "high": 1},
        "epochs": [5, 9],
    }
    path = make_study(tmp_path, {"bpr": bpr})
    edit(path, "search.trials", 16)
    tried = [trial.settings for trial in drawn(path).trials if trial.role == "search" and trial.search == 2]
    assert [settings["epochs"] for settings in tried] == [5, 9] * 8
    assert all(type(settings["factors"]) is int and 8 <= settings["factors"] <= 64 for settings in tried)
    assert sorted(int(8 * settings["learning_rate"]) for settings in tried[::2]) == list(range(8))  # one per eighth


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("serch", {}, "`serch` is not a known parameter"),
        ("split.sed", 1, "`split.sed` is not a known parameter"),
        ("split.holdout", 0.9, "add up to less than 1"),
        ("primary.k", 101, "`primary.k` is 101"),
        ("primary.metric", "auc", "`primary.metric` is 'auc'"),
        ("search.seeds", 2, "`search.seeds` is 2"),
        ("search.models.als.factor", 3, "als.factor` is not a known parameter"),
        ("search.models.als.factors", [0, 4], "`factors` is 0"),
        ("search.models.als.factors", [4, 8, 16], "same number of trials"),
        ("search.models.als.factors", 4, "same number of trials"),
        ("search.models.als.factors", [4, 4], "each value once"),
        ("search.models.als.factors", {"low": 9, "high": 2}, "low must be below high"),
        ("search.models.als.seed", 3, "not a setting to choose"),
        ("search.models.ease.dropout", 1, "`dropout` is 1"),
        ("search.models.slim", {}, "has a name of its own and a `class`"),
        ("search.sweeps", {"bm25": {"b": [0.1]}}, "not one of `search.models`"),
        ("reproduces", {"source": "x", "model": "bm25", "scores": {"ndcg": 0.1}}, "`reproduces.model`"),
        ("name", "other", "Set `name: study`"),
    ],
)
def test_a_bad_parameter_stops_with_its_name_before_anything_is_written(tmp_path, key, value, message):
    path = make_study(tmp_path)
    edit(path, key, value)
    with pytest.raises(UserError, match=message):
        Study(path).run()
    assert not (tmp_path / "records").exists()


@pytest.mark.parametrize(
    ("text", "message"), [("", "is empty"), ("a: [", "not valid YAML"), ("k: 1\nk: 2", "given twice")]
)
def test_a_bad_file_gives_one_line(tmp_path, text, message):
    (tmp_path / "study.yml").write_text(text)
    said = cli("status", tmp_path / "study.yml", ok=False).stderr
    assert message in said and said.count("\n") == 1


def test_a_winner_on_an_edge_is_flagged():
    searched = {"a": {"low": 1, "high": 100, "log": True}, "b": [1, 2, 3], "c": {"low": 0, "high": 1}, "d": 7}
    assert space.edges(searched, {"a": 90, "b": 1, "c": 0.99, "d": 7}) == ["a", "b", "c"]
    assert space.edges(searched, {"a": 10, "b": 2, "c": 0.0, "d": 7}) == []


def test_what_cannot_fit_is_refused_before_any_fitting(tmp_path, monkeypatch):
    path = make_study(tmp_path)
    edit(path, "search.models.als.factors", [4, 10**6])
    monkeypatch.setattr(machine, "memory", lambda: 2**30)
    with pytest.raises(UserError, match=r"als .* needs about 3\.2 GiB, and 1\.0 GiB is free.*min_users_per_item"):
        Study(path).run()
    assert not (tmp_path / "records").exists()


def test_a_fixed_setting_holds_in_the_untuned_run_and_in_the_sweep(tmp_path):
    als = {"factors": 4, "iterations": [3], "confidence": {"choose": [2]}, "regularization": [1, 2]}
    path = make_study(tmp_path, {"als": als})
    edit(path, "search.sweeps", {"als": {"factors": [8]}})
    by_role = {trial.role: trial.settings for trial in drawn(path).trials}
    assert by_role["untuned"] == {"factors": 4, "iterations": 3, "confidence": 2, "regularization": 0.01}
    assert by_role["sweep"] == by_role["untuned"] | {"factors": 8}


def test_a_try_that_cannot_fit_is_refused_and_not_counted(tmp_path, monkeypatch):
    study = Study(make_study(tmp_path))
    monkeypatch.setattr(machine, "memory", lambda: 2**30)
    with pytest.raises(UserError, match=r"als .* needs about 3\.2 GiB"):
        study.try_model("als", factors=10**6)
    assert not study.history.tries


@pytest.mark.parametrize(("repeated", "counted"), [(0, False), (2, False), (500, True)])
def test_a_few_repeated_rows_are_not_counts(repeated, counted):
    train = random_matrix(200, 100, 0.5).sign()
    train.data[:repeated] = 2
    assert plan.facts(Data(train, train)).counted == counted


def test_the_version():
    assert cli("--version").stdout == f"soundcheck {importlib.metadata.version('soundcheck')}\n"
