"""A log's conditions, checked against the game's and looked up by agent and round."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inducement.files.logs import Log
from inducement.model.conditions import Chance, Cycle
from inducement.model.game import Game
from inducement.spec.errors import InputError


def cycle_names(game: Game) -> list[str]:
    """The conditions that the clock gives, and that need no column."""
    pairs = zip(game.names.conditions, game.conditions.each, strict=True)
    return [name for name, condition in pairs if isinstance(condition, Cycle)]


def checked_conditions(game: Game, log: Log, rounds: np.ndarray) -> np.ndarray | None:
    """`[rows, conditions]`, with the cycles filled in. `rounds` are the rows' in the game."""
    columns = []
    for i, name in enumerate(game.names.conditions):
        condition = game.conditions.each[i]
        logged = np.full(len(log), np.nan) if log.conditions is None else log.conditions[:, i]
        if isinstance(condition, Cycle):
            values = condition.value(None, rounds)
            if (odd := abs(logged - values) > 1e-3 * abs(condition.values).max()).any():
                at = int(odd.argmax())
                raise InputError(
                    f"{log.where(at)} has {name} = {logged[at]:g}, but that is round "
                    f"{rounds[at] + 1:,} of the game, in which its cycle is {values[at]:g}. Say "
                    "in which round of the game the log starts, with --first-round."
                )
            logged = values
        elif isinstance(condition, Chance) and (odd := abs(logged * (1 - logged)) > 0).any():
            raise InputError(
                f"{log.where(int(odd.argmax()))} has {name} = {logged[odd.argmax()]:g}, but a "
                "condition with a `chance` is 1 or 0, yes or no, or true or false. Correct it, or "
                f"give a test such as --column '{name}=HEADER > 0'."
            )
        columns.append(logged)
    return np.column_stack(columns) if columns else None


@dataclass(frozen=True, eq=False)
class LoggedConditions:
    """Rounds here are the log's, from zero."""

    log: Log

    @cached_property
    def shared(self) -> np.ndarray:
        """`[rounds, conditions]`: each round's value, if agents never differ in it. Else NaN."""
        log = self.log
        assert log.conditions is not None
        table = np.full((log.round_count, log.conditions.shape[1]), np.nan)
        for column, values in zip(table.T, log.conditions.T, strict=True):
            known = ~np.isnan(values)
            column[log.rounds[known]] = values[known]
            # In a log whose agents never meet, nothing shows that a condition is shared.
            is_compared = known.sum() > np.isfinite(column).sum()
            if not is_compared or (column[log.rounds[known]] != values[known]).any():
                column[:] = np.nan
        return table

    def in_rounds(self, rounds: np.ndarray) -> np.ndarray:
        """The shared values in any rounds, with a last axis of conditions."""
        inside = (rounds >= 0) & (rounds < len(self.shared))
        return np.where(inside[..., None], self.shared[rounds * inside], np.nan)

    def later(self, ahead: int) -> np.ndarray:
        """`[rows, conditions]`: what each row's agent met so many rounds later. NaN if unknown."""
        log = self.log
        assert log.conditions is not None
        keys = (log.agents.astype(np.int64) << 31) + log.rounds
        rows = np.searchsorted(keys, keys + ahead).clip(max=len(keys) - 1)
        own = np.where((keys[rows] == keys + ahead)[:, None], log.conditions[rows], np.nan)
        return np.where(np.isnan(own), self.in_rounds(log.rounds + ahead), own)
