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

RELEASED_HARNESS = "38fec2fb6d85681c596e9e504cc12a5ad4942da31cf6f3123d764270a020e2a9"
SUCCESSOR = "998a57cb2ca9bbcee1855c3edf7cac58344488ea11a71965fdd07e2830bdeddb"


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


def harness() -> str:
    """The stamp of the `eval_core.py` that this process would import."""
    spec = importlib.util.find_spec("eval_core")
    assert spec and spec.origin
    return text_hash(Path(spec.origin).read_bytes())


def harnesses() -> set[str]:
    """The stamps under which a study may go on. The released one gives the same split, ranks and scores as this."""
    return {harness(), RELEASED_HARNESS} if harness() == SUCCESSOR else {harness()}
