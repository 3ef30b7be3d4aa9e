"""A menu from its offers' tables, and each offer in a few numbers."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.designing.linear.explanation import by_round, response_to_past, with_own_estimates
from inducement.designing.linear.goal import Goal
from inducement.designing.scoring import Score
from inducement.numerics.arrays import Array
from inducement.numerics.small import covariance_root
from inducement.numerics.steps import Moments
from inducement.rules.menu import Menu
from inducement.rules.tabulated import RuleTable, Tabulated
from inducement.solvers.exact.pairings import expectation
from inducement.spec.kinds import OfferSettings


class OfferSummary(NamedTuple):
    """Means are over scored rounds and over the offer's takers, under `strategy`."""

    name: str
    strategy: str
    """The first of the brief's under which some agents take the offer."""
    share: float
    types: Array
    """The mean first type."""
    target: Array
    """The mean of each signal."""
    actions: Array
    """The mean of each of the principal's actions."""
    slope: Array
    """`[actions, signals]`, as a mean over the rounds."""
    response: Array
    """`[actions, signals]`: what a unit more in every earlier signal adds to the middle offset."""
    last_response: Array
    """The same for the last round's offset."""


def menu_of(tables: Sequence[RuleTable]) -> Menu:
    """The offers are named offer_1, offer_2 and so on."""
    rules = {f"offer_{i}": Tabulated.of(table) for i, table in enumerate(tables, 1)}
    return Menu(offers={name: OfferSettings(rule=rule) for name, rule in rules.items()})


def described(
    tables: Sequence[RuleTable], scored: Score, *, publishes: bool
) -> tuple[Menu, tuple[OfferSummary, ...]]:
    """The menu that `scored` audits, with its offers in the order of their takers' types.

    If it `publishes`, each offer is given the estimate that suits its own takers.
    """
    found = [_offer(table, scored, place, publishes) for place, table in enumerate(tables)]
    found.sort(key=lambda each: each[1].types.tolist())
    menu = menu_of([table for table, _ in found])
    return menu, tuple(x._replace(name=n) for n, (_, x) in zip(menu.offers, found, strict=True))


def _offer(
    table: RuleTable, scored: Score, place: int, publishes: bool
) -> tuple[RuleTable, OfferSummary]:
    plays = [each for by_strategy in scored.plays for each in by_strategy]
    game, row, _ = next((x for x in plays if list(x.row.shares.values())[place] > 0), plays[0])
    assert row.population is not None
    split, everyone = row.population.split, game.types.population
    share, takers = list(row.shares.values())[place], everyone
    if share > 0:
        gaps, weights = covariance_root(everyone.covariance) @ split.draws, split.joins[place]
        shift = gaps @ weights / weights.sum()
        covariance = gaps * weights @ gaps.T / weights.sum() - np.outer(shift, shift)
        takers = Moments(everyone.mean + shift, covariance)
    game = dataclasses.replace(game, types=dataclasses.replace(game.types, population=takers))
    goal = Goal(game, scored.brief.strategies, None)
    if publishes:
        table = with_own_estimates(table, goal, row.strategy)
    rule, clock, at = table.build(game.quadratic), game.clock, game.positions
    curves = expectation(game.quadratic, rule, goal.agent(row.strategy, rule), curves=True).curves
    assert curves is not None
    mean = np.r_[1, curves.mean[clock.history : clock.rounds].mean(axis=0)]
    return table, OfferSummary(
        "",
        row.strategy,
        share,
        takers.mean,
        mean[at.signals],
        mean[at.principal_actions],
        by_round(table, "slope")[clock.history : clock.rounds, 0].mean(axis=0),
        response_to_past(table, (clock.history + clock.rounds) // 2).sum(axis=0),
        response_to_past(table, clock.rounds - 1).sum(axis=0),
    )
