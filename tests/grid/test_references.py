"""The grid solver at its default settings, against audits from an independent solver."""

import json
from pathlib import Path

import numpy as np
import pytest

import inducement

HERE = Path(__file__).parent


def columns(name):
    """Each figure's reference values, ours, and our errors."""
    audit = inducement.audit(HERE / f"{name}.toml", method="grid")
    wanted = json.loads((HERE / f"{name}.json").read_text())
    assert [(x.rule, x.strategy) for x in audit.rows] == [
        (x["rule"], x["strategy"]) for x in wanted
    ]
    assert all(row.method == "grid" and row.meets_tolerance for row in audit.rows)
    for figure in list(wanted[0])[2:]:
        values = [
            (row.values | row.presence, row.errors | row.presence_errors) for row in audit.rows
        ]
        found = [(value[figure], error[figure]) for value, error in values]
        yield figure, np.array([row[figure] for row in wanted]), *np.transpose(found)


@pytest.mark.parametrize("name", ["one-sided-quota", "event-baseline", "sandbagging", "quitting"])
def test_schemes_with_thresholds(name):
    for figure, wanted, found, errors in columns(name):
        share = 0.02 if figure in ("principal_cost", "agent_gain", "held_back") else 0.01
        scale = np.ptp(wanted) if figure == "principal_cost" else abs(wanted).max()
        assert found == pytest.approx(wanted, abs=share * scale), figure
        assert (errors <= 0.03 * scale).all(), figure


@pytest.mark.slow
@pytest.mark.parametrize("name", ["linear-events", "linear-risk"])
def test_quadratic_games(name):
    for figure, wanted, found, _ in columns(name):
        assert found == pytest.approx(wanted, abs=2e-4 * abs(wanted).max()), figure
