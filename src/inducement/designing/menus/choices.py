"""From each offer's figures to a menu's cost and its constraints, once agents have chosen.

A choice is either exact, or smoothed: the type z takes offer k with a chance in proportion to

    exp(−leaning·distance[k, z] − sharpness·burden[k, z])

where the distance is from the offer's centre. At first the leaning gives each offer its own group
of types. As the sharpness rises, the burdens take over. Each cost is in units of its scale.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit, logsumexp

from inducement.designing.brief import Requirement
from inducement.designing.menus.passes import OfferFigures
from inducement.designing.menus.tails import log_odds_outside, mixture_quantile
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.type_process import TypeProcess
from inducement.numerics.arrays import Array, above
from inducement.numerics.programs import compiled
from inducement.solvers.joining.partition import Partition, choices, partition
from inducement.solvers.traces import LIKELY
from inducement.spec.keep import Keep

_LINES = 256
_FOLLOWING_UNIT, _FOLLOWING_SLACK = 0.1, 1e-3
"""With no record yet a target follows it by exactly 0, which must count as inside the bound."""
ODDS_UNIT = 0.02
"""A unit of log-odds counts for this much of a scaled cost."""
_WORST_CASE_SHARPNESS = 0.1
"""The highest of several costs is smoothed by this share of the blur."""


class Aims(NamedTuple):
    """Which constraints there are. It selects a program."""

    costs: tuple[str, ...]
    keep: Keep | None
    limits_burden: bool
    requirements: tuple[Requirement, ...]
    holds: Keep | None
    """From each round on, the burden is within its limit for this share, or on average."""
    has_plain_pay: bool
    """If both costs are linear in some action, each round's own mean cost is within that limit
    too, and a target neither falls as the agent's record rises nor rises by more."""
    limits_discounted_cost: bool
    """Whether the agent's mean cost is also limited at the principal's discount. Otherwise the
    principal could charge any sum now, and repay it in rounds that weigh less."""


class Stakes(NamedTuple):
    """The numbers of one variant and strategy."""

    weights: Array
    """`[costs, rounds]`: each cost's mean is a sum with these."""
    patience: Array
    """`[rounds]`: the same for the agent's burden."""
    following: Array
    """`[actions, types]`: from an offset's derivative in z to the share of a type's rise that its
    target follows. Zero unless both costs are linear in the action."""
    outside: Array | None
    burden_limit: Array | None
    absent: Array | None
    """The principal's outside cost as a form in (1, z), if leavers are priced."""
    lower: Array | None
    upper: Array | None
    """The plausible ranges."""


class SmoothChoice(NamedTuple):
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
    choice: SmoothChoice
    checks: Array
    """The rounds in which the takers and the plausible ranges are checked."""
    scales: Array
    """Of each cost."""
    mixtures: Array
    """`[terms, settings]`: the principal's cost is the highest of these sums."""


class Outcome(NamedTuple):
    cost: Array
    unsmoothed_cost: Array
    """For showing progress: a smoothed choice flatters a menu."""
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


class _Split(NamedTuple):
    """Who takes which offer."""

    burdens: Array
    """`[offers, points]`, at the crowd's draws. So are the smoothed weights that follow."""
    log_picks: Array
    log_counted: Array
    """For those who count in the costs: all who pick an offer, unless leavers are priced."""
    partition: Partition

    def total(self, forms: Array, weights: Array) -> Array:
        """Of forms `[..., offers, 1 + types, 1 + types]`, under the partition's weights."""
        return (_at(forms, self.partition.draws) * weights).sum(axis=(-2, -1))


def _split(burden: Array, stakes: Stakes, crowd: Crowd, exact: bool) -> _Split:
    choice, burdens, outside = crowd.choice, _at(burden, crowd.draws), stakes.outside
    logits = -choice.leaning * crowd.distances - choice.sharpness * burdens
    log_picks = log_joins = jax.nn.log_softmax(logits, axis=0) - np.log(burdens.shape[1])
    if outside is not None:
        log_joins += jax.nn.log_sigmoid((outside - burdens) / choice.blur)
    split = Partition(crowd.draws, jnp.exp(log_picks), jnp.exp(log_joins))
    if exact:
        split = partition(
            crowd.types, lambda x: _at(burden, x), outside, is_quadratic=True, line_count=_LINES
        )
    return _Split(burdens, log_picks, log_picks if stakes.absent is None else log_joins, split)


def _means(costs: Array, split: Partition, stakes: Stakes) -> Array:
    """Each cost over all agents, from its forms `[costs, offers, 1 + types, 1 + types]`."""
    if stakes.absent is None:
        return (_at(costs, split.draws) * split.picks).sum(axis=(1, 2))
    means = (_at(costs, split.draws) * split.joins).sum(axis=(1, 2))
    means = means.at[PRINCIPAL].add(split.stays_out @ _at(stakes.absent, split.draws))
    return means.at[AGENT].add(split.stays_out.sum() * stakes.outside)


