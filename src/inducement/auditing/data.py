"""What an audit computes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inducement.auditing.choices import Choices, choices_in
from inducement.auditing.endgame import Ending, check_ending
from inducement.auditing.myopic_play import MyopicMeans, myopic_play
from inducement.auditing.near_target import NearTarget, near_target
from inducement.auditing.peer_effects import PeerEffect, peer_effects
from inducement.cases.case import Case
from inducement.cases.designed_for import Mismatch, mismatches
from inducement.cases.evaluator import Evaluator, RowKey
from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.model.players import Agent
from inducement.model.protocol import Rule
from inducement.model.quadratic.benchmarks import first_best
from inducement.numerics.arrays import Array
from inducement.solvers.endless.lengths import exact_limit
from inducement.solvers.interface import Accuracy, KnownTypeCost


@dataclass(frozen=True, eq=False)
class AuditData:
    """The rows of an audit. What only some outputs need is computed when first used."""

    case: Case
    rules: dict[str, Rule]
    """The rules, with their defaults filled in."""
    rows: list[Row]
    known_type: KnownTypeCost
    accuracy: Accuracy
    found: dict[RowKey, Agent]
    """The best responses that were slow to find, so that none is sought again."""

    @property
    def known_type_cost(self) -> float:
        """The principal's cost per round with the type known and the agent myopic.

        NaN if no rule announces a contract, or there is no last round and it never settles.
        """
        return self.known_type.value

    @cached_property
    def first_best(self) -> float | None:
        """The principal's cost per round on choosing both actions, with the type known.

        None if that is unbounded or never settles, or the game is not quadratic.
        """
        game = self.case.game.alone
        if game.why_not_quadratic:
            return None

        def costs_in(finite: Game) -> Array:
            return np.array([first_best(finite.quadratic)])

        discounts = np.array([game.principal_discount])
        cost = (
            exact_limit(game, costs_in, discounts) if game.is_endless else costs_in(game)
        ).item()
        return cost if np.isfinite(cost) else None

    @property
    def is_sampled(self) -> bool:
        return any(row.is_sampled for row in self.rows)

    @property
    def uses_grid(self) -> bool:
        return any(row.method == "grid" for row in self.rows)

    @cached_property
    def near_target(self) -> NearTarget | None:
        """The pay curve, and play near its main threshold. None if the contract has none."""
        if self.case.game.contract_is_affine:
            return None
        rows = [row for row in self.rows if row.is_bounded and not row.shares]
        return near_target(Evaluator(self.case, self.accuracy, self.found), rows)

    @cached_property
    def choices(self) -> list[Choices]:
        """Who picks what, in each row of a menu."""
        return [choices_in(self.case.game, row) for row in self.rows if row.shares]

    @cached_property
    def peer_effects(self) -> list[PeerEffect]:
        """In a group, what comparing with peers saves and what collusion takes back."""
        return peer_effects(self.case, self.rows)

    @cached_property
    def traced_rows(self) -> list[Row]:
        """The bounded rows, each with its `trace`."""
        rows = self.rows
        if any(row.is_bounded and row.trace is None for row in rows):
            rows = Evaluator(self.case, self.accuracy.keeping(curves=True), self.found).rows()
        return [row for row in rows if row.is_bounded]

    @cached_property
    def ending(self) -> Ending:
        """By rule and strategy, play if a forward-looking agent did not see the end coming."""
        return check_ending(self.case, self.rules, self.rows, self.accuracy.sampling.curves)

    @cached_property
    def traced_ending(self) -> Ending:
        """The same, with each play's `trace`."""
        if self.accuracy.sampling.curves:
            return self.ending
        return check_ending(self.case, self.rules, self.rows, curves=True)

    @cached_property
    def mismatches(self) -> dict[str, Mismatch]:
        """The saved rules that were, or may have been, designed for other numbers."""
        return mismatches(self.case)

    def myopic_play(self, rule: str) -> MyopicMeans | None:
        """What a myopic agent does under one of the rules; None if that play diverges."""
        return myopic_play(self.case, rule, self.accuracy)


def run_audit(case: Case, accuracy: Accuracy) -> AuditData:
    """Evaluate every rule against every strategy."""
    evaluator = Evaluator(case := case.as_played(), accuracy)
    rows, known = evaluator.rows(), evaluator.known_type_cost()
    return AuditData(case, evaluator.rules, rows, known, accuracy, evaluator.found)
