"""Bringing `_site/` up to date in place. It may be a link or a git checkout, and may hold the author's own files."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from soundcheck.site.outputs import MANIFEST
from soundcheck.system import files
from soundcheck.system.errors import UserError


def refuse_overwriting(site: Path, names: Iterable[str]) -> None:
    ours = _manifest(site)["files"]
    for name in names:
        if name not in ours and (site / name).exists():
            raise UserError(f"{site / name} was not made by Soundcheck, and building would replace it. Move it away.")


def update(site: Path, new: Path) -> None:
    """Write the files of `new`, and remove those that only an earlier build wrote."""
    site, before, wanted = site.resolve(), _manifest(site), _manifest(new)["files"]
    refuse_overwriting(site, wanted)
    # Claimed first, so that after a kill the next build knows them all as its own.
    files.write(site / MANIFEST, json.dumps(before | {"files": before["files"] | wanted}).encode())
    for name, sha in wanted.items():
        if not files.intact(site / name, sha):
            files.write(site / name, (new / name).read_bytes())
    for name in before["files"].keys() - wanted.keys():
        if (site / name).resolve().is_relative_to(site):
            (site / name).unlink(missing_ok=True)
            with suppress(OSError):  # a folder goes only if that emptied it
                for folder in Path(name).parents[:-1]:
                    (site / folder).rmdir()
    files.write(site / MANIFEST, (new / MANIFEST).read_bytes())


def _manifest(site: Path) -> dict[str, Any]:
    if not (site / MANIFEST).exists():
        return {"studies": {}, "pages": {}, "files": {}}
    try:
        return json.loads((site / MANIFEST).read_bytes())
    except ValueError:
        raise UserError(f"{site / MANIFEST} is damaged. Restore it, or delete the built pages beside it.") from None
