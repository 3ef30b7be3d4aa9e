"""A rule that is written as formulas."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.players import Observation, Principal
from inducement.model.protocol import Rule
from inducement.model.quadratic.conditional import has_degree
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.records import ReadsAnySlope, TakesEstimates
from inducement.numerics.arrays import Array, Tree, beside, namespace, pytree, static
from inducement.rules.estimating import EstimatingRule, publisher_for
from inducement.rules.readings import (
    has_records,
    lacks_peers,
    records_read,
    seen_by_rules,
    switches_in,
)
from inducement.spec.kinds import FormulaSettings
from inducement.spec.syntax import parse


class _FormulaState(NamedTuple):
    published: Array
    """As a gap from the mean path."""
    memory: Array


@pytree
class _FormulaRule(EstimatingRule, ReadsAnySlope, TakesEstimates):
    has_plain_memory: ClassVar[bool] = True

    following: Formulas
    """Each type's next estimate, then each next number of the memory."""
    is_given: Array
    """Whether each of those has a formula."""
    sources: Array
    """`[formulas, (y, u, conditions, stocks)]`: the records that each needs."""
    first_memory: Array
    is_affine: bool = static()

    @property
    def is_linear(self) -> bool:
        return self.is_affine

    def start(self, key: Array) -> _FormulaState:
        return _FormulaState(np.zeros(len(self.publisher.mean_path.start)), self.first_memory)

    def published(self, state: _FormulaState, t: Array) -> Array:
        return state.published

    def reading_under(self, game: QuadraticForm, slope: Array) -> Self:
        return self  # Its formulas take the signals as they stand.

    def started_from(self, state: _FormulaState, t: Array, gap: Array, marked: Array) -> Tree:
        return self.having_published(state, gap, marked)

    def having_published(self, state: _FormulaState, gap: Array, marked: Array) -> _FormulaState:
        return state._replace(published=jnp.where(marked, gap, state.published))

    def switches(self, state: _FormulaState, observation: Observation) -> Array:
        return switches_in([self.following], observation, state.memory)

    def update(self, state: _FormulaState, observation: Observation, key: Array) -> _FormulaState:
        types, values = (
            len(state.published),
            self.following(seen_by_rules(observation, state.memory)),
        )
        gaps = self.publisher.mean_path.gap(values[:types], observation.t + 1)
        is_known = self.is_given & has_records(observation, self.sources)
        is_known &= ~lacks_peers(observation, values)
        following = jnp.where(is_known, beside(gaps, values[types:]), beside(*state))
        return _FormulaState(following[:types], following[types:])


class Formula(FormulaSettings, Rule, kind="formula"):
    """Sets each type's next estimate by a formula, as in `next={"base": "max(base, sales)"}`.

    A formula may use the present estimates, the round's signals and conditions, the principal's
    actions, stocks that the principal can compute, and the rule's own `memory`. It gives the whole
    of the next value, so no trend is added. A type with no formula stays at its prior mean.

    Args:
        next: The formula for each type's next estimate.
        memory: Numbers of the rule's own, each with a `start` and a `next` formula.

    Example:
        >>> rule = inducement.rules.Formula(next={"theta": "max(theta, y)"})
        >>> inducement.check_rule(rule, "prototype")
    """

    def memory_size(self, game: Game) -> int:
        return len(game.names.types) + len(self.memory)

    def build(self, game: Game) -> Principal:
        trees, names = game.formulas_of(self), game.names
        keys = [f"next.{x}" for x in names.types] + [f"memory.{x}.next" for x in self.memory]
        following = game.function_of(
            {k: trees.get(k, parse("0")) for k in keys}, tuple(self.memory)
        )
        starts = [each.start for each in self.memory.values()]
        return _FormulaRule(
            publisher_for(game),
            following,
            np.array([key in trees for key in keys]),
            records_read(following, len(keys), names),
            namespace(starts).asarray(starts, dtype=float),
            has_degree(game, following, 1),
        )
