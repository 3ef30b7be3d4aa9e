"""The entry point of `paper`."""

from typing import Any

from inducement.cases.case import Source, case_of
from inducement.files.scenario import load
from inducement.paper import assertions, equations
from inducement.paper.evidence import Evidence
from inducement.paper.result import PaperCheck
from inducement.paper.setting import paper_for
from inducement.spec.errors import InputError, located

_CHECKS = (
    equations.team_optimum,
    equations.contract,
    equations.response,
    equations.baseline,
    assertions.lower_bound,
    equations.explore_then_commit,
    equations.posterior,
    equations.stage_cost,
    equations.etc_cost,
    equations.least_regret,
    assertions.theorem,
    assertions.root_t_is_best,
    assertions.updating_does_as_well,
    equations.steered_estimate,
    equations.mimic_gain,
    assertions.gaming,
)


def check_paper(scenario: Source = "prototype", **overrides: Any) -> PaperCheck:
    """Recompute each result of the paper with the general solver, and compare.

    Args:
        scenario: The paper's game, with any β, prior, noise and horizon. Any other game raises
            `InputError`, which names the assumption that it breaks.
        overrides: As for `load`, such as `beta=0.3`.
    """
    case = case_of(scenario)
    if overrides:
        if case.scenario is None:
            raise InputError("overrides need a scenario. Put these values in the game instead.")
        case = case_of(case.scenario.set(overrides))
    with located(case.name):
        evidence = Evidence(paper_for(case.game))
        claims = [check(evidence) for check in _CHECKS]
    usual, notes = load("prototype"), list(case.notes)
    if case.scenario and (case.rules, case.strategies) != (usual.rules, usual.strategies):
        notes.append("The scenario's rules and strategies are not used: each claim names its own.")
    return PaperCheck(evidence, claims, notes)
