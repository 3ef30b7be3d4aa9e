"""Both seats, and users' own strategies, where the agent may leave in any round."""

import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import inducement
from inducement.envs import AgentEnv, PrincipalEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*(Box|spec).*")

SCENARIO = inducement.from_formulas(
    horizon=4,
    history=1,
    types={"base": {"mean": 0, "sd": 1}},
    signals={"sales": {"value": "base + effort", "noise_sd": 1}},
    principal={
        "actions": ["pay"],
        "cost": "pay - 2*sales",
        "outside_cost": "3 + base",
        "contract": {"pay": "sales - base"},
        "rules": {"flat": {"kind": "fixed"}},
    },
    agent={
        "actions": ["effort"],
        "cost": "effort^2/2 - pay",
        "outside_cost": -0.25,
        "quits": "any-round",
        "risk_aversion": 0.5,
    },
)
"""At effort 1, a round's certainty equivalent is `estimate − base − 1/2 + γ/2`."""


def test_the_learner_leaves_for_the_outside_cost_of_the_remaining_rounds():
    env = AgentEnv(SCENARIO, "flat")
    check_env(env)
    assert env.action_space.shape == (2,)
    for seed in range(8):
        (_, base, *_), _ = env.reset(seed=seed)
        assert env.myopic_action() == pytest.approx([1, float(base < 0)])
        _, _, over, _, info = env.step([1, 0])
        assert not (over or info["left"])
        _, reward, over, _, info = env.step([1, 1])
        assert (reward, over, info["left"]) == (3 * 0.25, True, True)
    with pytest.raises(inducement.InputError, match="no episode"):
        env.step([1, 0])


def test_the_principal_pays_the_outside_cost_once_a_target_drives_the_agent_away():
    env = PrincipalEnv(SCENARIO)
    for seed in range(4):
        env.reset(seed=seed)
        base = env.step([-9])[4]["round"]["base"]
        assert not env.step([base - 0.01])[2]
        _, reward, over, _, info = env.step([base + 0.01])
        assert over and info["left"] and reward == pytest.approx(-2 * (3 + base))


class Retiring(inducement.Strategy):
    after: int = 3
    is_misshapen: bool = False

    def build(self, game, principal):
        def leaves(state, view, key):
            return view.type > 0 if self.is_misshapen else view.t >= self.after

        return inducement.StrategyFunctions(lambda *_: jnp.ones(1), leave_function=leaves)


@pytest.mark.slow
def test_a_users_strategy_may_choose_when_to_leave():
    inducement.check_rule(inducement.rules.Smoothing(rate=0.5), SCENARIO)
    inducement.check_strategy(Retiring(), SCENARIO)
    (row,) = inducement.audit(SCENARIO, strategies=[Retiring()], runs=200).rows
    assert np.allclose([row.quit_share, row.rounds_worked], [1, 0.5])
    with pytest.raises(inducement.InputError, match="single true or false"):
        inducement.check_strategy(Retiring(is_misshapen=True), SCENARIO)
