"""Soundcheck against its peers, in turn, on the same data and threads. A ratio above 1 means that we are faster.

The peers are installed into an environment of their own, under the user's cache. Every measurement is a new process.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cases
import platformdirs

from soundcheck.models.multvae import MultVAE
from soundcheck.system import files, grids, machine
from soundcheck.system.errors import DataMissing

HERE = Path(__file__).parent
LENSKIT = "lenskit==2025.8.1"
SHAPES = ("large", "lastfm-2k", "tall")


class Race(NamedTuple):
    work: str
    ours: str
    peer: str
    theirs: str  # a work of theirs.py, or of ours.py after `ours.`; `.name` picks one of its timings
    targets: dict[str, float | None]  # by shape
    threads: int = machine.cores()


def everywhere(target: float | None, **others: float | None) -> dict[str, float | None]:
    return {"large": target, "lastfm-2k": others.get("small"), "tall": target}


RACES = [
    Race("EASE trial", "ease_trial", "irspack", "irspack_trial", everywhere(2, small=10)),
    Race(
        "EASE fit against the limit",
        "ease_fit",
        "n³ at the product rate",
        "ours.product_limit",
        {"large": 1 / 1.15, "tall": None},
    ),
    Race("EASE fit", "ease_fit", "irspack", "irspack_trial.fit", {"large": None}),
    Race("EASE fit", "ease_fit", "LensKit", "lenskit_fit", {"large": None}),
    Race("Ranking, EASE", "rank_ease", "SciPy", "scipy_rank", everywhere(3)),
    Race("Ranking, EASE", "rank_ease", "irspack", "irspack_trial.rank", everywhere(3)),
    Race("Ranking, 128 factors", "rank_factors", "implicit", "implicit_rank", everywhere(1.5)),
    Race("Every list, EASE", "lists_ease", "irspack", "irspack_lists", {"large": 2}),
    Race("Every list, 128 factors", "lists_factors", "implicit", "implicit_lists", {"large": 2}),
    # The search gives a Mult-VAE or BPR trial one thread and runs one per core.
    Race("Mult-VAE epoch, bfloat16", "vae_bfloat16", "dense PyTorch", "dense_vae", everywhere(4), 1),
    Race("Mult-VAE epoch, float32", "vae_float32", "dense PyTorch", "dense_vae", everywhere(2), 1),
    Race(
        "Mult-VAE epoch, bfloat16", "vae_bfloat16", "dense PyTorch, autocast", "dense_vae_autocast", {"large": None}, 1
    ),
    Race(
        "Mult-VAE 10 epochs, bfloat16", "vae_seeds_bfloat16", "dense PyTorch", "dense_vae_seeds", {"lastfm-2k": None}, 1
    ),
    Race(
        "Mult-VAE 10 epochs, float32", "vae_seeds_float32", "dense PyTorch", "dense_vae_seeds", {"lastfm-2k": None}, 1
    ),
    Race("BPR epoch", "bpr_epoch", "implicit", "implicit_bpr", everywhere(1, small=1), 1),
    Race("15 paired bootstraps", "bootstrap", "SciPy", "scipy_bootstrap", everywhere(10)),
    Race("compare from files", "compare_files", "ranx", "ranx_compare", {"large": 3}),
    Race("One request", "request", "irspack", "irspack_request", {"large": 2, "tall": None}),
    Race("One request with MMR", "request_mmr", "irspack, without MMR", "irspack_request", {"large": None}),
    Race("Whole study, bfloat16", "study_bfloat16", "the fastest per stage", "study", {"large": 3}),
    Race("Whole study, float32", "study_float32", "the fastest per stage", "study", {"large": 2}),
    Race(
        "Whole study, sharing work", "study_shared", "ours without sharing", "ours.study_{precision}", {"large": None}
    ),
]


@functools.cache
def peers_python() -> str:
    requirements = HERE / "peers-requirements.txt"
    folder = platformdirs.user_cache_path("soundcheck") / f"peers-{files.sha256(requirements)[:8]}"
    python = str(folder / "bin" / "python")
    if not (folder / "installed").exists():
        print(f"Installing the peers into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-qq", "-r", requirements], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qq", "-r", requirements, LENSKIT])  # where it installs
        (folder / "installed").touch()
    return python


@functools.cache
def measured(side: str, work: str, folder: Path, threads: int) -> dict[str, Any] | None:
    print(f"{folder.name}: {side} {work}", file=sys.stderr)
    limits = dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), str(threads)
    )
    command = [
        sys.executable if side == "ours" else peers_python(),
        str(HERE / f"{side}.py"),
        work,
        str(folder),
        str(threads),
    ]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | limits, check=work != "lenskit_fit"
    )
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def rows(races: list[Race], shape: str, folder: Path) -> Iterator[dict[str, Any]]:
    precision = MultVAE().resolved()["precision"]
    for race in races:
        if "bfloat16" in race.ours and precision != "bfloat16":
            continue
        name = race.theirs.format(precision=precision)
        side, (work, _, timing) = (
            "ours" if name.startswith("ours.") else "theirs",
            name.removeprefix("ours.").partition("."),
        )
        theirs, ours = measured(side, work, folder, race.threads), measured("ours", race.ours, folder, race.threads)
        if ours and theirs:
            theirs = theirs | {"seconds": theirs[timing or "seconds"]}
            yield {
                "work": race.work,
                "data": shape,
                "peer": race.peer,
                "ratio": theirs["seconds"] / ours["seconds"],
                "target": race.targets[shape],
                "threads": race.threads,
                "ours": ours,
                "theirs": theirs,
            }


def shown(results: list[dict[str, Any]]) -> str:
    def both(row: dict[str, Any], key: str, form: str) -> str:
        return " / ".join(format(row[side][key], form) if key in row[side] else "–" for side in ("ours", "theirs"))

    lines = [["work", "data", "peer", "seconds", "ratio", "target", "peak MB", "accuracy"]]
    for row in results:
        target = f"{row['target']:.2g} {'met' if row['ratio'] >= row['target'] else 'MISSED'}" if row["target"] else ""
        measures = (
            both(row, "seconds", ".3g"),
            f"{row['ratio']:.2f}",
            target,
            both(row, "peak_mb", "d"),
            both(row, "accuracy", ".4f"),
        )
        lines.append([row["work"], row["data"], row["peer"], *measures])
    return grids.plain(lines) + "\nEach pair is ours / theirs."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print the rows as JSON, and the table to stderr")
    parser.add_argument("--data", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="the works whose names hold one of these"
    )
    args = parser.parse_args()
    results: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as scratch:
        for shape in args.data:
            races = [race for race in RACES if shape in race.targets and any(text in race.work for text in args.only)]
            try:
                if races:
                    cases.prepare(shape, Path(scratch, shape))
            except DataMissing as error:
                print(f"{shape} is left out: {error}", file=sys.stderr)
                continue
            results += rows(races, shape, Path(scratch, shape))
    print(shown(results), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
