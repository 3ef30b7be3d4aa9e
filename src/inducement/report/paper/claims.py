"""What each claim of the paper says, and a comment on what its numbers show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inducement.paper.claims import HOLDS, NOT_APPLICABLE, Claim, Comparison
from inducement.paper.evidence import Evidence
from inducement.report.formulas import equations
from inducement.report.numbers import format_number
from inducement.report.solve.plays import NamedContract

_UNDEFINED = "Equation 7 divides by σ0² and σw², so the rows that rest on it need both above 0."
_NO_RENT = "At this β the information rent is 0, to within rounding"

_STATEMENTS = {
    "Equation 2": "The team optimum and Başar's slope",
    "Equation 3": "The mean-feedback contract",
    "Equation 4": "The agent's myopic response",
    "Equation 5": "The principal's cost with the type known",
    "Remark under 5": "No learning rule costs less than equation 5",
    "Equation 6": "The contract is for z0 through round H, then for z_H",
    "Equation 7": "The posterior after exploring",
    "Equation 8": "The principal's cost under the contract for any estimate",
    "Equation 9": "The principal's total cost under etc",
    "Equation 10": "The regret of etc at its best exploration length",
    "Theorem 1": "The regret of etc grows no faster than √T",
    "Conjecture 1": "Every rule's regret grows at least as fast as √T",
    "Conjecture 2": "Updating after every round does as well as etc",
    "Equation 11": "Where a constant action steers the estimate",
    "Equation 12": "What the agent gains by posing as the mean type",
    "Section 5": "For β < √3−1, a forward-looking agent makes etc's regret linear",
}


@dataclass(frozen=True, kw_only=True)
class StatedClaim(Claim):
    """A claim with its words."""

    statement: str
    comment: str

    def summary(self) -> dict[str, Any]:
        """The claim as one line of a table."""
        blank = dict.fromkeys(("quantity", "relation", "paper", "ours", "corrected"))
        shown = _record(self.headline) if self.headline else blank
        text = {"claim": self.name, "statement": self.statement}
        return text | shown | {"verdict": self.verdict, "comment": self.comment}

    def records(self) -> list[dict[str, Any]]:
        """Each comparison as it appears in JSON."""
        return [_record(each) | {"agrees": each.agrees} for each in self.comparisons]


def stated(claim: Claim, evidence: Evidence) -> StatedClaim:
    if claim.verdict == NOT_APPLICABLE:
        comment = _UNDEFINED
    else:
        comment = _COMMENTS[claim.name](claim, evidence) if claim.name in _COMMENTS else ""
    return StatedClaim(**vars(claim), statement=_STATEMENTS[claim.name], comment=comment)


def _record(each: Comparison) -> dict[str, Any]:
    corrected = None if each.corrected is None else each.corrected + 0.0
    values = {"paper": each.paper + 0.0, "ours": each.ours + 0.0, "corrected": corrected}
    return {"quantity": each.quantity, "relation": each.relation, **values}


def _lower_bound(claim: Claim, evidence: Evidence) -> str:
    if claim.verdict == HOLDS:
        return "No other slope does better here, since this one passes no noise into u."
    bound, fixed = evidence.paper.baseline, evidence.best_fixed
    comment = (
        "True while the slope stays (1−β)/β, as it does throughout the paper. That slope passes "
        f"noise into u, and others can cost less than {format_number(bound, 5)}. With the slope "
        f"tuned to the noise, a known type costs {format_number(evidence.tuned_cost, 5)}, which a "
        "learner can approach if the agent is myopic."
    )
    if fixed and fixed.principal_cost < bound:
        comment += (
            f" Even the fixed contract {equations(NamedContract.of(fixed).contract)[0]}, which "
            f"learns nothing, costs only {format_number(fixed.principal_cost, 5)}."
        )
    return comment


def _etc_cost(claim: Claim, evidence: Evidence) -> str:
    if claim.verdict == HOLDS:
        return "The first two terms lack a factor T, which makes no difference at this setting."
    corrected = evidence.paper.corrected_etc_cost(evidence.explore)
    return (
        "The first two terms are costs per round, and lack a factor T. With it the formula gives "
        f"{format_number(corrected, 6)}. Equation 10 has the factor, so nothing later is affected."
    )


def _least_regret(claim: Claim, evidence: Evidence) -> str:
    paper, regret = evidence.paper, claim.comparisons[0]
    if regret.ours <= regret.slack:
        return "No exploration length has any regret here."
    return (
        f"The best whole H is {evidence.explore:,}. The closed form, which lets H be a fraction, "
        f"gives H* = {format_number(paper.best_exploration)} and a regret of "
        f"{format_number(paper.least_regret, 6)}."
    )


def _theorem(claim: Claim, evidence: Evidence) -> str:
    return "" if evidence.growth.etc.any() else f"{_NO_RENT}."


def _root_t_is_best(claim: Claim, evidence: Evidence) -> str:
    if not evidence.growth.bayes.any():
        return f"{_NO_RENT}. Elsewhere, updating after every round has regret of order ln T."
    return (
        "The paper offers this as a belief. The signal is equally informative whatever is "
        "announced, so the principal need never stop learning, and updating after every round has "
        "regret of order ln T."
    )


def _updating_does_as_well(claim: Claim, evidence: Evidence) -> str:
    regret = claim.comparisons[0]
    etc, bayes = format_number(regret.paper), format_number(regret.ours)
    if etc == bayes or regret.paper - regret.ours <= regret.slack:
        return ""
    return f"Against a myopic agent it does better: a regret of {bayes}, where etc has {etc}."


def _mimic_gain(claim: Claim, evidence: Evidence) -> str:
    formula = "−κ(θ−z0)((5β²+2β+2)θ − κ·z0) / ((3β+2)²(β²+1)), with κ = β²+2β−2"
    if claim.verdict == HOLDS:
        return f"Mimicking gains nothing at this β. At others the gain is {formula}."
    _, loss = evidence.section_five.mean_excess(evidence.section_five.one_round.mean_feedback)
    return (
        "The gain must be 0 at θ = z0, where mimicking is myopic play. The formula in our copy of "
        f"the paper differs from the one that we derive, {formula}. Its mean over the prior, here "
        f"{format_number(-loss)}, is positive exactly when β < √3−1, so the paper's conclusion "
        "stands on average."
    )


def _gaming(claim: Claim, evidence: Evidence) -> str:
    regret, loss = evidence.mean_excess(evidence.one_round.agents_choice)
    if regret <= claim.comparisons[0].slack:
        return "At β = √3−1 one contract suits every type, so there is nothing to gain."
    return (
        "It holds more widely than the paper claims: at every β but √3−1. A patient agent does "
        "better than to mimic. In the limit the agent steers the estimate to any value, gains "
        f"{format_number(-loss)} a round on average, and costs the principal "
        f"{format_number(regret)}."
    )


_COMMENTS: dict[str, Callable[[Claim, Evidence], str]] = {
    "Remark under 5": _lower_bound,
    "Equation 9": _etc_cost,
    "Equation 10": _least_regret,
    "Theorem 1": _theorem,
    "Conjecture 1": _root_t_is_best,
    "Conjecture 2": _updating_does_as_well,
    "Equation 12": _mimic_gain,
    "Section 5": _gaming,
}
