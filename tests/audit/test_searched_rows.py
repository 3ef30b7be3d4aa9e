"""A searched row is never beaten in its own table, and never passes for proof of safety."""

from pathlib import Path

import jax.numpy as jnp
import pytest
from scipy.stats import norm

import inducement
from inducement.model.myopic import myopic_agent
from inducement.rules import Bayes, HighXOfY
from inducement.solvers.search import solver
from inducement.strategies import ForwardLooking, Mimic


class Quota(inducement.Rule):
    """Pays 2 next round if this round's sales reach 1."""

    def build(self, game):
        return inducement.RuleFunctions(
            lambda key: jnp.zeros(1),
            lambda owed, t, key: inducement.Contract(owed, jnp.zeros((1, 1)), game.prior.mean),
            lambda owed, seen, key: jnp.where(seen.signal >= 1, 2.0, 0.0),
        )


class Work(inducement.Strategy):
    """Makes an effort of 1.2 until the last round."""

    def build(self, game, principal):
        return inducement.StrategyFunctions(
            lambda state, view, key: jnp.where(view.t < game.horizon - 1, 1.2, 0.0) * jnp.ones(1)
        )


LATE_BONUS = Path(__file__).with_name("late_bonus.toml")
PATIENT = ForwardLooking()


def prose(result):
    return " ".join(str(result).split())


def gain_of_work(discount):
    return (discount * 2 * norm.cdf(0.2 / 0.1) - 1.2**2 / 2) / (1 + discount)


@pytest.fixture
def blind_search(monkeypatch):
    """A search that finds nothing, however strong the real one becomes."""
    monkeypatch.setattr(solver, "search", lambda game, rule, *_: myopic_agent(game, rule))


@pytest.mark.slow
def test_the_late_bonus_is_gamed_at_least_as_well_as_by_working():
    strategies = {"patient": PATIENT, "work": Work()}
    audit = inducement.audit(LATE_BONUS, rules=Quota(), strategies=strategies)
    patient, work = audit.rows
    assert work.agent_gain == pytest.approx(gain_of_work(1), abs=4 * work.stderrs["agent_gain"])
    assert patient.method == "searched" and patient.agent_gain >= work.agent_gain
    assert "nothing" not in prose(audit) and "cannot show a rule to be safe" in prose(audit)


def test_a_rival_is_measured_under_the_searchers_own_discount(blind_search):
    strategies = {name: ForwardLooking(discount=d) for name, d in (("keen", 0.8), ("hasty", 0.3))}
    audit = inducement.audit(LATE_BONUS, rules=Quota(), strategies=strategies | {"work": Work()})
    keen, hasty, work = audit.to_dict()["results"]
    assert keen["agent_gain"] == pytest.approx(gain_of_work(0.8), abs=4 * keen["agent_gain_stderr"])
    assert (keen["plays_as"], keen["principal_cost"]) == ("work", work["principal_cost"])
    assert gain_of_work(0.3) < 0 and (hasty["agent_gain"], hasty["plays_as"]) == (0, None)
    assert "found no clear gain for hasty" in prose(audit)
    assert audit.curves.query("strategy == 'keen'").e_mean.tolist() == pytest.approx([1.2, 0])


def test_an_exact_rival_is_not_undercut_by_sampling_error(blind_search):
    strategies = {"patient": PATIENT, "mimic": Mimic(pose_as={"theta": 3}, until=3)}
    scenario = inducement.load(horizon=20)
    audit = inducement.audit(
        scenario, rules=Bayes(), strategies=strategies, given_type={"theta": 2}, method="search"
    )
    patient, mimic = audit.rows
    assert mimic.method == "exact" and patient.agent_gain == mimic.agent_gain > 0


def test_a_sweeps_searched_rows_are_not_beaten_either(blind_search):
    sweep = inducement.sweep(
        LATE_BONUS,
        {"signals.sales.noise_sd": [0.1, 5]},
        rules={"quota": Quota(), "flat": inducement.rules.Fixed()},
        strategies={"patient": PATIENT, "work": Work()},
    )
    gains = sweep.table.query("rule == 'quota'").agent_gain.to_numpy().reshape(2, 2)
    assert (gains[:, 0] >= gains[:, 1]).all() and gains[0, 0] > 0.6 and gains[1, 0] == 0
    assert "going by the play that a search found" in prose(sweep)


def test_a_search_that_finds_nothing_makes_no_claim(blind_search):
    rules = {"highest": HighXOfY(x=4, y=8), "flat": inducement.rules.Fixed()}
    text = prose(inducement.audit("demand-response", rules=rules, runs=100))
    assert "adds nothing to the utility's cost under flat, for patient." in text
    assert "found no clear gain for patient under highest" in text
    assert "going by the play that a search found" in text
    assert "Whether the game's ending flatters highest is not known" in text
