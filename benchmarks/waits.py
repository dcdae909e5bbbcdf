"""What a user waits for, in a scratch copy of this report. The options run whole studies instead."""

import argparse
import json
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import yaml
from measuring import timed

from soundcheck.config.params import load
from soundcheck.data.generated import generate
from soundcheck.data.sources import locate
from soundcheck.record.log import Log

ROOT = Path(__file__).parents[1]
SMALL_PLAN = {
    "popularity": {},
    **{model: {"neighbours": [50, 100]} for model in ("itemknn", "userknn", "bm25", "rp3beta")},
    "gfcf": {"rank": [16, 32]},
    "als": {"factors": [32, 64], "regularization": 30, "solver": "whitened"},
    "bpr": {"factors": 64, "learning_rate": 0.03, "epochs": [5, 10], "negatives": 512},
    "multvae": {"hidden": 0, "latent": 64, "batch": 128, "epochs": [5, 10], "negatives": 1024},
    "ease": {"regularization": 300, "popularity": [0, 0.2]},
}
PROTOCOLS = "random", "time", "timeline", "last", "users"
CATALOGUE_PLAN = {
    "popularity": {},
    **{model: {"neighbours": [50, 100]} for model in ("itemknn", "userknn", "rp3beta")},
    "als": {"factors": 16, "iterations": 5, "regularization": [10, 30], "solver": "whitened"},
    "ease": {"regularization": [30, 100], "neighbours": 100},
}


def clocked(label: str, root: Path, *arguments: object, module: str = "soundcheck", repeats: int = 1) -> None:
    """Print a command's best time, and the peak memory of all its processes together."""
    line, peak = [sys.executable, "-m", module, *map(str, arguments)], 0

    def once() -> None:
        nonlocal peak
        with tempfile.TemporaryFile() as said:
            process = psutil.Popen(line, cwd=root, stdout=said, stderr=said)
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
                with suppress(psutil.TimeoutExpired):
                    process.wait(0.2)
            if process.returncode:
                said.seek(0)
                sys.exit(said.read().decode())

    print(f"{label:<46}{timed(once, repeats)[0]:8.2f} s{peak / 2**30:7.2f} GiB", flush=True)


def everyday(root: Path) -> None:
    for name in "params", "chapters", "records", "archive":
        shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("demo"))
    study = "params/lastfm-2k-searches.yml"
    plays = locate(load(root / study).data, root, download=True)[0]
    clocked("demo and the whole site, from nothing", root, "demo")
    clocked("the same again", root, "demo")
    clocked("--help", root, "--help", repeats=3)
    clocked("status", root, "status", study, repeats=3)
    clocked("inspect", root, "inspect", plays, repeats=3)
    clocked("recommend", root, "recommend", study, "--artist", "Radiohead", repeats=3)
    for name in "lastfm-2k-searches", "amazon-cds-searches":
        clocked(f"audit {name}", root, "audit", f"params/{name}.yml")
    clocked(
        "the search chapter under papermill",
        root,
        "chapters/06-search.ipynb",
        "out.ipynb",
        "-f",
        study,
        module="papermill",
    )
    chapter = root / "chapters" / "06-search.ipynb"
    chapter.write_text(json.dumps(json.loads(chapter.read_bytes())))
    clocked("render, after editing the search chapter", root, "render")
    in_the_browser(root / "_site" / "studies" / "lastfm-2k-searches")


