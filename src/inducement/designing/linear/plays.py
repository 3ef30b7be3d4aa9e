"""One strategy's play against a rule in one game: its cost, and how near it is to each bound.

Every function here is traced inside the search's program, and differentiated.
"""

import dataclasses
from typing import NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc

from inducement.designing.linear.demands import BurdenBounds, Demands, RangeBounds
from inducement.designing.linear.quantiles import smooth_quantile
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearAgent, LinearRule, Pose
from inducement.model.quadratic.stage import Stage
from inducement.model.tally import empty_tally
from inducement.numerics.arrays import Array, Tree, above, beside, padded
from inducement.numerics.programs import over_rounds
from inducement.numerics.small import covariance_root, diagonal, matmul, sandwich
from inducement.numerics.steps import Moments
from inducement.rules.tabulated import TabulatedRule
from inducement.solvers.exact.backward import riccati_pass, values_to_go
from inducement.solvers.exact.dynamics import Round, first_state, play_of, round_of
from inducement.solvers.exact.pairings import excess_per_round
from inducement.solvers.joining.partition import partition

_LEAST_SD = 1e-4
"""As a share of a bound's unit."""
_JOINING_LINES = 64


class OtherGame(NamedTuple):
    """A variant of the game that the rule was built for."""

    game: QuadraticGame
    stage: Stage | None
    """Its stage under the rule's slope, if that is kept."""


class StrategyInGame(NamedTuple):
    """All in numbers, so that every strategy and variant shares one program."""

    variant: OtherGame | None
    known_costs: Array
    known: Array
    """The principal's known-type cost."""
    discounts: Array
    foresight: Array
    """The discount that the agent plans with."""
    patience: Array
    """The discount of the agent's burden."""
    pose: Pose | None
    demands: Demands | None


class BurdenRecord(NamedTuple):
    """For each round, the state is `mean + loading·(z − E z) + noise` for the type's draws z."""

    form: Array
    """The burden from that round on, as a form in the state."""
    mean: Array
    covariance: Array
    loading: Array


class PlayFigures(NamedTuple):
    """Each excess is scaled, and is positive where its bound is broken."""

    cost: Array
    """The principal's, less the known-type cost."""
    unsteadiness: Array
    """The mean over rounds of `E|gap|² + E|gap − the last round's|²`."""
    once: Array
    """The excesses of the burdens by first type, then of the sums."""
    each_round: Array
    """`[rounds, bounds]`: of the burden, the ranges' lower ends, their upper ends, and targets."""


class Burdens(NamedTuple):
    """What is needed to check the approximate quantiles."""

    first: Array
    """The burden as a form in 1 and the first type's draws."""
    joiners: Moments
    """Of those draws."""
    rounds: BurdenRecord


class _GapTrack(NamedTuple):
    """What the rounds so far leave for measuring the targets' gaps."""

    unsteadiness: Array
    last_square: Array
    last_cross: Array
    """E[the last round's gaps·sᵀ]."""
    response: Array
    """`[state, types]`: what s would gain if each type had always been a unit higher."""

    def after(self, gap: Array, state: Moments, transition: Array, scored: Array) -> "_GapTrack":
        """After a round whose gaps are `gap·s`, and which follows this many scored rounds."""
        cross = matmul(gap, state.second)
        square = (cross * gap).sum()
        swing = square + self.last_square - 2 * (self.last_cross * gap).sum()
        held = 1 + self.response.shape[1]
        return _GapTrack(
            self.unsteadiness + (scored >= 0) * square + (scored > 0) * swing,
            square,
            matmul(cross, transition.T),
            above(np.eye(held, held - 1, -1), matmul(transition[held:], self.response)),
        )


def figures_of(
    rule: LinearRule, play: StrategyInGame, plans: bool
) -> tuple[PlayFigures, Burdens | None]:
    """The cost is NaN if the agent's gain is unbounded. With demands, the rule has one mode."""
    if other := play.variant:
        rule = dataclasses.replace(cast(TabulatedRule, rule), game=other.game, stage=other.stage)
    pushes, convex = riccati_pass(rule, play.foresight)[:2] if plans else (None, True)
    agent = LinearAgent(rule.game, rule.constant_stage(), play.pose, pushes)
    if play.demands is None:
        cost = excess_per_round(rule, agent, play.known_costs, play.discounts)[PRINCIPAL]
        nothing = jnp.zeros((rule.game.clock.rounds, 0))
        figures, burdens = PlayFigures(cost, jnp.zeros(()), nothing[0], nothing), None
    else:
        figures, burdens = _with_demands(rule, agent, play, play.demands)
    return figures._replace(cost=jnp.where(convex, figures.cost, jnp.nan)), burdens


def _with_demands(
    rule: LinearRule, agent: LinearAgent, play: StrategyInGame, demands: Demands
) -> tuple[PlayFigures, Burdens | None]:
    """Each cost is quadratic in the type, so the joiners' first two moments are all it needs."""
    game, bounds = rule.game, demands.burdens
    count, root = len(game.names.types), covariance_root(game.population.covariance)
    everyone = Moments(np.eye(1 + count)[0], padded(np.eye(count), before=1))
    once, forms, joiners, share = [], None, everyone, 1.0
    if bounds is not None:
        value, forms = values_to_go(rule, agent, play.patience, None, keep=True)
        first = sandwich(padded(root.T, before=1) + np.diag(everyone.mean), value.form)
        once.append(_burden_excess(first, everyone, bounds)[:-1])
        if demands.absent is not None:
            share, joiners = _joiners(game, first, bounds.limit)
    loading = jnp.pad(root, ((1, len(rule.first_memory)), (0, 0)))
    start = Moments(
        first_state(rule).mean + matmul(loading, joiners.mean[1:]),
        sandwich(loading, joiners.covariance[1:, 1:]),
    )
    sums, unsteadiness, each_round, rounds = _forward(rule, agent, play, start, loading, forms)
    if bounds is not None and demands.absent is not None:
        places = np.arange(len(sums))
        absent = (demands.absent * (everyone.second - share * joiners.second)).sum()
        is_agents = (places == AGENT) | (places == len(sums) - 1)
        sums = (
            share * sums + absent * (places == PRINCIPAL) + (1 - share) * bounds.limit * is_agents
        )
    once.append(matmul(demands.sums.rows, sums) - demands.sums.limits)
    figures = PlayFigures(sums[PRINCIPAL] - play.known, unsteadiness, beside(*once), each_round)
    return figures, None if bounds is None else Burdens(first, joiners, rounds)


