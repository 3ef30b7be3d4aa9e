"""What a fit computes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inducement.cases.guesses import Guess
from inducement.files.scenario import Scenario
from inducement.fitting.choice import engines_for, method_for
from inducement.fitting.comparison import LogBesideModel, log_beside_model
from inducement.fitting.engine import EngineFit
from inducement.fitting.knowledge import Knowledge, knowledge_from, same_sign, shapes_play
from inducement.fitting.misfit import FailedCheck, failed_checks, failed_pay_checks
from inducement.fitting.pilots import Pilot, pilots_for
from inducement.fitting.request import FitRequest
from inducement.fitting.sensitivity import BestRule, best_rule
from inducement.fitting.unknowns import DISCOUNT, nameable
from inducement.replay.pay import PayCheck, check_pay, joined_checks
from inducement.replay.replayer import replayer_for
from inducement.replay.whole_log import Replay, is_random, replay

FITTED_STRATEGY = "fitted"
_SAVED_DIGITS = 10
_NEXT_TO_NOTHING = 0.01
"""An interval that starts below this share of its end."""


@dataclass(frozen=True, eq=False)
class FitData(EngineFit):
    """An engine's fit, with what was asked and the checks of its residuals."""

    request: FitRequest
    method: str
    """The engine: `exact` or `grid`."""
    wants_advice: bool | None = None
    """The user's say in `gives_advice`."""

    @property
    def gives_advice(self) -> bool:
        """Whether to compare the rules and plan pilots. A grid's test for gaming is slow enough."""
        if self.wants_advice is None:
            return self.method != "grid" or self.gaming is None
        return self.wants_advice

    @property
    def stated(self) -> Scenario:
        """The scenario as it was given."""
        return self.request.stated

    @property
    def rule(self) -> str | None:
        """The rule that set the contracts, if there was one for all agents."""
        rules = self.request.rules
        return next(iter(rules)) if len(rules) == 1 else None

    @cached_property
    def scenario(self) -> Scenario:
        """The fitted scenario, with each estimate's interval under [uncertain].

        Agents found to game the rule join it as the strategy `fitted`.
        """
        settings: dict[str, Any] = {
            name: float(f"{value:.{_SAVED_DIGITS}g}") for name, value in self.maximum.items()
        }
        discount = settings.pop(DISCOUNT, None)
        if self.gaming is not None and self.gaming.detected:
            strategy = {"kind": "forward-looking", "discount": discount}
            settings[f"agent.strategies.{FITTED_STRATEGY}"] = strategy
        spans = {name: list(span) for name, span in self.stated.checked.spec.uncertain.items()}
        for name, each in self.found.items():
            if name != DISCOUNT and each.interval and all(map(math.isfinite, each.interval)):
                ends = same_sign(each) if name in self.request.effort_costs else each.interval
                low, high = (float(f"{end:.{_SAVED_DIGITS}g}") for end in ends)
                spans |= {name: [low, high]} if low < high else {}
        return self.stated.set(settings | ({"uncertain": spans} if spans else {}))

    @cached_property
    def knowledge(self) -> Knowledge:
        """Which numbers came from the log, and which are still guesses."""
        return knowledge_from(self, self.scenario)

    @property
    def open_numbers(self) -> list[Guess]:
        """The guesses and the loose estimates, with the discount first."""
        known = self.knowledge
        return sorted([*known.loose, *known.guesses], key=lambda each: each.name != DISCOUNT)

    @cached_property
    def best_rule(self) -> BestRule | None:
        """The cheapest of the scenario's rules, and which open numbers that choice turns on."""
        if not self.gives_advice:
            return None
        return best_rule(self.scenario, self.knowledge.discount, self.open_numbers, self.method)

    @cached_property
    def pilots(self) -> dict[str, Pilot | None]:
        """For each unknown that the log left open, a pilot that would identify it, if one would."""
        asked = [*self.unidentified, *(each.name for each in self.knowledge.loose)]
        names = [x for x in self.found if x in asked and shapes_play(self.stated, x)]
        names = [x for x in names if x not in self.knowledge.following]  # Another's pilot serves.
        if not self.gives_advice or self.request.game.peers:  # Pilots assign agents one by one.
            return {}
        known, assumed = nameable(self.stated), dict[str, float]()
        for name in (x for x in names if x != DISCOUNT):
            low, high = self.found[name].interval or (math.inf, 0.0)
            # No pilot gives a share of next to nothing, so plan for a number that the log allows.
            if low <= _NEXT_TO_NOTHING * max(high, 0.0):
                stated = known[name].value(known[name].start)
                assumed[name] = stated if low <= stated <= high else (low + high) / 2
        scenario, maximum = self.scenario.set(assumed), self.maximum | assumed
        return pilots_for(names, scenario, self.request, maximum, self.method)

    @cached_property
    def _replays(self) -> list[Replay]:
        """Of each arm. Empty if a rule is not known, or draws its contracts at random."""
        found = []
        for arm in self.request.arms:
            replayer = replayer_for(arm.game, arm.name, arm.rule, int(arm.records.coming.max()))
            found.append(replay(replayer, arm.records, in_full=True))
            if is_random(replayer, arm.records, found[-1]):
                return []
        return found

    @cached_property
    def pay_check(self) -> PayCheck | None:
        """The rows whose logged pay is not the contract's. None without pay or a known rule."""
        if self.request.records.log.actions is None or not self._replays:
            return None
        arms = self.request.arms
        pairs = zip(arms, self._replays, strict=True)
        return joined_checks(arms, [check_pay(arm.game, arm.records, x) for arm, x in pairs])

    @cached_property
    def beside_model(self) -> LogBesideModel:
        """The log and the fitted model, by round and round each threshold."""
        arms = self.request.arms if self._replays else []
        return log_beside_model(self.request.game, self.errors, arms, self._replays)

    @cached_property
    def failed_checks(self) -> list[FailedCheck]:
        """A straight pay curve needs no check of its own, as it passes if the signals do."""
        game = self.request.game
        failed = failed_checks(self.errors, game.names.signals)
        if not game.contract_is_affine:
            failed += failed_pay_checks(self.beside_model.by_round, game.names.principal_actions)
        return failed


def run_fit(request: FitRequest, method: str = "auto", advice: bool | None = None) -> FitData:
    """Fit with the engine that suits the request."""
    method = method_for(request, method)
    found = engines_for(request)[method].fit(request)
    return FitData(**vars(found), request=request, method=method, wants_advice=advice)
