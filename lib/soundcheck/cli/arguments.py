"""Declaring a command's arguments, and those that several share."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

Argument = tuple[str, dict[str, Any]]
Command = Callable[[Namespace], None]
ARGUMENTS: dict[Command, tuple[Argument, ...]] = {}
MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def takes(*arguments: Argument) -> Callable[[Command], Command]:
    def declare(command: Command) -> Command:
        ARGUMENTS[command] = arguments
        return command

    return declare


def value(names: str, metavar: str | None, meaning: str, **options: Any) -> Argument:
    return names, {"metavar": metavar, "help": meaning, **options}


def flag(name: str, meaning: str, **options: Any) -> Argument:
    return name, {"action": "store_true", "help": meaning, **options}


def _report(typed: str) -> Path:
    """A parameter file stands for its report."""
    from soundcheck.config.params import root_of

    return root_of(Path(typed)) if Path(typed).is_file() else Path(typed)


PARAMS = value("params", "PARAMS", "the study's parameter file", type=Path)
FOLDER = value("folder", "DIR", "the report (default: here)", type=_report, nargs="?", default=Path())
TO = value("--to", "FOLDER", "where to write", type=Path, required=True)
JSON = flag("--json", "print JSON")
