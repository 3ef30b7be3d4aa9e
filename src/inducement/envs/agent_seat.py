"""Playing the agent against any rule."""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from inducement.cases.case import Source, case_of
from inducement.cases.expected_costs import expected_costs
from inducement.engine.play import observation_of
from inducement.envs.episode import Episodes
from inducement.envs.resident import Resident
from inducement.model.game import Game
from inducement.model.myopic import myopic_action
from inducement.model.names import AGENT
from inducement.model.players import Contract, Principal, View
from inducement.model.protocol import Rule
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.model.round import Played, World, world_of
from inducement.model.vetting import built_rule
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import compiled, on_device
from inducement.rules.filtered import Bayes
from inducement.solvers.exact.backward import best_response
from inducement.spec.errors import NoSolutionError
from inducement.strategies.feedback import honest_manipulator
from inducement.strategies.forward_looking import ForwardLooking
from inducement.strategies.simple import Myopic


class AgentEnv(Episodes):
    """The action is the agent's. He observes his type, the contract and the rule's state.

    The observation is the share of rounds played, the type, the contract's offset, slope and
    estimate, and then the rule's state, all flattened.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        rule: A rule, or the name of one in the scenario. The default is `Bayes`.
        render_mode: Gymnasium's option. It must be None.
    """

    def __init__(
        self,
        scenario: Source = "prototype",
        rule: Rule | str | None = None,
        render_mode: str | None = None,
    ) -> None:
        case = case_of(scenario, rules=[rule or Bayes()])
        game, (chosen,) = case.game, case.rules.values()
        self._opponent = Resident(_Opponent, game, chosen)
        self.rule, centre, scale = self._opponent.run(_Opponent.described)
        self._deviation = np.zeros(len(game.names.types))
        self._state, self._contract = self._opponent.run(_Opponent.start, 0)
        observed = sum(np.size(leaf) for leaf in jax.tree.leaves((self._contract, self._state)))
        super().__init__(game, centre, scale, len(self._deviation) + observed, render_mode)

    @cached_property
    def optimal_return(self) -> float:
        """The highest expected sum of rewards in an episode. It is exact, for a linear rule."""
        return self._opponent.run(_Opponent.exact_return, ForwardLooking())

    @cached_property
    def myopic_return(self) -> float:
        """The exact expected sum of rewards from myopic play, for a linear rule."""
        return self._opponent.run(_Opponent.exact_return, Myopic())

    def myopic_action(self) -> Array:
        """The action that maximises this round's expected reward."""
        self._require_running()
        return self._opponent.run(_Opponent.myopic_action, self._view)

    def optimal_action(self) -> Array:
        """The action, in the present state, of the policy that earns `optimal_return`."""
        self._require_running()
        return self._opponent.run(_Opponent.optimal_action, self._view)

    @property
    def _view(self) -> View:
        return View(self._t, self._type, self._contract, self._state)

    @property
    def _type(self) -> Array:
        return self.game.mean_type(self._t) + self._deviation

    def _begin(self, deviation: Array) -> None:
        self._deviation, self._seed = deviation, int(self.np_random.integers(2**62))
        self._state, self._contract = self._opponent.run(_Opponent.start, self._seed)

    def _play(self, action: Array | None, shocks: Array) -> tuple[Array, Array]:
        action = self.myopic_action() if action is None else action
        played, self._state, self._contract = self._opponent.run(
            _Opponent.play, self._view, action, shocks, self._seed
        )
        self._deviation = self._world.drifted(self._deviation, shocks)
        return played.costs[AGENT], played.x

    def _seen(self) -> Array:
        leaves = jax.tree.leaves((self._type, self._contract, self._state))
        return np.hstack([np.ravel(leaf) for leaf in leaves])


class _Opponent:
    """The rule's side of an episode, with all that needs JAX. It keeps no state between calls."""

    def __init__(self, game: Game, rule: Rule) -> None:
        self.game, self.world, self.rule = game, world_of(game), rule.resolved(game)
        self.principal = built_rule(self.rule, game)
        self._on_device = on_device(self.principal)

    def described(self) -> tuple[Rule, Array, Array]:
        """The rule with its defaults filled in, and the centre and size of a typical action."""
        game, units = self.game, honest_manipulator(self.game, self.principal).units
        scale = units.push + abs(game.family.stage.response[:, game.layout.types]) @ units.type_sd
        return self.rule, myopic_action(game, self.start(0)[1], game.prior.mean), scale

    def start(self, seed: int) -> tuple[Tree, Contract]:
        return _start(self._on_device, seed)

    def play(
        self, now: View, action: Array, shocks: Array, seed: int
    ) -> tuple[Played, Tree, Contract]:
        return _round(self.world, self._on_device, now, action, shocks, seed)

    def myopic_action(self, now: View) -> Array:
        return myopic_action(self.game, now.contract, now.type, self.principal.constant_stage())

    def optimal_action(self, now: View) -> Array:
        return self._best.act((), now, None)

    def exact_return(self, strategy: Myopic | ForwardLooking) -> float:
        self._linear_rule()
        return -self.game.horizon * float(expected_costs(self.game, self.rule, strategy).agent_cost)

    @cached_property
    def _best(self) -> LinearAgent:
        return best_response(self._linear_rule(), 1.0)

    def _linear_rule(self) -> LinearRule:
        if not isinstance(self.principal, LinearRule):
            raise NoSolutionError(
                "exact returns need a linear rule. `audit` estimates them for any other."
            )
        return self.principal


@compiled()
def _start(principal: Principal, seed: Array) -> tuple[Tree, Contract]:
    first, second = jax.random.split(jax.random.fold_in(jax.random.key(seed), 0))
    state = jax.tree.map(jnp.asarray, principal.start(first))
    return state, principal.announce(state, jnp.asarray(0), second)


@compiled()
def _round(
    world: World, principal: Principal, now: View, action: Array, shocks: Array, seed: Array
) -> tuple[Played, Tree, Contract]:
    """The rest of one round, and the next one's announcement. The last contract stands."""
    first, second = jax.random.split(jax.random.fold_in(jax.random.key(seed), now.t + 1))
    played = world.resolve(now.type, now.contract, action, shocks)
    state = principal.update(now.principal_state, observation_of(world.game, now.t, played), first)
    following = jnp.minimum(now.t + 1, world.game.clock.rounds - 1)
    return played, state, principal.announce(state, following, second)
