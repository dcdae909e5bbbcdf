"""Small studies to test with, and ways to drive them as a user would."""

import contextlib
import csv
import html
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import nbformat
import numpy as np
import pytest
import yaml
from scipy import sparse

from soundcheck.audit.checks import audit
from soundcheck.config import params
from soundcheck.data.generated import generate
from soundcheck.models.base import TrainFacts
from soundcheck.record.history import History
from soundcheck.search import plan
from soundcheck.system import files

FILES = Path(__file__).parent / "files"
ROOT = Path(__file__).parents[1]
AWKWARD = [
    "N*E*R*D",
    "Curren$y",
    "Din [A] Tod",
    "Saori@destiny",
    "a|b",
    "{{< meta title >}}",
    "</script><b>x",
    "=1+1",
    "constructor",
    "Björk",
    "MØ",
    "Low",
    "LOW",
]
RARE = "Only Two Listeners"
MODELS = {
    "popularity": {},
    "als": {"factors": [4, 8], "regularization": 10, "iterations": 5},
    "bpr": {"factors": 8, "learning_rate": 0.05, "epochs": [10, 30]},
    "ease": {"regularization": 30, "popularity": [0, 0.2]},
}
QUICK = {"popularity": {}, "ease": MODELS["ease"]}


def plays(users=150):
    """Rows of (user, artist, plays). The awkward names go to the most played artists."""
    events = generate(users=users, items=80, pairs=15 * users, tastes=3, seed=1)
    names = list(events.item_names)
    for item, name in zip(np.argsort(-np.bincount(events.item), kind="stable"), AWKWARD, strict=False):
        names[item] = name
    rows = [
        (events.user_ids[u], names[i], int(n)) for u, i, n in zip(events.user, events.item, events.count, strict=True)
    ]
    return [*rows, (events.user_ids[0], RARE, 5), (events.user_ids[1], RARE, 5)]


def write_rows(path, rows, header=("user", "artist", "plays")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def make_study(root, models=MODELS, rows=None, name="study", **sections):
    (root / "params").mkdir(parents=True, exist_ok=True)
    write_rows(root / "plays.csv", plays() if rows is None else rows)
    content = {"name": name, "data": {"files": "plays.csv"}, "search": {"trials": 2, "models": models}, **sections}
    path = root / "params" / f"{name}.yml"
    path.write_text(yaml.safe_dump(content, sort_keys=False), encoding="utf-8")
    return path


def edit(path, key, value):
    content = section = yaml.safe_load(path.read_text(encoding="utf-8"))
    *parents, last = key.split(".")
    for parent in parents:
        section = section.setdefault(parent, {})
    section[last] = value
    path.write_text(yaml.safe_dump(content, sort_keys=False), encoding="utf-8")


def copied(path, folder):
    shutil.copytree(path.parents[1], folder)
    return folder / "params" / path.name


def command(*arguments):
    return [sys.executable, "-P", "-m", "soundcheck", *map(str, arguments)]


def cli(*arguments, ok=True, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def papermill(chapter, root, *arguments):
    """The exit status, and all that the executed notebook shows or that the command said."""
    out = root / "out.ipynb"
    (notebook,) = ROOT.glob(f"chapters/*{chapter}*.ipynb")
    done = subprocess.run(
        [sys.executable, "-m", "papermill", notebook, out, *arguments], cwd=root, capture_output=True, text=True
    )
    outputs = [output for cell in json.loads(out.read_bytes())["cells"] for output in cell.get("outputs", [])]
    return done.returncode, json.dumps(outputs) if done.returncode == 0 else done.stderr


def results(study):
    """Every stored result by its hash, free of times and of the order in which things finished."""
    return {entry.file: entry.sha256 for entry in study.history.entries if getattr(entry, "file", "")}


def snapshot(folder):
    return {path.relative_to(folder): files.sha256(path) for path in folder.rglob("*") if path.is_file()}


def random_matrix(users, items, density, seed=0):
    rng = np.random.default_rng(seed)
    return sparse.csr_matrix(((rng.random((users, items)) < density) * rng.integers(1, 9, (users, items))).astype("f"))


def git(root, *arguments, ok=True):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    done = subprocess.run(["git", *who, *arguments], cwd=root, capture_output=True, text=True)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done.stdout


def close(path):
    cli("run", path, "--no-site")
    cli("promote", path, "--best", "--reason", "They led.")
    return cli("unseal", path, "--yes")


def only_chapters(root, *patterns):
    """Give a report some of the stock chapters, so that its site builds quickly."""
    (root / "chapters").mkdir(exist_ok=True)
    for pattern in patterns:
        shutil.copy(next(ROOT.glob(f"chapters/*{pattern}*.ipynb")), root / "chapters")


def page_text(path):
    return html.unescape(path.read_text(encoding="utf-8"))


def add_chapter(root, name, heading, *code, **notes):
    """As docs/authoring.md has it: a stock chapter's first two cells, some Markdown, and code."""
    notebook = nbformat.read(ROOT / "chapters" / "02-harness.ipynb", 4)
    notebook.cells[2:] = [nbformat.v4.new_markdown_cell(heading), *map(nbformat.v4.new_code_cell, code)]
    notebook.metadata.soundcheck = notes
    (root / "chapters").mkdir(exist_ok=True)
    nbformat.write(notebook, root / "chapters" / name)


def told(chapter, path, **view):
    """What a stock chapter says about a study, as plain text. It runs in this process, which is quick."""
    from soundcheck import chapter as module
    from soundcheck.site import kernel

    (source,), said, namespace = ROOT.glob(f"chapters/*{chapter}*.ipynb"), [], {}
    first, *cells = (cell.source for cell in nbformat.read(source, 4).cells if cell.cell_type == "code")

    def display(data, **_):
        said.append(html.unescape(data.get("text/markdown") or data["text/plain"]))

    with (
        contextlib.chdir(path.parents[1]),
        patch.object(module, "display", display),
        patch.object(kernel, "bundle", lambda spec, notes: {}),
    ):
        exec(first, namespace)
        namespace |= {"name": namespace["name"] and path.stem, **view}
        for cell in cells:
            exec(cell, namespace)
    return " ".join(" ".join(said).replace("*", "").split())


def drawn(path, **facts):
    """The plan that a parameter file would register, for data with counts."""
    study = params.load(path)
    return plan.draw_up(
        study, plan.drafts(study), TrainFacts(users=800, items=600, counted=True, mean_log_count=2, **facts), History()
    )


def sizes(found):
    return [found[key] for key in ("users", "items", "pairs")]


def failures(path, **options):
    return {
        finding.check: finding.detail for finding in audit(params.load(path), **options) if finding.status == "FAIL"
    }


def rechain(path, change):
    """Rewrite the log with valid hashes, as a tool with a bug, or a careful forger, would."""
    folder = params.load(path).records
    lines, previous = change([json.loads(line) for line in (folder / "log.jsonl").read_bytes().splitlines()]), ""
    with (folder / "log.jsonl").open("w") as file:
        for number, fields in enumerate(lines, 1):
            fields = {key: value for key, value in fields.items() if key != "hash"} | {
                "line": number,
                "previous": previous,
            }
            previous = fields["hash"] = files.digest(fields)
            print(json.dumps(fields), file=file)
    (folder / "head.json").write_text(json.dumps(fields))


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def slow(*cases):
    """Cases of a parametrized test that only `./run test -m slow` runs."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]
