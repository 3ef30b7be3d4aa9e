"""How far into the tails an agent who dislikes risk looks.

A certainty equivalent weighs a standard normal shock z by `exp(γ·cost(z) − z²/2)`. The *tilt* is
how many standard deviations further than usual the nodes for z must reach to hold that weight.
"""

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.action_ranges import stacked_views
from inducement.model.names import AGENT
from inducement.model.players import View
from inducement.model.round import World
from inducement.numerics.arrays import Array, is_traced
from inducement.numerics.programs import compiled
from inducement.numerics.risk import certainty_equivalent

PROBES = np.linspace(-24, 24, 97)
"""The values of one shock at which its weight is measured."""
TILTS = 0, 2, 4, 8, 16
"""Each is a new program, so there are few."""

_USUAL_REACH = 4.0
_TAIL_SHARE = 1e-4
"""Less than this share of the weight lies past `_USUAL_REACH`, if there is no tilt."""
_FAR = 1e6


def tilted_chances(costs: Array, risk_aversion: Array) -> Array:
    """The share of the weight at each of `PROBES`, along the last axis. A NaN cost gets none."""
    powers = np.nan_to_num(risk_aversion * costs - PROBES**2 / 2, nan=-1e300, neginf=-1e300)
    weights = np.exp(powers - powers.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def tilt_for(chances: Array) -> int:
    """The least tilt that holds the mean of `chances[..., probes]`, or one past the last."""
    shares = chances.reshape(-1, len(PROBES)).mean(axis=0)
    enough = (x for x in TILTS if shares[abs(PROBES) > _USUAL_REACH + x].sum() < _TAIL_SHARE)
    return next(enough, TILTS[-1] + 1)


def round_tilt(world: World, ranges: Array) -> int | None:
    """The tilt of one typical round alone. None if its certainty equivalent is infinite."""
    risk_aversion = world.game.risk_aversion
    if risk_aversion is None:
        return 0
    if is_traced(world, ranges):
        return TILTS[2]
    costs = _probed(world, stacked_views(world), np.linspace(ranges[0], ranges[1], 9))
    with np.errstate(all="ignore"):
        near, far = costs[..., :-2], costs[..., -2:]
        middle = near[..., len(PROBES) // 2, None]
        is_infinite = (risk_aversion * (far - middle) >= _FAR**2 / 2).any(axis=(2, 3))
        if is_infinite.all(axis=1).any():
            return None
        known = np.where(np.isfinite(near), near, middle)
        burdens = certainty_equivalent(known, -(PROBES**2) / 2, risk_aversion).max(axis=2)
        best = np.where(is_infinite | np.isnan(burdens), np.inf, burdens).argmin(axis=1)
        return tilt_for(tilted_chances(near[np.arange(len(best)), best], risk_aversion))


@compiled()
def _probed(world: World, views: View, actions: Array) -> Array:
    """The agent's cost `[views, actions, shocks, places]`, at `PROBES` and then very far out."""
    shocks = np.eye(len(world.noise_root))[:, None] * np.append(PROBES, [-_FAR, _FAR])[:, None]

    def costs(view: View, action: Array) -> Array:
        one = jax.vmap(lambda z: world.resolve(view, action, z).costs[AGENT])
        return jax.vmap(one)(jnp.asarray(shocks))

    return jax.vmap(jax.vmap(costs, (None, 0)), (0, None))(views, actions)
