"""Files in the shapes that people bring: each is read right, at once or by following the advice."""

import gzip
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from kit import FILES, sizes
from scipy import sparse

import make_split
import soundcheck
from soundcheck.config import params
from soundcheck.data.load import load
from soundcheck.record import parts
from soundcheck.system.errors import UserError


@pytest.mark.parametrize(
    ("file", "expected", "flags", "count"),
    [
        ("label-zero.inter", [3, 4, 4], "--keep label:float=1", None),
        ("click-zero.csv", [3, 4, 4], "--keep click=1", None),
        ("yambda-multi-event.csv", [3, 3, 4], "--keep event_type=like,listen", None),
        ("ratings.dat", [3, 4, 7], "", 3),
        ("ratings-3col-date.txt", [3, 4, 7], "--time 3 --count none", None),
        ("taobao.csv", [3, 4, 7], "--user 1 --item 2 --count none --keep 4=buy,cart,pv", None),
        ("pandas-numbered-header.csv", [3, 4, 7], "--header", 3),
        ("matrix.mtx", [3, 4, 7], "", 3),
        ("kaggle-lists.csv", [3, 4, 7], "", None),
        ("amazon2023-review-title.csv", [3, 4, 7], "", "rating"),
        ("hours-column.tsv", [3, 4, 7], "", None),
    ],
)
def test_the_first_answer_gives_the_right_pairs(follow, file, expected, flags, count):
    found, taken = follow("inspect", file)
    assert (sizes(found), taken, found["columns"]["count"], found["columns"]["name"]) == (expected, flags, count, None)


def test_a_row_number_is_not_the_user(call):
    with pytest.raises(UserError, match=r"may be a row number.*\n  --user 2 --item 3 "):
        call("inspect", "pandas-index-no-header.csv")
    assert sizes(json.loads(call("inspect", "pandas-index-no-header.csv", "--user", 2, "--item", 3, "--json"))) == [
        3,
        4,
        7,
    ]


@pytest.mark.parametrize("file", ["bx.csv", "anime-minus-one.csv"])
def test_ratings_that_may_mean_none(follow, file):
    found, taken = follow("inspect", file, choose=1)
    assert (sizes(found), taken) == ([3, 4, 7], "--count none")


def test_setting_aside_keeps_every_row(follow):
    found, taken = follow("inspect", "click-zero.csv", choose=-1)
    assert (sizes(found), taken) == ([3, 4, 7], "--ignore click --ignore like")


def test_every_column_is_shown(call):
    assert re.search(r"3 Hours +16.5, 3.3, 13.2 +not used", call("inspect", "hours-column.tsv"))
    assert re.search(r"1 +099999990X, B00ZZTEST1, B00ZZTEST2 +user", call("inspect", "amazon2018-item-first.csv"))
    assert "column 3 seems to hold ratings" in call("inspect", "ratings.dat")


@pytest.mark.parametrize("content", [(FILES / "pivot-wide.csv").read_text(), ",Low,Yes,Can\nann,1,,2\nbob,,3,1\n"])
def test_a_wide_table_is_named(call, write, content):
    with pytest.raises(UserError, match="wide table"):
        call("inspect", write(content))


def test_names_tables(call):
    shown = call("inspect", "plain.csv", "--names", "names-amazon.item")
    assert re.search("title:token_seq +Moss Harbor.* name", shown) and "4 of 4 items have a name" in shown
    assert "0 of 4 items have a name" in call("inspect", "plain.csv", "--names", "names-no-match.csv")
    with pytest.raises(UserError, match=r"line 3: .*--skip-invalid"):
        call("inspect", "plain.csv", "--names", "names-netflix.csv")
    shown = call("inspect", "plain.csv", "--names", "names-netflix.csv", "--skip-invalid")
    assert re.search("3 +Moss Harbor.* name", shown) and "1 misshapen rows" in shown and "3 of 4 items" in shown


