"""The two steps that `_quarto.yml` has Quarto run around its own work."""

import argparse
import os
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", choices=["pre-render", "post-render"])


def run(args: argparse.Namespace) -> None:
    from soundcheck.site import render

    step = render.before_quarto if args.step == "pre-render" else render.after_quarto
    step(Path.cwd(), Path(os.environ.get("QUARTO_PROJECT_OUTPUT_DIR", "_site")))
