"""The likelihood and its maximum, against statsmodels and against dense Gaussian densities."""

import numpy as np
import pytest
from games import seeds
from hypothesis import given, settings
from panels import piece_rate, piece_rate_log, simulated, values_of, with_holes
from scipy.stats import multivariate_normal

import inducement
from inducement.fitting.kalman import myopic_fit


def mixed_model(formula, log):
    from statsmodels.formula.api import mixedlm

    return mixedlm(formula, log, groups=log["agent"]).fit(reml=False, method="bfgs", gtol=1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*(converge|failed)")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("done ~ wage", {"estimate": "k"}),
        ("done ~ wage + I(round - 1)", {"estimate": ["k", "trend"]}),
        ("done ~ wage + C(round)", {"estimate": "k", "round_effects": True}),
    ],
)
def test_a_constant_type_is_the_random_intercept_model(formula, options):
    log = piece_rate_log(1, trend=2.0)
    fit, other = inducement.fit(piece_rate(), log, **options), mixed_model(formula, log)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(other.llf, abs=1e-6)
    pairs = {"types.theta.mean": "Intercept", "k": "wage", "types.theta.trend": "I(round - 1)"}
    for name in pairs.keys() & fit.estimates.keys():
        assert fit.estimates[name].value == pytest.approx(other.params[pairs[name]], rel=1e-5)
        assert fit.estimates[name].stderr == pytest.approx(other.bse[pairs[name]], rel=1e-3)
    found = values_of(fit)
    assert found["types.theta.sd"] ** 2 == pytest.approx(other.cov_re.iloc[0, 0], rel=1e-4)
    assert found["signals.done.noise_sd"] ** 2 == pytest.approx(other.scale, rel=1e-4)
    if fit.round_effects:
        expected = [0, *other.params.filter(like="C(round)")]
        assert list(fit.round_effects["done"].values()) == pytest.approx(expected, abs=1e-4)


def test_a_balanced_panel_gives_the_analysis_of_variance():
    log = piece_rate_log(2, agents=80, kept=1).sort_values(["agent", "round"])
    net = (log["done"] - 150 * log["wage"]).to_numpy().reshape(80, 6)
    noise, between = net.var(axis=1, ddof=1).mean(), net.mean(axis=1).var()
    mean, sd, noise_sd = inducement.fit(piece_rate(k=150), log).estimates.values()
    assert mean[:2] == pytest.approx((net.mean(), (between / 80) ** 0.5), rel=1e-5)
    assert sd.value == pytest.approx((between - noise / 6) ** 0.5, rel=1e-5)
    assert noise_sd[:2] == pytest.approx((noise**0.5, (noise / 800) ** 0.5), rel=1e-3)


def dense_log_likelihood(game, log):
    """Each agent's signals as one Gaussian vector, given the offsets."""
    game = game.quadratic
    names, measurement = game.names, game.family.measurement
    constant, loading, response = np.split(measurement, [1, 1 + len(names.types)], axis=1)
    variances = [game.prior.covariance]
    for _ in range(log["round"].max()):
        kept = np.diag(game.persistence)
        variances.append(kept @ variances[-1] @ kept + game.drift_covariance)

    def between(s, t):
        if s > t:
            return between(t, s).T
        shared = loading @ (variances[s] * game.persistence ** (t - s)) @ loading.T
        return shared + game.noise_covariance * (s == t)

    total = 0.0
    for _, rows in log.groupby("agent"):
        rounds, y = rows["round"].to_numpy() - 1, rows[list(names.signals)].to_numpy()
        offsets = rows[list(names.principal_actions)].to_numpy()
        types = game.prior.mean + game.trend * rounds[:, None]
        errors = (y - constant.T - types @ loading.T - offsets @ response.T).ravel()
        covariance = np.block([[between(s, t) for t in rounds] for s in rounds])
        if (seen := ~np.isnan(errors)).any():
            total += multivariate_normal.logpdf(errors[seen], cov=covariance[np.ix_(seen, seen)])
    return total


def two_tasks(seed):
    rng = np.random.default_rng(seed)
    changes = {
        "principal.slope": 0,
        "correlations": [["a", "b", rng.uniform(-0.8, 0.8)], ["y1", "y2", rng.uniform(-0.8, 0.8)]],
        "types.a.trend": rng.normal(),
        "types.a.drift_sd": rng.uniform(),
        "types.b.persistence": rng.uniform(-1, 1),
    }
    return inducement.load("two-tasks", changes, horizon=6)


