"""A fit's first three sentences: what the log shows, what to do, and the main risk."""

from collections.abc import Iterator

from inducement.fitting.data import FitData
from inducement.fitting.unknowns import DISCOUNT
from inducement.report.fit.advice import called
from inducement.report.voice import Voice
from inducement.report.wording import counted, listed

_MOST_NAMED = 3


def fit_opening(fit: FitData) -> list[str]:
    risk = f"The main risk is {next(_risks(fit))}."
    if (best := fit.best_rule) is None or not fit.converged:
        return [_shown(fit), _next_step(fit), risk]
    voice = Voice(fit.stated.wording)
    rules = " or ".join([best.name, *best.tied])
    rough = ", roughly," * (best.method != "exact")
    decision = (
        f"On these numbers choose {rules}, which{rough} {voice.brings(best.principal_cost)} per "
        f"agent and round{' if all stay' * bool(best.loses_agents)}."
    )
    return [_shown(fit), decision, risk]


def _shown(fit: FitData) -> str:
    log = f"The records of {counted(int(fit.errors.firsts.sum()), 'agent')}"
    rules = listed(f"'{name}'" for name in fit.request.rules) if fit.request.rules else "the rule"
    if DISCOUNT not in fit.found:
        settled = counted(len(fit.knowledge.from_log), "number")
        return f"{log} settle {settled} of the scenario, and were not tested for gaming."
    if fit.gaming is not None and fit.gaming.detected:
        return f"{log} suggest that they plan ahead and game {rules}."
    if fit.gaming is None or not fit.gaming.converged:
        return f"{log} cannot show whether they game {rules}."
    return f"{log} give no evidence that they plan ahead to game {rules}."


def _next_step(fit: FitData) -> str:
    if not fit.converged:
        return "Do not act on these numbers yet."
    return "To act on them, give `design` the fitted scenario, which --save writes."


def _risks(fit: FitData) -> Iterator[str]:
    """The gravest first."""
    best = fit.best_rule
    if not fit.converged:
        yield "that the search did not converge, so other numbers may fit the log better"
    if fit.failed_checks:
        checks = counted(len(fit.failed_checks), "check")
        yield f"that the scenario misdescribes the log: it fails {checks} below"
    if best and best.loses_agents:
        yield "losing agents, as none of these rules keeps them: `design` looks for one that does"
    if best and (deciding := [x.guess.name for x in best.moved if x.matters]):
        yield f"that the choice turns on {_some(deciding)}, which the log does not settle"
    if fit.open_numbers:
        yield f"what the log does not settle: {_some([x.name for x in fit.open_numbers])}"
    yield "that agents act differently in future than they did in the log"


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return listed([*map(called, names[:_MOST_NAMED]), *[f"{more} more"] * (more > 0)])
