"""Soundcheck against its peers, in turn, on the same data and threads. A ratio above 1 means that we are faster.

The peers are installed into an environment of their own, under the user's cache. Every measurement is a new process.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cases
import platformdirs

from soundcheck.models import MODELS
from soundcheck.system import files, grids, machine
from soundcheck.system.errors import DataMissing

HERE = Path(__file__).parent
WHERE_THEY_INSTALL = ["sansa==1.1.0", "scikit-sparse<0.5"]  # they need SuiteSparse
SHAPES = ("lastfm-2k", "amazon-cds", "gowalla", "large", "tall")
TUNED = ("als", "itemknn", "userknn", "rp3beta", "ease")
NEIGHBOURHOODS = {"itemknn": "similaripy", "userknn": "similaripy", "rp3beta": "similaripy", "bm25": "implicit"}
AS_GOOD = 0.99  # of the peer's score, without which no speed counts
Row = dict[str, Any]


class Race(NamedTuple):
    work: str
    ours: str  # a work of ours.py, and its arguments
    peer: str
    theirs: str  # the same of theirs.py
    data: tuple[str, ...]
    target: float
    as_good: bool = False  # whether the target also asks for AS_GOOD
    threads: int = machine.cores()


REAL, GOWALLA, LARGE, BOTH = ("lastfm-2k", "amazon-cds"), ("gowalla",), ("large",), ("large", "tall")
RACES = [
    *(
        Race(f"Tuning {MODELS[name].label}", f"tuned {name}", "irspack", f"irspack_tuned {name}", REAL, 2, True)
        for name in TUNED
    ),
    # The search gives these trials, and BPR's, one thread and runs one per core.
    *(
        Race(f"Fit and rank, {MODELS[name].label}", f"neighbours {name}", peer, f"{peer} {name}", GOWALLA, 2, False, 1)
        for name, peer in NEIGHBOURHOODS.items()
    ),
    Race("Sparse EASE, fit", "gowalla_ease sparse", "SANSA", "sansa_fit", GOWALLA, 2, True),
    Race("Exact EASE, fit and rank", "ease_trial", "irspack, and the faster ranking", "ease_stages", LARGE, 1.5),
    Race("Ranking, EASE", "rank_ease", "irspack or SciPy (our code)", "ease_rank", BOTH, 2),
    Race("Ranking, 128 factors", "rank_factors", "implicit", "implicit_rank", BOTH, 1.5),
    Race("Every list, EASE", "lists_ease", "irspack", "irspack_lists", LARGE, 2),
    Race("Every list, 128 factors", "lists_factors", "implicit", "implicit_lists", LARGE, 2),
    Race("BPR epoch", "bpr_epoch", "implicit", "implicit_bpr", LARGE, 1, threads=1),
    Race("compare from files", "compare_files", "pytrec_eval and SciPy", "trec_compare", LARGE, 3),
    Race("One request", "request", "irspack", "irspack_request", LARGE, 2),
]


@functools.cache
def peers_python() -> str:
    requirements = HERE / "peers-requirements.txt"
    folder = platformdirs.user_cache_path("soundcheck") / f"peers-{files.sha256(requirements)[:8]}"
    python = str(folder / "bin" / "python")
    if not (folder / "installed").exists():
        print(f"Installing the peers into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True)
        install = [python, "-m", "pip", "install", "-qq", "-r", str(requirements)]
        subprocess.run(install, check=True)
        subprocess.run([*install, *WHERE_THEY_INSTALL])
        (folder / "installed").touch()
    return python


@functools.cache
def measured(side: str, work: str, folder: Path, threads: int) -> Row:
    """Empty if the peer is not installed."""
    names = (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "IRSPACK_NUM_THREADS_DEFAULT",
    )
    python = sys.executable if side == "ours" else peers_python()
    command = [python, str(HERE / f"{side}.py"), str(folder), str(threads), *work.split()]
    environment = os.environ | dict.fromkeys(names, str(threads)) | {"PYTHONDONTWRITEBYTECODE": ""}  # as if installed
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment, check=True)
    print(f"{folder.name}, {side}, {work}: {done.stdout.splitlines()[-1]}", file=sys.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def rows(races: list[Race], shape: str, folder: Path) -> Iterator[Row]:
    for race in races:
        if theirs := measured("theirs", race.theirs, folder, race.threads):
            yield row(race, shape, measured("ours", race.ours, folder, race.threads), theirs)


def row(race: Race, data: str, ours: Row, theirs: Row) -> Row:
    ratio = theirs["seconds"] / ours["seconds"]
    met = ratio >= race.target and (not race.as_good or ours["accuracy"] >= AS_GOOD * theirs["accuracy"])
    named = {"work": race.work, "data": data, "peer": race.peer, "threads": race.threads}
    return named | {"ratio": ratio, "target": race.target, "met": met, "ours": ours, "theirs": theirs}


def in_all(results: list[Row]) -> Iterator[Row]:
    """The five tunings of each data set, added up."""
    race = Race("Tuning all five", "", "irspack", "", REAL, 3, True)
    for data in REAL:
        parts = [one for one in results if (one["data"], one["peer"]) == (data, "irspack")]
        if len(parts) == len(TUNED):
            ours, theirs = (
                {
                    "seconds": sum(part[side]["seconds"] for part in parts),
                    "accuracy": statistics.mean(part[side]["accuracy"] for part in parts),
                }
                for side in ("ours", "theirs")
            )
            yield row(race, data, ours, theirs)


def shown(results: list[Row]) -> str:
    def both(one: Row, key: str, form: str) -> str:
        return " / ".join(format(one[side][key], form) for side in ("ours", "theirs"))

    lines = [["work", "data", "peer", "seconds", "ratio", "target", "accuracy"]]
    for one in results:
        target = f"{one['target']:g} {'met' if one['met'] else 'MISSED'}"
        measures = both(one, "seconds", ".4g"), f"{one['ratio']:.2f}", target, both(one, "accuracy", ".4f")
        lines.append([one["work"], one["data"], one["peer"], *measures])
    return grids.plain(lines) + "\nEach pair is ours / theirs."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print the rows as JSON, and the table to stderr")
    parser.add_argument("--data", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="the works whose names hold one of these"
    )
    args = parser.parse_args()
    results: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        for shape in args.data:
            races = [race for race in RACES if shape in race.data and any(text in race.work for text in args.only)]
            try:
                if races:
                    cases.prepare(shape, Path(scratch, shape))
            except DataMissing as error:
                print(f"{shape} is left out: {error}", file=sys.stderr)
                continue
            results += rows(races, shape, Path(scratch, shape))
    results = [*in_all(results), *results]
    print(shown(results), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