def in_the_browser(site: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name in "index.html", "index.html", "06-search.html":  # the first visit also starts the browser
            page.goto((site / name).as_uri())
            page.wait_for_function(
                "[...document.querySelectorAll('.chart')].every(c => c.getAttribute('role') == 'group')"
            )
            drawn, paint = page.evaluate(
                "[performance.now(), performance.getEntriesByName('first-contentful-paint')[0].startTime]"
            )
            print(f"{name}: first paint at {paint:.0f} ms, every chart drawn at {drawn:.0f} ms")
        page.goto((site / "10-serving.html").as_uri())
        page.wait_for_selector("#recommender ol li")
        slowest = page.evaluate("""() => Math.max(...Array.from({length: 21}, (_, step) => {
            const slider = document.querySelector('#recommender [type=range]'), start = performance.now();
            slider.value = step / 20, slider.oninput(), document.body.offsetHeight;
            return performance.now() - start;
        }))""")
    (weights,) = site.glob("figures/*-recommender.js")
    print(f"the recommender: {weights.stat().st_size / 1e6:.1f} MB of weights, slowest update {slowest:.0f} ms")


def whole_study(root: Path, data: Path, models: dict[str, Any], split: str = "random") -> None:
    """Every command from `inspect` on, with two trials of each model."""
    root.mkdir()
    path = root / "params" / "study.yml"
    clocked("inspect", root, "inspect", data)
    clocked("init", root, "init", ".", "--data", data, "--split", split)
    study = yaml.safe_load(path.read_text()) | {"search": {"trials": 2, "models": models}}
    path.write_text(yaml.safe_dump(study))
    clocked("run --no-site", root, "run", path, "--no-site")
    clocked("try", root, "try", path, "popularity")
    clocked("status", root, "status", path)
    clocked("promote", root, "promote", path, "--best", "--no-site", "--reason", "A benchmark.")
    clocked("unseal", root, "unseal", path, "--yes")
    clocked("render", root, "render")
    clocked("audit", root, "audit", path)
    clocked("export", root, "export", "--to", "paper")
    clocked("recommend --all", root, "recommend", path, "--all", "--out", "lists.parquet")
    outside = path.with_stem("outside")  # any lists will do for a timing
    models = {"popularity": {}, "theirs": {"lists": dict.fromkeys(("search_test", "holdout"), "lists.parquet")}}
    outside.write_text(yaml.safe_dump(study | {"name": "outside", "search": {"trials": 1, "models": models}}))
    if split != "users":
        clocked("split", root, "split", outside, "--to", "handout")
        clocked("run --no-site, with lists from outside", root, "run", outside, "--no-site")
    largest = max(page.stat().st_size for page in root.glob("_site/**/*.html"))
    shape = Log(load(path).records).history.split.shape
    print(f"{shape[0]:,} users and {shape[1]:,} items; the largest page is {largest / 1e3:.0f} kB\n", flush=True)


def generated(folder: Path, users: int, items: int, pairs: int, dated: bool = False) -> Path:
    events, path = generate(users=users, items=items, pairs=pairs, tastes=20, seed=0), folder / f"{users}.parquet"
    frame = pd.DataFrame({"user": events.user, "item": events.item, "plays": events.count})
    if dated:
        frame["timestamp"] = np.random.default_rng(0).integers(1_500_000_000, 1_600_000_000, len(frame))
    frame.to_parquet(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, nargs="+", metavar="TIMES", help="whole studies of this × 39,499 users")
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, help="a whole study of 2,000 users under each")
    parser.add_argument("--models", nargs="+", choices=SMALL_PLAN, default=list(SMALL_PLAN), help="for those two")
    parser.add_argument("--catalogue", metavar="FILE", help="a whole study of this file, or of `generated` data")
    args = parser.parse_args()
    models = {model: SMALL_PLAN[model] for model in args.models}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for times in args.scale or []:
            data = generated(scratch, round(39_499 * times), 11_607, round(1_680_000 * times))
            whole_study(scratch / str(times), data, models)
        for split in args.protocols or []:
            print(f"By {split}")
            whole_study(scratch / split, generated(scratch, 2000, 3000, 80_000, dated=True), models, split)
        if args.catalogue == "generated":
            whole_study(scratch / "report", generated(scratch, 200_000, 500_000, 3_000_000), CATALOGUE_PLAN)
        elif args.catalogue:
            whole_study(scratch / "report", Path(args.catalogue).absolute(), CATALOGUE_PLAN)
        elif not (args.scale or args.protocols):
            everyday(scratch)


if __name__ == "__main__":
    main()
