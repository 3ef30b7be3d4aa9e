"""Keeping compiled programs between runs of the command line."""

import os
import re
import time
import warnings
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

_UNREADABLE = r"Error reading persistent compilation cache entry for '([\w.-]*)"
_ENTRY = re.compile(r".+-[0-9a-f]{64}(\.program|-cache)")
_DAYS_KEPT = 30


def keep_compiled_programs() -> None:
    """Point JAX's persistent cache, here and in worker processes, at a private folder.

    Whoever can write to that folder can run code as this user, so one that others could write to
    is not used. INDUCEMENT_CACHE names another folder; set to nothing, it turns the cache off.
    """
    chosen = os.environ.get("INDUCEMENT_CACHE", platformdirs.user_cache_dir("inducement"))
    if not chosen:
        return
    folder = Path(chosen)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        return
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # JAX runs on without an entry that it cannot write, which is all that a user would want done.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    _repair_on_warning(folder)
    _delete_old(folder)


def _delete_old(folder: Path) -> None:
    """Each new version and each new formula leaves programs behind that nothing will load again."""
    oldest = time.time() - _DAYS_KEPT * 24 * 3600
    for entry in folder.glob("*"):
        with suppress(OSError):
            if _ENTRY.fullmatch(entry.name) and entry.stat().st_mtime < oldest:
                entry.unlink()


def _repair_on_warning(folder: Path) -> None:
    """JAX warns of a damaged entry and compiles afresh, but saves only if the entry has gone."""
    show = warnings.showwarning

    def repair_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
        if unreadable := re.match(_UNREADABLE, str(message)):
            _delete_damaged(folder, unreadable[1])
        else:
            show(message, *details, **more)

    warnings.filterwarnings("always", _UNREADABLE)
    warnings.showwarning = repair_or_show


def _delete_damaged(folder: Path, program: str) -> None:
    """The warning names only the program, which has an entry for each shape of game."""
    for entry in folder.glob(f"{program}*-cache"):
        with suppress(OSError):
            try:
                zlib.decompress(entry.read_bytes())
            except zlib.error:  # If JAX used zstd, whole entries go too, and are compiled again.
                entry.unlink()
