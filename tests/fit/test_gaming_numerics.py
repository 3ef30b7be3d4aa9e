"""The filter and the search behind the test for gaming."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import lsq_linear

from inducement.fitting.kalman.batch_filter import BatchFilter, ModelBatch
from inducement.fitting.kalman.panel import Contexts, panel_of, reduced
from inducement.fitting.kalman.tested_rows import before_hidden_records
from inducement.fitting.kalman.tested_rows import tested_panel as rows_tested
from inducement.fitting.kalman.tolerant_fit import _DAMPINGS, _damped_steps

ROUNDS, SIGNALS, STATES = np.array([0, 1, 3, 4]), 2, 3
CONTEXT = Contexts.of_slopes(np.zeros((1, 1, SIGNALS)))


def random_models(rng, count=2):
    noise = rng.normal(size=(count, len(ROUNDS), SIGNALS, 4))
    first = rng.normal(size=(count, STATES, 4))
    return ModelBatch(
        rng.normal(size=(count, len(ROUNDS), SIGNALS, 1)),
        rng.normal(size=(count, len(ROUNDS), SIGNALS, STATES)),
        noise @ noise.mT,
        first @ first.mT,
        rng.normal(size=(count, STATES, 1)),
        np.tile([1.0, 0.7, 1.1], (count, 1)),
        rng.random((count, STATES)),
    )


def panel_from(values, kept):
    """`values[agent, round]` is the signals, 1 and the offset."""
    agents, periods = np.nonzero(kept)
    return panel_of(agents, ROUNDS[periods], values[kept], CONTEXT)


def dense_log_likelihood(model, values, kept):
    """Each agent's signals as one linear form in the first state and every round's drift."""
    response, loading, noise, first, first_mean, persistence, drift = model
    steps = np.arange(ROUNDS[-1] + 1)
    forms = np.concatenate(
        [
            np.hstack([each * persistence ** (t - s) * (s <= t) for s in steps])
            for t, each in zip(ROUNDS, loading, strict=True)
        ]
    )
    shocks = block_diag(first, *[np.diag(drift)] * ROUNDS[-1])
    covariance, total = forms @ shocks @ forms.T + block_diag(*noise), 0.0
    for own, present in zip(values, kept, strict=True):
        errors = (own[:, :SIGNALS] - response[..., 0] * own[:, -1:]).ravel()
        errors -= forms[:, :STATES] @ first_mean[:, 0] * own[0, -1] * present[0]
        seen = np.repeat(present, SIGNALS) & ~np.isnan(errors)
        among = covariance[np.ix_(seen, seen)]
        total -= np.linalg.slogdet(among)[1] + errors[seen] @ np.linalg.solve(among, errors[seen])
    return total / 2


def test_the_filter_gives_the_dense_density_with_gaps_and_blanks():
    rng = np.random.default_rng(0)
    values, kept = rng.normal(size=(12, len(ROUNDS), 4)), rng.random((12, len(ROUNDS))) < 0.8
    values[..., 0][rng.random(kept.shape) < 0.2] = np.nan
    # Each agent has a mirror image, so that the rounds' own effects are zero.
    values, kept = np.r_[values, -values], np.r_[kept, kept]
    values[..., SIGNALS] = 1
    models, found = random_models(rng), 0
    for each in BatchFilter(panel_from(values, kept)).surprises(models):
        found -= (each.log_sds + each.errors**2 / 2).sum(axis=1)
    expected = [dense_log_likelihood(each, values, kept) for each in zip(*models[:-1], strict=True)]
    assert found == pytest.approx(expected, rel=1e-9)


def test_neither_a_common_shift_nor_reducing_the_panel_changes_the_likelihood():
    rng = np.random.default_rng(1)
    values, kept = rng.normal(size=(80, len(ROUNDS), 4)), np.ones((80, len(ROUNDS)), bool)
    values[..., SIGNALS], kept[:10, 2:] = 1, False
    models, panel = random_models(rng), panel_from(values, kept)
    values[..., :SIGNALS] += 5 * rng.normal(size=(len(ROUNDS), SIGNALS))
    small = reduced(panel_from(values, kept))
    whole, other = (
        sum(each.log_likelihoods.sum(axis=1) for each in BatchFilter(x).surprises(models))
        for x in (panel, small)
    )
    assert len(small) < len(panel) and other == pytest.approx(whole, rel=1e-9)


def test_a_bounded_step_is_scipys():
    rng = np.random.default_rng(2)
    root, gradient = rng.normal(size=(12, 8)), 5 * rng.normal(size=8)
    lower, upper = -rng.random(8) * (np.arange(8) > 1), rng.random(8)
    information = root.T @ root
    steps = _damped_steps(gradient, information, lower, upper)
    for step, damping in zip(steps, _DAMPINGS, strict=True):
        factor = np.linalg.cholesky(information + damping * np.diag(information.diagonal()))
        best = lsq_linear(factor.T, np.linalg.solve(factor, gradient), (lower, upper), "bvls")
        assert step == pytest.approx(best.x, abs=1e-6)


def test_an_agent_is_read_until_a_contract_departs_from_the_rule_after_a_gap():
    agents, rounds = np.repeat([0, 1, 2, 3], 3), np.array([0, 1, 2, 0, 2, 3, 0, 2, 3, 1, 2, 3])
    departs = np.array([0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0], bool)
    panel = panel_of(agents, rounds, np.ones((12, 4)), CONTEXT)
    assert before_hidden_records(panel, departs).tolist() == [1, 1, 1, 1, 1, 0, 1, 0, 0, 0, 0, 0]


def test_only_a_large_log_whose_agents_have_gaps_of_their_own_is_sampled():
    agents, rounds = np.indices((4000, 30)).reshape(2, -1)
    for kept, most in (
        (rounds >= 0, 120_000),
        (np.random.default_rng(3).random(120_000) < 0.7, 50_000),
    ):
        panel = panel_of(agents[kept], rounds[kept], np.ones((kept.sum(), 4)), CONTEXT)
        assert len(rows_tested(panel, np.zeros(len(panel), bool))) == pytest.approx(most, rel=0.02)
