"""What is kept of a pairing's rounds besides each run's totals: curves, and some whole paths."""

import numpy as np

from inducement.model.curves import Curves
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.numerics.arrays import Array


def recorded_width(game: Game) -> int:
    """The length of `Played.recorded`."""
    return len(game.names.variables) + len(game.names.types) + len(game.names.costs)


def group_size(game: Game) -> int:
    """The number of agents in one run."""
    return 1 if game.peers is None else int(game.peers.count)


class RunningMoments:
    """By round and variable: how many runs count, their mean, and their squared spread."""

    def __init__(self, rounds: int, width: int) -> None:
        self.count, self.mean, self.squares = np.zeros((3, rounds, width))

    @np.errstate(over="ignore", invalid="ignore")  # Play that diverges is reported as unbounded.
    def fill(self, span: slice, values: Array, counts: Array | None = None) -> None:
        """From `[rounds, variables, runs]`, of which `counts` marks those that count, if given."""
        where = True if counts is None else counts
        self.count[span] = values.shape[2] if counts is None else counts.sum(axis=2)
        self.mean[span] = values.sum(axis=2, where=where) / np.maximum(self.count[span], 1)
        self.squares[span] = ((values - self.mean[span, :, None]) ** 2).sum(axis=2, where=where)

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: "RunningMoments") -> None:
        gap, share = other.mean - self.mean, other.count / np.maximum(self.count + other.count, 1)
        self.squares += other.squares + gap**2 * self.count * share
        self.mean += gap * share
        self.count += other.count


class Recording:
    """Of one pairing, for the selected runs of one block, and then of those merged into it."""

    def __init__(self, game: Game, selected: Array | slice, paths: int, *, curves: bool) -> None:
        self.game, self.selected = game, selected
        rounds, width = game.clock.rounds, recorded_width(game)
        self.shown = width - len(game.names.costs)
        self.paths = [np.zeros((paths, rounds, width * (group_size(game) if paths else 1)))]
        """Those of a group have its members side by side."""
        ranges = len(game.plausible_places)
        self.moments = RunningMoments(rounds, width + ranges + 1) if curves else None
        """Of `Played.recorded`, then of leaving each plausible range, then of regret."""

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, span: slice, played: Array, is_worked: Array | None, benchmark: Array) -> None:
        """Some rounds of `Played.recorded`, and of the same under known types. Runs come last."""
        played, (paths,), counts = played[..., self.selected], self.paths, None
        paths[:, span] = played[:, : paths.shape[2], : len(paths)].transpose(2, 0, 1)
        played = played[:, : recorded_width(self.game)]
        if is_worked is not None:
            is_worked = is_worked[:, self.selected]
            paths[:, span, : self.shown][~is_worked[:, : len(paths)].T] = np.nan
        if self.moments is None:
            return
        cost, level = self.shown + PRINCIPAL, played[:, self.game.plausible_places]
        if ranges := self.game.plausible:
            level = (level < ranges.lower[:, None]) | (level > ranges.upper[:, None])
        regret = played[:, cost] - benchmark[:, cost, self.selected]
        values = np.concatenate([played, level, regret[:, None]], axis=1)
        if is_worked is not None:
            counts = np.repeat(is_worked[:, None], values.shape[1], axis=1)
            counts[:, self.shown : played.shape[1]] = counts[:, -1] = True
        self.moments.fill(span, values, counts)

    def merge(self, other: "Recording", most_paths: int) -> None:
        if (room := most_paths - sum(map(len, self.paths))) > 0:
            self.paths.append(other.paths[0][:room])
        if self.moments and other.moments:
            self.moments.merge(other.moments)

    def whole_paths(self) -> Array | None:
        """`[agents, rounds, variables]`. The members of a group come one after another."""
        if not (kept := [each for each in self.paths if len(each)]):
            return None
        paths, width = np.concatenate(kept), recorded_width(self.game)
        by_member = paths.reshape(*paths.shape[:2], -1, width).swapaxes(1, 2)
        return by_member.reshape(-1, paths.shape[1], width)

    def curves(self) -> Curves | None:
        """None if none were asked for, or no run was selected."""
        if self.moments is None or not self.moments.count.any():
            return None
        count, shown = self.moments.count, self.shown
        edges = [shown, recorded_width(self.game), -1]
        mean, costs, outside, regret = np.split(self.moments.mean, edges, 1)
        variance = self.moments.squares[:, :shown] / np.maximum(count[:, :shown] - 1, 1)
        mean, variance = (np.where(count[:, :shown] > 0, x, np.nan) for x in (mean, variance))
        present = count[:, 0] / count[:, -1] if self.game.leaves_any_round else None
        return Curves(costs, regret[:, 0], mean, variance, outside, present)
