"""A linear pairing's exact sums and costs, as functions that JAX can differentiate and batch."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

import numpy as np

from inducement.model.game import Game
from inducement.model.myopic import known_type_pairing, myopic_agent
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import AffineAgent, LinearRule
from inducement.model.round import Pairing, world_of
from inducement.model.tally import discounts_for
from inducement.numerics.arrays import Array, namespace
from inducement.numerics.machine import require_memory
from inducement.numerics.small import without_rounding
from inducement.solvers.by_type import Measure
from inducement.solvers.costs import Costs, costs_from, levels_from
from inducement.solvers.exact.backward import best_response, riccati_pass
from inducement.solvers.exact.by_type import FormsByType, forms_by_type
from inducement.solvers.exact.derived import derived_dynamics
from inducement.solvers.exact.dynamics import Dynamics, RuleDynamics, dynamics_of
from inducement.solvers.exact.forward import Expectation, moment_pass
from inducement.solvers.exact.group_dynamics import GroupDynamics, group_dynamics
from inducement.solvers.exact.group_plans import group_pass, group_play


def gives_matrices(principal: Principal, game: Game) -> TypeGuard[LinearRule]:
    """Whether the rule's own matrices describe its play in this game, so that none is derived."""
    return isinstance(principal, LinearRule) and not game.why_not_quadratic


def dynamics_for(game: Game, principal: Principal) -> Dynamics:
    """A linear rule in a game, for that game's rounds. It may have been built for more."""
    if not gives_matrices(principal, game):
        return _derived(game, Pairing(principal, myopic_agent(game, None), None))
    if principal.game.clock.rounds > game.clock.rounds:
        clock = dataclasses.replace(game.clock, capacity=principal.game.clock.capacity)
        shorter = dataclasses.replace(game.quadratic, clock=clock)
        return RuleDynamics(dataclasses.replace(principal, game=shorter))
    return RuleDynamics(principal)


def _derived(game: Game, pairing: Pairing) -> Dynamics:
    if game.peers is None:
        return derived_dynamics(world_of(game), pairing)
    return group_dynamics(game, pairing)


def planned_play(dynamics: Dynamics, discount: Array, colludes: bool = False) -> AffineAgent:
    """An agent's best response, or a group's equilibrium, or its best plan if it `colludes`.

    Raises `UnboundedGainError` if there is none.
    """
    if isinstance(dynamics, GroupDynamics):
        return group_play(dynamics, discount, colludes)
    return best_response(dynamics, discount)


def is_too_risky_in_one_round(dynamics: Dynamics) -> bool:
    """Whether a myopic agent's certainty equivalent is infinite."""
    if isinstance(dynamics, GroupDynamics):
        return bool(group_pass(dynamics, 0.0, 0.0).is_too_risky)
    return bool(riccati_pass(dynamics, 0.0).is_too_risky)


def expectation(
    game: QuadraticGame,
    rule: LinearRule | Dynamics,
    agent: AffineAgent | None,
    discounts: Sequence[Array] = (),
    *,
    curves: bool = False,
) -> Expectation:
    """The sums by which a pairing's costs exceed the known-type costs. No agent is a myopic one.

    The agent's cost is also summed at each of `discounts`.
    """
    return _sums(dynamics_of(rule), agent, game.family.known_costs, discounts, curves)


def excess_per_round(
    rule: LinearRule, agent: AffineAgent, known_costs: Array, discounts: Array
) -> list[Array]:
    """The mean of each cost less its known-type cost, under `discounts_for`.

    It takes `family.known_costs` as an argument, so a compiled caller need not derive the family.
    """
    excess = moment_pass(rule, agent, known_costs, discounts).excess
    return levels_from(np.zeros(len(discounts)), excess)


