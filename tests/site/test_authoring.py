"""What an author can do in a chapter of their own."""

import base64
import json
import re
import shutil

import nbformat
import pandas as pd
import pytest
from kit import (
    QUICK,
    ROOT,
    add_chapter,
    cli,
    copied,
    make_study,
    only_chapters,
    page_text,
    papermill,
    plays,
    write_rows,
)
from pypdf import PdfReader

from soundcheck import Study, UserError
from soundcheck.chapter import Chapter
from soundcheck.site import contents, privacy, starter

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><title>{}</title></svg>'
BY_COUNTRY = """
import altair as alt, pandas as pd
people = pd.read_csv("people.csv", dtype=str)
scores = study.per_user("holdout").merge(people, on="user")
chart = alt.Chart(scores).mark_bar().encode(x="mean(ndcg)", y="model", row="country", tooltip="user")
study.show(chart, "By country, after @steck2019.", "Bars.", part="holdout", label="fig-country")
"""


@pytest.fixture(scope="module")
def site(closed_once, tmp_path_factory):
    root = copied(closed_once, tmp_path_factory.mktemp("authoring") / "report").parents[1]
    write_rows(
        root / "people.csv", {(user, "NO" if user[-1] < "5" else "SE") for user, _, _ in plays()}, ("user", "country")
    )
    add_chapter(
        root,
        "01-mine.ipynb",
        "# Mine\n\nSee @fig-country, @fig-drawn, @fig-plan and @tbl-top.\n\n## Second\n\n"
        "![The plan](img/a%20b.svg){#fig-plan}",
        BY_COUNTRY,
        "#| label: fig-drawn\n#| fig-cap: Drawn, after @holm1979.\n#| echo: false\n"
        f"from IPython.display import SVG\nSVG({SVG.format('made in a cell')!r})  # quietly",
        "#| label: tbl-top\n#| tbl-cap: The first rows.\nscores.head()",
        "display(alt.Chart(scores).mark_point().encode(x='history'), scores.set_index('user').ndcg, scores.style)",
        "#| eval: false\nnever_run()",
        "#| echo: true\nsilent = 1",
        "#| include: false\nprint('left' + 'out')",
    )
    add_chapter(root, "02-next.ipynb", "# Next\n\n@fig-more\n\n![More](/logo.svg){#fig-more}")
    (root / "chapters" / "img").mkdir()
    (
        (root / "chapters" / "img" / "a b.svg").write_text(SVG.format("beside")),
        (root / "logo.svg").write_text(SVG.format("at the root")),
    )
    (root / "mine.css").write_text("h1 { color: teal }"), (root / "head.html").write_text('<meta name="mine">')
    options = "toc: true\n    css: mine.css\n    include-in-header: head.html"
    (root / "_quarto.yml").write_text((ROOT / "_quarto.yml").read_text().replace("toc: false", options))
    cli("render", root)
    return root / "_site"


@pytest.mark.xdist_group("authoring")
def test_references_are_numbered_on_from_the_stock_figures(site):
    prose = " ".join(re.sub("<[^>]*>", "", page_text(site / "index.html")).split())
    assert "See Figure 6, Figure 7, Figure 5 and Table 1." in prose
    assert "Figure 6: By country, after Steck (2019)." in prose and "Figure 7: Drawn, after Holm (1979)." in prose
    assert "Table 1: The first rows." in prose and "Figure\xa08: More" in page_text(site / "studies/study/02-next.html")


@pytest.mark.xdist_group("authoring")
def test_pictures_styles_and_options_reach_the_page(site):
    pages = "".join(path.read_text(encoding="utf-8") for path in site.rglob("*.html"))
    linked = "".join(
        (site / name.replace("%20", " ")).read_text()
        for name in re.findall(r'(?:src|href)="[./]*((?!site_libs)\w[^"]*\.(?:svg|css))"', pages)
    )
    assert all(text in linked for text in ("beside", "at the root", "made in a cell", "teal"))
    assert '<meta name="mine">' in pages and 'id="toc-second"' in pages
    code = " ".join(re.sub("<[^>]*>", "", block) for block in re.findall(r"(?s)<code.*?</code>", pages))
    assert "never_run" in code and "silent" in code and "quietly" not in code and "#|" not in code
    assert not any(b"leftout" in path.read_bytes() for path in site.rglob("*") if path.is_file())


