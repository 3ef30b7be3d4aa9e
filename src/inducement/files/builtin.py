"""The built-in example scenarios."""

from pathlib import Path

from inducement.spec.errors import InputError, suggest

_FOLDER = Path(__file__).with_name("examples")


def example_names() -> list[str]:
    """The names that `load` and every command accept in place of a file.

    Returns:
        The built-in examples' names, sorted.

    Example:
        >>> "sales-plan" in inducement.example_names()
        True
    """
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def example_text(name: str) -> str:
    """An example's file, comments included."""
    if name not in example_names():
        raise InputError(f"there is no example called '{name}'. {suggest(name, example_names())}")
    return (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")


def copy_example(name: str, path: Path, *, force: bool = False) -> None:
    """Write an example to a file of the user's own."""
    from inducement.files.guard import Guard  # `--help` lists the examples, and needs no guard.

    Guard("new", force=force).write_text(path, example_text(name))
