"""Affine play in a group: the one-round Nash equilibrium, and pushes away from it.

The state is that of `conditional_play`, followed by the other agents' mean stocks, memory and gap:
s = (1, d, g, k, r, k̄, r̄, d̄). A push has a row for each of the agent's actions, and then for
each of the other agents' mean actions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from inducement.model.game import Game
from inducement.model.group import MemberWorld, among_members, member_world
from inducement.model.names import AGENT
from inducement.model.peers import is_definite
from inducement.model.players import Contract, View
from inducement.model.quadratic.conditional import cases_of, why_not_conditionally_quadratic
from inducement.model.quadratic.conditional_play import ConditionalAgent, mode_of, state_of
from inducement.model.quadratic.contracts import no_minimum
from inducement.model.quadratic.linear import Pose
from inducement.model.round import Played
from inducement.numerics.arrays import Array, Tree, above, beside, is_traced, namespace, pytree
from inducement.numerics.programs import compiled, entry_at
from inducement.numerics.risk import equivalent_if_finite
from inducement.numerics.small import apply, covariance_root, diagonal
from inducement.spec.errors import InputError, NoSolutionError


@pytree
class GroupAgent(ConditionalAgent):
    """Every member plays the one-round Nash equilibrium, plus `pushes[t, mode]·s`.

    With a pose, the equilibrium is that of a group who are all of the posed type.
    """

    world: MemberWorld

    def act(self, state: Tree, view: View, key: Array) -> Array:
        return self._actions(view)[0]

    def mean_signal(self, view: View) -> Array:
        """The agent's signal before noise, if the whole group plays in this way."""
        noise = np.zeros((2, len(self.world.noise_root)))
        played = _played(self.world, view, _members(view), self._actions(view), noise)
        return played.variables.signals

    def _actions(self, view: View) -> Array:
        """`[2, actions]`: the agent's, and the others' mean."""
        others = view.peers
        assert others is not None
        own, posed = (x._replace(type=self.shown(x.type, view.t)) for x in (view, others))
        actions = _equilibrium(self.world, own._replace(peers=posed)).actions
        if self.pushes is None:
            return actions
        game, memory = self.game, ravel_pytree(others.principal_state)[0]
        gap = game.types.mean_path.gap(others.type, view.t)
        state = beside(state_of(game, view), others.stocks, memory, gap)
        push = entry_at(entry_at(self.pushes, view.t), mode_of(game, view))
        return actions + apply(push, state).reshape(actions.shape)

    def shown_facing(self, facing: Array, t: Array) -> Array:
        others = slice(len(facing) - len(self.game.names.types), len(facing))
        return self._shown_rows(super().shown_facing(facing, t), others, t)


def group_myopic(game: Game, pose: Pose | None = None) -> GroupAgent:
    """The myopic member of a group. Raises an error if a round has no single equilibrium."""
    _require_quadratic_round(game)
    world = member_world(game)
    if not is_traced(world):
        _require_equilibrium(game, _in_each_case(world, *_cases(game))[0])
    return GroupAgent(world, pose)


def group_loading(game: Game, known: Sequence[str]) -> Array:
    """`[cases, signals, known]`: how some of an agent's own types and stocks move its signals."""
    names = [*game.names.types, *game.names.stocks]
    loading = _in_each_case(member_world(game), *_cases(game))[1]
    return loading[..., np.array([names.index(name) for name in known], int)]


class _Member(NamedTuple):
    """What sets one member apart in a round."""

    type: Array
    contract: Contract
    stocks: Array


class _GroupRound(NamedTuple):
    actions: Array
    """`[2, actions]`: one agent's, and the others' mean. NaN unless both verdicts hold."""
    curvatures: Array
    """Of the agent's cost, in each of its own actions."""
    is_convex: Array
    is_unique: Array


def _members(view: View) -> tuple[_Member, _Member]:
    assert view.peers is not None
    own, others = (_Member(x.type, x.contract, x.stocks) for x in (view, view.peers))
    return own, others


def _played(
    world: MemberWorld, view: View, members: Sequence[_Member], actions: Array, noise: Array
) -> Played:
    """The round of the first member of a pair."""
    pair = world.as_pair()

    def play(member: _Member, action: Array, noise: Array) -> Played:
        seen = view._replace(**member._asdict())
        return pair.settle(seen, action, pair.mean_signal(seen, action) + noise)

    both = jax.tree.map(lambda *each: jnp.stack(each).astype(float), *members)
    return jax.tree.map(lambda leaf: leaf[0], among_members(play)(both, actions, noise))


