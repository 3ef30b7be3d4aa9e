"""Records that must not set anyone's pay, and ordinary ones that must."""

import json
import pickle
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from panels import piece_rate, piece_rate_log, simulated

import inducement
from inducement import Announcer, InputError, next_contracts, rules

CLINICS_TEXT = """\
horizon = 12

[types]
need = { mean = 10000, sd = 1000.5, drift_sd = 100 }

[signals]
spend = { value = "need - saving", noise_sd = 100 }

[principal]
actions = ["bonus"]
cost = "spend + bonus"

[principal.contract]
bonus = "0.5 * (need - spend)"

[principal.rules]
bayes = { kind = "bayes" }

[agent]
actions = ["saving"]
cost = "saving^2 / 1200 - bonus"
"""
CLINICS = inducement.from_formulas(**tomllib.loads(CLINICS_TEXT))
SAVINGS = inducement.load("shared-savings")
PROTOTYPE = inducement.load("prototype", horizon=12)
SPENDS = [9120.5, 9480.25, 9650.75, 12400.5, 12510.25, 13390.5, 8310.5, 8720.75, 8850.25]


def clinics(slips=()):
    """Three clinics over three months, with some values replaced by position."""
    log = pd.DataFrame(
        {
            "agent": np.repeat(["Ash", "Birch", "Cedar"], 3),
            "round": ["2024-01", "2024-02", "2024-03"] * 3,
            "spend": SPENDS,
        }
    )
    for row, value in dict(slips).items():
        log.loc[row, "spend"] = value
    return log


def panel(spends):
    agent, round_ = np.indices(np.shape(spends)).reshape(2, -1)
    return pd.DataFrame({"agent": agent, "round": round_ + 2014, "spend": np.ravel(spends)})


def held_rows(result):
    return [hold.row for hold in result.held_back]


@pytest.mark.parametrize("slip", [965075.0, -999.0, 0.0, 965.075, 96507.5, -9650.75, 1e100])
def test_a_slip_in_any_row_holds_back_its_agent_alone(slip):
    clean = next_contracts(CLINICS, clinics())
    assert not clean.held_back and round(clean.contracts["Ash"].estimate["need"]) == 9842
    for row, agent in enumerate(clinics()["agent"]):
        found = next_contracts(CLINICS, clinics({row: slip}))
        assert [(x.agent, x.row, x.value) for x in found.held_back] == [(agent, row, slip)]
        assert found.contracts == {name: x for name, x in clean.contracts.items() if name != agent}


@pytest.mark.parametrize(
    ("log", "rows"),
    [
        (clinics({1: -999, 4: -999}), [1, 4]),
        (clinics({1: -999, 2: -999, 4: 1251025}), [1, 2, 4]),
        (clinics({2: 7650.75}), []),  # Far for the model, but Birch moves by half as much.
        (clinics({2: 16950.75}), [2]),  # An ordinary level, but not for this clinic.
        (clinics({2: 965075})[:3], [2]),
        (clinics({1: 948.025})[:3], [1]),
        (clinics({0: 912050})[:2], [0]),
        (clinics({2: -999})[2::3], [0]),
    ],
)
def test_several_slips_and_logs_of_a_few_rows(log, rows):
    assert held_rows(next_contracts(CLINICS, log)) == rows


def test_a_record_is_accepted_by_agent_and_round():
    log = clinics({2: 965075, 4: -999})
    assert held_rows(next_contracts(CLINICS, log, accept="Ash@2024-03")) == [4]
    assert held_rows(next_contracts(CLINICS, log, accept=["Ash@2024-02", "Birch"])) == [2]
    numbered = log.assign(agent=np.repeat([7, 8, 9], 3))
    assert held_rows(next_contracts(CLINICS, numbered, accept=7)) == [4]
    everything = next_contracts(CLINICS, log, accept=True)
    assert round(everything.contracts["Ash"].estimate["need"]) == 606834
    for accept, message in [("Asj", "Did you mean 'Ash'"), ("Ash@2023", "no row in that round")]:
        with pytest.raises(InputError, match=message):
            next_contracts(CLINICS, log, accept=accept)


def test_accepting_a_true_change_does_not_excuse_the_next_slip():
    steady = 10000 + np.random.default_rng(0).normal(0, 100, (8, 7))
    steady[0, 2:] += 40000
    accept = [f"0@{year}" for year in range(2016, 2020)]
    steady[0, 6] = 10000
    assert held_rows(next_contracts(CLINICS, panel(steady), accept=accept)) == [6]