def _joiners(game: QuadraticGame, burden: Array, outside_cost: Array) -> tuple[Array, Moments]:
    """The share who join, and the moments of (1, z) among them."""

    def points(draws: Array) -> Array:
        return above(np.ones((1, draws.shape[1])), draws)

    def burdens(draws: Array) -> Array:
        return (points(draws) * matmul(burden, points(draws))).sum(axis=0)[None]

    split = partition(
        game.types, burdens, outside_cost, is_quadratic=True, line_count=_JOINING_LINES
    )
    second = matmul(points(split.draws) * split.joins, points(split.draws).T)
    share = second[0, 0]
    second = (second + 1e-12 * np.eye(len(second))) / (share + 1e-12)
    return share, Moments(second[0], second - second[0, :, None] * second[0])


def _forward(
    rule: LinearRule,
    agent: LinearAgent,
    play: StrategyInGame,
    start: Moments,
    loading: Array,
    forms: Tree,
) -> tuple[Array, Array, Array, BurdenRecord]:
    """As `moment_pass`, measuring each round's bounds and gaps on the way."""
    game, demands = rule.game, play.demands
    assert demands is not None
    bounds, targets = demands.burdens, demands.targets

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        (state, loading, tally, track), (own, pushes, form, rises) = carried, entry
        now, scored = round_of(rule, t, own, 0), t >= game.clock.history
        core = play_of(agent, now, t, pushes, 0)
        played, transition = state.mapped(core), now.transition(core)
        costs = jnp.where(now.stage.convex, (now.stage.costs * played.second).sum((1, 2)), jnp.nan)
        excesses = [jnp.zeros(0)]
        if bounds is not None:
            excesses.append(_burden_excess(form, state, bounds)[-1:] - rises[0] / bounds.unit)
        if demands.ranges is not None:
            excesses.append(_range_excess(game, now, played, demands.ranges))
        if targets is not None:
            gap = matmul(targets.gaps, now.facing)
            overshoot = (matmul(gap, track.response) * targets.overshoot).sum(axis=1)
            excesses.append(overshoot - ~targets.overshoot.any(axis=1))
            if bounds is not None:
                loss = (costs[AGENT] - bounds.limit - rises[1]) / bounds.unit
                excesses.append(jnp.where(bounds.sign[-1:] == 0, -1.0, loss))
            track = track.after(gap, state, transition, t - game.clock.history)
        following = state.mapped(transition, now.noise), matmul(transition, loading)
        tally = tally.added(costs, play.discounts, scored)
        record = BurdenRecord(form, state.mean, state.covariance, loading)
        return (*following, tally, track), (jnp.where(scored, beside(*excesses), -1.0), record)

    size, zero = len(start.mean), np.float64(0)
    no_gaps = np.zeros((len(targets.gaps) if targets else 0, size))
    track = _GapTrack(zero, zero, no_gaps, np.eye(size, len(game.names.types), -1))
    carried = start, loading, empty_tally(len(play.discounts)), track
    schedule = rule.schedule, agent.pushes, forms, bounds.rises if bounds else None
    (_, _, tally, track), records = over_rounds(step, carried, schedule, game.clock)
    return tally.sums / tally.mass, track.unsteadiness / game.horizon, *records


def _burden_excess(form: Array, state: Moments, bounds: BurdenBounds) -> Array:
    mean, beyond = smooth_quantile(form, state, bounds.z, _LEAST_SD * bounds.unit)
    excess = bounds.sign * (mean + bounds.spread * beyond - bounds.limit) / bounds.unit
    return excess - (bounds.sign == 0)


def _range_excess(game: QuadraticGame, now: Round, played: Moments, bounds: RangeBounds) -> Array:
    """How far each end of each range is from leaving enough sds of room.

    The room grows from `one_side` to `both_sides` as the other end uses up its half of the chance.
    The exact score is convex in that chance, so a straight line errs on the safe side.
    """
    ranges = game.plausible
    assert ranges is not None
    noise = sandwich(matmul(ranges.rows, now.stage.noise_lift), game.noise_covariance)
    mean, covariance = played.mapped(matmul(ranges.rows, now.stage.lift), noise)
    sd = jnp.sqrt(abs(diagonal(covariance)) + (_LEAST_SD * bounds.unit) ** 2)
    far = 1e6 * bounds.unit
    rooms = jnp.minimum(mean - ranges.lower, far), jnp.minimum(ranges.upper - mean, far)

    def excess(room: Array, other: Array) -> Array:
        used = jnp.minimum(erfc(other / sd / np.sqrt(2)) / 2 / bounds.half_chance, 1)
        z = bounds.one_side + used * (bounds.both_sides - bounds.one_side)
        return (z * sd - room) / bounds.unit

    return beside(excess(*rooms), excess(*rooms[::-1]))
