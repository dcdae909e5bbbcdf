import random
import re
import subprocess
import sys

import numpy as np
import pytest
from kit import ROOT, edit, make_study, plays, write_rows

import eval_core
import make_split
from soundcheck import UserError
from soundcheck.config import params
from soundcheck.record import parts


def made(path):
    """The split's description, and each part as {(user, item): count}."""
    study = params.load(path)
    split = make_split.ensure(study)
    stored = parts.Parts(study, split["hashes"])
    labels, found = stored.labels(), {}
    for name in "train", "search_test", "known":
        matrix = stored.matrix(name).todok()
        found[name] = {(labels["user_ids"][u], labels["item_ids"][i]): n for (u, i), n in matrix.items()}
    return split, found


def test_the_parts_are_disjoint_and_whole(tmp_path):
    path = make_study(tmp_path)
    _, found = made(path)
    everything = {(user, item) for user, item, _ in plays()}
    assert found["train"].keys().isdisjoint(found["search_test"])
    assert found["known"].keys() == found["train"].keys() | found["search_test"].keys() < everything
    assert len(found["known"]) / len(everything) == pytest.approx(0.8, abs=0.01)
    assert {user for user, _ in found["train"]} == {user for user, _ in everything}
    assert not (parts.folder(params.load(path)) / "everything.npz").exists()


def test_the_split_ignores_row_order_and_merges_repeats(tmp_path):
    rows = [(user, item, count + 1) for user, item, count in plays()]
    halves = [(user, item, part) for user, item, count in rows for part in (1, count - 1)]
    random.Random(0).shuffle(halves)
    first, second = (made(make_study(tmp_path / name, rows=some))[0] for name, some in (("a", rows), ("b", halves)))
    assert first["hashes"] == second["hashes"]


def test_seed_0_is_a_seed_like_any_other(tmp_path):
    zero, one = (made(make_study(tmp_path / str(seed), split={"seed": seed}))[0] for seed in (0, 1))
    assert zero["data"] == one["data"] and zero["hashes"]["train"] != one["hashes"]["train"]


def test_a_constant_scorer_gets_chance_even_when_the_file_is_sorted_by_popularity(tmp_path):
    rng = np.random.default_rng(0)
    rows = sorted(
        {(f"u{rng.integers(400)}", f"{int(rng.random() ** 3 * 500):03}", 1) for _ in range(8000)}, key=lambda r: r[1]
    )
    study = params.load(make_study(tmp_path, rows=rows))
    stored = parts.Parts(study, make_split.ensure(study)["hashes"])
    ranks, _ = eval_core.rank(
        lambda users: np.zeros((len(users), stored.matrix("train").shape[1])),
        *map(stored.matrix, ("train", "search_test")),
    )
    assert np.mean(ranks) == pytest.approx(245, rel=0.12)  # by popularity it would be about 130


def test_a_split_by_time_holds_out_the_latest_and_counts_only_earlier_plays(tmp_path):
    path = make_study(tmp_path, split={"by": "time", "search_test": 0.2, "holdout": 0.2})
    days = [("a", 1), ("b", 2), ("c", 3), ("a", 4), ("d", 5), ("a", 6), ("d", 7), ("e", 8), ("a", 9), ("d", 10)]
    rows = [(f"u{user}", item, f"2024-01-{day:02}") for user in range(6) for item, day in days]
    write_rows(tmp_path / "plays.csv", rows, ("user", "artist", "timestamp"))
    mine = {name: {item: n for (user, item), n in part.items() if user == "u0"} for name, part in made(path)[1].items()}
    assert mine == {
        "train": {"a": 2, "b": 1, "c": 1},
        "search_test": {"d": 1},
        "known": {"a": 3, "b": 1, "c": 1, "d": 2},
    }


def test_a_published_test_file_becomes_the_holdout(tmp_path):
    rows = plays()
    test = rows[::7]
    path = make_study(tmp_path, rows=[row for row in rows if row not in test])
    write_rows(tmp_path / "test.csv", test)
    edit(path, "data.test", "test.csv")
    _, found = made(path)
    assert found["known"].keys() == {row[:2] for row in rows} - {row[:2] for row in test}
    assert len(found["search_test"]) / len(found["known"]) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("rows", [[("u", f"i{n}", 1) for n in range(50)], [(f"u{n}", f"i{n}", 1) for n in range(500)]])
def test_too_little_data_is_refused(tmp_path, rows):
    with pytest.raises(UserError, match="too small or too sparse"):
        made(make_study(tmp_path, rows=rows))


def test_the_script_writes_a_split(tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "make_split.py", make_study(tmp_path)], capture_output=True, text=True
    )
    assert sum(
        int(n.replace(",", "")) for n in re.findall(r"([\d,]+) (?:train|search-test|holdout)", done.stdout)
    ) == len(plays())


def test_only_make_split_knows_where_the_holdout_is():
    patterns = "*.py", "lib/**/*.py", "lib/**/*.js", "chapters/*.ipynb", "benchmarks/*.py", "examples/*.py"
    sources = {path: path.read_text(encoding="utf-8") for pattern in patterns for path in ROOT.glob(pattern)}
    clues = r"sealed/|holdout\.npz|import make_split|from make_split"
    assert [path.name for path, text in sources.items() if re.search(clues, text)] == ["make_split.py"]
