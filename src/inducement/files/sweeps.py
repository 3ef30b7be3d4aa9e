"""A sweep's folder: what was asked, the parts done so far, and at last the whole table.

Every file appears whole or not at all, so a sweep that is killed at any moment can be resumed.
"""

import itertools
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import parquet

from inducement.files.atomic import real_path, replacing, reporting_failure, write_text
from inducement.files.guard import FORCE_ADVICE, Guard
from inducement.files.ledger import Ledger
from inducement.files.renamed_kind import LAST_OLD_MEANINGS, in_todays_words, names_old_kind
from inducement.files.result_names import SWEEP_CSV, SWEEP_MANIFEST
from inducement.spec.errors import InputError
from inducement.spec.limits import DEFAULT_TOLERANCE
from inducement.spec.version import __version__

FORMAT = 1
MEANINGS = 3
"""The edition of the names' meanings. In the first, `quit_share` ignored the agent's discount. In
the first two, the kind `equilibrium` was today's `wary`."""
MANIFEST, RESULTS = SWEEP_MANIFEST, "results.parquet"
ROWS_AT_ONCE = 2**15

_PART = re.compile(r"(\d+)-(\d+)\.parquet")
_ABANDONED = f".{'[0-9a-f]' * 32}.partial.*"
_KEYS = ("vary", "scenario", "rules", "strategies", "type", "method", "runs", "seed", "tolerance")
_DIFFERENCES = {"vary": "grid", "rules": "line-up of rules", "strategies": "line-up of strategies"}


class Span(NamedTuple):
    """The points from `start` up to `stop`, in the order of work."""

    start: int
    stop: int


def spans_left(done: Iterable[Span], size: int) -> list[Span]:
    """The stretches of the work that these do not cover."""
    left, reached = [], 0
    for start, stop in [*sorted(done), (size, size)]:
        if start > reached:
            left.append(Span(reached, start))
        reached = max(reached, stop)
    return left


