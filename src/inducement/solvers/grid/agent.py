"""The best action against a table of what each next state will cost."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.best_action import ActionSearch
from inducement.model.noise import Breaks
from inducement.model.players import Agent, Decision, Principal, View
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
) -> tuple[Array, Array]:
    """The action with the least `E[cost + worth(following state)]`, and that least value."""
    following = following_state(search.world, principal, view, situation)
    breaks = rule_breaks(search.world, principal, view)
    return search.minimum(view, lambda played: worth(following(played)), breaks)


@pytree
class GridAgent(Agent):
    """A best response from the grid solver. It searches afresh at each state that it meets."""

    search: ActionSearch
    principal: Principal
    tables: GridTable
    """For each round, the agent's burden from the next one on."""
    discounts: Array
    """For each round. It is zero in a round of history."""
    most_to_stay: Array
    """For each round, the burden from then on above which the agent leaves."""

    def act(self, state: Tree, view: View, key: Array) -> Array:
        return self.decide(state, view, key).action

    def decide(self, state: Tree, view: View, key: Array) -> Decision:
        game = self.search.world.game
        t = jnp.minimum(view.t, len(self.discounts) - 1)
        table, discount = one_round(self.tables, t), jnp.asarray(self.discounts)[t]
        deviation = state_in(game, view)[: len(game.names.types)]
        situation = Situation(deviation, view.upcoming, view.stocks)
        action, burden = planned_action(
            self.search, self.principal, view, situation, lambda x: discount * table.at(x, 0)
        )
        return Decision(action, burden > jnp.asarray(self.most_to_stay)[t])
