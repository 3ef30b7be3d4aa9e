"""On random games, neither player gains by deviating, and the principal's beliefs are right."""

import dataclasses

import numpy as np
import pytest
from brute_force import BruteForce
from games import random_game, random_settings
from pytest import approx
from scipy.linalg import sqrtm

import inducement
from inducement.rules import Equilibrium, Wary
from inducement.rules.tabulated import Tabulated, tabulate
from inducement.strategies import ForwardLooking

DISCOUNT, ONE = 0.9, np.ones((1, 1))


class Replayed(BruteForce):
    """Plays a rule's table against the best response, which it finds with no Riccati pass."""

    def __init__(self, settings, table):
        super().__init__(dict(settings), None)
        self.steps = {
            name: np.broadcast_to(each[:, 0], (self.rounds, *each.shape[2:]))
            for name, each in table.matrices.items()
        }

    def play_all(self, change=None, is_foreseen=True):
        """x and the estimate in every round. `change[t]·(1, r)` is added to round t's offset."""
        s, n, k, one = self.s, self.n, self.k, self.basis[0]
        gap, memory = (
            sqrtm(s["prior_covariance"]) @ self.basis[1 : 1 + n],
            np.outer(np.zeros(n), one),
        )
        played, estimates = [], []
        for t in range(self.rounds):
            step, known = {x: y[t] for x, y in self.steps.items()}, np.vstack([one, memory])
            theta, s["slope"] = gap + np.outer(s["prior_mean"] + t * self.trend, one), step["slope"]
            shock, usual = self.basis[1 + n + t * (k + n) :], step["offset"] @ known
            offset = usual if change is None else usual + change[t] @ known
            action = (
                self.myopic(one, theta, offset) + self.basis[self.shocks + t * self.m :][: self.m]
            )
            played.append(
                self.x(one, theta, offset, action, sqrtm(s["noise_covariance"]) @ shock[:k])
            )
            estimates.append(step["estimate"] @ known)
            response = (self.honest_x(one, theta, offset) - self.honest_x(one, theta, usual))[-k:]
            memory = step["update"] @ np.vstack([known, played[-1][-k:] - response])
            gap = s["persistence"][:, None] * gap + sqrtm(s["drift_covariance"]) @ shock[k : k + n]
        if is_foreseen:
            self.pushes = self.best_pushes(np.array(played[self.history :]), DISCOUNT)
        return (self.on_shocks(np.array(each), self.pushes) for each in (played, estimates))

    def expected(self, quantity, x):
        """Its mean, given the signals in these rounds."""
        seen = np.vstack([np.eye(1, self.shocks), *x[:, -self.k :]])
        return quantity @ np.linalg.pinv(seen) @ seen

    def assert_beliefs_are_right(self, x, estimates):
        for t in range(self.rounds):
            assert estimates[t] == approx(self.expected(x[t, 1 : 1 + self.n], x[:t]), abs=1e-7)


def replayed(settings, rule):
    """The brute force and its play, once that is known to be the audit's and to be foreseen."""
    game = inducement.from_matrices(**settings)
    force = Replayed(settings, tabulate(rule.build(game)))
    x, estimates = force.play_all()
    force.assert_beliefs_are_right(x, estimates)
    costs = inducement.expected_costs(game, rule, ForwardLooking(discount=DISCOUNT))
    assert costs.agent_cost == approx(force.costs(x[force.history :])[1].mean(), rel=1e-8)
    return force, x


def settings_for(seed, shape, *, stated=False):
    settings = random_settings(seed, shape, horizon=5, scheme=True)
    return {key: x for key, x in settings.items() if stated or key != "offset"}


