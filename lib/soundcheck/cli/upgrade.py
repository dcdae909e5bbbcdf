"""Bring a report's stock chapters up to this version, keeping the old copies aside."""

import argparse

from soundcheck.cli import terminal


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_folder(parser)


def run(args: argparse.Namespace) -> None:
    from soundcheck.site.starter import upgrade

    aside, edited = upgrade(args.folder)
    if not edited:
        print("The stock chapters are up to date.")
        return
    for path in edited:
        print(f"Replaced {path}" + (", which you may have edited" if edited[path] else ""))
    print(f"The old copies are in {aside}, which is not rendered.")
    if any(edited.values()):
        print("Any edits of yours are only in those copies: carry them over by hand.")
    print("Next: soundcheck render")