def _equilibrium(world: MemberWorld, view: View) -> _GroupRound:
    """Solve every agent's first-order condition `H·v + C·peers(v) + g = 0`.

    H and C are the second derivatives of an agent's cost, and g is its gradient with no action. As
    g is affine, its mean over the others is its value at their mean.
    """
    game, peers = world.game, world.peers
    count, signals = len(game.names.agent_actions), len(game.names.signals)
    shocks = 0 if game.risk_aversion is None else 2 * signals

    def cost(inputs: Array, *members: _Member) -> Array:
        noise = jnp.zeros(2 * signals)
        if shocks:
            covariance = peers.joint_covariance(game.noise_covariance, peers.noise_covariance)
            noise = apply(covariance_root(covariance), inputs[2 * count :])
        actions = inputs[: 2 * count].reshape(2, count)
        return _played(world, view, members, actions, noise.reshape(2, signals)).costs[AGENT]

    (own, others), size, gradient = _members(view), 2 * count + shocks, jax.jacfwd(cost)
    theirs = jax.tree.map(peers.mean_for_others, own, others)
    # H is the same everywhere, but at zero JAX finds NaN for that of x^p if the parameter p is 1.
    hessian = jax.jacfwd(gradient)(np.sqrt(np.arange(size) + np.pi), own, others)
    pairs = ((own, others), (others, theirs))
    pulls = jnp.stack([gradient(np.zeros(size), *pair) for pair in pairs], axis=1)
    if shocks:
        form = above(beside(np.zeros((2, 2)), pulls.T), beside(pulls, hessian)) / 2
        form = equivalent_if_finite(form, shocks, game.risk_aversion)
        hessian, pulls = form[2:, 2:], form[2:, :2]
    curvature, cross = hessian[:count, :count], hessian[:count, count:]
    actions, is_unique = peers.solved(curvature, cross, pulls[:count, :1], pulls[:count, 1:])
    is_convex = is_definite(curvature, diagonal(curvature))
    actions = jnp.where(is_convex & is_unique, actions.reshape(2, count), np.nan)
    return _GroupRound(actions, diagonal(curvature), is_convex, is_unique)


def _cases(game: Game) -> tuple[Contract, Array]:
    """A contract of the game's, and the conditions `[cases, conditions]` of each of its cases."""
    cases = cases_of(game)
    columns = [cases.values.get(name, np.zeros(cases.size)) for name in game.names.conditions]
    conditions = namespace(columns).asarray(columns).reshape(-1, cases.size).T
    return game.contract_for(game.prior.mean), conditions


@compiled()
def _in_each_case(world: MemberWorld, contract: Contract, conditions: Array) -> tuple:
    """The one-round equilibrium, and the derivative of the signals in (own type, own stocks)."""
    game = world.game
    typical, types = beside(game.prior.mean, game.first_stocks), len(game.names.types)

    def in_case(conditions: Array) -> tuple:
        def view_at(own: Array) -> View:
            others = View(np.int64(0), typical[:types], contract, (), conditions, typical[types:])
            return others._replace(type=own[:types], stocks=own[types:], peers=others)

        loading = jax.jacfwd(lambda own: GroupAgent(world).mean_signal(view_at(own)))(typical)
        return _equilibrium(world, view_at(typical)), loading

    return jax.vmap(in_case)(conditions)


def _require_quadratic_round(game: Game) -> None:
    if game.prices_leaving or game.leaves_any_round:
        raise InputError(
            "principal.outside_cost: with [peers], an agent who left would change the others' "
            'group, and that is not solved. Remove this and any quits = "any-round". With '
            "agent.outside_cost alone, an audit gives the share who would stay out."
        )
    if cause := why_not_conditionally_quadratic(game, whole=False):
        raise InputError(
            f"a game with [peers] must be quadratic, but {cause}. Make it so; or, for a large "
            "group, remove [peers] and write the group's mean as a Gaussian condition."
        )


def _require_equilibrium(game: Game, found: _GroupRound) -> None:
    if (fails := ~found.is_convex).any():
        curvatures, when = found.curvatures[fails.argmax()], cases_of(game).when(fails)
        raise NoSolutionError(no_minimum(game.names.agent_actions, curvatures, when))
    if (fails := ~found.is_unique).any():
        raise NoSolutionError(
            f"agent.cost: even one round has no single equilibrium{cases_of(game).when(fails)}, "
            "because each agent's best action follows the others' one for one. Weaken the terms "
            "that tie it to peers(...), or raise the cost of the action itself."
        )
