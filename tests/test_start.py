"""Starting a study from Python or from an earlier plan, and how it shows itself in a notebook."""

import base64
import importlib.util
import re
import shutil

import pandas as pd
import pytest
from dated import HEADER, dated
from kit import ROOT, cli, edit, make_study, plays, told

import soundcheck
from soundcheck import Study, UserError
from soundcheck.config import params

FRAME = pd.DataFrame(plays(), columns=["user", "artist", "plays"])


def picture(shown):
    return base64.b64decode(re.search('base64,([^"]*)', shown)[1])


def test_init_takes_the_plan_and_says_how_it_read_the_data(tmp_path, capsys):
    study = params.load(soundcheck.init(tmp_path, FRAME, models=["popularity", "ease"], trials=4, title='My "own": #1'))
    assert (study.search.models, study.search.trials) == ({"popularity": {}, "ease": {}}, 4)
    assert study.title == 'My "own": #1' and list(study.search.sweeps) == ["ease"]
    said = capsys.readouterr().out
    assert re.search(r"2 artist .* item", said) and f"{len(FRAME):,} pairs" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["eaze"]}, "no model 'eaze'"),
        ({"models": []}, "`models`"),
        ({"models": ["rules"]}, "No model is left"),
        ({"trials": 0}, "`trials` is 0"),
    ],
)
def test_a_plan_that_cannot_be_is_refused_and_leaves_nothing(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        soundcheck.init(tmp_path, FRAME, **options)
    assert not list(tmp_path.glob("params/*")) and not list(tmp_path.glob("data/*.parquet"))


def test_a_later_study_starts_from_the_latest_plan(tmp_path):
    svd = {"class": "pure_svd.PureSVD", "factors": [2, 4]}
    shutil.copy(ROOT / "examples/pure_svd.py", tmp_path)
    Study(make_study(tmp_path, {"popularity": {}, "svd": svd}, primary={"metric": "recall", "k": 5})).register()
    path = tmp_path / "params/study.yml"
    edit(path, "search.focus", "svd"), edit(path, "search.models.theirs", {"lists": {"search_test": "a.csv"}})
    make_study(tmp_path, name="only a draft")
    said = cli("init", tmp_path, "--data", tmp_path / "plays.csv", "--name", "february").stdout
    later = params.load(tmp_path / "params/february.yml")
    assert later.search.models == {"popularity": {}, "svd": svd} and "from the plan of study" in said
    assert (later.search.focus, later.search.trials, later.primary.k, list(later.left_out)) == ("svd", 2, 5, ["theirs"])
    timed = params.load(soundcheck.init(tmp_path, pd.DataFrame(dated(), columns=HEADER), name="march", split="time"))
    assert timed.search.models.keys() == {"popularity", "svd", "trending", "rules"}


def test_a_study_shows_its_table_and_figure(closed_once, tmp_path):
    study = Study(closed_once)
    shown, scores = study._repr_html_(), study.records.primary_scores("holdout")
    assert all(f"<td>{runs.mean():.4f}</td>" in shown for runs in scores.values()) and picture(shown)[1:4] == b"PNG"
    assert "<b>" not in shown and "closed" in repr(study)
    new = Study(make_study(tmp_path))
    assert new._repr_html_() is None and "no plan" in repr(new)


def test_searches_that_never_leave_their_shared_points_count_as_one(tmp_path):
    path = soundcheck.init(tmp_path, FRAME, models=["popularity", "itemknn"], trials=3)
    Study(path).run()
    said = told("findings", path)
    assert "at the chosen settings" in said and "too short to differ" in said and "3 times over" not in said


def test_a_comparison_shows_its_table_and_figure():
    truth = pd.DataFrame({"user": range(100), "item": "a"})
    runs = {name: truth.assign(item=["a"] * hits + ["b"] * (100 - hits)) for name, hits in (("<i>", 80), ("poor", 30))}
    shown = soundcheck.compare(truth, runs)._repr_html_()
    assert "&lt;i&gt; beats poor" in shown and "<td>0.8000</td>" in shown and picture(shown)[1:4] == b"PNG"


def test_without_torch_the_default_plan_is_registered_and_one_that_needs_it_is_refused(tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: None if name == "torch" else find(name, *rest))
    Study(soundcheck.init(tmp_path / "usual", FRAME)).register()
    study = Study(make_study(tmp_path, {"popularity": {}, "multvae": {"latent": [4, 8]}}))
    with pytest.raises(UserError, match=r"multvae needs torch.* -m pip install torch"):
        study.run()
    assert not study.history.entries
