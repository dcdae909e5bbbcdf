import functools
import json
import os
import re
import shlex
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from kit import FILES, ROOT, cli, copied, make_study

from soundcheck import Study
from soundcheck.cli import parser
from soundcheck.system.errors import UserError

CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def pytest_configure(config):
    """Each of pytest's processes keeps to one core, or the tiny studies would spend their time starting workers."""
    if CORES and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
        os.sched_setaffinity(0, {CORES[int(worker.removeprefix("gw")) % len(CORES)]})


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests of a site on one worker, so that it is built once."""
    for item in items:
        for site in "published", "built_once":
            if site in item.fixturenames:
                item.add_marker(pytest.mark.xdist_group(site))
                break


@pytest.fixture(scope="session")
def searched_once(tmp_path_factory):
    title = "{{< meta title >}} </title></script><b>x *y* @z $a$"
    words = {"user": "listener", "users": "listeners", "item": "artist", "items": "artists"}
    params = make_study(tmp_path_factory.mktemp("searched"), title=title, words=words)
    Study(params, workers=2).run()
    return params


@pytest.fixture(scope="session")
def closed_once(searched_once, tmp_path_factory):
    params = copied(searched_once, tmp_path_factory.mktemp("closed") / "report")
    Study(params).promote(best=True, reason="<b>Leaders</b> {{< meta title >}} [@nobody]")
    Study(params).unseal()
    return params


@pytest.fixture(scope="session")
def built_once(closed_once, tmp_path_factory):
    params = copied(closed_once, tmp_path_factory.mktemp("built") / "report")
    cli("render", params.parents[1])
    return params


@pytest.fixture
def searched(searched_once, tmp_path):
    return copied(searched_once, tmp_path / "report")


@pytest.fixture
def closed(closed_once, tmp_path):
    return copied(closed_once, tmp_path / "report")


@pytest.fixture
def built(built_once, tmp_path):
    return copied(built_once, tmp_path / "report")


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """The site that `./run` builds in a clean clone with no data: the committed studies and a fresh demo.

    To save time, only lastfm-2k-searches and the demo get every chapter.
    """
    root = tmp_path_factory.mktemp("published")
    shutil.copytree(ROOT / "params", root / "params")
    shutil.copytree(ROOT / "records", root / "records", ignore=shutil.ignore_patterns("demo"))
    (root / "archive").symlink_to(ROOT / "archive")
    for path in shutil.copytree(ROOT / "chapters", root / "chapters").glob("*.ipynb"):
        if not path.name.startswith("01"):
            others = ["lastfm-tags-searches"] if path.name.startswith("03") else []
            notebook = json.loads(path.read_bytes())
            notebook["metadata"]["soundcheck"]["studies"] = ["lastfm-2k-searches", "demo", *others]
            path.write_text(json.dumps(notebook))
    cli("demo", cwd=root, env=os.environ | {"SOUNDCHECK_DATA": str(root / "no-data")})
    return root


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None
    )
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def server(published):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=published)) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}/_site/"
        running.shutdown()


@pytest.fixture
def call(capsys, monkeypatch):
    monkeypatch.chdir(FILES)

    def call(command, *arguments):
        args = parser().parse_args([command, *map(str, arguments)])
        args.command(args)
        return capsys.readouterr().out

    return call


@pytest.fixture
def follow(call):
    def follow(command, *arguments, choose=0):
        """Takes one answer to each question until there is none. Returns the result, and the flags that it took."""
        taken = []
        for _ in range(3):
            try:
                return json.loads(call(command, *arguments, *taken, "--json")), " ".join(taken)
            except UserError as error:
                questions = [re.findall(r"^  (--.*?) +#", part, re.M) for part in str(error).split("\n\n")]
                assert any(questions) and "First values" in str(error), error
                taken += [flag for answers in questions if answers for flag in shlex.split(answers[choose])]
        raise AssertionError(f"still asking after {taken}")

    return follow


@pytest.fixture
def write(tmp_path):
    def write(content, name="file.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return write
