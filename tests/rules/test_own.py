"""Users' own rules and strategies."""

import importlib.metadata
import sys

import jax.numpy as jnp
import numpy as np
import pytest

from inducement import (
    InputError,
    Rule,
    RuleFunctions,
    Strategy,
    StrategyFunctions,
    audit,
    check_rule,
    check_strategy,
    load,
    myopic_action,
)
from inducement.rules import Smoothing
from inducement.spec import kinds

MODULE = """
import jax.numpy as jnp
import inducement

class Mine(inducement.Rule, kind="mine"):
    rate: float

    def build(self, game):
        def update(z, seen, key):
            return jnp.where(seen.observed.all(), z + self.rate * (game.reading(seen) - z), z)

        announce = lambda z, t, key: game.contract_for(z)
        return inducement.RuleFunctions(lambda key: game.prior.mean, announce, update)
"""
MINE = ["--set", "horizon=20", "--set", 'principal.rules.mine={kind="mine", rate="beta/5"}']


@pytest.fixture(autouse=True)
def _forget_kinds(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    kinds.RULES.pop("mine", None)
    sys.modules.pop("own_rules", None)


@pytest.mark.parametrize("name", ["own_rules.py", "own_rules"])
def test_a_module_is_imported_only_when_named(cli, tmp_path, name):
    (tmp_path / "own_rules.py").write_text(MODULE)
    refused = cli("audit", *MINE)
    assert refused.status == 2
    assert "--import" in refused.err
    chosen = ["--rule", "mine", "--strategy", "myopic", "--runs", 64, "--json"]
    (mine,) = cli("audit", *MINE, "--import", name, *chosen).json["results"]
    settings = {"strategies": "myopic", "method": "simulate", "runs": 64}
    (same,) = audit(load(horizon=20), rules=[Smoothing(rate=0.3)], **settings).rows
    assert mine["principal_cost"] == pytest.approx(same.principal_cost, rel=1e-12)


def test_an_entry_point_is_found(tmp_path, monkeypatch):
    (tmp_path / "own_rules.py").write_text(MODULE.replace(', kind="mine"', ""))
    sys.path.append(str(tmp_path))
    entry = importlib.metadata.EntryPoint("mine", "own_rules:Mine", "inducement.rules")
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: [entry])
    rule = load("prototype", {"principal.rules.a": {"kind": "mine", "rate": 0.5}}).rules["a"]
    assert rule.rate == 0.5
    check_rule(rule)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no such file"),
        ("x = (", "SyntaxError"),
        ("x = 1\ny = x / 0", "broken.py, line 2"),
        ("import inducement\nclass A(inducement.Rule, kind='bayes'): pass", "built in"),
    ],
)
def test_a_broken_file_gives_one_message(cli, tmp_path, text, message):
    if text:
        (tmp_path / "broken.py").write_text(text)
    ran = cli("audit", "--import", "broken.py")
    assert ran.status == 2
    assert message in ran.err


def rule_with(start=None, announce=None, update=None):
    class Faulty(Rule):
        def build(self, game):
            return RuleFunctions(
                start or (lambda key: np.ones(1)),
                announce or (lambda z, t, key: game.contract_for(z)),
                update or (lambda z, seen, key: z),
            )

    return Faulty()


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (
            {"update": lambda z, seen, key: z if seen.t > 3 else -z},
            r"test_own.py, line .*jnp.where",
        ),
        ({"update": lambda z, seen, key: np.tanh(z)}, "Use jax.numpy"),
        ({"update": lambda z, seen, key: z * float(seen.cost)}, r"float\(\)"),
        ({"update": lambda z, seen, key: jnp.append(z, 1.0)}, "must keep its structure"),
        ({"update": lambda z, seen, key: None}, "returned nothing"),
        ({"update": lambda z, seen: z}, "update failed.*takes 2"),
        ({"announce": lambda z, t, key: z}, "must return a Contract"),
        ({"update": lambda z, seen, key: z / seen.t}, "round 2 is not finite"),
    ],
)
def test_an_audit_explains_a_mistake(functions, message):
    with pytest.raises(InputError, match=message):
        audit(load(horizon=20), rules=[rule_with(**functions)], strategies="myopic", runs=64)


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda z, seen, key: seen.signal, "not observed"),
        (lambda z, seen, key: z + 0.01 * seen.cost, "needs_cost"),
    ],
)
def test_check_rule_asks_for_what_a_log_needs(update, message):
    with pytest.raises(InputError, match=message):
        check_rule(rule_with(update=update))


class Shaded(Strategy):
    by: float = 0.0
    fault: str = ""

    def build(self, game, principal):
        by = np.random.default_rng().normal() if self.fault == "random" else self.by

        def act(state, view, key):
            action = myopic_action(game, view.contract, view.type) + by
            return action[0] if self.fault == "scalar" else action

        return StrategyFunctions(act)


def test_an_own_strategy_is_simulated():
    (shaded,) = audit(load(horizon=20), rules="fixed", strategies=[Shaded(by=0.5)], runs=512).rows
    # With a slope of −1/3, a push of p costs him (1 + (2/3)²)·p².
    assert abs(shaded.values["agent_gain"] + 13 / 36) < 4 * shaded.stderrs["agent_gain"]


@pytest.mark.parametrize(("fault", "message"), [("scalar", "needs shape"), ("random", "same seed")])
def test_check_strategy_explains_a_mistake(fault, message):
    with pytest.raises(InputError, match=message):
        check_strategy(Shaded(fault=fault))
