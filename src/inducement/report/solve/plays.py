"""A one-round play under the user's names, and as formulas."""

import itertools
from typing import Any, Self

import numpy as np

from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import beside, with_one
from inducement.numerics.small import clean_matmul
from inducement.report.formulas import CONSTANT, as_printed, by_names, formula
from inducement.solvers.one_round.plays import OneRoundPlay, under_contract

_MOST_GAINED = 0.005


class NamedPlay(OneRoundPlay):
    """Both players' actions in one round, and what they cost."""

    @classmethod
    def of(cls, play: OneRoundPlay) -> Self:
        return cls(play.game, play.stage, play.choices, play.absent)

    @property
    def actions(self) -> dict[str, dict[str, float]]:
        """Both players' mean actions, as coefficients of "1" and of each type."""
        names, at = self.game.names, self.game.positions
        rows = self.means[at.types.stop : at.signals.start]
        actions = names.principal_actions + names.agent_actions
        return by_names(rows, actions, (CONSTANT, *names.types))

    def formulas(self, actions: tuple[str, ...]) -> dict[str, str]:
        """The mean of each of these actions, as a formula of the types."""
        coefficients = self.actions
        return {name: formula(coefficients[name]) for name in actions}

    def record(self) -> dict[str, Any]:
        """The play as it appears in JSON."""
        return {"actions": self.actions, **self.figures(self.game.population)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.record()})"


class NamedContract(NamedPlay):
    """A contract `u = offset + slope·y`, with the myopic agent's response to it."""

    @property
    def offset(self) -> dict[str, float]:
        """By the principal's action. If it depends on the type, this is for the mean type."""
        values = clean_matmul(self.offsets, with_one(self.game.population.mean)) + 0.0
        return dict(zip(self.game.names.principal_actions, values.tolist(), strict=True))

    @property
    def slope(self) -> dict[str, dict[str, float]]:
        """By the principal's action and then by signal."""
        names = self.game.names
        return by_names(self.stage.slope, names.principal_actions, names.signals)

    @property
    def contract(self) -> dict[str, str]:
        """A formula for each of the principal's actions, as `[principal.contract]` takes it."""
        return self._formulas(in_full=False)

    def _formulas(self, in_full: bool) -> dict[str, str]:
        names = self.game.names
        terms = (CONSTANT, *names.types, *names.signals)
        rows = by_names(beside(self.offsets, self.stage.slope), names.principal_actions, terms)
        return {action: formula(row, in_full=in_full) for action, row in rows.items()}

    @property
    def response(self) -> dict[str, str]:
        """A formula of the types for each of the agent's actions."""
        return self.formulas(self.game.names.agent_actions)

    def record(self) -> dict[str, Any]:
        terms = {"offset": self.offset, "slope": self.slope}
        return terms | {"contract": self.contract, "response": self.response} | super().record()


class AcceptedContract(NamedContract):
    """A fixed contract that was fitted to the agent's outside cost."""

    @property
    def contract(self) -> dict[str, str]:
        """The formulas, with an offset rounded in the agent's favour so that no more stay out.

        Where rounding would change much who stays, they have every digit.
        """
        printed, share = np.vectorize(as_printed), self.staying_share()
        stage, offset = stage_for(self.game, printed(self.stage.slope)), self.offsets[:, 0]
        nudges = np.diag(np.maximum(abs(offset), 1e-9)) * 2e-5
        for size, side, nudge in itertools.product((0, *2.0 ** np.arange(30)), (1, -1), nudges):
            play = under_contract(self.game, stage, printed(offset + size * side * nudge))
            gained = play.staying_share() - share
            if gained > _MOST_GAINED:
                break
            if gained > -1e-12 and play.is_accepted_on_average >= self.is_accepted_on_average:
                return NamedContract.of(play).contract
        return self._formulas(in_full=True)


def named_contract(play: OneRoundPlay, is_constrained: bool) -> NamedContract:
    return (AcceptedContract if is_constrained else NamedContract).of(play)
