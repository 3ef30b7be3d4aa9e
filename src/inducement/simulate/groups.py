"""A whole group as one run of the simulator: every member plays the round, side by side."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.group import MemberWorld, among_members, member_world
from inducement.model.round import Pairing, Run, Situation
from inducement.numerics.arrays import Array, beside, pytree, static
from inducement.numerics.small import covariance_root
from inducement.simulate.recording import group_size


@pytree
class WholeGroup:
    """Stands in for `World`. A situation's first axis is the member.

    A round's shocks are each member's noise and drift, then the group's, then the conditions'.
    """

    member: MemberWorld
    prior_root: Array
    own_root: Array
    """Of one member's own noise and drift."""
    shared_root: Array
    size: int = static()
    keeps_all: bool = static()
    """Whether a round records every member, and not only the first."""
    scores_all: bool = static()
    """Whether a run costs the members' mean, and not what the first member alone pays."""

    is_scalar_arithmetic = False

    @property
    def game(self) -> Game:
        return self.member.game

    @property
    def shocks_at_start(self) -> int:
        return self.size * len(self.prior_root) + self.game.conditions.queue_length

    @property
    def shocks_per_round(self) -> int:
        return (self.size + 1) * len(self.own_root) + self.game.conditions.shocks_per_round

    def first_situation(self, shocks: Array) -> Situation:
        """The first member's type may be given. The others are drawn from the prior."""
        types = len(self.prior_root)
        own, others, conditions = jnp.split(shocks, [types, self.size * types])
        first = self.member.first_situation(beside(own, conditions))
        gaps = others.reshape(self.size - 1, types) @ self.prior_root.T
        alike = jax.tree.map(lambda leaf: jnp.tile(leaf, (self.size, 1)), first)
        return alike._replace(deviation=alike.deviation.at[1:].set(gaps))

    def by_member(self, shocks: Array) -> Array:
        """`[members, shocks]`: each member's whole noise and drift, then the conditions' shocks."""
        width = len(self.own_root)
        own, shared, conditions = jnp.split(shocks, [self.size * width, (self.size + 1) * width])
        whole = own.reshape(self.size, width) @ self.own_root.T + self.shared_root @ shared
        return beside(whole, jnp.tile(conditions, (self.size, 1)))


def whole_group(game: Game, *, keeps_all: bool) -> WholeGroup:
    """The first member is scored alone if its type is given, or if it matters who stays out."""
    member, types = member_world(game).with_given_shocks(), game.types
    is_drawn = all(map(np.array_equal, types.population, types.gaussian_prior))
    return WholeGroup(
        dataclasses.replace(member, stands_for=np.ones(())),
        covariance_root(types.gaussian_prior.covariance),
        _root(game.noise_covariance, types.drift_covariance),
        _root(member.peers.noise_covariance, member.peers.drift_covariance),
        group_size(game),
        keeps_all,
        scores_all=is_drawn and game.outside_cost is None,
    )


def _root(noise: Array, drift: Array) -> Array:
    return covariance_root(np.pad(noise, (0, len(drift))) + np.pad(drift, (len(noise), 0)))


class GroupPlayed(NamedTuple):
    """Stands in for `Played`."""

    costs: Array
    recorded: Array
    is_worked: None = None


@pytree
class GroupPairing:
    """Stands in for `Pairing`: every member faces the same rule, and plays the same strategy."""

    pairing: Pairing

    is_scalar_arithmetic = False

    def start(self, situation: Situation, key: Array) -> Run:
        return jax.vmap(self.pairing.start)(situation, jax.random.split(key, len(situation.stocks)))

    def play(
        self, world: WholeGroup, run: Run, t: Array, shocks: Array, key: Array
    ) -> tuple[Run, GroupPlayed]:
        """The whole of round t."""

        def play(run: Run, shocks: Array, key: Array) -> tuple[Run, Array, Array]:
            following, played = self.pairing.play(world.member, run, t, shocks, key)
            return following, played.costs, played.recorded

        keys = jax.random.split(key, world.size)
        following, costs, recorded = among_members(play)(run, world.by_member(shocks), keys)
        return following, GroupPlayed(
            costs.mean(axis=0) if world.scores_all else costs[0],
            recorded.ravel() if world.keeps_all else recorded[0],
        )
