"""A row once agents have chosen whether to take part, and under which offer."""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np

from inducement.cases.rows import (
    LEAST_EXACT_LAST,
    QUIT_SHARE,
    ROUNDS_WORKED,
    SAMPLED_METHODS,
    Row,
    as_share,
)
from inducement.model.game import Game
from inducement.solvers.by_type import ByType, Measure, TooRisky
from inducement.solvers.costs import Costs, total_weight
from inducement.solvers.endless.costs import total_regret
from inducement.solvers.interface import Evaluation
from inducement.solvers.joining.figures import (
    Integral,
    OfferPlays,
    Population,
    border_errors,
    joined,
)
from inducement.solvers.joining.partition import share_above

_STANDARD_ERRORS = 2.5
"""In a grid's error."""

ALONE = ""
"""The name of the one offer of a rule that is not a menu."""


class OfferRow(NamedTuple):
    """An offer's row if all took it, and the figures by type of myopic play under it."""

    row: Row
    myopic: ByType | None
    is_refused: bool = False
    """Whether its burden is infinite, so that any other offer is better."""

    @property
    def plays(self) -> OfferPlays:
        if self.is_refused:
            return OfferPlays(*[TooRisky()] * 2)
        assert self.row.by_type is not None and self.myopic is not None
        return OfferPlays(self.row.by_type, self.myopic)


def with_quit_share(game: Game, row: Row, slot: int) -> Row:
    """The row's costs stay those of all agents. `slot` is the place of its strategy's discount."""
    if not row.is_bounded or game.outside_cost is None or game.leaves_any_round:
        return row
    assert row.by_type is not None
    share, uncertainty = share_above(game, row.by_type, Measure("burden", slot))
    presence = {QUIT_SHARE: share, ROUNDS_WORKED: 1 - share}
    spread = dict.fromkeys(presence, uncertainty) if row.method != "exact" else {}
    return dataclasses.replace(row, presence=presence, presence_errors=spread)


def joined_row(
    game: Game,
    rule: str,
    offers: Mapping[str, OfferRow],
    slot: int,
    absent: Evaluation | None,
    known_type_cost: float,
) -> Row:
    """The row of a menu, or of a rule whose leavers are priced, which is a menu of one offer."""
    rows = [x.row for x in offers.values() if not x.is_refused] or [x.row for x in offers.values()]
    if failed := next((row for row in rows if not row.is_bounded), None):
        return dataclasses.replace(failed, rule=rule)
    if absent and not absent.costs:
        return Row(rule, rows[0].strategy, absent.method, diverges=True)
    parts: list[Row | Evaluation] = [*rows, *([absent] if absent else [])]
    method = max((each.method for each in parts), key=LEAST_EXACT_LAST.index)
    plays = [offer.plays for offer in offers.values()]
    given = game, plays, slot, absent.by_type if absent else None
    with np.errstate(over="ignore", invalid="ignore"):
        figures = joined(*given)
        borders = border_errors(*given, figures)
    means = jax.tree.map(lambda x: float(x.value), figures)
    errors = jax.tree.map(lambda x, y: _uncertainty(method, x, y.value), figures, borders)

    def costs(of: NamedTuple, known: float) -> dict[str, float]:
        (principal, agent, *outcomes), gain, *_ = of
        regret = float(_regret(game, principal - known))
        return Costs(principal, agent, regret, gain, tuple(outcomes)).by_name(game.names)

    spread, presence, presence_errors = costs(errors, 0.0), {}, {}
    if game.outside_cost is not None:
        presence = {QUIT_SHARE: 1 - sum(means.shares), ROUNDS_WORKED: means.rounds_worked}
        presence_errors = {QUIT_SHARE: math.hypot(*errors.shares)}
        presence_errors[ROUNDS_WORKED] = errors.rounds_worked
    values = costs(means, known_type_cost)
    if game.is_endless:
        values |= {name: math.nan for row in rows for name in row.unsettled}
    if game.is_endless and method == "exact":
        spread = {name: max(row.errors[name] for row in rows) for name in values}
    return Row(
        rule,
        rows[0].strategy,
        method,
        values,
        stderrs=spread if method in SAMPLED_METHODS else {},
        errors=spread if method == "grid" or (game.is_endless and method == "exact") else {},
        meets_tolerance=all(each.meets_tolerance for each in parts),
        presence={name: float(as_share(x)) for name, x in presence.items()},
        presence_errors=presence_errors if method != "exact" else {},
        shares={
            x: float(as_share(y)) for x, y in zip(offers, means.shares, strict=True) if x != ALONE
        },
        offers={name: offer.row for name, offer in offers.items()},
        population=Population(game, [each.own for each in plays], *given[2:]),
        longest_played=max(row.longest_played or 0 for row in rows) or None,
        has_regret=rows[0].has_regret,
        plays_as=rows[0].plays_as if len(rows) == 1 else None,
    )


def _regret(game: Game, per_round: float) -> float:
    if game.is_endless:
        return total_regret(per_round, game.principal_discount)
    return per_round * total_weight(game)


def _uncertainty(method: str, figure: Integral, border_error: float) -> float:
    """A grid's error, or else a standard error."""
    if method in SAMPLED_METHODS:
        return math.hypot(figure.stderr, border_error)
    return float(math.hypot(_STANDARD_ERRORS * figure.stderr, border_error) + figure.fit_error)