@pytest.mark.xdist_group("authoring")
def test_no_id_reaches_the_site_though_the_chapter_showed_them(site):
    assert not [path for path in site.rglob("*") if path.is_file() and b"listener-0" in path.read_bytes()]
    shown = pd.read_csv(site / "studies/study/figures" / "study-01-mine-chart-1.csv")
    assert shown.user.nunique() == len(shown) / 4 > 100 and set(shown.country) == {"NO", "SE"}


@pytest.mark.xdist_group("authoring")
@pytest.mark.slow
def test_the_authors_figures_and_references_reach_the_pdf_and_no_id_does(site):
    cli("export", site.parent, "--to", site.parent / "paper")
    printed = " ".join(
        " ".join(page.extract_text() for page in PdfReader(site.parent / "paper/study.pdf").pages).split()
    )
    assert "See Figure 6, Figure 7, Figure 5 and Table 1." in printed and "Figure 8: More" in printed
    assert "listener-0" not in printed and "leftout" not in printed


def test_numbered_ids_are_hidden_and_numbered_groups_are_not(monkeypatch):
    monkeypatch.setattr(privacy, "handed_out", {str(n) for n in range(1, 100)})
    ids = range(50, 80)
    frame = pd.DataFrame({"user": map(str, ids), "userID": ids, "age": ["18", "25"] * 15, "history": range(1, 31)})
    hidden = privacy.anonymous(frame)
    assert list(hidden.user) == list(hidden.userID) == [f"#{n}" for n in range(1, 31)]
    assert hidden[["age", "history"]].equals(frame[["age", "history"]])


def test_ages_that_happen_to_be_ids_stay_and_renamed_ids_go(monkeypatch):
    monkeypatch.setattr(privacy, "handed_out", {str(n) for n in range(1, 500)})
    frame = pd.DataFrame({"user": map(str, range(1, 500)), "age": [str(18 + n % 50) for n in range(499)], "ndcg": 0.1})
    by_age = frame.groupby("age").agg(users=("ndcg", "size"))
    assert privacy.anonymous(frame).age.equals(frame.age) and privacy.anonymous(by_age).equals(by_age)
    for heading, rows in ("who", frame[::20]), ("listener_id", frame[:3]):
        shown = privacy.anonymous(rows.rename(columns={"user": heading}))
        assert shown[heading].str.startswith("#").all() and shown.age.equals(rows.age)


def test_a_few_ids_under_any_heading_are_known_by_their_scores(monkeypatch):
    monkeypatch.setattr(privacy, "handed_out", set()), monkeypatch.setattr(privacy, "scores", [])
    frame = pd.DataFrame({"user": map(str, range(1, 100)), "ndcg": [1 / n for n in range(1, 100)]})
    privacy.note(frame)
    top = frame.assign(who=frame.user.astype(int), age=18).drop(columns="user").nlargest(4, "ndcg")
    assert privacy.anonymous(top)[["who", "age"]].to_numpy().tolist() == [[f"#{n}", 18] for n in range(1, 5)]


def test_scores_per_user(closed):
    study = Study(closed)
    frame = study.per_user("holdout", k=100)
    played = pd.DataFrame(plays()).groupby(0).size()
    assert list(frame.history + frame.held_out) == list(played[frame.user])
    assert (frame.recall == 1).all()  # the catalogue is shorter than the cutoff
    logged = [run.scores["ndcg"] for run in study.history.runs("bpr", "holdout")]
    assert study.per_user().groupby("model").ndcg.mean()["BPR"] == pytest.approx(sum(logged) / 5)
    shutil.rmtree(closed.parents[1] / ".soundcheck"), (closed.parents[1] / "plays.csv").unlink()
    assert study.per_user("holdout", k=100).equals(frame.drop(columns="user"))


