"""What randomised pilot would identify the numbers that a log left open, and how large it must be.

A few pilots are simulated at the fitted numbers. A standard error falls as one over the root of
the number of agents, so one of s from n agents gives a 95% margin of m from `n·(1.96·s/m)²`.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inducement.cases.guesses import discounts_of
from inducement.files.scenario import Scenario
from inducement.fitting.choice import ENGINES
from inducement.fitting.comparable import comparable_rules
from inducement.fitting.estimates import REACH
from inducement.fitting.request import FitRequest
from inducement.fitting.simulated_pilots import PILOT_AGENTS, PilotArm, PilotSimulator
from inducement.fitting.unknowns import DISCOUNT, restarted
from inducement.fitting.verdict import FEWEST_ROUNDS
from inducement.rules.fixed import Fixed
from inducement.spec.errors import InducementError
from inducement.spec.uses import CIRCUMSTANCES, parameters_in

ADDED_RULE = "fixed"
_DISCOUNT_MARGIN, _RELATIVE_MARGIN = 0.1, 0.2
_USUAL_DISCOUNT = 0.9
_RAISED = 1.5
"""A pilot multiplies a parameter of the contract by this."""
_BEARABLE = 0.25
"""The share of their payoff that a pilot's terms may cost agents."""
_FEWEST_AGENTS, _MOST_AGENTS = 100, 10**7
_MOST_ROUNDS = 24
_AS_GOOD, _FAR_MORE = 1.15, 10
"""By its agents over the long pilot's, a short one replaces it, stands beside it, or is dropped."""
_MOST_TRIED = {"exact": 6, "grid": 3}
"""Of the rules, of the contract's parameters, and of the pilots for one number."""


class PilotSize(NamedTuple):
    agents: int
    """In all the arms together."""
    rounds: int
    """On record, with the scenario's rounds of history."""


class Pilot(NamedTuple):
    """A pilot that would give one number to within `margin`, 95 times in 100, if it is `value`."""

    name: str
    value: float
    margin: float
    arms: tuple[PilotArm, ...]
    sizes: tuple[PilotSize, ...]
    """Any one of these would do. The longest comes first."""


def pilots_for(
    names: Sequence[str],
    fitted: Scenario,
    request: FitRequest,
    maximum: Mapping[str, float],
    method: str,
) -> dict[str, Pilot | None]:
    """For each name, the smallest of the pilots tried; None if none of them would identify it."""
    if not names:
        return {}
    planner = _PilotPlanner(fitted, request, maximum, method)
    return {name: planner.best_for(name) for name in names}


