"""The record, in each folder that Inducement writes to, of which command wrote which file.

A file is known by its name and a digest of its content, so the record holds when the folder is
moved or copied, and stops holding when the file is edited.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inducement.files.atomic import reporting_failure, write_text

LEDGER = ".inducement-files"
_MOST_OUTDATED = 1000


class Entry(NamedTuple):
    """One version of one file."""

    name: str
    sha256: str
    command: str
    in_results: bool
    """Whether it is part of a results folder, rather than a file that was named on its own."""
    request: str = ""
    """A digest of the command's options, where they matter."""


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """A line of JSON for each entry. Lines are appended, so commands can share a folder."""

    def __init__(self, folder: Path) -> None:
        # In a shared folder the first file may be another user's, so there can be several.
        paths = (folder / f"{LEDGER}{f'-{n}' if n else ''}" for n in itertools.count())
        present = []
        while (unused := next(paths)).is_file():
            present.append(unused)
        self.folder = folder
        self.path = next((path for path in present if os.access(path, os.W_OK)), unused)
        self.entries: list[Entry] = []
        for path in sorted(present, key=lambda path: path.stat().st_mtime):
            # A line that is lost or damaged only makes its file count as the user's.
            with suppress(OSError):
                for line in path.read_bytes().splitlines():
                    with suppress(ValueError, TypeError):
                        self.entries.append(Entry(**json.loads(line)))

    def mentions(self, name: str) -> bool:
        return any(entry.name == name for entry in self.entries)

    def entry_for(self, name: str) -> Entry | None:
        """How the file of this name was written, unless it has been changed since."""
        versions = {entry.sha256: entry for entry in self.entries if entry.name == name}
        try:
            return versions.get(digest_of(self.folder / name)) if versions else None
        except OSError:
            return None

    def results(self) -> list[Entry]:
        """The latest entry for each file that is here as part of a results folder."""
        return [entry for entry in self._latest() if entry.in_results]

    def add(self, entry: Entry) -> None:
        """Record a file. Do so before it is put in place, so a crash leaves none unrecorded."""
        with reporting_failure(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(_lines([entry]))

    def tidy(self) -> None:
        """Forget earlier versions, once there are many."""
        if len(self.entries) - len({entry.name for entry in self.entries}) > _MOST_OUTDATED:
            write_text(self.path, _lines(self._latest()))

    def _latest(self) -> list[Entry]:
        if not self.entries:
            return []
        latest = {entry.name: entry for entry in self.entries}
        # Names come from the folder, so a ledger cannot point at a file outside it.
        return [latest[path.name] for path in sorted(self.folder.iterdir()) if path.name in latest]


def _lines(entries: Iterable[Entry]) -> str:
    # Each starts its own line, in case the last write was cut short.
    return "".join(f"\n{json.dumps(entry._asdict())}" for entry in entries)
