"""Every protocol keeps its parts apart, and keeps what is held out from every model."""

import random
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from dated import DAY, HEADER, START, dated, made, study_of
from kit import (
    QUICK,
    cli,
    drawn,
    edit,
    failures,
    make_study,
    only_chapters,
    page_text,
    plays,
    rechain,
    slow,
    told,
    write_rows,
)

import eval_core
import soundcheck
from soundcheck import Study, UserError, tables
from soundcheck.audit.checks import audit
from soundcheck.config import params
from soundcheck.models.base import TrainFacts
from soundcheck.record import parts
from soundcheck.search.drafts import Draft
from soundcheck.system import machine

PROTOCOLS = ["random", "time", "last", "timeline", "users"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("by", PROTOCOLS)
def test_the_parts_are_disjoint_and_row_order_does_not_matter(tmp_path, by, seed):
    rows = dated(seed)
    split, found, data = made(study_of(tmp_path / "a", by, rows, seed=seed))
    assert found["train"].keys().isdisjoint(found["search_test"])
    assert found["train"].keys() | found["search_test"].keys() == found["known"].keys() < {row[:2] for row in rows}
    assert data.seen.multiply(data.held_out[:, : data.seen.shape[1]]).nnz == 0
    random.Random(seed).shuffle(rows)
    assert made(study_of(tmp_path / "b", by, rows, seed=seed))[0].hashes == split.hashes


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("by", PROTOCOLS)
def test_changing_only_what_is_held_out_changes_nothing_that_a_model_is_fitted_on(tmp_path, by, seed):
    cuts = {"search_test": "2020-11-15", "holdout": "2020-12-01"} if by == "timeline" else {}
    rows = dated(seed)
    _, found, before = made(study_of(tmp_path / "a", by, rows, **cuts))
    held = [row for row in rows if row[:2] not in found["train"]]
    changed = [*rows, *((user, item, START + 200 * DAY) for user, item, _ in held)]
    if by in ("time", "last", "timeline"):  # later plays of what is in train, too
        scored = {user for user, _, _ in held}
        changed += [(user, item, START + 300 * DAY) for user, item in found["train"] if user in scored]
    if by == "timeline":
        changed = [row for row in changed if row not in held[::2]] + [("new", "unheard of", START + 70 * DAY)]
    after = made(study_of(tmp_path / "b", by, changed, **cuts))[2]
    assert parts.matrix_hash(before.fitted_on) == parts.matrix_hash(after.fitted_on) and before.fitted_on.nnz > 500


def test_a_timeline_by_hand(tmp_path):
    days = [("a", 1), ("a", 2), ("b", 3), ("a", 5), ("c", 5), ("late", 6), ("c", 8), ("d", 8), ("b", 9)]
    rows = [(f"u{n}", item, f"2024-01-{day:02}") for n in range(6) for item, day in days]
    rows += [("early", item, "2024-01-01") for item in "cde"] + [("new", "a", "2024-01-06"), ("new", "b", "2024-01-09")]
    split, found, data = made(study_of(tmp_path, "timeline", rows, search_test="2024-01-05", holdout="2024-01-08"))
    mine = {name: {item: n for (user, item), n in part.items() if user == "u0"} for name, part in found.items()}
    assert mine["train"] == {"a": 2, "b": 1} and mine["known"] == {"a": 3, "b": 1, "c": 1, "late": 1}
    assert split.known == {"search_test": (7, 5), "holdout": (8, 6)} and split.times["future"] == 0
    assert data.fitted_on.shape == (7, 5) and sorted(data.held_out.getnnz(axis=1)) == [0, 0, 2, 2, 2, 2, 2, 2]


def test_equal_times_fall_on_one_side_of_a_cut():
    time = np.repeat([1.0, 2, 3, 4], [50, 20, 12, 18])
    assert np.bincount(eval_core.timeline(time, *eval_core.cuts(time, 0.16, 0.2))).tolist() == [70, 12, 18]


def test_last_holds_out_the_latest_item_and_the_one_before(tmp_path):
    rows = [(f"u{n}", item, day) for n in range(6) for day, item in enumerate("abcde")]
    split, found, _ = made(study_of(tmp_path, "last", rows))
    assert {item for _, item in found["search_test"]} == {"d"} and "e" not in {item for _, item in found["known"]}
    undated = make_study(tmp_path / "undated", split={"by": "last"})
    assert set(made(undated)[2].held_out.getnnz(axis=1)) <= {0, 1} and split.times["future"] == 0


def test_held_out_users_are_in_no_train_and_in_no_order_of_their_ids(tmp_path):
    study = params.load(make_study(tmp_path, split={"by": "users"}))
    split, _, data = made(tmp_path / "params" / "study.yml")
    stored = parts.Parts(study, split.hashes)
    sizes, ids = stored.sizes(), stored.labels()["user_ids"]
    assert [split.known[part][0] for part in ("search_test", "holdout")] == [96, 120]
    assert not sizes[:96, 1:].any() and not sizes[96:120, 2].any() and not sizes[120:, 1].any()
    assert sizes[96:, 0].sum() / sizes[96:].sum() == pytest.approx(0.8, abs=0.02) and data.folds_in
    assert abs(np.corrcoef(np.argsort(ids[120:]), range(30))[0, 1]) < 0.5


def test_published_validation_and_test_files_are_the_parts(tmp_path):
    rows = plays()
    path = make_study(tmp_path, rows=[row for at, row in enumerate(rows) if at % 5 > 1])
    write_rows(tmp_path / "valid.csv", [*rows[::5], rows[2]]), write_rows(tmp_path / "test.csv", rows[1::5])
    edit(path, "data.validation", "valid.csv"), edit(path, "data.test", "test.csv")
    found = made(path)[1]
    trained = {user for user, _ in found["train"]}
    assert found["search_test"].keys() == {row[:2] for row in rows[::5] if row[0] in trained}
    edit(path, "split.by", "users")
    with pytest.raises(UserError, match="is a split already"):
        made(path)


@pytest.mark.parametrize("by", ["timeline", *slow("last", "users")])
def test_a_protocol_runs_to_a_replayed_audit_and_every_chapter(tmp_path, by):
    models = QUICK | {"userknn": {"neighbours": [10, 40]}}
    path = study_of(tmp_path, by, dated(users=400), models)
    edit(path, "primary.metric", "hit")
    study = Study(path)
    study.run(), study.promote(best=True, reason="They led."), study.unseal()
    scores = study.records.primary_scores("holdout")
    assert scores["ease"].mean() > scores["popularity"].mean() > 0
    assert not [finding for finding in audit(study.params, replay=True) if finding.status == "FAIL"]
    assert not any(" nan" in told(f"{number:02}-", path) for number in range(1, 12))
    assert ("What is that future worth?" in told("split", path)) == (by != "users")
    if by == "timeline":
        only_chapters(tmp_path, "split"), cli("render", tmp_path)
        assert "Two cuts, the same for everyone" in page_text(tmp_path / "_site" / "index.html")


def test_periods(tmp_path):
    study = Study(study_of(tmp_path, "timeline", dated(), search_test="2020-11-15", holdout="2020-12-01"))
    study.register()
    first = pd.DataFrame(dated()).groupby([0, 1])[2].min()
    frame, cut = tables.periods(study.records), datetime(2020, 12, 1, tzinfo=UTC).timestamp()
    assert frame[frame.part == "holdout"].pairs.sum() == (first >= cut).sum() and frame.pairs.sum() == len(first)
    assert frame[frame.part == "search-test"].to.max() == cut


def test_shortcut(tmp_path):
    """Everyone moves from twelve old items to one that only a stranger had. The past says nothing of it."""
    rows = [(f"u{n}", f"old {(n + at) % 24}", at) for n in range(24) for at in range(12)] + [("stranger", "hit", 0)]
    rows += [(f"u{n}", item, time) for n in range(24) for item, time in (("hit", 20), ("hit", 21), ("sealed", 30))]
    path = study_of(tmp_path, "timeline", rows, {"popularity": {}}, search_test=20, holdout=30)
    edit(path, "primary", {"metric": "hit", "k": 12}), Study(path).run()
    popularity = tables.shortcut(Study(path).records).set_index("model").loc["Popularity"]
    assert popularity.past == 0 and popularity.future > 0.5


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (
            {"search_test": "2001-01-01", "holdout": "2020-12-01"},
            "Nothing comes before the cut at 2001-01-01.*2020-09-14",
        ),
        ({"search_test": "2020-11-01", "holdout": "2030-01-01"}, "Nothing comes after the cut at 2030-01-01"),
        ({"search_test": "2020-12-01", "holdout": "2020-11-01"}, "must begin before"),
        ({"holdout": "2020-11-01"}, "both dates"),
    ],
)
def test_a_bad_cut_gets_one_line(tmp_path, split, message):
    with pytest.raises(UserError, match=message) as error:
        made(study_of(tmp_path, "timeline", dated(), **split))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("by", ["time", "timeline"])
