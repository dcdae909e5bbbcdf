"""What the front pages say of several planted studies. Scores are as in test_chapters.py."""

import re

import pytest
from kit import edit, told
from planted import SIZES, Planted, Trial, found

from soundcheck import UserError, tables
from soundcheck.record.events import SEARCH_TEST
from soundcheck.record.ranks import Records
from soundcheck.site import contents


def plant(root, name, ranks, metric="recall", sealed=False, focus=None, **settings):
    trials = [Trial(f"{model}-only", own) for model, own in ranks.items()]
    study = Planted(root, SIZES, name=name, metric=metric, focus=focus).search(*trials).refit(SEARCH_TEST).diagnose()
    path = study.path if sealed else study.close().path
    for key, value in settings.items():
        edit(path, key, value)
    return path


@pytest.fixture
def report(tmp_path):
    first = {"ease": found(70), "bm25": found(50), "itemknn": found(30), "popularity": found(10)}
    # ItemKNN finds as many as EASE, for other users.
    again = first | {"gfcf": found(100), "bm25": found(80), "ease": found(50), "itemknn": found(50)[::-1]}
    dated = {"ease": found(70), "bm25": found(40), "popularity": found(10)}
    plant(tmp_path, "first", first)
    plant(tmp_path, "other", dated, split={"by": "timeline"})
    return plant(tmp_path, "then", again, repeats="first")


def test_the_closing_page_names_what_carries_over_and_what_survived(report):
    page = told("across", report)
    for phrase in [
        "No model wins everywhere. The answer depends on the data: - [then]",
        "Of the 3 pairs of models that every study tests, 2 have the same winner in all of them.",
        "For 1 pair, the winner depends on the data.",
        "EASE 0.5000 (",
        "4 of its 6 wins survived. Now reversed: EASE over BM25. No longer detectable: EASE over ItemKNN.",
        "Another study found the reverse of: EASE over BM25.",
        "differs in its number of pairs tested",
    ]:
        assert phrase in page
    verdicts = tables.verdicts(Records(report.parents[1] / "records" / "then")).set_index(["model", "rival"]).verdict
    assert len(verdicts) == 20
    assert [verdicts["EASE", rival] for rival in ("BM25", "ItemKNN", "Popularity")] == [
        "loses to",
        "no clear gap to",
        "beats",
    ]


@pytest.mark.parametrize(
    ("ease", "answer"),
    [(70, "EASE wins everywhere."), (41, "No model wins everywhere. - "), (10, "depends on the data:")],
)
def test_the_answer_across_the_data_sets(tmp_path, ease, answer):
    plant(tmp_path, "one", {"ease": found(70), "bm25": found(40)})
    assert answer in told("across", plant(tmp_path, "two", {"ease": found(ease)[::-1], "bm25": found(40)}))


def test_a_repeat_takes_the_first_studys_place_and_each_links_to_the_other(report):
    assert [study.params.name for study in contents.studies(report.parents[1])] == ["then", "other", "first"]
    assert "It repeats [first](/studies/first/index.html)" in told("findings", report)
    said = told("findings", report.with_stem("first"))
    assert "repeats this one: [then](/studies/then/index.html). Among 5 models, it found: GF-CF beats every" in said
    assert "repeats" not in told("findings", report.with_stem("other"))


def test_a_study_repeats_neither_itself_nor_one_that_is_missing(report):
    edit(report, "repeats", "frist")
    notes = []
    assert [study.params.name for study in contents.studies(report.parents[1], notes)] == ["first", "other", "then"]
    assert "no finished study of that name" in notes[0]
    edit(report, "repeats", "then")
    with pytest.raises(UserError, match="not begun before it"):
        contents.studies(report.parents[1])


def test_a_reproduction_that_is_off_is_named(tmp_path):
    published = {"ease": 0.7003, "bm25": 0.51}
    targets = [{"model": model, "source": "A paper", "scores": {"recall": score}} for model, score in published.items()]
    page = told("across", plant(tmp_path, "check", {"ease": found(70), "bm25": found(50)}, reproduces=targets))
    assert "for 1 of 2 models. Further off: BM25 on check." in page and "0.5000 / 0.5100" in page


def test_published_rivals_stand_beside_ours_untested(tmp_path):
    published = {"Deep": 0.8, "Shallow": 0.6}
    rivals = [{"rival": name, "source": "A paper", "scores": {"recall": score}} for name, score in published.items()]
    page = told("across", plant(tmp_path, "check", {"ease": found(70), "bm25": found(50)}, reproduces=rivals))
    assert "Our best is EASE. Its Recall@10, 0.7000, is no higher than that of Deep." in page
    assert re.findall(r"(\w+) 0\.\d{4} (?:A paper|This)", page) == ["Deep", "EASE", "Shallow", "BM25"]
    assert "agree with published" not in page


def test_archived_studies_are_named_with_what_they_found(tmp_path):
    (tmp_path / "archive").mkdir()
    plant(tmp_path / "archive", "old", {"ease": found(40), "bm25": found(70)})
    page = told("across", plant(tmp_path, "new", {"ease": found(70), "bm25": found(40)}))
    assert "(`old`), 2 models: BM25 beats every other model" in page and page.count("BM25 beats") == 1


@pytest.mark.parametrize(
    ("later", "phrase", "survives"),
    [
        ({"sealed": True}, "too early to tell", False),
        ({"metric": "ndcg"}, "decided by Recall@10, and the later by NDCG@10", False),
        ({"focus": "ease"}, "differs in its number of pairs tested", True),
    ],
)
def test_a_win_survives_only_the_same_test_on_a_holdout(tmp_path, later, phrase, survives):
    ranks = {"ease": found(70), "bm25": found(40), "popularity": found(10)}
    plant(tmp_path, "first", ranks)
    page = told("across", plant(tmp_path, "then", ranks, repeats="first", **later))
    assert phrase in page and ("survived." in page) == survives
