"""Five scenarios, against an independent solver's figures in reference/expected.json."""

import json
from pathlib import Path

import pytest

import inducement

FOLDER = Path(__file__).with_name("reference")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def close(expected):
    if isinstance(expected, dict):
        return {key: close(value) for key, value in expected.items()}
    return pytest.approx(expected, rel=1e-6, abs=1e-8) if isinstance(expected, float) else expected


@pytest.mark.parametrize("built_in", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_every_figure(name, built_in, cli):
    found = cli("audit", name.removesuffix(".toml") if built_in else FOLDER / name, "--json").json
    expected = EXPECTED[name]
    assert found["known_type_cost"] == close(expected["known_type_cost"])
    assert found["first_best"] == close(expected["first_best"])
    assert found["slope"] == close(expected["slope"])
    for ours, theirs in zip(found["results"], expected["results"], strict=True):
        assert ours == close(theirs | {"method": "exact", "status": "ok"})


def test_saving_collapses_in_the_year_that_weighs_most():
    curves = inducement.audit("shared-savings", rules="three_years", strategies="patient").curves
    assert curves.saving_mean.round().tolist() == [227, 68, -188] * 3 + [300] * 3
