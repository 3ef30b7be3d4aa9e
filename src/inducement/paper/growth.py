"""How regret grows with the horizon."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array
from inducement.numerics.programs import Clock
from inducement.paper.printed import Paper
from inducement.paper.setting import game_for
from inducement.paper.solver import OneRound, best_length, evaluated
from inducement.rules.explore import ExploreThenCommit
from inducement.rules.filtered import Bayes
from inducement.strategies.forward_looking import ForwardLooking

NO_RENT = 3**0.5 - 1
"""The β at which one contract suits every type."""
FITTED = (25_000, 80_000, 250_000)
"""The horizons through which exponents are fitted."""
SHORTER = (8, 25, 80, 250, 800, 2_500, 8_000)
FIT_ERROR = 0.05
"""More than a fitted exponent of √T is off by, at the noise that `measurable` allows."""

_HALVING_ROUNDS = (1.0, 30.0)
_FARTHEST_MEAN = 10.0
_FAINT_BETAS = 1e-3
_RESOLVED = 1e-8


class Growth(NamedTuple):
    """Exact regret at each horizon."""

    horizons: Array
    etc: Array
    bayes: Array
    gamed: Array
    """`etc` against a patient agent."""

    def exponent(self, regret: Array) -> float:
        """The slope of log regret against log T at the longest horizons; 0 with no regret."""
        horizons, regret = self.horizons[-len(FITTED) :], regret[-len(FITTED) :]
        if not (regret > 0).all():
            return 0.0
        return float(np.polyfit(np.log(horizons), np.log(regret), 1)[0])


def measurable(paper: Paper) -> Paper:
    """A setting with the same orders of growth, in which they show by the fitted horizons.

    The noise decides only how soon they show, and a far mean only costs digits. So does a tiny
    rent, of which a myopic agent's regret is a multiple.
    """
    if abs(paper.beta - NO_RENT) < _FAINT_BETAS and OneRound(game_for(paper).quadratic).rent:
        beta = NO_RENT + math.copysign(_FAINT_BETAS, paper.beta - NO_RENT)
        paper = dataclasses.replace(paper, beta=beta)
    signal_sd = abs(game_for(paper).quadratic.family.loading[0, 0]) * paper.sd
    noise_sd = np.clip(paper.noise_sd, *(signal_sd * np.sqrt(_HALVING_ROUNDS)))
    mean = np.clip(paper.mean, -_FARTHEST_MEAN * paper.sd, _FARTHEST_MEAN * paper.sd)
    return dataclasses.replace(paper, noise_sd=float(noise_sd), mean=float(mean))


def regret_growth(paper: Paper, horizons: Sequence[int] = FITTED) -> Growth:
    """Regret at each horizon. It is all zero where the rent is too small to tell from rounding."""
    game, regrets = game_for(paper), np.zeros((len(horizons), 3))
    one_round = OneRound(game.quadratic)
    if one_round.rent > _RESOLVED * one_round.known_type.principal_cost:
        for i, horizon in enumerate(horizons):
            # One capacity for every horizon, so that all share their programs.
            longer = dataclasses.replace(game, clock=Clock(horizon, 0, max(horizons)))
            etc = {"etc": ExploreThenCommit(explore=best_length(longer))}
            rows = evaluated(longer, {**etc, "bayes": Bayes()})
            rows += evaluated(longer, etc, {"patient": ForwardLooking()})
            regrets[i] = [row.values["regret"] for row in rows]
    return Growth(np.array(horizons), *regrets.T)
