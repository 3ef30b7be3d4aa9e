import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from games import random_game
from gymnasium.utils.env_checker import check_env

from inducement import InputError, NoSolutionError, audit, load
from inducement.envs import AgentEnv, PrincipalEnv
from inducement.rules import Bayes, Exp3
from inducement.strategies import Mimic, Myopic

SHORT = load(horizon=6)


def returns(env, policy, episodes=300):
    totals = np.zeros(episodes)
    for episode in range(episodes):
        env.reset(seed=episode)
        over = False
        while not over:
            _, reward, over, _, _ = env.step(policy())
            totals[episode] += reward
    return totals


def agrees(samples, mean):
    return abs(samples.mean() - mean) < 3.5 * samples.std() / len(samples) ** 0.5


@pytest.mark.filterwarnings("ignore:.*(infinity|normalized)")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Agent", {"scenario": SHORT}),
        ("Agent", {"scenario": "shared-savings", "rule": Exp3()}),
        ("Principal", {"scenario": "two-tasks", "strategy": Mimic(until=3)}),
    ],
)
def test_gymnasium_accepts_it(name, settings):
    env = gymnasium.make(f"inducement/{name}-v0", render_mode=None, **settings).unwrapped
    check_env(env)
    assert env.observation_space.contains(env.reset(seed=0)[0])


@pytest.mark.slow
def test_the_agents_optimal_policy_earns_the_optimum():
    env = AgentEnv(SHORT)
    best, myopic = returns(env, env.optimal_action), returns(env, env.myopic_action)
    assert agrees(best, env.optimal_return)
    assert agrees(best - myopic, env.optimal_return - env.myopic_return)
    assert (best - myopic).mean() > 0


def test_against_a_myopic_agent_the_principals_optimum_is_bayes():
    game = random_game(2, trend=np.array([0.2, -0.1]), history=2)
    (bayes,) = audit(game, rules=[Bayes()], strategies=[Myopic()]).rows
    assert PrincipalEnv(game).optimal_return == pytest.approx(-8 * bayes.principal_cost)


def test_the_principals_optimum_allows_for_mimicry():
    mimic = Mimic(until=3, pose_as={"theta": 3})
    env = PrincipalEnv(SHORT, mimic)
    assert agrees(returns(env, env.optimal_action), env.optimal_return)
    (fooled,) = audit(SHORT, rules="bayes", strategies=[mimic]).rows
    assert env.optimal_return > -6 * fooled.principal_cost


def test_misuse_is_explained():
    env = PrincipalEnv("shared-savings")
    with pytest.raises(InputError, match="Call reset"):
        env.step([0.0])
    env.reset(seed=0)
    with pytest.raises(InputError, match="finite"):
        env.step([np.nan])
    with pytest.raises(NoSolutionError, match="no minimum"):
        env.optimal_action()
    with pytest.raises(InputError, match="myopic or mimic"):
        PrincipalEnv(strategy="patient")
    with pytest.raises(InputError, match="nothing to draw"):
        AgentEnv(render_mode="human")


@pytest.mark.parametrize("seat", [AgentEnv, PrincipalEnv])
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_episode_plays_on_to_the_last_digit(seat, copied):
    env, action = seat(SHORT), np.array([0.3])
    env.reset(seed=1)
    env.step(action)
    twin = copied(env)
    for _ in range(3):
        ours, theirs = env.step(action), twin.step(action)
        assert (ours[0] == theirs[0]).all() and ours[1:] == theirs[1:]


def test_the_principals_reward_has_every_digit():
    env = PrincipalEnv(load("prototype", {"horizon": 6, "types.theta.mean": 1e4}))
    env.reset(seed=0)
    _, reward, _, _, info = env.step([1e4])
    theta, u, v = (info["round"][name] for name in ("theta", "u", "v"))
    assert -reward == pytest.approx((theta - u - v) ** 2 + 2 * u**2 + 1.5 * v**2, rel=1e-13)


FORKED = """
import gymnasium, jax.numpy as jnp, numpy as np, inducement, inducement.envs

class Highest(inducement.Rule):
    def build(self, game):
        return inducement.RuleFunctions(
            lambda key: game.prior.mean,
            lambda estimate, t, key: game.contract_for(estimate),
            lambda estimate, seen, key: jnp.maximum(estimate, game.reading(seen)),
        )

def played(name, mode, **settings):
    scenario = inducement.load(horizon=3)
    envs = gymnasium.make_vec(f"inducement/{name}-v0", 1, mode, scenario=scenario, **settings)
    envs.reset(seed=0)
    steps = [envs.step(np.full((1, 1), 0.3))[:2] for _ in range(5)]
    envs.close()
    return [np.append(*step).tolist() for step in steps]

for name, settings in [("Agent", {"rule": Highest()}), ("Principal", {})]:
    assert played(name, "sync", **settings) == played(name, "async", **settings)
"""


@pytest.mark.slow
def test_asynchronous_workers_play_as_synchronous_ones_after_jax_has_run():
    ran = subprocess.run(
        [sys.executable, "-c", FORKED], capture_output=True, text=True, timeout=120
    )
    assert ran.returncode == 0, ran.stderr
