"""Importing the modules that hold users' own rules and strategies.

A class registers its `kind` as it is defined. Only the user names a module, never a scenario.
"""

import importlib
import importlib.util
import sys
import types
import zlib
from collections.abc import Iterable
from pathlib import Path

from inducement.spec.errors import InputError, located
from inducement.spec.mistakes import users_code


def import_plugins(modules: Iterable[str]) -> None:
    """Import each module or .py file that the user named."""
    for module in modules:
        with located(f"--import {module}"), users_code("importing it"):
            if module.endswith(".py"):
                _import_file(Path(module).resolve())
            else:
                _search_also(Path.cwd())
                importlib.import_module(module)


def plugin_files(modules: Iterable[str]) -> list[Path]:
    """The files of modules that `import_plugins` has imported."""
    files = (
        module if module.endswith(".py") else getattr(sys.modules.get(module), "__file__", None)
        for module in modules
    )
    return [Path(file) for file in files if file]


def _import_file(path: Path) -> None:
    if not path.is_file():
        raise InputError("there is no such file. Check its name and folder.")
    # The name is the same in every process, for pickling, and cannot hide another module.
    name = f"inducement_plugin_{zlib.crc32(bytes(path)):08x}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    _search_also(path.parent)
    if name in sys.modules:
        return
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise


def import_source(name: str, path: Path, source: bytes) -> None:
    """Run a module that the user imported in another process, in place of any older copy."""
    _search_also(path.parent)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    with users_code(f"importing {path.name} on a worker"):
        exec(compile(source, path, "exec"), vars(module))


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