class Benchmark(NamedTuple):
    """Known-type play, from which every pairing in a game is measured."""

    game: Game
    discounts: Sequence[Array]
    """The further discounts at which the agent's cost is summed."""
    curves: bool
    played: Expectation | None
    """Its own sums and curves. None in a quadratic game, where it has a closed form."""

    @property
    def costs(self) -> Array:
        """Each cost's mean per round."""
        if self.played is None:
            return self.game.quadratic.known_type_costs
        return levels_from(np.zeros(len(self.game.names.costs)), self.played.excess)

    def expectation(self, dynamics: Dynamics, agent: AffineAgent | None) -> Expectation:
        """The sums by which a pairing's costs exceed these. No agent is a myopic one."""
        if self.played is None:
            quadratic = self.game.quadratic
            return expectation(quadratic, dynamics, agent, self.discounts, curves=self.curves)
        (own, curves), known = _levels(dynamics, agent, self.discounts, self.curves), self.played
        excess = without_rounding(own.sums - known.excess.sums, 10 * abs(known.excess.sums))
        if curves and known.curves:
            rounds = self.game.clock.rounds
            curves = curves._replace(regret=curves.regret[:rounds] - known.curves.regret[:rounds])
        return Expectation(own._replace(sums=excess), curves)


def benchmark_for(game: Game, discounts: Sequence[Array], curves: bool = False) -> Benchmark:
    """The game must be quadratic, or conditionally so."""
    played = None
    if game.why_not_quadratic:
        played = _levels(_derived(game, known_type_pairing(game)), None, discounts, curves)
    return Benchmark(game, discounts, curves, played)


def exact_costs(game: Game, principal: Principal, agent: AffineAgent, discount: Array) -> Costs:
    """A pairing's costs if all agents join, with their gain measured at this discount."""
    dynamics, benchmark = dynamics_for(game, principal), benchmark_for(game, [discount])
    own, myopic = (benchmark.expectation(dynamics, each).excess for each in (agent, None))
    costs = costs_from(benchmark.costs, own, myopic)[-1]
    if game.risk_aversion is None:
        return costs
    burdens = (
        forms_by_type(game, dynamics, x, [discount], [Measure("burden")]) for x in (agent, None)
    )
    return costs._replace(agent_gain=gain_with_risk(next(burdens), next(burdens), 0))


@np.errstate(invalid="ignore")
def gain_with_risk(own: FormsByType, myopic: FormsByType, slot: int) -> Array:
    """The fall in the mean burden. It is NaN if either burden is infinite."""
    burden, baseline = (each.values[Measure("burden", slot)].mean for each in (own, myopic))
    gain = without_rounding(baseline - burden, 100 * abs(baseline))
    return namespace(gain).where(abs(baseline - burden) < np.inf, gain, np.nan)


def _sums(
    dynamics: Dynamics,
    agent: AffineAgent | None,
    known_costs: Array,
    discounts: Sequence[Array],
    curves: bool,
) -> Expectation:
    agent, weights = dynamics.in_shared_shape(agent), discounts_for(dynamics.game, discounts)
    return moment_pass(dynamics, agent, known_costs, weights, curves=curves)


def _levels(
    dynamics: Dynamics, agent: AffineAgent | None, discounts: Sequence[Array], curves: bool
) -> Expectation:
    """The sums of the costs themselves, with nothing subtracted."""
    names = dynamics.game.names
    nothing = np.zeros((len(names.costs), 1 + len(names.types), 1 + len(names.types)))
    return _sums(dynamics, agent, nothing, discounts, curves)


def pass_bytes(game: Game, memory: int, curves: bool) -> float:
    """About how many bytes the passes need, for a rule whose memory has this many numbers."""
    names = game.names
    types, state = len(names.types), 1 + len(names.types) + memory
    per_round = len(names.agent_actions) * state + types * len(names.signals)
    per_round += curves * 2 * (len(names.variables) + types + len(names.costs))
    return 8.0 * (per_round * game.clock.capacity + 12 * state**2)


def require_room(game: Game, rules: dict[str, Rule], curves: bool = False, held: int = 1) -> None:
    """Refuse rules whose passes cannot fit in memory, `held` at once, before any is built."""
    name = max(rules, key=lambda name: rules[name].memory_size(game))
    require_memory(
        1.5 * held * pass_bytes(game, rules[name].memory_size(game), curves),
        f"the rule '{name}' over {game.clock.rounds:,} rounds",
        "Shorten the horizon or the window, or use fewer variables.",
    )
