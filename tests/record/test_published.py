"""The committed studies. They also hold every later version to opening record formats 1 to 3."""

import re

import pytest
from kit import ROOT, cli, told

from soundcheck import Study
from soundcheck.models import MODELS
from soundcheck.record import siblings

CURRENT = ["lastfm-360k-subset", "lastfm-2k-searches", "amazon-cds-searches", "lastfm-tags-searches"]


def names(root):
    return sorted(path.parent.name for path in root.glob("records/*/log.jsonl") if path.parent.name != "demo")


@pytest.mark.parametrize("name", [*names(ROOT), "demo"])
def test_the_records_and_their_figures_pass_the_audit(published, name):
    said = cli("audit", published / "params" / f"{name}.yml").stdout
    assert "the stage is closed" in said and "skip" not in said
    assert sum(path.stat().st_size for path in (published / "records" / name).rglob("*")) < 20_000_000


@pytest.mark.parametrize("name", names(ROOT / "archive"))
def test_the_archived_records_pass_the_audit(name):
    assert "the stage is closed" in cli("audit", ROOT / "archive" / "params" / f"{name}.yml").stdout


def test_the_site_opens_on_all_the_studies_and_names_the_archived_ones_once(published):
    pages = {path: path.read_text(encoding="utf-8") for path in (published / "_site").rglob("*.html")}
    front = pages[published / "_site" / "index.html"]
    bar = re.findall(r'"menu-text">([^<]+)<', front.partition('id="navbarCollapse"')[2].partition("</ul>")[0])
    assert bar == ["Across studies", "Last.fm-360K subset", "Last.fm-2k", "Amazon CDs", "Last.fm-2k tags", "Demo"]
    assert "No model wins everywhere" in front and len(names(ROOT / "archive")) == 5
    assert all(f"<code>{name}</code>" in front for name in names(ROOT / "archive"))
    assert sum(page.count("lastfm-2k-again") for page in pages.values()) == 1
    assert all("generated data" in page for path, page in pages.items() if path.parent.name == "demo")


def test_a_page_links_to_no_chapter_that_its_study_lacks(published):
    page = published / "_site" / "studies" / "lastfm-tags-searches" / "index.html"
    text = page.read_text(encoding="utf-8")
    links = set(re.findall(r'<a href="([^"#]+\.html)', text))
    assert "../../studies/lastfm-tags-searches/03-split.html" in links and "You can check it." in text
    assert [link for link in links if not (page.parent / link).is_file()] == []


def test_the_readme_gives_the_recorded_scores():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    header, _, *rows = (
        line.strip("| ").split(" | ") for line in readme.split("| Holdout")[1].split("\n\n")[0].splitlines()
    )
    table = {
        title: {row[0].rstrip("†"): row[at].strip("*") for row in rows if row[at] != "–"}
        for at, title in enumerate(header)
        if at
    }
    recorded = {}
    for study in (Study(ROOT / "params" / f"{name}.yml") for name in CURRENT):
        scores, models = study.records.primary_scores("holdout"), study.history.models
        recorded[study.params.title] = {models[model].label: f"{runs.mean():.4f}" for model, runs in scores.items()}
    assert table == recorded

    beauty = Study(ROOT / "params" / "beauty.yml").records.primary_scores("holdout")["rules"].mean()
    assert f"{beauty:.4f}" in readme
    exact = Study(ROOT / "params" / "gowalla.yml").records.finalist_scores("holdout", 20)
    assert [round(exact[metric]["ease"].mean(), 4) for metric in ("recall", "ndcg")] == [0.1765, 0.1467]


def test_the_studies_search_the_default_ranges_of_every_model_three_times():
    for name in CURRENT:
        study = Study(ROOT / "params" / f"{name}.yml")
        search, dated = study.params.search, study.params.split.by == "timeline"
        assert search.models == {model: {} for model in MODELS if dated or not MODELS[model].ordered}
        assert (study.history.plan.searches, search.trials) == (3, 20)


def test_a_first_page_says_when_the_simulated_test_was_too_lenient():
    for name, lenient in ("lastfm-2k-searches", True), ("lastfm-tags-searches", False):
        path = ROOT / "params" / f"{name}.yml"
        assert (Study(path).history.diagnosis.calibration["seeded"]["soundcheck"] > 0.07) == lenient
        assert ("A narrow win may be false" in told("findings", path)) == lenient


def test_the_archives_front_page_says_which_wins_survived():
    page = told("across", ROOT / "archive" / "params" / "lastfm-2k.yml")
    assert re.findall(r"(\d+) of its (\d+) wins survived", page) == [("10", "13"), ("11", "13")]
    assert page.count("Now reversed: ALS over BPR.") == page.count("Now reversed") == 1


def test_a_file_name_alone_does_not_make_two_data_sets_the_same():
    study = Study(ROOT / "params" / "gowalla-again.yml")  # Amazon CDs has a train.txt too
    assert siblings.opened(study.params, study.history.split) == ["gowalla"]
