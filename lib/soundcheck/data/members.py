"""Takes the files of a folder or an archive for one table, and leaves out those of another shape."""

import atexit
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath

from soundcheck.data.columns import ROLES, by_heading, plain
from soundcheck.data.layout import SAMPLE, Layout, of_file
from soundcheck.data.settings import FILE, Dialect
from soundcheck.data.sources import inside
from soundcheck.data.text import Damaged
from soundcheck.system.errors import UserError

ARCHIVES = tuple(ending for _, endings, _ in shutil.get_unpack_formats() for ending in endings)
ALIKE = 0.6  # the share of their columns that two members must exceed; exports of different years differ a little
FEWEST = 50  # lines that are looked at in each of many members
_ENDING = re.compile(r"(\.(csv|tsv|txt|dat|jsonl?|parquet|zip|tar|tgz|gz|bz2|xz|zst))+$")
Shape = tuple[str, frozenset[str]]


def within(path: Path) -> Iterator[tuple[PurePath, Path]]:
    """Each file at or below a path, with its place there."""
    if path.name.lower().endswith(ARCHIVES) and path.is_file():
        yield from within(_unpacked(path.absolute(), path.stat().st_ctime_ns))
    elif path.is_dir():
        for file in inside(path):
            yield from ((file.relative_to(path) / place, member) for place, member in within(file))
    else:
        yield PurePath(), path


@cache
def _unpacked(archive: Path, changed: int) -> Path:
    folder = tempfile.mkdtemp(prefix="soundcheck-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        if archive.suffix.lower() == ".zip":
            shutil.unpack_archive(archive, folder, "zip")
        else:
            shutil.unpack_archive(archive, folder, "tar", filter="data")
    except (OSError, EOFError, RuntimeError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        raise Damaged(f"{archive} cannot be read ({error}); check that the file is there and whole.") from None
    return Path(folder)


def detect(paths: Sequence[Path], dialect: Dialect, ragged: bool = True, by_file: bool = False) -> Layout:
    """The layout of one table. With `by_file`, it gains a last column that says whose each row is."""
    top = Path(os.path.commonpath([os.path.abspath(path) for path in paths]))
    found = {Path(os.path.abspath(path)).relative_to(top) / place: f for path in paths for place, f in within(path)}
    if not found:
        raise UserError(f"{top.name} holds no files.")
    members, failed = {}, {}
    for place, file in found.items():
        try:
            layout = of_file(file, dialect, ragged and not by_file, max(SAMPLE // len(found), FEWEST))
            members[place] = replace(layout, name=(top.name / place).as_posix())
        except UserError as error:
            failed[place] = error
    if not members:
        raise failed[max(failed, key=lambda place: found[place].stat().st_size if len(failed) > 1 else 0)]
    model = _likeliest(list(members.values()))
    for place, cause in failed.items():
        if isinstance(cause, Damaged) and place.suffix == model.path.suffix:
            raise UserError(f"{top.name / place.parent}: {cause}")
    members = {place: member for place, member in members.items() if _alike(_shape(member), _shape(model))}
    if by_file and FILE not in map(plain, model.header or []):
        given = [Path(os.path.abspath(path)).relative_to(top) for path in paths]
        members = {place: replace(members[place], listener=name) for place, name in _listeners(members, given).items()}
    left_out = tuple(place.as_posix() for place in found if place not in members)
    return _joined(replace(model, name=top.name, members=tuple(members.values()), left_out=left_out))


def _shape(layout: Layout) -> Shape:
    if layout.header and layout.format != "lines":
        return layout.format, frozenset(map(plain, layout.header))
    return layout.format, frozenset([f"{layout.width} columns in a {layout.path.suffix} file"])


def _alike(one: Shape, other: Shape) -> bool:
    return one[0] == other[0] and len(one[1] & other[1]) > ALIKE * len(one[1] | other[1])


def _likeliest(members: list[Layout]) -> Layout:
    """A member of the shape that takes the most bytes, among those that are headed like a log if any is."""
    sizes = Counter[Shape]()
    for member in members:
        sizes[_shape(member)] += member.path.stat().st_size

    def merit(shape: Shape) -> tuple[bool, int]:
        roles = by_heading(sorted(shape[1]), ROLES["plays"], {})
        return "item" in roles and len(roles) > 1, sizes[shape]

    best = max(sizes, key=merit)
    return next(member for member in members if _shape(member) == best)


def _listeners(members: dict[Path, Layout], given: list[Path]) -> dict[Path, str]:
    """Each of several paths is a listener. In a single one, each entry is, below any folder that wraps them all."""
    if len(given) > 1:
        owners = {place: next(path for path in (place, *place.parents) if path in given) for place in members}
    else:
        wrapping = Path(os.path.commonpath([place.parent for place in members]))
        owners = {place: Path(*place.relative_to(wrapping).parts[:1] or [members[place].name]) for place in members}
    bare = {owner: _ENDING.sub("", owner.as_posix()) for owner in owners.values()}
    distinct = len(set(bare.values())) == len(bare)
    return {place: bare[owner] if distinct else owner.as_posix() for place, owner in owners.items()}


def _joined(table: Layout) -> Layout:
    """The table with a sample from all its members."""
    sample = []
    for member in table.members:
        places = [table.place(column, member) for column in range(table.width)]
        whose = [member.listener] if member.listener else []
        sample += [["" if at is None else row[at] for at in places] + whose for row in member.sample]
    pooled = bool(table.members[0].listener)
    header = [*table.header, FILE] if pooled and table.header else table.header
    return replace(table, header=header, sample=sample[: 2 * SAMPLE], pooled=pooled)
