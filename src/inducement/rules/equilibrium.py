"""The principal who cannot commit, but expects to be gamed."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.players import Observation
from inducement.model.protocol import Rule, game_under
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.learning import Measurement
from inducement.model.quadratic.linear import LinearState, Step
from inducement.model.quadratic.reading import surprise
from inducement.numerics.arrays import Array, above, beside, pytree
from inducement.numerics.small import matmul
from inducement.rules.filtered import filtered_game
from inducement.rules.published import BelievingRule
from inducement.solvers.equilibrium.conduct import (
    PrincipalConduct,
    best_offsets,
    best_replies,
    usual_contracts,
)
from inducement.solvers.equilibrium.search import find_equilibrium
from inducement.spec.errors import InputError
from inducement.spec.kinds import EquilibriumSettings, WarySettings

_WITHOUT_PEERS = "Remove [peers], or use a rule that takes the agents to be myopic."


class ExpectedRound(NamedTuple):
    """A round of the equilibrium. The belief's mean is `mean_type(t) + r`, and its error is e."""

    offset: Array
    """The contract's offset is offset·(1, r)."""
    slope: Array
    push: Array
    """The agent's action, less the myopic one under the game's own slope, is push·(1, r, e)."""
    gain: Array


@pytree
class _ExpectingRule(BelievingRule):
    """Publishes, after every round, the mean of a filter that expects the agent to push."""

    unpushed: Measurement
    """The filter's model, but for its loading."""
    count: Array

    @property
    def measurement(self) -> Measurement:
        return self.unpushed._replace(loading=self.family.loading)

    def equilibria_found(self) -> Array:
        return self.count

    def refiltered(self, entry: ExpectedRound, gain: Array, root: Array) -> ExpectedRound:
        return entry._replace(gain=gain)

    def measurement_in(self, entry: ExpectedRound) -> Measurement:
        shown = matmul(self.game.signal_by_action, entry.push[:, self.game.positions.types.stop :])
        return self.measurement._replace(loading=self.family.loading + shown)

    def step(self, t: Array, entry: ExpectedRound, mode: Array) -> Step:
        mean, known = self.blocks(0), self.game.positions.types.stop
        level, state = self.level(t, mean), above(self.one, mean)
        offset = matmul(entry.offset, state)
        news = surprise(self.family.measurement, self.one, level, offset, self.signal)
        news -= matmul(self.game.signal_by_action, entry.push[:, :known], state)
        following = self.game.persistence[:, None] * mean + matmul(entry.gain, news)
        return Step(entry.offset, entry.slope, level[:, :known], following)


@pytree
class _ReplyingRule(_ExpectingRule):
    """Its contract is the principal's reply to each signal, which the agent foresees.

    Nothing is announced, so what a record says was paid cannot have changed the agent's action.
    """

    def constant_stage(self) -> None:  # type: ignore[override]
        return None

    def reading_under(self, game: QuadraticForm, slope: Array) -> Self:
        return self

    def under_own_contract(self, step: Step, state: LinearState, observation: Observation) -> Array:
        return jnp.where(observation.observed, observation.signal, 0)


def _rule_for(
    game: QuadraticGame, conduct: PrincipalConduct, settings: WarySettings
) -> _ExpectingRule:
    found = find_equilibrium(game, conduct, settings.discount, settings.number)
    at, response, play = game.positions, game.family.stage.response, found.play
    means = game.prior.mean + np.arange(len(play.gain))[:, None] * game.trend
    by_type = response[:, at.types]
    myopic = response[:, : at.types.stop] + response[:, at.principal_actions] @ play.offset
    myopic = myopic + (means @ by_type.T)[:, :, None] * np.eye(1, at.types.stop)
    push = beside(play.expected_action - myopic, found.reactions - by_type)
    schedule = ExpectedRound(play.offset, play.slope, push, play.gain)
    kind = _ExpectingRule if game.has_contract else _ReplyingRule
    memory = np.zeros(len(game.names.types))
    return kind(game, memory, schedule, game.family, found.measurement, found.distinct)


class Wary(WarySettings, Rule, kind="wary"):
    """Filters the signals as those of an agent who looks ahead, and offers the usual contract.

    The strategy that the filter expects is the agent's best response to that same filter. The
    contract still takes the agent to be myopic, so this is not an `Equilibrium`.

    Args:
        discount: The agent's, as the principal expects it. From 0 to 1.
        number: Which fixed point to play, if the search finds several.

    Example:
        >>> rule = inducement.rules.Wary(discount=0.9)
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.268
    """

    def build(self, game: Game) -> BelievingRule:
        game.require_alone("a `wary` rule", _WITHOUT_PEERS)
        quadratic = filtered_game(game)
        return _rule_for(quadratic, usual_contracts(quadratic), self)


class Equilibrium(EquilibriumSettings, Rule, kind="equilibrium"):
    """The principal cannot commit, and in each round best-responds to an agent who looks ahead.

    The filter and the contract both expect the agent's true strategy, which is the best response to
    them. The principal keeps the game's slope and announces the offset with the least expected
    cost, unless the scenario states the whole contract.

    Args:
        discount: The agent's, as the principal expects it. From 0 to 1.
        responds: If true, the principal announces nothing, and acts after seeing the signals.
        number: Which equilibrium to play, if the search finds several.

    Example:
        >>> rule = inducement.rules.Equilibrium(discount=1)
        >>> game = inducement.load("prototype", horizon=200)
        >>> result = inducement.audit(game, rules=rule, strategies="patient")
        >>> round(result.rows[0].principal_cost, 4)
        1.4497
    """

    @property
    def announces(self) -> bool:
        return not self.responds

    def build(self, game: Game) -> BelievingRule:
        game.require_alone("an `equilibrium` rule", _WITHOUT_PEERS)
        quadratic = filtered_game(game := game_under(game, [self]))
        if game.bounds or game.leaves_any_round or (self.responds and game.why_not_quadratic):
            raise InputError(
                f"an equilibrium is solved only in a quadratic game, but {game.why_not_quadratic}. "
                "Remove that, or use another kind of rule, such as `wary`."
            )
        if self.responds:
            return _rule_for(quadratic, best_replies(quadratic), self)
        conduct = usual_contracts if quadratic.stated_offset is not None else best_offsets
        return _rule_for(quadratic, conduct(quadratic), self)
