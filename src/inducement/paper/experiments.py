"""The numbers behind the paper's figures, as tidy tables."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from inducement.model.names import AGENT
from inducement.numerics.arrays import Array
from inducement.numerics.small import without_rounding
from inducement.paper.equations import ESTIMATE
from inducement.paper.evidence import Evidence
from inducement.paper.growth import NO_RENT, SHORTER, Growth, regret_growth
from inducement.paper.printed import Paper
from inducement.paper.setting import game_for
from inducement.paper.solver import OneRound, at_type, best_length, evaluated
from inducement.rules.explore import ExploreThenCommit
from inducement.rules.filtered import Bayes
from inducement.simulate.simulation import Sampling
from inducement.solvers.exact.backward import best_response
from inducement.solvers.exact.by_type import burden_by_draw
from inducement.solvers.interface import Accuracy
from inducement.strategies.forward_looking import ForwardLooking
from inducement.strategies.simple import Mimic, Myopic

_Columns: TypeAlias = dict[str, Array]

RUNS = 500
BAND = (0.05, 0.95)
_LONGEST_DRAWN = 4_000


def _table(names: str, rows: list[tuple]) -> _Columns:
    return dict(zip(names.split(), map(np.array, zip(*rows, strict=True)), strict=True))


@dataclass(frozen=True, eq=False)
class Experiments:
    """Each table is computed when first used."""

    evidence: Evidence

    @property
    def paper(self) -> Paper:
        return self.evidence.paper

    @property
    def horizon(self) -> int:
        """For the figures that need many games or runs."""
        return min(self.paper.horizon, _LONGEST_DRAWN)

    def datasets(self) -> dict[str, _Columns]:
        tables = {"rent": self.rent}
        if self.evidence.learns:
            names = ("horizon", "etc", "bayes", "etc_patient")
            growth = dict(zip(names, self.growth, strict=True))
            tables |= {"exploration": self.exploration, "growth": growth}
            tables |= {"estimate": self.estimate, "gain": self.gain}
        return tables

    @cached_property
    def rent(self) -> _Columns:
        """The information rent by β and prior variance."""
        others = [b for b in (0.3, NO_RENT, 1.0, 3.0) if abs(b - self.paper.beta) > 1e-9]
        rows = []
        for beta in sorted([self.paper.beta, *others]):
            for variance in np.linspace(0, 4 * (self.paper.sd**2 or 1.0), 9):
                paper = dataclasses.replace(self.paper, beta=beta, sd=float(variance**0.5))
                ours = OneRound(game_for(paper).quadratic).rent
                rows.append((beta, variance, paper.phi * variance, ours))
        return _table("beta prior_variance paper ours", rows)

    @cached_property
    def exploration(self) -> _Columns:
        """The regret of `etc` by exploration length."""
        spread = np.geomspace(1, self.paper.horizon, 21).round().astype(int)
        lengths = np.union1d(spread, self.evidence.explore)
        rules = {str(length): ExploreThenCommit(explore=int(length)) for length in lengths}
        rows = evaluated(self.evidence.game, rules)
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
        return best_length(self.evidence.game.with_horizon(self.horizon))

    @cached_property
    def estimate(self) -> _Columns:
        """The published estimate of one type, by round: its exact mean and a simulated band."""
        game = self.evidence.game.with_horizon(self.horizon)
        game = game.given_type({"theta": self.evidence.example_type})
        rules = {"etc": ExploreThenCommit(explore=self.explore), "bayes": Bayes()}
        agents = {
            "myopic": Myopic(),
            "mimicking": Mimic(until=self.explore),
            "best-responding": ForwardLooking(),
        }
        exact = evaluated(game, rules, agents, Accuracy().keeping(curves=True))
        sampled = evaluated(game, rules, agents, Accuracy("simulate", Sampling(RUNS, paths=RUNS)))
        rows = []
        for row, runs in zip(exact, sampled, strict=True):
            assert row.trace and runs.paths is not None
            band = np.quantile(runs.paths[:, :, ESTIMATE], BAND, axis=0)
            lines = zip(row.trace.rounds, row.trace.curves.mean[:, ESTIMATE], *band, strict=True)
            rows += [(row.rule, row.strategy, *line) for line in lines]
        return _table("rule strategy round mean q05 q95", rows)

    @cached_property
    def gain(self) -> _Columns:
        """The gain per round against `etc`, by β and θ: mimicking as T → ∞, and best-responding."""
        betas = np.union1d(np.linspace(0.1, 2.5, 49), NO_RENT + np.linspace(-0.1, 0.1, 21))
        draws = np.linspace(-3, 3, 61)
        thetas, rows = self.paper.mean + self.paper.sd * draws, []
        for beta in betas.tolist():
            game = game_for(dataclasses.replace(self.paper, beta=beta, horizon=self.horizon))
            one_round, rule = (
                OneRound(game.quadratic),
                ExploreThenCommit().resolved(game).build_filter(game),
            )
            mimicking = -one_round.excess(one_round.mean_feedback, AGENT)
            usual, least = (
                burden_by_draw(game.quadratic, rule, agent)
                for agent in (None, best_response(rule, 1.0))
            )
            saved = without_rounding(usual - least, abs(usual) + abs(least))
            rows += [
                (beta, theta, at_type(mimicking, theta), at_type(saved, draw))
                for theta, draw in zip(thetas, draws, strict=True)
            ]
        return _table("beta theta mimicking best_response", rows)
