"""Finds a study's source files, and downloads the public ones against a pinned checksum."""

import os
import shutil
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

from soundcheck.data.settings import DataSettings, Source
from soundcheck.system import files
from soundcheck.system.errors import DataMissing, UserError

ATTEMPTS = 3
TIMEOUT = 30  # seconds of silence
PAUSE = 1
CHANGED = "try again, and if the publisher has changed the file, update the checksum in the parameter file"


def locate(settings: DataSettings, root: Path, download: bool) -> list[Path]:
    """Every source file: `files`, `validation`, `test`, then `names`."""
    sources = settings.download.sources if settings.download else ()
    origin = {name: source for source in sources for name in source.provides}
    return [_find(settings, root, name, origin.get(name), download) for name in _names(settings)]


def inside(path: Path) -> list[Path]:
    """The files below a folder, without the hidden ones that systems add. A file stands for itself."""
    if not path.is_dir():
        return [path]
    shown = (entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "__MACOSX")))
    return [file for entry in shown if entry.is_dir() or entry.is_file() for file in inside(entry)]


def fingerprint(path: Path) -> str:
    if not path.is_dir():
        return files.sha256(path)
    return files.digest({file.relative_to(path).as_posix(): files.sha256(file) for file in inside(path)})


def stamps(settings: DataSettings, root: Path) -> list[tuple[int, int, int] | None]:
    """Something that changes whenever a source file does, and takes no reading."""
    paths = (file for name in _names(settings) for file in inside(place(settings, root, name)))
    found = (path.stat() if path.exists() else None for path in paths)
    return [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if stat else None for stat in found]


def place(settings: DataSettings, root: Path, name: str) -> Path:
    """Where a source file is, or will be once it is downloaded."""
    return _folder(settings, root) / Path(name).expanduser()


def _names(settings: DataSettings) -> list[str]:
    return [*settings.files, *settings.validation, *settings.test, *([settings.names] if settings.names else [])]


def _folder(settings: DataSettings, root: Path) -> Path:
    return _cache() / settings.download.folder if settings.download else Path(root)


def _cache() -> Path:
    if chosen := os.environ.get("SOUNDCHECK_DATA"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("soundcheck")


def _find(settings: DataSettings, root: Path, name: str, source: Source | None, download: bool) -> Path:
    path = place(settings, root, name)
    if source is None:
        if not path.exists():
            raise DataMissing(f"{path} does not exist; put the file there or correct its path.")
    elif path.exists():
        _verify(path, source.provides[name], str(path), "delete it to download it again")
    elif download:
        _fetch(source, _folder(settings, root), path)
    else:
        raise DataMissing(f"{path} is not here yet; `soundcheck run` downloads it from {source.url}.")
    return path


def _verify(path: Path, checksum: str | None, label: str, fix: str) -> None:
    if checksum is None:
        return
    algorithm, expected = checksum.lower().split(":")
    found = files.checksum(path, algorithm)
    if found != expected:
        raise UserError(f"{label} has the wrong checksum ({algorithm}:{found}, expected {expected}); {fix}.")


def _fetch(source: Source, folder: Path, wanted: Path) -> None:
    """Works in a scratch folder beside the target, so that a file appears whole and checked, or not at all."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".download-") as scratch:
            fetched = _download(source, Path(scratch, "download"))
            for name, checksum in source.provides.items():
                part = _unpack(fetched, name, source.url) if source.members else fetched
                _verify(part, checksum, f"{name} in {source.url}", CHANGED)
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                part.replace(folder / name)
    except (OSError, ValueError) as error:
        raise DataMissing(
            f"{wanted} is missing and could not be downloaded from {source.url} ({_cause(error)}); "
            "put the file there yourself, or set SOUNDCHECK_DATA to another folder."
        ) from error


def _download(source: Source, target: Path, attempts: int = ATTEMPTS) -> Path:
    """A download that was cut, with an error or without one, is tried again. A refusal is final."""
    import pooch

    try:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT)(source.url, str(target), None)
        _verify(target, source.checksum, source.url, CHANGED)
    except (OSError, UserError) as error:
        if attempts == 1 or _cause(error).startswith("HTTP 4"):
            raise
        time.sleep(PAUSE)
        return _download(source, target, attempts - 1)
    return target


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return getattr(error, "strerror", None) or type(error).__name__


def _unpack(archive: Path, member: str, url: str) -> Path:
    target = archive.with_name("member")
    try:
        with zipfile.ZipFile(archive) if zipfile.is_zipfile(archive) else tarfile.open(archive) as packed:
            stream = packed.open(member) if isinstance(packed, zipfile.ZipFile) else packed.extractfile(member)
            if stream is None:
                raise KeyError(member)
            with stream, target.open("wb") as file:
                shutil.copyfileobj(stream, file)
    except KeyError, tarfile.TarError, zipfile.BadZipFile:
        raise UserError(f"{url} is not a zip or tar archive that holds {member}; correct `members`.") from None
    return target
