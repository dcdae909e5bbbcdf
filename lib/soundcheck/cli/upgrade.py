"""Bring a report's stock chapters up to this version, keeping the old copies aside."""

import argparse

from soundcheck.cli import terminal


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_folder(parser)


def run(args: argparse.Namespace) -> None:
    from soundcheck.site.upgrade import upgrade

    replaced = upgrade(args.folder)
    if not replaced:
        print("The stock chapters are up to date.")
        return
    for one in replaced:
        print(f"Replaced {one.chapter}" + (", which you had edited" if one.edited else ""))
    print(f"The old copies are in {replaced[0].old_copy.parent}, which is not rendered.")
    if any(one.edited is not False for one in replaced):
        print("Any edits of yours are only in those copies: carry them over by hand.")
    print("Next: soundcheck render")
