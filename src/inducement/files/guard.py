"""The one place that decides whether a file may be replaced.

A command may replace only what the same command wrote, if that is unchanged and is not one of its
inputs. It checks before the work starts, and again as it writes.
"""

import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from inducement.files.atomic import real_path, replacing, reporting_failure
from inducement.files.ledger import LEDGER, Entry, Ledger, digest_of
from inducement.files.result_names import SWEEP_MANIFEST, is_result_name
from inducement.spec.errors import InputError

FORCE_ADVICE = "add --force (force=True in Python)"


@dataclass(frozen=True)
class Guard:
    """What one command may write."""

    command: str
    inputs: Mapping[Path, str] = field(default_factory=dict)
    """Each file that the command reads, and what to call it."""
    force: bool = False
    """Replace whatever is in the way."""
    request: str = ""
    """A digest of the options, for a command that reads the file that it writes. If one is given,
    an input that the very same request wrote may be written again."""

    def check(self, file: str | Path | None = None, folder: str | Path | None = None) -> None:
        """Refuse a file or a results folder that could not be written. This writes nothing."""
        if file is not None and folder is not None:
            self._require_apart(Path(file), Path(folder))
        if file is not None:
            self._check_file(Path(file), in_results=False)
        if folder is not None:
            self._check_folder(Path(folder))

    @contextmanager
    def writing(self, path: str | Path, *, in_results: bool = False) -> Iterator[Path]:
        """Yield a scratch path. It becomes `path`, on record, only if the block succeeds."""
        self._check_file(Path(path), in_results)
        target = real_path(path)
        with replacing(path) as scratch:
            yield scratch
            ledger = Ledger(target.parent)
            ledger.tidy()
            ledger.add(
                Entry(target.name, digest_of(scratch), self.command, in_results, self.request)
            )

    def write_text(self, path: str | Path, text: str) -> None:
        with self.writing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")

    @contextmanager
    def writing_results(self, folder: str | Path) -> Iterator[Callable[[str], Path]]:
        """Yield a function from a file's name to its scratch path.

        Nothing is replaced until all are complete. Then what is left of earlier results goes.
        """
        self._check_folder(Path(folder))
        written: list[Path] = []
        with ExitStack() as pending:

            def stage(name: str) -> Path:
                written.append(Path(folder, name))
                return pending.enter_context(self.writing(written[-1], in_results=True))

            yield stage
        self.discard_results(folder, keep=written)

    def discard_results(self, folder: str | Path, keep: Sequence[Path] = ()) -> None:
        """Delete a folder's results, except for those that were edited or are inputs."""
        ledger = Ledger(Path(folder))
        for entry in ledger.results():
            path = Path(folder, entry.name)
            if not is_among(path, [*keep, *self.inputs]) and ledger.entry_for(entry.name):
                with reporting_failure(path):
                    path.unlink()

    def _require_apart(self, file: Path, folder: Path) -> None:
        target, place = real_path(file), real_path(folder)
        with reporting_failure(file):
            is_result = target.parent == place and is_result_name(self.command, target.name)
            if is_result or place.is_relative_to(target) or is_among(file, self._names_in(folder)):
                raise InputError(
                    f"{file}: the results in {folder} need this name too. Choose another name."
                )

    def _names_in(self, folder: Path) -> list[Path]:
        """What is in a folder under a name that this command's results may take."""
        present = sorted(folder.iterdir()) if folder.is_dir() else []
        return [path for path in present if is_result_name(self.command, path.name)]

    def check_owner(self, folder: Path) -> None:
        """Refuse a folder that cannot be written, or that holds another command's results."""
        with reporting_failure(folder):
            _require_writable_folder(real_path(folder))
            owners = {entry.command for entry in Ledger(folder).results()}
            # A sweep that is under way has a manifest, and no results yet.
            if not owners and (folder / SWEEP_MANIFEST).exists():
                owners = {"sweep"}
        if owners and self.command not in owners and not self.force:
            _refuse(folder, f"this folder holds the results of `{min(owners)}`")

    def _check_folder(self, folder: Path) -> None:
        self.check_owner(folder)
        with reporting_failure(folder):
            taken = self._names_in(folder)
        for path in sorted(taken, key=lambda path: not is_among(path, self.inputs)):
            self._check_file(path, in_results=True)

    def _check_file(self, path: Path, in_results: bool) -> None:
        target = real_path(path)
        if target.name.startswith(LEDGER):
            raise InputError(f"{path}: Inducement lists its own files here. Choose another name.")
        with reporting_failure(path):
            _require_writable_folder(target.parent)
            try:
                mode = path.stat().st_mode
            except FileNotFoundError:
                if not target.exists():  # They differ for a path such as missing/../file.
                    return
                mode = target.stat().st_mode
        if not stat.S_ISREG(mode):
            what = "a folder" if stat.S_ISDIR(mode) else "not an ordinary file"
            raise InputError(f"{path}: this is {what}. Move it, or save elsewhere.")
        if not self.force and (reason := self._reason_to_keep(target, in_results)):
            _refuse(path, reason)

    def _reason_to_keep(self, target: Path, in_results: bool) -> str | None:
        ledger = Ledger(target.parent)
        entry = ledger.entry_for(target.name)
        is_repeat = entry is not None and self.request and entry.request == self.request
        for path, what in self.inputs.items():
            if is_among(target, [path]) and not is_repeat:
                return f"`{self.command}` would overwrite {what}"
        if entry is None and ledger.mentions(target.name):
            return "this file has been changed since Inducement wrote it"
        if entry is None:
            return "this already exists, and Inducement has no record of writing it"
        if (entry.command, entry.in_results) != (self.command, in_results):
            how = "is one of the results of" if entry.in_results else "was saved by"
            return f"this file {how} `{entry.command}`"
        if not target.stat().st_mode & stat.S_IWUSR:
            return "this file is read-only"
        return None


def _refuse(path: Path, reason: str) -> NoReturn:
    raise InputError(f"{path}: {reason}. Choose another name, or {FORCE_ADVICE} to replace it.")


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """Whether this is one of those files, by whatever link or spelling."""
    for other in others:
        try:
            if real_path(path) == real_path(other) or path.samefile(other):
                return True
        except OSError:
            continue
    return False


def _require_writable_folder(folder: Path) -> None:
    """Try the folder or, if it is yet to be made, the nearest one above it."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    tempfile.TemporaryFile(dir=nearest).close()
