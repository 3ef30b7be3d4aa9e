"""Turning an exception in a user's own rule or strategy into one clear message."""

import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inducement.spec.errors import InducementError, InputError

_PLACEHOLDER = "Values are placeholders while JAX compiles, so "
_ADVICE = {
    "TracerBoolConversionError": f"{_PLACEHOLDER}`if`, `and`, `or`, `min` and `max` cannot test "
    "them. Use jnp.where, &, |, jnp.minimum or jnp.maximum.",
    "TracerArrayConversionError": f"{_PLACEHOLDER}NumPy cannot take them, even as an index. Use "
    "jax.numpy, and wrap a NumPy table in jnp.asarray before indexing it.",
    "TracerIntegerConversionError": f"{_PLACEHOLDER}they cannot index a list or set a range. Index "
    "a jnp array instead.",
    "ConcretizationTypeError": f"{_PLACEHOLDER}float(), int(), the math module and array sizes "
    "cannot use them. Use jax.numpy, and keep every shape fixed.",
    "NonConcreteBooleanIndexError": "A mask would change an array's shape. Use jnp.where instead.",
}


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    """Report any exception inside as an `InputError` that quotes the user's line."""
    try:
        yield
    except InducementError:
        raise
    except Exception as error:
        name, text = type(error).__name__, str(error).strip().partition("\n")[0]
        cause = _ADVICE.get(name, f"{name}: {text}")
        raise InputError(f"{doing} failed{_users_line(error)}. {cause}") from error


def _users_line(error: Exception) -> str:
    """The innermost line that is neither this package's nor a library's."""
    packages = [sys.modules.get(name) for name in ("inducement", "jax", "numpy", "pydantic")]
    folders = [Path(each.__file__).parent for each in packages if each and each.__file__]
    standard = Path(sysconfig.get_path("stdlib"))
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        ours = any(map(path.is_relative_to, folders)) or frame.filename.startswith("<frozen")
        if not ours and standard not in (path.parent, path.parent.parent):
            quoted = f" (`{frame.line}`)" if frame.line else ""
            return f" at {path.name}, line {frame.lineno}{quoted}"
    return ""
