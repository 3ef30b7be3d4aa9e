"""A claim of the paper, and the verdict that its numbers give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

HOLDS = "holds"
SLIP = "typographical slip"
CORRECTED = "needs a correction"
QUALIFIED = "needs a qualification"
FAILS = "does not hold"
NOT_APPLICABLE = "does not apply"

_AGREEMENT = 1e-8


@dataclass(frozen=True)
class Comparison:
    """The paper's number and the general solver's. The paper implies `ours relation paper`."""

    quantity: str
    paper: float
    ours: float
    relation: Literal["=", "≤", "≥"] = "="
    slack: float = 0.0
    """An absolute allowance, for a value that may be zero or a fit that is not exact."""
    corrected: float | None = None
    """What our corrected formula gives in place of the paper's."""

    def _fits(self, claimed: float) -> bool:
        gap, margin = self.ours - claimed, self.slack + _AGREEMENT * abs(claimed)
        return bool({"=": abs(gap), "≤": gap, "≥": -gap}[self.relation] <= margin)

    @property
    def agrees(self) -> bool:
        return self._fits(self.paper)

    @property
    def agrees_once_corrected(self) -> bool:
        return self.agrees if self.corrected is None else self._fits(self.corrected)


@dataclass(frozen=True)
class Claim:
    """One row of the check."""

    name: str
    comparisons: Sequence[Comparison]
    verdict_if_corrected: str = FAILS
    """The verdict if the paper's numbers disagree with ours, but the corrected ones agree."""

    @property
    def verdict(self) -> str:
        if not self.comparisons:
            return NOT_APPLICABLE
        if all(each.agrees for each in self.comparisons):
            return HOLDS
        mended = all(each.agrees_once_corrected for each in self.comparisons)
        return self.verdict_if_corrected if mended else FAILS

    @property
    def headline(self) -> Comparison | None:
        """The first comparison that disagrees, or else the first."""
        return min(self.comparisons, key=lambda each: each.agrees, default=None)
