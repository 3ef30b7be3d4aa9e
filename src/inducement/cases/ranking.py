"""Which rules may be called the best, given who would leave."""

import numpy as np

from inducement.numerics.arrays import Array

FEW_QUIT = 0.05


def may_be_best(quit_shares: Array, prices_leaving: bool) -> Array:
    """Along the last axis, the rules that compete. A share is NaN where a rule has no figures.

    Unless leaving is priced, costs assume that all stay. So a rule that loses more than a few
    agents does not compete while another keeps them.
    """
    loses, keeps = quit_shares > FEW_QUIT + 1e-9, quit_shares <= FEW_QUIT + 1e-9
    return np.logical_or(prices_leaving, ~(loses & keeps.any(axis=-1, keepdims=True)))
