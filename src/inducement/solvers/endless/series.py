"""One match's evaluations at growing lengths, and the evaluation that is their limit."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from inducement.model.game import Game
from inducement.solvers.by_type import ByType, Measure
from inducement.solvers.costs import Costs, total_weight
from inducement.solvers.endless.by_type import Blend, LimitByType
from inducement.solvers.endless.costs import total_regret
from inducement.solvers.endless.extrapolation import Limit
from inducement.solvers.endless.lengths import Convergence, LengthBudget
from inducement.solvers.interface import Evaluation, Job, Match, Presence

_PROBE = (0.3, 1.0)
"""Draws of the first type at which a burden is watched."""

Key = tuple[str, int]
"""A figure: a `Measure`, or the regret per round, or the gain at one of the job's discounts."""
_REGRET, _WORKED, _REMAINS = ("regret", 0), Measure("worked"), Measure("remains")


class Series:
    """Add evaluations until `is_over`, then take the `result`."""

    def __init__(self, job: Job, match: Match, effort: LengthBudget) -> None:
        game, own = job.game, float(job.game.principal_discount)
        self.job, self.discount, self.costs = job, own, len(game.names.costs)
        discounts: dict[Key, float] = {Measure("cost", i): own for i in range(self.costs)}
        discounts[_REGRET] = own
        for slot, each in enumerate(job.discounts):
            discounts["gain", slot] = each
            if job.wants_by_type:
                discounts[Measure("burden", slot)] = each
        if game.leaves_any_round:
            discounts |= {_WORKED: own, _REMAINS: 0.0}
        self.keys = list(discounts)
        # Myopic play is the baseline at every discount, once agents choose.
        is_baseline = match.is_myopic and (job.for_choice or game.prices_leaving)
        patiences = job.discounts if is_baseline else [match.timing.patience]
        self.wanted = np.array(
            [key[0] not in ("gain", "burden") or x in patiences for key, x in discounts.items()]
        )
        self.progress = Convergence(effort, np.array(list(discounts.values())))
        self.plays: list[Evaluation] = []
        self.failure: Evaluation | None = None

    @property
    def is_over(self) -> bool:
        return self.failure is not None or self.progress.is_final(self.wanted)

    def add(self, game: Game, play: Evaluation) -> None:
        if not play.costs:
            self.failure = play
            return
        mass = total_weight(game)
        nothing = Costs(0.0, 0.0, 0.0, 0.0, (0.0,) * len(game.names.outcomes))
        values = _by_key(play.costs, mass)
        errors = _by_key(play.stderrs or play.errors or [nothing] * len(play.costs), mass)
        draws = np.tile(_PROBE, (len(game.names.types), 1))
        for slot in range(len(self.job.discounts) * self.job.wants_by_type):
            assert play.by_type is not None
            burden = Measure("burden", slot)
            values[burden] = play.by_type.at(burden, draws).mean()
            errors[burden] = play.by_type.uncertainty(burden)
        if presence := play.presence:
            values |= {_WORKED: presence.rounds_worked, _REMAINS: 1 - presence.quit_share}
            errors[_WORKED] = presence.rounds_worked_uncertainty
            errors[_REMAINS] = presence.quit_share_uncertainty
        self.plays.append(play)
        self.progress.add(game.horizon, *([x[key] for key in self.keys] for x in (values, errors)))

    def result(self) -> Evaluation:
        """A figure that does not settle is NaN. So is the regret, unless it is discounted."""
        progress, limit = self.progress, self.progress.limit
        if self.failure and not (self.failure.diverges and limit and limit.settles[0]):
            return self.failure
        assert limit is not None
        last, limit = self.plays[-1], self._with_fallbacks(limit)
        figures, doubts = limit.of(progress.values), limit.error(progress.errors)
        if not progress.errors.any():  # What is left of a figure that dies away is no finding.
            figures = np.where(abs(figures) <= 2 * doubts, 0.0, figures)
        doubts = np.where(limit.settles, doubts, np.nan)
        values, errors = (dict(zip(self.keys, x.tolist(), strict=True)) for x in (figures, doubts))
        meets = bool((limit.is_final | ~limit.settles)[self.wanted].all())
        extra = [[each.extra_cost_stderr or 0.0] for each in self.plays]
        return dataclasses.replace(
            last,
            costs=self._costs(values),
            stderrs=self._costs(errors) if last.stderrs else (),
            errors=() if last.stderrs else self._costs(errors),
            extra_cost_stderr=last.extra_cost_stderr and float(limit.error(np.array(extra))[0]),
            meets_tolerance=last.meets_tolerance and (meets or not last.errors),
            presence=last.presence and self._presence(values, errors),
            by_type=last.by_type and self._by_type(limit),
            longest_played=progress.lengths[-1],
        )

    def _with_fallbacks(self, limit: Limit) -> Limit:
        """Agents must still choose, and a share always has a limit: take the longest game's.

        Where a share had not settled, anything down to zero is within its error.
        """
        kinds = np.array([key[0] for key in self.keys])
        taken = ~limit.settles & np.isin(kinds, ["burden", "remains", "worked"])
        longest = np.eye(len(self.plays))[:, -1:]
        doubt = np.where(kinds == "burden", 0.0, self.progress.values[-1])
        return limit._replace(
            weights=np.where(taken, longest, limit.weights),
            doubt=np.where(taken, doubt, limit.doubt),
            settles=limit.settles | taken,
        )

    def _costs(self, figures: dict[Key, float]) -> tuple[Costs, ...]:
        principal, agent, *outcomes = (figures["cost", i] for i in range(self.costs))
        regret = float(total_regret(figures[_REGRET], self.discount))
        return tuple(
            Costs(principal, agent, regret, figures["gain", slot], tuple(outcomes))
            for slot in range(len(self.job.discounts))
        )

    def _read_as(self, measure: Measure) -> Measure:
        """The long-run share of rounds worked is the share who stay, free of the ending's sway."""
        return _WORKED if measure == _REMAINS and self.discount == 1 else measure

    def _presence(self, values: dict[Key, float], errors: dict[Key, float]) -> Presence:
        keys = self._read_as(_REMAINS), _WORKED
        remains, worked = (min(max(values[key], 0.0), 1.0) for key in keys)
        return Presence(1 - remains, worked, *(errors[key] for key in keys))

    def _by_type(self, limit: Limit) -> ByType:
        weights = np.where(limit.settles, limit.weights, np.nan)
        parts, terms = [play.by_type for play in self.plays if play.by_type], {}
        for measure in (key for key in self.keys if isinstance(key, Measure)):
            place = self.keys.index(read := self._read_as(measure))
            weighted = [(x, part) for x, part in zip(weights[:, place], parts, strict=True) if x]
            terms[measure] = Blend(read, weighted, float(limit.doubt[place]))
        return LimitByType(terms)


def _by_key(costs: Sequence[Costs], mass: float) -> dict[Key, float]:
    first = costs[0]
    levels = (first.principal_cost, first.agent_cost, *first.outcomes)
    figures: dict[Key, float] = {("cost", i): level for i, level in enumerate(levels)}
    figures |= {("gain", slot): each.agent_gain for slot, each in enumerate(costs)}
    return figures | {_REGRET: first.regret / mass}
