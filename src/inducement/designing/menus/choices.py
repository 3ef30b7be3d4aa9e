"""From each offer's figures to a menu's cost and its constraints, once agents have chosen.

A choice is either exact, or smoothed: the type z takes offer k with a chance in proportion to

    exp(−leaning·distance[k, z] − sharpness·burden[k, z])

where the distance is from the offer's centre. At first the leaning gives each offer its own group
of types. As the sharpness rises, the burdens take over. Each cost is in units of its scale.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr, logit, logsumexp

from inducement.designing.brief import Requirement
from inducement.designing.menus.passes import ByDraw, OfferFigures
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.type_process import TypeProcess
from inducement.numerics.arrays import Array, above
from inducement.numerics.programs import compiled
from inducement.solvers.joining.partition import partition
from inducement.solvers.traces import LIKELY

_LINES = 1024
_POINT_WEIGHT = 16
"""Many points' constraints bind together, so each is scaled down by this."""
_QUANTILE_WIDTH = 1.5
"""A quantile is a weighted mean of the sorted points, with this spread in places."""
_WORST_CASE_SHARPNESS = 0.1
"""The highest of several costs is smoothed by this share of the blur."""


class Aims(NamedTuple):
    """Which constraints there are. It selects a program."""

    costs: tuple[str, ...]
    keep: float | str | None
    limits_burden: bool
    requirements: tuple[Requirement, ...]
    holds_takers: bool
    """Whether the burden of the rounds that remain is limited too."""
    limits_discounted_cost: bool
    """Whether the agent's mean cost is also limited at the principal's discount. Otherwise the
    principal could charge any sum now, and repay it in rounds that weigh less."""


class Stakes(NamedTuple):
    """The numbers of one variant and strategy."""

    weights: Array
    """`[costs, rounds]`: each cost's mean is a sum with these."""
    remaining: Array
    """`[checks, rounds]`: the same for the burden from each checked round on."""
    outside: Array | None
    burden_limit: Array | None
    absent: Array | None
    """The principal's outside cost as a form in (1, z), if leavers are priced."""
    lower: Array | None
    upper: Array | None
    """The plausible ranges."""


class Choice(NamedTuple):
    """How a choice is smoothed."""

    leaning: float
    sharpness: float
    blur: float
    """The width over which staying out, and the highest of several costs, are smoothed."""
    envy: float = 0.0
    """The price of the squared gains that types would make from offers that they do not take."""


class Crowd(NamedTuple):
    """What all variants and strategies share."""

    types: TypeProcess
    draws: Array
    """`[types, points]`, equally likely."""
    distances: Array
    """`[offers, points]`: squared, from each offer's centre."""
    choice: Choice
    checks: Array
    """The rounds in which the takers and the plausible ranges are checked."""
    scales: Array
    """Of each cost."""
    mixtures: Array
    """`[terms, settings]`: the principal's cost is the highest of these sums."""


class Outcome(NamedTuple):
    cost: Array
    envy: Array
    burdens: Array
    """`[offers, points]`."""
    shares: Array
    """Of those who take each offer."""
    demands: list[Array]
    """In the order of `Score.demands`. Each is met where none of its entries is positive."""
    holding: list[Array]
    """The same for the constraints that an audit does not see."""

    @property
    def excesses(self) -> list[Array]:
        return self.demands + self.holding


def _at(forms: Array, draws: Array) -> Array:
    """`[..., points]`, from forms in (1, z)."""
    points = above(np.ones((1, draws.shape[1])), draws)
    products = (points[:, None] * points).reshape(-1, draws.shape[1])
    return forms.reshape(*forms.shape[:-2], -1) @ products


def _outcome(
    offers: OfferFigures, stakes: Stakes, crowd: Crowd, aims: Aims, exact: bool
) -> Outcome:
    """For one variant and strategy. The figures have a first axis of offers."""
    by_round = offers.costs / crowd.scales[:, None, None]
    costs = jnp.einsum("ct,ktcij->ckij", stakes.weights, by_round)
    later = jnp.einsum("st,ktij->skij", stakes.remaining, by_round[:, :, AGENT])
    if offers.burden is not None:  # The premium for risk is taken to be the same in every round.
        later += offers.burden / crowd.scales[AGENT] - later[0]
    outside, count, choice = stakes.outside, crowd.draws.shape[1], crowd.choice
    burdens = _at(later[0], crowd.draws)
    logits = -choice.leaning * crowd.distances - choice.sharpness * burdens
    log_picks = jax.nn.log_softmax(logits, axis=0) - np.log(count)
    least = burdens.min(axis=0)
    log_stays = 0.0
    if outside is not None:
        log_stays = jax.nn.log_sigmoid((outside - least) / choice.blur)
    draws, picks, joins = crowd.draws, jnp.exp(log_picks), jnp.exp(log_picks + log_stays)
    envy = (picks * (jnp.maximum(burdens[:, None] - burdens, 0) ** 2).sum(axis=1)).sum()
    if exact:
        draws, picks, joins = partition(
            crowd.types, lambda x: _at(later[0], x), outside, is_quadratic=True, line_count=_LINES
        )
    is_priced, absent = stakes.absent is not None, (picks - joins).sum(axis=0)
    means = (_at(costs, draws) * (joins if is_priced else picks)).sum(axis=(1, 2))
    if is_priced:
        means = means.at[PRINCIPAL].add(absent @ _at(stakes.absent, draws))
        means = means.at[AGENT].add(absent.sum() * outside)
    mean_burdens = (_at(later, draws) * picks).sum(axis=(1, 2))

    demands = []
    if aims.keep == "average":
        demands.append(mean_burdens[0] - outside)
    elif aims.keep:
        demands.append(_quantile(least, float(aims.keep)) - outside)
    if aims.limits_burden:
        demands.append(mean_burdens[0] - stakes.burden_limit)
    figures = dict(zip(aims.costs, means * crowd.scales, strict=True))
    figures |= {"quit_share": absent.sum(), "rounds_worked": joins.sum()}
    for each in aims.requirements:
        unit = crowd.scales[aims.costs.index(each.name)] if each.name in aims.costs else 1.0
        demands.append(each.excess(figures[each.name]) / unit)
    if offers.ranged is not None:
        working = log_picks + (log_stays if is_priced else 0.0)
        demands += list(_log_odds_outside(offers.ranged, stakes, crowd, working) - logit(LIKELY))

    holding, limit = [], stakes.burden_limit if outside is None else outside
    if aims.holds_takers and (outside is None or aims.keep == "average"):
        holding.append(mean_burdens[1:] - limit)
    elif aims.holds_takers:
        holding.append(_regrets(burdens, _at(later[1:], crowd.draws), outside) / _POINT_WEIGHT)
    if aims.limits_discounted_cost:
        paid = jnp.einsum("t,ktij->kij", stakes.weights[PRINCIPAL], by_round[:, :, AGENT])
        holding.append(((_at(paid, draws) - limit) * (joins if is_priced else picks)).sum())
    return Outcome(means[PRINCIPAL], envy, burdens, joins.sum(axis=1), demands, holding)


