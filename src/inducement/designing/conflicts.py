"""Saying which of a brief's demands cannot be met together."""

from inducement.designing.scoring import Demand, Score
from inducement.spec.errors import listed


def _demanded(demand: Demand, symbols: dict[tuple[str, float], str]) -> str:
    """A demand, as it follows the word "can"."""
    if demand.kind == "keep":
        return f"keep {100 * demand.limit:g}% of agents"
    if demand.kind == "average":
        return f"keep the mean burden within the outside cost of {demand.limit:z.6g}"
    if demand.kind == "burden":
        return "leave the mean burden no higher than today"
    if demand.kind == "plausible":
        return f"keep {demand.name} in its plausible range"
    return f"have {demand.name} {symbols[demand.name, demand.limit]} {demand.limit:z.6g}"


def _reached(demand: Demand) -> str:
    if demand.kind == "keep":
        text = f"keeps {demand.found:.1%}"
        if demand.excess != demand.limit - demand.found:  # It is then in the agent's own units.
            text += f", with a burden {demand.excess:.3g} a round too high,"
    elif demand.kind == "plausible":
        text = f"leaves that range with a chance of {demand.found:.0%}"
    elif demand.kind == "require":
        text = f"has {demand.name} = {demand.found:z.4g}"
    else:
        text = f"has a mean burden of {demand.found:z.4g}, against {demand.limit:z.4g}"
    return f"{text} with {demand.strategy}"


def unmet(score: Score, strategy: str | None = None) -> list[Demand]:
    """Each demand that fails, where it fails most: under any strategy, or under this one."""
    failing = [x for x in score.demands if not x.holds and strategy in (None, x.strategy)]
    failing.sort(key=lambda each: abs(each.found - each.limit))
    return list({(each.kind, each.name): each for each in failing}.values())


def conflict_in(
    nearest: Score | None, kind: str = "plan", remedy: str = "widen a range with --vary"
) -> str:
    """Why there is no design of this kind, from the one that came nearest."""
    if nearest is None or not nearest.is_bounded:
        return f"no {kind} has finite costs at any of the numbers tried."
    symbols = {
        (x.name, x.bound): "<=" if x.is_ceiling else ">=" for x in nearest.brief.requirements
    }
    wanted = listed(dict.fromkeys(_demanded(each, symbols) for each in nearest.demands))
    across = " across the uncertain ranges" * bool(nearest.brief.uncertain)
    return (
        f"no {kind} was found that can {wanted}{across}. The nearest "
        f"{listed(map(_reached, unmet(nearest)))}. Relax a demand, or {remedy}."
    )
