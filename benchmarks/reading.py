"""Times reading and filtering a generated file of Last.fm-360K's size, format and faults.

python benchmarks/reading.py [--lines N] [--keep FILE]
"""

import argparse
import hashlib
import json
import multiprocessing
import resource
import sys
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np

LINES, PER_USER, ARTISTS = 17_559_530, 49, 290_000
SECONDS, GIB = 30, 3
SETTINGS = {
    "separator": "tab",
    "quoted": False,
    "header": False,
    "columns": {"user": 1, "item": 2, "name": 3, "count": 4},
    "skip_invalid": True,
    "filters": [
        {"min_users_per_item": 100},
        {"min_items_per_user": 20, "sample_users": 40_000},
        {"min_users_per_item": 20, "min_items_per_user": 20},
    ],
}


def artist(number: int) -> str:
    """An id and a name. Rare artists often have no id, and some names have an accent or an unclosed quote."""
    mbid = "" if number > 20_000 and number % 3 == 0 else uuid.UUID(hashlib.md5(str(number).encode()).hexdigest())
    name = '"weird' if number % 700 == 699 else "die Ärzte" if number % 20 == 0 else "the band"
    return f"{mbid}\t{name} {number}"


def spoil(line: str, fault: int) -> str:
    user, mbid, name, plays = line.split("\t")
    return [
        f"{user}\t{mbid}\t{plays}",
        f"{user}\t{mbid}\t{name}\tmany",
        f"{user}\t\t\t{plays}",
        f"{user}\t{mbid}\t{name}\t0",
        f"{user}\t{mbid}\tbare\rreturn\t{plays}",
        f"{user}\t{mbid}\tanother name\t{plays}",
        f"{line}\n{line}",
    ][fault % 7]


def generate(path: Path, lines: int) -> None:
    rng = np.random.default_rng(0)
    artists = [artist(number) for number in range(ARTISTS)]
    popularity = np.cumsum((np.arange(ARTISTS) + 150.0) ** -1.45)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for number in range(lines // PER_USER):
            user = {7: "sep 20, 2008", 8: "dec 27, 2008"}.get(number) or hashlib.sha1(str(number).encode()).hexdigest()
            drawn = np.searchsorted(popularity, rng.random(PER_USER + 10) * popularity[-1]).tolist()
            history = zip(dict.fromkeys(drawn), rng.integers(1, 900, PER_USER).tolist(), strict=False)
            rows = [f"{user}\t{artists[item]}\t{plays}" for item, plays in history]
            if number % 1000 == 0:
                rows[5] = spoil(rows[5], number // 1000)
            file.write("\n".join(rows) + "\n")


def measure(path: Path) -> bool:
    began = time.perf_counter()
    from soundcheck.data.load import load
    from soundcheck.data.settings import DataSettings

    report = load(DataSettings.model_validate(SETTINGS | {"files": path}), Path(), keep_time=False).report
    seconds = time.perf_counter() - began
    gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(json.dumps(report, indent=2))
    print(f"{seconds:.1f} s (limit {SECONDS}), {gib:.2f} GiB at most (limit {GIB})")
    return seconds < SECONDS and gib < GIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=LINES)
    parser.add_argument("--keep", type=Path, help="write the file (1.7 GB) here, or reuse it if it is here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = args.keep or Path(folder, "plays.tsv")
        if not path.exists():
            # In a process of its own, so that the peak memory is the reader's alone.
            writer = multiprocessing.Process(target=generate, args=(path, args.lines))
            writer.start()
            writer.join()
        sys.exit(0 if measure(path) else 1)


if __name__ == "__main__":
    main()
