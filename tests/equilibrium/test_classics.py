"""Equilibria that are known in closed form."""

from pathlib import Path

import numpy as np
import pytest
from games import kyle
from pytest import approx
from scipy.optimize import brentq

import inducement
from inducement import expected_costs
from inducement.rules import Bayes, Equilibrium, Wary
from inducement.strategies import ForwardLooking, Myopic

MARKET = inducement.load(Path(__file__).parent / "market.toml")


def impacts_and_intensities(scenario):
    """The price's slope in the order flow, and the order's slope in the asset's value."""
    rule = scenario.rules["market"].build(scenario.game)
    agent = ForwardLooking().build(scenario.game, rule)
    rounds, state = range(scenario.game.horizon), rule.start(None)
    contracts = [rule.announce(state, t, None) for t in rounds]
    views = [inducement.View(t, np.ones(1), contracts[t], state) for t in rounds]
    return [x.slope.item() for x in contracts], [agent.act((), x, None).item() for x in views]


def kyles_recursion(auctions):
    """Backwards from a last variance of 1. Then all is scaled, so that the first is 1."""
    alpha, variance, found = 0.0, 1.0, []
    for _ in range(auctions):

        def gap(impact, alpha=alpha, variance=variance):
            return 2 * impact**2 * (1 - alpha * impact) - (1 - 2 * alpha * impact) * variance

        impact = brentq(gap, 0, 1 / (2 * alpha) if alpha else 1, xtol=1e-15)
        intensity = impact / variance
        variance /= 1 - intensity * impact
        alpha = 1 / (4 * impact * (1 - alpha * impact))
        found.append((impact, intensity))
    return np.array(found[::-1]).T * [[variance**-0.5], [variance**0.5]]


@pytest.mark.parametrize(("kind", "wage", "cost"), [("equilibrium", 0.5, 0.75), ("wary", 0, 0.875)])
def test_a_market_breaks_even_only_if_its_wage_expects_the_effort(kind, wage, cost):
    audit = inducement.audit(MARKET.set({"principal.rules.market.kind": kind}))
    assert audit.curves["wage_mean"].tolist() == approx([wage, 0])
    assert audit.rows[0].principal_cost == approx(cost)
    assert audit.rows[0].values["underpaid"] == approx((0.5 - wage) / 2)


@pytest.mark.parametrize(
    ("rule", "cost"),
    [
        (Equilibrium(discount=0.9), 1.292774),
        (Equilibrium(discount=1), 1.449669),
        (Wary(discount=0.9), 1.293266),
        (Wary(discount=1), 1.455478),
    ],
)
def test_the_papers_game(rule, cost):
    game = inducement.load("prototype", horizon=200).game
    found = expected_costs(game, rule, ForwardLooking(discount=rule.discount))
    assert found.principal_cost == approx(cost, abs=1e-6)


@pytest.mark.parametrize("kind", [Equilibrium, Wary])
def test_expecting_a_myopic_agent_is_bayes(kind):
    game = inducement.load("prototype", horizon=200).game
    own, usual = (expected_costs(game, x, Myopic())[:2] for x in (kind(discount=0), Bayes()))
    assert own == approx(usual, rel=1e-12)


def test_kyles_two_auctions():
    impacts, intensities = impacts_and_intensities(kyle(2))
    assert impacts == approx([0.461658, 0.415939], abs=1e-6)
    assert intensities == approx([0.667115, 1.202099], abs=1e-6)


@pytest.mark.parametrize("auctions", [1, 3, 10, 200])
def test_kyles_recursion(auctions):
    found = impacts_and_intensities(kyle(auctions))
    assert np.array(found) == approx(kyles_recursion(auctions), rel=1e-8)


def test_the_insiders_profit_is_in_proportion_to_both_spreads():
    changes = {"types.value.sd": 3e3, "types.value.mean": 2e4, "signals.flow.noise_sd": 1e-2}
    plain, scaled = (inducement.audit(x).rows[0] for x in (kyle(6), kyle(6).set(changes)))
    assert scaled.values["agent_cost"] == approx(30 * plain.values["agent_cost"], rel=1e-8)


def test_holmstroms_efforts():
    rounds = np.arange(40)
    precision = 1 / 4 + rounds / 9
    effort = [sum(0.9 ** (s - t) / 9 / precision[s] for s in rounds[t + 1 :]) for t in rounds]
    strategy = ForwardLooking(discount=0.9)
    audit = inducement.audit(
        "career-concerns", rules=Equilibrium(discount=0.9), strategies=strategy
    )
    assert audit.curves["effort_mean"].tolist() == approx(effort, abs=1e-9)
    assert audit.rows[0].principal_cost == approx(np.mean(1 / precision), rel=1e-9)


def test_holmstroms_effort_with_no_end():
    changes = {"types.talent.drift_sd": 1, "signals.output.noise_sd": 3, "outcomes.work": "effort"}
    rule, strategy = Equilibrium(discount=0.9), ForwardLooking(discount=0.9)
    found = expected_costs(MARKET.set(changes, horizon=np.inf).game, rule, strategy)
    assert found.outcomes == approx((0, 0.717624), abs=1e-6)
