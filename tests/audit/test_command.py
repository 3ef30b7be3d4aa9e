"""`inducement audit` and `inducement new`, as users run them."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import inducement
from inducement.files.builtin import example_text


def prose(ran):
    return " ".join(ran.out.split())


@pytest.mark.slow
@pytest.mark.parametrize("example", inducement.example_names())
def test_each_example_can_be_copied_and_fits_80_columns(example, cli):
    assert cli("new", example, "mine.toml").status == 0
    scenario = inducement.load(example)
    quick = ["--rule", next(iter(scenario.rules)), "--tolerance", 0.1, "--runs", 1000]
    ran = cli("audit", "mine.toml", *(quick if scenario.game.why_not_quadratic else []))
    assert ran.status == 0 and max(map(len, ran.out.splitlines())) <= 80
    assert "not used" not in ran.out and "Looking ahead" in ran.out


def test_new_keeps_an_existing_file(cli):
    Path("mine.toml").write_text("mine")
    assert cli("new", "prototype", "mine.toml").status == 2
    assert Path("mine.toml").read_text() == "mine"


def test_the_sentences_name_the_best_rule_and_the_cost_of_gaming(cli):
    text = prose(cli("audit"))
    assert "etc explores for 64 rounds" in text
    assert "bayes is the best rule against myopic (1.2663 a round)" in text
    assert "most under etc, where patient gains 0.456 a round and the principal's cost" in text
    assert "cost goes from 1.306 to 3.132" in text


def test_a_file_saved_on_windows_reads_the_same(cli):
    text = example_text("prototype").replace("\n", "\r\n").replace('"bayes"', '"Bayes"')
    Path("saved.toml").write_bytes(text.encode("utf-8-sig"))
    assert (
        cli("audit", "saved.toml", "--json").json["results"]
        == cli("audit", "--json").json["results"]
    )


def test_out_writes_tables_figures_and_a_report(cli):
    found = cli("audit", "career-concerns", "--out", "results", "--json").json
    written = {path.name for path in Path("results").iterdir()}
    assert written >= {"summary.csv", "curves.csv", "regret.png", "action.pdf", "report.html"}
    summary, curves = pd.read_csv("results/summary.csv"), pd.read_csv("results/curves.csv")
    assert summary.regret.tolist() == pytest.approx([r["regret"] for r in found["results"]])
    assert {"wage_mean", "effort_sd", "output_mean", "talent_estimate_sd"} <= set(curves)
    means = curves.groupby("strategy", sort=False).principal_cost.mean()
    assert means.tolist() == pytest.approx(summary.principal_cost.tolist())


def test_the_ending_is_measured_against_a_longer_game():
    chosen = {"rules": "slow", "strategies": "patient"}
    audit = inducement.audit("shared-savings", **chosen)
    longer = inducement.audit(inducement.load("shared-savings", horizon=112), **chosen).curves
    unending = audit.to_dict()["continuing"]["results"][0]["principal_cost"]
    assert unending == pytest.approx(longer.principal_cost[:12].mean())
    assert "ending flatters slow" in str(audit)


@pytest.mark.slow
def test_a_recommendation_says_who_would_quit(cli):
    text = prose(cli("audit", "shared-savings", "--set", "agent.outside_cost=0"))
    assert "bayes is the best rule against" in text and "slow would cost less" in text
    assert "would rather quit" in text and "quit %" in text


def test_leaving_a_plausible_range_names_the_variable_and_the_round(cli):
    arguments = [
        "audit",
        "shared-savings",
        "--rule",
        "three_years",
        "--set",
        "plausible.saving.min=0",
    ]
    myopic, patient = cli(*arguments, "--json").json["results"]
    assert myopic["implausible"] == []
    assert patient["implausible"] == [
        {"variable": "saving", "first_round": 3, "round": 3, "probability": 1}
    ]
    text = prose(cli(*arguments))
    assert "likely to leave a plausible range" in text and "patient saving 3 3 100" in text


def test_correlations_reach_the_game_and_a_given_type():
    pairs = [["b", "a", 0.5], ["y1", "y2", -0.2]]
    game = inducement.load("two-tasks", correlations=pairs).game
    assert game.prior.covariance.tolist() == [[1, 1], [1, 4]]
    assert game.noise_covariance.tolist() == [[1, -0.1], [-0.1, 0.25]]
    mean, covariance = game.given_type({"a": 3}).types.population
    assert mean == pytest.approx([3, 1.5]) and covariance.ravel() == pytest.approx([0, 0, 0, 3])


@pytest.mark.slow
def test_a_damaged_cache_of_programs_does_no_harm(tmp_path):
    def run():
        command = [sys.executable, "-m", "inducement", "audit", "--rule", "fixed", "--json"]
        environment = os.environ | {"INDUCEMENT_CACHE": str(tmp_path / "cache")}
        ran = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
        assert (ran.returncode, ran.stderr) == (0, "")
        return ran.stdout

    first, entries = run(), list((tmp_path / "cache").iterdir())
    assert entries and (tmp_path / "cache").stat().st_mode & 0o077 == 0
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:100])
    assert run() == first