class _PilotPlanner:
    def __init__(
        self, fitted: Scenario, request: FitRequest, maximum: Mapping[str, float], method: str
    ) -> None:
        self.stated = request.stated
        if not any(isinstance(x, Fixed) or name == ADDED_RULE for name, x in fitted.rules.items()):
            fitted = fitted.set({f"principal.rules.{ADDED_RULE}": {"kind": "fixed"}})
        self.scenario, self.request, self.maximum, self.method = fitted, request, maximum, method
        self.simulator, self.most = PilotSimulator(fitted), _MOST_TRIED.get(method, 3)
        # The log's own rule is the natural control, and one that never learns the natural contrast.
        self.rules = sorted(
            comparable_rules(fitted, method),
            key=lambda x: (x not in request.rules, not isinstance(fitted.rules[x], Fixed)),
        )[: self.most]
        clock = fitted.game.clock
        self.rounds = min(clock.rounds, clock.history + _MOST_ROUNDS)
        self._stderrs: dict[tuple, dict[str, float]] = {}

    def best_for(self, name: str) -> Pilot | None:
        value, discount = self.maximum[name], self.maximum.get(DISCOUNT, 0.0)
        if name == DISCOUNT:
            # A lower discount shows less, and so sets how far down the interval reaches.
            value = self._assumed_discount()
            discount = max(value - _DISCOUNT_MARGIN / 2, value / 2)
        tried = itertools.islice(self._designs(name, discount), self.most)
        able = (x for x in tried if self._stderr(name, x, discount, self.rounds) < math.inf)
        if not (designs := list(itertools.islice(able, 1 if self.method == "grid" else 2))):
            return None
        errors = [self._stderr(name, arms, discount, self.rounds) for arms in designs]
        least = min(errors)
        # An earlier design is simpler, and serves unless it needs over twice as many agents.
        arms = next(x for x, error in zip(designs, errors, strict=True) if error**2 <= 2 * least**2)
        longest = self._stderr(name, arms, discount, self.rounds)
        margin = _DISCOUNT_MARGIN if name == DISCOUNT else _RELATIVE_MARGIN * abs(value)
        margin = margin or REACH * longest
        # So few agents would do that the large-sample theory is in doubt, so promise more of more.
        margin = min(margin, REACH * longest * math.sqrt(PILOT_AGENTS / _FEWEST_AGENTS))
        sizes = [
            PilotSize(_rounded_up(agents), rounds)
            for rounds in self._lengths()
            for error in [self._stderr(name, arms, discount, rounds)]
            if (agents := PILOT_AGENTS * (REACH * error / margin) ** 2) < _MOST_AGENTS
        ]
        fewest = min((each.agents for each in sizes), default=0)
        sizes = [each for each in sizes if each.agents <= _FAR_MORE * fewest]
        sizes = sizes[-1:] if sizes and sizes[-1].agents <= _AS_GOOD * fewest else sizes
        return Pilot(name, value, margin, arms, tuple(sizes)) if sizes else None

    def _assumed_discount(self) -> float:
        """The fitted one, or else the scenario's, if it is not at an end of its range."""
        stated = sorted(discounts_of(self.stated.strategies.values()), reverse=True)
        tried = [self.maximum.get(DISCOUNT, 0.0), *stated]
        return next((each for each in tried if 0 < each < 1), _USUAL_DISCOUNT)

    def _lengths(self) -> list[int]:
        """The whole game, and where it is quick to try, a short pilot too."""
        history = self.scenario.game.clock.history
        short = max(history + (self.rounds - history) // 3, FEWEST_ROUNDS)
        return [self.rounds, *[short] * (short < self.rounds and self.method != "grid")]

    def _designs(self, name: str, discount: float) -> Iterator[tuple[PilotArm, ...]]:
        """The simplest first."""
        if not self.rules:
            return
        own = PilotArm(self.rules[0])
        if name != DISCOUNT and "." in name:  # A setting of a type may only need more rounds.
            yield (own,)
        if name == DISCOUNT:
            yield from self._two_rules(discount)
        elif other := self._other_setting(own, discount):
            yield own, other
        elif len(self.rules) > 1:
            yield own, PilotArm(self.rules[1])

    def _two_rules(self, discount: float) -> Iterator[tuple[PilotArm, ...]]:
        """Pairs, by how much looking ahead differs in them. The first has the log's own rule."""
        shifts = {}
        for arm in map(PilotArm, self.rules):
            with contextlib.suppress(InducementError):
                ahead, myopic = (self.simulator.signals(arm, x, self.rounds) for x in (discount, 0))
                shifts[arm] = ahead - myopic
        pairs = list(itertools.combinations(shifts, 2))
        pairs.sort(key=lambda pair: -_contrast(shifts[pair[0]], shifts[pair[1]]))
        with_own = [pair for pair in pairs if pair[0].rule in self.request.rules]
        yield from dict.fromkeys([*with_own[:1], *pairs])

    def _other_setting(self, own: PilotArm, discount: float) -> PilotArm | None:
        """The same rule, with whichever parameter of the contract moves the signals most.

        Terms that cost agents dear could seldom be offered. If all do, the mildest is taken.
        """
        document, merits = self.scenario.document, dict[PilotArm, tuple[float, float]]()
        free = parameters_in(document, "principal.contract") - parameters_in(
            document, *CIRCUMSTANCES, "agent.cost", "stocks", "principal.slope"
        )
        values = [
            (x, value) for x, value in self.scenario.parameters.items() if x in free and value
        ]
        for count, (name, value) in enumerate(values[: 2 * self.most]):
            if count >= self.most and any(not harm for harm, _ in merits.values()):
                break
            arm = own._replace(settings=((name, float(f"{_RAISED * value:.2g}")),))
            with contextlib.suppress(InducementError):
                both = (self.simulator.signals(x, discount, self.rounds) for x in (own, arm))
                if (contrast := _contrast(*both)) > 1e-12:
                    before, after = (self.simulator.agent_cost(x, discount) for x in (own, arm))
                    merits[arm] = min(before + _BEARABLE * abs(before) - after, 0.0), contrast
        return max(merits, key=lambda arm: merits[arm], default=None)

    def _stderr(self, name: str, arms: tuple[PilotArm, ...], discount: float, rounds: int) -> float:
        """From `PILOT_AGENTS` agents, in a fit of the same unknowns."""
        key = arms, discount, rounds
        if key not in self._stderrs:
            self._stderrs[key] = {}
            with contextlib.suppress(InducementError):
                records, parts = self.simulator.log(arms, discount, rounds)
                unknowns = restarted(self.request.unknowns, self.maximum)
                request = FitRequest(
                    self.scenario, records, unknowns, parts, self.request.round_effects
                )
                at = {**self.maximum, DISCOUNT: discount}
                if (engine := ENGINES[self.method]).obstacle(request) is None:
                    self._stderrs[key] = engine.standard_errors(request, at)
        return self._stderrs[key].get(name, math.inf)


def _contrast(first: np.ndarray, second: np.ndarray) -> float:
    """The mean squared gap between two arms' signals, where the agent works in both."""
    return float(np.mean(np.nan_to_num(first - second) ** 2))


def _rounded_up(count: float) -> int:
    """To two significant digits."""
    unit = 10 ** max(math.floor(math.log10(count)) - 1, 1)
    return unit * math.ceil(count / unit - 1e-9)
