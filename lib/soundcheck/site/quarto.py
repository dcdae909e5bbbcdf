"""Finding or installing Quarto, and having it render Markdown pages."""

import asyncio
import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import platformdirs
import yaml

from soundcheck.system import files, machine
from soundcheck.system.errors import UserError

VERSION = "1.9.38"
# conda-forge's build finds its own programs only through these.
PROGRAMS = {"DENO": "deno", "PANDOC": "pandoc", "ESBUILD": "esbuild", "TYPST": "typst", "DART_SASS": "sass"}


def render(pages: dict[str, str], config: dict[str, Any], beside: dict[str, bytes]) -> dict[str, str]:
    """Each page's HTML, from its Markdown. `beside` holds the files that `config` names.

    Quarto takes brackets and braces in a path for a pattern, so it works on copies, away from the report.
    """
    with machine.scratch() as scratch:
        folder = Path(scratch)
        project = {"type": "default", "render": [f"{name}.md" for name in pages]}
        (folder / "_quarto.yml").write_text(yaml.safe_dump({**config, "project": project}), encoding="utf-8")
        for name, content in beside.items():
            files.write(folder / name, content)
        for name, markdown in pages.items():
            (folder / f"{name}.md").write_text(markdown, encoding="utf-8")
        _run(folder, list(pages))
        return {name: (folder / f"{name}.html").read_text(encoding="utf-8") for name in pages}


def _run(folder: Path, pages: list[str]) -> None:
    command, environment = program()
    done = subprocess.run(
        [command, "render"],
        cwd=folder,
        env=environment | {"TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    said = re.sub(r"\x1b\[[\d;]*m", "", done.stderr)
    # Quarto exits 0 on a citation or cross-reference that it cannot find.
    problems = re.findall(r"citation \S+ not found|Unable to resolve crossref \S+", said)
    if done.returncode or problems or not all((folder / f"{name}.html").exists() for name in pages):
        cause = "; ".join(problems) or " ".join(said[max(said.find("ERROR"), 0) :].split())[:400]
        raise UserError(f"Quarto could not render the chapters: {cause}. The site is as it was.")


@functools.cache
def program() -> tuple[str, dict[str, str]]:
    """A working Quarto on PATH or beside Python; otherwise conda-forge's, installed into the user's cache."""
    found = shutil.which("quarto", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]))
    if found and _works(found):
        return found, dict(os.environ)
    prefix = platformdirs.user_cache_path("soundcheck") / f"quarto-{VERSION}"
    with files.locked(prefix.parent / "quarto.lock"):
        if not (prefix / "installed").exists():
            print(f"Installing Quarto {VERSION} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            _install(prefix)
            (prefix / "installed").touch()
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


def _install(prefix: Path) -> None:
    import rattler

    async def fetch() -> None:
        virtual = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], [f"quarto=={VERSION}"], virtual_packages=virtual)
        await rattler.install(packages, prefix, show_progress=False)

    try:
        asyncio.run(fetch())
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"Quarto could not be installed ({cause}). Install it from quarto.org, or use --no-site."
        ) from None
