"""Does a model beat itself, and do real wins survive? Whole studies that differ only in `search.seed`.

python benchmarks/searches.py FOLDER --data lastfm-2k-searches --seeds 1 2 3 4 --models als itemknn userknn rp3beta ease

It takes a published study's data, splits it afresh, and compares on search-test and on that split's own holdout.
Finished studies are kept in FOLDER.
"""

import argparse
import itertools
import time
from pathlib import Path

import yaml

from soundcheck import Study, stats, tables
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.ranks import Records
from soundcheck.text import claims

ROOT = Path(__file__).parents[1]
SPLIT_SEED = 404  # no study and no default was made on it
TRIALS = 20


def studied(folder: Path, data: str, models: list[str], seed: int) -> Records:
    path = folder / f"{data}-{len(models)}-models-seed-{seed}" / "params" / "study.yml"
    path.parent.mkdir(parents=True, exist_ok=True)
    source = yaml.safe_load((ROOT / "params" / f"{data}.yml").read_bytes())["data"]
    search = {"trials": TRIALS, "seed": seed, "models": {model: {} for model in models}}
    path.write_text(yaml.safe_dump({"name": "study", "data": source, "split": {"seed": SPLIT_SEED}, "search": search}))
    study, start = Study(path), time.perf_counter()
    if not study.history.closed:
        study.run()
        study.promote(best=True, reason="A benchmark.")
        study.unseal()
        print(f"Seed {seed} took {time.perf_counter() - start:.0f} s.", flush=True)
    return study.records


def against_itself(studies: list[Records], model: str, part: str) -> tuple[int, int, int, int]:
    """Wins and pairs among the studies, uncorrected; and the same among their single searches."""
    runs = [records.primary_scores(part)[model] for records in studies]
    whole = [stats.compare({"a": a, "b": b})[0].real for a, b in itertools.combinations(runs, 2)]
    single = [
        stats.compare({"a": one, "b": other})[0].real
        for a, b in itertools.combinations(runs, 2)
        for one, other in zip(a, b, strict=True)
    ]
    return sum(whole), len(whole), sum(single), len(single)


def power(studies: list[Records], part: str) -> str:
    """Of the wins that every single search finds, those that each whole study finds too."""
    alone = [wins for records in studies for _, wins in tables.single_searches(records, part).groupby("search")]
    always = set.intersection(*(set(zip(wins["first"], wins["second"], strict=True)) for wins in alone))
    whole = [{(c.first, c.second) for c in claims.labelled(records, part) if c.real} for records in studies]
    return (
        f"{len(always)} wins are found by all {len(alone)} single searches; the studies keep "
        f"{[len(always & w) for w in whole]}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", required=True, help="the name of a study in params/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4])
    parser.add_argument("--models", nargs="+", default=["als", "itemknn", "userknn", "rp3beta", "ease"])
    args = parser.parse_args()
    studies = [studied(args.folder, args.data, args.models, seed) for seed in args.seeds]
    for part in SEARCH_TEST, HOLDOUT:
        print(f"{part}: {power(studies, part)}")
        for model in args.models if len(studies) > 1 else []:
            line = "  {} beats itself in {} of {} pairs of studies, and in {} of {} pairs of single searches"
            print(line.format(model, *against_itself(studies, model, part)))


if __name__ == "__main__":
    main()
