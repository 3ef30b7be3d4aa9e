"""Each claim of the paper, checked in one case."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from inducement.cases.case import Case
from inducement.files.scenario import load
from inducement.model.game import Game
from inducement.numerics.machine import cores, in_threads
from inducement.paper import assertions, equations
from inducement.paper.claims import CORRECTED, FAILS, QUALIFIED, SLIP, Claim, Comparison
from inducement.paper.commitment import (
    ORDER,
    Arrangement,
    played_arrangements,
    timeless_arrangements,
)
from inducement.paper.evidence import Evidence
from inducement.paper.experiments import Experiments
from inducement.paper.setting import paper_for

Designer: TypeAlias = Callable[[Game], list[Arrangement]]
"""Gives the rules that `design` finds for a game."""


class _Check(NamedTuple):
    compare: Callable[[Evidence], list[Comparison]]
    needs_learning: bool = False
    """Whether it rests on equation 7, which is not defined at every setting."""
    verdict_if_corrected: str = FAILS


_CHECKS = {
    "Equation 2": _Check(equations.team_optimum),
    "Equation 3": _Check(equations.contract),
    "Equation 4": _Check(equations.response),
    "Equation 5": _Check(equations.baseline),
    "Remark under 5": _Check(assertions.lower_bound, verdict_if_corrected=QUALIFIED),
    "Equation 6": _Check(equations.explore_then_commit, needs_learning=True),
    "Equation 7": _Check(equations.posterior, needs_learning=True),
    "Equation 8": _Check(equations.stage_cost),
    "Equation 9": _Check(equations.etc_cost, needs_learning=True, verdict_if_corrected=SLIP),
    "Equation 10": _Check(equations.least_regret, needs_learning=True),
    "Theorem 1": _Check(assertions.theorem, needs_learning=True),
    "Conjecture 1": _Check(assertions.root_t_is_best, needs_learning=True),
    "Conjecture 2": _Check(assertions.updating_does_as_well, needs_learning=True),
    "Equation 11": _Check(equations.steered_estimate),
    "Equation 12": _Check(equations.mimic_gain, verdict_if_corrected=CORRECTED),
    "Section 5": _Check(assertions.gaming, needs_learning=True),
}


@dataclass(frozen=True, eq=False)
class PaperData:
    """The claims, and the evidence behind them."""

    case: Case
    evidence: Evidence
    checked: list[Claim]
    has_own_line_up: bool
    """Whether the scenario changes the rules or strategies, which no claim uses."""
    arrangements: list[Arrangement]
    """With and without commitment, against a patient agent, at `experiments.horizon`."""

    @property
    def verdicts(self) -> dict[str, str]:
        """Each claim's verdict, by name."""
        return {claim.name: claim.verdict for claim in self.checked}

    @cached_property
    def experiments(self) -> Experiments:
        """The numbers behind the figures, each computed when first used."""
        return Experiments(self.evidence)


def check_claim(name: str, evidence: Evidence) -> Claim:
    """One claim. It has no comparisons where it does not apply."""
    check = _CHECKS[name]
    applies = evidence.learns or not check.needs_learning
    return Claim(name, check.compare(evidence) if applies else [], check.verdict_if_corrected)


def run_checks(case: Case, designer: Designer | None = None) -> PaperData:
    """Check every claim. Raises `InputError` if the game is not the paper's."""
    evidence, usual = Evidence(paper_for(case.game)), load("prototype")
    differs = (case.rules, case.strategies) != (usual.rules, usual.strategies)
    game = evidence.game.with_horizon(Experiments(evidence).horizon)
    jobs: list[Callable[[], list]] = [
        lambda: [check_claim(name, evidence) for name in _CHECKS],
        lambda: played_arrangements(game, learns=evidence.learns),
    ]
    # Nearly all the time goes on compiling, which threads can share.
    claims, found = in_threads(lambda job: job(), jobs, cores())
    found += timeless_arrangements(evidence) + (designer(game) if designer else [])
    found.sort(key=lambda each: ORDER.index(each.name))
    return PaperData(case, evidence, claims, case.scenario is not None and differs, found)
