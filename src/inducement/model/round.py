"""One round of one run. The simulator, the solvers, Gymnasium and replay all play this one.

1. The principal announces a contract, and the agent sees it (`World.view`) and may leave.
2. The agent acts, and each signal is its mean plus noise (`World.signal`).
3. The contract sets the principal's action, and both pay their costs (`World.settle`).
4. The players learn (`World.observation`), and the situation moves (`World.moved`).

`Pairing.play` joins the four. Every function takes vectors for a single run; batch with `vmap`.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.bounds import within
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL, Positions, Variables
from inducement.model.players import Agent, Contract, Decision, Observation, Offers, Principal, View
from inducement.numerics.arrays import Array, Tree, beside, is_traced, namespace, pytree, static
from inducement.numerics.small import apply, covariance_root


class Situation(NamedTuple):
    """The state of one run, apart from the players' own."""

    deviation: Array
    """The Gaussian behind the type, less its mean path."""
    upcoming: Array
    """The random conditions' queues."""
    stocks: Array


class Run(NamedTuple):
    """The state of one run between rounds."""

    situation: Situation
    principal: Tree
    agent: Tree
    is_present: Array | None = None
    """Whether the agent has stayed so far. None where nobody can leave."""


class Played(NamedTuple):
    """What happened in a round."""

    variables: Variables
    costs: Array
    contract: Contract
    is_worked: Array | None = None
    """None where nobody can leave. If false, only the costs, types and conditions mean anything."""

    @property
    def recorded(self) -> Array:
        """`Names.variables`, then the estimates, then `Names.costs`."""
        return beside(*self.variables[: len(Positions._fields)], self.contract.estimate, self.costs)


@pytree
class World:
    """The game, ready to turn standard normal shocks into types, conditions and signals.

    A round's shocks are the signals' noise, then any drift, then the random conditions'.
    """

    game: Game
    start_root: Array
    noise_root: Array
    drift_root: Array | None
    has_constant_type: bool = static()
    """Whether the type keeps its deviation, so that a loop need not copy it."""
    hidden_stocks: tuple[bool, ...] = static()

    @property
    def shocks_at_start(self) -> int:
        return len(self.start_root) + self.game.conditions.queue_length

    @property
    def shocks_per_round(self) -> int:
        return self._first_condition_shock + self.game.conditions.shocks_per_round

    @property
    def _first_condition_shock(self) -> int:
        return len(self.noise_root) + (0 if self.drift_root is None else len(self.drift_root))

    @property
    def is_scalar_arithmetic(self) -> bool:
        """Whether a round takes only a few operations on single numbers, and no library call."""
        game = self.game
        is_plain = not (game.bounds or game.conditions.each or game.types.shapes)
        functions = (game.signal, game.costs, game.contract, game.next_stocks)
        return is_plain and all(each.is_scalar_arithmetic for each in functions if each)

    def first_situation(self, shocks: Array) -> Situation:
        """The situation in the first round, from `shocks_at_start` shocks: the types' first."""
        game, types = self.game, len(self.start_root)
        deviation = game.types.first_deviation.mean + apply(self.start_root, shocks[:types])
        return Situation(deviation, game.conditions.first_queues(shocks[types:]), game.first_stocks)

    def with_peers(self, known: Variables) -> Variables:
        """The variables, with their means over any other agents. `model.group` has those."""
        return known

    def as_compared(self, known: Variables) -> Variables:
        """The variables, with the peers' means that the principal uses."""
        return known

    def view(self, t: Array, situation: Situation, contract: Contract, rule_state: Tree) -> View:
        """What the agent knows on acting."""
        deviation, upcoming, stocks = situation
        agent_type = self.game.types.value(deviation, t)
        conditions = self.game.conditions.values(upcoming, t)
        return View(t, agent_type, contract, rule_state, conditions, stocks, upcoming)

    def mean_signal(self, view: View, action: Array) -> Array:
        """The signals, before noise."""
        known = Variables(view.type, None, action, None, view.conditions, view.stocks)
        return self.game.signal(self.with_peers(known))

    def signal(self, view: View, action: Array, shocks: Array) -> Array:
        """The signals that follow from an action and a round's shocks."""
        noise = apply(self.noise_root, shocks[: len(self.noise_root)])
        return self.mean_signal(view, action) + noise

    def pay(self, view: View, signal: Array) -> Array:
        """The principal's action. It depends only on what the principal sees."""
        game, (offset, slope, estimate) = self.game, view.contract
        pay = offset + apply(slope, signal)
        if game.contract_is_affine or game.contract is None:
            return pay
        known = Variables(estimate, None, None, signal, view.conditions, view.stocks)
        return pay + game.contract(self.as_compared(self.with_peers(known)))

    def settle(self, view: View, action: Array, signal: Array) -> Played:
        """The principal's action and every cost, once the signal is known."""
        pay, estimate = self.pay(view, signal), view.contract.estimate
        variables = Variables(
            view.type, pay, action, signal, view.conditions, view.stocks, estimate
        )
        variables = self.with_peers(variables)
        return Played(variables, self.game.costs(variables), view.contract)

    def resolve(self, view: View, action: Array, shocks: Array) -> Played:
        """Steps 2 and 3. An action that is out of bounds counts as the nearest one within them."""
        action = within(self.game.bounds, action)
        return self.settle(view, action, self.signal(view, action, shocks))

    def absent_costs(self, view: View) -> Array:
        """The vector of costs in a round without the agent: both outside costs, and no outcomes."""
        game, known = self.game, Variables(view.type, conditions=view.conditions)
        assert game.outside_cost is not None and game.principal_outside_cost is not None
        outcomes = np.zeros(len(game.names.outcomes))
        return beside(game.principal_outside_cost(known), game.outside_cost[None], outcomes)

    def observation(self, t: Array, played: Played) -> Observation:
        """The principal's side of a round."""
        now, stocks = played.variables, played.variables.stocks
        if any(self.hidden_stocks):
            stocks = namespace(stocks).where(np.array(self.hidden_stocks), np.nan, stocks)
        seen, cost = np.ones(len(now.signals), bool), played.costs[PRINCIPAL]
        return Observation(
            t,
            played.contract,
            now.signals,
            seen,
            cost,
            now.principal_actions,
            now.conditions,
            stocks,
        )

    def moved(self, situation: Situation, played: Played, shocks: Array) -> Situation:
        """The next round's situation."""
        game, (deviation, upcoming, stocks) = self.game, situation
        drift = shocks[len(self.noise_root) : self._first_condition_shock]
        if not self.has_constant_type:
            deviation = game.types.persistence * deviation
        if self.drift_root is not None:
            deviation = deviation + apply(self.drift_root, drift)
        upcoming = game.conditions.moved(upcoming, shocks[self._first_condition_shock :])
        stocks = game.next_stocks(played.variables) if game.next_stocks else stocks
        return Situation(deviation, upcoming, stocks)


