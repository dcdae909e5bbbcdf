"""Finding or installing Quarto, and running it."""

import asyncio
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from soundcheck.system import files, machine
from soundcheck.system.errors import UserError

VERSION = "1.9.38"
# conda-forge's build finds its own programs only through these.
PROGRAMS = {"DENO": "deno", "PANDOC": "pandoc", "ESBUILD": "esbuild", "TYPST": "typst", "DART_SASS": "sass"}


def render(root: Path, source: str, *options: str) -> None:
    """Run `quarto render` on a project that is prepared already, so its two steps of ours have nothing to do."""
    command, environment = program()
    with machine.scratch() as scratch:
        Path(scratch, "report").symlink_to(root)  # Quarto takes brackets and braces in a path for a pattern
        stand_in = Path(scratch, "soundcheck")
        stand_in.write_text(f'#!/bin/sh\n[ "$1" = quarto ] || exec {shlex.quote(sys.executable)} -m soundcheck "$@"\n')
        stand_in.chmod(0o755)
        paths = {"PATH": os.pathsep.join([scratch, environment.get("PATH", "")]), "TMPDIR": scratch}
        done = subprocess.run(
            [command, "render", f"report/{source}", *options],
            cwd=scratch,
            env=environment | paths,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    said = re.sub(r"\x1b\[[\d;]*m", "", done.stderr)
    # Quarto exits 0 on a citation, a cross-reference or a file that it cannot find.
    problems = re.findall(r"citation \S+ not found|Unable to resolve crossref \S+|a chapter links to .*", said)
    if done.returncode or problems:
        cause = "; ".join(dict.fromkeys(problems)) or " ".join(said[max(said.find("ERROR"), 0) :].split())[:400]
        raise UserError(f"Quarto could not render the chapters: {cause}.")


@functools.cache
def program() -> tuple[str, dict[str, str]]:
    """A working Quarto on PATH or beside Python; otherwise conda-forge's, installed into the user's cache."""
    found = shutil.which("quarto", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]))
    if found and _works(found):
        return found, dict(os.environ)
    prefix = from_conda_forge(f"quarto=={VERSION}")
    paths = {f"QUARTO_{key}": str(prefix / "bin" / name) for key, name in PROGRAMS.items()}
    return str(prefix / "bin" / "quarto"), {
        **os.environ,
        **paths,
        "QUARTO_SHARE_PATH": str(prefix / "share" / "quarto"),
    }


def _works(command: str) -> bool:
    """Its launcher answers --version by itself, and exits 0 whatever happens, so have it start its own programs."""
    try:
        done = subprocess.run([command, "pandoc", "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return False
    return done.stdout.startswith(b"pandoc")


def from_conda_forge(*packages: str) -> Path:
    """The folder in the user's cache that holds them, after installing them if need be."""

    async def install() -> None:
        import rattler

        found = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(found, prefix, show_progress=False)

    prefix = platformdirs.user_cache_path("soundcheck") / packages[0].replace("==", "-")
    with files.locked(prefix.parent / "quarto.lock"), ThreadPoolExecutor() as pool:
        if not (prefix / "installed").exists():
            print(f"Installing {prefix.name} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            if error := pool.submit(asyncio.run, install()).exception():  # a notebook has an event loop already
                cause = " ".join(str(error).split())[:200]
                raise UserError(
                    f"{prefix.name} could not be installed ({cause}). Install it yourself, or use --no-site."
                )
            (prefix / "installed").touch()
    return prefix
