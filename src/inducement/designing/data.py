"""What a design finds."""

from dataclasses import dataclass
from functools import cached_property

from inducement.cases.case import Case
from inducement.cases.designed_for import Mismatch, mismatches
from inducement.cases.rows import Row
from inducement.designing.brief import Brief
from inducement.designing.candidates import Candidate, Kind
from inducement.designing.example import WorkedExample, worked_example
from inducement.designing.impact import Impact, impacts
from inducement.designing.linear.floors import Floors
from inducement.designing.linear.run import LinearDesign
from inducement.designing.linear.tuning import Tuned
from inducement.designing.menus.run import MenuDesign
from inducement.designing.plans.menus import PlanMenu
from inducement.designing.plans.run import Plan
from inducement.designing.stress import Stress
from inducement.model.protocol import Rule


@dataclass(frozen=True, eq=False)
class DesignData:
    """Today's rules, what was designed to replace them, and which of all these is recommended."""

    brief: Brief
    rivals: list[Candidate]
    """The scenario's rules, in its order."""
    today: Candidate
    """The best of those, from which gains are measured."""
    candidates: dict[Kind, Candidate]
    """What was designed, the simplest first."""
    recommended: Candidate
    plan: Plan | None
    linear: LinearDesign | None
    offers: PlanMenu | MenuDesign | None
    obstacles: dict[Kind, str]
    """Why each other kind that was wanted is missing."""
    stresses: list[Stress]

    @property
    def case(self) -> Case:
        return self.brief.case

    @property
    def designed(self) -> Candidate:
        """The menu if there is one, or else the linear rule, or else the plan."""
        kinds: list[Kind] = ["menu", "linear", "plan"]
        return next((self.candidates[x] for x in kinds if x in self.candidates), self.today)

    @property
    def rule(self) -> Rule:
        """The designed rule, to use wherever a rule is wanted. A plan's needs its `scenario`."""
        return self.designed.player

    @property
    def rows(self) -> list[Row]:
        """Its audit against each strategy of the scenario."""
        return self.designed.in_full.rows

    @property
    def principal_cost(self) -> float:
        """Its cost per round to the principal, against the agents that it was designed for."""
        return self.designed.stated.principal_cost

    @property
    def agent_cost(self) -> float:
        """The highest cost per round among those agents."""
        return self.designed.stated.agent_cost

    @property
    def converged(self) -> bool:
        """Whether the search behind the designed rule did."""
        search = {"menu": self.offers, "linear": self.linear, "plan": self.plan, "today": None}
        return each.converged if (each := search[self.designed.kind]) else True

    @property
    def tuned(self) -> list[Tuned]:
        return self.linear.tuned if self.linear else []

    @property
    def floors(self) -> Floors:
        return self.linear.floors if self.linear else Floors()

    @property
    def floor(self) -> float | None:
        """The least cost against a patient agent of any rule that sees only the signals."""
        return self.floors.any_rule.cost if self.floors.any_rule else None

    @property
    def linear_floor(self) -> float | None:
        """The least cost that any linear rule can reach against a patient agent."""
        return self.floors.linear.cost if self.floors.linear else None

    @cached_property
    def impacts(self) -> list[Impact]:
        """Of the recommendation. Empty if that is today's rule."""
        return [] if self.recommended is self.today else impacts(self.today, self.recommended)

    @cached_property
    def example(self) -> WorkedExample | None:
        is_new = self.recommended is not self.today
        return worked_example(self.today, self.recommended) if is_new else None

    @cached_property
    def mismatches(self) -> dict[str, Mismatch]:
        """The case's saved rules that were, or may have been, designed for other numbers."""
        return mismatches(self.case)
