"""The search for a slope, where it is traced or has no answer."""

import jax
import numpy as np
import pytest
from games import random_game, random_settings

import inducement
from inducement.model.quadratic import slopes


@pytest.mark.parametrize("setting", ["beta", "types.theta.sd"])
def test_a_traced_search_gives_each_games_slope_and_nan_for_nan(setting):
    scenario = inducement.load("prototype", {"principal.slope": "tuned"})

    def slope(value):
        return scenario.set({setting: value}).game.quadratic.family.slope[0, 0]

    with inducement.float64():
        found = np.asarray(jax.jit(jax.vmap(slope))(np.array([2.0, np.nan])))
    assert found[0] == pytest.approx(slope(2.0), rel=1e-9) and np.isnan(found[1])


def test_a_search_stops_at_the_first_descent_into_a_pole(monkeypatch):
    calls, slope_cost = [], slopes.slope_cost
    monkeypatch.setattr(slopes, "slope_cost", lambda *args: calls.append(1) or slope_cost(*args))
    concave = random_settings(1)["principal_cost"] - 2 * np.diag(np.arange(9) == 5)
    with pytest.raises(inducement.NoSolutionError, match="no ideal slope"):
        random_game(1, principal_cost=concave, slope="ideal").quadratic.family  # noqa: B018
    assert len(calls) < 200
