"""Any linear rule, written out as a table of matrices for each round."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from pydantic import PrivateAttr

from inducement.model.game import Game
from inducement.model.names import AGENT, Names
from inducement.model.players import Principal, View
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearRule, Step
from inducement.model.quadratic.one_round import unlinked_stage
from inducement.model.quadratic.stage import Stage, stage_for
from inducement.model.round import World, world_of
from inducement.numerics.arrays import Array, Tree, is_traced, namespace, pytree, required
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import compiled, entry_at, over_rounds
from inducement.solvers.exact.derived import affine_matrices, unused_key
from inducement.solvers.exact.dynamics import is_tiny
from inducement.solvers.exact.pairings import gives_matrices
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
        if game.is_endless:
            if self.horizon == 1 or any(len(each) > 1 for each in self.matrices.values()):
                raise InputError(
                    f"this rule covers {_span(self.horizon, self.history)}, and the game has no "
                    f"last round. Set the horizon to {self.horizon:,} or less, or use a rule that "
                    "is the same in every round."
                )
        elif self.horizon + self.history < game.clock.rounds:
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
    is_convex = (xp.linalg.eigvalsh(curvature / unit[..., None] / unit[..., None, :]) > 0).all(-1)
    if game.risk_aversion is None or is_traced(game, slopes):
        return is_convex.all()
    # Risk only adds curvature, and may supply all that the expected cost lacks.
    return all(stage_for(game, slope).convex for slope in np.unique(slopes[~is_convex], axis=0))


def require_room_for(numbers: float) -> None:
    """Refuse a table that would not fit in memory."""
    require_memory(24.0 * numbers, "a table of this rule", "Shorten the horizon or its memory.")


def tabulate(rule: LinearRule) -> RuleTable:
    """Write out every round of a linear rule."""
    game, modes = rule.game, rule.mode_transition()
    _require_room(game, len(modes), len(rule.first_memory))
    return _table(game, rule.first_memory, modes, _every_step(rule), rule.exploration())


def written_out(rule: LinearRule) -> TabulatedRule:
    """The same, inside a program. Its matrices stay as they are if it is put in another game."""
    steps = {name: x for name, x in _every_step(rule)._asdict().items() if x is not None}
    fixed = rule.mode_transition(), rule.constant_stage(), rule.exploration()
    return TabulatedRule(rule.game, rule.first_memory, steps, {}, *fixed)


def with_matrices(principal: Principal, game: Game) -> LinearRule:
    """Any rule that the exact solver takes in a quadratic game, as one that gives its matrices."""
    if gives_matrices(principal, game):
        return principal
    memory = _first_memory(principal)
    _require_room(game.quadratic, 1, len(memory))
    steps = _differentiated_steps(principal, world_of(game))
    table = _table(game.quadratic, memory, np.ones((1, 1)), steps, principal.exploration())
    return table.build(game.quadratic)


def _require_room(game: QuadraticGame, modes: int, memory: int) -> None:
    require_room_for(game.clock.capacity * modes * memory * (memory + game.costs.shape[1]))


def _table(
    game: QuadraticGame, memory: Array, modes: Array, steps: Step, exploration: Array | None
) -> RuleTable:
    rounds = game.clock.rounds
    matrices = {name: x[:rounds] for name, x in steps._asdict().items() if x is not None}
    return RuleTable(
        game.names,
        game.horizon,
        game.clock.history,
        np.asarray(memory, float),
        np.asarray(modes, float),
        {name: each[:1] if (each == each[0]).all() else each for name, each in matrices.items()},
        int(exploration) if exploration is not None and exploration < rounds else None,
    )


@compiled()
def _first_memory(principal: Principal) -> Array:
    return ravel_pytree(principal.start(unused_key()))[0]


@compiled()
def _differentiated_steps(principal: Principal, world: World) -> Step:
    """As `_every_step`, from the derivatives of the rule's functions in its memory r and in y."""
    key, names = unused_key(), world.game.names
    first, as_state = ravel_pytree(principal.start(key))

    def play(t: Array, inputs: Array) -> Tree:
        state, signal = as_state(inputs[: len(first)]), inputs[len(first) :]
        contract = principal.announce(state, t, key)
        # The rule sees neither the type nor the action, so any will do.
        view = View(t, contract.estimate, contract, state, np.zeros(0), np.zeros(0))
        played = world.settle(view, np.zeros(len(names.agent_actions)), signal)
        following = ravel_pytree(principal.update(state, world.observation(t, played), key))[0]
        return (contract.offset, contract.estimate, following), contract.slope

    def record(nothing: Tree, t: Array, _: None) -> Tree:
        matrices, slope = affine_matrices(partial(play, t), len(first) + len(names.signals))
        (offset, estimate, update), known = (each[None, 1:] for each in matrices), 1 + len(first)
        return nothing, Step(offset[..., :known], slope[None], estimate[..., :known], update)

    return over_rounds(record, (), None, world.game.clock)[1]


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