def _regrets(burdens: Array, later: Array, outside: Array) -> Array:
    """`[checks, offers, points]`: positive where a type takes an offer, then would rather leave."""
    others = jnp.where(np.eye(len(burdens), dtype=bool)[..., None], jnp.inf, burdens).min(axis=1)
    return jnp.minimum(later - outside, jnp.minimum(others, outside) - burdens)


def _quantile(values: Array, share: float) -> Array:
    gaps = np.arange(len(values)) + 0.5 - share * len(values)
    weights = np.exp(-((gaps / _QUANTILE_WIDTH) ** 2) / 2)
    return jnp.sort(values) @ (weights / weights.sum())


def _log_odds_outside(ranged: ByDraw, stakes: Stakes, crowd: Crowd, log_weights: Array) -> Array:
    """`[ranges, checks]`. Unlike the chance itself, this is nowhere flat."""
    form, variance = (each[:, crowd.checks] for each in ranged)
    mean = form[..., :1] + form[..., 1:] @ crowd.draws
    # A variable that the type fixes is blurred a little, so that it has a gradient.
    sd = jnp.sqrt(
        variance + 2e-3 * (form[..., 1:] ** 2).sum(axis=-1) + 1e-6 * form[..., 0] ** 2 + 1e-30
    )[..., None]
    ends = [(1, stakes.lower[:, None]), (-1, stakes.upper[:, None])]
    margins = [sign * (mean - jnp.where(jnp.isinf(end), 0, end)) / sd for sign, end in ends]
    low, high = (
        jnp.where(jnp.isinf(end), 1e4, x) for x, (_, end) in zip(margins, ends, strict=True)
    )
    outside = jnp.logaddexp(log_ndtr(-low), log_ndtr(-high))
    inside = log_ndtr(jnp.minimum(low, high))
    inside = jnp.where(outside < -1, jnp.log1p(-jnp.exp(jnp.minimum(outside, -1))), inside)
    totals = (logsumexp(x + log_weights[:, None, None], axis=(0, 3)) for x in (outside, inside))
    return jnp.subtract(*totals).T


class Multipliers(NamedTuple):
    """Of an augmented Lagrangian. The lists are like an `Outcome`'s demands and holding, joined."""

    values: list[Array]
    margins: list[Array]
    """How far inside each constraint the search aims."""
    penalty: Array


@compiled(options=("aims", "exact"))
def lagrangian(
    offers: OfferFigures,
    stakes: Stakes,
    crowd: Crowd,
    multipliers: Multipliers | None,
    *,
    aims: Aims,
    exact: bool,
) -> tuple[tuple[Array, Outcome], OfferFigures]:
    """`cost + Σ |max(0, multiplier + penalty·(excess + margin))|² / (2·penalty)`, and its gradient.

    The figures, the stakes and all of the outcome but its cost have a first axis of settings.
    """

    def total(offers: OfferFigures) -> tuple[Array, Outcome]:
        outcome = jax.vmap(lambda *each: _outcome(*each, crowd, aims, exact))(offers, stakes)
        terms, width = crowd.mixtures @ outcome.cost, _WORST_CASE_SHARPNESS * crowd.choice.blur
        value = terms[0] if len(terms) == 1 else width * logsumexp(terms / width)
        value += crowd.choice.envy * outcome.envy.mean()
        if multipliers is not None:
            values, margins, penalty = multipliers
            for excess, own, margin in zip(outcome.excesses, values, margins, strict=True):
                pressure = jnp.maximum(own + penalty * (excess + margin), 0)
                value += ((pressure**2).sum() - (own**2).sum()) / (2 * penalty)
        return value, outcome._replace(cost=terms.max())

    return jax.value_and_grad(total, has_aux=True)(offers)
