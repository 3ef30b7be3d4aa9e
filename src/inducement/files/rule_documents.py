"""One linear rule as JSON values, which a saved rule and each offer of a saved menu hold."""

from typing import Any

import numpy as np

from inducement.model.names import Names
from inducement.numerics.arrays import Array
from inducement.rules.tabulated import ROLES, RuleTable, require_room_for
from inducement.spec import limits
from inducement.spec.settings import KeyedError, Rounds, RoundsOrNone, Settings

_MOST_MODES = 64


def document_of(table: RuleTable) -> dict[str, Any]:
    """The keys of a `RuleDocument`."""
    return {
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


class RuleDocument(Settings):
    names: _SavedNames
    horizon: Rounds
    history: RoundsOrNone = 0
    exploration: RoundsOrNone | None = None
    first_memory: Any
    mode_transition: Any
    modes: tuple[_Mode, ...]


def table_in(document: RuleDocument) -> RuleTable:
    """Raises `KeyedError` if a matrix has the wrong shape, or holds anything but numbers."""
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
