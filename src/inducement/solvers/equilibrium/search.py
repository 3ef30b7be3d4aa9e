"""Searching for equilibria from several starts, and telling apart those that are found."""

from typing import NamedTuple

import jax
import numpy as np

from inducement.model.names import AGENT
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.learning import Measurement, measurement_of
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array, detached, is_traced, namespace, required
from inducement.numerics.least_norm import solve_least_norm
from inducement.numerics.machine import require_memory
from inducement.numerics.small import diagonal, safe_sqrt
from inducement.numerics.two_point.derivatives import differentiable
from inducement.numerics.two_point.search import Attempt, Pace, attempt
from inducement.solvers.equilibrium.conditions import EquilibriumProblem, RoundPlay
from inducement.solvers.equilibrium.conduct import PrincipalConduct
from inducement.spec.errors import NoEquilibriumError, NoSolutionError

_STARTS = np.array(
    [
        # The share of the way from pooling to myopic play, a push in natural units, and a `Pace`.
        (1, 0, 1, 1.5, 100),
        (0.3, 0, 0.2, 0.3, 300),
        (-1, 0, 0.5, 1.5, 40),
        (3, 0, 0.5, 1.5, 40),
        (0, 0.3, 0.2, 1.5, 40),
        (0, -0.3, 0.2, 1.5, 40),
        (1, 3, 0.5, 1.5, 40),
        (1, -3, 0.5, 1.5, 40),
    ]
)
_LONG_GAME = 2000
"""Past this many rounds the search ends at its first equilibrium, or after two starts."""
_DISTINCT = 1e-4
"""Two equilibria differ if what some round's signals show does, by this share of a deviation."""


class FoundEquilibrium(NamedTuple):
    """One equilibrium. Its arrays have a row for each round."""

    reactions: Array
    """`[rounds, actions, types]`: how the agent's action follows the principal's error."""
    play: RoundPlay
    measurement: Measurement
    """The filter's model of the signals, if the agent did not react."""
    distinct: Array
    """How many different ones the search found."""


def find_equilibrium(
    game: QuadraticGame, conduct: PrincipalConduct, discount: Array, number: int = 1
) -> FoundEquilibrium:
    """The first that is reached from myopic play, or a later one, in the order of the starts.

    Raises `NoEquilibriumError` if none is found. Traced code gets NaN, and can be differentiated.
    """
    _require_room(game)
    direct, reaction = game.signal[:, game.positions.types], _first_reaction(game, conduct)
    measurement = measurement_of(game, direct + game.signal_by_action @ reaction)
    problem = EquilibriumProblem(game, measurement._replace(loading=direct), conduct, discount)
    plans = _STARTS[: 2 if game.clock.rounds > _LONG_GAME and number == 1 else None]
    attempts = _attempts(jax.tree.map(detached, problem), _starts(game, reaction, plans), plans)
    places = _distinct(attempts)
    count, place = places.sum(), (places.cumsum() == number).argmax()
    _, controls, play = jax.tree.map(lambda leaf: leaf[place], attempts)
    if is_traced(problem):
        controls, play = differentiable(problem, controls)
    chosen = controls.reshape(len(controls), *reaction.shape), play
    message = (
        "no equilibrium was found. The search is for linear ones in which both players' costs have "
        "a minimum. Try a lower discount, more noise or a shorter horizon."
    )
    chosen = required(count > 0, chosen, message, NoEquilibriumError)
    message = f"number: it is {number}, but the search found fewer equilibria than that. Lower it."
    reactions, play = required(count >= number, chosen, message, NoSolutionError)
    return FoundEquilibrium(reactions, play, measurement, count)


def _attempts(problem: EquilibriumProblem, starts: Array, plans: Array) -> Attempt:
    """Stacked, with a first axis of starts."""
    starts, paces = detached(starts), plans[:, 2:]
    if is_traced(problem, starts):
        return jax.lax.map(lambda x: attempt(problem, x[0], Pace(*x[1])), (starts, paces))
    ends = []
    for start, pace in zip(starts, paces, strict=True):
        ends.append(attempt(problem, start, Pace(*pace)))
        if ends[-1].is_solution and len(plans) < len(_STARTS):
            break
    return jax.tree.map(lambda *leaves: np.stack(leaves), *ends)


@np.errstate(invalid="ignore", over="ignore")
def _distinct(attempts: Attempt) -> Array:
    """For each start, whether it reached an equilibrium that no earlier one did."""
    shown, found = attempts.output.shown, attempts.is_solution
    gaps = namespace(shown).stack([abs(shown - each).max(axis=(1, 2, 3)) for each in shown])
    repeats = (gaps < _DISTINCT) & found & np.tri(len(found), k=-1, dtype=bool)
    return found & ~repeats.any(axis=1)


def _units(game: QuadraticGame, loading: Array) -> Array:
    """`[actions, types]`: the reaction that moves the signals by about one standard deviation."""
    spread = safe_sqrt(diagonal(game.prior.covariance + game.drift_covariance))
    variance = diagonal(game.noise_covariance) + loading**2 @ spread**2
    xp = namespace(variance, game.signal)
    seen = (game.signal_by_action**2 / xp.where(variance > 0, variance, 1.0)[:, None]).sum(axis=0)
    size = safe_sqrt(seen)[:, None] * spread
    return xp.where(size > 0, 1 / xp.where(size > 0, size, 1.0), 0.0)


def _first_reaction(game: QuadraticGame, conduct: PrincipalConduct) -> Array:
    """A myopic agent's, if the principal learned nothing.

    Where the agent's cost then has no minimum, it is a modest one in the direction that pays.
    """
    at = game.positions
    stage = stage_for(
        game, conduct.slope if conduct.reply is None else conduct.reply[:, at.signals]
    )
    pull = stage.costs[AGENT][-len(stage.response) :, at.types]
    xp, units = namespace(stage, game.prior), _units(game, game.signal[:, at.types])
    modest = -xp.sign(pull) * units / game.clock.rounds**0.5
    return xp.where(stage.convex, stage.response[:, at.types], modest)


def _starts(game: QuadraticGame, reaction: Array, plans: Array) -> Array:
    """`[starts, actions·types]`. Pooling is the reaction under which the signals show least."""
    direct, by_action = game.signal[:, game.positions.types], game.signal_by_action
    pooling = solve_least_norm(by_action, -direct).value
    signs = np.random.default_rng(0).choice([-1, 1], (len(plans), *reaction.shape))
    pushes = signs * signs[:, :1, :1] * _units(game, direct + by_action @ reaction)
    shares, sizes = plans.T[:2, :, None, None]
    return (pooling + shares * (reaction - pooling) + sizes * pushes).reshape(len(plans), -1)


def _require_room(game: QuadraticGame) -> None:
    types, actions = len(game.names.types), len(game.names.agent_actions)
    unknowns, variables = types * (actions + types), len(game.names.variables)
    each_round = 4 * actions * types**3 + 30 * types * variables
    require_memory(
        8.0 * (game.clock.capacity * each_round + 100 * unknowns * variables**2),
        f"an equilibrium over {game.clock.rounds:,} rounds",
        "Shorten the horizon, or use fewer types.",
    )
