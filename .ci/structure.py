"""Checks on the source's shape that import-linter's layers leave out. Run it from the root."""

import ast
import graphlib
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import grimp

SOURCE = Path("src/inducement")
TEXTS = {path: path.read_text("utf-8") for path in sorted(SOURCE.rglob("*.py"))}
TREES = {path: ast.parse(text) for path, text in TEXTS.items()}
LARGEST_SHARE = 0.25


def import_circles() -> Iterator[str]:
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("inducement", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        yield "These files import each other: " + " <- ".join(error.args[1])


def modules_in_strings() -> Iterator[str]:
    """A module that is named in a string is hidden from every check on imports."""
    packages = "|".join(path.name for path in SOURCE.iterdir() if path.is_dir())
    pattern = re.compile(rf"inducement\.({packages})([.:]\w+)+")
    for path, tree in TREES.items():
        own = path.relative_to(SOURCE).parts[0]
        for node in ast.walk(tree):
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_text and (found := pattern.fullmatch(node.value)) and found[1] != own:
                yield f"{path}:{node.lineno} reaches another package by a string."


def names_with_two_meanings() -> Iterator[str]:
    homes = defaultdict(list)
    for path, tree in TREES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(str(path))
    for name, paths in homes.items():
        if len(paths) > 1:
            yield f"The class name {name} has several meanings: {', '.join(paths)}"


def oversized_packages() -> Iterator[str]:
    lines: Counter[str] = Counter()
    for path, text in TEXTS.items():
        lines[path.relative_to(SOURCE).parts[0]] += text.count("\n")
    for package, count in lines.items():
        if count > LARGEST_SHARE * lines.total():
            yield f"{package} holds {count / lines.total():.0%} of the source."


checks = import_circles, modules_in_strings, names_with_two_meanings, oversized_packages
sys.exit("\n".join(fault for check in checks for fault in check()) or None)
