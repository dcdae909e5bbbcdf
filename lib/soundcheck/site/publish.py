"""Bringing a folder up to date in place. It may be a link or a git checkout, and may hold the author's own files."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from soundcheck.system import files
from soundcheck.system.errors import UserError

MANIFEST = "soundcheck.json"  # of a site: its files, and what the audit needs to know


def update(folder: Path, made: dict[str, bytes], index: str = MANIFEST, **notes: Any) -> None:
    """Write what has changed, and remove the files that only an earlier update wrote. `index` lists them."""
    folder, before = folder.resolve(), manifest(folder, index)
    wanted = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(made.items())}
    present = {name: files.sha256(folder / name) for name in wanted if (folder / name).is_file()}
    changed = [name for name in wanted if present.get(name) != wanted[name]]
    for name in changed:
        if name not in before["files"] and (folder / name).exists():
            raise UserError(f"{folder / name} was not made by Soundcheck, and this would replace it. Move it away.")
    if not changed and before == notes | {"files": wanted}:
        return
    # Claimed first, beside what is there now, so that after a kill the next update knows them all as its own.
    files.write(folder / index, json.dumps(before | {"files": before["files"] | wanted, "replacing": present}).encode())
    for name in changed:
        files.write(folder / name, made[name])
    for name in before["files"].keys() - wanted.keys():
        if (folder / name).resolve().is_relative_to(folder):
            (folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # a folder goes only if that emptied it
                for parent in Path(name).parents[:-1]:
                    (folder / parent).rmdir()
    files.write(folder / index, json.dumps(notes | {"files": wanted}, indent=1).encode())


def manifest(folder: Path, index: str = MANIFEST) -> dict[str, Any]:
    if not (folder / index).exists():
        return {"files": {}}
    try:
        return json.loads((folder / index).read_bytes())
    except ValueError:
        raise UserError(f"{folder / index} is damaged. Restore it, or delete the files beside it.") from None


def below(folder: Path) -> dict[str, Path]:
    """Every file in a folder, by its place there."""
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
