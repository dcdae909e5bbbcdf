"""An author's model is scored as it was fitted, and from the code that was registered."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest
from kit import ROOT, cli, close, edit, make_study, only_chapters, page_text

from soundcheck import Study
from soundcheck.search import own

# Noisy co-occurrence counts. The subclasses differ only in where they keep their fit.
KEEPERS = """
import ctypes, pathlib, tempfile
import numpy as np

FIT = {}

class Twin:
    def fit(self, train):
        x = (train.toarray() > 0).astype(float)
        self.keep(x @ x.T @ x + 20 * np.random.rand(*x.shape))
    def keep(self, scores):
        self.scores = scores
    def kept(self):
        return self.scores
    def score(self, users):
        return self.kept()[users]

class Awkward(Twin):
    def keep(self, scores):
        FIT.setdefault("first", scores[:50])  # an earlier fit in this process would stay
        np.save(pathlib.Path(__file__).with_name("weights.npy"), scores[50:100])
        self.folder = tempfile.TemporaryDirectory()
        np.save(f"{self.folder.name}/rest.npy", scores[100:])
        self.pointer = ctypes.pointer(ctypes.c_int(1))
    def kept(self):
        saved = np.load(pathlib.Path(__file__).with_name("weights.npy")), np.load(f"{self.folder.name}/rest.npy")
        return np.vstack([FIT["first"], *saved]) * self.pointer[0]

class Fickle(Twin):
    def fit(self, train):
        here = pathlib.Path(__file__).parent
        with (here / "fits.txt").open("a") as file:
            file.write("x")
        if b'"event": "unseal"' in (here / "records/study/log.jsonl").read_bytes():
            raise RuntimeError("not today")
        super().fit(train)

class Edited(Twin):
    def fit(self, train):
        own = pathlib.Path(__file__)
        if own.with_name("edit now").exists():
            own.write_text(own.read_text().replace("self.keep(x @", "self.keep(-x @"))
        super().fit(train)