def test_the_held_agent_is_named_first_in_every_output(cli):
    Path("clinics.toml").write_text(CLINICS_TEXT)
    clinics({5: 1339050}).to_csv("log.csv", index=False)
    command = ("next", "clinics.toml", "log.csv")
    text = cli(*command, "--save", "next.csv", "--out", "out").out
    assert text.index("Birch") < text.index("Ash") and "row 7, round 2024-03" in text
    for saved in (pd.read_csv("next.csv"), pd.read_csv("out/contracts.csv")):
        assert saved["agent"].tolist() == ["Birch", "Ash", "Cedar"]
        assert saved.filter(regex="need_|bonus_").isna().sum(axis=1).tolist() == [4, 0, 0]
        assert "1,339,050" in saved["held_back"][0] and saved["held_back"][1:].isna().all()
    page = Path("out/report.html").read_text()
    assert page.index("No contract for Birch") < page.index("Announce bonus")
    ran = cli(*command, "--json")
    assert ran.json == json.loads(Path("out/result.json").read_text())
    assert next(iter(ran.json)) == "held_back" and "No contract for Birch" in ran.err
    assert [(x["agent"], x["row"]) for x in ran.json["held_back"]] == [("Birch", 7)]
    assert [x["agent"] for x in ran.json["contracts"]] == ["Ash", "Cedar"]
    for accept in (("--accept", "Birch@2024-03"), ("--accept-all",)):
        assert len(cli(*command, *accept, "--json").json["contracts"]) == 3


def test_every_agent_may_be_held(tmp_path):
    found = next_contracts(CLINICS, clinics({2: 965075})[:3])
    found.save(tmp_path)
    assert not found.contracts and "Announce" not in repr(found)


def test_the_command_keeps_its_log_and_the_users_files(cli):
    Path("clinics.toml").write_text(CLINICS_TEXT)
    Path("o").mkdir()
    clinics().to_csv("o/contracts.csv", index=False)
    Path("o/report.html").write_text("mine")
    before = {path: path.read_bytes() for path in Path("o").iterdir()}
    for output in (("--out", "o"), ("--save", "o/contracts.csv")):
        assert cli("next", "clinics.toml", "o/contracts.csv", *output).status == 2
    assert {path: path.read_bytes() for path in Path("o").iterdir()} == before


def test_heavy_tails_and_a_model_that_is_too_narrow_pass():
    rng = np.random.default_rng(0)
    sizes = 10000 * np.exp(0.15 * rng.standard_t(4, (1000, 1)))
    log = panel(sizes * np.exp(0.04 * rng.standard_t(3, (1000, 4))))
    for scenario in (SAVINGS, CLINICS):
        assert len(next_contracts(scenario, log, rule="bayes").contracts) >= 980
    log.loc[[5, 402, 2003], "spend"] = [-999, 0, 1e6]
    assert {5, 402, 2003} <= set(held_rows(next_contracts(SAVINGS, log, rule="bayes")))


def test_a_lost_digit_is_held_even_under_a_noisy_model():
    rng = np.random.default_rng(0)
    log = panel(rng.lognormal(9.25, 0.2, (300, 1)) * rng.lognormal(0, 0.08, (300, 4)))
    noisy = SAVINGS.set({"signals.spend.noise_sd": 900, "types.need.drift_sd": 500})
    assert not next_contracts(noisy, log, rule="slow").held_back
    for row in np.flatnonzero(log["spend"].between(9000, 12000))[:8]:
        slipped = log.assign(spend=log["spend"] / np.where(log.index == row, 10, 1))
        assert held_rows(next_contracts(noisy, slipped, rule="slow")) == [row]


@pytest.mark.parametrize("scenario", [SAVINGS, PROTOTYPE])
@pytest.mark.parametrize("discount", [0, 0.95])
def test_nobody_whom_the_model_made_is_held(scenario, discount):
    log = simulated(scenario, "bayes", discount).log()
    assert not next_contracts(scenario, log[log["round"] < 12], rule="bayes").held_back


def test_a_mistyped_action_that_moves_the_reading_is_held():
    scenario = piece_rate(**{"k": 150, "types.theta.mean": 30, "types.theta.sd": 20})
    scenario = scenario.set({"signals.done.noise_sd": 10})
    log = piece_rate_log(0).reset_index(drop=True)
    assert not next_contracts(scenario, log, rule="bayes").held_back
    log.loc[7, "wage"] *= 100
    (hold,) = next_contracts(scenario, log, rule="bayes").held_back
    assert (hold.row, hold.name) == (7, "wage")