def _outcome(
    offers: OfferFigures, stakes: Stakes, crowd: Crowd, aims: Aims, exact: bool
) -> Outcome:
    """For one variant and strategy. The figures have a first axis of offers."""
    by_round = offers.costs / crowd.scales[:, None, None]
    costs = jnp.einsum("ct,ktcij->ckij", stakes.weights, by_round)
    burden = jnp.einsum("t,ktij->kij", stakes.patience, by_round[:, :, AGENT])
    burden = burden if offers.burden is None else offers.burden / crowd.scales[AGENT]
    split = _split(burden, stakes, crowd, exact)
    (_, picks, joins), out = split.partition, split.partition.stays_out
    means = _means(costs, split.partition, stakes)
    firm = (each / crowd.draws.shape[1] for each in choices(split.burdens, stakes.outside))
    unsmoothed = means if exact else _means(costs, Partition(crowd.draws, *firm), stakes)

    demands = []
    if aims.keep == "average":
        demands.append(split.total(burden, picks) - stakes.outside)
    elif aims.keep:
        least = split.burdens.min(axis=0, keepdims=True)
        demands.append(mixture_quantile(least, 0.0, 1.0, float(aims.keep)) - stakes.outside)
    if aims.limits_burden:
        demands.append(split.total(burden, picks) - stakes.burden_limit)
    figures = dict(zip(aims.costs, means * crowd.scales, strict=True))
    figures |= {"quit_share": out.sum(), "rounds_worked": joins.sum()}
    units = dict(zip(aims.costs, crowd.scales, strict=True))
    demands += [x.excess(figures[x.name]) / units.get(x.name, 1.0) for x in aims.requirements]
    if offers.ranged is not None:
        form, variance = (each[:, crowd.checks] for each in offers.ranged)
        given = form, variance, stakes.lower, stakes.upper, crowd.draws, split.log_counted
        demands += list(ODDS_UNIT * (log_odds_outside(*given) - logit(LIKELY)))

    gains = jnp.maximum(split.burdens[:, None] - split.burdens, 0)
    envy = (jnp.exp(split.log_picks) * (gains**2).sum(axis=1)).sum()
    holding = _holding(offers, stakes, crowd, aims, split) if aims.holds else []
    both = means[PRINCIPAL], unsmoothed[PRINCIPAL]
    return Outcome(*both, envy, split.burdens, joins.sum(axis=1), demands, holding)


def _holding(
    offers: OfferFigures, stakes: Stakes, crowd: Crowd, aims: Aims, split: _Split
) -> list[Array]:
    """The constraints that stop offers from paying early and clawing back later, or the reverse."""
    assert offers.later is not None and offers.responses is not None and aims.holds
    unit, limit = crowd.scales[AGENT], stakes.outside
    limit = stakes.burden_limit if limit is None else limit
    level, variance = jnp.moveaxis(offers.later[:, crowd.checks], (2, 1), (0, 1))
    counted = split.partition.picks if stakes.absent is None else split.partition.joins

    def mean_excess(forms: Array) -> Array:
        return split.total(forms / unit, counted) - limit * counted.sum()

    if aims.holds == "average":
        holding = [mean_excess(level)]
    else:
        weights = jax.nn.softmax(split.log_counted, axis=None)
        given = _at(level, crowd.draws) / unit, _at(variance, crowd.draws) / unit**2, weights
        holding = [mixture_quantile(*given, float(aims.holds)) - limit]
    own = jnp.moveaxis(offers.costs[:, :, AGENT], 1, 0)
    if aims.has_plain_pay:
        followed = (offers.responses[:, crowd.checks] * stakes.following).sum(axis=-1)
        beyond = abs(followed - 0.5) - 0.5 - _FOLLOWING_SLACK
        holding += [mean_excess(own[crowd.checks]), _FOLLOWING_UNIT * beyond]
    if aims.limits_discounted_cost:
        holding.append(mean_excess(jnp.tensordot(stakes.weights[PRINCIPAL], own, 1)))
    return holding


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

    The figures, the stakes and the outcome have a first axis of settings.
    """

    def total(offers: OfferFigures) -> tuple[Array, Outcome]:
        outcome = jax.vmap(partial(_outcome, crowd=crowd, aims=aims, exact=exact))(offers, stakes)
        terms, width = crowd.mixtures @ outcome.cost, _WORST_CASE_SHARPNESS * crowd.choice.blur
        value = terms[0] if len(terms) == 1 else width * logsumexp(terms / width)
        value += crowd.choice.envy * outcome.envy.mean()
        if multipliers is not None:
            values, margins, penalty = multipliers
            for excess, own, margin in zip(outcome.excesses, values, margins, strict=True):
                pressure = jnp.maximum(own + penalty * (excess + margin), 0)
                value += ((pressure**2).sum() - (own**2).sum()) / (2 * penalty)
        return value, outcome

    return jax.value_and_grad(total, has_aux=True)(offers)
