"""Scenarios: a game with the rules and strategies to try in it.

Reading and checking one imports no JAX. Its game and players are made when first used.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inducement.files.atomic import write_text
from inducement.files.builtin import example_names, example_text
from inducement.spec import limits
from inducement.spec.checking import Checked, check
from inducement.spec.documents import LINE_UPS, Document, overridden, parse_document
from inducement.spec.errors import InputError, located, suggest

if TYPE_CHECKING:
    from inducement.model.game import Game
    from inducement.model.protocol import Rule, Strategy


@dataclass(frozen=True, eq=False)
class Scenario:
    """A checked scenario. Get one from `load` or `from_formulas`."""

    name: str
    document: Document = field(repr=False)
    """Its tables, with overrides applied and the default line-ups filled in."""
    folder: Path = field(repr=False)
    """Where its relative paths start."""
    text: str = field(default="", repr=False)
    """The file as it was read, whose comments and layout `save` keeps."""
    path: Path | None = field(default=None, repr=False)
    """The file that it was read from, if any."""
    checked: Checked = field(init=False, repr=False)

    def __post_init__(self) -> None:
        with located(self.name):
            object.__setattr__(self, "checked", check(self.document, self.folder))

    @cached_property
    def game(self) -> Game:
        from inducement.files.compile_spec import game_from

        with located(self.name):
            return game_from(self.checked)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        from inducement.files.players import players_of

        return players_of(self.checked.spec.principal.rules)

    @cached_property
    def strategies(self) -> dict[str, Strategy]:
        from inducement.files.players import players_of

        return players_of(self.checked.spec.agent.strategies)

    @property
    def parameters(self) -> dict[str, float]:
        """Each parameter's value."""
        return self.checked.parameters

    @property
    def notes(self) -> tuple[str, ...]:
        """Things that are allowed but may be slips, such as an unused parameter."""
        return self.checked.notes

    @property
    def files(self) -> list[Path]:
        """Its own file, and those that its rules and strategies name."""
        spec = self.checked.spec
        choices = [*spec.principal.rules.values(), *spec.agent.strategies.values()]
        values = [self.path, *(value for choice in choices for _, value in choice.settings)]
        return [value for value in values if isinstance(value, Path)]

    def set(self, overrides: Mapping[str, Any] | None = None, /, **named: Any) -> Scenario:
        """A copy with parameters, `horizon` or dotted paths such as `types.theta.sd` changed.

        A value may be traced by JAX, so `grad` and `vmap` reach from here to a cost.
        """
        with located(self.name):
            document = overridden(self.document, {**(overrides or {}), **named})
        return Scenario(self.name, document, self.folder, self.text, self.path)

    def to_toml(self) -> str:
        """The scenario as the text of a file."""
        from inducement.files.toml_text import to_toml

        return to_toml(self.document)

    def save(self, path: str | Path) -> None:
        """Write the scenario to a file, in which its relative paths lead where they did."""
        from inducement.files.toml_text import to_toml

        document, folder = overridden(self.document, {}), Path(path).resolve().parent
        for player, key in LINE_UPS:
            for name, choice in getattr(getattr(self.checked.spec, player), key).items():
                entry = document[player][key][name]
                for setting, value in choice.settings:
                    given = entry.get(setting) if isinstance(entry, dict) else None
                    if isinstance(value, Path) and given and not Path(given).is_absolute():
                        entry[setting] = Path(os.path.relpath(value.resolve(), folder)).as_posix()
        write_text(path, to_toml(document, self.text))


def load(
    source: str | Path = "prototype", overrides: Mapping[str, Any] | None = None, /, **named: Any
) -> Scenario:
    """Read a scenario file, or a built-in example by name, with overrides as in `Scenario.set`."""
    path = Path(source)
    with located(str(source)):
        is_example = isinstance(source, str) and source in example_names() and not path.is_file()
        text = example_text(str(source)) if is_example else _read(path)
        document = overridden(parse_document(text), {**(overrides or {}), **named})
    file = None if is_example else path.absolute()
    return Scenario(str(source), document, path.absolute().parent, text, file)


def from_formulas(**tables: Any) -> Scenario:
    """A scenario with no file. The keywords are a scenario file's top-level keys and tables."""
    return Scenario("scenario", overridden(tables, {}), Path.cwd())


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.FILE_CHARACTERS + 1)
    except FileNotFoundError:
        nearby = [str(other) for other in path.parent.glob("*.toml")]
        advice = suggest(str(path), [*example_names(), *nearby])
        raise InputError(f"there is no such file or built-in example. {advice}") from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"cannot read this ({error.strerror}). Name a scenario file.") from None
    if len(text) > limits.FILE_CHARACTERS:
        raise InputError(f"a scenario may hold at most {limits.FILE_CHARACTERS:,} characters.")
    return text
