"""Linear rules as versioned JSON files."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from inducement.files.guard import Guard
from inducement.model.game import Game
from inducement.model.names import Names
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array
from inducement.numerics.machine import require_memory
from inducement.rules.tabulated import ROLES, RuleTable, TabulatedRule, require_room_for
from inducement.spec import limits
from inducement.spec.errors import InputError, located
from inducement.spec.kinds import SavedSettings
from inducement.spec.settings import KeyedError, Rounds, RoundsOrNone, Settings

KIND = "inducement-rule"
FORMAT = 1

_REMEDY = "Write one with `inducement design SCENARIO --save FILE`."
_MOST_MODES = 64


class SavedRule(SavedSettings, Rule, kind="saved"):
    """The rule in a file that `design` wrote."""

    def memory_size(self, game: Game) -> int:
        return len(read_rule(self.path).first_memory)

    def build(self, game: Game) -> TabulatedRule:
        with located(str(self.path)):
            table = read_rule(self.path)
            if not game.has_quadratic_form:  # Bounds alone are no obstacle to playing it.
                game.require_quadratic(
                    "a saved rule", "Write the rule as a `formula` rule instead."
                )
            return table.build(game.quadratic)


def write_rule(
    table: RuleTable, path: str | Path, about: Mapping[str, Any], guard: Guard | None = None
) -> None:
    """Save a rule. `about` says what it was designed for, and never affects its play."""
    document = {
        "kind": KIND,
        "format": FORMAT,
        "about": about,
        "names": {role: getattr(table.names, role) for role in ROLES},
        "horizon": table.horizon,
        "history": table.history,
        "exploration": table.exploration,
        "first_memory": table.first_memory.tolist(),
        "mode_transition": table.mode_transition.tolist(),
        "modes": [
            {name: _written(each[:, mode]) for name, each in table.matrices.items()}
            for mode in range(len(table.mode_transition))
        ],
    }
    lines = (f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    (guard or Guard("design")).write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _written(by_round: Array) -> list[list[Any]]:
    """A matrix whose entries are each a number, or a list with a number for each round."""
    return [
        [(entry[0] if (entry == entry[0]).all() else entry).tolist() for entry in row]
        for row in np.moveaxis(by_round + 0.0, 0, -1)
    ]


class _SavedNames(Settings):
    types: tuple[str, ...]
    principal_actions: tuple[str, ...]
    agent_actions: tuple[str, ...]
    signals: tuple[str, ...]


class _Mode(Settings):
    offset: Any
    slope: Any
    estimate: Any
    update: Any
    noise: Any = None


class _Document(Settings):
    kind: str
    format: int
    about: Any = None
    names: _SavedNames
    horizon: Rounds
    history: RoundsOrNone = 0
    exploration: RoundsOrNone | None = None
    first_memory: Any
    mode_transition: Any
    modes: tuple[_Mode, ...]


def read_rule(path: str | Path) -> RuleTable:
    """Read and check a saved rule."""
    with located(str(path)):
        try:
            status = Path(path).stat()
            require_memory(10.0 * status.st_size, "reading this file", _REMEDY)
            return _table_in(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"cannot read this saved rule ({error.strerror}). {_REMEDY}") from None


def read_about(path: str | Path) -> dict[str, Any]:
    """What a file that `read_rule` accepts says about itself. Its entries are unchecked."""
    about = json.loads(Path(path).read_bytes()).get("about")
    return about if isinstance(about, dict) else {}


@functools.lru_cache(maxsize=4)  # A sweep builds the same rule many times.
def _table_in(content: bytes) -> RuleTable:
    try:
        given = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not JSON, or it is cut short ({error}). {_REMEDY}") from None
    if not isinstance(given, dict) or given.get("kind") != KIND:
        raise InputError(f'this is not a saved rule: it lacks "kind": "{KIND}". {_REMEDY}')
    if given.get("format") != FORMAT:
        raise InputError(
            f"format: this version of Inducement reads format {FORMAT}, and the file has "
            f"{given.get('format')!r:.40}. Upgrade Inducement, or design the rule again."
        )
    try:
        return _checked(_Document(**given))
    except KeyedError as error:
        raise InputError(f"{error} If the file is damaged, design the rule again.") from None


def _checked(document: _Document) -> RuleTable:
    names, modes = Names(**dict(document.names)), document.modes
    if not 1 <= len(modes) <= _MOST_MODES:
        raise KeyedError("modes", f"expected from 1 to {_MOST_MODES} of them.")
    if not isinstance(document.first_memory, list) or not document.first_memory:
        raise KeyedError("first_memory", "expected a list of at least one number.")
    memory, signals = len(document.first_memory), len(names.signals)
    first_memory = _numbers("first_memory", document.first_memory)
    transition = _matrix("mode_transition", document.mode_transition, (len(modes),) * 2, 1)[0]
    if (transition < 0).any() or not np.allclose(transition.sum(axis=1), 1, rtol=0, atol=1e-9):
        raise KeyedError("mode_transition", "each row must hold chances that sum to 1.")
    shapes = {
        "offset": (len(names.principal_actions), 1 + memory),
        "slope": (len(names.principal_actions), signals),
        "estimate": (len(names.types), 1 + memory),
        "update": (memory, 1 + memory + signals),
    }
    if any(mode.noise is not None for mode in modes):
        noise = modes[0].noise
        first_row = noise[0] if isinstance(noise, list) and noise else None
        shapes["noise"] = (memory, len(first_row) if isinstance(first_row, list) else 1)
    rounds, matrices = document.horizon + document.history, {}
    for name, shape in shapes.items():
        by_mode = [
            _matrix(f"modes.{number}.{name}", getattr(mode, name), shape, rounds)
            for number, mode in enumerate(modes, 1)
        ]
        matrices[name] = np.stack(np.broadcast_arrays(*by_mode), axis=1)
    clock = document.horizon, document.history
    return RuleTable(names, *clock, first_memory, transition, matrices, document.exploration)


def _matrix(key: str, given: Any, shape: tuple[int, int], rounds: int) -> Array:
    """(rounds, rows, columns), or one round if no entry varies."""
    rows, columns = shape
    if not (
        isinstance(given, list)
        and len(given) == rows
        and all(isinstance(row, list) and len(row) == columns for row in given)
    ):
        raise KeyedError(key, f"expected a {rows} by {columns} matrix, as a list of rows.")
    entries = [entry for row in given for entry in row]
    lengths = {len(entry) for entry in entries if isinstance(entry, list)}
    if wrong := lengths - {rounds}:
        raise KeyedError(key, f"a list has {min(wrong):,} numbers where {rounds:,} are needed.")
    require_room_for(len(entries) * max(lengths, default=1))
    matrix = np.empty((max(lengths, default=1), len(entries)))
    for place, entry in enumerate(entries):
        matrix[:, place] = _numbers(key, entry if isinstance(entry, list) else [entry])
    return matrix.reshape(len(matrix), rows, columns)


def _numbers(key: str, given: list[Any]) -> Array:
    for each in given:
        if type(each) not in (int, float) or not abs(each) <= limits.MAGNITUDE:
            raise KeyedError(key, f"expected a finite number, not {each!r:.40}.")
    return np.array(given, float)