def test_a_mistyped_cost_is_held_under_a_rule_that_learns_from_it():
    log = panel(np.random.default_rng(0).normal(size=(4, 3))).rename(columns={"spend": "y"})
    log["principal_cost"] = [1.2, 0.4, 2.5, 0.9, 3100.0, 1.1, 0.2, 4.0, 0.7, 1.9, 0.3, 1.0]
    assert held_rows(next_contracts(PROTOTYPE, log, rule=rules.CostFeedback())) == [4]


def test_plausible_ranges_on_signals_actions_outcomes_and_what_they_imply():
    log = clinics().assign(bonus=lambda log: 0.5 * (10000 - log["spend"]))
    paying = CLINICS.set({"outcomes": {"total": "spend + bonus"}})
    for ranges, rows in [
        ({"spend": {"min": 8310.5, "max": 13000}}, [5]),
        ({"bonus": {"min": 0}}, [3, 4, 5]),
        ({"total": {"min": 9400}}, [6, 7]),
        # The need is the spending plus 300, and noise may account for 400 of any excess.
        ({"need": {"max": 12500}}, [5]),
    ]:
        found = next_contracts(paying.set({"plausible": ranges}), log)
        assert held_rows(found) == rows and {x.kind for x in found.held_back} == {"range"}


@pytest.mark.parametrize("factor", [1e-3, 1 / 12, 12, 100, -1])
@pytest.mark.parametrize("scenario", [CLINICS, SAVINGS])
def test_a_log_in_other_units_is_refused(scenario, factor):
    log = clinics().assign(spend=np.multiply(SPENDS, factor))
    with pytest.raises(InputError, match="spend seems to be in other units"):
        next_contracts(scenario, log, rule="bayes")
    assert len(next_contracts(scenario, log, rule="bayes", accept=True).contracts) == 3


def test_other_units_are_found_about_zero_in_one_round_and_behind_actions():
    log = simulated(PROTOTYPE, "bayes", runs=10).log().query("round < 8")
    for factor in (100, 0.01):
        for columns in (["y"], ["y", "u"]):
            wrong = log.assign(**{name: log[name] * factor for name in columns})
            with pytest.raises(InputError, match="other units"):
                next_contracts(PROTOTYPE, wrong, rule="bayes")
    with pytest.raises(InputError, match="Most records of round 2024-02"):
        next_contracts(CLINICS, clinics({row: SPENDS[row] / 1000 for row in (1, 4, 7)}))
    idle = piece_rate_log(0).assign(done=lambda log: log["done"].mask(log["round"] == 1, 1.0))
    noisy = {"k": 150, "types.theta.mean": 30, "types.theta.sd": 20, "signals.done.noise_sd": 30}
    assert len(next_contracts(piece_rate(**noisy), idle, rule="bayes").contracts) == 60
    vague = CLINICS.set({"types.need.mean": 0, "types.need.sd": 1e7})
    assert len(next_contracts(vague, clinics()).contracts) == 3


def test_the_announcer_refuses_what_would_hold_back_a_contract():
    announcer = Announcer(CLINICS)
    with pytest.raises(InputError, match="other units"):
        announcer.observe("Ash", 9.1205)
    for row in clinics().sort_values("round", kind="stable").itertuples():
        for slip in (row.spend * 100, -999):
            with pytest.raises(InputError, match="Nothing was recorded"):
                announcer.observe(row.agent, slip)
        announcer.observe(row.agent, row.spend)
        announcer = pickle.loads(pickle.dumps(announcer))
    assert announcer.announce("Ash") == next_contracts(CLINICS, clinics()).contracts["Ash"]
    with pytest.raises(InputError, match=r"neighbouring record is 9,650.75"):
        announcer.observe("Ash", 16950)
    announcer.observe("Ash", 16950, accept=True)
    announcer.observe("Ash", 9700)  # The return from a true spike is no new slip.
    assert announcer.announce("Ash").round == 6
    with pytest.raises(InputError, match="plausible maximum of 11,000"):
        Announcer(CLINICS.set({"plausible": {"spend": {"max": 11000}}})).observe("Ash", 11001)


def test_the_announcer_holds_what_the_log_holds_and_goes_on_screening():
    log = clinics({2: 965075})
    announcer = Announcer.from_log(CLINICS, log)
    announcer.observe("Ash", 9700)
    assert list(announcer.held_back) == ["Ash"]
    with pytest.raises(InputError, match=r"held back. See row 2"):
        announcer.announce("Ash")
    with pytest.raises(InputError, match="Nothing was recorded"):
        announcer.observe("Birch", 8400)
    announcer.observe("Cedar", 10500)  # Over 8 of the model's sds, but not of the log's.
    assert Announcer.from_log(CLINICS, log, accept="Ash").announce("Ash").round == 4
