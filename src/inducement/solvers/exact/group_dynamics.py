"""A group's round as matrices on one agent's state and the mean of the others'.

They come from differentiating the round of a pair, as `model.group` defines one. The state is that
of `model.quadratic.group_play`. The action v, the noise and the drift each hold the agent's own,
and then the others' mean.
"""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.group import MemberWorld, among_members, member_world
from inducement.model.peers import Peers, is_definite
from inducement.model.quadratic.group_play import GroupAgent
from inducement.model.quadratic.stage import Stage, stage_from
from inducement.model.round import Pairing
from inducement.numerics.arrays import Array, Tree, beside, padded, pytree
from inducement.numerics.small import covariance_root, diagonal, matmul
from inducement.numerics.steps import Moments
from inducement.solvers.exact.derived import DerivedDynamics, derived_dynamics, part_sizes
from inducement.solvers.exact.type_moments import as_gaps


@pytree
class GroupDynamics(DerivedDynamics):
    """Costs and curves are those of the one agent."""

    world: MemberWorld
    """A pair's. Its game's noise and drift have the covariances of both members' together."""
    played_world: MemberWorld
    others_gap: Moments
    """Of the other agents' mean type in the first round, less the prior mean."""

    @property
    def peers(self) -> Peers:
        return self.world.peers

    @property
    def size(self) -> int:
        return self._own_size + len(self._private_places)

    @property
    def actions(self) -> int:
        return 2 * len(self.game.names.agent_actions)

    @property
    def _own_size(self) -> int:
        return super().size

    @property
    def _private_places(self) -> Array:
        """Where the agent's own stocks, memory and type are in s, in the order of the others'."""
        types, gaussian, _ = part_sizes(self.game)
        return np.r_[1 + types + gaussian : self._own_size, 1 : 1 + types].astype(int)

    def swap(self) -> Array:
        """The map from (s, v) to the mean of (s, v) as each of the other agents sees it."""
        size, count = self.size, self.actions // 2
        own = np.r_[self._private_places, size : size + count]
        others = np.r_[self._own_size : size, size + count : size + 2 * count]
        unit = np.eye(size + 2 * count)
        theirs = self.peers.mean_for_others(unit[own], unit[others])
        return jnp.asarray(unit).at[own].set(unit[others]).at[others].set(theirs)

    def agent_with(self, pushes: Array | None) -> GroupAgent:
        return GroupAgent(self.played_world, pushes=pushes)

    def first_state(self) -> Moments:
        gap, root = self.game.types.first_deviation, self.first_shocks()
        rest = self._first_beyond_type(jnp.zeros(self.game.conditions.queue_length))
        private = rest[part_sizes(self.game)[1] :]
        mean = beside(np.ones(1), gap.mean, rest, private, self.others_gap.mean)
        return Moments(
            mean, padded(gap.covariance, 1, len(mean) - 1 - len(gap.mean)) + root @ root.T
        )

    def first_shocks(self) -> Array:
        conditions, others = super().first_shocks(), covariance_root(self.others_gap.covariance)
        # The base class puts the conditions' rows last, as if s ended with the agent's own part.
        conditions = jnp.roll(conditions, self._own_size - self.size, axis=0)
        return beside(conditions, jnp.pad(others, ((self.size - len(others), 0), (0, 0))))

    def _facing(self, t: Array) -> Array:
        facing, types = super()._facing(t), self.game.positions.types
        others = self.size - len(self.game.names.types)
        facing = facing.at[others:, others:].set(facing[types, types])
        return facing.at[others:, 0].set(facing[types, 0])

    def _stage(self, forms: Array, slope: Array, lift: Array, noise_lift: Array) -> Stage:
        """The myopic response is the one-round Nash equilibrium."""
        game, size = self.game, self.size
        both = game.names._replace(agent_actions=2 * game.names.agent_actions)
        stage = stage_from(dataclasses.replace(game, names=both), forms, slope, lift, noise_lift)
        rows = stage.burden[size : size + self.actions // 2]
        response, is_unique = self.solved(rows)
        curvature = rows[:, size : size + len(rows)]
        is_convex = is_definite(curvature, diagonal(curvature))
        return stage._replace(response=response, convex=is_convex & is_unique)

    def solved(self, rows: Array) -> tuple[Array, Array]:
        """The gain with `v = gain·s` if `rows·(s, v) = 0` for every agent, and if it is unique."""
        pull, own, cross = jnp.split(rows, [self.size, self.size + len(rows)], axis=1)
        others_pull = matmul(pull, self.swap()[: self.size, : self.size])
        return self.peers.solved(own, cross, pull, others_pull)

    def _play(self, t: Array, mode: Array, facing: Array, action: Array, shocks: Array) -> Tree:
        names, private = self.game.names, self._private_places - 1
        own, others = jnp.split(facing, [self._own_size - 1])
        edges = np.cumsum([2 * len(names.signals), 2 * len(names.types)])
        noise, drift, fresh = jnp.split(shocks, edges)
        play = among_members(functools.partial(super()._play, t, mode))
        (variables, states), slopes = play(
            jnp.stack([own, own.at[private].set(others)]),
            action.reshape(2, -1),
            beside(noise.reshape(2, -1), drift.reshape(2, -1), jnp.stack([fresh] * 2)),
        )
        return (variables.ravel(), beside(states[0], states[1, private])), slopes[0]


def group_dynamics(game: Game, pairing: Pairing) -> GroupDynamics:
    """The game must be conditionally quadratic, and the pairing's rule linear."""
    single = derived_dynamics(played := member_world(game), pairing)
    peers, own = played.peers, single.game
    drift = peers.joint_covariance(game.types.drift_covariance, peers.drift_covariance)
    both = dataclasses.replace(
        own,
        noise_covariance=peers.joint_covariance(game.noise_covariance, peers.noise_covariance),
        types=dataclasses.replace(own.types, drift_covariance=drift),
    )
    world = dataclasses.replace(played.with_given_shocks().as_pair(), game=both)
    # Even where one agent's type is given, the others are drawn from the prior.
    everyone = dataclasses.replace(game.types, population=game.types.gaussian_prior)
    gap = as_gaps(everyone).first_deviation
    others_gap = Moments(gap.mean, gap.covariance / (peers.count - 1))
    return GroupDynamics(**vars(dataclasses.replace(single, world=world)), others_gap=others_gap)
