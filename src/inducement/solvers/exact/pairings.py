"""A linear pairing's exact sums and costs, as functions that JAX can differentiate and batch."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearAgent, LinearRule, Pose
from inducement.model.tally import discounts_for
from inducement.numerics.arrays import Array, is_traced, padded
from inducement.numerics.machine import require_memory
from inducement.numerics.small import covariance_root
from inducement.solvers.costs import Costs, costs_from, levels_from
from inducement.solvers.exact.backward import cost_by_type
from inducement.solvers.exact.dynamics import state_size
from inducement.solvers.exact.forward import Expectation, moment_pass

_MOST_PADDED = 2**17


def expectation(
    game: QuadraticGame,
    rule: LinearRule,
    agent: LinearAgent | None,
    discounts: Sequence[Array] = (),
    *,
    curves: bool = False,
) -> Expectation:
    """The sums by which a pairing's costs exceed the known-type costs. No agent is a myopic one.

    The agent's cost is also summed at each of `discounts`.
    """
    agent = _in_shared_shape(game, rule, agent)
    weights = discounts_for(game, discounts)
    return moment_pass(rule, agent, game.family.known_costs, weights, curves=curves)


def excess_per_round(
    rule: LinearRule, agent: LinearAgent, known_costs: Array, discounts: Array
) -> list[Array]:
    """The mean of each cost less its known-type cost, under `discounts_for`.

    It takes `family.known_costs` as an argument, so a compiled caller need not derive the family.
    """
    excess = moment_pass(rule, agent, known_costs, discounts).excess
    return levels_from(np.zeros(len(discounts)), excess)


def exact_costs(
    game: QuadraticGame, rule: LinearRule, agent: LinearAgent, discount: Array
) -> Costs:
    """A pairing's costs, with the agent's gain measured at this discount."""
    own, myopic = (expectation(game, rule, each, [discount]).excess for each in (agent, None))
    return costs_from(game.known_type_costs, own, myopic)[-1]


def cost_by_draw(game: QuadraticGame, rule: LinearRule, agent: LinearAgent | None) -> Array:
    """The agent's expected cost per round, as a form in 1 and the type's standard normal draw."""
    agent = _in_shared_shape(game, rule, agent)
    root = covariance_root(game.population.covariance)
    lift = padded(root, before=1) + padded(np.ones((1, 1)), after=len(root))
    return lift.T @ cost_by_type(rule, agent) @ lift


def _in_shared_shape(
    game: QuadraticGame, rule: LinearRule, agent: LinearAgent | None
) -> LinearAgent:
    """The same agent with a pose and pushes, if only of zero, so that all need only one program."""
    agent = agent or LinearAgent(game, rule.constant_stage())
    nothing = np.zeros(len(game.names.types))
    if not rule.game.is_quick or is_traced(rule, agent):
        return agent
    agent = dataclasses.replace(agent, pose=agent.pose or Pose(nothing, nothing, 0))
    modes, actions = len(rule.mode_transition()), len(game.names.agent_actions)
    shape = (rule.game.clock.capacity, modes, actions, state_size(rule))
    if agent.pushes is None and np.prod(shape) <= _MOST_PADDED:
        return dataclasses.replace(agent, pushes=np.zeros(shape))
    return agent


def pass_bytes(game: Game, memory: int, curves: bool) -> float:
    """About how many bytes the passes need, for a rule whose memory has this many numbers."""
    names = game.names
    types, state = len(names.types), 1 + len(names.types) + memory
    per_round = len(names.agent_actions) * state + types * len(names.signals)
    per_round += curves * 2 * (len(names.variables) + types + len(names.costs))
    return 8.0 * (per_round * game.clock.capacity + 12 * state**2)


def require_room(game: Game, rules: dict[str, Rule], curves: bool = False, held: int = 1) -> None:
    """Refuse rules whose passes cannot fit in memory, `held` at once, before any is built."""
    name = max(rules, key=lambda name: rules[name].memory_size(game))
    require_memory(
        1.5 * held * pass_bytes(game, rules[name].memory_size(game), curves),
        f"the rule '{name}' over {game.clock.rounds:,} rounds",
        "Shorten the horizon or the window, or use fewer variables.",
    )