def test_a_sealed_study_has_no_scores_per_user_on_the_holdout(searched_once):
    with pytest.raises(UserError, match="no scores on holdout yet"):
        Study(searched_once).per_user("holdout")


def test_a_chapter_can_name_its_studies(closed):
    root = closed.parents[1]
    shutil.copytree(root / "records" / "study", root / "records" / "twin"), make_study(root, name="twin")
    only_chapters(root, "findings"), add_chapter(root, "20-mine.ipynb", "# Mine", studies=["twin"])
    paths = [page.path for page in contents.pages(root, contents.studies(root))]
    assert paths == ["index.html", "studies/twin/index.html", "studies/twin/20-mine.html"]
    add_chapter(root, "20-mine.ipynb", "# Mine", studies=["twon"])
    assert "is for the study 'twon'" in cli("render", root, ok=False).stderr


@pytest.mark.slow
def test_a_model_declares_its_label_colour_and_citation(tmp_path):
    declared = '    label, colour = "Pure SVD", "#123456"\n    citation = "@misc{mine, title={My Paper}, year=2020}"\n'
    source = (ROOT / "examples" / "pure_svd.py").read_text().replace("class PureSVD:\n", f"class PureSVD:\n{declared}")
    path = make_study(tmp_path, QUICK | {"svd": {"class": "pure_svd.PureSVD", "factors": [2, 4]}})
    (tmp_path / "pure_svd.py").write_text(source), only_chapters(tmp_path, "baselines")
    cli("run", path)
    assert Chapter(Study(path).params).view.colours["Pure SVD"] == "#123456"
    assert all(text in page_text(tmp_path / "_site" / "index.html") for text in ("Pure SVD", "#123456", "My Paper"))


def test_upgrade_leaves_an_edited_chapter_of_this_version_and_tells_of_edits_in_an_older_one(tmp_path):
    starter.furnish(tmp_path, "mine", chapters=True)
    path = tmp_path / "chapters" / "02-harness.ipynb"
    path.write_text(path.read_text().replace("Six metrics", "Six measures"))
    assert not starter.upgrade(tmp_path)[1]
    notebook = json.loads(path.read_bytes())
    notebook["metadata"]["soundcheck"] |= {"stock": "earlier", "studies": ["mine"]}
    path.unlink(), path.with_name("30-harness.ipynb").write_text(json.dumps(notebook))
    aside, edited = starter.upgrade(tmp_path)
    assert (
        edited == {path.with_name("30-harness.ipynb"): True}
        and "Six measures" in (aside / "30-harness.ipynb").read_text()
    )
    new = nbformat.read(path.with_name("30-harness.ipynb"), 4)
    assert new.metadata.soundcheck.studies == ["mine"] and 'name = "mine"' in new.cells[0].source


def test_upgrade_leaves_an_authors_chapter_that_has_a_stock_ones_name(tmp_path):
    add_chapter(tmp_path, "20-search.ipynb", "# My own search", label="My search")
    add_chapter(tmp_path, "21-holdout.ipynb", "# Begun from a copy", label="Mine", stock="earlier")
    add_chapter(tmp_path, "22-harness.ipynb", "# What does a score measure?", label="In my field")
    assert not starter.upgrade(tmp_path)[1]


def test_outside_a_build_a_chart_has_a_fixed_width_and_a_picture(searched):
    status, shown = papermill("findings", searched.parents[1], "-f", searched)
    (chart,) = (output["data"] for output in json.loads(shown) if "image/png" in output.get("data", {}))
    assert status == 0 and '"container"' not in shown and base64.b64decode(chart["image/png"])[1:4] == b"PNG"
