"""The speed-ups that lean on XLA's and JAX's insides change no result, and can be left out."""

import jax
import numpy as np
import pytest

import inducement
from inducement.numerics import programs
from inducement.numerics.internals import scalar_loops, switch
from inducement.sweeping import batch

SCENARIO = inducement.load("sales-quota", horizon=6)
CHOSEN = {"rules": "slow", "strategies": "patient"}
COLUMNS = ["principal_cost", "agent_cost", "agent_gain", "profit", "quit_share"]


def figures():
    exact = inducement.audit(SCENARIO, **CHOSEN)
    sampled = inducement.audit(SCENARIO.set(plausible={}), **CHOSEN, method="simulate", runs=64)
    swept = inducement.sweep(SCENARIO, {"commission": "0.1:0.3:16"}, **CHOSEN, progress=False)
    return np.vstack([result.table[COLUMNS] for result in (exact, sampled, swept)])


@pytest.mark.slow
def test_on_and_off_agree_and_off_uses_none_of_them(monkeypatch):
    monkeypatch.setattr(batch, "_LEAST_EFFORT", 0)
    monkeypatch.setattr(batch, "_OPERATIONS_BY_WORK", {1: 3000})
    monkeypatch.setattr(batch.SweepJob, "rows_at", None)  # No point may be audited singly.
    with_them = figures()
    monkeypatch.setenv("INDUCEMENT_INTERNALS", "off")
    monkeypatch.setattr(programs, "one_kernel", None)
    monkeypatch.setattr(scalar_loops, "scalar_scan", None)
    assert figures() == pytest.approx(with_them, rel=1e-9)


def test_they_are_off_on_a_release_that_was_not_tested(monkeypatch):
    monkeypatch.delenv("INDUCEMENT_INTERNALS", raising=False)
    monkeypatch.setattr(jax, "__version__", "0.99.0")
    assert not switch.internals_are_on()
    monkeypatch.setenv("INDUCEMENT_INTERNALS", "on")
    assert switch.internals_are_on()
