"""The parts of value iteration, each against something simpler."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

import inducement
from inducement.model.best_action import default_ranges
from inducement.model.myopic import myopic_agent
from inducement.model.quick_action import quick_search
from inducement.model.round import world_of
from inducement.model.vetting import built_rule
from inducement.numerics.programs import compiled
from inducement.rules import Smoothing
from inducement.solvers.search.planning.iteration import planned_rounds
from inducement.solvers.search.planning.network import Effort, fitted, flat_network
from inducement.solvers.search.planning.passes import plan
from inducement.solvers.search.planning.survey import survey_of

_streaks = runpy.run_path(str(Path(__file__).with_name("streaks.py")))
Streak, LATE_BONUS = _streaks["Streak"], _streaks["LATE_BONUS"]


@np.errstate(all="ignore")
def planned(changes, rule):
    game = inducement.load(LATE_BONUS).set(changes).game
    survey = survey_of(game, built_rule(rule, game), 1.0, 0)
    return plan(survey, lambda _: None)


def test_a_network_learns_a_kink_across_a_thin_direction_despite_each_groups_level():
    random = np.random.default_rng(0)

    def sample():
        level = 1e6 + 1e4 * random.normal(size=500)
        gap = random.normal(size=(4, 500))
        inputs = np.stack([level + 0 * gap, level + gap, 7 + 0 * gap], axis=-1)
        return inputs, np.maximum(gap, 0), 1e3 * np.sin(level)

    inputs, kink, levels = sample()
    labels = kink + levels
    labels[0, 0] = np.nan
    network = fitted([flat_network(3)], inputs, labels, Effort(25, 2.0), random)
    inputs, kink, _ = sample()
    assert (network.value(network.sums(inputs)) - kink).std(axis=0).mean() < 0.02


def test_the_quick_search_takes_the_better_peak_of_a_lump_sum():
    changes = {"principal.contract.pay": "0.8*(sales >= 1)", "types.base.sd": 0.3}
    game = inducement.load(LATE_BONUS).set(changes).game
    contract, ranges = game.contract_for(game.prior.mean), default_ranges(game)

    @compiled()
    def best(search, shocks):
        def one(shock):
            view = search.world.view(0, search.world.first_situation(shock), contract, ())
            return search.best(view, *ranges)[0]

        return jax.vmap(one)(shocks)

    shocks = np.linspace(-3, 3, 61)[:, None]
    efforts = best(quick_search(game), shocks)[:, None]

    def cost(effort):
        return effort**2 / 2 - 0.8 * norm.cdf((0.3 * shocks + effort - 1) / 0.1)

    assert efforts.min() < 0.01 and efforts.max() > 1
    assert (cost(efforts)[:, 0] - cost(np.linspace(0, 3, 3001)).min(axis=1)).max() < 0.01


@pytest.mark.slow
def test_simulated_myopic_play_at_a_kink_in_two_signals_is_close_to_the_precise_one():
    game = inducement.load("peak-rebate").game
    contract, world = game.contract_for(game.prior.mean), world_of(game)

    @compiled()
    def actions(agent, shocks):
        def one(shock):
            situation = world.first_situation(jnp.stack([shock, -9, 9]))  # Today is called.
            return agent.act((), world.view(0, situation, contract, ()), None)

        return jax.vmap(one)(shocks)

    shocks = norm.ppf((np.arange(128) + 0.5) / 128)
    quick, precise = (
        actions(myopic_agent(game, None, is_precise=each), shocks) for each in (False, True)
    )
    assert (quick != precise).any()
    assert quick.mean(axis=0) == pytest.approx(precise.mean(axis=0), rel=0.005)


def test_a_reward_that_outgrows_the_cost_of_effort_has_no_bound():
    changes = {"principal.contract.pay": "base", "agent.cost": "0.5*abs(e) - pay"}
    with pytest.raises(inducement.UnboundedGainError):
        planned(changes, Smoothing(rate=1, of={"base": "sales"}))


def test_a_prize_that_is_not_worth_the_effort_leaves_play_myopic():
    assert planned({}, Streak(prize=0.2)) is None


def test_a_cost_with_no_value_past_the_quota_does_not_stop_the_search():
    assert planned({"agent.cost": "-log(1.3 - e) - e/1.3 - 2*pay"}, Streak()) is not None


@pytest.mark.parametrize("horizon", [2, 256, 300, 20_000])
def test_a_long_game_plans_its_ends_and_a_bounded_number_of_rounds(horizon):
    rounds = planned_rounds(inducement.load(LATE_BONUS, horizon=horizon).game)
    assert len(rounds) <= 256 + 12 and rounds <= set(range(horizon))
    assert {0, *range(max(horizon - 96, 0), horizon)} <= rounds
