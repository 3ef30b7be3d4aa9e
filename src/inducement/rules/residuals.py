"""Reading the type through the model, in a game with conditions, stocks or peers.

Under myopic play the signal is `y = M·θ + b + noise`, where b depends only on what the principal
sees. The *residual* y − b is then the signal of a plain quadratic game, whose filter and reading
serve unchanged. That needs an M which is the same under all conditions.
"""

from typing import ClassVar, NoReturn

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.matrices import from_matrices
from inducement.model.players import Contract, Observation, Offers, Principal, View
from inducement.model.quadratic.conditional import myopic_loading, why_not_conditionally_quadratic
from inducement.model.quadratic.conditional_play import ConditionalAgent, conditional_myopic
from inducement.model.quadratic.group_play import (
    GroupAgent,
    group_loading,
    group_myopic,
)
from inducement.model.quadratic.linear import LinearRule
from inducement.model.quadratic.records import RecordState
from inducement.numerics.arrays import Array, is_traced, namespace, pytree
from inducement.spec.errors import InputError


@pytree
class SignalResiduals:
    """Takes b from a round's signals."""

    myopic: ConditionalAgent

    def of(self, observation: Observation) -> Observation:
        """The same round, with its residual as the signal."""
        world, (t, contract, signal) = self.myopic.world, observation[:3]
        stocks = jnp.where(np.array(world.hidden_stocks, bool), 0.0, observation.stocks)
        no_type = np.zeros(len(contract.estimate))
        view = View(t, no_type, contract, (), observation.conditions, stocks)
        expected, seen = self.expected(view, observation), observation.observed
        if is_traced(seen):  # In a real log, a stock may be unknown after a gap.
            seen = seen & ~jnp.isnan(expected)
        return observation._replace(signal=signal - expected, observed=seen)

    def expected(self, view: View, observation: Observation) -> Array:
        """The mean signal under myopic play."""
        return self.myopic.world.mean_signal(view, self.myopic.act((), view, None))


@pytree
class GroupResiduals(SignalResiduals):
    """Reads one agent's own signals, and takes the other agents to be of their published types."""

    myopic: GroupAgent
    offers: Offers

    def expected(self, view: View, observation: Observation) -> Array:
        world, others = self.myopic.world, observation.peers
        assert others is not None
        stocks = jnp.where(np.array(world.hidden_stocks, bool), 0.0, others.stocks)
        contract = self.offers.at(others.estimates)
        peers = view._replace(type=others.estimates, contract=contract, stocks=stocks)
        return self.myopic.mean_signal(view._replace(peers=peers))


@pytree
class ResidualFilter(Principal):
    """Offers the game's contract for the estimate that a filter on the residuals publishes."""

    is_smooth: ClassVar[bool] = True

    inner: LinearRule
    residuals: SignalResiduals
    offers: Offers

    @property
    def is_linear(self) -> bool:
        return self.inner.is_linear

    def exploration(self) -> Array | None:
        return self.inner.exploration()

    def start(self, key: Array) -> RecordState:
        return RecordState(self.inner.start(key), self.inner.first_ledger())

    def announce(self, state: RecordState, t: Array, key: Array) -> Contract:
        return self.offers.at(self.inner.announce(state.linear, t, key).estimate)

    def update(self, state: RecordState, observation: Observation, key: Array) -> RecordState:
        inner, (linear, ledger), record = self.inner, state, self.residuals.of(observation)
        if not is_traced(record.observed) and record.observed.all():
            return RecordState(inner.update(linear, record, key), ledger)  # There are never gaps.
        return RecordState(*inner.update_on_record(linear, ledger, record, key))


def measured_game(game: Game, job: str, remedy: str) -> tuple[Game, SignalResiduals | None]:
    """A game with a quadratic form whose signals measure the type, and how to get those signals.

    That is the game itself if it has such a form. Raises `InputError` if there is none, with a
    message that starts with `job` and ends with `remedy`.
    """
    names, types = game.names, len(game.names.types)

    def refuse(cause: str | None) -> NoReturn:
        raise InputError(f"{job} needs a quadratic game, but {cause}. {remedy}")

    if game.has_quadratic_form:
        return game, None
    if not (names.conditions or names.stocks or game.peers):
        refuse(game.why_not_quadratic)
    if cause := why_not_conditionally_quadratic(game, whole=False):
        refuse(cause)
    if game.types.shapes:
        refuse("a type is not normal")
    private = tuple(game.roles.private_stocks())
    if game.peers is None:
        residuals = SignalResiduals(conditional_myopic(game))
        loading = myopic_loading(game, names.types + private)
    else:
        residuals = GroupResiduals(group_myopic(game), game.offers)
        loading = group_loading(game, names.types + private)
    varies = (abs(loading - loading[0]) > 1e-12 * abs(loading).max(axis=0))[..., :types].any()
    is_hidden = (loading[..., types:] != 0).any(axis=(0, 1))
    if not is_traced(varies) and varies:
        refuse("the type's weight in the signals changes with the conditions")
    if not is_traced(is_hidden) and is_hidden.any():
        refuse(f"the signals depend on the unseen stock '{private[int(is_hidden.argmax())]}'")
    loading = namespace(loading).where(varies | is_hidden.any(), np.nan, loading[0, :, :types])
    return _game_that_measures(game.alone, loading), residuals


def _game_that_measures(game: Game, loading: Array) -> Game:
    """The same types and noise, with the signal `loading·θ + noise` and nothing at stake."""
    (signals, types), actions = loading.shape, len(game.names.principal_actions)
    return from_matrices(
        horizon=game.horizon,
        history=game.clock.history,
        prior_mean=game.prior.mean,
        prior_covariance=game.prior.covariance,
        persistence=game.types.persistence,
        drift_covariance=game.types.drift_covariance,
        trend=game.trend,
        noise_covariance=game.noise_covariance,
        signal_by_type=loading,
        signal_by_action=np.zeros((signals, 1)),
        principal_actions=actions,
        principal_cost=np.zeros((types + actions + 1,) * 2),
        agent_cost=np.diag(np.eye(types + actions + 1)[-1]),
        slope=0.0,
        offset=0.0,
    )
