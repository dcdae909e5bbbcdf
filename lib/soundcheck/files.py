"""Writing files whole or not at all, and hashing them."""

import hashlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete and on disk. Hold a lock around it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def keep_out_of_git(folder: Path) -> None:
    """For a folder that holds source data, whatever the repository around it ignores."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns with other commands. The system frees the lock when its holder dies."""
    import filelock  # slow to import, and readers need no lock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        print("Waiting for another command to finish its turn.", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def intact(path: Path, expected: str) -> bool:
    return path.is_file() and sha256(path) == expected


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def source_hash(path: Path) -> str:
    """The SHA-256 of a source file with its newlines normalised, so that a checkout on Windows agrees."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def harness() -> str:
    """The stamp of the `eval_core.py` that this process would import."""
    spec = importlib.util.find_spec("eval_core")
    assert spec and spec.origin
    return source_hash(Path(spec.origin))
