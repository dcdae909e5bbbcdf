"""From a closed study to a paper's files, and to lists for every user."""

import csv
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from browsing import FIRST
from kit import QUICK, ROOT, cli, close, make_study, only_chapters, plays, write_rows
from planted import SIZES, Planted, Trial, found
from pypdf import PdfReader

import soundcheck
from soundcheck import Study, UserError, tables
from soundcheck.serve import everyone
from soundcheck.system import files


def pdf_pages(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_tables_hold_the_numbers_and_claims_of_the_site(published, tmp_path):
    soundcheck.export(published, tmp_path, studies=["lastfm-2k-searches", "demo"], cutoffs=[10, 20], figures=False)
    rows, tex = read_csv(tmp_path / "results.csv"), (tmp_path / "results.tex").read_text()
    assert sorted(re.findall(r"\b0\.\d{4}\b", tex)) == sorted(f"{float(row['score']):.4f}" for row in rows)
    figures, name = published / "_site" / FIRST / "figures", "lastfm-2k-searches"
    standing = {row["model"]: row for row in read_csv(figures / f"{name}-01-findings-chart-1.csv")}
    ours = [row for row in rows if row["data set"] == "Last.fm-2k"]
    assert len(ours) == 10 * 12
    for row in ours:
        shown = standing[row["model"]][f"score {row['metric'].lower()}"]
        assert float(row["score"]) == pytest.approx(float(shown), abs=5.1e-5)
    pairs = read_csv(figures / f"{name}-07-significance-chart-1.csv")
    real = {(row["first"], row["second"]) for row in pairs if row["verdict"] == "real"}
    assert real == {(row["model"], other) for row in ours for other in row["beats"].split("; ") if other}
    cited = set(re.findall(r"\[@(\w+)\]", (tmp_path / "methods.md").read_text()))
    assert len(cited) > 5 and cited == set(re.findall(r"@\w+\{(\w+)", (tmp_path / "methods.bib").read_text()))


def test_the_tables_of_a_study_in_the_first_format(tmp_path):
    soundcheck.export(ROOT / "archive", tmp_path, studies=["lastfm-2k"], cutoffs=[10, 20], figures=False)
    row = r"a & ALS & \textbf{0.2026} & \textbf{0.2046} & \textbf{0.2483}\textsuperscript{cdef}"
    assert row in (tmp_path / "results.tex").read_text()
    assert "regularization 55.9" in (tmp_path / "settings.tex").read_text()


@pytest.mark.slow
def test_figures_are_a_column_wide_and_nothing_private_is_written(built_once, tmp_path):
    root = built_once.parents[1]
    cli("export", root, "--to", tmp_path)
    charts = sum(map(len, json.loads((root / "_site/soundcheck.json").read_bytes())["pages"].values()))
    assert len(list(tmp_path.glob("figures/*.pdf"))) == len(list(tmp_path.glob("figures/*.svg"))) == charts
    assert all(' width="240" ' in path.read_text()[:300] for path in tmp_path.glob("figures/*.svg"))
    written = "".join(path.read_text() for path in tmp_path.rglob("*.*") if path.suffix != ".pdf")
    written += "".join(pdf_pages(tmp_path / "study.pdf"))
    assert str(root.parent) not in written and not [user for user, _, _ in plays() if user in written]


def test_a_pdfs_first_page_stands_alone(published, tmp_path):
    soundcheck.export(published, tmp_path, studies=["lastfm-2k-searches"])
    first, second, *rest = pdf_pages(tmp_path / "lastfm-2k-searches.pdf")
    scores = Study(published / "params/lastfm-2k-searches.yml").records.primary_scores("holdout")
    gain = scores["bpr"].mean() / scores["ease"].mean() - 1
    for phrase in (
        "Which of 10 recommenders",
        f"or {gain:.1%} (95% interval",
        "Popularity",
        f"{scores['popularity'].mean():.4f}",
        "This is a replic",
    ):
        assert phrase in first
    assert (
        second.startswith("Why it can be believed") and "Figure 4." in "".join(rest) and "References" in "".join(rest)
    )
    assert not re.search(r"&#|:::|\*\*|study\.say|Data \(CSV\)", "".join([first, second, *rest]))


def test_with_a_focus_the_first_page_is_about_that_model(tmp_path):
    trials = [Trial(f"{model}-only", found(users)) for model, users in (("ease", 80), ("bm25", 50), ("popularity", 10))]
    study = Planted(tmp_path, SIZES, focus="bm25").search(*trials).refit("search_test").diagnose().close()
    only_chapters(tmp_path, "findings"), soundcheck.export(tmp_path, tmp_path / "paper")
    first = pdf_pages(tmp_path / "paper" / f"{study.path.stem}.pdf")[0]
    for phrase in (
        "Is BM25 better than the other",
        "Popularity by 0.4000, or 400.0%",
        "BM25 by 0.3000, or 60.0%",
        "gap to BM25",
    ):
        assert phrase in first
    frame = tables.standing(Study(study.path).records, "holdout", 10).set_index("model")
    assert frame["low recall@10"].isna().to_dict() == {"EASE": False, "BM25": True, "Popularity": False}
    assert frame["low recall@10"]["EASE"] < 0.8 < frame["high recall@10"]["EASE"]


def test_a_sealed_study_says_so_and_only_our_own_files_are_replaced(searched, tmp_path):
    to = tmp_path / "paper"
    to.mkdir()
    (to / "methods.md").write_text("mine")
    with pytest.raises(UserError, match="not made by Soundcheck"):
        soundcheck.export(searched.parents[1], to, figures=False)
    (to / "methods.md").rename(to / "main.tex")
    for decimals in 4, 2:
        soundcheck.export(searched.parents[1], to, metrics=["recall"], decimals=decimals, figures=False)
    tex = (to / "results.tex").read_text()
    assert "search-test scores, which were used for selection" in tex and "textsuperscript" not in tex
    assert r"\{\{\textless{} meta title" in tex and r"\$a\$" in tex and (to / "main.tex").read_text() == "mine"
    (to / "results.tex").write_text("edited")
    with pytest.raises(UserError, match="changed after the last export"):
        soundcheck.export(searched.parents[1], to, figures=False)


@pytest.mark.skipif(not shutil.which("pdflatex") and not os.environ.get("CI"), reason="needs pdflatex")
def test_the_tables_of_every_built_in_model_and_of_an_awkward_title_compile_and_fit(published, closed_once, tmp_path):
    soundcheck.export(published, tmp_path / "all", studies=["demo", "lastfm-2k-searches"], figures=False)
    soundcheck.export(closed_once.parents[1], tmp_path / "awkward", cutoffs=[5, 10], figures=False)
    assert r"RP3$\beta$" in (tmp_path / "all/results.tex").read_text()
    body = r"\begin{document}x\input{all/results}\input{all/settings}\input{awkward/results}\input{awkward/settings}"
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs}"
    (tmp_path / "main.tex").write_text(preamble + body + r"\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "main.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Float too large" not in done.stdout, done.stdout


def test_the_methods_say_all_that_the_verdicts_rest_on(tmp_path):
    soundcheck.export(ROOT, tmp_path, studies=["lastfm-2k-searches"], figures=False)
    methods = (tmp_path / "methods.md").read_text()
    for phrase in [
        "at random (seed 2028)",
        "t-test",
        "9,000 resamples",
        "log(1 + its count) to the power",
        "BPR and Mult-VAE took steps",
        "average over the later epochs",
        "Mult-VAE has no hidden layer",
        "MRR is 1 /",
        "Recall and MAP are not capped",
    ]:
        assert phrase in methods


def test_an_interrupted_export_does_not_block_the_next(closed_once, tmp_path, monkeypatch):
    root, write = closed_once.parents[1], files.write

    def interrupted(path, content):
        if path == tmp_path / "results.md":
            raise KeyboardInterrupt
        write(path, content)

    soundcheck.export(root, tmp_path, figures=False)
    for decimals in 2, 3:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(files, "write", interrupted)
            soundcheck.export(root, tmp_path, decimals=decimals, figures=False)
    soundcheck.export(root, tmp_path, decimals=5, figures=False)
    assert re.search(r"0\.\d{5}", (tmp_path / "results.md").read_text())


@pytest.mark.parametrize("truth_file", ["truth.csv", "truth.parquet"])
def test_every_id_that_we_write_comes_back_the_same(tmp_path, truth_file):
    ids = ["-1006", "-1", "+44", "-x", "=1+1", "'=1+1", "''@a", "'Til", "007", "NA", 'a, "b"', "#1"]
    user, item = np.divmod(np.arange(len(ids) ** 2), len(ids))
    held = (user == item) & (user != 1)  # so the item -1 is in no one's truth
    truth = pd.DataFrame({"user": np.take(ids, user[held]), "item": np.take(ids, item[held])})
    truth.to_csv(tmp_path / "truth.csv", index=False), truth.to_parquet(tmp_path / "truth.parquet")
    for name in "lists.csv", "lists.parquet":
        everyone.write(tmp_path / name, [(user, item, item + 1, 1 / (item + 1))], ids, ids, "tag")
        result = soundcheck.compare(tmp_path / truth_file, {"run": tmp_path / name}, k=20)
        assert list(result.per_user["run"]["mrr"]) == [1 / (ids.index(id_) + 1) for id_ in result.user_ids]
    assert [row["item"] for row in read_csv(tmp_path / "lists.csv")[:5]] == ["-1006", "-1", "+44", "'-x", "'=1+1"]


def same_as_single_requests(system, lists, played):
    assert not set(zip(lists.user, lists.item, strict=True)) & played
    assert list(lists.user.unique()) == system.user_ids
    for user in system.user_ids[::40]:
        single, listed = system.recommend(user=user, k=5).items, lists[lists.user == user]
        assert list(listed["rank"]) == [1, 2, 3, 4, 5] and list(listed.item) == [item.id for item in single]
        assert np.allclose(listed.score, [item.score for item in single], atol=1e-5)


def test_every_finalist_lists_for_everyone(closed, tmp_path):
    study, played = Study(closed), {(user, item) for user, item, _ in plays()}
    for model in study.history.finalists:
        system = study.recommender(model)
        same_as_single_requests(system, system.recommend_all(5), played)
        answer = system.recommend("bjork", diversity=0.5)
        assert answer.source == model and len(answer.items) == 10 and "Björk" not in [item.id for item in answer.items]
    expected = study.recommender("als").recommend_all(5)
    cli("recommend", closed, "--model", "als", "-k", 5, "--all", "--out", tmp_path / "lists.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "lists.parquet"), expected)
    study.recommender().recommend_all(80, tmp_path / "lists.csv")
    assert "'=1+1" in {row["item"] for row in read_csv(tmp_path / "lists.csv")}
    with pytest.raises(UserError, match="TREC's format cannot hold"):
        study.recommender().recommend_all(5, tmp_path / "lists.trec")
    source = closed.parents[1] / "plays.csv"
    assert "source data" in cli("recommend", closed, "--all", "--out", source, ok=False).stderr


@pytest.mark.slow
def test_an_authors_model_is_served_and_a_study_needs_no_ease(tmp_path):
    rows = [(user, item.replace(" ", "_"), count) for user, item, count in plays()]
    path = make_study(
        tmp_path, {"popularity": QUICK["popularity"], "svd": {"class": "pure_svd.PureSVD", "factors": 4}}, rows
    )
    shutil.copy(ROOT / "examples/pure_svd.py", tmp_path)
    close(path)
    system = Study(path).recommender()
    assert system.name == "svd"
    system.recommend_all(5, tmp_path / "lists.trec")
    lists = pd.read_csv(tmp_path / "lists.trec", sep=" ", names=["user", "Q0", "item", "rank", "score", "tag"])
    user = system.user_ids[3]
    assert list(lists.item[lists.user == user]) == [item.id for item in system.recommend(user=user, k=5).items]


def test_init_adds_a_study_by_name(tmp_path):
    write_rows(tmp_path / "a.csv", [(*row, row[1].upper()) for row in plays()], ("user", "item", "plays", "shown"))
    cli("init", tmp_path, "--data", tmp_path / "a.csv")
    (tmp_path / "chapters/04-ranking.ipynb").unlink()
    cli("init", tmp_path, "--data", tmp_path / "a.csv", "--name", "second", "--name", "shown")
    second = Study(tmp_path / "params/second.yml").params
    assert (second.name, second.data.columns.name) == ("second", "shown")
    assert not (tmp_path / "chapters/04-ranking.ipynb").exists()
    mistyped = cli("init", tmp_path, "--data", tmp_path / "a.csv", "--name", "showm", ok=False).stderr
    assert "did you mean 'shown'" in mistyped and not (tmp_path / "params/showm.yml").exists()
    with pytest.raises(UserError, match="may hold only"):
        soundcheck.init(tmp_path, tmp_path / "a.csv", name="../up")
