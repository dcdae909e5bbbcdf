"""Offline recommender studies with a sealed holdout, published as an interactive report."""

import argparse
import importlib

from soundcheck import __version__
from soundcheck.system.errors import refuse_windows, reported

# Each is a module here with `configure` and `run`, which imports nothing heavy until it runs.
COMMANDS = (
    "demo init inspect split try run status promote unseal render preview quarto upgrade audit export recommend compare"
)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="soundcheck", description=__doc__)
    parser.add_argument("--version", action="version", version=f"soundcheck {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS.split():
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(command=module.run)
    args = parser.parse_args(arguments)
    with reported():
        refuse_windows()
        args.command(args)
