"""The best action against a table of what each next state will cost."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.best_action import ActionSearch
from inducement.model.noise import Breaks
from inducement.model.players import Agent, Principal, View
from inducement.model.round import Played, Situation, World
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.solvers.grid.states import flattened, state_in
from inducement.solvers.grid.tables import GridTable, one_round


def following_state(
    world: World, principal: Principal, view: View, situation: Situation
) -> Callable[[Played], Array]:
    """The state after a round, but before any drift or fresh conditions."""

    def following(played: Played) -> Array:
        moved = world.moved(situation, played, np.zeros(world.shocks_per_round))
        seen = world.observation(view.t, played)
        return flattened(moved, principal.update(view.principal_state, seen, jax.random.key(0)))

    return following


def rule_breaks(world: World, principal: Principal, view: View) -> Breaks:
    """Where the rule's next state jumps or bends."""
    return lambda played: principal.switches(
        view.principal_state, world.observation(view.t, played)
    )


def planned_action(
    search: ActionSearch,
    principal: Principal,
    view: View,
    situation: Situation,
    worth: Callable[[Array], Array],
) -> Array:
    """`argmin E[cost + worth(following state)]`."""
    following = following_state(search.world, principal, view, situation)
    breaks = rule_breaks(search.world, principal, view)
    return search.best(view, lambda played: worth(following(played)), breaks)


@pytree
class GridAgent(Agent):
    """A best response from the grid solver. It searches afresh at each state that it meets."""

    search: ActionSearch
    principal: Principal
    tables: GridTable
    """For each round, the agent's expected cost from the next one on."""
    discounts: Array
    """For each round. It is zero in a round of history."""

    def act(self, state: Tree, view: View, key: Array) -> Array:
        game = self.search.world.game
        t = jnp.minimum(view.t, len(self.discounts) - 1)
        table, discount = one_round(self.tables, t), jnp.asarray(self.discounts)[t]
        deviation = state_in(game, view)[: len(game.names.types)]
        situation = Situation(deviation, view.upcoming, view.stocks)
        return planned_action(
            self.search, self.principal, view, situation, lambda x: discount * table.at(x, 0)
        )
