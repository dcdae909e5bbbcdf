"""The committed studies. They also hold every later version to opening record formats 1 and 2."""

import re

import pytest
from kit import ROOT, cli, told

from soundcheck import Study
from soundcheck.config import params
from soundcheck.models import MODELS
from soundcheck.record import siblings

NAMES = sorted(path.parent.name for path in ROOT.glob("records/*/log.jsonl") if path.parent.name != "demo")
CURRENT = ["lastfm-2k-again", "amazon-cds-again", "lastfm-2k-tags"]


@pytest.mark.parametrize("name", [*NAMES, "demo"])
def test_the_records_and_their_figures_pass_the_audit(published, name):
    said = cli("audit", published / "params" / f"{name}.yml").stdout
    assert "the stage is closed" in said and "skip" not in said
    assert sum(path.stat().st_size for path in (published / "records" / name).rglob("*")) < 12_000_000


def bar(page):
    return re.findall(r'"menu-text">([^<]+)<', page.partition('id="navbarCollapse"')[2].partition("</ul>")[0])


def test_the_site_opens_on_all_the_studies_and_a_first_study_is_a_click_from_its_repeat(published):
    front, again, first = (
        (published / "_site" / folder / "index.html").read_text(encoding="utf-8")
        for folder in ("", "studies/lastfm-2k-again", "studies/lastfm-2k")
    )
    assert "No model wins everywhere." in front and "Last.fm-2k, holdout" in again
    assert bar(front) == bar(first) == ["Across studies", "Last.fm-2k", "Amazon CDs", "Last.fm-2k tags", "Demo"]
    assert all(f'/studies/{name}/index.html"' in front for name in ("amazon-cds-again", "lastfm-2k-tags", "demo"))
    assert 'It repeats <a href="../../studies/lastfm-2k/index.html"' in again
    assert 'A later study repeats this one:</strong> <a href="../../studies/lastfm-2k-again/index.html"' in first
    assert all(
        "generated data" in page.read_text(encoding="utf-8") for page in published.glob("_site/studies/demo/*.html")
    )


def test_a_page_links_to_no_chapter_that_its_study_lacks(published):
    page = published / "_site" / "studies" / "lastfm-2k" / "index.html"
    text = page.read_text(encoding="utf-8")
    links = set(re.findall(r'<a href="([^"#]+\.html)', text))
    assert "../../studies/lastfm-2k/07-significance.html" in links and "You can check it." in text
    assert [link for link in links if not (page.parent / link).is_file()] == []


def test_the_readme_gives_the_recorded_scores():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    header, _, *rows = (
        line.strip("| ").split(" | ") for line in readme.split("| Holdout")[1].split("\n\n")[0].splitlines()
    )
    table = {title: {row[0].rstrip("†‡"): row[at].strip("*") for row in rows} for at, title in enumerate(header) if at}
    recorded = {}
    for study in (Study(ROOT / "params" / f"{name}.yml") for name in CURRENT):
        scores, models = study.records.primary_scores("holdout"), study.history.models
        recorded[study.params.title] = {models[model].label: f"{runs.mean():.4f}" for model, runs in scores.items()}
    assert table == recorded

    exact, sparse = (
        Study(ROOT / "params" / f"{name}.yml").records.finalist_scores("holdout", 20)
        for name in ("gowalla", "gowalla-again")
    )
    assert [round(exact[metric]["ease"].mean(), 4) for metric in ("recall", "ndcg")] == [0.1765, 0.1467]
    assert f"with {sparse['ndcg']['ease'].mean():.4f} for 0.1467" in readme


def test_the_new_studies_search_the_default_ranges_of_every_model():
    for name in *CURRENT, "lastfm-360k":
        search = params.load(ROOT / "params" / f"{name}.yml").search
        assert search.models == {model: {} for model in MODELS if not MODELS[model].ordered} and search.trials >= 20


def test_the_readme_sums_up_the_front_page():
    page = told("across", ROOT / "params" / "lastfm-2k.yml")
    assert re.findall(r"(\d+) of its (\d+) wins survived", page) == [("10", "13"), ("11", "13")]
    assert page.count("Now reversed: ALS over BPR.") == page.count("Now reversed") == 1
    assert "over GF-CF (still improving)" in page and "edge of a range held back BPR" in page
    assert "3 of 4 models. Further off: EASE, sparse" in page
    assert "26 wins, 21 survived" in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "same"), [("amazon-cds-again", ["amazon-cds"]), ("gowalla-again", ["gowalla"])])
def test_a_file_name_alone_does_not_make_two_data_sets_the_same(name, same):
    study = Study(ROOT / "params" / f"{name}.yml")
    assert siblings.opened(study.params, study.history.split) == same