def test_a_split_by_time_needs_times_that_vary(tmp_path, by):
    with pytest.raises(UserError, match="has no time column"):
        made(make_study(tmp_path / "a", split={"by": by}))
    with pytest.raises(UserError, match="same time"):
        made(study_of(tmp_path / "b", by, [(user, item, START) for user, item, _ in plays()]))


def test_milliseconds_and_a_date_in_three_columns_give_the_same_timeline(tmp_path):
    cuts = {"search_test": "2020-11-15", "holdout": "2020-12-01"}
    expected = made(study_of(tmp_path / "a", "timeline", dated(), **cuts))[0].hashes
    assert (
        made(study_of(tmp_path / "b", "timeline", [(u, i, 1000 * t) for u, i, t in dated()], **cuts))[0].hashes
        == expected
    )
    days = [(user, item, *datetime.fromtimestamp(time, UTC).timetuple()[2::-1]) for user, item, time in dated()]
    write_rows(tmp_path / "days.csv", days, ("user", "artist", "day", "month", "year"))
    path = soundcheck.init(tmp_path / "c", tmp_path / "days.csv")
    assert params.load(path).split.by == "timeline" and params.load(path).data.columns.time == ("year", "month", "day")
    edit(path, "split", {"by": "timeline", **cuts})
    assert made(path)[0].hashes == expected


