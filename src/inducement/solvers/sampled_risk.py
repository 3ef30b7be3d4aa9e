"""Burdens of an agent who dislikes risk, and how far their estimates can be trusted."""

from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array
from inducement.simulate.simulation import Sample
from inducement.solvers.interface import Job

_SAFE_TAIL, _HOPELESS_TAIL = 0.45, 0.8
"""Hill's index. From about the first, a sample's mean falls short more and more. An exponential
moment that only just fails to exist shows about 0.9, and a Gaussian risk of γ·sd = 2 shows 0.8."""


class SampledBurdens(NamedTuple):
    """`V_1` over the sum of the weights. Each array is indexed by the job's discounts first."""

    given_start: Array
    """By run. Infinite if the certainty equivalent is, or is too large to estimate from runs."""
    given_type: Array
    premiums: Array
    """`[discounts, blocks, runs]`: `given_start` less the run's own discounted mean cost."""
    crudeness: Array
    """The share of a premium that the regressions may miss, where few runs carry the weight."""
    shortfall: Array
    """How much may be missing because the worst outcomes are too rare to have been drawn."""

    def doubt(self, other: "SampledBurdens | None" = None) -> Array:
        """The error of the mean, or of its gap from another's, that the spread of runs misses.

        A block's runs share their regressions, so blocks may differ by more than their runs imply.
        """
        premiums = self.premiums - (other.premiums if other else 0.0)
        size, runs = premiums.shape[2], self.given_start.shape[1]
        shared = size * premiums.mean(axis=2).var(axis=1, ddof=1) - premiums.var(axis=(1, 2))
        crude = premiums.mean(axis=(1, 2)) * np.maximum(self.crudeness, (other or self).crudeness)
        rare = np.maximum(self.shortfall, (other or self).shortfall)
        return np.sqrt(np.maximum(shared, 0) / min(runs, premiums[0].size) + crude**2 + rare**2)


@np.errstate(all="ignore")
def sampled_burdens(job: Job, sample: Sample) -> SampledBurdens:
    """From a simulation that was asked for `equivalents`."""
    game, found, runs = job.game, sample.equivalents, sample.tally.sums.shape[1]
    assert found is not None and game.risk_aversion is not None
    mass, size = sample.tally.mass[-len(job.discounts) :], job.sampling.block_size
    scored = (np.arange(game.clock.rounds) - game.clock.history).clip(0)
    weights = np.array(job.discounts)[:, None] ** scored
    counts, *sums = found.tails.transpose(1, 0, 2)
    wide, top, strain = sums / np.maximum(counts, 1)
    # A rare loss of a fixed size fills the tail, but leaves its top level.
    surely = np.minimum(wide, top + 0.1) * (1 - 1 / np.sqrt(np.maximum(counts, 1)))
    is_hopeless = ((surely > _HOPELESS_TAIL) & (weights > 0)).any(axis=1)
    is_hopeless |= ~np.isfinite(found.given_start + found.given_type).all(axis=1)
    shares = weights * counts / np.maximum(counts.max(axis=1, keepdims=True), 1) / mass[:, None]
    missing = 2 * np.maximum(wide - _SAFE_TAIL, 0) ** 2 / float(game.risk_aversion)
    crudeness = (32 / size) ** 2 + (shares * strain).sum(axis=1).clip(max=0.5)
    given_start, given_type = (
        np.where(is_hopeless[:, None], np.inf, each[:, :runs] / mass[:, None]) for each in found[:2]
    )
    premiums = (found.given_start - found.plain) / mass[:, None]
    premiums = np.where(is_hopeless[:, None], 0.0, premiums)
    by_block, shortfall = premiums.reshape(len(mass), -1, size), (shares * missing).sum(axis=1)
    return SampledBurdens(given_start, given_type, by_block, crudeness, shortfall)
