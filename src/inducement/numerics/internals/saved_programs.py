"""Keeping whole programs on disk, so that a later process need not even trace them.

JAX's own cache finds a program by its traced text, and for a large program the tracing takes longer
than all its runs. This one finds it by the package's source and the structure of its inputs. It
uses the folder of JAX's cache, and does nothing if there is none.
"""

import functools
import hashlib
import io
import math
import os
import pickle
import platform
import re
import tempfile
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import jax
import jaxlib
from jax.experimental import serialize_executable

from inducement.numerics.arrays import Array

_PACKAGE = Path(__file__).parents[2]
_TRUSTED = {_PACKAGE.name, "builtins", "copyreg", "jax", "jaxlib", "numpy", "pathlib"}


def saved_program(jitted: Any, function: Callable, structure: Any) -> Any:
    """What stands in for `jitted`, which runs a function on leaves of this structure."""
    folder = jax.config.values["jax_compilation_cache_dir"]
    if not (folder and Path(folder).is_dir() and jax.default_backend() == "cpu"):
        return jitted
    if (described := _described(structure)) is None:
        return jitted
    name = f"{function.__module__}.{function.__qualname__}"
    return _SavedProgram(jitted, Path(folder, function.__name__), name + described)


class _SavedProgram:
    def __init__(self, jitted: Any, stem: Path, described: str) -> None:
        self._jitted, self._stem, self._described = jitted, stem, described
        self._ready: dict[Any, Callable] = {}
        self._lock = threading.Lock()

    def __call__(self, leaves: list[Array], **options: Any) -> Any:
        key = (*options.items(), *((leaf.shape, leaf.dtype) for leaf in leaves))
        with self._lock:
            if key not in self._ready:
                self._ready[key] = self._prepared(key, leaves, options)
        return self._ready[key](leaves)

    def clear_cache(self) -> None:
        self._ready.clear()
        self._jitted.clear_cache()

    def _prepared(self, key: Any, leaves: list[Array], options: dict[str, Any]) -> Callable:
        digest = hashlib.sha256(repr((_installation(), self._described, key)).encode()).hexdigest()
        path = self._stem.with_name(f"{self._stem.name}-{digest}.program")
        with suppress(Exception):  # A missing or damaged file is simply made again.
            checksum, content = pickle.loads(path.read_bytes())
            if checksum == hashlib.sha256(content).digest():
                return _loaded(*pickle.loads(content))
        lowered = self._jitted.lower(leaves, **options)
        calls = set(re.findall(r"custom_call @(\w+)", lowered.as_text()))
        if not all(name.startswith("lapack_") for name in calls):  # A callback is this process's.
            return lowered.compile()
        with _out_of_jaxs_cache():
            program = lowered.compile()
        with suppress(Exception):
            _write(path, pickle.dumps((serialize_executable.serialize(program), bool(calls))))
        return program


def _loaded(serialized: tuple, calls_lapack: bool) -> Callable:
    if calls_lapack:
        _load_lapack()
    return serialize_executable.deserialize_and_load(*serialized)


@functools.cache
def _load_lapack() -> None:
    """JAX loads that library when it first lowers a call to it."""
    jax.jit(jax.lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((2, 2), "float32"))


def _out_of_jaxs_cache() -> AbstractContextManager:
    """XLA cannot save a program that it has loaded, so none of these may be there to load."""
    from jax._src.config import persistent_cache_min_compile_time_secs

    return persistent_cache_min_compile_time_secs(math.inf)


def _write(path: Path, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        pickle.dump((hashlib.sha256(content).digest(), content), file)
    Path(file.name).replace(path)


class _OwnCodeOnly(pickle.Pickler):
    """Fails on anything that holds a user's class or function, which may change between runs."""

    def reducer_override(self, obj: Any) -> Any:
        module = getattr(obj, "__module__", None) or type(obj).__module__
        if module.partition(".")[0] not in _TRUSTED:
            raise pickle.PicklingError
        return NotImplemented


def _described(structure: Any) -> str | None:
    """All that tracing could depend on; None if that includes a user's own code."""
    kind, details = structure.node_data() or (type(None), "leaf")
    inner = [x for x in details if isinstance(x, type(structure))] if type(details) is tuple else []
    children = list(map(_described, structure.children() + inner))
    text = f"{kind.__module__}.{kind.__qualname__}{details!r}"
    try:
        _OwnCodeOnly(io.BytesIO()).dump((kind, details))
    except Exception:  # Whatever cannot be pickled cannot be vouched for.
        return None
    is_whole = all(children) and " at 0x" not in text
    return f"{text}({','.join(filter(None, children))})" if is_whole else None


@functools.cache
def _installation() -> tuple[Any, ...]:
    """What else a program depends on. The host's name stands for its processor."""
    source = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_PACKAGE.rglob("*.py")))))
    versions = jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS")
    return source.hexdigest(), versions, platform.node(), platform.machine(), jax.device_count()