"""


def with_models(root, **classes):
    path = make_study(root, {name: {"class": kind} for name, kind in classes.items()} | {"popularity": {}})
    (root / "keepers.py").write_text(KEEPERS)
    return path


def holdout(path, model):
    return [run.sha256 for run in Study(path).records.runs(model, "holdout")]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    path = with_models(tmp_path_factory.mktemp("twins"), twin="keepers.Twin", awkward="keepers.Awkward")
    close(path)
    return path


@pytest.mark.xdist_group("twins")
def test_where_a_model_keeps_its_fit_changes_no_rank(twins):
    assert holdout(twins, "awkward") == holdout(twins, "twin") and len(set(holdout(twins, "twin"))) == 5


@pytest.mark.xdist_group("twins")
@pytest.mark.slow
def test_an_edit_made_during_the_unsealing_does_not_run(twins, tmp_path):
    path = with_models(tmp_path, edited="keepers.Edited")
    cli("run", path, "--no-site")
    (tmp_path / "edit now").touch()
    close(path)
    assert "self.keep(-x @ x.T" in (tmp_path / "keepers.py").read_text()
    assert holdout(path, "edited") == holdout(twins, "twin")


@pytest.mark.xdist_group("twins")
def test_after_closing_a_comment_passes_the_audit_and_a_change_does_not(twins, tmp_path):
    root = shutil.copytree(twins.parents[1], tmp_path / "report")
    (root / "keepers.py").write_text('"""Mine."""\n' + KEEPERS + "\n# A comment.\n")
    cli("audit", root / "params" / "study.yml")
    (root / "keepers.py").write_text(KEEPERS.replace("20 *", "10 *"))
    assert "the source of twin is not as it was registered" in cli("audit", root / "params/study.yml", ok=False).stdout


def test_an_ablation_keeps_its_fixed_setting(tmp_path):
    models = {name: {"class": "pure_svd.PureSVD", "factors": n} for name, n in (("full", 4), ("ablated", 1))}
    path = make_study(tmp_path, models)
    shutil.copy(ROOT / "examples" / "pure_svd.py", tmp_path)
    cli("run", path, "--no-site")
    history = Study(path).history
    assert {(t.model, t.settings["factors"]) for t in history.planned.values()} == {("full", 4), ("ablated", 1)}
    assert history.score(history.leaders["full"]) > 1.2 * history.score(history.leaders["ablated"])
    cli("audit", path)


@pytest.mark.slow
def test_a_finalist_that_fails_after_the_seal_is_tried_again_and_logged_and_the_study_closes(tmp_path):
    path = with_models(tmp_path, fickle="keepers.Fickle")
    edit(path, "search.models.ease", {"regularization": [10, 30]})
    assert "fickle failed on the holdout" in close(path).stdout
    assert len((tmp_path / "fits.txt").read_text()) == 1 + 5 + 5 + 2 * 5  # search, seeds, rehearsal, holdout twice
    assert json.loads(cli("status", path, "--json").stdout)["holdout"]["fickle"] is None
    assert list(Study(path).records.primary_scores("holdout")) == ["ease", "popularity"]
    only_chapters(tmp_path, "findings", "significance", "holdout", "served")
    cli("render", tmp_path)
    assert "fickle failed on the holdout" in page_text(tmp_path / "_site" / "index.html")
    cli("audit", path)


@pytest.mark.parametrize(
    ("statement", "helper"),
    [
        ("from parts import layer", "parts/layer.py"),
        ("def later():\n    import parts.deep.layer", "parts/deep/layer.py"),
        ("import importlib; importlib.import_module('lay' + 'er')", "layer.py"),
        ("import sys; sys.path.append(__file__.replace('keepers.py', 'vendor')); import layer", "vendor/layer.py"),
    ],
)
def test_an_edit_is_noticed_however_the_module_is_imported(tmp_path, statement, helper):
    path = with_models(tmp_path, twin="keepers.Twin")
    (tmp_path / "keepers.py").write_text(f"{KEEPERS}\n{statement}\n")
    (tmp_path / helper).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / helper).write_text("A = 1\n")
    cli("run", path, "--plan-only")
    assert Study(path).history.models["twin"].files == sorted(["keepers.py", helper])
    (tmp_path / helper).write_text("A = 2\n")
    assert "the source of twin" in cli("run", path, ok=False).stderr


def test_a_module_that_the_plan_could_not_see_does_not_run(tmp_path):
    path = with_models(tmp_path, twin="keepers.Twin")
    (tmp_path / "keepers.py").write_text(
        KEEPERS.replace("        x = (", "        __import__('hidden')\n        x = (")
    )
    (tmp_path / "hidden.py").touch()
    assert "hidden.py is not among the registered files" in cli("run", path, "--no-site").stderr


def test_a_compiled_class_can_be_a_model(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    (tmp_path / "fast.c").write_text("""
        #include <Python.h>
        static PyObject *fit(PyObject *self, PyObject *train) { Py_RETURN_NONE; }
        static PyObject *score(PyObject *self, PyObject *users) {
            return PyObject_CallMethod(PyImport_ImportModule("numpy"), "zeros", "((ni))", PyObject_Length(users), 81);
        }
        static PyMethodDef methods[] = {{"fit", fit, METH_O}, {"score", score, METH_O}, {NULL}};
        static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_new, PyType_GenericNew}, {0}};
        static PyType_Spec spec = {"fast.Fast", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast"};
        PyMODINIT_FUNC PyInit_fast(void) {
            PyObject *module = PyModule_Create(&definition);
            PyModule_AddObject(module, "Fast", PyType_FromSpec(&spec));
            return module;
        }
    """)
    flags = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    build = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", *flags, "fast.c", "-o", "fast.so"]
    subprocess.run(build, cwd=tmp_path, check=True)
    path = with_models(tmp_path, fast="fast.Fast")
    cli("run", path, "--no-site")
    history = Study(path).history
    assert history.models["fast"].files == ["fast.so"] and "fast" in history.finalists


def test_an_annotation_that_only_a_type_checker_can_read_does_no_harm():
    class Annotated:
        def __init__(self, factors: Unimported = 4): ...  # noqa: F821

    assert own.Constructor.of(Annotated).settings["factors"].default == 4


@pytest.mark.slow
def test_where_nothing_may_fork_each_fit_still_gets_a_process_of_its_own(tmp_path, monkeypatch):
    source = (
        ROOT / "examples/pure_svd.py"
    ).read_text() + "\nimport os\nprint(os.getpid(), os.getsid(0), file=open('pids', 'a'))"
    path = make_study(tmp_path, {"svd": {"class": "pure_svd.PureSVD", "factors": [2, 4]}})
    (tmp_path / "pure_svd.py").write_text(source), (tmp_path / "system").mkdir()
    (tmp_path / "system/sitecustomize.py").write_text("from soundcheck.system import machine\nmachine.FORKS = False")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'system'}:{ROOT}:{ROOT / 'lib'}")
    cli("run", path, "--no-site", cwd=tmp_path)
    history, pids = Study(path).history, [line.split() for line in (tmp_path / "pids").read_text().splitlines()]
    assert len({pid for pid, _ in pids}) == len(pids) > len(history.results) + len(history.refits)
    assert all(pid == session for pid, session in pids) and not history.failed_runs  # a fork would not lead its session
