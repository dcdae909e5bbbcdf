"""Writing files whole or not at all, and hashing them."""

import hashlib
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


def keep_out_of_git(folder: Path, *patterns: str) -> None:
    """For files that hold source data, whatever the repository around them ignores. Call it before writing them."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".gitignore"
    before = path.read_bytes() if path.exists() else b""
    if missing := [line for line in map(str.encode, patterns) if line not in before.splitlines()]:
        with path.open("ab") as file:
            file.write((b"\n" if before and not before.endswith(b"\n") else b"") + b"\n".join(missing) + b"\n")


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


def checksum(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def sha256(path: Path) -> str:
    return checksum(path, "sha256")


def intact(path: Path, expected: str) -> bool:
    return path.is_file() and sha256(path) == expected


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def text_hash(content: bytes) -> str:
    """The SHA-256 of source code with its newlines normalised, since git may change them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
