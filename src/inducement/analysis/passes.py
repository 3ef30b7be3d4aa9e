"""What the analyses that run exact passes share: sizing them, and reading them."""

import dataclasses

import numpy as np

from inducement.engine.backward import cost_by_type
from inducement.engine.dynamics import state_size
from inducement.model.game import Game
from inducement.model.linear import LinearAgent, LinearRule, Pose
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array, padded
from inducement.numerics.machine import require_memory
from inducement.numerics.small import covariance_root


def pass_bytes(game: Game, rule: Rule, curves: bool) -> float:
    """About how much memory one rule's exact passes need."""
    names = game.names
    types, state = len(names.types), 1 + len(names.types) + rule.memory_size(game)
    per_round = len(names.agent_actions) * state + types * len(names.signals)
    per_round += curves * 2 * (len(names.variables) + types + len(game.costs))
    return 8.0 * (per_round * game.clock.capacity + 12 * state**2)


def require_room(game: Game, rules: dict[str, Rule], curves: bool = False, held: int = 1) -> float:
    """Refuse rules whose passes cannot fit in memory, `held` at once. Returns the largest need."""
    name = max(rules, key=lambda name: pass_bytes(game, rules[name], curves))
    needed = pass_bytes(game, rules[name], curves)
    require_memory(
        1.5 * held * needed,
        f"the rule '{name}' over {game.clock.rounds:,} rounds",
        "Shorten the horizon or the window, or use fewer variables.",
    )
    return needed


def shareable(agent: LinearAgent, rule: LinearRule) -> LinearAgent:
    """The same agent in the one shape that all share, so that they need only one program."""
    game, nothing = agent.game, np.zeros(len(agent.game.names.types))
    if not game.is_quick:
        return agent
    agent = dataclasses.replace(agent, pose=agent.pose or Pose(nothing, nothing, 0))
    state = state_size(rule)
    shape = (game.clock.capacity, len(rule.mode_transition()), len(game.names.agent_actions), state)
    if agent.pushes is None and np.prod(shape) <= 2**17:
        return dataclasses.replace(agent, pushes=np.zeros(shape))
    return agent


def cost_by_draw(rule: LinearRule, agent: LinearAgent) -> Array:
    """His expected cost per round as a form in (1, z), with z his type's standard normal draw."""
    root = covariance_root(rule.game.population.covariance)
    lift = padded(root, before=1) + padded(np.ones((1, 1)), after=len(root))
    return lift.T @ cost_by_type(rule, agent) @ lift
