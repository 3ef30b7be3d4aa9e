"""The numbers behind the paper's figures, as tidy tables."""

import dataclasses
from functools import cached_property
from typing import TypeAlias

import numpy as np

from inducement.api.audit import audit
from inducement.model.myopic import myopic_agent
from inducement.model.names import AGENT
from inducement.numerics.arrays import Array
from inducement.numerics.small import without_rounding
from inducement.paper.equations import ESTIMATE
from inducement.paper.evidence import Evidence
from inducement.paper.growth import NO_RENT, SHORTER, Growth, regret_growth
from inducement.paper.setting import game_for
from inducement.paper.solver import Rounds, at_type, explored
from inducement.rules.explore import ExploreThenCommit
from inducement.rules.filtered import Bayes
from inducement.solvers.exact.backward import best_response, cost_by_type
from inducement.strategies.forward_looking import ForwardLooking
from inducement.strategies.simple import Mimic, Myopic

Data: TypeAlias = dict[str, Array]

RUNS = 500
BAND = (0.05, 0.95)
_LONGEST_DRAWN = 4_000


def _table(names: str, rows: list[tuple]) -> Data:
    return dict(zip(names.split(), map(np.array, zip(*rows, strict=True)), strict=True))


class Experiments:
    """Each table is computed when first used."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.paper = evidence, evidence.paper
        self.horizon = min(self.paper.horizon, _LONGEST_DRAWN)
        """For the figures that need many games or runs."""

    def datasets(self) -> dict[str, Data]:
        tables = {"rent": self.rent}
        if self.evidence.learns:
            names = ("horizon", "etc", "bayes", "etc_patient")
            growth = dict(zip(names, self.growth, strict=True))
            tables |= {"exploration": self.exploration, "growth": growth}
            tables |= {"estimate": self.estimate, "gain": self.gain}
        return tables

    @cached_property
    def rent(self) -> Data:
        """The information rent by β and prior variance."""
        others = [b for b in (0.3, NO_RENT, 1.0, 3.0) if abs(b - self.paper.beta) > 1e-9]
        rows = []
        for beta in sorted([self.paper.beta, *others]):
            for variance in np.linspace(0, 4 * (self.paper.sd**2 or 1.0), 9):
                paper = dataclasses.replace(self.paper, beta=beta, sd=float(variance**0.5))
                rows.append((beta, variance, paper.phi * variance, Rounds(game_for(paper)).rent))
        return _table("beta prior_variance paper ours", rows)

    @cached_property
    def exploration(self) -> Data:
        """The regret of `etc` by exploration length."""
        spread = np.geomspace(1, self.paper.horizon, 21).round().astype(int)
        lengths = np.union1d(spread, self.evidence.explore)
        rules = {str(length): ExploreThenCommit(explore=int(length)) for length in lengths}
        rows = audit(self.evidence.game, rules=rules, strategies=["myopic"]).rows
        ours = np.array([row.values["regret"] for row in rows])
        return {"explore": lengths, "paper": self.paper.etc_regret(lengths), "ours": ours}

    @cached_property
    def growth(self) -> Growth:
        """Regret from short horizons to long ones."""
        shorter = regret_growth(self.evidence.growth_setting, SHORTER)
        return Growth(*map(np.concatenate, zip(shorter, self.evidence.growth, strict=True)))

    @cached_property
    def explore(self) -> int:
        """The best exploration length at `horizon`."""
        game = self.evidence.game.with_horizon(self.horizon)
        return explored(audit(game, rules=["etc"], strategies=["myopic"]))

    @cached_property
    def estimate(self) -> Data:
        """The published estimate of one type, by round: its exact mean and a simulated band."""
        game = self.evidence.game.with_horizon(self.horizon)
        game = game.given_type({"theta": self.evidence.probe})
        rules = {"etc": ExploreThenCommit(explore=self.explore), "bayes": Bayes()}
        agents = {
            "myopic": Myopic(),
            "mimicking": Mimic(until=self.explore),
            "best-responding": ForwardLooking(),
        }
        exact = audit(game, rules=rules, strategies=agents, curves=True)
        sampled = audit(
            game, rules=rules, strategies=agents, method="simulate", runs=RUNS, paths=RUNS
        )
        rows = []
        for row, runs in zip(exact.rows, sampled.rows, strict=True):
            assert row.trace and runs.paths is not None
            band = np.quantile(runs.paths[:, :, ESTIMATE], BAND, axis=0)
            lines = zip(row.trace.rounds, row.trace.curves.mean[:, ESTIMATE], *band, strict=True)
            rows += [(row.rule, row.strategy, *line) for line in lines]
        return _table("rule strategy round mean q05 q95", rows)

    @cached_property
    def gain(self) -> Data:
        """His gain per round against `etc`, by β and θ: mimicking as T → ∞, and at his best."""
        betas = np.union1d(np.linspace(0.1, 2.5, 49), NO_RENT + np.linspace(-0.1, 0.1, 21))
        thetas = self.paper.mean + self.paper.sd * np.linspace(-3, 3, 61)
        rows = []
        for beta in betas.tolist():
            game = game_for(dataclasses.replace(self.paper, beta=beta, horizon=self.horizon))
            rounds, rule = Rounds(game), ExploreThenCommit().build(game)
            mimicking = -rounds.excess(rounds.blind, AGENT)
            myopic, best = myopic_agent(game, rule), best_response(rule, 1.0)
            usual, least = cost_by_type(rule, myopic), cost_by_type(rule, best)
            saved = without_rounding(usual - least, abs(usual) + abs(least))
            rows += [
                (beta, theta, at_type(mimicking, theta), at_type(saved, theta - self.paper.mean))
                for theta in thetas
            ]
        return _table("beta theta mimicking best_response", rows)
