"""What a user waits for, in a scratch copy of this report. `--scale` runs a whole study at two sizes instead."""

import argparse
import json
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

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
    "als": {"factors": [32, 64], "regularization": 30},
    "bpr": {"factors": 64, "learning_rate": 0.05, "epochs": [5, 10]},
    "bm25": {"neighbours": [50, 100], "counts": "log"},
    "multvae": {"hidden": 0, "latent": 64, "learning_rate": 0.003, "epochs": [1, 2]},
    "ease": {"regularization": 300, "popularity": [0, 0.2]},
}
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
    for name in "params", "chapters", "records":
        shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("demo"))
    study = "params/lastfm-2k.yml"
    plays = locate(load(root / study).data, root, download=True)[0]
    clocked("demo and the whole site, from nothing", root, "demo")
    clocked("the same again", root, "demo")
    clocked("--help", root, "--help", repeats=3)
    clocked("status", root, "status", study, repeats=3)
    clocked("inspect", root, "inspect", plays, repeats=3)
    clocked("recommend", root, "recommend", study, "--artist", "Radiohead", repeats=3)
    for name in "lastfm-2k", "amazon-cds":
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
    in_the_browser(root / "_site")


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


def at_scale(root: Path, times: int, models: list[str]) -> None:
    size = {"users": 39_499 * times, "items": 11_607, "pairs": 1_680_000 * times, "tastes": 20}
    (root / "params").mkdir(parents=True)
    spaces = {model: SMALL_PLAN[model] for model in models}
    study = {"name": "large", "data": {"generated": size}, "search": {"trials": 2, "models": spaces}}
    (root / "params" / "large.yml").write_text(yaml.safe_dump(study))
    print(f"{size['users']:,} users")
    path = "params/large.yml"
    clocked("run --no-site", root, "run", path, "--no-site")
    clocked("promote", root, "promote", path, "--best", "--reason", "A benchmark.")
    clocked("unseal", root, "unseal", path, "--yes")
    clocked("render", root, "render")
    clocked("audit", root, "audit", path)
    clocked("recommend", root, "recommend", path, "--user", "listener-000001", "--diversity", 0.3, repeats=3)
    print(
        f"the largest page: {max(page.stat().st_size for page in root.glob('_site/*.html')) / 1e3:.0f} kB", flush=True
    )


def whole_catalogue(root: Path, source: str) -> None:
    """From `init` to the site with every item kept, and two trials of each model."""
    root.mkdir()
    if source == "generated":
        events = generate(users=200_000, items=500_000, pairs=3_000_000, tastes=50, seed=0)
        source = str(root / "plays.parquet")
        pd.DataFrame({"user": events.user, "item": events.item, "plays": events.count}).to_parquet(source)
    clocked("init", root, "init", ".", "--data", Path(source).absolute())
    path = root / "params" / "study.yml"
    study = yaml.safe_load(path.read_text()) | {"search": {"trials": 2, "seeds": 5, "models": CATALOGUE_PLAN}}
    path.write_text(yaml.safe_dump(study))
    clocked("run --no-site", root, "run", path, "--no-site")
    clocked("promote", root, "promote", path, "--best", "--reason", "A benchmark.")
    clocked("unseal", root, "unseal", path, "--yes")
    clocked("render", root, "render")
    print("{:,} users and {:,} items".format(*Log(load(path).records).history.split.shape))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=int, nargs="*", metavar="TIMES", help="multiples of 39,499 users (default: 1 10)"
    )
    parser.add_argument("--models", nargs="+", choices=SMALL_PLAN, default=list(SMALL_PLAN), help="for --scale")
    parser.add_argument("--catalogue", metavar="FILE", help="a whole study of this file, or of `generated` data")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.catalogue:
            whole_catalogue(Path(scratch, "report"), args.catalogue)
            return
        if args.scale is None:
            everyday(Path(scratch))
        for times in [] if args.scale is None else args.scale or [1, 10]:
            at_scale(Path(scratch, str(times)), times, args.models)


if __name__ == "__main__":
    main()
