"""Writing a file so that readers see the old version or the whole new one, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inducement.spec.errors import InputError


def real_path(path: str | Path) -> Path:
    """Where a path leads, through any symbolic links. The file need not exist."""
    return Path(os.path.realpath(path))


@contextmanager
def reporting_failure(path: str | Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: cannot write this file ({error.strerror or error}). Choose another path."
        ) from error


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path to write to. It becomes `path` only if the block succeeds.

    A symbolic link stays and its target is replaced. A file keeps its permissions.
    """
    target = real_path(path)
    # The suffix is kept because writers choose their format by it.
    scratch = target.parent / f".{uuid.uuid4().hex}.partial{Path(path).suffix}"
    with reporting_failure(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.exists():
                scratch.touch(0o600)  # The old file may be private, so the new one starts so.
            yield scratch
            if target.exists():
                _copy_permissions(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        status = old.stat()
        # Only root may give a file away, but any member of a group may keep that.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    with suppress(PermissionError):  # Some network drives have no modes.
        shutil.copymode(old, new)


def write_text(path: str | Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
