"""Bad input exits with status 2 and one message that names the key, the cause and the remedy."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from games import random_settings

import inducement
from inducement.files.builtin import example_text

PROTOTYPE = example_text("prototype")


def refusal(ran):
    assert ran.status == 2 and not ran.out and ran.err.count("\n") == 1, ran
    return ran.err


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("bta=2", "Did you mean 'beta'"),
        ("noise_sd=2", "Did you mean 'signals.y.noise_sd'"),
        ("types.thta.mean=2", "Did you mean 'theta'"),
        ("types.theta.men=2", "types.theta.men: unknown key. Did you mean 'mean'"),
        ("types.theta.sd=-1", "types.theta.sd: must be at least 0"),
        ("types.theta.sd=nan", "not a real number"),
        ("types.theta.sd=true", "expected a number"),
        ("types.theta.mean=v", "'v' varies during play"),
        ("types.theta=3", "types.theta: expected a table"),
        ("horizon=0", "horizon: must be at least 1"),
        ("horizon=2.5", "whole number"),
        ("horizon=1e9", "at most 10,000,000"),
        ("format=2", "reads format 1"),
        ("beta", "NAME=VALUE"),
        ("beta=1,5", "decimal point"),
        ("beta=9^9^9^9", "too large"),
        ("beta=1/0", "divides by zero"),
        ("beta=sqrt(-1)", "not a real number"),
        ("beta=(-8)^0.5", "not a real number"),
        ("beta=beta+1", "circle"),
        ("beta=" + "(" * 500 + "1" + ")" * 500, "nests"),
        ("beta=0", "no ideal slope"),
        ("agent.cost=(thetta - v)^2", "unknown name 'thetta'. Did you mean 'theta'"),
        ("agent.cost=v^2 + u*v^2", "the term u*v*v"),
        ("agent.cost=v^9999999999", "degree 3"),
        ("agent.cost=theta*v^2", "has the term theta*v*v, of degree 3"),
        ("agent.cost=v^2 + max(0, u)", "principal.contract: a game that is not quadratic"),
        ("agent.cost=exp(v)", "applies exp to the variable 'v'"),
        ("agent.cost=1/v", "divides by the variable 'v'"),
        ("agent.cost=v^0.5", "has a power other than"),
        ("agent.cost=v^2 + 2u", "write 2*u"),
        ("agent.cost=beta(v)", "Write beta*("),
        ("agent.cost=(v - 1", "never closed"),
        ("agent.cost=v^2 + t", "trend"),
        ("agent.cost=__import__('os').system('touch made')", "unexpected"),
        ("agent.cost=-v^2", "no single minimum in v"),
        ("agent.cost=v", "no single minimum in v"),
        ("principal.cost=u + v^2", "[principal.contract]"),
        ("principal.cost=-u^2", "principal.cost: it has no minimum"),
        ("principal.slope=tunned", "Did you mean 'tuned'"),
        ("principal.slope.u.z=1", "'z' is not a signal"),
        ("principal.contract.u=v", "does not see the agent's action"),
        ("principal.horizon=3", "belongs at the top of the file"),
        ("signals.y.value=v + u", "cannot depend on the principal's action"),
        ("agent.actions=['v', 'theta']", "already used in types"),
        ("agent.actions=['v', 'my action']", "is not a name"),
        ("principal.rules.etc.kind=bays", "Did you mean 'bayes'"),
        ("principal.rules.etc.explor=3", "Did you mean 'explore'"),
        ("principal.rules.etc.kind=window", "`size` or `weights`"),
        ("principal.rules.etc.kind=smoothing", "principal.rules.etc.rate: this is required"),
        ("principal.rules.w={kind='window',size=2,of={theta='x'}}", "of.theta: unknown name 'x'"),
        ("agent.strategies.patient.discount=1.1", "at most 1"),
        ("agent.strategies.mimic.pose_as.thet=1", "Did you mean 'theta'"),
        ("correlations=[['theta', 'y', 0.5]]", "'y' is not a type"),
        ("outcomes.regret=v", "already a column"),
        ("outcomes.effort_stderr=v", "already a column"),
        ("plausible.w.min=0", "'w' is not a variable"),
        ("plausible.v={min=1,max=0}", "below `max`"),
    ],
)
def test_overrides(setting, words, cli):
    assert words in refusal(cli("audit", "--set", setting, "--out", "results"))
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[signals]", "[signal]", "signal: unknown key. Did you mean 'signals'"),
        ("horizon = 1000", "", "horizon: this is required"),
        ("horizon = 1000", "horizon = 1,000", "line 7"),
        ("[types]", "history = 3\n[types]", "parameters.history: this name is reserved"),
        ("[types]", "slope = 0\n[types]", "belongs under [principal]"),
        ("[types]", "explore = 5\n[types]", "belongs on a `etc` rule"),
        ('actions = ["u"]', "actions = 3", "principal.actions: expected a list"),
    ],
)
def test_files(old, new, words, cli):
    Path("game.toml").write_text(PROTOTYPE.replace(old, new), encoding="utf-8")
    message = refusal(cli("audit", "game.toml"))
    assert message.startswith("error: game.toml: ") and words in message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["audit", "prototyp"], "Did you mean 'prototype'"),
        (["audit", "."], "cannot read"),
        (["audit", "--method", "simulat"], "Did you mean 'simulate'"),
        (["audit", "--runs", "1"], "runs must be a whole number from 2"),
        (["audit", "--rule", "byes"], "Did you mean 'bayes'"),
        (["audit", "--rule", "ucb"], 'under [principal.rules], as in: mine = { kind = "ucb" }'),
        (["audit", "--type", "x=1"], "'x' is not a type"),
        (["new", "protoype", "a.toml"], "Did you mean 'prototype'"),
    ],
)
def test_options(arguments, words, cli):
    assert words in refusal(cli(*arguments))


def test_an_unused_parameter_is_pointed_out():
    scenario = inducement.load("prototype", {"parameters": {"beta": 1.5, "spare": 2}}, horizon=5)
    assert "'spare' is not used" in str(inducement.audit(scenario))


def test_a_job_too_large_for_memory_is_refused_before_it_starts():
    game = inducement.from_matrices(**random_settings(0, (50, 50, 50, 50), horizon=10**7))
    with pytest.raises(inducement.InputError, match="GB of memory"):
        inducement.audit(game, rules=inducement.rules.Window(size=100))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"prior_covariance": [[1, 2], [2, 1]]}, "positive semidefinite"),
        ({"noise_covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"agent_cost": np.eye(3)}, "agent_cost: expected 6×6"),
        ({"slope": [1, 2, 3]}, "slope: expected the shape"),
        ({"prior_mean": [1, np.nan]}, "prior_mean: some entries are missing"),
        ({"persistence": 2}, "between -1 and 1"),
        ({"types": ["a"]}, "a list of 2 names"),
    ],
)
def test_matrices(change, words):
    with pytest.raises(inducement.InputError, match=words):
        inducement.from_matrices(**random_settings(0) | change)


def test_scalars_stand_for_matrices():
    gap = np.outer([1, -1, -1], [1, -1, -1])
    game = inducement.from_matrices(
        horizon=1000,
        prior_mean=1,
        prior_covariance=1,
        noise_covariance=1,
        signal_by_action=1,
        principal_cost=gap + np.diag([0, 2, 1.5]),
        agent_cost=gap + np.diag([0, 0, 1]),
    )
    chosen = {"rules": "etc", "strategies": "patient"}
    assert inducement.audit(game, **chosen).table.equals(inducement.audit(**chosen).table)


def test_a_mistyped_key_is_found_without_importing_jax():
    program = (
        "import sys, inducement.cli.main as m\n"
        "try: m.run(['audit', '--set', 'principal.rules.etc.explor=1'])\n"
        "except SystemExit: print({'jax', 'numpy', 'pandas'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout == "set()\n"
