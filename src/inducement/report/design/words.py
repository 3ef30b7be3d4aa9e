"""A plan's terms, in words that the people paid could follow."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from inducement.designing.linear.tuning import Tuned
from inducement.designing.plans.knobs import Knob
from inducement.designing.plans.run import Plan
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.report.numbers import format_number
from inducement.report.wording import counted, listed
from inducement.spec import kinds

_MOST_TERMS = 4


def shown(value: Any) -> str:
    """A knob's value, with all the digits that a plan gives it."""
    if isinstance(value, Sequence):
        return "/".join(map(shown, value))
    return format_number(value, 8)


def changes(plan: Plan) -> str:
    """Such as "raise commission from 0.2 to 0.39 and lower cap from 80 to 60"."""

    def change(knob: Knob) -> str:
        value, name = plan.settings[knob.name], knob.name
        verb = "change" if knob.is_weights else "raise" if value > knob.today else "lower"
        if name.startswith("principal.rules."):
            *_, owner, setting = knob.label.split(".")
            name = f"{'the rule' if owner == plan.rule else owner}'s {setting}"
        return f"{verb} {name} from {shown(knob.today)} to {shown(value)}"

    return listed(map(change, plan.changes))


def tuned_name(tuned: Tuned) -> str:
    """What a tuned rule does, since the name that it was tuned from no longer says."""
    settings = dict(tuned.rule)
    rounds = {key: counted(x, "round") for key, x in settings.items() if isinstance(x, int)}
    match kinds.kind_of(tuned.rule):
        case "smoothing":
            name = f"moves {format_number(100 * tuned.value, 3)}% of the way each round"
        case "window":
            name = f"mean of the last {rounds['size']}" if "size" in rounds else "weighted mean"
            name += f", reset every {rounds['every']}" * (settings["every"] > 1)
        case "periodic":
            name = f"reset {_every(settings['every'])}"
        case "lagged":
            name = f"reset {_every(settings['every'])}, a period late"
        case "etc":
            name = f"set once, after {rounds['explore']}"
        case _:
            name = f"set once, with a chance of {format_number(100 * tuned.value, 3)}% a round"
    readings = settings.get("of") or {}
    return name + f" (of {', '.join(readings.values())})" * bool(readings)


def terms(game: Game, rule: Rule) -> list[str]:
    """What is paid, and how each estimate is set."""
    return [*_contract_terms(game), *_rule_terms(game, rule)]


def _contract_terms(game: Game) -> Iterator[str]:
    """A sentence for each action of a short, straight contract. Any other keeps its formula."""
    names = game.names
    if not game.contract_is_affine or len(names.types + names.signals) > _MOST_TERMS:
        return
    inputs = [*names.signals, *(f"the estimate of {name}" for name in names.types)]
    for action, offset, slope in zip(names.principal_actions, *game.offers, strict=True):
        weights = zip(inputs, np.append(slope, offset[1:]), strict=True)
        parts = [(offset[0], ""), *((weight, f" times {name}") for name, weight in weights)]
        text = ""
        for weight, what in sorted((x for x in parts if x[0]), key=lambda each: each[0] < 0):
            joint = (", plus " if weight > 0 else ", less ") if text else "minus " * int(weight < 0)
            text += f"{joint}{format_number(abs(weight))}{what}"
        yield f"In each round, {action} is {text or 0}."


def _rule_terms(game: Game, rule: Rule) -> Iterator[str]:
    """How each estimate is set."""
    for name, start in list(zip(game.names.types, game.prior.mean, strict=True))[:_MOST_TERMS]:
        if (how := _updating(rule.resolved(game), name)) is not None:
            yield f"The estimate of {name} starts at {format_number(start)}{how}."
    if isinstance(rule, kinds.ReadingSettings) and rule.skip:
        yield f"A round does not count towards it if {rule.skip}."
    if game.trend.any() and not isinstance(rule, kinds.FormulaSettings):
        yield "It also moves with the trend."


def _updating(rule: Rule, name: str) -> str | None:
    if isinstance(rule, kinds.FormulaSettings):
        return f", and after each round becomes {rule.next[name]}" if name in rule.next else ""
    if isinstance(rule, kinds.ReadingSettings):
        return _averaging(rule, rule.of.get(name, f"apparent {name}"))
    kind, settings = kinds.kind_of(rule), dict(rule)
    when = {
        "bayes": "after every round",
        "doubling": "after rounds 1, 2, 4, 8 and so on",
        "etc": f"once, after round {settings.get('explore')}",
        "periodic": _every(settings.get("every", 1)),
    }
    if kind in when:
        return f", and is reset {when[kind]} to the best guess from the whole record"
    return ", and never changes" if kind == "fixed" else None


def _averaging(rule: Rule, reading: str) -> str | None:
    if isinstance(rule, kinds.SmoothingSettings):
        if rule.rate in (0, 1):
            return (
                f", and then is the last round's {reading}" if rule.rate else ", and never changes"
            )
        share = format_number(100 * rule.rate)
        return f", and after each round moves {share}% of the way to that round's {reading}"
    if isinstance(rule, kinds.HighestSettings):
        return (
            f", and then is the mean {reading} of the {rule.x} highest of the last {rule.y} rounds"
        )
    if not isinstance(rule, kinds.WindowSettings):
        return None
    if rule.weights is not None:
        weights = listed(map(shown, rule.weights))
        average = (
            f"{reading} in the last {len(rule.weights)} rounds, weighted {weights} (oldest first)"
        )
    elif rule.size == 1:
        average = f"the last round's {reading}"
    else:
        average = f"the mean {reading} of the last {rule.size} rounds"
    return f", and is reset {_every(rule.every)} to {average}"


def _every(rounds: int) -> str:
    return "after every round" if rounds == 1 else f"every {counted(rounds, 'round')}"
