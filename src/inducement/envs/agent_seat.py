"""Playing the agent against any rule."""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from inducement.cases.case import Source, case_of
from inducement.cases.rows import SAMPLED_METHODS
from inducement.envs.episode import Episodes
from inducement.envs.resident import Resident
from inducement.envs.spaces import action_range
from inducement.model.game import Game
from inducement.model.myopic import myopic_agent
from inducement.model.names import AGENT
from inducement.model.players import Agent, Contract, Principal, View
from inducement.model.protocol import Rule, game_under
from inducement.model.round import Played, RoundBurden, World, world_of
from inducement.model.round_burden import round_burden
from inducement.model.vetting import built_rule
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import compiled, on_device
from inducement.rules.filtered import Bayes
from inducement.solvers.choice import best_response, evaluate, method_for
from inducement.solvers.interface import Job, Match
from inducement.spec.errors import InfiniteRiskError, NoSolutionError, UnboundedGainError


class AgentEnv(Episodes):
    """The learner is the agent. An action out of bounds counts as the nearest one within them.

    The observation is the share of rounds played; the type; the contract's offset, slope and
    estimate; the rule's state; and any conditions, stocks and notice of conditions, all flattened.
    Where the agent may leave in any round, an action has a last entry, and above 0.5 means leave.

    Rewards are realised costs. An agent with risk aversion γ maximises `−log(E exp(−γ·return))/γ`,
    and so do `optimal_action` and, for one round, `myopic_action`.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        rule: A rule, or the name of one in the scenario. The default is `Bayes` in a quadratic
            game, and the scenario's first rule in any other.
        render_mode: Gymnasium's option. It must be None.

    Example:
        >>> from inducement.envs import AgentEnv
        >>> env = AgentEnv("prototype", "bayes")
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, over, _, info = env.step(env.myopic_action())
    """

    _seat = AGENT

    def __init__(
        self,
        scenario: Source = "prototype",
        rule: Rule | str | None = None,
        render_mode: str | None = None,
    ) -> None:
        case = case_of(scenario, rules=rule and [rule])
        game, chosen = case.game, next(iter(case.rules.values()))
        game.require_alone("a Gymnasium environment")
        chosen = chosen if rule or game.why_not_quadratic or not game.names.types else Bayes()
        game = game_under(game, [chosen])
        self._opponent = Resident(_Opponent, game, chosen)
        self.rule, view, ends = self._opponent.run(_Opponent.described)
        super().__init__(game, ends, len(_flattened(view)), render_mode)

    @cached_property
    def optimal_return(self) -> float:
        """The expected sum of rewards from the best play. From the exact solver or a grid."""
        return self._opponent.run(_Opponent.expected_return, 1.0)

    @cached_property
    def myopic_return(self) -> float:
        """The expected sum of rewards from myopic play. From the exact solver or a grid."""
        return self._opponent.run(_Opponent.expected_return, None)

    def myopic_action(self) -> Array:
        """The best action for this round alone."""
        self._require_running()
        return self._opponent.run(_Opponent.myopic_action, self._view)

    def optimal_action(self) -> Array:
        """The action, in the present state, of the policy that earns `optimal_return`."""
        self._require_running()
        return self._opponent.run(_Opponent.optimal_action, self._view)

    @property
    def _view(self) -> View:
        return self._world.view(np.int64(self._t), self._situation, self._contract, self._state)

    def _begin(self) -> None:
        self._seed = int(self.np_random.integers(2**62))
        self._state, self._contract = self._opponent.run(_Opponent.start, self._seed)

    def _play(self, action: Array | None, shocks: Array) -> Played:
        action = self.myopic_action() if action is None else action
        count = len(self.game.names.agent_actions)
        played, *following = self._opponent.run(
            _Opponent.play, self._view, action[:count], shocks, self._seed
        )
        if (action[count:] > 0.5).any():
            return played._replace(is_worked=False)
        self._state, self._contract = following
        return played

    def _seen(self) -> Array:
        return _flattened(self._view)


def _flattened(view: View) -> Array:
    return np.hstack([np.ravel(leaf) for leaf in jax.tree.leaves(view[1:])])


class _Opponent:
    """The rule's side of an episode, with all that needs JAX. It keeps no state between calls."""

    def __init__(self, game: Game, rule: Rule) -> None:
        self.game, self.world, self.rule = game, world_of(game), rule.resolved(game)
        self.principal = built_rule(self.rule, game.far_past(0) if game.is_endless else game)
        self._on_device = on_device(self.principal)
        self._myopic = on_device(myopic_agent(game, self.principal))
        self._burden = on_device(round_burden(game, self.principal))

    def described(self) -> tuple[Rule, View, tuple[Array, Array]]:
        """The rule with its defaults filled in, a typical view, and the range of the actions."""
        situation = self.world.first_situation(np.zeros(self.world.shocks_at_start))
        state, contract = self.start(0)
        view = self.world.view(np.int64(0), situation, contract, state)
        count = len(self.game.names.agent_actions)
        low, high = action_range(self.world, view, lambda now: self.myopic_action(now)[:count])
        if self.game.leaves_any_round:
            low, high = np.append(low, 0.0), np.append(high, 1.0)
        return self.rule, view, (low, high)

    def start(self, seed: int) -> tuple[Tree, Contract]:
        return _start(self._on_device, seed)

    def play(
        self, now: View, action: Array, shocks: Array, seed: int
    ) -> tuple[Played, Tree, Contract]:
        return _round(self.world, self._on_device, now, action, shocks, seed)

    def myopic_action(self, now: View) -> Array:
        return self._action(self._myopic, now)

    def optimal_action(self, now: View) -> Array:
        return self._action(self._best, now)

    def _action(self, agent: Agent, now: View) -> Array:
        return _action(agent, now, (self.game, self._burden) if self._burden else None)

    def expected_return(self, discount: float | None) -> float:
        """Of the best response at this discount or, with none, of myopic play."""
        (play,) = evaluate(Job(self.game), [self._solvable(discount)])
        if play.is_too_risky:
            raise InfiniteRiskError
        if not play.costs:
            raise UnboundedGainError("the agent's return is unbounded under this rule.")
        return -self.game.horizon * play.costs[0].agent_cost

    @cached_property
    def _best(self) -> Agent:
        return on_device(best_response(self.game, self._solvable(1.0).principal, 1.0))

    def _solvable(self, discount: float | None) -> Match:
        if self.game.is_endless:
            raise NoSolutionError(
                "with no last round, an episode is cut short and has no optimum. Give `horizon` a "
                "number, or use `audit` for the long run."
            )
        match = Match(self.principal, discount=discount)
        if method_for(Job(self.game), match) in SAMPLED_METHODS:
            raise NoSolutionError(
                "these returns need a linear rule, or one whose memory fits a grid. `audit` "
                "estimates them for any other."
            )
        return match


@compiled()
def _action(agent: Agent, now: View, leaving: tuple[Game, RoundBurden] | None) -> Array:
    """Followed, where the agent may leave, by 1 to do so or else 0."""
    if leaving is None:
        return agent.act((), now, jax.random.key(0))
    game, burden = leaving
    action, leaves = burden.completed(game, now, agent.decide((), now, jax.random.key(0)))
    return jnp.append(action, jnp.asarray(leaves, float))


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
    played = world.resolve(now, action, shocks)
    state = principal.update(now.principal_state, world.observation(now.t, played), first)
    following = jnp.minimum(now.t + 1, world.game.clock.rounds - (not world.game.is_endless))
    return played, state, principal.announce(state, following, second)
