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
from compression import zstd
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath
from urllib.parse import unquote

from soundcheck.data import columns
from soundcheck.data.columns import ROLES, plain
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
            with zipfile.ZipFile(archive) as packed:  # shutil would pass over any name with two dots in a row
                packed.extractall(folder)
        else:
            shutil.unpack_archive(archive, folder, "tar", filter="data")
    except (OSError, EOFError, RuntimeError, zlib.error, tarfile.TarError, zstd.ZstdError, zipfile.BadZipFile) as error:
        raise Damaged(f"{archive} cannot be read ({error}); check that the file is there and whole.") from None
    return Path(folder)


def detect(paths: Sequence[Path], dialect: Dialect, ragged: bool = True, by_file: bool = False) -> Layout:
    """The layout of one table. With `by_file`, it gains a last column that says whose each row is."""
    top = Path(os.path.commonpath(list(map(os.path.abspath, paths))))
    given = [Path(os.path.abspath(path)).relative_to(top) for path in paths]
    found = {entry / place: file for entry, path in zip(given, paths, strict=True) for place, file in within(path)}
    layouts, model = _examined(top.name, found, dialect, ragged and not by_file)
    members = {place: layout for place, layout in layouts.items() if _alike(_shape(layout), _shape(model))}
    other_logs = [place for place, layout in layouts.items() if place not in members and _is_log(layout)]
    added = {place: _partitions(place, model) for place in members}
    if by_file and FILE not in map(plain, model.header or []):
        listeners = _listeners([*members, *other_logs], given, top.name)
        if lost := sorted(set(listeners.values()) - {listeners[place] for place in members}):
            example = next(place for place in other_logs if listeners[place] == lost[0])
            raise UserError(
                f"The logs of {len(lost):,} of the {len(set(listeners.values())):,} listeners have another shape than "
                f"{model.name}, as {layouts[example].name} has. Give them the same columns, or move them away."
            )
        added = {place: added[place] | {FILE: listeners[place]} for place in members}
    table = replace(
        model,
        name=top.name,
        members=tuple(replace(member, added=added[place]) for place, member in members.items()),
        left_out=tuple(place.as_posix() for place in dict.fromkeys([*other_logs, *found]) if place not in members),
    )
    return _joined(table)


def _examined(top: str, found: dict[Path, Path], dialect: Dialect, ragged: bool) -> tuple[dict[Path, Layout], Layout]:
    """The layouts of the files that are tables, and the one that the others must be like."""
    layouts, failed = {}, {}
    for place, file in found.items():
        try:
            layout = of_file(file, dialect, ragged, max(SAMPLE // len(found), FEWEST))
            layouts[place] = replace(layout, name=(top / place).as_posix())
        except UserError as error:
            failed[place] = error
    if not layouts:
        largest = sorted(failed, key=lambda place: found[place].is_file() and found[place].stat().st_size)
        raise failed[largest[-1]] if failed else UserError(f"{top} holds no files.")
    model = _likeliest(list(layouts.values()))
    for place, cause in failed.items():
        if isinstance(cause, Damaged) and place.suffix == model.path.suffix:
            raise UserError(f"{top / place.parent}: {cause}")
    return layouts, model


def _shape(layout: Layout) -> Shape:
    if layout.header and layout.format != "lines":
        return layout.format, frozenset(map(plain, layout.header))
    return layout.format, frozenset([f"{layout.width} columns in a {layout.path.suffix} file"])


def _alike(one: Shape, other: Shape) -> bool:
    return one[0] == other[0] and len(one[1] & other[1]) > ALIKE * len(one[1] | other[1])


def _is_log(layout: Layout) -> bool:
    if layout.header and not layout.fixed:
        roles = columns.by_heading(layout.header, ROLES["plays"], {})
        return "item" in roles and len(roles) > 1
    return any(columns.kind_of(cells) in ("time", "unix") for cells in zip(*layout.sample, strict=True))


def _likeliest(layouts: list[Layout]) -> Layout:
    """One of the shape that takes the most bytes, among those that look like a log if any does."""
    sizes, first = Counter[Shape](), dict[Shape, Layout]()
    for layout in layouts:
        sizes[_shape(layout)] += layout.path.stat().st_size
        first.setdefault(_shape(layout), layout)
    return first[max(sizes, key=lambda shape: (_is_log(first[shape]), sizes[shape]))]


def _partitions(place: Path, model: Layout) -> dict[str, str]:
    """Spark and Hive move a column out of the files, into folders named like `date=2023-01-01`."""
    named = (folder.split("=", 1) for folder in place.parent.parts if "=" in folder)
    return {key: unquote(value) for key, value in named if model.header and key not in model.header}


def _listeners(places: list[Path], given: list[Path], top: str) -> dict[Path, str]:
    """Each of several paths is a listener. In a single one, each entry is, below any folder that wraps them all."""
    if len(given) > 1:
        owners = {place: next(path for path in (place, *place.parents) if path in given) for place in places}
    else:
        wrapping = Path(os.path.commonpath([place.parent for place in places]))
        owners = {place: Path(*place.relative_to(wrapping).parts[:1] or [top]) for place in places}
    names: dict[str, Path] = {}
    for owner in owners.values():
        if (other := names.setdefault(_ENDING.sub("", owner.as_posix()), owner)) != owner:
            raise UserError(f"{other} and {owner} may be one listener twice. Move one away, or rename it.")
    return {place: _ENDING.sub("", owner.as_posix()) for place, owner in owners.items()}


def _joined(table: Layout) -> Layout:
    """The table with its added columns, and a sample from its first members."""
    added, sample = table.members[0].added, []
    for member in table.members[: 2 * SAMPLE // FEWEST]:
        places = [table.place(column, member) for column in range(table.width)]
        values = [member.added.get(key, "") for key in added]
        sample += [["" if at is None else row[at] for at in places] + values for row in member.sample]
    return replace(table, header=table.header and [*table.header, *added], sample=sample, added=added)
