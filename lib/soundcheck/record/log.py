"""A study's append-only log: JSON Lines, each holding its own hash and the one before.

A chain cannot show that its own end was cut off, so `head.json` beside it names the last line written.
"""

import json
import os
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pydantic

from soundcheck.record import events
from soundcheck.record.history import History
from soundcheck.system import files
from soundcheck.system.errors import UserError
from soundcheck.system.settings import explain

FORMAT = 3  # of the lines that are written now; each line names its own
Fields = dict[str, Any]


class Log:
    """The one way into a study's log: `history` holds its verified lines. Append only under the study's lock."""

    def __init__(self, folder: Path) -> None:
        self.path, self.head = folder / "log.jsonl", folder / "head.json"
        head = self._read_head()  # first, so that a writer at work can only be ahead of it
        content = self.path.read_bytes() if self.path.exists() else b""
        *lines, self.torn = content.split(b"\n")
        self.unterminated = _parse(self.torn) is not None
        if self.unterminated:
            lines, self.torn = [*lines, self.torn], b""
        self.size = len(content) - len(self.torn)
        self.history = History()
        for line in lines:
            self.history.add(self._verified(line))
        self._check_end(head)

    def append(self, event: events.AnyEvent) -> None:
        self.repair()
        now = datetime.now(UTC).isoformat(timespec="seconds")
        given = event.model_dump(by_alias=True, exclude_unset=True, exclude=set(events.Event.model_fields))
        fields = {"line": len(self.history.entries) + 1, "format": FORMAT, "time": now, "event": event.event, **given}
        fields = json.loads(json.dumps({**fields, "previous": self.last_hash}, allow_nan=False))
        fields["hash"] = files.digest(fields)
        self._write(json.dumps(fields).encode() + b"\n")
        self.history.add(events.PARSER.validate_python(fields))
        files.write(self.head, json.dumps({key: fields[key] for key in ("line", "event", "hash")}).encode() + b"\n")

    def repair(self) -> None:
        """Mend the end of a log whose writer was stopped in mid-line, and say so in the log."""
        if self.unterminated:
            self.unterminated = False
            self._write(b"\n")
        if self.torn:
            dropped, self.torn = len(self.torn), b""
            os.truncate(self.path, self.size)
            self.append(events.Recovery(dropped_bytes=dropped))

    @property
    def last_hash(self) -> str:
        return self.history.entries[-1].hash if self.history.entries else ""

    def _write(self, content: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def _read_head(self) -> Fields | None:
        if not self.head.exists():
            return None
        head = _parse(self.head.read_bytes())
        if head is None and b"<<<<<<<" in self.head.read_bytes():
            raise self._damaged("head.json holds a merge conflict")
        if head is None or not {"line", "event", "hash"} <= head.keys():
            raise self._damaged("head.json cannot be read")
        return head

    def _verified(self, line: bytes) -> events.AnyEvent:
        number, fields = len(self.history.entries) + 1, _parse(line)
        if line.startswith(b"<<<<<<<"):
            raise self._damaged("it holds a merge conflict")
        if fields is None:
            raise self._damaged(f"line {number} is not a log entry")
        if fields.get("hash") != files.digest({key: value for key, value in fields.items() if key != "hash"}):
            raise self._damaged(f"line {number} does not match its hash, so it was edited or added by hand")
        if fields.get("previous") != self.last_hash or fields.get("line") != number:
            raise self._damaged(f"line {number} does not follow the one before, so lines were removed, moved or added")
        if fields.get("format") not in range(1, FORMAT + 1):
            raise UserError(f"{self.path} is in record format {fields.get('format')}. Upgrade Soundcheck to open it.")
        try:
            return events.PARSER.validate_python(fields)
        except pydantic.ValidationError as error:
            raise self._damaged(f"line {number} is malformed ({explain(error)})") from None

    def _check_end(self, head: Fields | None) -> None:
        entries, written = self.history.entries, head["line"] if head else 0
        if head is None and len(entries) > 1:
            raise self._damaged("head.json is missing")
        if head and written > len(entries):
            # A torn result is simply computed again, but losing the intent to unseal would reopen the study.
            if not (self.torn and written == len(entries) + 1 and head["event"] != "unseal"):
                raise self._damaged(f"it was cut short, to {len(entries)} of its {written} lines")
        elif head and entries[written - 1].hash != head["hash"]:
            raise self._damaged(f"line {written} is not the one that head.json names")

    def _damaged(self, problem: str) -> UserError:
        return UserError(f"The log {self.path} is damaged: {problem}. {restoring(self.path.parent)}")


def restoring(folder: Path) -> str:
    """How to get a study's records back. Taking a whole folder from one commit also removes another branch's files."""
    return (
        f"Restore the records whole from one commit: `git restore --source=HEAD --staged --worktree -- "
        f"{shlex.quote(str(folder))}`. Two branches' records cannot be merged: in place of HEAD, name the branch that "
        "unsealed if one did, or else either one as it was before the merge. `soundcheck run` redoes what it lacks."
    )


def _parse(line: bytes) -> Fields | None:
    try:
        entry = json.loads(line)
    except ValueError:
        return None
    return entry if isinstance(entry, dict) else None
