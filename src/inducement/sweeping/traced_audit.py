"""An exact audit as one function that JAX can batch. Tracing any other raises an error."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.cases.case import Case
from inducement.cases.expected_costs import absent_by_type, joined_costs
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.protocol import Rule, Strategy
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearRule
from inducement.model.quadratic.slopes import reaching_slope
from inducement.numerics.arrays import Array, Tree, is_traced
from inducement.rules.menu import Menu
from inducement.solvers.by_type import ByType, Measure, every_measure
from inducement.solvers.choice import solver_for
from inducement.solvers.costs import costs_from
from inducement.solvers.exact.backward import TypeValue
from inducement.solvers.exact.by_type import FormsByType, forms_by_type
from inducement.solvers.exact.pairings import expectation, gain_with_risk, gives_matrices
from inducement.solvers.interface import Match
from inducement.solvers.joining.figures import OfferPlays, joined
from inducement.solvers.traces import LIKELY
from inducement.spec.kinds import WarySettings

_ByType = list[dict[Measure, TypeValue]]
"""Under one offer: myopic play's figures, then each strategy's."""


class RuleRows(NamedTuple):
    """One rule's rows. Each array has a first axis of strategies."""

    values: Array
    """The measures, then the outcomes."""
    burden: Array | None = None
    """A form in 1 and the type's draws, if agents may stay out but that is not priced."""
    first_breaches: Array | None = None
    """The first round in which each plausible range is likely to be left; 0 if there is none."""
    shares: Array | None = None
    """Of those who take each offer, if agents choose. Priced leaving makes a rule one offer."""


class Audited(NamedTuple):
    game: QuadraticGame
    checks: list[Array]
    """Numbers that are NaN or huge where only a single audit can say what is wrong."""
    known_type_cost: Array
    rules: list[RuleRows]


def traced_audit(case: Case, game: Game, typical: Game) -> Audited:
    """`game` is the case's, with a batch's clock. `typical` is the same with no traced numbers."""
    form = game.require_quadratic("a batch", "Audit its points singly.")
    if form.stated_slope is None and is_traced(form.costs, form.signal, form.noise_covariance):
        game = _with_closed_form_slope(game, typical)
    known = game.quadratic.known_type_costs[PRINCIPAL]  # Cached now, outside the loop over rules.
    rules = {name: rule.resolved(game) for name, rule in case.rules.items()}
    plain = {x: _built(rule, game) for x, rule in rules.items() if not isinstance(rule, Menu)}
    work = _by_type if game.prices_leaving else _against
    found = _map_alike(functools.partial(work, case, game), list(plain.values()))
    done, checks, rows = dict(zip(plain, found, strict=True)), _varied_settings(case), []
    absent = absent_by_type(game) if game.prices_leaving else None
    for name, rule in rules.items():
        if isinstance(rule, Menu):
            offers = rule.offers_in(game).values()
            each = [_by_type(case, x.game, _built(x.rule, x.game)) for x in offers]
        elif game.prices_leaving:
            each = [done[name]]
        else:
            checks.append(done[name][0])
            rows.append(done[name][1])
            continue
        rows.append(_chosen(case, game, each, absent))
        checks += jax.tree.leaves((each, rows[-1]))
    if game.risk_aversion is not None:  # A single audit tells infinite risk from unbounded gain.
        checks += jax.tree.leaves(rows)
    return Audited(game.quadratic, checks, known, rows)


def _built(rule: Rule, game: Game) -> LinearRule:
    if isinstance(rule, WarySettings):
        raise NotImplementedError("a batch would search at the pace of its slowest point")
    principal = rule.resolved(game).build(game)
    if not gives_matrices(principal, game):
        raise NotImplementedError("only a rule that gives its own matrices is batched")
    return principal


def _agent(strategy: Strategy | None, game: Game, rule: LinearRule) -> Any:
    """None for myopic play."""
    solver_for(game, Match(rule), "exact")  # Before the strategy, whose build may start a search.
    agent = None if strategy is None or strategy.is_myopic else strategy.build(game, rule)
    solver_for(game, Match(rule, agent), "exact")
    return agent


def _with_closed_form_slope(game: Game, typical: Game) -> Game:
    """A point whose slope must be searched for gets NaN, and so is audited singly.

    A search inside the program would be no faster, and would keep it out of the disk cache.
    """
    if not reaching_slope(typical.quadratic)[1]:
        raise NotImplementedError("most points would need a search")
    reaching, settled = reaching_slope(game.quadratic)
    slope = jnp.where(settled, reaching.value, jnp.nan)
    return dataclasses.replace(game, slope_kind="given", given_slope=slope)


