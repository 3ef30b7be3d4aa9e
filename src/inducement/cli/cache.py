"""Keeping compiled programs between runs of the command line."""

import os
import warnings
from pathlib import Path

import platformdirs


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
    # JAX recompiles what it cannot read or write, which is all that a user would want done.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
