"""Building players. Users' own are traced first, so that a mistake gets a clear message."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from inducement.model.game import Game
from inducement.model.group import world_for_checks
from inducement.model.players import Agent, Contract, Decision, Principal, View
from inducement.model.protocol import Rule, Strategy
from inducement.numerics.arrays import Tree
from inducement.numerics.programs import float64, forget_old_programs
from inducement.spec import kinds
from inducement.spec.errors import InputError
from inducement.spec.mistakes import users_code


def is_users_own(settings: Rule | Strategy) -> bool:
    return kinds.is_users_own(type(settings))


def built_rule(rule: Rule, game: Game) -> Principal:
    """The rule's player for a game."""
    if not is_users_own(rule):
        return rule.build(game)
    forget_old_programs()
    with float64():
        with users_code("build"):
            principal = _as_player(rule.build(game), Principal, "RuleFunctions")
        require_playable(principal, game)
    return principal


def require_playable(principal: Principal, game: Game) -> Tree:
    """Trace a rule's functions, and check what they return. Gives the shapes of its state."""
    state = _first_state(principal)
    contract = _traced("announce", principal.announce, state, np.int64(0))
    if not isinstance(contract, Contract):
        raise InputError("announce must return a Contract, such as game.contract_for(estimate).")
    for name, given, wanted in zip(Contract._fields, contract, _contract(game), strict=True):
        _require_shape(f"the contract's {name}", given, wanted.shape)
    _require_steady(principal, state, game)
    return state


def built_strategy(strategy: Strategy, game: Game, principal: Principal) -> Agent:
    """The strategy's player against a rule that is already built."""
    if not is_users_own(strategy):
        return strategy.build(game, principal)
    forget_old_programs()
    with float64():
        with users_code("build"):
            agent = _as_player(strategy.build(game, principal), Agent, "StrategyFunctions")
        state = _first_state(agent)
        view = _typical_view(game)._replace(principal_state=_first_state(principal))
        action = _traced("act", agent.act, state, view)
        _require_shape("the action", action, (len(game.names.agent_actions),))
        if game.leaves_any_round:
            _require_decision(_traced("decide", agent.decide, state, view), action.shape)
        _require_steady(agent, state, game)
    return agent


def _require_decision(decision: Tree, shape: tuple[int, ...]) -> None:
    if not isinstance(decision, Decision):
        raise InputError("decide must return a Decision(action, leaves).")
    _require_shape("the action", decision.action, shape)
    if decision.leaves is not None and getattr(decision.leaves, "shape", None) != ():
        raise InputError(
            "whether the agent leaves must be a single true or false, such as view.type[0] < 50."
        )


def _as_player(built: Any, role: type, wrapper: str) -> Any:
    if not isinstance(built, role) or jax.tree_util.all_leaves([built]):
        raise InputError(
            f"build must return inducement.{wrapper}(...), or a subclass of {role.__name__} that "
            f"is registered with JAX as a pytree, not {type(built).__name__}."
        )
    return built


def _traced(name: str, function: Callable, *arguments: Tree) -> Tree:
    """The shapes that a player's function returns. Its last argument is a key."""

    def call(seed: Tree, *arguments: Tree) -> Tree:
        result = function(*arguments, jax.random.key(seed))
        if result is None and name != "start" and jax.tree.leaves(arguments[0]):
            raise InputError(f"{name} returned nothing. End it with a return statement.")
        for leaf in jax.tree.leaves(result):
            if not isinstance(leaf, jax.Array | np.ndarray | np.generic | int | float):
                raise InputError(
                    f"{name} returned a {type(leaf).__name__}. Use only numbers and arrays, in "
                    "tuples or dicts."
                )
        return result

    with users_code(name):
        return jax.eval_shape(call, np.int64(0), *arguments)


def _first_state(player: Principal | Agent) -> Tree:
    return _traced("start", player.start)


def _contract(game: Game) -> Contract:
    return game.contract_for(game.prior.mean)


def _typical_view(game: Game) -> View:
    world = world_for_checks(game)
    situation = world.first_situation(np.zeros(world.shocks_at_start))
    return world.view(np.int64(0), situation, _contract(game), ())


def _require_shape(what: str, given: Tree, shape: tuple[int, ...]) -> None:
    if getattr(given, "shape", None) != shape:
        found = f"has shape {given.shape}" if hasattr(given, "shape") else "is not an array"
        raise InputError(
            f"{what} {found}, and this game needs shape {shape}. Even a single number must be in "
            "an array of that shape."
        )


def _require_steady(player: Principal | Agent, state: Tree, game: Game) -> None:
    """A compiled loop needs `update` to return a state just like the one from `start`."""
    world, action = world_for_checks(game), np.zeros(len(game.names.agent_actions))
    played = world.resolve(_typical_view(game), action, np.zeros(world.shocks_per_round))
    later = _traced("update", player.update, state, world.observation(np.int64(0), played))
    before, after = (
        jax.tree.map(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", each)
        for each in (state, later)
    )
    if before != after:
        raise InputError(
            f"start returns {before}, but update returns {after}. The state must keep its "
            "structure, shapes and types: start with 0.0 for a float, and with arrays at full size."
        )
