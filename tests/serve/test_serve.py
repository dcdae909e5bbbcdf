import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from kit import RARE, cli, plays, random_matrix

import eval_core
from soundcheck import Recommender, Study, UserError
from soundcheck.models.ease import EASE
from soundcheck.serve import browser, rerank


@pytest.fixture(scope="module")
def system(closed_once):
    return Study(closed_once).recommender()


def over(train, model):
    users, items = ([str(n) for n in range(size)] for size in train.shape)
    vectors = np.random.default_rng(0).normal(size=(len(items), 4)).astype("f")
    return Recommender(model.weights, vectors, model.listeners.astype("f"), items, items, users, train)


@pytest.mark.parametrize(("shape", "form"), [((300, 150), "exact"), ((60, 400), "exact"), ((300, 150), "sparse")])
def test_the_served_order_is_the_one_that_the_harness_scored_also_after_saving(shape, form, tmp_path):
    train = random_matrix(*shape, 0.03)[:, [*range(shape[1]), *range(40)]]  # twin items make ties
    train = train[train.getnnz(axis=1) > 0].sorted_indices()
    model = EASE(20, dropout=0.2, popularity=0.2, form=form)
    model.fit(train)
    everything = (train.toarray() == 0).astype("f")
    ranks = np.zeros(train.shape, dtype=int)
    ranks[everything > 0] = eval_core.rank(model.score, train, type(train)(everything), threads=2)[0]
    over(train, model).save(tmp_path)
    served, ties = Recommender.load(tmp_path), 0
    for user in range(train.shape[0]):
        items = served.recommend(user=str(user), k=100).items
        assert [ranks[user, int(item.id)] for item in items] == list(range(1, 101))
        ties += len(items) - len({item.score for item in items})
    assert ties > 100


def test_mmr_by_hand():
    """Relevance is 1, 0.9, 0.5, 0. At 0.5, second place goes to c (0.25 − 0), over b (0.45 − 0.5) and d (0 + 0.14)."""
    scores, vectors = np.array([12, 11, 7, 2.0]), np.array([[1, 0], [3, 0], [0, 1], [-0.28, 0.96]])
    assert rerank.mmr(scores, vectors, 4, 0.1) == [0, 1, 2, 3]
    assert rerank.mmr(scores, vectors, 4, 0.5) == [0, 2, 1, 3]
    assert rerank.mmr(scores, vectors, 3, 1.0) == [0, 3, 2]


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": 2.5}, {"diversity": -0.1}, {"diversity": 1.1}, {"diversity": float("nan")}]
)
def test_bad_options_are_refused(system, options):
    with pytest.raises(UserError, match=next(iter(options))):
        system.recommend(["Low"], **options)


@pytest.mark.parametrize("diversity", [0, 0.5])
def test_a_user_gets_all_that_is_left_and_nothing_that_they_played_in_any_part(system, diversity):
    user = plays()[0][0]
    names = [item.name for item in system.recommend(user=user, k=10_000, diversity=diversity).items]
    assert sorted(names) == sorted({item for _, item, _ in plays()} - {item for u, item, _ in plays() if u == user})


@pytest.mark.parametrize("request_", [{}, {"user": "nobody"}, {"artists": ["nothing at all"]}])
def test_no_usable_history_falls_back_to_popularity(system, request_):
    answer = system.recommend(**request_, k=1)
    assert answer.source == "popularity"
    assert (answer.items[0].name, answer.items[0].score) == (
        "N*E*R*D",
        sum(item == "N*E*R*D" for _, item, _ in plays()),
    )


def test_names_match_whatever_the_case_and_accents(system):
    answer = system.recommend(["BJORK", " mo ", "low", "Curenny"])
    assert {name: sorted(fits) for name, fits in answer.matched.items()} == {
        "BJORK": ["Björk"],
        " mo ": ["MØ"],
        "low": ["LOW", "Low"],
    }
    assert answer.unmatched == {"Curenny": ["Curren$y"]}


def test_reasons_are_the_picks_that_add_most(system):
    picks = ["Björk", "MØ", "a|b", "=1+1"]
    alone = {pick: {item.name: item.score for item in system.recommend(pick, k=999).items} for pick in picks}
    for item in system.recommend(picks, explain=True).items:
        added = {pick: alone[pick][item.name] for pick in picks}
        assert item.score == pytest.approx(sum(added.values()), abs=1e-5)
        mattered = (pick for pick in picks if added[pick] > 0 and added[pick] >= max(added.values()) / 4)
        assert item.because == sorted(mattered, key=added.get, reverse=True)[:3]


def test_loading_needs_neither_pickle_nor_torch(system, tmp_path):
    system.save(tmp_path)
    assert {path.suffix for path in tmp_path.glob("[!.]*")} == {".npy", ".npz", ".json"}
    assert not any(b"'|O'" in path.read_bytes() for path in tmp_path.iterdir())  # how NumPy marks a pickled array
    script = (
        "import sys; from soundcheck import Recommender;"
        "first = Recommender.load(sys.argv[1]).recommend('low').items[0];"
        "print(first.id, 'torch' in sys.modules, 'implicit' in sys.modules)"
    )
    said = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True).stdout
    assert said.strip() == f"{system.recommend('low').items[0].id} False False"


def test_the_command(closed, searched_once, system):
    answer = json.loads(cli("recommend", closed, "--artist", "bjork", "--artist", "MØ", "-k", "3", "--json").stdout)
    assert answer["source"] == "ease"
    assert [item["name"] for item in answer["items"]] == [
        item.name for item in system.recommend(["Björk", "MØ"], k=3).items
    ]
    said = cli("recommend", closed, "--artist", "Bjorn").stdout
    assert "Near matches: 'Björk'" in said and "popularity list" in said
    assert "must be closed first" in cli("recommend", searched_once, ok=False).stderr
    shutil.rmtree(closed.parents[1] / ".soundcheck"), (closed.parents[1] / "plays.csv").unlink()
    assert "plays.csv does not exist" in cli("recommend", closed, ok=False).stderr


def test_the_system_as_served_scores_what_the_harness_did(searched_once):
    history = Study(searched_once).history
    served = history.diagnosis.serving
    assert (
        served["diversity"][0]["score"]
        == served["history"][-1]["score"]
        == pytest.approx(history.score(history.finalists["ease"]))
    )
    assert served["history"][0]["score"] == pytest.approx(history.score(history.finalists["popularity"]))
    assert served["diversity"][-1]["list_diversity"] > served["diversity"][0]["list_diversity"]


def test_the_export_leaves_out_rare_items_and_shrinks_until_it_is_faithful(system, monkeypatch):
    whole, overlap = browser.export(system)
    assert RARE in system.item_names and RARE not in whole.item_names and whole.listeners.min() >= 5 and overlap > 0.97
    monkeypatch.setattr(browser, "MAX_BYTES", 2500)
    small, overlap = browser.export(system)
    assert len(small.items) < len(whole.items) and overlap >= 0.9
