"""Users' own rules, declared linear."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import inducement
from inducement.rules import Smoothing
from inducement.rules.tabulated import Tabulated, tabulate, with_matrices
from inducement.strategies import ForwardLooking

EVENTS = Path(__file__).with_name("linear-events.toml")


def smoothing(game, rate):
    def update(estimate, observation, key):
        move = rate * (game.reading(observation) - estimate)
        return estimate + jnp.where(observation.observed.all(), move, 0.0) + game.trend

    return lambda key: game.prior.mean, lambda z, t, key: game.contract_for(z), update


class OwnSmoothing(inducement.Rule):
    rate: Any = 0.3

    def build(self, game):
        return inducement.linear_rule(game, *smoothing(game, self.rate))


class RunningMean(inducement.Rule):
    """Its state is a dict, and its weights and slope change by round."""

    def build(self, game):
        def announce(state, t, key):
            contract = game.contract_for((game.prior.mean + state["sum"]) / (1 + t))
            return contract._replace(slope=contract.slope * (1 + 0.2 * jnp.sin(t)))

        def update(state, observation, key):
            return {"sum": state["sum"] + observation.signal - 0.1 * observation.action}

        return inducement.linear_rule(game, lambda key: {"sum": np.zeros(1)}, announce, update)


class SkipsCalledDays(inducement.Rule):
    def build(self, game):
        def update(estimate, observation, key):
            is_read = observation.observed & (observation.conditions == 0)
            return jnp.where(is_read, (estimate + observation.signal) / 2, estimate)

        return inducement.linear_rule(game, *smoothing(game, 0)[:2], update)


def test_it_matches_its_built_in_twin():
    scenario = inducement.load("shared-savings", **{"agent.outside_cost": -50})
    rules = {"own": OwnSmoothing(), "twin": Smoothing(rate=0.3)}
    audit = inducement.audit(scenario, rules=rules, curves=True)
    count = len(audit.rows) // 2
    for own, twin in zip(audit.rows[:count], audit.rows[count:], strict=True):
        assert own.method == "exact"
        assert own.values == pytest.approx(twin.values, rel=1e-8, abs=1e-7)
        assert own.quit_share == pytest.approx(twin.quit_share, abs=1e-6)
        for first, second in zip(
            *(jax.tree.leaves(x.trace.curves) for x in (own, twin)), strict=True
        ):
            assert first == pytest.approx(second, rel=1e-7, abs=1e-6)


def test_it_may_test_a_yes_or_no_condition():
    rules = {"own": SkipsCalledDays(), "twin": inducement.load(EVENTS).rules["fast"]}
    own, twin = inducement.audit(EVENTS, rules=rules, strategies=["patient"]).rows
    assert own.method == "exact"
    assert own.values == pytest.approx(twin.values)


@pytest.mark.slow
def test_it_agrees_with_simulation():
    scenario = inducement.load("prototype", horizon=10)
    options = {"rules": [RunningMean()], "strategies": ["patient"]}
    (exact,) = inducement.audit(scenario, **options).rows
    (sampled,) = inducement.audit(scenario, method="simulate", runs=20_000, **options).rows
    assert exact.method == "exact"
    for name, value in exact.values.items():
        assert value == pytest.approx(sampled.values[name], abs=4 * sampled.stderrs[name])


@pytest.mark.slow
def test_its_settings_can_be_differentiated():
    game = inducement.load("prototype", horizon=10).game

    def slope(kind):
        def cost(rate):
            return inducement.expected_costs(game, kind(rate=rate), ForwardLooking()).principal_cost

        with inducement.float64():
            return float(jax.jit(jax.grad(cost))(0.3))

    assert slope(OwnSmoothing) == pytest.approx(slope(Smoothing), rel=1e-8)


def test_it_passes_the_checks_and_runs_on_a_log_with_gaps():
    inducement.check_rule(OwnSmoothing())
    log = pd.DataFrame(
        {"agent": list("aaabb"), "round": [1, 2, 4, 1, 3], "y": [1, None, 2, 0.5, 1.5]}
    )
    own, twin = (
        inducement.next_contracts("prototype", log, rule=rule).table
        for rule in (OwnSmoothing(), Smoothing(rate=0.3))
    )
    pd.testing.assert_frame_equal(own, twin)


class Altered(inducement.Rule):
    """Smoothing, with one function's result changed."""

    function: int
    change: Callable

    def build(self, game):
        functions = list(smoothing(game, 0.3))
        plain = functions[self.function]
        functions[self.function] = lambda *given: self.change(plain(*given), *given)
        return inducement.linear_rule(game, *functions)


@pytest.mark.parametrize(
    ("function", "change", "message"),
    [
        (0, lambda z, key: z + jax.random.normal(key), "start depends on its key"),
        (1, lambda c, z, t, key: c._replace(offset=abs(c.offset)), "announce is not affine"),
        (1, lambda c, z, t, key: c._replace(slope=c.slope + z), "the slope from announce"),
        (2, lambda z, *_: jnp.clip(z, -1e6, 1e6), "update is not affine"),
        (2, lambda z, old, seen, key: z + 1e-3 * jax.random.normal(key), "update is not"),
        (2, lambda z, old, seen, key: z + seen.cost, "update is not"),
        (2, lambda z, old, seen, key: jnp.where(seen.t == 7, jnp.maximum(z, old), z), "update is"),
        (2, lambda z, *_: z[0], "must keep its structure"),
    ],
)
def test_a_function_that_is_not_affine_is_named(function, change, message):
    with pytest.raises(inducement.InputError, match=message):
        inducement.audit("prototype", rules=[Altered(function=function, change=change)])


def test_a_whole_number_in_the_state_is_refused():
    game = inducement.load("prototype").game
    announce = lambda count, t, key: game.contract_for(game.prior.mean)  # noqa: E731
    with pytest.raises(inducement.InputError, match="only floats"):
        inducement.linear_rule(game, lambda key: 0, announce, lambda count, *_: count + 1)


def test_its_matrices_can_be_written_out_for_design():
    game = inducement.load("prototype", horizon=10).game
    table = Tabulated.of(tabulate(with_matrices(RunningMean().build(game), game)))
    own, written = (
        inducement.expected_costs(game, x, ForwardLooking()) for x in (RunningMean(), table)
    )
    assert own[:4] == pytest.approx(written[:4])
