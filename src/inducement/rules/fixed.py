"""The rule that never learns."""

from typing import ClassVar

import numpy as np

from inducement.model.game import Game
from inducement.model.players import Observation, Principal
from inducement.model.protocol import Rule
from inducement.model.quadratic.linear import Step
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.rules.estimating import EstimatingRule, publisher_for
from inducement.rules.filtered import filter_rule
from inducement.rules.published import PublishingRule, after_rounds


@pytree
class FixedRule(EstimatingRule):
    """In a game that is not quadratic. It has no state."""

    is_smooth: ClassVar[bool] = True
    has_plain_memory: ClassVar[bool] = True

    @property
    def is_linear(self) -> bool:
        return True

    def start(self, key: Array) -> Tree:
        return ()

    def published(self, state: Tree, t: Array) -> Array:
        return np.zeros(len(self.publisher.mean_path.start))

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        return ()


@pytree
class _TypelessRule(PublishingRule):
    """In a quadratic game with no type, both the estimate and the memory are empty."""

    def step(self, t: Array, entry: None, mode: Array) -> Step:
        return self.publishing(t, self.one[:0], self.one[:0])


class Fixed(Rule, kind="fixed"):
    """Never learns: always announces the contract for the prior mean.

    Example:
        >>> rule = inducement.rules.Fixed()
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.641
    """

    def build(self, game: Game) -> Principal:
        if game.why_not_quadratic:
            return FixedRule(publisher_for(game))
        if not game.names.types:
            return _TypelessRule(game.quadratic, np.zeros(0), None, game.quadratic.family)
        # As a filter that never publishes, it shares the other filter rules' programs.
        return filter_rule(game, after_rounds(game, []))
