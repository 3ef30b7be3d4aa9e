"""What a rule may offer for real records, which have gaps and may not follow its contracts."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

from inducement.model.players import Observation
from inducement.model.quadratic.contracts import ContractFamily
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.linear import LinearState
from inducement.model.quadratic.one_round import myopic_play
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array, Tree


class RecordState(NamedTuple):
    """A linear rule's state, and what it keeps beside that because records have gaps."""

    linear: LinearState
    ledger: Tree


class ReadsAnySlope(ABC):
    """A rule that can learn exactly from a round played under a slope other than its own."""

    @abstractmethod
    def reading_under(self, game: QuadraticForm, slope: Array) -> Self:
        """The same rule, expecting the signals that a myopic agent sends under this slope."""


class AveragesReadings(ABC):
    """A rule that averages past readings, some of which may be raw signals."""

    @property
    @abstractmethod
    def is_raw(self) -> Array:
        """Whether each type's reading is a formula of the signals."""

    @abstractmethod
    def filled_from(self, state: Tree, record: Observation, unread: Array) -> tuple[Tree, Array]:
        """The state, had every earlier reading of the `unread` types been this record's.

        Also gives the types that the record reads. The others are left as they were.
        """


class TakesEstimates(ABC):
    """A rule that can go on from estimates that a log gives, for the types that are `marked`.

    Each estimate is a gap from the type's mean path in round t.
    """

    @abstractmethod
    def started_from(self, state: Tree, t: Array, gap: Array, marked: Array) -> Tree:
        """The state in round t, had this been the prior mean and nothing been learnt yet."""

    def having_published(self, state: Tree, gap: Array, marked: Array) -> Tree:
        """The state, had it published this. Readings and beliefs stay as they are."""
        return state


def measurement_under(game: QuadraticForm, slope: Array) -> Array:
    """Under this slope and myopic play, y = measurement·(1, θ, offset) + noise."""
    return myopic_play(stage_for(game, slope))[game.positions.signals]


def family_under(game: QuadraticForm, family: ContractFamily, slope: Array) -> ContractFamily:
    """A family for reading signals sent under another slope. Its offsets are unchanged."""
    return family._replace(stage=stage_for(game, slope), measurement=measurement_under(game, slope))
