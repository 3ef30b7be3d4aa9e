"""One round of one run, for any rule and strategy."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.quadratic.contracts import ContractFamily
from inducement.model.game import Game
from inducement.model.quadratic.linear import myopic_action
from inducement.model.players import Agent
from inducement.model.players import Contract
from inducement.model.players import Observation
from inducement.model.players import Principal
from inducement.model.players import View
from inducement.model.names import PRINCIPAL
from inducement.numerics.arrays import Array, Tree, beside, is_traced, pytree, static, with_one
from inducement.numerics.programs import Clock
from inducement.numerics.small import apply, covariance_root, quadratic


class Run(NamedTuple):
    """The state of one run between rounds."""

    deviation: Array
    """The type less its mean path."""
    principal: Tree
    agent: Tree


class Played(NamedTuple):
    """What happened in a round."""

    x: Array
    """(1, θ, u, v, y)."""
    costs: Array
    contract: Contract


@pytree
class World:
    """The game, ready to turn standard normal draws into types and signals."""

    game: Game
    costly: tuple[int, ...] = static()
    """The entries of x that appear in some cost. Leaving out the rest saves arithmetic."""
    costs: Array
    """The game's costs, as forms in those entries."""
    start_root: Array
    noise_root: Array
    drift_root: Array | None
    is_constant: bool = static()
    """Whether the type keeps its deviation, so that a loop need not copy it."""
    has_history: bool = static()

    @property
    def shocks_per_round(self) -> int:
        return len(self.noise_root) + (0 if self.drift_root is None else len(self.drift_root))

    def first_deviation(self, draws: Array) -> Array:
        """The first type's deviation, from one standard normal draw for each type."""
        return self.game.population.mean - self.game.prior.mean + apply(self.start_root, draws)

    def resolve(
        self, agent_type: Array, contract: Contract, action: Array, shocks: Array
    ) -> Played:
        """The signal, her action and the costs that follow from his action."""
        known = with_one(agent_type)
        noise = apply(self.noise_root, shocks[: len(self.noise_root)])
        signal = apply(self.game.signal, beside(known, action)) + noise
        x = beside(known, contract.offset + apply(contract.slope, signal), action, signal)
        entries = jnp.unstack(x)
        used = jnp.stack([entries[i] for i in self.costly])
        return Played(x, jnp.stack([quadratic(form, used) for form in self.costs]), contract)

    def drifted(self, deviation: Array, shocks: Array) -> Array:
        """The next round's deviation."""
        if self.is_constant:
            return deviation
        deviation = self.game.persistence * deviation
        if self.drift_root is None:
            return deviation
        return deviation + apply(self.drift_root, shocks[len(self.noise_root) :])


def world_of(game: Game) -> World:
    drifts = is_traced(game.drift_covariance) or game.drift_covariance.any()
    has_history = not isinstance(game.clock, Clock) or game.clock.history > 0
    costly = np.arange(game.costs.shape[1])
    if not is_traced(game.costs):
        costly = costly[game.costs.any(axis=(0, 1))]
    return World(
        game,
        tuple(costly.tolist()),
        game.costs[:, costly[:, None], costly],
        covariance_root(game.population.covariance),
        covariance_root(game.noise_covariance),
        covariance_root(game.drift_covariance) if drifts else None,
        not drifts and not is_traced(game.persistence) and bool((game.persistence == 1).all()),
        has_history,
    )


@pytree
class Pairing:
    """A rule and a strategy, both built for the world that they will play in."""

    principal: Principal
    agent: Agent

    def start(self, deviation: Array, key: Array) -> Run:
        principal_key, agent_key = jax.random.split(key)
        return Run(deviation, self.principal.start(principal_key), self.agent.start(agent_key))

    def play(
        self, world: World, run: Run, t: Array, shocks: Array, key: Array
    ) -> tuple[Run, Played]:
        """Round t: she announces, he acts, the signal arrives, and both update."""
        game, principal, agent = world.game, self.principal, self.agent
        keys = jax.random.split(key, 4)
        agent_type = game.mean_type(t) + run.deviation
        contract = principal.announce(run.principal, t, keys[0])
        action = agent.act(run.agent, View(t, agent_type, contract, run.principal), keys[1])
        if world.has_history:
            honest = myopic_action(game, contract, agent_type, principal.constant_stage())
            action = jnp.where(t < game.clock.history, honest, action)
        played = world.resolve(agent_type, contract, action, shocks)
        observation = observation_of(game, t, played)
        following = Run(
            world.drifted(run.deviation, shocks),
            principal.update(run.principal, observation, keys[2]),
            agent.update(run.agent, observation, keys[3]),
        )
        return following, played


@pytree
class KnownType:
    """The benchmark: a myopic agent under the contract for his true type. Used as a `Pairing`."""

    family: ContractFamily

    def start(self, deviation: Array, key: Array) -> Run:
        return Run(deviation, (), ())

    def play(
        self, world: World, run: Run, t: Array, shocks: Array, key: Array
    ) -> tuple[Run, Played]:
        agent_type = world.game.mean_type(t) + run.deviation
        contract = self.family.at(agent_type)
        action = myopic_action(world.game, contract, agent_type, self.family.stage)
        played = world.resolve(agent_type, contract, action, shocks)
        return Run(world.drifted(run.deviation, shocks), (), ()), played


def observation_of(game: Game, t: Array, played: Played) -> Observation:
    """The principal's side of a round."""
    signal = played.x[game.positions.signals]
    return Observation(
        t, played.contract, signal, jnp.ones(len(signal), bool), played.costs[PRINCIPAL]
    )
