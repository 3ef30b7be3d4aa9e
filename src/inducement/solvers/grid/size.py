"""How large a match's state is, and whether a grid can cover it."""

import weakref
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.best_action import MOST_JOINT_ACTIONS
from inducement.model.conditions import Chance
from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.round import world_of
from inducement.model.type_process import Listed
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import float64
from inducement.solvers.grid.fineness import COARSE_COUNTS
from inducement.solvers.grid.states import modes_of

MOST_AXES = len(COARSE_COUNTS) - 1

_MOST_SECONDS, _MOST_UNASKED = 300, 30
"""For one play's first grids, as `_seconds` counts them, if a grid is forced and if it is not. A
row needs two plays, and then each is refined."""
_MOST_ROUNDS = 1_000


class Memory(NamedTuple):
    """What a rule adds to the state."""

    numbers: int
    switches: int
    is_plain: bool


_memories: "weakref.WeakKeyDictionary[Principal, Memory]" = weakref.WeakKeyDictionary()


def memory_of(game: Game, principal: Principal) -> Memory:
    if principal not in _memories:
        is_plain = principal.has_plain_memory or principal.is_linear
        _memories[principal] = _measured(game, principal) if is_plain else Memory(0, 0, False)
    return _memories[principal]


def _measured(game: Game, principal: Principal) -> Memory:
    world, t = world_of(game), np.int64(0)
    situation = world.first_situation(np.zeros(world.shocks_at_start))
    view = world.view(t, situation, game.contract_for(game.prior.mean), ())
    action, shocks = np.zeros(len(game.names.agent_actions)), np.zeros(world.shocks_per_round)
    seen = world.observation(t, world.resolve(view, action, shocks))

    def parts() -> tuple[Tree, Array]:
        state = principal.start(jax.random.key(0))
        return state, principal.switches(state, seen)

    with float64():
        state, switches = jax.eval_shape(parts)
    kinds = "f" if principal.is_linear else "fiub"  # A linear rule's mode never changes.
    numbers = sum(leaf.size for leaf in jax.tree.leaves(state) if leaf.dtype.kind in kinds)
    return Memory(numbers, switches.size, True)


def why_too_large(game: Game, memory: int) -> str | None:
    """Why no grid can cover a game and a rule with this many numbers of memory, as a clause."""
    covariance = game.types.population.covariance
    if (covariance - np.diag(covariance.diagonal()))[_is_listed(game)].any():
        return "a type with listed values is correlated with another"
    parts = _axes(game, memory)
    if (axes := sum(parts.values())) > MOST_AXES:
        sources = ", ".join(f"{count} for {what}" for what, count in parts.items() if count)
        return f"its state is too large: {axes} numbers ({sources}), where a grid takes {MOST_AXES}"
    if len(game.names.agent_actions) > MOST_JOINT_ACTIONS:
        return f"a grid takes at most {MOST_JOINT_ACTIONS} actions of the agent's"
    modes, rounds = modes_of(game).count, game.clock.rounds
    if rounds > _MOST_ROUNDS or _seconds(game, axes, modes) > _MOST_SECONDS:
        cases = f" in each of {modes:,} cases" if modes > 1 else ""
        return f"its state is too large for {rounds:,} rounds: {axes} numbers{cases}"
    return None


def is_slow(game: Game, memory: int) -> bool:
    """Whether a grid that can cover the game would take minutes for each row."""
    axes = sum(_axes(game, memory).values())
    is_worth_more = axes < MOST_AXES and not game.has_quadratic_form  # A search is weakest there.
    return _seconds(game, axes, modes_of(game).count) > _MOST_UNASKED * (1 + 3 * is_worth_more)


def _is_listed(game: Game) -> Array:
    shapes = game.types.shapes or [None] * len(game.names.types)
    return np.array([isinstance(x, Listed) for x in shapes], bool)


def _axes(game: Game, memory: int) -> dict[str, int]:
    """How many continuous numbers each part adds to the state."""
    types, conditions = game.types, game.conditions.each
    varies = (types.population.covariance + types.drift_covariance).diagonal() > 0
    return {
        "the types": int((varies & ~_is_listed(game)).sum()),
        "the conditions": sum(x.queue_length for x in conditions if not isinstance(x, Chance)),
        "the stocks": len(game.names.stocks),
        "the rule's memory": memory,
    }


def _seconds(game: Game, axes: int, modes: int) -> float:
    """A rough time for the coarsest grids, from how a state's work grows with each dimension."""
    signals = min(int(np.count_nonzero(game.noise_covariance.diagonal())), 3)
    growth = 8.0 ** (signals - 1) * 3.0 ** (len(game.names.agent_actions) - 1 + max(axes - 3, 0))
    states = 6 * modes * COARSE_COUNTS[axes] ** axes + 1500
    return 5e-6 * max(growth, 1.0) * states * game.clock.rounds
