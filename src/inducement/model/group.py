"""The round of an agent who has peers.

Each member of a group plays the round of `model.round`, and `among_members` plays them side by
side. That lets a round take means over the other members. One member may stand for many agents: a
*pair* is one agent and the mean of all the others. Where play is affine, the pair moves exactly as
that agent and that mean would, so no work grows with the group.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.names import Variables
from inducement.model.peers import Peers
from inducement.model.players import Contract, Observation, View
from inducement.model.round import Played, Situation, World, world_of
from inducement.numerics.arrays import Array, Tree, namespace, pytree

_MEMBERS = "members"


def among_members(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """One member's function, for arguments and results whose first axis is the member."""
    return jax.vmap(function, axis_name=_MEMBERS)


@pytree
class MemberWorld(World):
    """One member's round."""

    stands_for: Array | None
    """The number of agents behind each member but the first. With None, all are alike."""

    @property
    def peers(self) -> Peers:
        assert self.game.peers is not None
        return self.game.peers

    @property
    def is_scalar_arithmetic(self) -> bool:
        return False

    def as_pair(self) -> "MemberWorld":
        """The round of one agent, and of a second member who is the mean of all the others."""
        return dataclasses.replace(self, stands_for=self.peers.count - 1)

    def with_given_shocks(self) -> "MemberWorld":
        """The round whose shocks are the noise and the drift themselves, shared parts included."""
        signals, types = (np.eye(len(x)) for x in (self.noise_root, self.start_root))
        return dataclasses.replace(
            self, noise_root=signals, drift_root=types, has_constant_type=False
        )

    def peers_mean(self, tree: Tree) -> Tree:
        """Each real number's mean over the other agents. Counters and keys are left alone."""
        if self.stands_for is None:
            return tree
        weight = jnp.where(jax.lax.axis_index(_MEMBERS) == 0, 1.0, self.stands_for)

        def mean(own: Array) -> Array:
            if not jnp.issubdtype(getattr(own, "dtype", float), np.floating):
                return own
            return (jax.lax.psum(weight * own, _MEMBERS) - own) / (self.peers.count - 1)

        return jax.tree.map(mean, tree)

    def with_peers(self, known: Variables) -> Variables:
        return known._replace(peers=self.peers_mean(known._replace(conditions=None)))

    def as_compared(self, known: Variables) -> Variables:
        def used(own: Array, others: Array) -> Array:
            return self.peers.reliance * others + (1 - self.peers.reliance) * own

        own = known._replace(conditions=None, peers=None)
        return known._replace(peers=jax.tree.map(used, own, known.peers))

    def view(self, t: Array, situation: Situation, contract: Contract, rule_state: Tree) -> View:
        view = super().view(t, situation, contract, rule_state)
        private = ("type", "contract", "principal_state", "stocks")
        means = self.peers_mean({name: getattr(view, name) for name in private})
        return view._replace(peers=view._replace(**means))

    def observation(self, t: Array, played: Played) -> Observation:
        others = self.as_compared(played.variables).peers
        assert others is not None
        hidden = np.array(self.hidden_stocks, bool)
        stocks = namespace(others).where(hidden, np.nan, others.stocks)
        seen = others._replace(types=others.estimates, agent_actions=None, stocks=stocks)
        return super().observation(t, played)._replace(peers=seen)


def member_world(game: Game) -> MemberWorld:
    """The round of one member of a group whose members are all alike."""
    return MemberWorld(
        **vars(dataclasses.replace(world_of(game.alone), game=game)), stands_for=None
    )


def world_for_checks(game: Game) -> World:
    """A round that one agent can play in any game. It serves to find mistakes, and not costs."""
    return world_of(game) if game.peers is None else member_world(game)