def world_of(game: Game) -> World:
    """Raises `InputError` if the agent has peers, whom this round would leave out."""
    game.require_alone("this")
    types, private = game.types, game.roles.private_stocks()
    drifts = is_traced(types.drift_covariance) or types.drift_covariance.any()
    return World(
        game,
        covariance_root(types.population.covariance),
        covariance_root(game.noise_covariance),
        covariance_root(types.drift_covariance) if drifts else None,
        not drifts and not is_traced(types.persistence) and bool((types.persistence == 1).all()),
        tuple(name in private for name in game.names.stocks),
    )


class RoundBurden(ABC):
    """What one round alone is worth to the agent. Subclasses are pytrees."""

    @abstractmethod
    def of(self, view: View, action: Array) -> Array:
        """The certainty equivalent of the agent's cost, over this round's noise."""

    def decision(self, game: Game, view: View, action: Array, later: Array = 0.0) -> Decision:
        """To leave if this round is worse than outside, by more than staying saves `later`.

        `later` is what the remaining rounds cost beyond the outside cost. At a tie the agent stays.
        """
        assert game.outside_cost is not None
        burden = self.of(view, within(game.bounds, action)) + later
        return Decision(action, burden > game.outside_cost + 1e-11 * (1 + abs(game.outside_cost)))

    def completed(self, game: Game, view: View, decision: Decision) -> Decision:
        """A strategy's decision, made myopically if it does not say. Nobody leaves in history."""
        action, leaves = jnp.asarray(decision.action, float), decision.leaves
        leaves = self.decision(game, view, action).leaves if leaves is None else leaves
        return Decision(action, jnp.asarray(leaves, bool) & (view.t >= game.clock.history))


