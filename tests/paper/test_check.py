"""The verdicts of `paper`, and the proved closed forms against the general solver."""

import csv

import numpy as np
import pytest
from pytest import approx

import inducement
from inducement.paper.claims import Claim, Comparison
from inducement.paper.data import check_claim
from inducement.paper.evidence import Evidence
from inducement.paper.printed import Paper
from inducement.paper.setting import game_for
from inducement.paper.solver import OneRound
from inducement.report.style import render_figure

USUAL = {
    "Remark under 5": "needs a qualification",
    "Equation 9": "typographical slip",
    "Conjecture 1": "does not hold",
    "Equation 12": "needs a correction",
}


def exceptions(check):
    return {name: verdict for name, verdict in check.verdicts.items() if verdict != "holds"}


def usual_but(*names):
    return {name: verdict for name, verdict in USUAL.items() if name not in names}


@pytest.mark.slow
def test_the_default_check_and_its_figures(cli, tmp_path):
    found = cli("paper", "--json", "--out", "out").json
    rows = {claim["claim"]: claim for claim in found["claims"]}
    assert len(rows) == 16
    assert {f"Equation {number}" for number in range(2, 13)} <= rows.keys()
    assert {n: row["verdict"] for n, row in rows.items() if row["verdict"] != "holds"} == USUAL
    assert rows["Equation 10"]["ours"] == approx(49.22, abs=5e-3)
    assert rows["Conjecture 2"]["ours"] == approx(9.89, abs=5e-3)
    tuned = rows["Remark under 5"]["comparisons"][1]
    assert tuned["ours"] == approx(0.9507, abs=5e-5)
    assert found["exponents"] == approx({"etc": 0.5, "bayes": 0.1, "etc_patient": 1}, abs=0.04)
    check_figures_and_their_data(tmp_path / "out")


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"beta": 0.3}, USUAL),
        ({"beta": 0.001}, USUAL),
        ({"beta": 1000, "types.theta.mean": 1e4, "signals.y.noise_sd": 1e-5}, USUAL),
        ({"beta": 0.732}, USUAL),
        ({"beta": "sqrt(3)-1"}, usual_but("Equation 12")),
        ({"signals.y.noise_sd": 1000, "types.theta.mean": -1e4}, USUAL),
        ({"principal.cost": "(theta - u - v)^2 + 2*u^2 + v^2"}, usual_but("Remark under 5")),
    ],
)
def test_verdicts_follow_the_setting(overrides, expected):
    assert exceptions(inducement.check_paper(**overrides)) == expected


