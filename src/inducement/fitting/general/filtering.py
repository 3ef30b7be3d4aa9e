"""Each agent's likelihood, by a filter over nodes for the type. This is the compiled part.

With weights w on the nodes, a round's likelihood is `Σ_k w_k·Σ_b share_kb·N(y; mean_kb, noise)`,
where b runs over the two branches of the agent's action. The weights then take in that evidence and
drift. Each node carries the private stocks that the agent would hold with that type.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr

from inducement.fitting.general.node_drift import NodeDrift
from inducement.fitting.general.policy import PolicyTable
from inducement.model.round import Pairing, World
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import Packed, compiled, entry_at
from inducement.numerics.small import covariance_root
from inducement.solvers.grid.states import unflattened

BLOCK = 128
"""Agents in one call."""
SAMPLES = 12
_WIDER = 1.5, 3.0
"""The noise's sd in the rows that make up its heavy tails, in usual sds."""
_FLOOR = 1e-12
"""The chance of the widest noise, and of an exit or stay that the model rules out, at the least."""
_SLIP = 1e-3
"""The chance of taking the worse of two peaks. Without it, one agent's near tie makes a cliff."""
_NOTHING = 1e-60


class AgentRows(NamedTuple):
    """`[agents, rounds, ...]`, from each agent's first record on."""

    t: Array
    states: Array
    """The grid's vector, with zeros for the types and NaN for a stock that the log cannot show.
    There are two, along a third axis, if the log hides a condition that the agent had notice of."""
    chances: Array
    """Of each of those."""
    counts: Array
    """False in the rounds that only pad the arrays."""
    signals: Array
    """NaN where blank, and after the agent's last record."""
    scales: Array
    """Of the noise's sd."""
    presence: Array
    """1 where the agent is known to have chosen to stay, −1 to have left, and otherwise 0."""


class TypeNodes(NamedTuple):
    """For each agent."""

    axes: tuple[Array, ...]
    """Each type's deviations, `[agents, its nodes]`. The nodes are all their combinations."""
    steps: Array
    """`[agents, types]`: zero for a type that takes only these values."""
    weights: Array
    """`[agents, nodes]`: the chances in the agent's first round."""


class Departures(NamedTuple):
    """What the filter changes of the scenario, without the agents planning for it."""

    signal_shifts: Array
    """`[rounds, signals]`."""
    type_shifts: Array
    """`[rounds, types]`. The agents see these."""
    log_noise: Array
    """`[rounds, signals]`."""
    drift: Array
    """Added to each type's drift variance."""
    persistence: Array
    """Added likewise."""
    tails: Array
    """The chances of each wider noise."""
    exceptions: Array
    """The chances in a round of staying whatever the burden, and of leaving for other reasons."""


class Filtered(NamedTuple):
    """`[agents, rounds, ...]`."""

    log_likelihoods: Array
    means: Array
    variances: Array
    """Of each type's deviation, given the records so far."""
    predicted: Array | None = None
    """Each signal's mean, given the records before it."""
    chances: Array | None = None
    """Likewise, the chance of a signal that is no higher."""
    samples: Array | None = None
    """Likewise, `[..., signals, SAMPLES]`: equally likely means of the signals."""


@compiled(options=("carries", "predicts"))
def filtered(
    given: Packed, table: PolicyTable, rows: AgentRows, nodes: TypeNodes, **options: bool
) -> Filtered:
    """`given` holds the world, the players and the adjustments."""
    world, players, adjustments = given.opened()

    def one(rows: AgentRows, nodes: TypeNodes) -> Filtered:
        return _one_agent(world, players, adjustments, table, rows, nodes, **options)

    return jax.vmap(one)(rows, nodes)


@compiled(options=("carries",))
def filtered_with_scores(
    given: Packed, table: PolicyTable, rows: AgentRows, nodes: TypeNodes, *, carries: bool
) -> tuple[Filtered, Departures, Array]:
    """The same, with the derivatives of each agent's log-likelihood in adjustments and weights."""
    world, players, adjustments = given.opened()

    def one(rows: AgentRows, nodes: TypeNodes) -> Tree:
        def total(adjustments: Departures, weights: Array) -> tuple[Array, Filtered]:
            own = nodes._replace(weights=weights)
            found = _one_agent(world, players, adjustments, table, rows, own, carries=carries)
            return found.log_likelihoods.sum(), found

        scores, found = jax.grad(total, (0, 1), has_aux=True)(adjustments, nodes.weights)
        return found, *scores

    return jax.vmap(one)(rows, nodes)


