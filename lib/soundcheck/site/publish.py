"""Bringing `_site/` up to date in place. It may be a link or a git checkout, and may hold the author's own files."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from soundcheck.site.outputs import MANIFEST
from soundcheck.system import files
from soundcheck.system.errors import UserError


def refuse_overwriting(site: Path, names: Iterable[str], index: str = MANIFEST) -> None:
    ours = manifest(site, index)["files"]
    for name in names:
        if name not in ours and (site / name).exists():
            raise UserError(f"{site / name} was not made by Soundcheck, and this would replace it. Move it away.")


def update(site: Path, new: Path, index: str = MANIFEST) -> None:
    """Write the files of `new`, and remove those that only an earlier build wrote. `index` lists them."""
    site, before, wanted = site.resolve(), manifest(site, index), manifest(new, index)["files"]
    refuse_overwriting(site, wanted, index)
    # Claimed first, beside what is there now, so that after a kill the next build knows them all as its own.
    present = {name: files.sha256(site / name) for name in wanted if (site / name).is_file()}
    files.write(site / index, json.dumps(before | {"files": before["files"] | wanted, "replacing": present}).encode())
    for name, sha in wanted.items():
        if present.get(name) != sha:
            files.write(site / name, (new / name).read_bytes())
    for name in before["files"].keys() - wanted.keys():
        if (site / name).resolve().is_relative_to(site):
            (site / name).unlink(missing_ok=True)
            with suppress(OSError):  # a folder goes only if that emptied it
                for folder in Path(name).parents[:-1]:
                    (site / folder).rmdir()
    files.write(site / index, (new / index).read_bytes())


def manifest(site: Path, index: str) -> dict[str, Any]:
    if not (site / index).exists():
        return {"studies": {}, "pages": {}, "files": {}}
    try:
        return json.loads((site / index).read_bytes())
    except ValueError:
        raise UserError(f"{site / index} is damaged. Restore it, or delete the built pages beside it.") from None
