"""Playing the principal against a myopic or mimicking agent."""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from inducement.cases.case import Source, case_of
from inducement.envs.belief import ExactBelief
from inducement.envs.episode import Episodes
from inducement.envs.resident import Resident
from inducement.envs.spaces import estimate_range
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.players import Agent, View
from inducement.model.protocol import Strategy
from inducement.model.quadratic.linear import Pose
from inducement.model.round import Played, RoundBurden, World, world_of
from inducement.model.round_burden import round_burden
from inducement.numerics.arrays import Array, beside
from inducement.numerics.programs import compiled, on_device
from inducement.rules.fixed import Fixed
from inducement.spec.errors import InputError
from inducement.strategies.simple import Mimic, Myopic


class PrincipalEnv(Episodes):
    """The learner is the principal, who publishes an estimate that sets the round's contract.

    The observation is the share of rounds played, the last signal, the last estimate, a belief
    about the type, and any conditions and stocks that the principal can see. In a quadratic game
    the belief is the type's mean given all signals so far, which allows for the agent's strategy.
    In any other it is the prior mean. Rounds of history publish the belief. An agent who leaves
    ends the episode.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        strategy: `Myopic` (the default) or `Mimic`, or the name of one in the scenario.
        render_mode: Gymnasium's option. It must be None.

    Example:
        >>> from inducement.envs import PrincipalEnv
        >>> env = PrincipalEnv("prototype", "myopic")
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, over, _, info = env.step(env.optimal_action())
    """

    _seat = PRINCIPAL

    def __init__(
        self,
        scenario: Source = "prototype",
        strategy: Strategy | str | None = None,
        render_mode: str | None = None,
    ) -> None:
        case = case_of(scenario, strategies=[strategy or Myopic()])
        game, (chosen,) = case.game, case.strategies.values()
        game.require_alone("a Gymnasium environment")
        game.require_types("the principal's seat", "take the agent's")
        if not isinstance(chosen, Myopic | Mimic):
            raise InputError("a learner has no rule to plan against. Use a myopic or mimic agent.")
        self._opponent = Resident(_PlayingAgent, game, chosen)
        pose = self._opponent.run(_PlayingAgent.pose)
        self._exact = None if game.why_not_quadratic else ExactBelief(game.quadratic, pose)
        self._is_public = ~np.array(world_of(game).hidden_stocks, bool)
        names = game.names
        observed = len(names.signals + 2 * names.types + names.conditions) + self._is_public.sum()
        super().__init__(game, estimate_range(game), int(observed), render_mode)

    @cached_property
    def optimal_return(self) -> float:
        """The highest expected sum of rewards for a policy that acts on the observations.

        It is exact, and needs a quadratic game.
        """
        return -self._exact_belief().least_cost()

    def optimal_action(self) -> Array:
        """The action, in the present state, of the policy that earns `optimal_return`."""
        self._require_running()
        return self._exact_belief().best_estimate(self._t, self._belief)

    def _exact_belief(self) -> ExactBelief:
        self.game.require_quadratic("the optimum", "Compare with the rules that `audit` scores.")
        assert self._exact is not None
        return self._exact

    def _begin(self) -> None:
        self._belief = self.game.prior.mean
        self._last = beside(np.zeros(len(self.game.names.signals)), self._belief)

    def _play(self, action: Array | None, shocks: Array) -> Played:
        t, estimate = self._t, self._belief if action is None else action
        view = self._world.view(np.int64(t), self._situation, self.game.contract_for(estimate), ())
        played = self._opponent.run(_PlayingAgent.play, view, shocks)
        if played.is_worked is not None and not played.is_worked:
            return played
        signal = played.variables.signals
        self._last = beside(signal, estimate)
        if self._exact is None:
            self._belief = self.game.mean_type(t + 1)
        else:
            self._belief = self._exact.after(t, self._belief, estimate, signal)
        return played

    def _seen(self) -> Array:
        _, upcoming, stocks = self._situation
        conditions = self.game.conditions.values(upcoming, self._t)
        return beside(self._last, self._belief, conditions, stocks[self._is_public])


class _PlayingAgent:
    """The agent's side of an episode, with all that needs JAX. It keeps no state between calls."""

    def __init__(self, game: Game, strategy: Myopic | Mimic) -> None:
        rule = Fixed().build(game)
        self._pose = strategy.pose(game, rule) if isinstance(strategy, Mimic) else None
        players = world_of(game), strategy.build(game, rule), round_burden(game, rule)
        self._world, self._agent, self._burden = on_device(players)

    def pose(self) -> Pose | None:
        return self._pose

    def play(self, view: View, shocks: Array) -> Played:
        return _played(self._world, self._agent, self._burden, view, shocks)


@compiled()
def _played(
    world: World, agent: Agent, burden: RoundBurden | None, view: View, shocks: Array
) -> Played:
    decision = agent.decide((), view, jax.random.key(0))
    played = world.resolve(view, decision.action, shocks)
    if burden is None:
        return played
    return played._replace(
        is_worked=~jnp.asarray(burden.completed(world.game, view, decision).leaves)
    )
