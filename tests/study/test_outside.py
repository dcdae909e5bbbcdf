"""Lists that were made elsewhere, as finalists of a sealed study."""

import re

import pandas as pd
import pytest
from dated import dated, study_of
from kit import cli, copied, edit, failures, make_study, snapshot, told
from planted import CHAPTERS

import soundcheck
from soundcheck import Study, UserError, tables
from soundcheck.record.events import HOLDOUT, SEARCH_TEST

LISTS = {"lists": {"search_test": "from-train.csv", "holdout": "from-known.csv"}, "label": "Theirs"}
# Its score follows from the ids and from train alone, has no ties, and puts the user's own items first.
MODEL = """
import zlib
import numpy as np

def scores(user, items, popularity, own):
    noise = np.array([zlib.crc32(f"{user} {item}".encode()) for item in items]) / 2**32
    return np.where(popularity > 0, popularity + noise + 1000 * own, -1)

class Inside:
    def fit(self, train, context):
        self.train, self.context = train.toarray() > 0, context
    def score(self, users):
        ids, items = self.context.user_ids, self.context.item_ids
        return np.array([scores(ids[user], items, self.train.sum(axis=0), self.train[user]) for user in users])
"""
pytestmark = pytest.mark.xdist_group("outside")


def write_lists(root, name, depth=12):
    """As another tool would, from the file that `split` wrote. Each list has the user's own items and `depth` more."""
    exec(MODEL, model := {})
    pairs = pd.read_csv(root / "out" / f"{name}.csv", dtype=str, keep_default_na=False)
    popularity, rows = pairs.item.value_counts(), []
    for user, own in pairs.groupby("user").item:
        bare = [item.removeprefix("'") for item in popularity.index]
        found = model["scores"](user, bare, popularity.to_numpy(), popularity.index.isin(own))
        rows += [(user, popularity.index[at], found[at]) for at in (-found).argsort()[: len(own) + depth]]
    pd.DataFrame(rows, columns=["user", "item", "score"]).to_csv(root / f"from-{name}.csv", index=False)


@pytest.fixture(scope="module")
def entered_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("outside")
    models = {"popularity": {}, "inside": {"class": "inside.Inside"}, "theirs": LISTS}
    path = study_of(root, "timeline", dated(), models)
    (root / "inside.py").write_text(MODEL), edit(path, "search.focus", "theirs")
    cli("split", path, "--to", root / "out"), write_lists(root, "train"), Study(path).run()
    return path


@pytest.fixture
def entered(entered_once, tmp_path):
    return copied(entered_once, tmp_path / "report")


@pytest.mark.slow
def test_a_model_scores_the_same_from_inside_and_as_lists_up_to_their_length(entered, tmp_path):
    study, root = Study(entered), entered.parents[1]
    study.promote(best=True, reason="They led.")
    with pytest.raises(UserError, match=r"from-known\.csv, which is not there"):
        study.unseal()
    write_lists(root, "known"), study.unseal()
    for part in SEARCH_TEST, HOLDOUT:
        for scores in study.records.finalist_scores(part, 12).values():
            assert (scores["theirs"][0] == scores["inside"][0]).all() and scores["theirs"].mean() > 0
        standing = tables.standing(study.records, part, 10).set_index("model")["score ndcg@20"]
        assert standing.isna().to_dict() == {"Theirs": True, "inside": False, "Popularity": False}
    inside, theirs = (study.history.runs(model, HOLDOUT)[0].lists for model in ("inside", "theirs"))
    assert inside == theirs and not failures(entered, replay=True)
    assert "Theirs came as lists from outside. We could not check" in told("findings", entered)

    soundcheck.export(root, tmp_path, metrics=["ndcg"], cutoffs=[10, 20], figures=False)
    assert re.search(r"\| Theirs \| \S*0\.\d+\S* \| – \|", (tmp_path / "results.md").read_text())
    assert "The lists of Theirs have no score beyond a cutoff of 12." in (tmp_path / "results.md").read_text()
    with pytest.raises(UserError, match="no model to serve"):
        study.recommender("theirs")
    write_lists(root, "known", depth=13)
    assert "is not the file that the log records" in failures(entered, replay=True)["replayed finalists"]


@pytest.mark.parametrize("alone", [False, True])
def test_every_chapter_runs_at_a_cutoff_beyond_the_lists_and_with_lists_alone(entered, alone):
    if alone:
        edit(entered, "search.models", {"theirs": LISTS}), Study(entered).run(amend="Only lists.")
        with pytest.raises(UserError, match="lists stop by 12"):
            told("findings", entered, k=20)
    for chapter in CHAPTERS:
        assert not re.search(r"\bnan\b", told(chapter, entered, k=10 if alone else 20), re.IGNORECASE), chapter


def test_a_replaced_file_counts_as_a_try_and_cancels_a_promotion(entered):
    study = Study(entered)
    study.promote(best=True, reason="They led."), study.run()
    assert study.history.stage == "promoted" and not study.history.tries
    write_lists(entered.parents[1], "train", depth=20), study.run()
    history = study.history
    assert history.stage == "searched" and len(history.tries) == 1 and not failures(entered)
    assert history.runs("theirs", SEARCH_TEST)[0].depth == 20
    assert history.lists["theirs", SEARCH_TEST].line < history.results[history.finalists["theirs"]].line


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lists: lists[lists.user != lists.user[0]], "no list for 1 of"),
        (lambda lists: lists.groupby("user").head(12), "fewer than 10 items once their own are masked"),
        (lambda lists: lists.assign(item=lists.item + "?"), r"no item of known\.csv"),
    ],
)
def test_a_faulty_file_is_refused_while_the_seal_holds(entered, spoil, message):
    study, file = Study(entered), entered.parents[1] / "from-known.csv"
    study.promote(best=True, reason="They led."), write_lists(entered.parents[1], "known")
    spoil(pd.read_csv(file, keep_default_na=False)).to_csv(file, index=False)
    before = snapshot(study.params.records)
    with pytest.raises(UserError, match=message):
        study.unseal()
    assert snapshot(study.params.records) == before


def test_split_fixes_the_split_replaces_no_other_file_and_refuses_held_out_users(tmp_path):
    path = make_study(tmp_path)
    (tmp_path / "train.csv").write_text("mine")
    with pytest.raises(UserError, match="holds something else"):
        Study(path).split(tmp_path)
    assert (Study(path).split(tmp_path / "out") / "train.csv").read_text().startswith("user,item,count\n")
    edit(path, "split.seed", 1)
    with pytest.raises(UserError, match="split settings have changed"):
        Study(path).run()
    other = Study(make_study(tmp_path / "users", {"theirs": LISTS}, split={"by": "users"}))
    for step in other.run, lambda: other.split(tmp_path / "more"):
        with pytest.raises(UserError, match="Choose another split"):
            step()
