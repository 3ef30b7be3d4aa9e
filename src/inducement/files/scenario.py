"""Scenarios: a game with the rules and strategies to try in it.

Reading and checking one imports no JAX. Its game and players are made when first used.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inducement.files.atomic import real_path
from inducement.files.builtin import example_names, example_text
from inducement.files.guard import Guard, is_among
from inducement.spec import limits
from inducement.spec.checking import Checked, check
from inducement.spec.documents import LINE_UPS, Document, overridden, parse_document
from inducement.spec.errors import InputError, located, suggest
from inducement.spec.payoffs import SIDES, in_costs

if TYPE_CHECKING:
    from inducement.model.game import Game
    from inducement.model.protocol import Rule, Strategy


@dataclass(frozen=True, eq=False)
class Scenario:
    """A checked scenario. Get one from `load` or `from_formulas`."""

    name: str
    written: Document = field(repr=False)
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
            object.__setattr__(self, "checked", check(self.written, self.folder))

    @cached_property
    def document(self) -> Document:
        """The tables that decide its numbers: with costs for any payoffs, and without labels."""
        return {key: table for key, table in in_costs(self.written).items() if key != "labels"}

    @property
    def wording(self) -> dict[str, Any]:
        """The rest, which decides how reports read: the labels, and who states a payoff."""
        labels = self.checked.spec.labels
        payoffs = [side for side in SIDES if "payoff" in self.written[side]]
        return {"labels": labels.given() if labels else {}, "payoffs": payoffs}

    @cached_property
    def game(self) -> Game:
        from inducement.files.compile_spec import game_from

        with located(self.name):
            return game_from(self.checked)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        from inducement.files.players import players_of

        return self.resolving(players_of(self.checked.spec.principal.rules))

    def resolving(self, rules: Mapping[str, Rule]) -> dict[str, Rule]:
        """The same rules, with each menu's offers looked up in this scenario."""
        from inducement.files.menus import with_offers_resolved

        with located(self.name):
            return with_offers_resolved(rules, self.document, self.folder, self.parameters)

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
    def files(self) -> dict[Path, str]:
        """Its own file and those that its rules and strategies name, with what to call each."""
        named = {path: "a file that the scenario names" for *_, path in self._path_settings()}
        return named | ({self.path: "the scenario"} if self.path else {})

    def _path_settings(self) -> Iterator[tuple[str, str, str, str, Path]]:
        """For each setting that is a file, the four keys that lead to it, and the file."""
        for player, key in LINE_UPS:
            for name, choice in getattr(getattr(self.checked.spec, player), key).items():
                for setting, value in choice.settings:
                    if isinstance(value, Path):
                        yield player, key, name, setting, value

    def set(self, overrides: Mapping[str, Any] | None = None, /, **named: Any) -> Scenario:
        """A copy with parameters, `horizon` or dotted paths such as `types.theta.sd` changed.

        A value may be traced by JAX, so `grad` and `vmap` reach from here to a cost.
        """
        with located(self.name):
            document = overridden(self.written, _merged(overrides, named))
        return Scenario(self.name, document, self.folder, self.text, self.path)

    def to_toml(self) -> str:
        """The scenario as the text of a file."""
        from inducement.files.toml_text import to_toml

        return to_toml(self.written)

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the scenario to a file, in which its relative paths lead where they did.

        It may replace the file that it was read from, or one that `save` wrote, if nobody has
        changed that since. Anything else that is in the way is an error, unless `force` is true.
        """
        if self.path is not None and is_among(Path(path), [self.path]):
            # Under a name of its own, so that no other scenario may then replace the user's file.
            guard = Guard("Scenario.save in place", force=force or self._is_as_read(self.path))
        else:
            guard = Guard("Scenario.save", self.files, force)
        self.write(path, guard)

    def _is_as_read(self, path: Path) -> bool:
        try:
            return _read(path) == self.text and bool(path.stat().st_mode & stat.S_IWUSR)
        except InputError:
            return False

    def write(self, path: str | Path, guard: Guard) -> None:
        """As `save`, for a command that has a guard of its own."""
        from inducement.files.toml_text import plain, to_toml

        document, folder = plain(self.written), real_path(Path(path).parent)
        for player, key, name, setting, file in self._path_settings():
            entry = document[player][key][name]
            given = entry.get(setting) if isinstance(entry, dict) else None
            # The file's own name is kept, since it may be a link to the latest version.
            place = real_path(file.parent) / file.name
            if given and real_path(folder / given) != real_path(place):
                entry[setting] = Path(os.path.relpath(place, folder)).as_posix()
        guard.write_text(path, to_toml(document, self.text))


def load(
    source: str | Path | None = None, overrides: Mapping[str, Any] | None = None, /, **named: Any
) -> Scenario:
    """Read a scenario file, or a built-in example.

    Args:
        source: A path, or an example's name. The default is `prototype`. Once it has been given by
            position, `source=` sets a parameter of that name.
        overrides: New values for parameters, `horizon`, or dotted paths such as `types.theta.sd`.
        **named: More overrides, for names that need no dot.

    Returns:
        The checked scenario.

    Example:
        >>> inducement.load("prototype", {"types.theta.sd": 2}, beta=0.5).parameters
        {'beta': 0.5}
    """
    source = named.pop("source", "prototype") if source is None else source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a scenario's source is a path or an example's name, not {source!r}.")
    path = Path(source)
    with located(str(source)):
        is_example = isinstance(source, str) and source in example_names() and not path.is_file()
        text = example_text(str(source)) if is_example else _read(path)
        document = overridden(parse_document(text), _merged(overrides, named))
    file = None if is_example else path.absolute()
    return Scenario(str(source), document, path.absolute().parent, text, file)


def _merged(overrides: Mapping[str, Any] | None, named: dict[str, Any]) -> dict[str, Any]:
    """`overrides=` is the mapping if it is one, and otherwise sets a parameter of that name."""
    by_keyword: Mapping[str, Any] = {}
    if isinstance(named.get("overrides", 0), Mapping | None):
        by_keyword = named.pop("overrides") or {}
    if not isinstance(overrides, Mapping | None):
        raise InputError(
            f"give the overrides as a mapping from names to values, not {overrides!r}."
        )
    return {**(overrides or {}), **by_keyword, **named}


def from_formulas(**tables: Any) -> Scenario:
    """A scenario with no file.

    Args:
        **tables: A scenario file's top-level keys, and its tables as dictionaries.

    Returns:
        The checked scenario.

    Example:
        >>> scenario = inducement.from_formulas(
        ...     horizon=8,
        ...     types={"base": {"mean": 100, "sd": 10}},
        ...     signals={"sales": {"value": "base + effort", "noise_sd": 5}},
        ...     principal={
        ...         "actions": ["bonus"],
        ...         "cost": "bonus - sales",
        ...         "contract": {"bonus": "0.3*max(0, sales - base)"},
        ...         "rules": {"ratchet": {"kind": "formula", "next": {"base": "max(base, sales)"}}},
        ...     },
        ...     agent={"actions": ["effort"], "cost": "effort^2/60 - bonus"},
        ... )
        >>> list(scenario.rules)
        ['ratchet']
    """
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