def test_a_matrix_or_a_pickle_is_not_text(call, tmp_path):
    sparse.save_npz(tmp_path / "m.npz", sparse.eye(3, format="csr"))
    (tmp_path / "m.pkl").write_bytes(pickle.dumps([1, 2], protocol=0))
    for name in "m.npz", "m.pkl":
        with pytest.raises(UserError, match=r"not a text file.*soundcheck\.init"):
            call("inspect", tmp_path / name)


def test_a_misspelt_value_is_refused(call):
    with pytest.raises(UserError, match="No row has 'lisen' in event_type; `keep` can take dislike, like, listen"):
        call("inspect", "yambda-multi-event.csv", "--keep", "event_type=like,lisen")


RECORDS = [
    {"user_id": 7, "track": {"id": "007"}, "ok": True, "tags": [1]},
    {"user_id": "7", "track": {"id": 1.50}, "ok": True, "extra": None},
    {"user_id": 8, "track": {"id": "007"}, "ok": False},
    {"user_id": 7, "track": {"id": "x"}, "ok": False},
]


@pytest.mark.parametrize("text", [json.dumps(RECORDS, indent=2), "\n".join(map(json.dumps, RECORDS)) + "\n\n"])
def test_json(follow, call, tmp_path, text):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    found, taken = follow("inspect", tmp_path / "a.json.gz")
    assert (sizes(found), taken, found["columns"]["item"]) == ([1, 2, 2], "--keep ok=1", "track.id")
    (tmp_path / "cut.json").write_text(text[:-20])
    with pytest.raises(UserError, match="neither a JSON array"):
        call("inspect", tmp_path / "cut.json")


def test_init_asks_about_ratings_and_writes_every_role(call, tmp_path):
    arguments = [tmp_path / "report", "--data", FILES / "ratings-11.csv", "--split", "random"]
    with pytest.raises(UserError, match="--threshold 4"):
        call("init", *arguments)
    assert not (tmp_path / "report").exists()
    for flags, counts in (["--threshold", 4], [1]), (["--count", "rating"], [2, 1, 4]):
        call("init", *arguments, *flags)
        path = tmp_path / "report/params/study.yml"
        assert set(yaml.safe_load(path.read_text())["data"]["columns"]) == {"user", "item", "name", "count", "time"}
        assert load(params.load(path).data, tmp_path, keep_time=False).count.tolist() == counts
        path.unlink()


