"""Building a site loses nothing of the author's, shows nothing stale, and works wherever the report lies."""

import json
import os
import shutil
import subprocess
import time
from html.parser import HTMLParser

import pandas as pd
import psutil
import pytest
from kit import (
    QUICK,
    ROOT,
    add_chapter,
    cli,
    close,
    command,
    copied,
    edit,
    git,
    make_study,
    only_chapters,
    page_text,
    plays,
    told,
    write_rows,
)

import soundcheck
from soundcheck import Study


def test_a_build_removes_only_what_an_earlier_one_wrote(closed, tmp_path):
    root, pages = closed.parents[1], tmp_path / "pages"
    mine = ["CNAME", ".git/HEAD", "figures/mine.png", "notes.html"]
    for name in mine:
        (pages / name).parent.mkdir(parents=True, exist_ok=True)
        (pages / name).write_text("mine")
    (root / "_site").symlink_to(pages)
    only_chapters(root, "findings", "harness")
    cli("render", root)
    assert list(pages.rglob("02-harness*"))
    (root / "chapters" / "02-harness.ipynb").unlink()
    cli("render", root)
    assert (root / "_site").is_symlink() and not list(pages.rglob("02-harness*"))
    assert [(pages / name).read_text() for name in mine] == ["mine"] * 4
    cli("audit", closed)


@pytest.mark.slow
def test_a_page_follows_the_modules_and_files_that_its_chapter_reads(closed):
    root = closed.parents[1]
    (root / "mine").mkdir(), (root / "mine" / "words.py").write_text("A = 'one'"), (root / "b.txt").write_text("red")
    add_chapter(root, "01-mine.ipynb", "# Mine", "from mine import words; print(words.A, open('b.txt').read())")
    cli("render", root)
    assert "Chapters" not in cli("render", root).stderr
    for name, content, shown in ("mine/words.py", "A = 'two'", "two red"), ("b.txt", "tan", "two tan"):
        (root / name).write_text(content)
        cli("render", root)
        assert shown in page_text(root / "_site" / "index.html")


@pytest.mark.slow
def test_corrected_names_reach_the_site_and_the_recommender(tmp_path):
    rows = plays()
    ids = {name: f"a{at}" for at, name in enumerate(dict.fromkeys(item for _, item, _ in rows))}
    path = make_study(tmp_path, QUICK, [(user, ids[item], count) for user, item, count in rows])
    edit(path, "data.names", "names.csv"), only_chapters(tmp_path, "serving")
    for spelling in "Bjrok", "Bjork":
        names = [(id_, spelling if name == "Björk" else name) for name, id_ in ids.items()]
        write_rows(tmp_path / "names.csv", names, ("id", "name"))
        if spelling == "Bjrok":
            close(path)
        cli("render", tmp_path)
        assert spelling in next(tmp_path.glob("_site/studies/study/figures/*recommender.js")).read_text()
        assert json.loads(cli("recommend", path, "--artist", spelling, "--json").stdout)["matched"]


@pytest.mark.slow
def test_a_closed_study_renders_from_its_records_after_its_data_has_grown(closed):
    root = closed.parents[1]
    shutil.rmtree(root / ".soundcheck"), write_rows(root / "plays.csv", plays(users=200))
    only_chapters(root, "serving")
    cli("render", root)
    assert "was missing or had changed" in page_text(root / "_site" / "index.html")


@pytest.mark.slow
def test_awkward_paths_a_foreign_kernel_and_quotes_in_alt_text(closed_once, tmp_path):
    root = copied(closed_once, tmp_path / "a [b] {c} *d" / "report").parents[1]
    temporary, kernel = tmp_path / ("[long]" * 25), tmp_path / "jupyter" / "kernels" / "python3"
    temporary.mkdir(), kernel.mkdir(parents=True)
    (kernel / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "x", "language": "python"}))
    alt = 'A 12" <record> & more'
    show = f"study.show(figures.histories(tables.histories(study.records), study.view), 'x', {alt!r}, part=None)"
    add_chapter(root, "01-mine.ipynb", "# Mine", show, "study.say('See [@steck2019].')")
    cli("render", root, env=os.environ | {"TMPDIR": str(temporary), "JUPYTER_PATH": str(tmp_path / "jupyter")})

    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.extend(v for k, v in attributes if k in ("alt", "data-alt"))
    parser.feed((root / "_site" / "index.html").read_text(encoding="utf-8"))
    assert [text for text in found if text] == [alt, alt]


