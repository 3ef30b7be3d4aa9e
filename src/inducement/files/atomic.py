"""Writing a file so that readers see the old version or the whole new one, never a part."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inducement.spec.errors import InputError


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path to write to. It becomes `path` only if the block succeeds."""
    target = Path(path)
    # The suffix is kept because writers choose their format by it.
    scratch = target.parent / f".{uuid.uuid4().hex}.partial{target.suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{target}: cannot write this file ({error.strerror or error}). Choose another path."
        ) from error


def write_text(path: str | Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
