"""The result of checking the paper."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from inducement.files.tables import Columns
from inducement.paper.claims import HOLDS, NOT_APPLICABLE
from inducement.paper.data import PaperData
from inducement.paper.growth import FIT_ERROR, FITTED
from inducement.report.content import Figure, Report, Table
from inducement.report.numbers import format_number
from inducement.report.paper import figures
from inducement.report.paper.claims import StatedClaim, stated
from inducement.report.paper.commitment import (
    commitment_figure,
    commitment_finding,
    commitment_records,
    commitment_table,
)
from inducement.report.result import Result, data_frame
from inducement.report.wording import listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SOURCE = 'Velicheti, Bose and Başar, "Learning against a strategic agent in principal-agent games"'


class PaperCheck(PaperData, Result):
    """Each claim of the paper, with its value, the general solver's, and a verdict."""

    command = "paper"

    @cached_property
    def claims(self) -> list[StatedClaim]:
        """Each claim, with its `name`, `statement`, `comparisons`, `verdict` and `comment`."""
        return [stated(claim, self.evidence) for claim in self.checked]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each claim."""
        return data_frame(_columns([claim.summary() for claim in self.claims]))

    def to_dict(self) -> dict[str, Any]:
        paper, exponents = self.evidence.paper, None
        if self.evidence.learns and self.evidence.growth.etc.any():
            growth = self.evidence.growth
            series = {"etc": growth.etc, "bayes": growth.bayes, "etc_patient": growth.gamed}
            exponents = {name: growth.exponent(regret) for name, regret in series.items()}
        return {
            "beta": paper.beta,
            "prior_mean": paper.mean,
            "prior_sd": paper.sd,
            "noise_sd": paper.noise_sd,
            "horizon": paper.horizon,
            "claims": [claim.summary() | {"comparisons": claim.records()} for claim in self.claims],
            "exponents": exponents,
            "commitment": {"horizon": self.experiments.horizon, "rows": commitment_records(self)},
            "notes": list(self._notes()),
        }

    def _report(self) -> Report:
        shown = [claim.headline for claim in self.claims]
        columns: dict[str, Sequence[object]] = {
            "claim": [claim.name for claim in self.claims],
            "quantity": [each and each.quantity for each in shown],
            "paper": [each and _cell(each.paper, each.slack, each.relation) for each in shown],
            "ours": [each and _cell(each.ours, each.slack) for each in shown],
            "verdict": [claim.verdict for claim in self.claims],
        }
        note = "The paper's values come from its formulas, and ours from the general solver."
        return Report(
            title="The paper, checked",
            subtitle=f"{_SOURCE}, at {figures.setting(self.evidence.paper)}.",
            tables=[Table("", columns, note), commitment_table(self)],
            notes=list(self._notes()),
            opening=[self._tally()],
            findings=[*self._comments(), commitment_finding(self)],
        )

    def _notes(self) -> Iterator[str]:
        yield from self.case.notes
        if self.has_own_line_up:
            yield "The scenario's rules and strategies are not used: each claim names its own."
        evidence, paper = self.evidence, self.evidence.paper
        if evidence.learns:
            text = (
                f"Exponents are judged to within {FIT_ERROR}, and fitted to exact regrets from "
                f"T = {FITTED[0]:,} to {FITTED[-1]:,}"
            )
            if (used := evidence.growth_setting) != paper:
                text += (
                    f", at β = {format_number(used.beta)}, z0 = {format_number(used.mean)} and "
                    f"σw = {format_number(used.noise_sd)}. The orders of growth are the same as at "
                    "your setting, but show more clearly"
                )
            yield text + "."
        if evidence.section_five.paper != paper:
            yield "Equations 11 and 12 are stated for z0 = σ0 = σw = 1, and are checked there."

    def _comments(self) -> Iterator[str]:
        for comment in dict.fromkeys(claim.comment for claim in self.claims if claim.comment):
            claim = next(claim for claim in self.claims if claim.comment == comment)
            if claim.verdict == NOT_APPLICABLE:
                yield comment
            else:
                statement = claim.statement[0].lower() + claim.statement[1:]
                yield f"{claim.name} ({statement}): {claim.verdict}. {comment}"

    def _tally(self) -> str:
        counts = Counter(self.verdicts.values())
        text = f"{counts[HOLDS]} of {len(self.claims)} claims hold as printed at this setting"
        if counts[NOT_APPLICABLE]:
            text += f", and {counts[NOT_APPLICABLE]} do not apply"
        others = [name for name, v in self.verdicts.items() if v not in (HOLDS, NOT_APPLICABLE)]
        return text + (f". For the others, see {listed(others)} below." if others else ".")

    def datasets(self) -> Mapping[str, Columns]:
        compared = [{"claim": c.name, **each} for c in self.claims for each in c.records()]
        return {
            "claims": _columns([claim.summary() for claim in self.claims]),
            "comparisons": _columns(compared),
            "commitment": _columns(commitment_records(self)),
            **self.experiments.datasets(),
        }

    def _figures(self) -> Sequence[Figure]:
        return [*figures.paper_figures(self.experiments), commitment_figure(self)]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Regret against the horizon or, if there is nothing to learn from, the rent."""
        draw = figures.draw_growth if self.evidence.learns else figures.draw_rent
        return self._plotted(ax, lambda own: draw(own, self.experiments))

    def provenance(self) -> Mapping[str, str]:
        return {"Paper": _SOURCE, "Setting": figures.setting(self.evidence.paper)}


def _cell(value: float, slack: float, relation: str = "=") -> str:
    # Values of every size share these columns, so each is written to its own digits.
    text = format_number(0.0 if abs(value) <= min(slack, 1e-12) else float(value), 6)
    return text if relation == "=" else f"{relation} {text}"


def _columns(records: Sequence[Mapping[str, Any]]) -> Columns:
    return {name: [record[name] for record in records] for name in records[0]}
