"""An author's own data and model, from Python and from an installed wheel."""

import os
import shutil
import site
import subprocess
import sys
import venv

import pandas as pd
import pytest
from kit import QUICK, ROOT, cli, drawn, edit, make_study, plays, random_matrix, write_rows

import soundcheck
from soundcheck import Study, tables
from soundcheck.config import params

SVD = {"class": "pure_svd.PureSVD", "factors": {"low": 2, "high": 20}}


@pytest.mark.slow
def test_an_own_model_gets_the_same_treatment_and_its_source_is_part_of_the_plan(tmp_path):
    path = make_study(tmp_path, QUICK | {"svd": SVD})
    (tmp_path / "pure_svd.py").write_text(
        "import svd_part\n" + (ROOT / "examples" / "pure_svd.py").read_text(encoding="utf-8")
    )
    (tmp_path / "svd_part.py").write_text("A = 1\n")
    cli("run", path, "--no-site")
    study = Study(path)
    first = {name for name, trial in study.history.planned.items() if trial.model == "svd"}
    assert len(first) == 1 + 3 * 2 and len(study.records.runs("svd", "search_test")) == 3 * 2
    assert "svd" in list(tables.standing(study.records, "search_test", 10).model)

    (tmp_path / "svd_part.py").write_text("A = 2\n")
    assert "the source of svd" in cli("run", path, ok=False).stderr
    cli("run", path, "--no-site", "--amend", "Mended the model.")
    assert first.isdisjoint(study.history.planned) and len(study.history.results) == 4 + 2 * len(first)
    cli("promote", path, "--best", "--reason", "They led.")
    cli("unseal", path, "--yes")
    cli("audit", path, "--replay")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "there is no module pure_svd"),
        ("class PureSVD(", "cannot be imported"),
        ("class Other: pass", "has no attribute 'PureSVD'"),
        ("class PureSVD:\n def fit(self, x): pass", "needs the methods"),
        ("class PureSVD:\n fit = score = print", "does not fit PureSVD"),
    ],
)
def test_a_model_that_cannot_be_used_is_named(tmp_path, source, message):
    if source:
        (tmp_path / "pure_svd.py").write_text(source)
    assert message in cli("run", make_study(tmp_path, {"svd": SVD}), ok=False).stderr


@pytest.mark.parametrize(
    "data", [pd.DataFrame(plays(), columns=["user", "artist", "plays"]), random_matrix(60, 30, 0.3)]
)
def test_init_from_python(tmp_path, data):
    study = Study(soundcheck.init(tmp_path / "report", data))
    study.register()
    assert study.records.sizes.sum() == (len(data) if isinstance(data, pd.DataFrame) else data.nnz)
    with pytest.raises(soundcheck.UserError, match="already exists"):
        soundcheck.init(tmp_path / "report", data)


def test_init_suits_the_file(tmp_path):
    rows = [(user, item, f"2024-01-{at % 28 + 1:02} 10:00") for at, (user, item, _) in enumerate(plays())]
    write_rows(tmp_path / "my log: 1.csv", rows, ("User", "Artist", "Played at"))
    assert "Played at" in cli("init", "report", "--data", "my log: 1.csv", cwd=tmp_path).stdout
    study = params.load(tmp_path / "report" / "params" / "study.yml")
    assert (study.split.by, study.words.items, study.title) == ("timeline", "artists", "My log: 1")
    assert study.data.files == ("../my log: 1.csv",)
    assert len(drawn(study.root / "params" / f"{study.name}.yml", ordered=True, days=27).models) == 12
    assert 'name = \\"study\\"' in (study.root / "chapters" / "01-findings.ipynb").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_wheel_builds_a_site_outside_the_checkout(tmp_path):
    """The new environment borrows this one's dependencies, but not its link to the checkout."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    venv.create(tmp_path / "env")
    python, folder = tmp_path / "env" / "bin" / "python", tmp_path / "my café"
    (next(tmp_path.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])
    install = [
        python,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--ignore-installed",
        *tmp_path.glob("*.whl"),
    ]
    subprocess.run(install, check=True, cwd=tmp_path)
    folder.mkdir()
    write_rows(folder / "plays.csv", plays())

    def run(*arguments):
        done = subprocess.run(
            arguments, cwd=folder, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": ""}
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert str(ROOT) not in run(
        python, "-c", "import soundcheck, eval_core, make_split as m; print(soundcheck, eval_core, m)"
    )
    program = python.with_name("soundcheck")
    run(program, "init", ".", "--data", "plays.csv")
    shutil.copy(ROOT / "examples" / "pure_svd.py", folder)
    edit(folder / "params" / "study.yml", "search", {"trials": 2, "models": QUICK | {"constructor": SVD}})
    for chapter in folder.glob("chapters/*.ipynb"):
        if "findings" not in chapter.name:
            chapter.unlink()
    run(program, "run", "params/study.yml")
    assert "constructor" in (folder / "_site" / "index.html").read_text(encoding="utf-8")
    shipped = run(python, "-c", "from soundcheck.site.starter import STARTER; print(*STARTER.glob('params/**/*.yml'))")
    assert "params/demo.yml" in shipped and "decisions/demo.yml" in shipped
