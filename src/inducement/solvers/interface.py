"""What every solver can be asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from inducement.model.game import Game
from inducement.model.players import Agent, Principal
from inducement.numerics.arrays import Array
from inducement.simulate.simulation import Sampling
from inducement.solvers.by_type import ByType
from inducement.solvers.costs import Costs
from inducement.solvers.traces import Breach, Trace
from inducement.spec.errors import InfiniteRiskError, NoEquilibriumError, UnboundedGainError
from inducement.spec.limits import DEFAULT_TOLERANCE


class Timing(NamedTuple):
    """What a match's settings say about its long run."""

    period: int = 1
    """The rule repeats after this many rounds."""
    start: int = 0
    """The last round in which a player is set to change its ways."""
    patience: float = 1.0
    """The discount at which the agent's gain and burden must settle."""


NO_TIMING = Timing()


class Match(NamedTuple):
    """A built rule, and who plays against it. With neither `agent` nor `discount`, a myopic agent.

    The players may have been built for a longer game. Only this game's rounds are played.
    """

    principal: Principal
    agent: Agent | None = None
    discount: float | None = None
    """If given, the agent best-responds at this discount. `agent` is then None, or is that best
    response as an earlier evaluation found it."""
    label: str = "this pairing"
    """What to call it in messages."""
    planned_for: Game | None = None
    """A longer game, in which the exact solver is to find the best response."""
    rebuilt: "Callable[[Game], Match] | None" = None
    """With no last round: the same match, with its players built for a game of another length."""
    timing: Timing = NO_TIMING
    colludes: bool = False
    """Whether the agent's group plans for its least total cost, and not each for its own."""

    def played_in(self, game: Game) -> "Match":
        assert self.rebuilt is not None
        return self.rebuilt(game)

    @property
    def is_myopic(self) -> bool:
        return self.agent is None and self.discount is None

    @property
    def needs_best_response(self) -> bool:
        return self.agent is None and self.discount is not None


@dataclass(frozen=True)
class Accuracy:
    """The user's say in how pairings are evaluated."""

    method: str = "auto"
    """One of `choice.METHODS`."""
    sampling: Sampling = field(default_factory=Sampling)
    tolerance: float = DEFAULT_TOLERANCE
    """The relative error at which a grid is fine enough."""
    progress: Callable[[str], None] | None = None
    """Called with a line of text now and then, during long work."""

    def keeping(self, *, curves: bool, paths: int = 0) -> Self:
        """The same, but for what is kept besides each pairing's totals."""
        return replace(self, sampling=replace(self.sampling, curves=curves, paths=paths))


@dataclass(frozen=True, eq=False)
class Job:
    """A game, and how its pairings are to be evaluated."""

    game: Game
    accuracy: Accuracy = field(default_factory=Accuracy)
    discounts: tuple[float, ...] = (1.0,)
    """Those at which the agent's gain is wanted. The first is always 1."""
    for_choice: bool = False
    """Whether agents choose among this and other offers, so that every figure is needed by type."""

    @property
    def sampling(self) -> Sampling:
        return self.accuracy.sampling

    @property
    def patiences(self) -> tuple[float, ...]:
        """The discounts at which the agent's burden needs a sum of its own, after the costs'.

        The sum of `agent_cost` serves for discount 1, unless risk or the principal's weights part
        the two.
        """
        is_shared = self.game.risk_aversion is None and not self.game.is_endless
        return self.discounts[is_shared:]

    def slot_of(self, match: Match) -> int:
        """The place among `discounts` of the one at which a match's row takes its gain."""
        patience = match.timing.patience if match.discount is None else match.discount
        return self.discounts.index(patience) if patience in self.discounts else 0

    @property
    def wants_by_type(self) -> bool:
        return self.for_choice or self.game.outside_cost is not None

    @property
    def wants_curves(self) -> bool:
        """The chance of leaving a plausible range is read from the curves."""
        return self.sampling.curves or self.game.plausible is not None


class Presence(NamedTuple):
    """How long agents stay. Each uncertainty is a grid's error, or else a standard error."""

    quit_share: float
    """The share who do not work the last round."""
    rounds_worked: float
    """The expected share of scored rounds, weighted as `agent_cost` is."""
    quit_share_uncertainty: float = 0.0
    rounds_worked_uncertainty: float = 0.0


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What a match costs. An unbounded one has no `costs`."""

    method: str
    costs: tuple[Costs, ...] = ()
    """For each of the job's discounts. They differ only in `agent_gain`."""
    stderrs: tuple[Costs, ...] = ()
    """Of sampled costs."""
    extra_cost_stderr: float | None = None
    """Of the principal's cost less that under myopic play, on the same draws."""
    errors: tuple[Costs, ...] = ()
    """Of costs from a grid: how far each may be from the truth."""
    meets_tolerance: bool = True
    quantiles: dict[str, float] = field(default_factory=dict)
    """Of the principal's cost per round, across simulated runs."""
    by_type: ByType | None = None
    """Given if the job wants it."""
    presence: Presence | None = None
    """Given if the agent may leave in any round. Costs then count absent rounds too."""
    breaches: tuple[Breach, ...] = ()
    trace: Trace | None = None
    paths: Array | None = None
    """`Played.recorded`, by run and round."""
    diverges: bool = False
    """Whether it is unbounded because play overflows, and not for want of a best response."""
    is_too_risky: bool = False
    """Whether it is unbounded because a certainty equivalent that it needs is infinite."""
    has_no_equilibrium: bool = False
    """Whether it has no costs because a group has no single equilibrium, or the rule found none."""
    found: Agent | None = None
    """A best response that was slow to find, for `Match.agent` in a later evaluation."""
    longest_played: int | None = None
    """With no last round: the horizon of the longest game behind the figures, and behind `found`.
    A figure that had not settled by then is NaN."""

    @classmethod
    def unbounded(cls, method: str, error: UnboundedGainError) -> Self:
        """That of a match whose search for a best response ended in this error."""
        return cls(
            method,
            is_too_risky=isinstance(error, InfiniteRiskError),
            has_no_equilibrium=isinstance(error, NoEquilibriumError),
        )


class KnownTypeCost(NamedTuple):
    """The principal's cost per round under the contract for the true type, with a myopic agent."""

    value: float
    stderr: float | None = None
    error: float | None = None


class Solver(ABC):
    """One way to find best responses and costs. `solvers.choice` picks among them."""

    @abstractmethod
    def method_for(self, match: Match) -> str:
        """The word that marks this match's row, as in `Evaluation.method`."""

    @abstractmethod
    def obstacle(self, game: Game, match: Match) -> str | None:
        """Why it cannot evaluate this match, as a clause; None if it can."""

    def is_slow(self, game: Game, match: Match) -> bool:
        """Whether a match that it can evaluate takes so long that it must be asked for by name."""
        return False

    @abstractmethod
    def best_response(self, job: Job, principal: Principal, discount: Array) -> Agent:
        """The agent who minimises `Σ discount^(t−1)·cost` against a rule.

        Raises `UnboundedGainError` if that sum has no minimum.
        """

    @abstractmethod
    def evaluate(self, job: Job, matches: Sequence[Match]) -> list[Evaluation]:
        """Each match's costs, and its curves if the job wants them. Matches may share work."""

    @abstractmethod
    def known_type_cost(self, job: Job) -> KnownTypeCost | None:
        """The benchmark for regret, or None if this solver cannot compute it."""
