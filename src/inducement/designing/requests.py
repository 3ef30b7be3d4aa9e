"""From the arguments of `design` to a checked brief."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

from inducement.cases.case import Case
from inducement.cases.rows import PRESENCE
from inducement.designing.brief import Brief, Requirement, variants_over
from inducement.spec import limits
from inducement.spec.checking import require_known
from inducement.spec.documents import number_at
from inducement.spec.errors import InputError, located
from inducement.spec.formulas import Scope
from inducement.spec.keep import DEFAULT_KEEP, Keep, parse_keep
from inducement.spec.settings import using
from inducement.spec.spans import Interval, spans_from

Against: TypeAlias = str | Sequence[str] | Mapping[str, float] | None
"""A strategy's name, several names, or a share for each name. None is the worst of them."""


def brief_for(
    case: Case,
    against: Against = None,
    *,
    usual: Sequence[str] = (),
    worst_case: bool = False,
    keep: Any = None,
    require: str | Sequence[str] = (),
    uncertain: Mapping[str, Any] | None = None,
) -> Brief:
    """`usual` are the strategies to design for if none is named. They default to all."""
    shares = _shares(case, list(usual or case.strategies) if against is None else against)
    with located("uncertain"):
        spans = _spans(case, uncertain)
    is_mixed = isinstance(against, Mapping)
    if worst_case and is_mixed and not spans:
        raise InputError("the worst case takes no shares. Name the strategies without them.")
    is_worst = (worst_case or against is None) and len(shares) > 1 and not is_mixed
    texts = [require] if isinstance(require, str) else require
    brief = Brief(
        case,
        tuple(shares),
        None if is_worst else shares,
        _keep(case, parse_keep(keep)),
        tuple(_requirement(case, text) for text in texts),
        spans,
        is_worst_variant=worst_case and bool(spans),
    )
    brief = dataclasses.replace(brief, variants=variants_over(spans))
    for variant in brief.variants:
        with located("uncertain"):
            brief.case_with(variant.overrides)
    return brief


def _shares(case: Case, against: str | Sequence[str] | Mapping[str, float]) -> dict[str, float]:
    """Each named strategy's share of the population. They sum to one."""
    names = [against] if isinstance(against, str) else against
    given = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names, 1.0)
    require_known("against", given, case.strategies, "a strategy of this scenario")
    for name, share in given.items():
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= share < math.inf:
            raise InputError(f"against: {name}'s share must be a number, 0 or more, not {share!r}.")
    if not (total := sum(given.values())):
        raise InputError("against: name at least one strategy, with a share above zero.")
    return {name: float(share / total) for name, share in given.items() if share > 0}


def _keep(case: Case, given: Keep | None) -> Keep | None:
    game = case.game
    if game.outside_cost is None and given:
        raise InputError(
            "keep: no agent can stay out without agent.outside_cost. Give that too, as in "
            "--set agent.outside_cost=0."
        )
    if given is None and game.outside_cost is not None and not game.prices_leaving:
        return DEFAULT_KEEP
    return given or None


def _requirement(case: Case, text: Any) -> Requirement:
    parts = re.fullmatch(r"\s*([^<>=≤≥]+?)\s*(<=?|>=?|≤|≥)\s*([^<>=]+)", str(text))
    if parts is None:
        raise InputError(f'require: write {text!r} as an outcome and a bound, as in "paid <= 60".')
    name, symbol, bound = parts.groups()
    game = case.game
    known = [*game.names.outcomes, "agent_cost", *PRESENCE * (game.outside_cost is not None)]
    if name in game.names.variables and name not in known:
        raise InputError(
            f"require: '{name}' is not an outcome. To bound its mean, add it under "
            "[outcomes]; to bound it in every round, give it a range under [plausible]."
        )
    require_known("require", [name], known, "an outcome")
    with located(f"require {text}"):
        return Requirement(name, symbol[0] in "<≤", Scope(game.parameters).number(bound))


def _spans(case: Case, given: Mapping[str, Any] | None) -> dict[str, Interval]:
    """Those given; or else the scenario's, less any whose number has been set outside its range."""
    if (scenario := case.scenario) is None:
        if given:
            raise InputError("a bare game has no numbers to move. Give a scenario.")
        return {}
    with using(scope := Scope(scenario.parameters)):
        spans = scenario.checked.spec.uncertain if given is None else spans_from(given)
    if given is None:
        values = {name: number_at(scenario.document, name, scope) for name in spans}
        spans = {
            name: span
            for name, span in spans.items()
            if (value := values[name]) is None or span.low <= value <= span.high
        }
    if len(spans) > limits.UNCERTAIN:
        raise InputError(f"give at most {limits.UNCERTAIN} ranges, not {len(spans)}.")
    return dict(spans)
