"""Run the embedded study on generated data, from nothing to the site, in this folder."""

import argparse
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from soundcheck.cli import render, status, terminal

if TYPE_CHECKING:
    from soundcheck.config.params import Params


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_no_site(parser)


def run(args: argparse.Namespace) -> None:
    from soundcheck.site import starter
    from soundcheck.study.lifecycle import Study
    from soundcheck.system import files
    from soundcheck.system.errors import UserError

    root = Path.cwd()
    study = Study(starter.copy_missing(root, "params/demo.yml"))
    if not study.params.data.generated:  # this command discards records and unseals without asking
        raise UserError("params/demo.yml names real data. Give that study another name, and use `soundcheck run`.")
    decision = starter.copy_missing(root, "params/decisions/demo.yml")
    starter.furnish(root, "demo", chapters=False)
    with files.locked(study.params.work.with_name("demo-command.lock")):
        if _outdated(study.params):
            print("The demo's parameters, its records or the harness have changed, so it starts afresh.")
            discarded = study.params.work / "discarded"  # moved first, so that a kill leaves no half of the records
            discarded.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(discarded, ignore_errors=True)
            if study.params.records.exists():
                study.params.records.rename(discarded)
            shutil.rmtree(study.params.work)
        study.run()
        if not study.history.promotion:
            study.promote(file=decision)
        if not study.history.closed:
            study.unseal()
    print(status.describe(study.params, study.records))
    if not args.no_site:
        render.build(root)


def _outdated(params: "Params") -> bool:
    from soundcheck.record import siblings
    from soundcheck.record.log import Log
    from soundcheck.search import plan
    from soundcheck.system import files

    history = Log(params.records).history
    if not history.plans:
        return (params.work / siblings.RELEASED).exists()
    if not history.split.generated:
        return False
    return bool(
        history.harness != files.harness()
        or plan.changes(history, params)
        or history.split.settings != params.split_hash
    )
