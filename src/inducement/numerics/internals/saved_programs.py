"""Keeping whole programs on disk, so that a later process need not even trace them.

JAX's own cache finds a program by its traced text, and for a large program the tracing takes longer
than all its runs. This one finds it by the package's source and the structure of its inputs. It
uses the folder of JAX's cache, and does nothing if there is none.
"""

import functools
import hashlib
import os
import pickle
import platform
import tempfile
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import jaxlib
from jax.experimental import serialize_executable

from inducement.numerics.arrays import Array

_PACKAGE = Path(__file__).parents[2]


class SavedProgram:
    """Stands in for a program whose leaves have this structure. `jit` makes it, given a name."""

    def __init__(self, jit: Callable[[str], Any], name: str, structure: Any) -> None:
        self._jit, self._jitted, self._name, self._structure = jit, jit(name), name, structure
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
        folder = jax.config.values["jax_compilation_cache_dir"]
        described = _described(self._structure)
        if not (folder and described and Path(folder).is_dir() and jax.default_backend() == "cpu"):
            return functools.partial(self._jitted, **options)
        digest = hashlib.sha256(repr((_installation(), described, key)).encode()).hexdigest()
        path = Path(folder, f"{self._name}-{digest}.program")
        with suppress(Exception):  # A missing or damaged file is simply made again.
            checksum, content = pickle.loads(path.read_bytes())
            if checksum == hashlib.sha256(content).digest():
                return serialize_executable.deserialize_and_load(*pickle.loads(content))
        # XLA cannot save what it has loaded, so a name used only once keeps JAX's cache out of it.
        lowered = self._jit(f"{self._name}_{uuid.uuid4().hex}").lower(leaves, **options)
        program = lowered.compile()
        # A call to LAPACK works only once tracing has loaded that library.
        if "custom_call" not in lowered.as_text():
            with suppress(Exception):
                _write(path, pickle.dumps(serialize_executable.serialize(program)))
        return program


def _write(path: Path, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        pickle.dump((hashlib.sha256(content).digest(), content), file)
    Path(file.name).replace(path)


def _described(structure: Any) -> str | None:
    """All that tracing could depend on; None if that includes a user's own code."""
    kind, details = structure.node_data() or (type(None), "leaf")
    inner = [x for x in details if isinstance(x, type(structure))] if type(details) is tuple else []
    children = list(map(_described, structure.children() + inner))
    text = f"{kind.__module__}.{kind.__qualname__}{details!r}"
    is_ours = (
        kind.__module__.partition(".")[0] in ("builtins", _PACKAGE.name) and " at 0x" not in text
    )
    return f"{text}({','.join(filter(None, children))})" if is_ours and all(children) else None


@functools.cache
def _installation() -> tuple[Any, ...]:
    """What else a program depends on. The host's name stands for its processor."""
    source = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_PACKAGE.rglob("*.py")))))
    versions = jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS")
    return source.hexdigest(), versions, platform.node(), platform.machine(), jax.device_count()
