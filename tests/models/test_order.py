"""What a model may know of time and order, and the baselines that use it."""

import random
import shutil

import numpy as np
import pytest
from dated import DAY, HEADER, START, dated, made, study_of
from kit import ROOT, cli, edit, failures, make_study, plays, random_matrix, told, write_rows

import soundcheck
from soundcheck import Study, UserError
from soundcheck.config import space
from soundcheck.models import MODELS, neighbours
from soundcheck.models.base import Context, TrainFacts
from soundcheck.search.trial import Fit

CUTS = {"search_test": "2020-11-15", "holdout": "2020-12-01"}
LINES = ROOT / "tests" / "files" / "ordered-lines.txt"


def known_to_models(root, by, rows, **split):
    """The search's context, and the two files of `split`."""
    path = study_of(root, by, rows, **split)
    context, folder = made(path)[2].context, Study(path).split(root / "out")
    fields = context.user_ids, context.item_ids, context.times.tolist(), context.places.tolist()
    return fields, (folder / "train.csv").read_bytes(), (folder / "known.csv").read_bytes()


def test_the_context_by_hand(tmp_path):
    days = [("c", 1), ("a", 2), ("c", 3), ("b", 4), ("d", 5), ("e", 6)]
    rows = [(f"u{n}", item, START + DAY * day + n) for n in range(6) for item, day in days]
    data = made(study_of(tmp_path, "last", rows))[2]
    pairs, context = data.fitted_on.tocoo(), data.context
    found = {
        context.item_ids[column]: (time, place)
        for row, column, time, place in zip(pairs.row, pairs.col, context.times, context.places, strict=True)
        if context.user_ids[row] == "u2"
    }
    assert found == {"c": (START + DAY + 2, 0), "a": (START + 2 * DAY + 2, 1), "b": (START + 4 * DAY + 2, 2)}


@pytest.mark.parametrize("by", ["random", "users"])
def test_a_split_that_ignores_time_gives_ids_and_no_times(tmp_path, by):
    path = study_of(tmp_path, by, dated(), {"rules": {}})
    data = made(path)[2]
    assert data.context.times is None and data.context.places is None
    assert (len(data.context.user_ids), len(data.context.item_ids)) == data.fitted_on.shape
    with pytest.raises(UserError, match="needs a split by time"):
        Study(path).run()


@pytest.mark.parametrize(("day", "unmoved"), [(70, 2), (90, 3)])
def test_nothing_planted_after_a_cut_moves_what_models_know(tmp_path, day, unmoved):
    rows, when = dated(), START + day * DAY
    planted = [(user, item, when + DAY) for user, item, _ in rows[::3]]
    planted += [(user, "a new item", when) for user, _, _ in rows[::5]] + [(f"new {n}", "Low", when) for n in range(50)]
    before = known_to_models(tmp_path / "a", "timeline", rows, **CUTS)
    after = known_to_models(tmp_path / "b", "timeline", rows + planted, **CUTS)
    assert before[:unmoved] == after[:unmoved] and (before[2] == after[2]) == (unmoved == 3)


@pytest.mark.parametrize("by", ["time", "last"])
def test_held_out_times_and_counts_move_nothing_that_models_know(tmp_path, by):
    rng = random.Random(0)
    rows = [(user, item, START + rng.randrange(10**6)) for user, item, _ in plays()]
    known = made(study_of(tmp_path / "a", by, rows))[1]["known"]
    held = [(user, item, START + 3 * (time - START)) for user, item, time in rows if (user, item) not in known]
    changed = [row for row in rows if row[:2] in known] + held + held[::2]
    assert known_to_models(tmp_path / "a", by, rows) == known_to_models(tmp_path / "b", by, changed)


def test_other_times_are_other_data_once_a_model_has_seen_them(tmp_path):
    path = study_of(tmp_path, "last", dated())
    Study(path).try_model("popularity")
    write_rows(tmp_path / "plays.csv", [(user, item, time + DAY) for user, item, time in dated()], HEADER)
    with pytest.raises(UserError, match="data has changed"):
        Study(path).run()


@pytest.mark.parametrize("as_rows", [False, True])
def test_the_order_of_a_file_stands_for_time(tmp_path, as_rows):
    file = LINES
    if as_rows:
        pairs = [(user, item) for user, *items in map(str.split, LINES.read_text().splitlines()) for item in items]
        write_rows(file := tmp_path / "rows.csv", pairs, ("user", "item"))
    assert "--time order" in cli("init", tmp_path, "--data", file, "--split", "last", ok=False).stderr
    assert "no date" in cli("init", tmp_path, "--data", file, "--time", "order", "--split", "timeline", ok=False).stderr
    study = Study(soundcheck.init(tmp_path, file, columns={"time": "order"}))
    assert study.params.split.by == "last" and {"rules", "trending"} & study.params.search.models.keys() == {"rules"}
    assert study.try_model("popularity").scores["ndcg"] == 0.5
    context = made(tmp_path / "params" / "study.yml")[2].context
    assert (context.times == context.places).all()


def test_a_column_of_times_is_not_ignored_where_there_is_none():
    assert "--time order" in cli("inspect", LINES, "--time", "3", ok=False).stderr


def with_order(train, seed=0):
    rng = np.random.default_rng(seed)
    places = np.concatenate([rng.permutation(size) for size in np.diff(train.indptr)])
    return Context([], [], START + DAY * rng.uniform(0, 100, train.nnz), places)