def _against(case: Case, game: Game, rule: LinearRule) -> tuple[Array, RuleRows]:
    """Myopic play's sums under a rule, and its rows if costs count every agent."""
    form, discounts = game.quadratic, [each.patience() for each in case.strategies.values()]
    burden, dislikes_risk = Measure("burden"), game.risk_aversion is not None

    def play(agent: Any) -> tuple[Any, Array | None]:
        excess, curves = expectation(form, rule, agent, discounts, curves=bool(form.plausible))
        if curves is None:
            return excess, None
        likely = curves.implausible[game.clock.history : game.clock.rounds] >= LIKELY
        return excess, jnp.where(likely.any(axis=0), likely.argmax(axis=0) + 1, 0)

    myopic, rows = play(_agent(None, game, rule)), []
    for slot, strategy in enumerate(case.strategies.values(), 1):
        agent = _agent(strategy, game, rule)
        excess, first = myopic if agent is None else play(agent)
        costs = costs_from(form.known_type_costs, excess, myopic[0])[slot]
        burdens = functools.partial(
            forms_by_type, form, rule, discounts=[strategy.patience()], measures=[burden]
        )
        own = burdens(agent) if game.outside_cost is not None or (dislikes_risk and agent) else None
        if own and agent and dislikes_risk:
            costs = costs._replace(agent_gain=gain_with_risk(own, burdens(None), 0))
        by_draw = own.form(burden) if own and game.outside_cost is not None else None
        rows.append(RuleRows(jnp.array(jax.tree.leaves(costs)), by_draw, first))
    return myopic[0].sums, _stack(rows)


def _slots(case: Case) -> tuple[list[Array], list[int]]:
    """The agent's discounts, of which the first is 1, and each strategy's place among them."""
    discounts: list[Array] = [1.0]
    slots = []
    for strategy in case.strategies.values():
        is_new = is_traced(patience := strategy.patience()) or bool(patience != 1)
        discounts += [patience] * is_new
        slots.append((len(discounts) - 1) * is_new)
    return discounts, slots


def _by_type(case: Case, game: Game, rule: LinearRule) -> _ByType:
    if len(game.names.types) > 1 or game.plausible is not None:
        raise NotImplementedError("choices are then integrated over many lines, or simulated")
    (discounts, slots), costs = _slots(case), len(game.names.costs)

    def values(agent: Any, measures: list[Measure]) -> dict[Measure, TypeValue]:
        return dict(forms_by_type(game, rule, agent, discounts, measures).values)

    found = [values(_agent(None, game, rule), every_measure(costs, len(discounts)))]
    for slot, strategy in zip(slots, case.strategies.values(), strict=True):
        agent, measures = _agent(strategy, game, rule), every_measure(costs, 0)
        found.append(values(agent, [*measures, Measure("burden", slot)]) if agent else {})
    return found


def _chosen(case: Case, game: Game, offers: list[_ByType], absent: ByType | None) -> RuleRows:
    """The rows once agents have chosen among the offers and the outside."""
    rows, myopic = [], [FormsByType(game.types, each[0]) for each in offers]
    for place, slot in enumerate(_slots(case)[1], 1):
        plays = [
            OfferPlays(FormsByType(game.types, each[place]) if each[place] else baseline, baseline)
            for each, baseline in zip(offers, myopic, strict=True)
        ]
        figures = joined(game, plays, slot, absent)
        values = jnp.array(jax.tree.leaves(joined_costs(game, figures)))
        rows.append(RuleRows(values, shares=jnp.array([x.value for x in figures.shares])))
    return _stack(rows)


def _stack(trees: list[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: jnp.array(leaves), *trees)


def _map_alike(function: Callable[[Tree], Tree], trees: list[Tree]) -> list[Tree]:
    """The function's results. Trees of one structure share one copy of its code."""
    groups: dict[Any, dict[int, list[Array]]] = {}
    for i, tree in enumerate(trees):
        leaves, structure = jax.tree.flatten(tree)
        groups.setdefault((structure, *map(np.shape, leaves)), {})[i] = leaves
    results: dict[int, Tree] = {}
    for (structure, *_), members in groups.items():
        results |= dict(zip(members, _map_group(function, structure, members), strict=True))
    return [results[i] for i in range(len(trees))]


def _map_group(function: Callable, structure: Any, members: dict[int, list[Array]]) -> list[Tree]:
    def is_shared(first: Array, *others: Array) -> bool:
        if is_traced(first, others):
            return all(other is first for other in others)
        return all(np.array_equal(first, other) for other in others)

    columns = list(zip(*members.values(), strict=True))
    differing = {i: jnp.array(each) for i, each in enumerate(columns) if not is_shared(*each)}

    def on_member(own: dict[int, Array]) -> Tree:
        return function(structure.unflatten(own.get(i, each[0]) for i, each in enumerate(columns)))

    if not differing:
        return [on_member({})] * len(members)
    mapped = jax.lax.map(on_member, differing)
    return [jax.tree.map(lambda leaf, i=i: leaf[i], mapped) for i in range(len(members))]


def _varied_settings(case: Case) -> list[Array]:
    assert case.scenario is not None
    spec = case.scenario.checked.spec
    choices = [*spec.principal.rules.values(), *spec.agent.strategies.values()]
    numbers = [case.scenario.parameters, [dict(choice.settings) for choice in choices]]
    return [leaf for leaf in jax.tree.leaves(numbers) if is_traced(leaf)]
