"""The algebra of a group's covariance Σ, at a cost that is linear in its members.

Each member's signals have a covariance D of their own, and C more with every member. Let W be a
member's D⁻¹, with zeros at its blanks, and `S = Σ W` over the group. By Woodbury's identity,

    (Σ⁻¹·x)_i = W_i·x_i − W_i·G·Σ_j W_j·x_j,    G = (I + C·S)⁻¹·C,
    log det Σ = Σ_i log det D_i + log det(I + C·S).

Members with the same blanks and sizes share their W.
"""

from functools import cached_property

import numpy as np

from inducement.fitting.groups.moments import GroupMoments
from inducement.fitting.groups.panel import GroupPanel

_LEAST_PIVOT = 1e-13


class GroupCovariance:
    """For one panel. Raises `LinAlgError` if some member's D is singular."""

    def __init__(self, panel: GroupPanel, moments: GroupMoments) -> None:
        from scipy.sparse import csr_array

        self.panel, self.moments, (self.scales, self.which) = panel, moments, panel.patterns
        groups = np.repeat(np.arange(len(self.which)), panel.size)
        self.counts = csr_array((np.ones(len(groups)), (groups, self.which.ravel())))
        own = self._blanked(moments.types + self._pairs * moments.noise, self.scales > 0)
        pivots = np.linalg.cholesky(own).diagonal(axis1=1, axis2=2) ** 2
        if (pivots <= _LEAST_PIVOT * own.diagonal(axis1=1, axis2=2)).any():
            raise np.linalg.LinAlgError
        self.inverses = np.linalg.inv(own) * (self._pairs > 0)
        self.totals = _mixed(self.counts, self.inverses)
        coupling = np.eye(len(moments.shared)) + moments.shared @ self.totals
        self.posterior = np.linalg.solve(coupling, moments.shared[None])
        self.log_determinants = self.counts @ np.log(pivots).sum(axis=1)
        self.log_determinants += np.linalg.slogdet(coupling)[1]

    @cached_property
    def _pairs(self) -> np.ndarray:
        return self.scales[:, :, None] * self.scales[:, None]

    @staticmethod
    def _blanked(covariances: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Each blank becomes independent noise of variance one, which adds nothing."""
        return np.where(seen[:, :, None] & seen[:, None], covariances, np.eye(seen.shape[1]))

    def _own_solve(self, x: np.ndarray) -> np.ndarray:
        flat = x.reshape(self.which.size, *x.shape[2:])
        solved = np.empty(flat.shape)
        for inverse, agents in zip(self.inverses, self.panel.sharers, strict=True):
            solved[agents] = inverse @ flat[agents]
        return solved.reshape(x.shape)

    def solve(self, x: np.ndarray) -> np.ndarray:
        """`Σ⁻¹·x`, for `x[groups, members, cells, columns]`. Its values at blanks do not count."""
        common = self.posterior @ self._own_solve(x).sum(axis=1)
        return self._own_solve(x - common[:, None])

    @cached_property
    def of_shifts(self) -> np.ndarray:
        """`[cells, cells]`: the information about a shift that all agents share."""
        return np.asarray((self.totals - self.totals @ self.posterior @ self.totals).sum(axis=0))

    def times(self, change: GroupMoments, x: np.ndarray) -> np.ndarray:
        """`dΣ·x` for a change in the moments, and `x[groups, members, cells]`."""
        scales = self.scales[self.which]
        own = x @ change.types + scales * ((scales * x) @ change.noise)
        return np.asarray(own + x.sum(axis=1, keepdims=True) @ change.shared)

    @cached_property
    def _diagonal_blocks(self) -> np.ndarray:
        """Those of Σ⁻¹, summed over the agents of each pattern."""
        alike = self.counts.sum(axis=0)[:, None, None] * self.inverses
        lost = self.inverses @ _mixed(self.counts.T, self.posterior) @ self.inverses
        return np.asarray(alike - lost)

    def trace(self, change: GroupMoments) -> float:
        """`trace(Σ⁻¹·dΣ)`, which is the change in log det Σ."""
        own = np.vdot(self._diagonal_blocks, change.types + self._pairs * change.noise)
        return float(own + np.vdot(self.of_shifts, change.shared))

    def whitened(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Independent standard errors of `gaps[groups, members, cells]`, and the sd behind each.

        A signal is predicted from the agent's earlier ones, and from the members listed before it.
        """
        errors, sds, shared = np.zeros(gaps.shape), np.zeros(gaps.shape), self.moments.shared
        totals, sums = np.zeros(self.totals.shape), np.zeros((len(gaps), len(shared), 1))
        for member, patterns in enumerate(self.which.T):
            seen, own = self.scales[patterns] > 0, gaps[:, member, :, None]
            posterior = np.linalg.solve(np.eye(len(shared)) + shared @ totals, shared[None])
            spread = self.moments.types + self._pairs[patterns] * self.moments.noise + posterior
            root = np.linalg.cholesky(self._blanked(spread, seen))
            surprise = seen[..., None] * (own - posterior @ sums)
            errors[:, member] = np.linalg.solve(root, surprise)[..., 0]
            sds[:, member] = root.diagonal(axis1=1, axis2=2)
            totals, sums = totals + self.inverses[patterns], sums + self.inverses[patterns] @ own
        return errors, sds


def _mixed(counts: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """`Σ_j counts[i, j]·matrices[j]` for each i."""
    return np.reshape(counts @ matrices.reshape(len(matrices), -1), (-1, *matrices.shape[1:]))
