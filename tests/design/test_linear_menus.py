"""Menus of linear rules: the search against brute force and the floors, and their files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import differential_evolution
from scipy.stats import norm

import inducement
from inducement import InputError, NoSolutionError, SavedRule, expected_costs
from inducement.cases.case import case_of
from inducement.designing.menus.run import design_menu
from inducement.designing.menus.tails import mixture_quantile
from inducement.designing.requests import brief_for
from inducement.designing.scoring import score
from inducement.files.saved_rules import read_rule, write_menu
from inducement.numerics.programs import compiled, entry_at
from inducement.solvers.exact.backward import best_response, values_to_go
from inducement.solvers.exact.dynamics import first_state, play_of, round_of
from inducement.strategies import Myopic

FIXTURE = Path(__file__).with_name("menu-format-1.json")
SHORT = inducement.load("prototype", horizon=3)
TYPES = 1 + norm.ppf((np.arange(20_000) + 0.5) / 20_000)


def designed(scenario, count, max_steps, single=None, **demands):
    brief = brief_for(case_of(scenario), "patient", **demands)
    found = design_menu(brief, count, single=single, max_steps=max_steps, listen=lambda _: None)
    return found, score(brief, found.rule)


def myopic_costs(offers, types=TYPES):
    """In the paper's game: the principal's cost, and who takes which of the offers.

    Each is (constant, weight on the last signal, that signal before round 1, slopes). A quantity is
    held as its mean and its loadings on each round's noise.
    """
    costs = np.zeros((2, len(offers), len(types)))
    for k, (constant, weight, first, slopes) in enumerate(offers):
        one, *noises = np.eye(1 + len(slopes))
        theta, last = types[:, None] * one, first * one
        for slope, noise in zip(slopes, noises, strict=True):
            offset = constant * one + weight * last
            v = (1 + slope) * (theta - offset) / ((1 + slope) ** 2 + 1)
            u, last = offset + slope * (v + noise), v + noise
            short = (theta - u - v) ** 2
            costs[:, k] += np.sum([short + 2 * u**2 + 1.5 * v**2, short + v**2], -1) / len(slopes)
    picks = costs[1].argmin(axis=0)
    return np.take_along_axis(costs[0], picks[None], 0).mean(), picks


@pytest.mark.slow
def test_a_menu_passes_the_floor_for_linear_rules_and_its_file_costs_the_same(tmp_path):
    scenario = inducement.load("prototype")
    found, scored = designed(scenario, 2, 280)
    assert 0.9887 < scored.principal_cost < 1.025  # No single linear rule goes below 1.0300.
    types = [each.types[0] for each in found.offers]
    assert types == sorted(types) and not found.is_single
    assert sum(each.share * each.types[0] for each in found.offers) == pytest.approx(1)
    write_menu(found.rule, tmp_path / "menu.json", {})
    saved = SavedRule(path=tmp_path / "menu.json")
    (row,) = inducement.audit(scenario, rules=saved, strategies="patient").rows
    assert row.principal_cost == pytest.approx(scored.principal_cost, rel=1e-12)
    assert row.shares == pytest.approx({each.name: each.share for each in found.offers})
    assert min(row.shares.values()) > 0


@pytest.mark.slow
def test_two_offers_for_one_round_are_as_good_as_a_global_search_finds():
    def cost(x, types):
        return myopic_costs([(x[0], 0, 0, x[1:2]), (x[2], 0, 0, x[3:])], types)[0]

    best = differential_evolution(cost, [(-1, 1)] * 4, (TYPES[10::20],), tol=1e-4, rng=0).x
    _, scored = designed(inducement.load("prototype", horizon=1), 2, 600)
    assert scored.principal_cost == pytest.approx(cost(best, TYPES), abs=3e-4)


def test_a_menu_falls_back_on_the_single_rule():
    scenario = inducement.load("prototype", horizon=1)
    single = designed(scenario, 1, 600)[0].rule.offers["offer_1"].rule
    found, scored = designed(scenario, 1, 1, single)
    alone = expected_costs(scenario.game, single, Myopic()).principal_cost
    assert found.is_single and list(found.rule.offers) == ["offer_1"]
    assert scored.principal_cost == pytest.approx(alone)


def test_an_impossible_demand_is_named():
    with pytest.raises(NoSolutionError, match=r"no menu was found that can have agent_cost <= -1"):
        designed(inducement.load("prototype", horizon=1), 2, 60, require="agent_cost <= -1")


def later_burdens(game, table, draws):
    """`[scored rounds, runs]`: the burden from each round on, along simulated play."""
    rule, rng = table.build(game.quadratic), np.random.default_rng(1)
    agent = best_response(rule, 0.85)
    forms = compiled()(lambda *given: values_to_go(*given, 0.85, None, keep=True)[1])(rule, agent)
    first, found = first_state(rule), []
    state = first.mean[:, None] + np.sqrt(first.covariance.diagonal())[:, None] * draws
    with inducement.float64():
        for t in range(game.clock.rounds):
            found.append((state * (forms[t] @ state)).sum(axis=0))
            now = round_of(rule, t, entry_at(rule.schedule, t), 0)
            noise = rng.multivariate_normal(0 * first.mean, now.noise, len(draws)).T
            move = now.transition(play_of(agent, now, t, agent.pushes[t], 0))
            state = np.asarray(move) @ state + noise
    return np.array(found[game.clock.history :])


@pytest.mark.slow
def test_a_menu_keeps_the_slope_meets_its_demands_and_holds_its_takers_to_the_end():
    scenario = inducement.load("sales-quota", horizon=4)
    found, scored = designed(scenario, 2, 400, require="agent_cost <= -35")
    assert scored.acceptable and scored.quit_share <= 0.05 and scored.agent_cost <= -35
    tables = [offer.rule.table for offer in found.rule.offers.values()]
    assert all((table.matrices["slope"] == 0.2).all() for table in tables)
    assert all(-0.201 < each.response[0, 0] < 0 for each in found.offers)
    picks = scored.rows[0].population.burdens(TYPES[None] - 1).argmin(axis=0)
    burdens = np.choose(picks, [later_burdens(scenario.game, x, TYPES - 1) for x in tables])
    leaving = (burdens > scenario.game.outside_cost).mean(axis=1)
    assert 0.04 < leaving.max() < 0.055


def test_the_smooth_quantile_is_that_of_a_sample():
    rng = np.random.default_rng(0)
    mean, sd = rng.normal(size=(2, 200)) * [[1], [3]], rng.uniform(0.5, 2, (2, 200))
    weights = np.array([[3.0], [1.0]]) * np.ones(200)
    chosen = rng.choice(400, 10**6, p=weights.ravel() / weights.sum())
    sample = rng.normal(mean.flat[chosen], sd.flat[chosen])
    with inducement.float64():
        found = mixture_quantile(mean, sd**2, weights, 0.95)
    assert found == pytest.approx(np.quantile(sample, 0.95), abs=0.02)


def test_a_menu_file_of_format_1_plays_as_its_numbers_say():
    offers = [(-0.1, 0, 0, (0, 0, 0)), (0.3, 0.2, 0.5, (0, 0.1, 0.2))]
    cost, picks = myopic_costs(offers)
    menu = SavedRule(path=FIXTURE)
    (row,) = inducement.audit(SHORT, rules=menu, strategies="myopic").rows
    assert row.principal_cost == pytest.approx(cost, abs=2e-4)
    assert row.shares["offer_2"] == pytest.approx(picks.mean(), abs=1e-4)
    exact = expected_costs(SHORT.game, menu, Myopic()).principal_cost
    assert exact == pytest.approx(row.principal_cost)
    one = expected_costs(SHORT.game, menu.replace(offer="offer_2"), Myopic()).principal_cost
    assert one == pytest.approx(myopic_costs(offers[1:])[0], abs=2e-4)


def test_a_sweep_gives_a_saved_menus_shares():
    menu = {"menu": SavedRule(path=FIXTURE)}
    swept = inducement.sweep(SHORT, {"types.theta.mean": [0, 1]}, rules=menu, strategies="myopic")
    (row,) = inducement.audit(SHORT, rules=menu, strategies="myopic").rows
    assert swept.table.principal_cost[1] == pytest.approx(row.principal_cost)
    assert swept.table[swept.shares["share_offer_2"]][1] == pytest.approx(row.shares["offer_2"])


def test_next_needs_one_offer():
    log = pd.DataFrame({"agent": ["a"], "round": [1], "y": [2.0]})
    with pytest.raises(InputError, match='Pick one with offer = "offer_1"'):
        inducement.next_contracts(SHORT, log, rule=SavedRule(path=FIXTURE))
    offer = SavedRule(path=FIXTURE, offer="offer_2")
    result = inducement.next_contracts(SHORT, log, rule=offer, past_slope="rule")
    (contract,) = result.contracts.values()
    assert contract.offset["u"] == pytest.approx(0.3 + 0.2 * 2)


@pytest.mark.parametrize(
    ("path", "offer", "reason"),
    [
        (FIXTURE, None, "a menu of several rules"),
        (FIXTURE, "offer_3", "not an offer of this menu"),
        (FIXTURE.with_name("format-1.json"), "offer_1", "one rule, not a menu"),
    ],
)
def test_a_wrong_offer_is_refused(path, offer, reason):
    with pytest.raises(InputError, match=reason):
        SavedRule(path=path, offer=offer).build(SHORT.game)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"format": 1', '"format": 2', "Upgrade"),
        ('"format": 1', '"format": "1"', "in no quotes"),
        ('"format": 1,', "", "has none"),
        ("[[0.3, 0.2]]", "[[0.3]]", "offers.offer_2.modes.1.offset: expected a 1 by 2"),
        ('"offers"', '"offer"', "unknown key"),
        ('"offer_2"', '"offer_1"', "'offer_1' is given twice"),
    ],
)
def test_a_damaged_menu_is_refused(old, new, reason, tmp_path):
    assert old in FIXTURE.read_text()
    (tmp_path / "menu.json").write_text(FIXTURE.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"menu.json: .*{reason}"):
        read_rule(tmp_path / "menu.json", "offer_1")


@pytest.mark.parametrize("offers", [[], {}, "x", {"a": []}, {"a": {}}, {"": {}}])
def test_offers_of_the_wrong_type_are_refused(offers, tmp_path):
    document = json.loads(FIXTURE.read_text()) | {"offers": offers}
    (tmp_path / "menu.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="offers"):
        read_rule(tmp_path / "menu.json", "a")
