"""What all the matches of a job share: the sums wanted, the draws, and the myopic agent."""

from functools import cached_property

import numpy as np

from inducement.model.action_ranges import open_ends
from inducement.model.best_action import action_search, default_ranges
from inducement.model.conditions import Chance
from inducement.model.game import Game
from inducement.model.myopic import SearchingMyopic, myopic_agent
from inducement.model.quadratic.conditional import why_not_conditionally_quadratic
from inducement.model.round import world_of
from inducement.model.tilt import round_tilt
from inducement.model.type_process import Lognormal
from inducement.numerics.arrays import Array
from inducement.numerics.quadrature import stratified_normals
from inducement.solvers.grid.columns import Columns
from inducement.solvers.grid.states import modes_of
from inducement.solvers.interface import Job

BATCH = 64
"""Runs whose draws are stratified together. Batches are independent, so they give an error."""
BUNDLE = 8 * BATCH
"""Runs that are drawn at once."""

_TIGHT = 0.005


class Setting:
    def __init__(self, job: Job, patiences: tuple[float, ...]) -> None:
        game, seed = job.game, job.sampling.seed
        self.game, self.world, self.modes, self.seed = game, world_of(game), modes_of(game), seed
        self.columns = Columns(game, patiences)
        self.detail = 1.5 if job.accuracy.tolerance < _TIGHT else 1.0
        """Of the nodes for noise. They are not refined, as each number of them is a new program."""
        self.myopic = myopic_agent(game, None, is_precise=True)
        if isinstance(self.myopic, SearchingMyopic) and self.detail > 1:
            self.myopic = SearchingMyopic(action_search(game, detail=self.detail))
        self.is_quadratic = has_quadratic_values(game)
        self._bundles: dict[tuple[int, int], Array] = {}

    @cached_property
    def tilt(self) -> int | None:
        """That of a round alone. None if its certainty equivalent is infinite."""
        return 0 if self.game.risk_aversion is None else round_tilt(self.world, self.ranges)

    def draws(self, t: int, runs: int) -> Array:
        """`[runs, shocks]` for round t, or for the start if t is −1. More runs only add rows."""
        return np.vstack([self._bundle(t, i) for i in range(-(-runs // BUNDLE))])[:runs]

    def _bundle(self, t: int, number: int) -> Array:
        if (t, number) not in self._bundles:
            count = self.world.shocks_at_start if t < 0 else self.world.shocks_per_round
            rng = np.random.default_rng([self.seed, t + 1, number])
            draws = stratified_normals(rng, BUNDLE // BATCH, count, BATCH)
            self._bundles[t, number] = draws.mT.reshape(BUNDLE, count)
        return self._bundles[t, number]

    @cached_property
    def ranges(self) -> Array:
        """`[2, actions]`: where a planning agent's actions are first looked for."""
        return self.widened(default_ranges(self.game), self.is_open_end, 0.5)

    @cached_property
    def is_open_end(self) -> Array:
        """`[2, actions]`."""
        return open_ends(self.game)

    @staticmethod
    def widened(ranges: Array, ends: Array, by: float) -> Array:
        """Ranges with some ends moved out, by a multiple of the width."""
        return ranges + ends * np.array([[-by], [by]]) * np.ptp(ranges, axis=0)


def has_quadratic_values(game: Game) -> bool:
    """Under a linear rule. A certainty equivalent over several quadratics is not one."""
    is_mixed = any(isinstance(x, Chance) for x in game.conditions.each)
    is_skewed = any(isinstance(x, Lognormal) for x in game.types.shapes)
    if game.risk_aversion is not None and (is_mixed or is_skewed):
        return False
    return why_not_conditionally_quadratic(game) is None
