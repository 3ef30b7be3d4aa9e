"""From a game to the paper's parameters, and back."""

from collections.abc import Iterator

import numpy as np

from inducement.files.scenario import load
from inducement.model.game import Game
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.paper.printed import Paper
from inducement.spec.errors import InputError, listed

_BETAS = (1e-3, 1e3)
_SPREAD = 1e5
"""Past these limits, rounding error could decide a verdict."""


def game_for(paper: Paper) -> Game:
    """The paper's game, read from its scenario file like any other."""
    settings = {
        "beta": paper.beta,
        "types.theta.mean": paper.mean,
        "types.theta.sd": paper.sd,
        "signals.y.noise_sd": paper.noise_sd,
        "horizon": paper.horizon,
    }
    return load("prototype", settings).game


def paper_for(general: Game) -> Paper:
    """The paper's parameters in a game. Raises `InputError` if its formulas do not apply."""
    game = general.require_quadratic(
        "paper", "Ask the same questions of this game with `inducement audit`."
    )
    if [len(group) for group in game.names[:4]] != [1] * 4:
        raise _not_the_papers("it has one type, one signal and one action for each player")
    v = game.positions.agent_actions.start
    sds = (float(matrix[0, 0] ** 0.5) for matrix in (game.prior.covariance, game.noise_covariance))
    beta = round(float(game.costs[PRINCIPAL, v, v]) - 1, 15)
    paper = Paper(beta, float(game.prior.mean[0]), next(sds), next(sds), game.horizon)
    if departures := list(_departures(game, game_for(paper).quadratic)):
        raise _not_the_papers(listed(departures))
    if beta <= 0:
        raise _not_the_papers("beta is above 0")
    if not _BETAS[0] <= beta <= _BETAS[1]:
        raise InputError(
            f"beta: rounding error could decide a verdict at {beta:g}. Choose a value from "
            f"{_BETAS[0]:g} to {_BETAS[1]:g}."
        )
    # Costs are sums of terms as large as the slope makes them, and the rent must show among those.
    most = _SPREAD * paper.sd / (1 + abs(paper.slope))
    if paper.sd and max(abs(paper.mean), paper.noise_sd) > most:
        raise InputError(
            "rounding error could decide a verdict here. At this beta and prior sd, keep the "
            f"prior's mean and the noise's sd within {most:.3g} of zero."
        )
    if 0 < paper.noise_sd < paper.sd / _SPREAD**2:
        raise InputError(
            f"rounding error could decide a verdict here. Set the noise's sd to 0, or to at least "
            f"{paper.sd / _SPREAD**2:.3g}."
        )
    return paper


def _departures(game: QuadraticGame, original: QuadraticGame) -> Iterator[str]:
    assumptions = {
        "the principal's cost is equation 1's": (game.costs[PRINCIPAL], original.costs[PRINCIPAL]),
        "the agent's cost is equation 1's": (game.costs[AGENT], original.costs[AGENT]),
        "the signal is v plus noise": (game.signal, original.signal),
        "the type never moves": (
            np.r_[game.persistence, game.trend, game.drift_covariance[0]],
            (1, 0, 0),
        ),
        "there is a last round": (game.is_endless, False),
        "there is no history": (game.clock.history, 0),
        "the principal does not discount": (game.principal_discount, 1),
        "the contract is equation 3's, with the ideal slope": (game.slope_kind == "ideal", True),
    }
    for assumption, (given, assumed) in assumptions.items():
        if not np.allclose(given, assumed, rtol=1e-13, atol=0):
            yield assumption


def _not_the_papers(assumptions: str) -> InputError:
    return InputError(
        f"the paper's formulas do not apply to this game, because they assume that {assumptions}. "
        "Change only beta, the prior, the noise and the horizon, or ask the same questions of this "
        "game with `inducement solve` and `inducement audit`."
    )
