"""What a design is asked for: whose play it must withstand, and what it may not do."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from inducement.cases.case import Case
from inducement.model.protocol import Strategy
from inducement.numerics.arrays import Array
from inducement.spec.keep import Keep
from inducement.spec.spans import Interval


class Requirement(NamedTuple):
    """A bound on an outcome, or on another figure of an audit's row."""

    name: str
    is_ceiling: bool
    bound: float

    def excess(self, value: Array) -> Array:
        """Positive where the bound is broken."""
        return value - self.bound if self.is_ceiling else self.bound - value


class Variant(NamedTuple):
    """One set of values for the uncertain numbers, and its weight in the mean cost."""

    overrides: Mapping[str, float]
    weight: float


AS_STATED = (Variant({}, 1.0),)


@dataclass(frozen=True, eq=False)
class Brief:
    """Every candidate is judged by the same brief, under each variant and each named strategy."""

    case: Case
    """With all the scenario's strategies, and the rules to compare with."""
    names: tuple[str, ...]
    """The strategies to design for."""
    shares: Mapping[str, float] | None
    """Their shares of the population, or None for the worst of them."""
    keep: Keep | None = None
    """The share who must take part; or that the mean burden must be within the outside cost."""
    requirements: tuple[Requirement, ...] = ()
    uncertain: Mapping[str, Interval] = field(default_factory=dict)
    variants: tuple[Variant, ...] = AS_STATED
    is_worst_variant: bool = False
    """Whether the cost is the highest among the variants, and not their mean."""
    burden_limits: Array | None = None
    """`[variants, strategies]`: today's mean burdens, for an agent with no outside cost."""

    @property
    def strategies(self) -> dict[str, Strategy]:
        return {name: self.case.strategies[name] for name in self.names}

    def case_with(self, overrides: Mapping[str, Any]) -> Case:
        """The case with some of its scenario's values changed. Players given in Python stay."""
        case = self.case
        if not overrides:
            return case
        scenario, rules, rest = case.scenario, dict(case.rules), dict(overrides)
        for name, rule in case.rules.items():
            if scenario is None or rule != scenario.rules.get(name):
                prefix = f"principal.rules.{name}."
                own = {
                    x.removeprefix(prefix): rest.pop(x) for x in overrides if x.startswith(prefix)
                }
                rules[name] = rule.replace(**own) if own else rule
        if scenario is None:
            return dataclasses.replace(case, rules=rules)
        changed = scenario.set(rest)
        rules = _followed(rules, scenario.rules, changed.rules)
        strategies = _followed(case.strategies, scenario.strategies, changed.strategies)
        return dataclasses.replace(
            case, game=changed.game, rules=rules, strategies=strategies, scenario=changed
        )

    def mixtures(self) -> Array:
        """`[terms, variants, strategies]`. The cost is the highest term, each a weighted sum."""
        by_variant = np.array([[each.weight for each in self.variants]])
        if self.is_worst_variant:
            by_variant = np.eye(len(self.variants))
        by_strategy = np.eye(len(self.names))
        if self.shares is not None:
            by_strategy = np.array([[self.shares[name] for name in self.names]])
        terms = by_variant[:, None, :, None] * by_strategy[:, None]
        return terms.reshape(-1, len(self.variants), len(self.names))

    def at_centre(self) -> "Brief":
        """The same brief with each uncertain number at the centre of its range."""
        limits = None if self.burden_limits is None else self.burden_limits[:1]
        centre = (self.variants[0]._replace(weight=1.0),)
        return dataclasses.replace(self, uncertain={}, variants=centre, burden_limits=limits)

    def as_stated(self) -> "Brief":
        """The same brief at the scenario's own numbers, with no limit from today's burdens."""
        return dataclasses.replace(self, uncertain={}, variants=AS_STATED, burden_limits=None)


def _followed(chosen: Mapping[str, Any], before: Mapping[str, Any], now: Mapping[str, Any]) -> dict:
    """Each of the chosen players that is the scenario's own, as it is now."""
    return {name: now[name] if each == before.get(name) else each for name, each in chosen.items()}


def variants_over(uncertain: Mapping[str, Interval]) -> tuple[Variant, ...]:
    """The centre of the ranges and some corners, at which each number is as often low as high.

    The weights are Simpson's: they give the mean of any cubic in one number, if it is spread evenly
    over its range. Up to three numbers get every corner.
    """
    from scipy.linalg import hadamard

    if not (count := len(uncertain)):
        return AS_STATED
    signs = hadamard(2 ** (count - 1).bit_length())[:, :count]
    signs = np.vstack([signs, -signs])  # With its mirror image, no pair stands in for a third.
    ends = np.array(list(uncertain.values()))
    corners = np.where(signs > 0, ends[:, 1], ends[:, 0])
    points = [(ends.mean(axis=1), 2 / 3), *((each, 1 / 3 / len(corners)) for each in corners)]
    return tuple(Variant(dict(zip(uncertain, x.tolist(), strict=True)), w) for x, w in points)
