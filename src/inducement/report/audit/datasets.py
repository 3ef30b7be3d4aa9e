"""An audit as tidy tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inducement.cases.rows import Row
from inducement.files.tables import Columns
from inducement.model.game import Game
from inducement.numerics.arrays import Array


def variable_names(game: Game) -> list[str]:
    """The names of the variables in curves and paths."""
    return [*game.names.variables, *(f"{name}_estimate" for name in game.names.types)]


def _distinct(columns: Sequence[tuple[str, Array]]) -> dict[str, Array]:
    """Columns by name. A user's name that is already taken gains an underscore."""
    table: dict[str, Array] = {"rule": None, "strategy": None}
    for name, values in columns:
        while name in table:
            name += "_"
        table[name] = values
    return table


def _stacked(rows: Sequence[Row], tables: Sequence[dict[str, Array]]) -> dict[str, Any]:
    lengths = [len(table["round"]) for table in tables]
    stacked = {
        "rule": np.repeat(np.array([row.rule for row in rows], object), lengths),
        "strategy": np.repeat(np.array([row.strategy for row in rows], object), lengths),
    }
    names = [name for name in (tables[0] if tables else ()) if name not in stacked]
    return stacked | {name: np.concatenate([table[name] for table in tables]) for name in names}


def curves(game: Game, rows: Sequence[Row]) -> Columns:
    """A line for each row and round."""
    tables = []
    for rounds, each, cumulative in (row.trace for row in rows if row.trace):
        columns = [("round", rounds), *zip(game.names.costs, each.costs.T, strict=True)]
        columns += [("regret", each.regret), ("regret_cumulative", cumulative)]
        if game.prices_leaving:
            columns.append(("share_present", each.present))
        for i, name in enumerate(variable_names(game)):
            columns += [
                (f"{name}_mean", each.mean[:, i]),
                (f"{name}_sd", each.variance[:, i] ** 0.5),
            ]
        for i, name in enumerate(game.plausible.names if game.plausible else ()):
            columns.append((f"{name}_implausible", each.implausible[:, i]))
        tables.append(_distinct(columns))
    return _stacked(rows, tables)


def _runs_and_rounds(recorded: Array) -> tuple[Array, Array, Array]:
    """Recorded runs as lines: the run and round, each from 1, and the variables."""
    runs, rounds, width = recorded.shape
    run, round_ = np.indices((runs, rounds)).reshape(2, -1) + 1
    return run, round_, recorded.reshape(-1, width)


def _offers(row: Row, run: Array) -> Array:
    return np.full(len(run), "", object) if row.path_offers is None else row.path_offers[run - 1]


def paths(game: Game, rows: Sequence[Row]) -> Columns:
    """A line for each row, kept run and round."""
    names, tables = [*variable_names(game), *game.names.costs], []
    has_offers = any(row.path_offers is not None for row in rows)
    for row in rows:
        run, round_, values = _runs_and_rounds(row.paths)
        clock = [("run", run), ("round", round_ - game.clock.history)]
        if game.peers is not None:
            clock.append(("group", (run - 1) // int(game.peers.count) + 1))
        clock += [("offer", _offers(row, run))] * has_offers
        tables.append(_distinct([*clock, *zip(names, values.T, strict=True)]))
    return _stacked(rows, tables)
