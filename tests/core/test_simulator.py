import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from scipy import stats

import inducement
from inducement.numerics import programs
from inducement.numerics.quadratic_tail import chance_positive
from inducement.simulate.draws import Draws, aligned_zeros

ONE = {"rules": "bayes", "strategies": "patient", "method": "simulate"}


def test_a_seed_gives_the_same_numbers_on_any_number_of_threads():
    scenario = inducement.load(horizon=20)
    one, three, other = (
        inducement.audit(scenario, **ONE, runs=5000, seed=seed, threads=threads, curves=True)
        for seed, threads in ((7, 1), (7, 3), (8, 1))
    )
    assert one.to_dict() == three.to_dict()
    assert one.curves.equals(three.curves)
    assert one.rows[0].values != other.rows[0].values


def test_paths_obey_the_game_and_give_the_quantiles():
    audit = inducement.audit(inducement.load(horizon=600), **ONE, runs=1100, paths=1100)
    p = audit.paths
    cost = (p.theta - p.u - p.v) ** 2 + 2 * p.u**2 + 1.5 * p.v**2
    assert np.allclose(p.principal_cost, cost)
    assert np.allclose(p.u, p.theta_estimate / 3 - p.y / 3)
    assert (p.y - p.v).std() == pytest.approx(1, abs=0.005)
    quantiles = cost.groupby(p.run).mean().quantile([0.05, 0.5, 0.95])
    assert list(audit.rows[0].quantiles.values()) == pytest.approx(quantiles.tolist())
    assert list(audit.log()) == ["agent", "round", "y", "u"]


def test_standard_errors_match_the_spread_across_seeds():
    scenario = inducement.load(horizon=20)
    rows = [inducement.audit(scenario, **ONE, runs=2000, seed=seed).rows[0] for seed in range(80)]
    spread = np.std([each.values["regret"] for each in rows], ddof=1)
    assert np.mean([each.stderrs["regret"] for each in rows]) == pytest.approx(spread, rel=0.25)


def test_nothing_is_kept_for_every_run_and_round():
    scenario = inducement.load(horizon=4000)
    inducement.audit(scenario, **ONE, runs=2000)
    tracemalloc.start()
    inducement.audit(scenario, **ONE, runs=5000, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 4000


def test_draws_are_independent_standard_normals():
    draws = Draws(0, 0).fill(aligned_zeros(64, 2**14)).astype(float)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    assert stats.kurtosis(draws.ravel()) == pytest.approx(0, abs=0.02)
    for power in (1, 2):
        assert abs(np.corrcoef(draws**power) - np.eye(64)).max() < 0.04
    assert not np.array_equal(draws, Draws(0, 1).fill(aligned_zeros(64, 2**14)))


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("level", [0.5, 3, 12])
def test_the_tail_of_a_quadratic_equals_the_noncentral_chi_square(size, level):
    lift = np.column_stack([np.full(size, 0.7), np.eye(size)])
    form = lift.T @ lift
    form[0, 0] -= level
    expected = stats.ncx2.sf(level, size, size * 0.49)
    assert chance_positive(form) == pytest.approx(expected, abs=1e-5)
    assert chance_positive(-form) == pytest.approx(1 - expected, abs=1e-5)


def test_a_seed_gives_the_same_noise_whatever_the_horizon():
    def noise(horizon):
        scenario = inducement.load(horizon=horizon)
        paths = inducement.audit(scenario, **ONE, runs=1100, paths=1100).paths
        return (paths.y - paths.v).to_numpy().reshape(1100, horizon)

    longest = noise(150)
    for horizon in (3, 40):
        assert np.allclose(noise(horizon), longest[:, :horizon], atol=1e-12)


def test_programs_of_old_own_rules_are_freed(monkeypatch):
    class Constant(inducement.Rule):
        def build(self, game):
            def announce(state, t, key):
                return game.contract_for(game.prior.mean)

            built.append(weakref.ref(announce))
            return inducement.RuleFunctions(lambda key: (), announce, lambda state, *_: state)

    built = []
    monkeypatch.setattr(programs, "_programs", {})
    monkeypatch.setattr(programs, "_PROGRAMS_KEPT", 1)
    for _ in range(3):
        inducement.audit(inducement.load(horizon=3), rules=Constant(), strategies="myopic", runs=8)
    gc.collect()
    assert built[0]() is None