@pytree
class Pairing:
    """A rule and a strategy, both built for the world that they will play in."""

    principal: Principal
    agent: Agent
    myopic: Agent | None
    """Plays the rounds of history. None if there are none, or if `agent` is myopic in them."""
    burden: RoundBurden | None = None
    """Given if the agent may leave in any round."""

    @property
    def is_scalar_arithmetic(self) -> bool:
        players = (self.principal, self.agent, self.myopic)
        return not self.burden and all(each.is_scalar_arithmetic for each in players if each)

    def start(self, situation: Situation, key: Array) -> Run:
        principal_key, agent_key = jax.random.split(key)
        states = self.principal.start(principal_key), self.agent.start(agent_key)
        return Run(situation, *states, np.True_ if self.burden else None)

    def view(self, world: World, run: Run, t: Array, key: Array) -> View:
        """Step 1."""
        contract = self.principal.announce(run.principal, t, key)
        return world.view(t, run.situation, contract, run.principal)

    def decision(self, world: World, run: Run, view: View, key: Array) -> Decision:
        """The strategy's action, or the myopic one in a round of history, when nobody leaves.

        `leaves` is None only where nobody can leave.
        """
        is_history = view.t < world.game.clock.history

        def own() -> Decision:
            if self.burden is None:
                return Decision(jnp.asarray(self.agent.act(run.agent, view, key), float))
            return self.burden.completed(world.game, view, self.agent.decide(run.agent, view, key))

        if (myopic := self.myopic) is None:
            return own()
        if myopic.is_scalar_arithmetic:
            action, leaves = own()
            return Decision(jnp.where(is_history, myopic.act((), view, key), action), leaves)
        stays = np.False_ if self.burden else None
        return jax.lax.cond(
            is_history, lambda: Decision(myopic.act((), view, key).astype(float), stays), own
        )

    def finish(
        self, world: World, run: Run, view: View, action: Array, shocks: Array, keys: Array
    ) -> tuple[Run, Played]:
        """Steps 2 to 4, given the action of an agent who stays. There is a key for each player."""
        played = world.resolve(view, action, shocks)
        observation = world.observation(view.t, played)
        following = Run(
            world.moved(run.situation, played, shocks),
            self.principal.update(run.principal, observation, keys[0]),
            self.agent.update(run.agent, observation, keys[1]),
        )
        return following, played

    def conclude(
        self, world: World, run: Run, view: View, decision: Decision, shocks: Array, keys: Array
    ) -> tuple[Run, Played]:
        """The same, given the decision. Without the agent, only the type and conditions move."""
        following, played = self.finish(world, run, view, decision.action, shocks, keys)
        if run.is_present is None or decision.leaves is None:
            return following, played
        stays = run.is_present & ~decision.leaves
        stocks, principal, agent, costs = jax.tree.map(
            lambda worked, absent: jnp.where(stays, worked, absent),
            (following.situation.stocks, following.principal, following.agent, played.costs),
            (run.situation.stocks, run.principal, run.agent, world.absent_costs(view)),
        )
        following = Run(following.situation._replace(stocks=stocks), principal, agent, stays)
        return following, played._replace(costs=costs, is_worked=stays)

    def play(
        self, world: World, run: Run, t: Array, shocks: Array, key: Array
    ) -> tuple[Run, Played]:
        """The whole of round t."""
        keys = jax.random.split(key, 4)
        view = self.view(world, run, t, keys[0])
        decision = self.decision(world, run, view, keys[1])
        return self.conclude(world, run, view, decision, shocks, keys[2:])


@pytree
class Informed(Principal):
    """The principal of the benchmark, who publishes the true type and so has nothing to learn."""

    offers: Offers

    @property
    def is_scalar_arithmetic(self) -> bool:
        return True

    def start(self, key: Array) -> Tree:
        return ()

    def announce(self, state: Array, t: Array, key: Array) -> Contract:
        """`KnownType` gives the true type as the state."""
        return self.offers.at(state)

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        return ()


@pytree
class KnownType(Pairing):
    """The benchmark for regret: a myopic agent, under the contract for the true type."""

    def view(self, world: World, run: Run, t: Array, key: Array) -> View:
        true_type = world.game.types.value(run.situation.deviation, t)
        return world.view(t, run.situation, self.principal.announce(true_type, t, key), ())
