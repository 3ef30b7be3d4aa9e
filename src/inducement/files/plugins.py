"""Importing the modules that hold users' own rules and strategies."""

import importlib
from collections.abc import Iterable


def import_plugins(modules: Iterable[str]) -> None:
    """Import each module that the user named."""
    for module in modules:
        importlib.import_module(module)
