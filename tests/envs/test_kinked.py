"""Both seats in schemes that are not quadratic."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import inducement
from inducement.envs import AgentEnv, PrincipalEnv

PLAN = inducement.load("sales-plan", horizon=3)
pytestmark = pytest.mark.filterwarnings("ignore:.*(Box|spec).*")


def bonus(sales, estimate):
    quota = 1.1 * estimate
    counted = min(sales, 1.25 * quota)
    earned = 2 + 0.1 * (min(counted, quota) - 0.9 * quota) + 0.2 * max(0, counted - quota)
    return earned * (sales >= 0.9 * quota)


def test_the_agent_is_paid_by_the_plan_and_carries_held_deals():
    env = AgentEnv(PLAN, "last_quarter")
    check_env(env)
    assert (env.action_space.low.tolist(), env.action_space.high.tolist()) == ([0, 0], [100, 60])
    for seed in range(5):
        env.reset(seed=seed)
        observation, _, _, _, first = env.step([30, 500])
        assert observation[-1] == first["round"]["held"] == 60
        _, reward, _, _, second = env.step([50, 0])
        assert second["round"]["backlog"] == 60
        pay = bonus(second["round"]["sales"], first["round"]["sales"])
        assert reward == pytest.approx(pay - 50**2 / 400)


def test_the_principal_sets_the_quota_and_never_sees_the_backlog():
    env = PrincipalEnv(PLAN)
    check_env(env)
    assert env.observation_space.shape == (4,)
    env.reset(seed=1)
    _, reward, _, _, info = env.step([240])
    sales = info["round"]["sales"]
    assert reward == pytest.approx(0.4 * sales - bonus(sales, 240))
    with pytest.raises(inducement.InputError, match="needs a quadratic game"):
        env.optimal_action()


@pytest.mark.slow
def test_the_optimal_policy_earns_the_optimal_return():
    env = AgentEnv(PLAN.set(history=0), "last_quarter")
    gains = []
    for seed in range(150):
        returns = []
        for policy in (env.optimal_action, env.myopic_action):
            env.reset(seed=seed)
            returns.append(sum(env.step(policy())[1] for _ in range(3)))
        gains.append(returns[0] - returns[1])
    expected = env.optimal_return - env.myopic_return
    assert expected > 0 and abs(np.mean(gains) - expected) < 4 * np.std(gains) / len(gains) ** 0.5


def test_a_formula_with_no_value_is_an_error_and_not_a_reward():
    env = AgentEnv(PLAN.set({"outcomes.odd": "log(40 - held)", "history": 0}))
    env.reset(seed=0)
    with pytest.raises(inducement.InputError, match=r"'log\(40 - held\)' has no value in round 1"):
        env.step([0, 50])
