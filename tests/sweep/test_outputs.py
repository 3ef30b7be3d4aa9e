"""What the command and the result show."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import inducement
from inducement.files.sweeps import Span
from inducement.report.sweep import progress
from inducement.sweeping import table
from inducement.sweeping.grid import grid_of

QUICK = ["--set", "horizon=10", "--rule", "bayes", "--strategy", "myopic"]


def test_the_command_writes_one_table_in_three_forms(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "ROWS_AT_ONCE", 2)
    ran = cli("sweep", "--vary", "types.theta.sd=-1,1,2", *QUICK, "--out", "o", "--csv", "--json")
    out = tmp_path / "o"
    written = pd.read_parquet(out / "results.parquet")
    for other in (pd.read_csv(out / "results.csv"), pd.DataFrame(ran.json["results"])):
        pd.testing.assert_frame_equal(other, written, check_dtype=False)
    assert (ran.json["points"], ran.json["failed_points"]) == (3, 1)
    assert (out / "principal_cost.png").exists()
    assert "must be at least 0" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--vary beta="),
        (["--vary", "beta"], "NAME=VALUES"),
        (["--vary", "beta=1", "--vary", "beta=2"], "already given"),
        (["--vary", "horizon=1,2"], "already given"),
        (["--vary", "beta=1", "--csv"], "--out"),
        (["--vary", "beta=1", "--method", "exakt"], "Did you mean 'exact'"),
        (["--vary", "beta=1", "--rule", "ect"], "Did you mean 'etc'"),
        (["--vary", "types.theta.sd=-1,-2"], "every point failed. At the first, types.theta.sd"),
    ],
)
def test_bad_input_gives_one_message(cli, arguments, words):
    ran = cli("sweep", *QUICK, *arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1) and words in ran.err


def test_a_mistyped_name_is_found_before_jax_is_imported():
    command = ["-X", "importtime", "-m", "inducement", "sweep", "--vary", "bta=1,2"]
    ended = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert "Did you mean 'beta'" in ended.stderr and " jax" not in ended.stderr


@pytest.fixture(scope="module")
def cube():
    vary = {"history": [0, 1], "beta": [3, 0.4, 1, 2, 1.5, 2.5], "horizon": "2:32:5:log"}
    return inducement.sweep("prototype", vary, rules=["fixed", "bayes"], strategies="patient")


def test_the_summary_is_the_tables(cube):
    rows, summary = cube.table, pd.DataFrame(cube.to_dict()["summary"]).set_index("rule")
    least = rows.groupby(["history", "beta", "horizon"]).principal_cost.transform("min")
    by_rule = rows.assign(cheapest=rows.principal_cost == least).groupby("rule")
    assert summary.cheapest_points.to_dict() == by_rule.cheapest.sum().to_dict()
    assert summary.principal_cost_min.to_dict() == by_rule.principal_cost.min().to_dict()
    assert summary.agent_gain_max.to_dict() == by_rule.agent_gain.max().to_dict()


def test_plots_show_the_tables_numbers(cube):
    rows = cube.table.query("rule == 'bayes' and history == 1").sort_values(["horizon", "beta"])
    lines = cube.plot(Figure().subplots(), measure="regret")
    expected = rows.query("horizon == 8")[["beta", "regret"]]
    np.testing.assert_array_equal(lines.lines[1].get_xydata(), expected)
    assert lines.get_title() == "Against patient, history = 1, horizon = 8"
    heat = cube.plot(Figure().subplots(), rule="bayes")
    np.testing.assert_array_equal(heat.collections[0].get_array().ravel(), rows.principal_cost)
    assert (heat.get_xscale(), heat.get_yscale()) == ("linear", "log")
    for figure in cube.figures():
        figure.draw(Figure())
    assert "cheapest_rule" in [figure.name for figure in cube.figures()]


def test_unbounded_points_are_never_shown_as_numbers():
    posted = {
        "principal.slope": 0,
        "principal.cost": "(0.5 - u)*y + 0.8",
        "agent.cost": "(v - theta)^2/2 + u*v + 0*beta",
        "horizon": 30,
    }
    vary = {"signals.y.noise_sd": [0.01, 0.02, 9, 10], "types.theta.mean": np.linspace(0.6, 3, 9)}
    rule = {"once": inducement.rules.ExploreThenCommit(explore=1)}
    scenario = inducement.load("prototype", posted)
    found = inducement.sweep(scenario, vary, rules=rule, strategies="patient")
    unbounded = (found.table.status == "unbounded").sum()
    assert 0 < unbounded < 36
    assert found.report().tables[0].columns["Unbounded points"] == [unbounded]
    heat = found.plot(Figure().subplots(), rule="once")
    ticks = heat.collections[0].colorbar.get_ticks()
    assert heat.patch.get_hatch() and ticks.min() < 0 < ticks.max()


def test_the_time_left_allows_for_longer_horizons_to_come(monkeypatch, capsys):
    grid = grid_of(inducement.load(), {"horizon": [3000, 27000], "beta": "1:2:4"})
    times = iter([0, 30, 40])
    monkeypatch.setattr(progress, "monotonic", lambda: next(times))
    with progress.Progress(grid, [Span(0, 8)], shown=True) as shown:
        shown.advance(Span(0, 2))
        shown.advance(Span(2, 4))
    assert capsys.readouterr().err.endswith("4 of 8 points, 0:01:40 left\n")