@pytest.mark.parametrize("rows", [dated(users=40), [(user, item, START) for user, item, _ in plays()]])
def test_init_stops_where_a_timeline_cannot_serve_and_its_advice_works(tmp_path, rows):
    frame = pd.DataFrame(rows, columns=HEADER)
    with pytest.raises(UserError, match="--split random"):
        soundcheck.init(tmp_path, frame)
    assert made(soundcheck.init(tmp_path, frame, split="random"))[0].rule["by"] == "random"


def test_init_keeps_a_large_catalogue_and_leaves_out_what_cannot_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 1.5 * 2**30)
    user = np.repeat(np.arange(21_000), 5)
    path = soundcheck.init(tmp_path, pd.DataFrame({"user": user, "item": np.arange(len(user)) % 25_000}))
    study = params.load(path)
    assert not study.data.filters and list(study.left_out) == ["bm25", "gfcf"] and "# gfcf: {}" in path.read_text()
    model, trials = Draft("ease", study).draw(TrainFacts(21_000, 25_000, False, 1), None, 1)
    assert {settings["form"] for settings in [*model.starts, *(trial.settings for trial in trials)]} == {"sparse"}
    assert "form" not in drawn(path).models["ease"].space


def test_the_front_page_says_what_was_removed_left_out_and_made_sparse(tmp_path):
    models = {"ease": {"form": "sparse", "neighbours": [20, 30]}}
    path = make_study(tmp_path, models, left_out={"multvae": "it is too large"})
    edit(path, "data.filters", [{"min_users_per_item": 3}]), Study(path).run()
    front = told("findings", path)
    assert "removed 1 of the 81 items" in front and "whole catalogue" not in front
    assert "Mult-VAE was left out: it is too large" in front and "a sparse form" in told("baselines", path)


def test_an_own_model_that_cannot_fold_in_is_refused_when_the_plan_is_registered(tmp_path):
    path = make_study(tmp_path, {"mine": {"class": "mine.Mine"}}, split={"by": "users"})
    (tmp_path / "mine.py").write_text("class Mine:\n    fit = score = print")
    assert "needs score_histories" in cli("run", path, ok=False).stderr and not (tmp_path / "records").exists()


def test_a_try_fixes_the_split(tmp_path):
    path = study_of(tmp_path, "timeline", dated(), search_test="2020-11-15", holdout="2020-12-01")
    Study(path).try_model("popularity")
    edit(path, "split", {"by": "timeline", "search_test": "2020-11-01", "holdout": "2020-11-15"})
    shutil.rmtree(tmp_path / ".soundcheck")
    for step in Study(path).run, lambda: Study(path).try_model("popularity"):
        with pytest.raises(UserError, match="split settings have changed"):
            step()
    rechain(path, lambda entries: [*entries, entries[0] | {"hashes": {}}])
    assert "changes the split" in failures(path)["order"]


def test_a_validation_file_by_time_needs_a_test_file(tmp_path):
    rows = dated()
    path = study_of(tmp_path, "time", [row for row in rows if row[2] < START + 80 * DAY])
    write_rows(tmp_path / "valid.csv", [row for row in rows if row[2] >= START + 80 * DAY], HEADER)
    edit(path, "data.validation", "valid.csv")
    with pytest.raises(UserError, match="would see each user's future"):
        Study(path).register()


def test_a_plan_knows_nothing_of_who_and_what_comes_after_the_cuts(tmp_path):
    late = [(f"late {n}", f"new {n}", START + 99 * DAY) for n in range(12_000)]
    plans = []
    for name, rows in ("a", dated()), ("b", dated() + late):
        cuts = {"search_test": "2020-11-15", "holdout": "2020-12-01"}
        study = Study(study_of(tmp_path / name, "timeline", rows, {"multvae": {}, "bm25": {}}, **cuts))
        study.register()
        plans.append((study.history.plan.models, study.history.plan.trials))
    assert plans[0] == plans[1]
