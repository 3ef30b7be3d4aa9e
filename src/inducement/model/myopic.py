"""The agent who thinks only of the present round, in any game."""

import dataclasses

import numpy as np

from inducement.model.best_action import ActionSearch, action_search, default_ranges
from inducement.model.game import Game
from inducement.model.players import Agent, Contract, Principal, View
from inducement.model.quadratic.conditional import why_not_conditionally_quadratic
from inducement.model.quadratic.conditional_play import conditional_myopic
from inducement.model.quadratic.group_play import group_myopic
from inducement.model.quadratic.linear import LinearAgent, Pose
from inducement.model.quick_action import QuickSearch, quick_search
from inducement.model.round import Informed, KnownType, Pairing
from inducement.model.round_burden import round_burden
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.numerics.programs import compiled
from inducement.spec.errors import InputError

_FEW_NODES, _MOST_TRIALS = 64, 6000
"""A precise search with more nodes and more evaluations than these is too slow to simulate."""


@pytree
class SearchingMyopic(Agent):
    """Finds each action by a global search. With a pose, acts as another type would."""

    search: ActionSearch
    pose: Pose | None = None

    def act(self, state: Tree, view: View, key: Array) -> Array:
        return self.search.best(_posed(view, self.pose, self.search.world.game))


@pytree
class QuickMyopic(Agent):
    """The same by a quicker search, whose actions are good to two or three digits."""

    search: QuickSearch
    ranges: Array
    pose: Pose | None = None

    def act(self, state: Tree, view: View, key: Array) -> Array:
        return self.search.best(_posed(view, self.pose, self.search.world.game), *self.ranges)


def _posed(view: View, pose: Pose | None, game: Game) -> View:
    if pose is None:
        return view
    weight, shift = pose.shown_type(view.t, game.clock.history)
    return view._replace(type=weight * view.type + shift)


def myopic_agent(
    game: Game, principal: Principal | None, pose: Pose | None = None, *, is_precise: bool = False
) -> Agent:
    """The myopic agent, in closed form where there is one. A known rule may save arithmetic."""
    if game.peers is not None:
        return group_myopic(game, pose)
    if game.has_quadratic_form and not game.bounds:
        return LinearAgent(game.quadratic, principal.constant_stage() if principal else None, pose)
    if not why_not_conditionally_quadratic(game, whole=False):
        return conditional_myopic(game, pose)
    search = action_search(game)
    if is_precise or search.noise.size < _FEW_NODES or search.trials()[0] <= _MOST_TRIALS:
        return SearchingMyopic(search, pose)
    return QuickMyopic(quick_search(game, is_fine=True), default_ranges(game), pose)


def myopic_action(
    game: Game,
    contract: Contract,
    agent_type: Array,
    conditions: Array | None = None,
    stocks: Array | None = None,
) -> Array:
    """The action that minimises the agent's expected cost in this round.

    Args:
        game: The game.
        contract: The contract that was announced.
        agent_type: An entry for each type.
        conditions: This round's conditions, if the game has any.
        stocks: The stocks, if the game has any.

    Returns:
        An entry for each of the agent's actions.

    Example:
        >>> game = inducement.load("shared-savings").game
        >>> mean = game.prior.mean
        >>> inducement.myopic_action(game, game.contract_for(mean), mean).round().tolist()
        [300.0]
    """
    game.require_alone("myopic_action", "Use strategies.Myopic().build(game, principal).act.")
    for what, given in (("conditions", conditions), ("stocks", stocks)):
        if given is None and getattr(game.names, what):
            raise InputError(f"this game has {what}. Give myopic_action {what}=view.{what}.")
    view = View(np.int64(0), agent_type, contract, (), conditions, stocks)
    agent = myopic_agent(game, None, is_precise=True)
    return (
        _searched(agent, view) if isinstance(agent, SearchingMyopic) else agent.act((), view, None)
    )


@compiled()
def _searched(agent: SearchingMyopic, view: View) -> Array:
    return agent.act((), view, None)


def pairing_of(game: Game, principal: Principal, agent: Agent, is_myopic: bool = False) -> Pairing:
    """A rule and a strategy, with the myopic agent who plays any rounds of history."""
    myopic = None if is_myopic or not game.clock.history else myopic_agent(game, principal)
    return Pairing(principal, agent, myopic, round_burden(game, principal))


def known_type_pairing(game: Game) -> KnownType:
    """The benchmark for regret."""
    agent = myopic_agent(game, None)
    if isinstance(agent, LinearAgent):
        agent = dataclasses.replace(agent, stage=game.quadratic.family.stage)
    return KnownType(Informed(game.offers), agent, None)