@pytest.mark.slow
@given(seeds)
def test_the_likelihood_is_the_dense_density_with_gaps_and_blanks(seed):
    scenario = two_tasks(seed)
    log = with_holes(simulated(scenario, "bayes", runs=12, seed=seed).log(), seed, ["y1", "y2"])
    fit = inducement.fit(scenario, log, fix=["mean", "sd", "noise_sd"])
    assert fit.log_likelihood == pytest.approx(dense_log_likelihood(scenario.game, log), rel=1e-10)


def test_no_nearby_scenario_has_a_higher_dense_density():
    scenario = two_tasks(3)
    log = with_holes(simulated(scenario, "bayes", runs=40).log(), 3, ["y1", "y2"])
    fit = inducement.fit(scenario, log, estimate=["types.b.drift_sd", "types.a.trend"])
    highest = dense_log_likelihood(fit.scenario.game, log)
    assert fit.log_likelihood == pytest.approx(highest, abs=1e-6)
    for name, each in fit.estimates.items():
        # An sd of zero has no standard error, and can only rise.
        for step in (-0.02 * each.stderr, 0.02 * each.stderr) if each.stderr else (0.02,):
            moved = fit.scenario.set({name: each.value + step})
            assert dense_log_likelihood(moved.game, log) < highest


def test_sufficient_statistics_change_nothing(monkeypatch):
    log = piece_rate_log(4, agents=9000, rounds=5, kept=0.85, drift=4.0)  # Two chunks of rows.
    options = {"estimate": ["k", "drift_sd"], "round_effects": True}
    scenario = piece_rate(k=150, **{"types.theta.sd": 20, "signals.done.noise_sd": 10})
    sizes, reduced = [], myopic_fit.reduced
    monkeypatch.setattr(
        myopic_fit, "reduced", lambda x: sizes.append(len(reduced(x))) or reduced(x)
    )
    quick = inducement.fit(scenario, log, **options)
    monkeypatch.setattr(myopic_fit, "reduced", lambda panel: panel)
    slow = inducement.fit(scenario, log, **options)
    assert sizes[0] < len(log) / 20
    assert quick.log_likelihood == pytest.approx(slow.log_likelihood, abs=1e-6)
    for ours, theirs in zip(quick.estimates.values(), slow.estimates.values(), strict=True):
        assert ours[:2] == pytest.approx(theirs[:2], rel=1e-4)


def test_pooling_constant_types_changes_nothing(monkeypatch):
    still = {"types.a.trend": 0, "types.a.drift_sd": 0, "types.b.drift_sd": 0}
    scenario = two_tasks(1).set(still | {"types.b.persistence": 1})
    log = with_holes(simulated(scenario, "bayes", runs=40).log(), 1, [], lost=0.4)
    quick = inducement.fit(scenario, log)
    assert quick.log_likelihood == pytest.approx(dense_log_likelihood(quick.scenario.game, log))
    monkeypatch.setattr(myopic_fit, "pooled", lambda panel: panel)
    slow = inducement.fit(scenario, log)
    for ours, theirs in zip(quick.estimates.values(), slow.estimates.values(), strict=True):
        assert ours[:2] == pytest.approx(theirs[:2], rel=1e-3)


@settings(max_examples=8)
@given(seeds)
def test_units_and_starting_values_do_not_matter(seed):
    rng, log = np.random.default_rng(seed), piece_rate_log(5)
    unit, (k, sd, noise) = 10.0 ** rng.integers(-6, 8), 10.0 ** rng.uniform(-3, 4, 3)
    start = piece_rate(k=k, **{"types.theta.sd": sd, "signals.done.noise_sd": noise})
    plain = inducement.fit(piece_rate(), log, estimate="k")
    scaled = inducement.fit(start, log.assign(done=unit * log["done"]), estimate="k")
    for ours, theirs in zip(scaled.estimates.values(), plain.estimates.values(), strict=True):
        assert np.array(ours[:2]) / unit == pytest.approx(theirs[:2], rel=1e-3)


@pytest.mark.slow
def test_intervals_cover_the_truth():
    truth = np.array([30, 20, 10, 150])
    start = piece_rate(k=150, **{"types.theta.sd": 20, "signals.done.noise_sd": 10})
    fits = [inducement.fit(start, piece_rate_log(seed), estimate="k") for seed in range(30)]
    ends = np.array([[each.interval for each in fit.estimates.values()] for fit in fits])
    assert 0.89 < np.mean((ends[..., 0] < truth) & (truth < ends[..., 1])) < 1
    assert not any(fit.misfits for fit in fits)
