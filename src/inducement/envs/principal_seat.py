"""Playing the principal against a myopic or mimicking agent."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.cases.case import Source, case_of
from inducement.envs.episode import Episodes
from inducement.envs.resident import Resident
from inducement.model.names import PRINCIPAL
from inducement.model.players import Contract
from inducement.model.protocol import Strategy
from inducement.model.quadratic.learning import measurement_of
from inducement.model.quadratic.linear import LinearAgent
from inducement.model.round import Played, World, world_of
from inducement.numerics.arrays import Array, above, beside, padded, with_one
from inducement.numerics.least_norm import minimise_last
from inducement.numerics.programs import compiled
from inducement.numerics.small import clean_matmul, sandwich
from inducement.numerics.steps import Moments, kalman_step
from inducement.rules.fixed import Fixed
from inducement.spec.errors import InputError, NoSolutionError
from inducement.strategies.feedback import honest_manipulator
from inducement.strategies.simple import Mimic, Myopic


class _Round(NamedTuple):
    """What is known of a round in advance. With her estimate z, x = play·(1, θ, z) + noise."""

    play: Array
    root: Array
    """Of the covariance of her belief at the start of the round."""
    gain: Array


class PrincipalEnv(Episodes):
    """The action is the estimate that she publishes, which sets the round's contract.

    The observation is the share of rounds played, the last signal, the last estimate, and the mean
    of the type given all signals so far. That belief allows for the agent's strategy, and it is
    what she publishes in rounds of history.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        strategy: `Myopic` (the default) or `Mimic`, or the name of one in the scenario.
        render_mode: Gymnasium's option. It must be None.
    """

    def __init__(
        self,
        scenario: Source = "prototype",
        strategy: Strategy | str | None = None,
        render_mode: str | None = None,
    ) -> None:
        case = case_of(scenario, strategies=[strategy or Myopic()])
        game, (chosen,) = case.game, case.strategies.values()
        if not isinstance(chosen, Myopic | Mimic):
            raise InputError("a learner has no rule to plan against. Use a myopic or mimic agent.")
        self._resident = Resident(world_of, game)
        agent, type_sd = self._resident.run(_opponent, chosen)
        scale = type_sd + abs(game.trend) * game.clock.rounds
        observed = len(game.names.signals) + 2 * len(game.names.types)
        super().__init__(game, game.prior.mean, scale, observed, render_mode)
        self._rounds = self._planned(agent)

    @cached_property
    def optimal_return(self) -> float:
        """The highest expected sum of rewards for a policy that acts on the observations. Exact."""
        game, total, types = self.game, 0.0, len(self.game.names.types)
        cost, spread = game.costs[PRINCIPAL], game.prior.covariance
        noise = sandwich(game.family.stage.noise_lift, game.noise_covariance)
        for t, now in enumerate(self._rounds):
            if t >= game.clock.history:
                doubt = now.root @ now.root.T
                belief = Moments(with_one(game.mean_type(t)), padded(spread - doubt, before=1))
                unknown = noise + sandwich(now.play[:, 1 : 1 + types], doubt)
                total += (cost * belief.mapped(now.play @ self._best(now), unknown).second).sum()
            spread = game.persistence[:, None] * spread * game.persistence + game.drift_covariance
        return -float(total)

    def optimal_action(self) -> Array:
        """The action, in the present state, of the policy that earns `optimal_return`."""
        self._require_running()
        return self._best(self._rounds[self._t])[-len(self._belief) :] @ with_one(self._belief)

    def _best(self, now: _Round) -> Array:
        """The map from (1, belief) to (1, belief, z). No estimate changes what she learns."""
        form = clean_matmul(now.play.T, self.game.costs[PRINCIPAL], now.play)
        best = minimise_last(form, self.game.layout.types.stop)
        if not best.exists:
            raise NoSolutionError(
                "her cost has no minimum in the estimate, so there is no optimum. This happens "
                "under a stated contract whose cost is linear: use a game with a convex cost."
            )
        return best.value

    def _planned(self, agent: LinearAgent) -> list[_Round]:
        game, stage, types = self.game, self.game.family.stage, len(self.game.names.types)
        one, own, estimate = np.split(np.eye(1 + 2 * types), [1, 1 + types])
        offset = game.family.offset @ above(one, estimate)
        measurement = measurement_of(game, game.family.loading)
        rounds, root = [], measurement.root
        for t in range(game.clock.rounds):
            weight, shift = agent.shown_type(t)
            action = stage.response @ above(one, weight * own + shift[:, None] * one, offset)
            play = stage.lift @ above(one, own, offset, action)
            loading = play[game.layout.signals, game.layout.types]
            following, gain, _ = kalman_step(root, loading, *measurement[2:])
            rounds.append(_Round(play, root, gain))
            root = following
        return rounds

    def _begin(self, deviation: Array) -> None:
        self._deviation, self._belief = deviation, self.game.prior.mean
        self._last = beside(np.zeros(len(self.game.names.signals)), self._belief)

    def _play(self, action: Array | None, shocks: Array) -> tuple[Array, Array]:
        game, now, mean = self.game, self._rounds[self._t], self.game.mean_type(self._t)
        estimate, agent_type = self._belief if action is None else action, mean + self._deviation
        effort = now.play[game.layout.agent_actions] @ beside(with_one(agent_type), estimate)
        played = self._resident.run(
            _resolved, agent_type, game.contract_for(estimate), effort, shocks
        )
        signal = played.x[game.layout.signals]
        surprise = signal - now.play[game.layout.signals] @ beside(with_one(self._belief), estimate)
        moved = game.persistence * (self._belief - mean) + now.gain @ surprise
        self._belief, self._last = game.mean_type(self._t + 1) + moved, beside(signal, estimate)
        self._deviation = self._world.drifted(self._deviation, shocks)
        return played.costs[PRINCIPAL], played.x

    def _seen(self) -> Array:
        return beside(self._last, self._belief)


def _opponent(world: World, strategy: Myopic | Mimic) -> tuple[LinearAgent, Array]:
    """The agent, and how widely the type varies."""
    rule = Fixed().build(world.game)
    return strategy.build(world.game, rule), honest_manipulator(world.game, rule).units.type_sd


@compiled()
def _resolved(
    world: World, agent_type: Array, contract: Contract, action: Array, shocks: Array
) -> Played:
    return world.resolve(agent_type, contract, action, shocks)