def test_growth_is_measured_however_small_the_rent():
    exponents = inducement.check_paper(beta=0.732).to_dict()["exponents"]
    assert (exponents["etc"], exponents["bayes"]) == approx((0.5, 0.1), abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_closed_forms_match_the_solver_at_random_settings(seed):
    rng = np.random.default_rng(seed)
    beta, sd, noise_sd = np.exp(rng.uniform(-1.5, 1.5, 3)).tolist()
    paper = Paper(beta, float(rng.normal(0, 3)), sd, noise_sd, int(rng.integers(2, 3000)))
    game = game_for(paper)
    check = inducement.check_paper(game)
    assert exceptions(check) == USUAL
    for each in (each for claim in check.claims for each in claim.comparisons):
        if each.relation == "=":
            expected = each.paper if each.corrected is None else each.corrected
            assert each.ours == approx(expected, rel=1e-9, abs=1e-12), each.quantity
    bayes = paper.phi * paper.posterior_variance(np.arange(paper.horizon)).sum()
    assert check.table.set_index("claim").ours["Conjecture 2"] == approx(bayes)

    rounds, theta = OneRound(game.quadratic), np.array([1, rng.normal()])
    plays = rounds.mean_feedback, rounds.agents_choice
    mimicking, best = (theta @ -rounds.excess(p, 1) @ theta for p in plays)
    assert mimicking == approx(paper.corrected_mimic_gain(theta[1]))
    assert best == approx(4 * theta[1] ** 2 * (beta**2 + 1) / (3 * beta + 2) ** 2)


def test_long_games_approach_the_limit_that_section_5_is_judged_by():
    evidence = Evidence(Paper(1.5))
    limit, growth = check_claim("Section 5", evidence).headline.ours, evidence.growth
    # The gap closes like 1/√T, so a fit in that variable finds the limit.
    fit = np.polyfit(growth.horizons**-0.5, growth.gamed / growth.horizons, 2)
    assert fit[-1] == approx(limit, rel=1e-3)


@pytest.mark.parametrize("setting", ["types.theta.sd", "signals.y.noise_sd"])
def test_learning_is_not_judged_where_equation_7_is_undefined(setting):
    verdicts = inducement.check_paper(**{setting: 0}).verdicts
    assert verdicts["Equation 7"] == verdicts["Theorem 1"] == "does not apply"
    assert verdicts["Equation 5"] == verdicts["Equation 8"] == "holds"


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("beta=0", "beta is above 0"),
        ("beta=1e9", "rounding error"),
        ("types.theta.mean=1e9", "rounding error"),
        ("types.theta.drift_sd=0.1", "the type never moves"),
        ("principal.slope=tuned", "ideal slope"),
        ("agent.cost=(theta - u - v)^2 + 2*v^2", "the agent's cost"),
        ("principal.cost=(theta - u - v)^2 + u^2 + beta*v^2", "the principal's cost"),
        ("signals.y.value=2*v", "the signal is v plus noise"),
        ("history=2", "no history"),
        ("principal.discount=0.9", "does not discount"),
    ],
)
def test_other_games_are_refused(cli, override, reason):
    ran = cli("paper", "--set", override)
    assert (ran.status, ran.out) == (2, "")
    assert reason in ran.err


def test_a_scenario_can_be_named(cli):
    ran = cli("paper", "two-tasks")
    assert ran.status == 2 and "`inducement solve`" in ran.err


def test_a_wrong_formula_changes_the_verdict(monkeypatch):
    monkeypatch.setattr(Paper, "noise_cost", 0.333)
    evidence = Evidence(Paper(1.5, horizon=1000))
    for name in ("Equation 5", "Equation 8", "Equation 9"):
        assert check_claim(name, evidence).verdict == "does not hold"


def test_a_number_that_is_not_finite_never_agrees():
    for relation in "=≤≥":
        assert Claim("", [Comparison("", 1.0, np.nan, relation)]).verdict == "does not hold"


def test_the_gain_is_drawn_even_if_the_game_is_too_short_to_allow_any():
    check = inducement.check_paper(beta="sqrt(3)-1", horizon=1)
    assert exceptions(check) == usual_but("Equation 9", "Equation 12")
    assert not check.experiments.gain["best_response"].any()
    assert render_figure(check.figures()[-1], ["png"])["png"].startswith(b"\x89PNG")


def check_figures_and_their_data(folder):
    def read(stem):
        with (folder / f"{stem}.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def numbers(rows, *names):
        return [np.array([float(row[name]) for row in rows]) for name in names]

    for stem in ("rent", "exploration", "growth", "estimate", "gain"):
        assert (folder / f"{stem}.png").read_bytes().startswith(b"\x89PNG")
        assert (folder / f"{stem}.pdf").read_bytes().startswith(b"%PDF")
    for stem in ("rent", "exploration"):
        paper, ours = numbers(read(stem), "paper", "ours")
        assert ours == approx(paper)
    low, mean, high = numbers(read("estimate"), "q05", "mean", "q95")
    assert ((low - 1e-12 <= mean) & (mean <= high + 1e-12)).all()
    beta, theta, mimic, best = numbers(read("gain"), "beta", "theta", "mimicking", "best_response")
    assert mimic == approx(Paper(beta).corrected_mimic_gain(theta), abs=1e-12)
    assert best.min() >= -1e-12
    audit = inducement.audit(rules="etc", strategies="patient", given_type={"theta": 2})
    at_two = np.isclose(beta, 1.5) & np.isclose(theta, 2)
    assert best[at_two] == approx([audit.rows[0].values["agent_gain"]])
