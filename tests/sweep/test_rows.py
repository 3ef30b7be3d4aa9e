"""A sweep's rows are the audit's, however they were computed."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import inducement
from inducement.numerics.internals.scalar_graph import NotScalarError
from inducement.numerics.internals.scalar_loops import scalar_scan
from inducement.sweeping.batch import shape_for
from inducement.sweeping.job import SweepJob

QUICK = {"rules": "bayes", "strategies": "myopic"}


def check_against_audit(scenario, vary, **options):
    table = inducement.sweep(scenario, vary, **options).table
    points = list(itertools.product(*vary.values()))
    each = len(table) // len(points)
    for i, values in enumerate(points):
        point, rows = dict(zip(vary, values, strict=True)), table[i * each : (i + 1) * each]
        assert rows[list(vary)].astype(str).nunique().max() == 1
        try:
            audit = inducement.audit(scenario.set(point), **options)
        except inducement.InducementError as error:
            assert set(rows.status) == {"failed"} and rows.principal_cost.isna().all()
            assert {f"{scenario.name}: {reason}" for reason in rows.reason} == {str(error)}
            continue
        expected = audit.table.assign(known_type_cost=audit.known_type_cost)
        found = rows[expected.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9, atol=1e-9)
        assert rows.drop(columns=[*vary, *expected.columns]).isna().all(axis=None)
    return table


@pytest.mark.slow
def test_a_batch_has_every_column_and_status_of_the_audit(always_batch):
    scenario = inducement.from_formulas(
        horizon=6,
        history=2,
        parameters={"share": 0.5, "patience": 0.9},
        types={"need": {"mean": 2, "sd": 1, "drift_sd": 0.2, "persistence": 0.9, "trend": 0.1}},
        signals={"spend": {"value": "need - saving", "noise_sd": 0.5}},
        principal={
            "actions": ["bonus"],
            "cost": "spend + bonus",
            "discount": 0.95,
            "contract": {"bonus": "share*(need - spend)"},
            "rules": {"slow": {"kind": "smoothing", "rate": 0.8, "of": {"need": "spend"}}},
        },
        agent={
            "actions": ["saving"],
            "cost": "saving^2/2 - bonus - 0.2*bonus^2",
            "outside_cost": -0.2,
            "strategies": {
                "myopic": {"kind": "myopic"},
                "planner": {"kind": "forward-looking", "discount": "patience"},
            },
        },
        outcomes={"paid": "bonus"},
        plausible={"saving": {"min": 0.1}, "paid": {"min": -1.5}},
    )
    vary = {"share": [0.05, 0.3, 0.7, 1.0, 1.2, 1.5, 2], "patience": [0.3, 1, 1.5]}
    table = check_against_audit(scenario, vary)
    assert set(table.status) == {"ok", "unbounded", "failed"}
    assert table.implausible.nunique() > 2 and table.quit_share.nunique() > 5
    assert len(always_batch) == (table.status == "failed").sum() / 2 == 9


@pytest.mark.slow
def test_a_batch_finds_the_slope_and_exploration_on_any_number_of_threads(always_batch):
    scenario, vary = inducement.load(horizon=40), {"beta": np.linspace(0.2, 3, 20)}
    line_up = {"rules": ["fixed", "etc", "bayes"], "strategies": ["mimic"]}
    scenario = scenario.set({"agent.strategies.mimic": {"kind": "mimic"}})
    table = check_against_audit(scenario, vary, **line_up)
    for threads in (1, 3):
        assert inducement.sweep(scenario, vary, threads=threads, **line_up).table.equals(table)
    assert not always_batch


def test_counts_and_kinds_split_the_grid_but_keep_its_order():
    vary = {"beta": [2.0, 0.5], "principal.slope": ["ideal", 0.1], "horizon": [30, 0, 10]}
    table = check_against_audit(inducement.load(), vary, rules="etc", strategies="patient")
    expected = [(b, str(slope), horizon) for b, slope, horizon in itertools.product(*vary.values())]
    assert list(table[list(vary)].itertuples(index=False, name=None)) == expected


def test_simulated_rows_for_one_type_are_the_audits():
    options = {"method": "simulate", "runs": 50, "seed": 3, "given_type": {"theta": 2}, **QUICK}
    vary = {"types.theta.sd": [-1, 1, 2]}
    table = check_against_audit(inducement.load(horizon=10), vary, **options)
    assert (table.principal_cost_stderr[1:] > 0).all()


@pytest.mark.parametrize("method", ["simulate", "search"])
def test_sampled_rows_are_never_replaced_by_an_exact_batch(method):
    job = SweepJob(inducement.load(horizon=10), "bayes", "patient", None, method, 2, 0)
    assert shape_for(job, {}, ["beta"], 10_000) is None


def test_a_users_rule_that_cannot_be_batched_fails_only_where_it_raises(always_batch):
    class Fussy(inducement.Rule):
        def build(self, game):
            1 / (float(game.prior.mean[0]) - 3)
            return inducement.rules.Bayes().build(game)

    vary, scenario = {"types.theta.mean": range(16)}, inducement.load(horizon=10)
    table = inducement.sweep(scenario, vary, rules=[Fussy(), "bayes"], strategies="myopic").table
    assert set(table["types.theta.mean"][table.status == "failed"]) == {3}
    assert "ZeroDivisionError" in table.reason[6]
    np.testing.assert_array_equal(table.principal_cost[::2], table.principal_cost[1::2])


def test_names_that_are_already_columns_are_kept_apart():
    scenario = inducement.load("prototype", {"outcomes.beta": "v", "outcomes.reason": "u"})
    table = inducement.sweep(scenario.set(horizon=10), {"beta": [1, 2]}, **QUICK).table
    assert table["parameters.beta"].tolist() == [1, 2]
    assert table.beta[0] == pytest.approx(0.4) and table.reason[0] == pytest.approx(0.2)
    assert table.reason_.isna().all()


def test_a_loop_written_entry_by_entry_equals_the_loop():
    def run(scan, matrix):
        def step(state, row):
            vector, count = state
            moved = (jnp.pad(matrix, (1, 0)).T * vector).sum(axis=1) + np.eye(3)[0] * vector[0]
            moved += jnp.concatenate([np.zeros(1), jnp.where(row > 0, row, -(row**2))])
            return (moved, count + (moved > 0).all()), jnp.stack(jnp.unstack(moved)[::-1])

        return scan(step, (np.array([1.0, 0, 0]), np.int64(0)), jnp.asarray(rows), reverse=True)

    def entrywise(most):
        return lambda *given, reverse: scalar_scan(*given, most, reverse=reverse)

    rng = np.random.default_rng(0)
    matrices, rows = rng.normal(size=(5, 2, 2)), rng.normal(size=(7, 2))
    with inducement.float64():
        ours, theirs = (
            jax.jit(jax.vmap(lambda matrix, scan=scan: run(scan, matrix)))(matrices)
            for scan in (entrywise(100), jax.lax.scan)
        )
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-12), ours, theirs)
        with pytest.raises(NotScalarError):
            jax.eval_shape(lambda matrix: run(entrywise(5), matrix), matrices[0])
