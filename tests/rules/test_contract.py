"""Every built-in rule and strategy keeps the contract that users' own are checked against."""

import pytest
from games import random_game

from inducement import check_rule, check_strategy
from inducement.spec import kinds

SCALAR, VECTOR = (random_game(3, (n,) * 4, scheme=True, history=2) for n in (1, 2))
NOT_LINEAR = {"ucb", "exp3", "cost-feedback", "high-x-of-y"}
WRAPPERS = {"saved", "menu"}  # These only hold other rules.
SETTINGS = {
    "periodic": {"every": 2},
    "lagged": {"every": 2},
    "random-etc": {"hazard": 0.3},
    "smoothing": {"rate": 0.3},
    "window": {"size": 2},
    "high-x-of-y": {"x": 2, "y": 3},
    "formula": {"next": {"theta": "max(theta, y)"}},
    "wary": {"discount": 0.5},
    "equilibrium": {"discount": 0.5},
}


def built_in(catalogue):
    return [name for name, kind in catalogue.items() if kind.is_built_in]


def player(name, catalogue):
    return kinds.choose({"kind": name, **SETTINGS.get(name, {})}, catalogue).player()


@pytest.mark.parametrize("name", [name for name in built_in(kinds.RULES) if name not in WRAPPERS])
def test_rule(name):
    # Linear rules share one way of playing, which the exact engine's tests cover in every shape.
    assert check_rule(player(name, kinds.RULES), VECTOR if name in NOT_LINEAR else SCALAR) is None


# Colluding needs a group, and tests/peers checks it against brute force.
@pytest.mark.parametrize("name", [x for x in built_in(kinds.STRATEGIES) if x != "colluding"])
def test_strategy(name):
    assert check_strategy(player(name, kinds.STRATEGIES), SCALAR) is None