@pytest.mark.slow
def test_the_closing_page_tells_studies_of_one_title_apart_and_words_a_withheld_claim(tmp_path):
    multvae = {"hidden": 0, "latent": 4, "batch": 50, "learning_rate": 0.03}
    strong, weak = {"regularization": [30, 60], "popularity": 0}, {"regularization": [30, 60], "popularity": 9}
    for name, ease, users in ("a", strong, 150), ("b", weak, 150), ("c", strong, 20):
        models = {"popularity": {}, "ease": ease} | ({"multvae": multvae | {"epochs": [2, 4]}} if name == "c" else {})
        path = make_study(tmp_path, models, name=name, title="Mine", data={"files": f"{name}.csv"})
        write_rows(tmp_path / f"{name}.csv", plays(users))
        Study(path).run()
    page = told("across", path)
    assert "[Mine (a)]" in page and "[Mine (b)]" in page and "For 1 pair, the winner depends on the data" in page
    assert "has no verdict against" in page and "no clear gap" not in page


@pytest.mark.parametrize("existing", [".gitignore", "data/.gitignore"])
def test_git_takes_no_history_that_we_saved(tmp_path, closed_once, existing):
    (tmp_path / "data").mkdir(), (tmp_path / "model").mkdir(), (tmp_path / ".gitignore").touch()
    (tmp_path / existing).write_text("*.log"), (tmp_path / "data" / "notes.txt").touch()
    Study(soundcheck.init(tmp_path, pd.DataFrame(plays(), columns=["user", "artist", "plays"]))).register()
    Study(closed_once).recommender().save(tmp_path / "model")
    git(tmp_path, "init", "-q"), git(tmp_path, "add", "-A")
    taken = git(tmp_path, "ls-files").split()
    assert "data/notes.txt" in taken and (tmp_path / existing).read_text().splitlines()[0] == "*.log"
    assert not [name for name in taken if name.endswith((".parquet", ".npz", "recommender.json", "labels.json"))]


def test_a_failed_init_can_be_corrected(tmp_path):
    frame = pd.DataFrame(plays(), columns=["user", "artist", "plays"])
    with pytest.raises(soundcheck.UserError, match="no column"):
        soundcheck.init(tmp_path, frame, columns={"user": "usr"})
    assert soundcheck.init(tmp_path, frame, columns={"user": "user"}).exists()


def test_init_adds_the_chapters_beside_an_authors_own(tmp_path):
    (tmp_path / "chapters").mkdir(), (tmp_path / "chapters" / "references.bib").write_text("% mine")
    write_rows(tmp_path / "plays.csv", plays())
    cli("init", tmp_path, "--data", tmp_path / "plays.csv")
    assert len(list(tmp_path.glob("chapters/*.ipynb"))) == len(list(ROOT.glob("chapters/*.ipynb")))
    assert (tmp_path / "chapters" / "references.bib").read_text() == "% mine"


def test_no_kernel_outlives_a_build_that_is_killed(built):
    add_chapter(built.parents[1], "00-slow.ipynb", "# Slow", "import time; open('begun', 'w').close(); time.sleep(60)")
    build = psutil.Popen(command("render", built.parents[1]), stderr=subprocess.DEVNULL)
    while not (built.parents[1] / "begun").exists():
        assert build.poll() is None
        time.sleep(0.1)
    kernels = build.children(recursive=True)
    build.kill(), build.wait()
    _, left = psutil.wait_procs(kernels, timeout=10)
    assert kernels and not [process for process in left if process.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.slow
def test_promote_renews_the_site_which_audits_alone_and_holds_no_local_path(tmp_path):
    root = tmp_path / "report"
    path = make_study(root, QUICK, publish_records=True)
    edit(path, "data.files", str((root / "plays.csv").rename(tmp_path / "plays.csv"))), only_chapters(root, "08-")
    cli("run", path), cli("promote", path, "--best", "--reason", "They led by far.")
    site = (root / "_site").rename(tmp_path / "elsewhere")
    assert "They led by far." in page_text(site / "index.html")
    assert not [file for file in site.rglob("*.*") if file.is_file() and bytes(tmp_path) in file.read_bytes()]
    assert "figures match" in cli("audit", site / "params" / "study.yml").stdout
    edit(site / "params" / "study.yml", "data.files", "other.csv")
    assert "is not what made the study's split" in cli("audit", site / "params" / "study.yml", ok=False).stdout
