"""The wait for a study with every default, from `init` to `unseal`, under this checkout or an earlier commit."""

import argparse
import os
import subprocess
from pathlib import Path

import yaml
from cases import GENERATED
from measuring import ROOT
from waits import clocked, generated

from soundcheck import Study
from soundcheck.config import params
from soundcheck.data.sources import locate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the report")
    parser.add_argument(
        "--data", default="lastfm-2k-searches", help="a study in params/, or `large` for generated data"
    )
    parser.add_argument("--commit", help="such as 7151334 (default: this checkout)")
    args = parser.parse_args()
    root = args.folder.absolute()
    path = root / "report" / "params" / "study.yml"
    root.mkdir()
    if args.commit:
        archive = subprocess.run(["git", "archive", args.commit], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x"], cwd=root, input=archive, check=True)
        os.environ["PYTHONPATH"] = os.pathsep.join([str(root), str(root / "lib")])

    if args.data == "large":
        clocked("init", root, "init", "report", "--data", generated(root, *GENERATED["large"]))
    else:
        source = ROOT / "params" / f"{args.data}.yml"
        clocked("init", root, "init", "report", "--data", locate(params.load(source).data, ROOT, download=True)[0])
        taken = {section: yaml.safe_load(source.read_text())[section] for section in ("data", "split")}
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | taken, sort_keys=False))
    clocked("run --no-site", root, "run", path, "--no-site")
    clocked("promote", root, "promote", path, "--best", "--reason", "A benchmark.")
    clocked("unseal", root, "unseal", path, "--yes")
    for model, scores in Study(path).records.primary_scores("search_test").items():
        print(f"{model:<12}{scores.mean():.4f} on search-test")


if __name__ == "__main__":
    main()