def test_rules_follow_their_formula(monkeypatch):
    monkeypatch.setattr(neighbours, "OCCURRENCES", 100)
    train = random_matrix(60, 40, 0.3)
    context, counts, requests = with_order(train), np.zeros((40, 40)), np.zeros((60, 40))
    for user in range(60):
        own = slice(*train.indptr[user : user + 2])
        history = train.indices[own][np.argsort(context.places[own])]
        for at, item in enumerate(history):
            requests[user, item] = np.exp(-(len(history) - 1 - at) / 2)
            for gap, later in enumerate(history[at + 1 : at + 7]):
                counts[item, later] += np.exp(-gap / 1.5)
    users = train.getnnz(axis=0)
    expected = requests @ ((counts + 0.4 * counts.T) * users[:, None] ** -0.5 * users**-0.2)
    model = Fit("", "rules", {"window": 1.5, "backward": 0.4, "beta": 0.2, "recency": 2}, 0).fitted(train, context)
    assert model.score(np.arange(60)) == pytest.approx(expected, rel=1e-4)
    assert (model.score_sequence(history) == model.score(np.array([59]))[0]).all()


@pytest.mark.parametrize("half_life", [0.01, 10])
def test_trending_follows_its_formula_even_where_weights_would_underflow(half_life):
    train = random_matrix(60, 40, 0.1)
    context = with_order(train)
    scores = Fit("", "trending", {"half_life": half_life}, 0).fitted(train, context).score(np.array([0]))[0]
    halvings = (context.times - context.times.max()) / DAY / half_life
    for item in np.unique(train.indices):
        own = halvings[train.indices == item]
        assert scores[item] == pytest.approx(own.max() + np.log2(np.exp2(own - own.max()).sum()), rel=1e-5, abs=1e-5)
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("name", ["trending", "rules"])
def test_the_default_ranges_hold_their_starts(name):
    ranges, starts = MODELS[name].default_search(TrainFacts(100, 100, False, 1, True, 365))
    assert starts and not any(space.outside(ranges, start) for start in starts)


@pytest.mark.slow
def test_a_study_by_time_gets_both_baselines_or_says_that_it_is_blind_and_rules_are_served_in_order(tmp_path):
    """Everyone walks along a ring of items, so only the order says what comes next."""
    rows = [(f"u{n}", f"item {(n + step) % 40}", START + DAY * step) for n in range(120) for step in range(8)]
    write_rows(tmp_path / "plays.csv", rows, HEADER)
    path = soundcheck.init(tmp_path, tmp_path / "plays.csv", split="last")
    assert {"rules", "trending"} <= Study(path).params.search.models.keys()
    edit(path, "search", {"trials": 2, "models": {"itemknn": {}}}), Study(path).run()
    assert "no baseline knows the order" in told("findings", path)

    edit(path, "search.models", {"itemknn": {}, "rules": {}, "trending": {}})
    study = Study(path)
    study.run(amend="Know the order."), study.promote(best=True, reason="They led."), study.unseal()
    assert "knows the order" not in told("findings", path) and "@ludewig2018" in told("baselines", path)
    assert study.records.primary_scores("holdout")["rules"].mean() == 1 and not failures(path, replay=True)
    system = study.recommender("rules")
    firsts = [system.recommend(typed).items[0].name for typed in (["item 5", "item 20"], ["item 20", "item 5"])]
    assert firsts == ["item 21", "item 6"] and system.recommend(user="u0").items[0].name == "item 8"
    after_all, after_some = (system.recommend(typed, user="u0", k=1).items[0] for typed in (["item 7"], ["item 0"]))
    assert after_all == system.recommend(user="u0", k=1).items[0] != after_some  # a typed item becomes the latest


FEATURED = """
import numpy as np

class Featured:
    def fit(self, train, context):
        self.liked = np.array([[item.startswith(user) for item in context.item_ids] for user in context.user_ids])
    def score(self, users):
        return self.liked[users].astype(float)
"""


def test_an_authors_model_joins_by_id_and_hits_on_items_that_train_lacks_are_flagged(tmp_path):
    rows = [(f"u{user}.", f"u{user}.{n}", 1) for user in range(60) for n in range(10)]
    path = make_study(tmp_path, {"popularity": {}, "rules": {"class": "featured.Featured"}}, rows)
    (tmp_path / "featured.py").write_text(FEATURED), Study(path).run()
    assert Study(path).records.finalist_scores("search_test", 10)["recall"]["rules"].mean() == 1
    assert "rules owes 100% of its hits to items that nobody has" in told("findings", path)
    assert "rules is the author's own" in told("baselines", path)  # though a built-in model now has its name


@pytest.mark.slow
def test_the_sasrec_example_learns_what_comes_next(tmp_path):
    rows = [(f"u{n}", f"item {(n + step) % 40}", step) for n in range(120) for step in range(8)]
    path = study_of(tmp_path, "last", rows, {"sasrec": {"class": "sasrec.SASRec", "length": 5, "factors": 16}})
    shutil.copy(ROOT / "examples" / "sasrec.py", tmp_path)
    said = cli("try", path, "sasrec", "--set", "epochs=80", "learning_rate=0.01").stdout
    assert float(said.partition("MRR@10")[2].split()[0]) > 0.8
