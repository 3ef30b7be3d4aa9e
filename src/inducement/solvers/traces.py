"""What is kept of a pairing's curves: a trace of the scored rounds, and implausible play."""

from typing import NamedTuple

import numpy as np

from inducement.model.curves import Curves
from inducement.model.game import Game
from inducement.numerics.arrays import Array

LIKELY = 0.05
"""A round with this chance of leaving a plausible range is reported."""

_MOST_CURVE_CELLS = 1_000_000


class Breach(NamedTuple):
    """A plausible range that play has a chance of at least `LIKELY` of leaving."""

    variable: str
    first_round: int
    round: int
    """The round in which it is most likely."""
    probability: float
    stderr: float | None = None
    """Of the probability, if that was simulated for a row whose other figures are exact."""

    def record(self) -> dict[str, object]:
        """As it appears in JSON."""
        return {name: value for name, value in self._asdict().items() if value is not None}

    def from_runs(self, runs: int) -> "Breach":
        """The same breach, marked as a share of this many runs."""
        return self._replace(stderr=(self.probability * (1 - self.probability) / runs) ** 0.5)


class Trace(NamedTuple):
    """A pairing's curves at some or all of the scored rounds, which count from 1."""

    rounds: Array
    curves: Curves
    cumulative_regret: Array

    def thinned(self, most: int) -> "Trace":
        """At most this many rounds, evenly spaced from the first to the last."""
        count = len(self.rounds)
        return self._only(np.linspace(0, count - 1, min(count, most)).round().astype(int))

    def through(self, last: int) -> "Trace":
        """The rounds up to this one."""
        return self._only(self.rounds <= last)

    def _only(self, kept: Array) -> "Trace":
        return Trace(self.rounds[kept], self.curves.at(kept), self.cumulative_regret[kept])


def traced(game: Game, curves: Curves | None) -> tuple[Trace | None, tuple[Breach, ...]]:
    """The trace and the breaches, from the curves of every round."""
    if curves is None:
        return None, ()
    history, discount = game.clock.history, float(game.principal_discount)
    horizon = game.horizon // (1 + game.is_endless)  # The second half is swayed by a false ending.
    scored = curves.at(slice(history, history + horizon))
    regret = scored.regret if discount == 1 else scored.regret * discount ** np.arange(horizon)
    most = max(_MOST_CURVE_CELLS // (2 * scored.mean.shape[1]), 2000)
    trace = Trace(np.arange(1, horizon + 1), scored, regret.cumsum()).thinned(most)
    names = game.plausible.names if game.plausible else ()
    return trace, tuple(
        Breach(name, int((p >= LIKELY).argmax()) + 1, int(p.argmax()) + 1, float(p.max()))
        for name, p in zip(names, scored.implausible.T, strict=True)
        if p.max() >= LIKELY
    )
