"""Games that tests share."""

import numpy as np
from hypothesis import strategies as st

import inducement

seeds = st.integers(0, 2**32 - 1)

SHAPES = [(1, 1, 1, 1), (2, 1, 1, 1), (2, 2, 2, 2), (1, 2, 2, 3)]
"""Types, her actions, his actions and signals. Each new shape compiles, so there are few."""


def _definite(rng, size, floor):
    factor = rng.normal(size=(size, size))
    return factor @ factor.T / size + floor * np.eye(size)


def random_settings(seed, shape=(2, 2, 2, 2), horizon=8, scheme=False):
    """The keywords of `from_matrices` for a convex game with every kind of term.

    With `scheme`, it also has a stated contract, trends, history, an outcome and a discount.
    """
    rng = np.random.default_rng(seed)
    n, p, m, k = shape
    size = 1 + n + p + m + k
    settings = {
        "horizon": horizon,
        "prior_mean": rng.normal(size=n),
        "prior_covariance": _definite(rng, n, 0.2),
        "persistence": rng.uniform(0.5, 1, n),
        "drift_covariance": 0.1 * _definite(rng, n, 0.1),
        "signal_constant": rng.normal(size=k),
        "signal_by_type": rng.normal(size=(k, n)),
        "signal_by_action": rng.normal(size=(k, m)),
        "noise_covariance": _definite(rng, k, 0.2),
        "principal_actions": p,
        "principal_cost": _definite(rng, size, 0.2),
        "agent_cost": _definite(rng, size, 0.2),
        "slope": 0.5 * rng.normal(size=(p, k)),
    }
    if scheme:
        settings |= {
            "offset": 0.3 * rng.normal(size=(p, 1 + n)),
            "trend": 0.2 * rng.normal(size=n),
            "history": int(rng.integers(0, 4)),
            "outcomes": {"extra": rng.normal(size=(size, size))},
            "principal_discount": rng.uniform(0.7, 1),
        }
    return settings


def random_game(seed, shape=(2, 2, 2, 2), horizon=8, scheme=False, **changes):
    return inducement.from_matrices(**random_settings(seed, shape, horizon, scheme) | changes)


def row(audit, rule, strategy):
    """One row of an audit, as it appears in JSON."""
    found = next(r for r in audit.rows if (r.rule, r.strategy) == (rule, strategy))
    return found.record(audit.case.game)


def kyle(auctions):
    """An insider trades with market makers, who see only the order flow."""
    market = {"kind": "equilibrium", "discount": 1, "responds": True}
    return inducement.from_formulas(
        horizon=auctions,
        types={"value": {"mean": 0, "sd": 1}},
        signals={"flow": {"value": "order", "noise_sd": 1}},
        principal={"actions": ["price"], "cost": "(price - value)^2", "rules": {"market": market}},
        agent={
            "actions": ["order"],
            "cost": "order*(price - value)",
            "strategies": {"insider": {"kind": "forward-looking"}},
        },
    )
