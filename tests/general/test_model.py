"""The general round, against the same schemes written out in NumPy."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import inducement

QUOTA = inducement.load(Path(__file__).with_name("one-sided-quota.toml"), history=0)
RUNS = 40_000


class Steady(inducement.Strategy):
    """The same actions in every round."""

    actions: tuple[float, ...]

    def build(self, game, principal):
        return inducement.StrategyFunctions(lambda state, view, key: jnp.array(self.actions))


def kept(scenario, rule, *actions):
    """The paths of a few runs, with a row for each run and a column for each round."""
    steady = {"steady": Steady(actions=actions)}
    paths = inducement.audit(scenario, rules=rule, strategies=steady, runs=64, paths=64).paths
    return {name: column.to_numpy().reshape(64, -1) for name, column in paths.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "following"),
    [
        ("slow", lambda quota, sales: 0.75 * quota + 0.25 * sales),
        ("never_down", np.maximum),
    ],
)
def test_a_kinked_contract_against_constant_effort(rule, following):
    random = np.random.default_rng(1)
    territory, estimate, bonuses, profits = random.normal(1000, 150, RUNS), 1000, [], []
    for _ in range(8):
        sales = territory + 90 + random.normal(0, 60, RUNS)
        above = sales - 1.05 * estimate
        bonuses.append(15 * (above >= 0) + np.clip(0.2 * above, 0, 80))
        profits.append(0.4 * sales - bonuses[-1])
        estimate, territory = following(estimate, sales), territory + random.normal(0, 30, RUNS)
    expected = {
        "principal_cost": -np.mean(profits, axis=0),
        "agent_cost": 90**2 / 1200 - np.mean(bonuses, axis=0),
        "made_quota": np.mean(np.array(bonuses) > 0, axis=0),
    }
    (row,) = inducement.audit(QUOTA, rules=rule, strategies=Steady(actions=[90]), runs=4000).rows
    assert row.method == "simulated" and row.values["extra_sales"] == pytest.approx(90)
    for name, runs in expected.items():
        error = np.hypot(row.stderrs[name], runs.std() / RUNS**0.5)
        assert abs(row.values[name] - runs.mean()) < 4 * error


@pytest.mark.slow
def test_a_cycle_a_stock_and_a_skipped_reading_follow_their_formulas():
    play = kept(inducement.load("annual-quota"), "last_year", 70)
    assert (play["effort"] == 50).all()  # The nearest action within the bounds.
    years = play["sales"].reshape(64, 2, 12)
    assert play["so_far"].reshape(years.shape) == pytest.approx(years.cumsum(axis=2) - years)
    assert (play["territory_estimate"][:, :12] == 80).all()
    assert (
        pytest.approx(np.tile(years[:, 0].mean(1), (12, 1))) == play["territory_estimate"][:, 12:].T
    )
    above = years.sum(axis=2) - 12 * 1.12 * play["territory_estimate"][:, ::12]
    assert play["bonus"][:, 11::12] == pytest.approx(20 * (above >= 0) + 0.05 * above.clip(0))
    assert not np.delete(play["bonus"], [11, 23], axis=1).any()


@pytest.mark.slow
def test_high_5_of_10_reads_only_days_that_are_not_called():
    play = kept(inducement.load("peak-rebate", history=0), "high_5_of_10", -1, 0.5)
    assert play["called"].mean() == pytest.approx(0.15, abs=0.03)
    for run in range(8):
        window = [10.0] * 10
        for day in range(20):
            habit, morning, use = (
                play[x][run, day] for x in ("habit_estimate", "morning", "afternoon")
            )
            assert habit == pytest.approx(np.mean(sorted(window[-10:])[5:]))
            baseline = habit + 0.5 * (morning - habit / 2)
            called = play["called"][run, day]
            assert play["rebate"][run, day] == pytest.approx(called * max(0, baseline - use))
            window += [] if called else [use]


@pytest.mark.slow
def test_rebasing_publishes_weighted_spending_with_its_trend():
    play = kept(inducement.load("medicare", history=0), "three_years", 100)
    detrended = play["spend"] - 110 * np.arange(9)
    benchmark = play["need_estimate"] - 110 * np.arange(9)
    assert benchmark[:, :3] == pytest.approx(10_500)
    for year in range(3, 9):
        last = year - year % 3
        assert benchmark[:, year] == pytest.approx(detrended[:, last - 3 : last] @ [0.1, 0.3, 0.6])


@pytest.mark.slow
def test_types_and_conditions_have_the_distributions_that_are_stated():
    scenario = inducement.from_formulas(
        horizon=3,
        types={
            "size": {"distribution": "lognormal", "mean": 5, "sd": 3, "trend": 0.1},
            "kind": {"values": [4, 1], "chances": [0.25, 0.75]},
        },
        conditions={"heat": {"mean": 20, "sd": 4, "persistence": 0.6, "notice": 1}},
        signals={"y": {"value": "size + kind + heat + v", "noise_sd": 1}},
        principal={"actions": ["u"], "cost": "u", "contract": {"u": "max(y, 0)"}},
        agent={"actions": ["v"], "cost": "v^2 - u", "bounds": {"v": {"values": [0, 1]}}},
    )
    steady, fixed = Steady(actions=[0]), inducement.rules.Fixed()
    paths = inducement.audit(scenario, rules=fixed, strategies=steady, runs=8000, paths=8000).paths
    size, kind, heat = (paths[x].to_numpy().reshape(-1, 3) for x in ("size", "kind", "heat"))
    assert size.min() > 0 and (size[:, 0].mean(), size[:, 0].std()) == pytest.approx((5, 3), 0.05)
    assert size[:, 2] == pytest.approx(size[:, 0] * np.exp(0.2))
    assert set(kind.ravel()) == {1, 4} and (kind == 4).mean() == pytest.approx(0.25, abs=0.02)
    assert paths["kind_estimate"].to_numpy() == pytest.approx(1.75)
    assert heat.std(axis=0) == pytest.approx(4, 0.04) and heat.mean() == pytest.approx(20, 0.01)
    assert np.corrcoef(heat.T)[0] == pytest.approx([1, 0.6, 0.36], abs=0.04)


def test_a_mimic_poses_at_the_mean_of_a_lognormal_type_as_it_grows():
    scenario = inducement.from_formulas(
        horizon=4,
        types={"size": {"distribution": "lognormal", "mean": 5, "sd": 3, "trend": 0.2}},
        signals={"y": {"value": "v", "noise_sd": 1}},
        principal={"actions": ["u"], "cost": "u", "contract": {"u": "size"}},
        agent={"actions": ["v"], "cost": "(v - size)^2 - u"},
    )
    players = {"rules": inducement.rules.Fixed(), "strategies": inducement.strategies.Mimic()}
    curves = inducement.audit(scenario, **players, method="simulate", runs=64, curves=True).curves
    assert curves["v_mean"].to_numpy() == pytest.approx(5 * np.exp(0.2 * np.arange(4)))