@pytest.mark.parametrize("seed", range(6))
def test_no_other_offset_costs_less(seed):
    force, x = replayed(settings_for(seed, (2, 2, 2, 2)), Equilibrium(discount=DISCOUNT))
    change = 0.1 * np.random.default_rng(seed).normal(size=force.steps["offset"].shape)
    # The agent cannot foresee a deviation, and plans afresh on seeing one. That changes no push.
    first = change * (np.arange(force.rounds) == force.history)[:, None, None]
    assert next(force.play_all(first, is_foreseen=False)) == approx(next(force.play_all(first)))
    rises = []
    for each in (change, -change):
        other, estimates = force.play_all(each, is_foreseen=False)
        force.assert_beliefs_are_right(other, estimates)
        rises.append(force.costs(other)[0] - force.costs(x)[0])
    assert (rises[0] > 0).all() and rises[0] == approx(rises[1], abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_no_other_reply_costs_less(seed):
    settings = settings_for(seed, (2, 2, 2, 2))
    force, x = replayed(settings, Equilibrium(discount=DISCOUNT, responds=True))
    for t in range(force.rounds):
        gradient = force.forms[0][1 + force.n :][: force.p] @ x[t]
        assert force.expected(gradient, x[: t + 1]) == approx(0, abs=1e-7)


def test_a_stated_contract_is_kept():
    for seed in range(6):
        settings = settings_for(seed, (1, 1, 1, 1), stated=True)
        force, x = replayed(settings, Equilibrium(discount=DISCOUNT))
        assert x == approx(replayed(settings, Wary(discount=DISCOUNT))[1])
        _, estimates = force.play_all()
        for t in range(force.rounds):
            offset = settings["offset"] @ np.vstack([x[t, 0], estimates[t]])
            assert x[t, 2:3] == approx(offset + settings["slope"] @ x[t, -1:], abs=1e-9)


def test_each_of_several_equilibria_is_one():
    """The paper's game at β = 10, in which a precise signal invites the agent to hide the type."""
    miss, (_, _, u, v, _) = np.array([0, 1, -1, -1, 0]), np.eye(5)
    settings = settings_for(0, (1, 1, 1, 1)) | {"horizon": 2, "history": 0, "slope": -0.9 * ONE}
    settings |= {
        "principal_cost": np.outer(miss, miss) + 2 * np.outer(u, u) + 10 * np.outer(v, v),
        "agent_cost": np.outer(miss, miss) + np.outer(v, v),
        "prior_covariance": ONE,
        "signal_by_type": 0 * ONE,
        "signal_by_action": ONE,
        "noise_covariance": 0.003 * ONE,
    }
    plays = [replayed(settings, Equilibrium(discount=DISCOUNT, number=n))[1] for n in (1, 2)]
    first_reactions = sorted(x[0, 3, 1] for x in plays)
    assert np.diff(first_reactions).min() > 1e-3


@pytest.mark.slow
def test_beliefs_are_right_in_simulation_when_the_agent_dislikes_risk():
    game, runs = random_game(1, (1, 1, 1, 1), horizon=5, risk_aversion=0.03), 20_000
    paths = inducement.audit(
        game,
        rules=Equilibrium(discount=DISCOUNT, responds=True),
        strategies=ForwardLooking(discount=DISCOUNT),
        method="simulate",
        runs=runs,
        paths=runs,
    ).paths
    error = (paths["theta"] - paths["theta_estimate"])[paths["round"] == 5].to_numpy()
    seen = [np.ones(runs), *(paths["y"][paths["round"] == t].to_numpy() for t in range(1, 5))]
    for each in seen:
        assert abs((error * each).mean()) < 3.5 * (error * each).std() / runs**0.5


def test_the_offset_allows_for_how_it_changes_the_agents_risk():
    """The future then sways the response to an offset, so the response is found by trial."""
    game = random_game(1, (1, 1, 1, 1), horizon=5, risk_aversion=0.03)
    table = tabulate(Equilibrium(discount=DISCOUNT).build(game))

    def first_rounds(rise, correction):
        matrices = {name: each.copy() for name, each in table.matrices.items()}
        matrices["offset"][0, 0, 0, 0] += rise
        matrices["update"][0, 0, 0, 0] += correction
        rule = Tabulated.of(dataclasses.replace(table, matrices=matrices))
        curves = inducement.audit(
            game, rules=rule, strategies=ForwardLooking(discount=DISCOUNT)
        ).curves
        return curves["principal_cost"][0], (curves["theta_mean"] - curves["theta_estimate_mean"])[
            1
        ]

    def cost(rise):
        errors = [first_rounds(rise, correction)[1] for correction in (0, 1)]
        return first_rounds(rise, errors[0] / (errors[0] - errors[1]))[0]

    assert cost(0.1) == approx(cost(-0.1), rel=1e-9) and cost(0.1) > cost(0)
