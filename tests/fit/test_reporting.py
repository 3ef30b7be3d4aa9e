"""What a fit says, saves and refuses."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from panels import PIECE_RATE, piece_rate, piece_rate_log, simulated, values_of

import inducement

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOG = piece_rate_log(0, agents=200)
PROTOTYPE = inducement.load("prototype", horizon=20)


def checks(log, **options):
    return {each.check for each in inducement.fit(piece_rate(k=150), log, **options).misfits}


def test_each_kind_of_misfit_is_named_and_its_remedy_works():
    rising, wandering = piece_rate_log(0, 200, trend=1.0), piece_rate_log(0, 200, drift=10.0)
    shocked = LOG.assign(done=LOG["done"] + 10 * LOG["round"].isin([3, 4]))
    assert checks(rising) == {"trend"} and not checks(rising, estimate="trend")
    assert "round shifts" in checks(shocked) and not checks(shocked, round_effects=True)
    assert "autocorrelation" in checks(wandering) and not checks(wandering, estimate="drift_sd")
    steep = LOG.assign(done=LOG["done"] + 60 * LOG["wage"])
    assert checks(steep) == {"response"} and not checks(steep, estimate="k")
    assert "--estimate k," in inducement.fit(piece_rate(k=150), steep).misfits[0].message
    assert "heaping at highest" in checks(LOG.assign(done=LOG["done"].clip(upper=80)))
    row = LOG["round"].argmax()
    slip = LOG.assign(done=LOG["done"] + 300 * (np.arange(len(LOG)) == row))
    (found,) = [
        x for x in inducement.fit(piece_rate(k=150), slip).misfits if x.check == "heavy tails"
    ]
    assert f"row {row} " in found.message


def test_errors_that_alternate_are_not_put_down_to_drift():
    swings = np.random.default_rng(0).normal(0, 30, 200)[pd.factorize(LOG["agent"])[0]]
    log = LOG.assign(done=LOG["done"] + swings * (-1) ** LOG["round"])
    found = {x.check: x.message for x in inducement.fit(piece_rate(k=150), log).misfits}
    assert "moved between rounds" in found["autocorrelation"]


def missing(fit):
    return {name for name, each in fit.estimates.items() if each.value is None}


def test_what_the_log_cannot_identify_is_named():
    one_wage = inducement.fit(piece_rate(), LOG.assign(wage=0.2), estimate="k")
    assert missing(one_wage) == {"k", "types.theta.mean"}
    assert "tell it from k" in one_wage.estimates["types.theta.mean"].reason
    one_round = inducement.fit(piece_rate(), LOG[LOG["round"] == 1], estimate=["k", "drift_sd"])
    assert missing(one_round) == {"types.theta.sd", "signals.done.noise_sd", "types.theta.drift_sd"}
    absorbed = inducement.fit(piece_rate(k=150), LOG, estimate="trend", round_effects=True)
    assert missing(absorbed) == {"types.theta.trend"}
    assert "round effects" in absorbed.estimates["types.theta.trend"].reason
    payers = inducement.fit(PROTOTYPE, simulated(PROTOTYPE, "bayes").log(), estimate="beta")
    assert missing(payers) == {"beta"} and payers.scenario.parameters["beta"] == 1.5


def test_the_maximum_is_reached_even_where_it_is_not_unique():
    first = LOG[LOG["round"] == 1]
    sd = (first["done"] - 150 * first["wage"]).std(ddof=0)
    fit = inducement.fit(
        piece_rate(k=150, **{"types.theta.mean": 30, "signals.done.noise_sd": 1.5 * sd}), first
    )
    assert fit.log_likelihood == pytest.approx(-len(first) * np.log(2 * np.pi * np.e * sd**2) / 2)


def test_agents_who_are_all_alike_have_an_sd_of_zero():
    alike = LOG["done"] - 150 * LOG["wage"]
    log = LOG.assign(done=LOG["done"] - alike.groupby(LOG["agent"]).transform("mean"))
    sd = inducement.fit(piece_rate(k=150), log).estimates["types.theta.sd"]
    assert (sd.value, sd.stderr, sd.status) == (0, None, "at bound") and sd.interval[1] > 0


def test_a_parameter_stops_at_the_edge_of_what_the_game_allows():
    backwards = LOG.assign(wage=-LOG["wage"])
    fit, flat = inducement.fit(piece_rate(), backwards, estimate="k"), LOG.assign(wage=0.0)
    assert fit.estimates["k"].status == "at bound" and 0 < fit.estimates["k"].value < 1e-3
    assert fit.log_likelihood == pytest.approx(inducement.fit(piece_rate(), flat).log_likelihood)


def test_a_setting_is_estimated_through_the_parameter_that_it_uses():
    linked = piece_rate(parameters={"k": 150, "s": 1}, **{"types.theta.sd": "2*s"})
    through, plain = inducement.fit(linked, LOG, estimate="s"), inducement.fit(linked, LOG)
    assert "types.theta.sd" not in through.estimates
    assert 2 * values_of(through)["s"] == pytest.approx(values_of(plain)["types.theta.sd"], 1e-4)


def test_the_logs_own_slope_replaces_the_scenarios():
    log = simulated(PROTOTYPE, "bayes").log()
    right, wrong = inducement.fit(PROTOTYPE, log), inducement.fit(PROTOTYPE.set(beta=0.5), log)
    assert values_of(wrong) == pytest.approx(values_of(right), rel=1e-5)
    assert "slope of -0.3333" in wrong.remarks[0] and not right.remarks
    stated = inducement.fit(PROTOTYPE.set({"principal.slope": 0.2}), log)
    assert values_of(stated) == pytest.approx(values_of(right), rel=1e-5)


def paid_by_results(slopes, agents=400):
    """Drawn by hand with k = 20, a mean of 30, an sd of 5 and noise of 2."""
    rng, (agent, round_) = (
        np.random.default_rng(0),
        np.indices((agents, len(slopes))).reshape(2, -1),
    )
    slope = np.array(slopes)[round_]
    done = rng.normal(30, 5, agents)[agent] + 20 * slope + rng.normal(0, 2, len(agent))
    return pd.DataFrame(
        {"agent": agent, "round": round_ + 1, "done": done, "wage": 7 + slope * done}
    )


BY_RESULTS = piece_rate(k=20, **{"agent.cost": "(tasks - theta)^2/(2*k) - wage"})


def test_each_round_is_read_under_the_slope_that_applied_in_it():
    fit = inducement.fit(BY_RESULTS, paid_by_results([0, 0, 0.5, 0.5, 0.2]), estimate="k")
    for each, truth in zip(fit.estimates.values(), (30, 5, 2, 20), strict=True):
        assert abs(each.value - truth) < 3.2 * each.stderr
    assert "In round 3" in fit.remarks[0] and not fit.misfits


def test_a_round_whose_slope_the_log_leaves_open_is_refused():
    log = paid_by_results([0, 0, 0.5, 0.5])
    with pytest.raises(inducement.InputError, match="the slope changes around this round"):
        inducement.fit(BY_RESULTS, log.assign(wage=log["wage"].mask(log["round"] == 3)))


def test_round_effects_that_did_not_converge_are_reported(monkeypatch):
    import scipy.sparse.linalg

    assert inducement.fit(piece_rate(), LOG, round_effects=True).converged
    solve = scipy.sparse.linalg.cg
    monkeypatch.setattr(scipy.sparse.linalg, "cg", lambda *x, **k: solve(*x, **k, maxiter=2))
    fit = inducement.fit(piece_rate(), LOG, round_effects=True)
    assert not fit.converged and "before it converged" in " ".join(fit.to_dict()["notes"])


def test_a_row_with_a_blank_action_is_left_out_and_counted():
    blank = LOG.assign(wage=LOG["wage"].mask(LOG["agent"] < 5))
    fit = inducement.fit(piece_rate(), blank, estimate="k")
    rest = inducement.fit(piece_rate(), blank.dropna(), estimate="k")
    assert values_of(fit) == pytest.approx(values_of(rest))
    assert f"{blank['wage'].isna().sum()} rows with a signal" in fit.remarks[0]


def test_own_clocks_start_each_agent_at_round_one():
    log = piece_rate_log(0, kept=1, trend=2.0)
    staggered = log.assign(round=log["round"] + log["agent"] % 3)
    options = {"estimate": ["k", "trend"]}
    own = inducement.fit(piece_rate(), staggered, clock="own", **options)
    assert values_of(own) == pytest.approx(values_of(inducement.fit(piece_rate(), log, **options)))


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG, {"estimate": "kk"}, "cannot estimate 'kk'.*Did you mean 'k'"),
        (LOG, {"estimate": "horizon"}, "cannot estimate 'horizon'"),
        (LOG, {"estimate": "k", "fix": "k"}, "both estimated and fixed"),
        (LOG, {"clock": "mine"}, "not a clock"),
        (LOG, {"rule": "bays"}, "Did you mean 'bayes'"),
        (LOG.drop(columns="wage"), {}, "no row gives them.*--rule"),
        (LOG[LOG["agent"] == 0][:3], {"round_step": 1}, "too few"),
        (LOG.assign(done=LOG["agent"], wage=0.0), {}, "predict some signals exactly"),
        (LOG.assign(done=0.0, wage=0.0), {}, "predict some signals exactly"),
        (LOG.assign(round=LOG["round"] * 10**7), {"round_step": 1}, "the limit is"),
    ],
)
def test_bad_input_gets_one_message(log, options, message):
    with pytest.raises(inducement.InducementError, match=message):
        inducement.fit(piece_rate(), log, **options)


def test_the_command_reads_an_untidy_file_and_saves_an_editable_scenario(cli):
    Path("rates.toml").write_text(PIECE_RATE)
    untidy = LOG.rename(columns={"agent": "Worker Id"}).to_csv(sep=";", decimal=",", index=False)
    Path("log.csv").write_text(f"Tasks by worker\n\n{untidy}", encoding="utf-8-sig")
    reading = ("rates.toml", "log.csv", "--column", "agent=worker id", "--estimate", "k")
    found = cli("fit", *reading, "--json", "--save", "new/fit.toml", "--out", "out").json
    expected = inducement.fit(piece_rate(), LOG, estimate="k")
    assert found["log_likelihood"] == pytest.approx(expected.log_likelihood)
    assert found["estimates"]["k"]["stderr"] == pytest.approx(expected.estimates["k"].stderr)
    saved = Path("new/fit.toml").read_text()
    saved, _, ranges = saved.partition("\n[uncertain]\n")
    assert ranges.count("[") == ranges.count("\n") > 0
    assert [line.partition("#")[2] for line in saved.splitlines()] == [
        line.partition("#")[2] for line in PIECE_RATE.splitlines()
    ]
    assert tomllib.loads(saved)["parameters"]["k"] == pytest.approx(values_of(expected)["k"])
    assert Path("out/residuals.png").exists()
    assert pd.read_csv("out/residuals.csv")["done_residual"].pow(2).mean() == pytest.approx(1, 1e-4)
    refused = cli("fit", *reading, "--save", "log.csv")
    assert refused.status == 2 and "overwrite the log" in refused.err


LAYOUTS = [
    PIECE_RATE,
    PIECE_RATE.replace("[types]\ntheta = { mean = 0, sd = 1 }", "[types.theta]\nmean = 0\nsd = 1"),
    PIECE_RATE.replace("theta = { mean = 0, sd = 1 }", "theta.mean = 0\ntheta.sd = 1"),
    PIECE_RATE + '\n[principal.rules]\nmine = { kind = "saved", path = "rule.json" }',
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_a_saved_scenario_reads_back_the_same_from_another_folder(text, tmp_path):
    (tmp_path / "old.toml").write_text(text)
    changes = {
        "history": 2,
        "types.theta.sd": 3.5,
        "types.theta.trend": 1e-9,
        "agent.strategies.fitted": {"kind": "forward-looking", "discount": 0.5},
    }
    old = inducement.load(tmp_path / "old.toml", changes)
    old.save(tmp_path / "deeper" / "new.toml")
    new = inducement.load(tmp_path / "deeper" / "new.toml")
    if "mine" in old.document["principal"]["rules"]:
        assert new.rules["mine"].path.resolve() == (tmp_path / "rule.json").resolve()
        new = new.set({"principal.rules.mine.path": "rule.json"})
    assert new.document == old.document == tomllib.loads(old.to_toml())
    assert "# Tasks at no wage." in new.text