class Parts:
    """The rows of each finished span, a file each."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, span: Span) -> Path:
        return self.folder / f"{span.start}-{span.stop}.parquet"

    def __iter__(self) -> Iterator[Span]:
        for path in self.folder.glob("*.parquet"):
            if found := _PART.fullmatch(path.name):
                yield Span(int(found[1]), int(found[2]))

    def __getitem__(self, span: Span) -> pa.Table:
        with _opened(self._path(span)) as file:
            return file.read(use_threads=False)

    def __setitem__(self, span: Span, rows: pa.Table) -> None:
        with replacing(self._path(span)) as scratch:
            _write_parquet([rows], scratch)

    def __delitem__(self, span: Span) -> None:
        self._path(span).unlink()

    def discard(self) -> None:
        """Delete the parts, and their folder unless it holds something else."""
        with suppress(OSError):
            for path in [*map(self._path, self), *self.folder.glob(_ABANDONED)]:
                path.unlink()
            self.folder.rmdir()

    def drop_damaged(self, rows_per_point: int) -> None:
        """A power cut can spoil a file that was already in place. Its points are done again."""
        for span in list(self):
            if _row_count(self._path(span)) != (span.stop - span.start) * rows_per_point:
                del self[span]

    def drop_those_with(self, column: str) -> None:
        for span in list(self):
            if _row_count(self._path(span)) is None or column in self[span].column_names:
                del self[span]


class SweepFolder:
    def __init__(self, path: str | Path, guard: Guard | None = None) -> None:
        self.path, self.guard = Path(path), guard or Guard("sweep")
        self.results, self.parts = self.path / RESULTS, Parts(self.path / "parts")

    def manifest(self) -> dict[str, Any]:
        """What the sweep here was asked to do."""
        path = self.path / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["format"] == FORMAT:
                manifest.setdefault("tolerance", DEFAULT_TOLERANCE)  # The format allows none.
                manifest.setdefault("meanings", 1)
                manifest.setdefault("wording", {})
                return {key: manifest[key] for key in ("name", *_KEYS, "meanings", "wording")}
        except OSError as error:
            raise InputError(
                f"{path}: cannot read this ({error.strerror}). Name a folder that a sweep wrote."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path}: this is damaged, or is not a sweep's. Choose another folder."
            ) from None
        raise InputError(
            f"{path}: this version reads format {FORMAT}, not {manifest['format']!r}. Upgrade "
            "Inducement, or choose another folder."
        )

    @contextmanager
    def claimed(self, manifest: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder for this sweep alone. It must be new, or have begun the same sweep."""
        self.guard.check_owner(self.path)
        with self._locked():
            if not self._has_begun(manifest):
                self._clear()
                self._stamp(manifest)
            for abandoned in self.path.glob(_ABANDONED):
                abandoned.unlink()
            yield

    def _stamp(self, manifest: Mapping[str, Any]) -> None:
        stamped = {"format": FORMAT, "version": __version__, **manifest}
        write_text(self.path / MANIFEST, json.dumps(stamped, indent=1) + "\n")

    def update_meanings(self, manifest: Mapping[str, Any]) -> None:
        """Before rows are added, drop any in which `quit_share` has another meaning."""
        editions = {self.manifest()["meanings"], manifest["meanings"]}
        if len(editions) > 1:
            if 1 in editions:
                self.parts.drop_those_with("quit_share")
            real_path(self.results).unlink(missing_ok=True)
            self._stamp(manifest)

    def began_with_old_kind(self, manifest: Mapping[str, Any]) -> bool:
        """Whether this sweep was begun here when its `equilibrium` meant today's `wary`."""
        as_then = {**manifest, "meanings": LAST_OLD_MEANINGS}
        try:
            self._require_same(as_then)
        except InputError:
            return False
        return names_old_kind(as_then) and self.manifest()["meanings"] <= LAST_OLD_MEANINGS

    def _has_begun(self, manifest: Mapping[str, Any]) -> bool:
        """Whether this very sweep is here. Any other is an error, unless it is to be replaced."""
        try:
            if (self.path / MANIFEST).exists():
                self._require_same(manifest)
                return True
            for taken in (self.results, self.parts.folder):
                if taken.exists():
                    raise InputError(
                        f"{taken}: this is not from a sweep that can be resumed, as there is "
                        f"no {MANIFEST} beside it. Move it, or choose another folder."
                    )
        except InputError:
            if not self.guard.force:
                raise
        return False

    def _clear(self) -> None:
        """Leave nothing of an earlier sweep that could pass for part of the new one."""
        with reporting_failure(self.path):
            for span in list(self.parts):
                del self.parts[span]
            real_path(self.results).unlink(missing_ok=True)
            copy = Ledger(self.path).entry_for(SWEEP_CSV)
            if copy and copy.command == self.guard.command and (self.path / MANIFEST).exists():
                (self.path / SWEEP_CSV).unlink()
        self.guard.discard_results(self.path)

    def _require_same(self, manifest: Mapping[str, Any]) -> None:
        begun, asked = map(in_todays_words, (self.manifest(), manifest))
        for key in _KEYS:
            if begun[key] != asked[key]:
                raise InputError(
                    f"{self.path}: this folder holds a different sweep, with another "
                    f"{_DIFFERENCES.get(key, key + ' setting' * (key == 'runs'))}. Choose a new "
                    f"folder, or {FORCE_ADVICE} to replace it. Its {MANIFEST} says what was asked."
                )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # SQLite has the standard library's one portable lock that ends when its process does.
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = sqlite3.connect(self.path / ".sweep.lock", timeout=0)
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"{self.path}: cannot write in this folder ({error}). Choose another."
            ) from None
        with closing(lock):
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.Error as error:  # Any other error means a file system without locks.
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise InputError(
                        f"{self.path}: another sweep is running in this folder. Wait for it, or "
                        "choose another."
                    ) from None
            yield

    def is_finished(self, rows: int) -> bool:
        return _row_count(self.results) == rows

    def check_table(self) -> None:
        """Refuse to go on if a table is here that may not be replaced."""
        self._table_guard().check(self.results)

    def write_table(self, pieces: Iterable[pa.Table]) -> None:
        with self._table_guard().writing(self.results) as scratch:
            _write_parquet(pieces, scratch)

    def _table_guard(self) -> Guard:
        # A table that cannot be read is damaged, whereas one that can may have been edited.
        force = self.guard.force or _row_count(self.results) is None
        return replace(self.guard, command="sweep --out", force=force)


def _write_parquet(pieces: Iterable[pa.Table], path: Path) -> None:
    remaining = iter(pieces)
    first = next(remaining)
    with (
        path.open("wb") as file,
        parquet.ParquetWriter(file, first.schema, write_page_checksum=True) as writer,
    ):
        for piece in itertools.chain([first], remaining):
            writer.write_table(piece)


def read_parquet(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """A table in the pieces in which it was written."""
    try:
        with _opened(path) as file:
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, columns, use_threads=False)
    except (OSError, pa.ArrowException):
        raise InputError(f"{path}: this is missing or damaged. Run the sweep again.") from None


def _opened(path: Path) -> parquet.ParquetFile:
    return parquet.ParquetFile(path, page_checksum_verification=True)


def _row_count(path: Path) -> int | None:
    try:
        return sum(map(len, read_parquet(path)))
    except InputError:
        return None