def test_a_rating_after_the_cut_does_not_change_train(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame([(u, i) for u in range(40) for i in range(20)], columns=["user", "item"])
    rows = rows.assign(rating=5, time=1_600_000_000 + rng.integers(0, 100, len(rows)) * 86400)
    regrets = rows.nsmallest(30, "time").assign(rating=1, time=rows.time.max())
    trains = []
    for name, frame in ("a", rows), ("b", pd.concat([rows, regrets])):
        path = soundcheck.init(tmp_path / name, frame, split="timeline", threshold=4)
        dated = path.read_text().replace("0.16", "2020-11-10").replace("holdout: 0.2", "holdout: 2020-12-01")
        path.write_text(dated)
        study = params.load(path)
        make_split.ensure(study)
        trains.append(sparse.load_npz(parts.folder(study) / "train.npz"))
    assert trains[0].nnz == (rows.time < pd.Timestamp("2020-11-10").timestamp()).sum()
    assert (trains[0] != trains[1]).nnz == 0


@pytest.mark.parametrize(
    ("truth", "run", "flags"),
    [
        ("truth.csv", "rating-and-prediction.csv", ""),
        ("truth.csv", "two-algorithms.csv", "--keep Algorithm=ALS"),
        ("truth-ratings.csv", "good.csv", "--threshold 4"),
        ("truth-items.csv", "kaggle-item-list.csv", ""),
        ("qrels-rounds.txt", "good.csv", ""),
        ("qrels-mid-comment.txt", "run-first-line-longer.trec", ""),
        *[("truth.csv", run, "") for run in ("pyterrier.csv", "lenskit-pop-nan-score.csv", "padded.csv")],
    ],
)
def test_compare(follow, truth, run, flags):
    found, taken = follow("compare", truth, run, "-k", 3)
    assert (round(found["metrics"][Path(run).stem]["ndcg"], 4), taken) == (0.8502, flags)


@pytest.mark.parametrize(
    ("run", "choose", "flags"),
    [
        ("1 Q0 11 1 0.999999991 als,f=64\n1 Q0 99 2 0.999999990 als,f=64\n", 0, ""),
        ("1\tQ0\t11\t1\t1700000002\tt\n# 1 Q0 98 2 2e9\n1 Q0  99 2 1700000001 t\n", 0, ""),
        ("user,item,rating,guess\n1,11,1,4.5\n1,99,5,3.5\n", 0, "--score guess"),
        ("user,item,distance\n1,99,0.7\n1,11,0.2\n", 1, "--rank distance"),
        ("1,99,2\n1,11,1\n", 1, "--rank 3"),
        ('user,prediction\n1,"[11, 99]"\n', 0, ""),
    ],
)
def test_the_first_item_of_a_list(follow, write, run, choose, flags):
    found, taken = follow("compare", write("user,item\n1,11\n", "truth.csv"), write(run), "-k", 1, choose=choose)
    assert (found["metrics"]["file"]["hit"], taken) == (1, flags)


def test_compare_says_which_columns_it_used(call, write):
    shown = call("compare", "truth.csv", "rating-and-prediction.csv")
    assert "user from userId, item from movieId, score from predicted; not used: rating" in shown
    both = write("user,item,score,rank\n1,11,0.1,1\n1,99,0.5,2\n")
    assert "rank gives another order (--rank uses it)" in call("compare", "truth.csv", both)
    assert (
        json.loads(call("compare", "truth.csv", both, "-k", 1, "--rank", "rank", "--json"))["metrics"]["file"]["hit"]
        > 0
    )
    with pytest.raises(UserError, match="None of the files has a column 'guess'"):
        call("compare", "truth.csv", "good.csv", "--score", "guess")


def test_a_column_number_is_only_for_the_run_that_was_asked_about(follow, write):
    runs = [write(text, f"{n}.csv") for n, text in enumerate(["1,11,1\n1,99,2\n", "1,11,0.9\n1,99,0.8\n"])]
    found, taken = follow("compare", write("user,item\n1,11\n"), *runs, "-k", 1, choose=1)
    assert taken == "--rank 3" and [run["hit"] for run in found["metrics"].values()] == [1, 1]


@pytest.mark.parametrize(
    ("content", "flags", "pairs"),
    [
        ("user,item,is_hate\n1,1,0\n1,2,1\n1,3,\n", "--keep is_hate=0,", 2),
        ("user,item,rating\n1,1,did not like it\n1,2,liked it\n", "--keep rating=liked it", 1),
        ("1,11,0\n1,12,0\n2,11,0\n", "--count none", 3),
        ('user,items\n1,"[np.int64(11), np.int64(12)]"\n2,[11]\n', "", 3),
    ],
)
def test_more_shapes(follow, write, content, flags, pairs):
    found, taken = follow("inspect", write(content))
    assert (taken, found["pairs"]) == (flags, pairs)


@pytest.mark.parametrize(
    ("content", "shape"),
    [("1:\n7,5,2005-09-06\n8,3,2005-09-07\n", "Netflix"), ('user,recs\n1,"[(11, 0.9), (12, 0.8)]"\n', "more than ids")],
)
def test_shapes_that_are_refused_by_name(call, write, content, shape):
    with pytest.raises(UserError, match=shape):
        call("inspect", write(content), "--skip-invalid")


def test_a_parameter_file_is_not_read_as_data(call, write):
    with pytest.raises(UserError, match="parameter file"):
        call("inspect", write("name: study\ndata: {files: plays.csv}\n", "study.yml"))
