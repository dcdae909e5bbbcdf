"""Times `inspect` on a folder of generated listeners' JSON exports, and on one file of the same rows.

python benchmarks/exports.py [--listeners N] [--plays N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import timed
from our_tuning import COMMAND

ARTISTS = 50_000


def generate(folder: Path, listeners: int, plays: int) -> None:
    """As Spotify writes them. The one file is JSON Lines with a column more, the listener."""
    rng = np.random.default_rng(0)
    (folder / "each").mkdir()
    with (folder / "all.json").open("w") as everyone:
        for listener in range(listeners):
            size = plays // listeners
            minutes = np.datetime64("2022-01-01T00:00") + np.sort(rng.integers(0, 2 * 525_600, size))
            history = pd.DataFrame(
                {
                    "endTime": np.char.replace(minutes.astype(str), "T", " "),
                    "artistName": [f"Artist {n:.0f}" for n in ARTISTS ** rng.random(size)],
                    "trackName": [f"Track {n}" for n in rng.integers(0, 20, size)],
                    "msPlayed": rng.integers(0, 300_000, size),
                }
            )
            history.to_json(folder / "each" / f"listener-{listener}.json", orient="records", indent=2)
            everyone.write(history.assign(user=f"listener-{listener}").to_json(orient="records", lines=True))


def inspect(*arguments: str | Path) -> tuple[float, list[int]]:
    line = [*COMMAND, "inspect", *map(str, arguments), "--keep", "msPlayed>=30000", "--json"]
    seconds, done = timed(lambda: subprocess.run(line, stdout=subprocess.PIPE, check=True))
    found = json.loads(done.stdout)
    return seconds, [found[key] for key in ("rows", "users", "items", "pairs")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listeners", type=int, default=1000)
    parser.add_argument("--plays", type=int, default=5_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generate(folder, args.listeners, args.plays)
        (one, expected), (many, found) = inspect(folder / "all.json"), inspect(folder / "each", "--user", "file")
    if found != expected:
        sys.exit(f"The folder gives {found}, and the file {expected}.")
    print("{:,} rows, {:,} users, {:,} items, {:,} pairs".format(*found))
    print(f"One file: {one:.1f} s. The folder: {many:.1f} s, or {many / one:.2f} times as long.")


if __name__ == "__main__":
    main()
