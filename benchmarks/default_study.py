"""The wait for a study with every default, from `init` to `unseal`, under this checkout or an earlier commit."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import yaml
from measuring import ROOT, timed

from soundcheck import Study
from soundcheck.config import params
from soundcheck.data.sources import locate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the report")
    parser.add_argument("--data", default="lastfm-2k-again", help="a study in params/, whose data is taken")
    parser.add_argument("--commit", help="such as 7151334 (default: this checkout)")
    args = parser.parse_args()
    report, environment = args.folder.absolute() / "report", dict(os.environ)
    args.folder.mkdir()
    if args.commit:
        archive = subprocess.run(["git", "archive", args.commit], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x"], cwd=args.folder, input=archive, check=True)
        environment["PYTHONPATH"] = os.pathsep.join([str(report.parent), str(report.parent / "lib")])

    def wait(*arguments: object) -> float:
        line = [sys.executable, "-P", "-m", "soundcheck", *map(str, arguments)]
        return timed(lambda: subprocess.run(line, env=environment, check=True, stdout=subprocess.DEVNULL))[0]

    source, path = ROOT / "params" / f"{args.data}.yml", report / "params" / "study.yml"
    seconds = {"init": wait("init", report, "--data", locate(params.load(source).data, ROOT, download=True)[0])}
    data = yaml.safe_load(source.read_text())["data"]  # with its filters
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"data": data}, sort_keys=False))
    seconds["run"] = wait("run", path, "--no-site")
    wait("promote", path, "--best", "--reason", "A benchmark.")
    seconds["unseal"] = wait("unseal", path, "--yes")
    print(*(f"{step} {took:.0f} s," for step, took in seconds.items()), f"{sum(seconds.values()):.0f} s in all")
    for model, scores in Study(path).records.primary_scores("search_test").items():
        print(f"{model:<12}{scores.mean():.4f} on search-test")


if __name__ == "__main__":
    main()