def _one_agent(
    world: World,
    players: Pairing,
    adjustments: Departures,
    table: PolicyTable,
    rows: AgentRows,
    nodes: TypeNodes,
    *,
    carries: bool,
    predicts: bool = False,
) -> Filtered:
    game, size, shape = world.game, rows.states.shape[-1], tuple(map(len, nodes.axes))
    types, stock_count = len(shape), len(game.names.stocks)
    action_count = len(game.names.agent_actions)
    at_stocks = types + game.conditions.queue_length + np.arange(stock_count)
    deviations = jnp.array([x.ravel() for x in jnp.meshgrid(*nodes.axes, indexing="ij")])
    deviations = deviations.reshape(types, len(nodes.weights))
    edges = nodes.steps[:, None] * np.eye(types, size)
    drifts = {
        i: NodeDrift.between(
            axis,
            nodes.steps[i],
            game.types.first_deviation.mean[i],
            game.types.persistence[i] + adjustments.persistence[i],
            game.types.drift_covariance[i, i] + adjustments.drift[i],
        )
        for i, axis in enumerate(nodes.axes)
        if len(axis) > 1 and i not in table.modes.places
    }

    def drifted(values: Array) -> Array:
        values = values.reshape(-1, *shape)
        for i, drift in drifts.items():
            values = jnp.moveaxis(drift.spread(jnp.moveaxis(values, 1 + i, -1)), -1, 1 + i)
        return values.reshape(len(values), -1)

    def step(carry: tuple[Array, Array], row: AgentRows) -> tuple[tuple[Array, Array], Filtered]:
        weights, stocks = carry
        shift, moved, log_noise = entry_at(adjustments[:3], row.t)
        seen = ~jnp.isnan(row.signals)
        signals, sds = jnp.where(seen, row.signals, 0.0), row.scales * jnp.exp(log_noise)
        covariance = sds[:, None] * game.noise_covariance * sds

        def play(state: Array, action: Array) -> tuple[Array, Array]:
            run = unflattened(world, players.principal, state)
            view = players.view(world, run, row.t, jax.random.key(0))
            mean = world.mean_signal(view, action) + shift
            if not (carries and game.next_stocks):
                return mean, jnp.zeros(0)
            played = world.settle(view, action, jnp.where(seen, signals, mean))
            return mean, game.next_stocks(played.variables)

        branches = []
        for known, chance in zip(row.states, row.chances, strict=True):
            entries = [jnp.broadcast_to(x, weights.shape) for x in known]
            entries[:types] = list(deviations + moved[:, None])
            for place, carried in zip(at_stocks, stocks, strict=True) if carries else ():
                entries[place] = jnp.where(jnp.isnan(known[place]), carried, known[place])
            states = jnp.stack(entries)
            choice = table.at(row.t, states, edges, action_count, game.leaves_any_round)
            chance *= _presence(choice.stays, row.presence, adjustments.exceptions)
            first = _SLIP + (1 - 2 * _SLIP) * choice.share
            for actions, share in zip(choice.actions, (first, 1 - first), strict=True):
                branches.append((chance * share, *jax.vmap(play, 1, 1)(states, actions)))
        shares, means, following = zip(*branches, strict=True)
        joint = [
            share * (_density(signals, seen, mean, covariance, adjustments.tails) + _NOTHING)
            for share, mean in zip(shares, means, strict=True)
        ]
        evidence = sum(joint)
        after = (weights + _NOTHING) * evidence
        total = after.sum()
        after /= total
        mean = (deviations * after).sum(axis=1)
        variance = ((deviations - mean[:, None]) ** 2 * after).sum(axis=1)
        found = Filtered(jnp.where(row.counts, jnp.log(total), 0.0), mean, variance)
        if predicts:
            sd = jnp.sqrt(covariance.diagonal())[:, None]
            below = [ndtr((signals[:, None] - x) / sd) for x in means]
            mass = sum(shares) @ weights
            predicted, chances = (_mixed(shares, x) @ weights / mass for x in (means, below))
            so_far = jnp.cumsum(jnp.concatenate([x * weights for x in shares])) / mass
            offset = 1e6 * (weights.max() + signals.sum()) % 1  # As good as a random number.
            picked = (so_far[:-1, None] < (np.arange(SAMPLES) + offset) / SAMPLES).sum(axis=0)
            found = Filtered(*found[:3], predicted, chances, jnp.hstack(means)[:, picked])
        if not carries:
            return (jnp.maximum(drifted(after)[0], 0.0), stocks), found
        stocks = _mixed(joint, following) / evidence
        after += _FLOOR  # A node with no weight keeps its own stocks.
        spread = drifted(jnp.concatenate([after[None], after * stocks]))
        is_reached = spread[0] > _FLOOR / 2
        stocks = jnp.where(is_reached, spread[1:] / jnp.where(is_reached, spread[0], 1.0), stocks)
        return (jnp.maximum(spread[0], 0.0), stocks), found

    first_stocks = game.first_stocks[:, None] + jnp.zeros((stock_count, len(nodes.weights)))
    # A gradient is quicker if it works each round out again than if it stores them all.
    return jax.lax.scan(jax.checkpoint(step), (nodes.weights, first_stocks), rows)[1]


def _mixed(shares: Sequence[Array], values: Sequence[Array]) -> Array:
    return sum(share * value for share, value in zip(shares, values, strict=True))


def _density(signals: Array, seen: Array, means: Array, covariance: Array, tails: Array) -> Array:
    """That of the signals which were seen, for each of `means[signals, nodes]`."""
    root = covariance_root(jnp.where(seen & seen[:, None], covariance, np.eye(len(seen))))
    errors: list[Array] = []
    for i, gap in enumerate(jnp.where(seen[:, None], signals[:, None] - means, 0.0)):
        errors.append((gap - sum(root[i, j] * x for j, x in enumerate(errors))) / root[i, i])
    count, tails = seen.sum(), tails + np.array([0.0, _FLOOR])
    scale = 1 / (jnp.sqrt(2 * np.pi) ** count * root.diagonal().prod())
    chances = scale * tails / jnp.asarray(_WIDER) ** count
    # One exponential gives all three Gaussians, since 3²/1.5² = 4 and 3² = 9.
    widest = jnp.exp(-jnp.fmin(sum(x**2 for x in errors), 1e4) / (2 * _WIDER[1] ** 2))
    return scale * (1 - tails.sum()) * widest**9 + chances[0] * widest**4 + chances[1] * widest


def _presence(stays: Array, presence: Array, exceptions: Array) -> Array:
    """The chance of what is known of the agent's choice to stay or go."""
    regardless, other_reasons = exceptions + _FLOOR
    chance = (regardless + (1 - regardless) * stays) * (1 - other_reasons)
    return jnp.where(presence > 0, chance, jnp.where(presence < 0, 1 - chance, 1.0))
