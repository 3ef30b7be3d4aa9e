"""The mean and covariance of a group's signals, given its contracts.

Under affine play, agent i's signal in a round is `b + A·θ + B·peers(θ) + noise`, where b is known
from the records. Two members' signals then have a covariance C, and one member's have `D + C`.
"""

from typing import NamedTuple

import jax
import numpy as np

from inducement.fitting.groups.panel import GroupPanel
from inducement.model.game import Game
from inducement.model.players import View
from inducement.model.quadratic.group_play import GroupAgent
from inducement.model.type_process import TypeProcess
from inducement.numerics.arrays import Array
from inducement.numerics.programs import compiled
from inducement.spec.errors import NoSolutionError

_FEW_ROWS, _MANY_ROWS = 512, 8192
"""Rows in one call, so that any log can reuse two programs."""


class Response(NamedTuple):
    """How play turns types into signals."""

    constant: np.ndarray
    """b, as `[groups, members, cells]`."""
    own: np.ndarray
    others: np.ndarray
    """A and B, as `[rounds, signals, types]`."""


class GroupMoments(NamedTuple):
    """Each covariance is `[cells, cells]`. D is `types + noise`, before any scale on the noise."""

    mean: np.ndarray
    """`[groups, members, cells]`."""
    types: np.ndarray
    noise: np.ndarray
    shared: np.ndarray
    """C."""


def response_of(panel: GroupPanel, agent: GroupAgent) -> Response:
    """Raises `NoSolutionError` if A or B differs between the rows of one round."""
    count, rounds = len(panel.rows), panel.places[2]
    step = _FEW_ROWS if count <= 4 * _FEW_ROWS else _MANY_ROWS
    blocks = (np.arange(start, start + step).clip(max=count - 1) for start in range(0, count, step))
    parts = [_by_row(agent, jax.tree.map(lambda x, at=at: x[at], panel.views)) for at in blocks]
    constant, *loadings = (np.concatenate(each)[:count] for each in zip(*parts, strict=True))
    by_round = np.zeros((2, len(panel.rounds), *loadings[0].shape[1:]))
    by_round[:, rounds] = loadings
    if (abs(by_round[:, rounds] - loadings) > 1e-9 * abs(by_round).max(axis=(0, 1))).any():
        raise NoSolutionError(
            "the type's weight in the signals changes with conditions that differ between groups "
            "or agents, and a fit of groups cannot follow that. Fit groups that are alike apart."
        )
    return Response(panel.laid_out(constant), *by_round)


@compiled()
def _by_row(agent: GroupAgent, views: View) -> tuple[Array, Array, Array]:
    """b, A and B for each view."""

    def one(view: View) -> tuple[Array, Array, Array]:
        peers = view.peers
        assert peers is not None

        def signal(own: Array, others: Array) -> tuple[Array, Array]:
            mean = agent.mean_signal(view._replace(type=own, peers=peers._replace(type=others)))
            return mean, mean

        (own, others), mean = jax.jacfwd(signal, (0, 1), has_aux=True)(view.type, peers.type)
        return mean - own @ view.type - others @ peers.type, own, others

    return jax.vmap(one)(views)


def moments_of(panel: GroupPanel, game: Game, response: Response) -> GroupMoments:
    """For N members, with K the covariance of one's own part of the type, and K' of the shared.

    The group's mean type has the loading `S = A + B`, and a gap from it `G = A − B/(N − 1)`. So

        D = G·K·Gᵀ + own noise,    C = (S·K·Sᵀ − G·K·Gᵀ)/N + S·K'·Sᵀ + shared noise.
    """
    types, rounds, peers, size = game.types, panel.rounds, game.peers, panel.size
    assert peers is not None
    whole, gap = response.own + response.others, response.own - response.others / (size - 1)
    own = _over_rounds(types, types.prior.covariance, types.drift_covariance, rounds)
    common = _over_rounds(types, 0 * types.prior.covariance, peers.drift_covariance, rounds)

    def seen_through(loading: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        cells = loading.shape[0] * loading.shape[1]
        left = np.einsum("tai,tsij->tasj", loading, covariance)
        return np.einsum("tasj,sbj->tasb", left, loading).reshape(cells, cells)

    path = types.prior.mean + types.trend * rounds[:, None]
    apart, each_round = seen_through(gap, own), np.eye(len(rounds))
    shared = seen_through(whole, own / size + common) - apart / size
    return GroupMoments(
        response.constant + np.einsum("tai,ti->ta", whole, path).ravel(),
        apart,
        np.kron(each_round, game.noise_covariance),
        shared + np.kron(each_round, peers.noise_covariance),
    )


def _over_rounds(
    types: TypeProcess, first: np.ndarray, drift: np.ndarray, rounds: np.ndarray
) -> np.ndarray:
    """`[t, s, types, types]`: Cov(d_t, d_s), where `d' = persistence·d + drift`."""
    kept = (
        np.outer(types.persistence, types.persistence) ** np.arange(rounds[-1] + 1)[:, None, None]
    )
    variances = (kept * first + (kept.cumsum(axis=0) - kept) * drift)[rounds]
    earlier = np.minimum.outer(*[np.arange(len(rounds))] * 2)
    decay = types.persistence ** (rounds[:, None] - rounds[earlier])[..., None]
    return decay[..., None] * variances[earlier] * decay.swapaxes(0, 1)[:, :, None]
