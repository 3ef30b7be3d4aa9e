"""Any linear rule, written out as a table of matrices for each round."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import PrivateAttr

from inducement.model.game import Game
from inducement.model.names import AGENT, Names
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearRule, Step
from inducement.model.quadratic.one_round import unlinked_stage
from inducement.model.quadratic.stage import Stage, stage_for
from inducement.numerics.arrays import Array, Tree, namespace, pytree, required
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import compiled, entry_at, over_rounds
from inducement.solvers.exact.dynamics import is_tiny
from inducement.spec.errors import InputError

ROLES = {
    "types": "types",
    "principal_actions": "principal's actions",
    "agent_actions": "agent's actions",
    "signals": "signals",
}
"""The fields of `Names` that a table must share with its game, and what users call them."""


@pytree
class TabulatedRule(LinearRule):
    """Each field of a `Step` is in `constant` or in the schedule, with a matrix for each mode."""

    constant: dict[str, Array]
    transition: Array
    stage: Stage | None
    stops_learning: Array | None

    def step(self, t: Array, entry: dict[str, Array], mode: Array) -> Step:
        matrices = self.constant | entry
        if isinstance(mode, int):
            return Step(**{name: each[mode] for name, each in matrices.items()})
        return Step(**entry_at(matrices, mode))

    def mode_transition(self) -> Array:
        return self.transition

    def constant_stage(self) -> Stage | None:
        return self.stage

    def exploration(self) -> Array | None:
        return self.stops_learning


@dataclass(frozen=True, eq=False)
class RuleTable:
    """A linear rule as plain numbers, apart from any game."""

    names: Names
    horizon: int
    history: int
    first_memory: Array
    mode_transition: Array
    matrices: dict[str, Array]
    """By field of `Step`: (rounds, modes, rows, columns). One round stands for all."""
    exploration: int | None = None

    def build(self, game: QuadraticGame) -> TabulatedRule:
        """The rule in a game with the same variables, and no more rounds than the table has."""
        self._require_fit(game)
        rounds, capacity = game.clock.rounds, game.clock.capacity
        order = [self.names.principal_actions.index(u) for u in game.names.principal_actions]
        types = [self.names.types.index(name) for name in game.names.types]
        signals = np.array([self.names.signals.index(name) for name in game.names.signals])
        known = 1 + len(self.first_memory)
        matrices = self.matrices | {
            "offset": self.matrices["offset"][:, :, order],
            "slope": self.matrices["slope"][:, :, order][..., signals],
            "estimate": self.matrices["estimate"][:, :, types],
            "update": self.matrices["update"][..., np.r_[:known, known + signals]],
        }
        slopes = matrices["slope"][:rounds]
        message = (
            "under this rule's slope, the agent's cost has no single minimum in this game. "
            "Design a rule for this game."
        )
        memory = required(_is_convex(game, slopes), self.first_memory, message, InputError)
        stage = stage_for(game, slopes[0, 0]) if (slopes == slopes[0, 0]).all() else None
        constant = {name: each[0] for name, each in matrices.items() if len(each) == 1}
        varying = {name: each for name, each in matrices.items() if len(each) > 1}
        require_room_for(capacity * sum(each[0].size for each in varying.values()))
        rows = np.minimum(np.arange(capacity), rounds - 1)
        schedule = {name: each[rows] for name, each in varying.items()}
        return TabulatedRule(
            game, memory, schedule, constant, self.mode_transition, stage, self.exploration
        )

    def _require_fit(self, game: QuadraticGame) -> None:
        for role, words in ROLES.items():
            own, wanted = getattr(self.names, role), getattr(game.names, role)
            if sorted(own) != sorted(wanted):
                raise InputError(
                    f"this rule is for another game: its {words} are {', '.join(own)}, and this "
                    f"game's are {', '.join(wanted)}. Design a rule for this game."
                )
        if self.horizon + self.history < game.clock.rounds:
            raise InputError(
                f"this rule covers {_span(self.horizon, self.history)}, and the game has "
                f"{_span(game.horizon, game.clock.history)}. Design it again with the longer "
                "horizon, or shorten the game's."
            )


def _span(horizon: int, history: int) -> str:
    return f"a horizon of {horizon:,}" + (f" after {history:,} of history" if history else "")


def _is_convex(game: QuadraticGame, slopes: Array) -> Array:
    """Whether the agent's cost has one minimum under every one of these slopes."""
    at, xp = game.positions, namespace(game.costs, game.signal)
    paid = np.eye(at.signals.stop)[:, at.principal_actions] @ slopes @ game.signal_by_action
    moved = unlinked_stage(game).lift[:, at.agent_actions] + paid
    curvature = moved.mT @ game.costs[AGENT] @ moved
    own = xp.diagonal(curvature, axis1=-2, axis2=-1)
    unit = xp.sqrt(xp.where(own > 0, own, 1.0))
    return (xp.linalg.eigvalsh(curvature / unit[..., None] / unit[..., None, :]) > 0).all()


def require_room_for(numbers: float) -> None:
    """Refuse a table that would not fit in memory."""
    require_memory(24.0 * numbers, "a table of this rule", "Shorten the horizon or its memory.")


def tabulate(rule: LinearRule) -> RuleTable:
    """Write out every round of a linear rule."""
    game, modes, memory = rule.game, rule.mode_transition(), len(rule.first_memory)
    require_room_for(game.clock.capacity * len(modes) * memory * (memory + game.costs.shape[1]))
    steps = _every_step(rule)._asdict().items()
    matrices = {name: each[: game.clock.rounds] for name, each in steps if each is not None}
    exploration = rule.exploration()
    stops_early = exploration is not None and exploration < game.clock.rounds
    return RuleTable(
        game.names,
        game.horizon,
        game.clock.history,
        np.asarray(rule.first_memory, float),
        np.asarray(modes, float),
        {name: each[:1] if (each == each[0]).all() else each for name, each in matrices.items()},
        int(exploration or 0) if stops_early else None,
    )


@compiled(tiny=is_tiny)
def _every_step(rule: LinearRule) -> Step:
    """The rule's `Step`, with each array as `[rounds, modes, rows, columns]`."""

    def record(nothing: Tree, t: Array, entry: Tree) -> Tree:
        steps = [rule.step(t, entry, mode) for mode in range(len(rule.mode_transition()))]
        return nothing, jax.tree.map(lambda *each: jnp.stack(each).astype(float), *steps)

    return over_rounds(record, (), rule.schedule, rule.game.clock)[1]


class Tabulated(Rule):
    """A rule that plays a table held in memory, such as the one that `design` finds."""

    _table: RuleTable = PrivateAttr()

    @classmethod
    def of(cls, table: RuleTable) -> Self:
        rule = cls()
        rule._table = table
        return rule

    @property
    def table(self) -> RuleTable:
        return self._table

    def replace(self, **changes: Any) -> Self:
        return super().replace(**changes).of(self.table)

    def memory_size(self, game: Game) -> int:
        return len(self.table.first_memory)

    def build(self, game: Game) -> TabulatedRule:
        return self.table.build(game.quadratic)
