"""The one-round solution in tables and plain sentences."""

from collections.abc import Iterator, Mapping

from inducement.report.content import Report, Table
from inducement.report.formulas import equations
from inducement.report.numbers import format_number
from inducement.report.solve.absences import reasons
from inducement.report.solve.participation import (
    demand_clause,
    outside_cost_notes,
    risk_premium,
    who_stays,
)
from inducement.report.solve.plays import NamedContract, NamedPlay, named_contract
from inducement.report.voice import Voice, voice_of
from inducement.report.wording import listed
from inducement.solvers.one_round.absence import Cause
from inducement.solving.data import SolveData

LABELS = {
    "team_optimum": "team optimum",
    "known_type": "type known",
    "mean_feedback": "mean feedback",
    "best_fixed": "best fixed",
    "basar": "Başar",
}
_ABSENT = {
    "team_optimum": "There is no team optimum, and the first best is unbounded: ",
    "basar": "Başar's slope does not exist for {type}: ",
    "mean_feedback": "There is no mean-feedback contract, and so no information rent. ",
    "best_fixed": "There is no best fixed contract{demand}: ",
}
_NOT_FOUND = {
    "basar": "Başar's slope was not found for {type}: ",
    "team_optimum": "The team optimum is left out: ",
    "best_fixed": "No best fixed contract{demand} was found: ",
}
_SLOPES = {
    "ideal": "the ideal slope",
    "tuned": "the tuned slope",
    "given": "the slope that the scenario gives",
    "stated": "the contract that the scenario states",
}
_TIES = {
    "favourite": "the one that the agent likes best",
    "smallest": "the one with the smallest actions",
}
_SAME = 1e-9


def solution_report(solution: SolveData) -> Report:
    costs = {key: solution.mean_costs[key] for key in _shown(solution)}
    title = "Mean costs over the prior" if solution.type else "Expected costs"
    voice = voice_of(solution.case)
    if voice.principal.payoff or voice.agent.payoff:
        title = title.replace("costs", "figures")
    tables = [_actions(solution), _costs(voice, title, costs)] if costs else []
    if solution.case.given_type and solution.at_type:
        tables.append(_costs(voice, f"For {_type(solution)}", solution.at_type))
    answer = [*_own_contract(solution), *_best_fixed(solution), *risk_premium(solution)]
    benchmarks = [*_basar(solution), *_rent(solution)]
    # With an outside cost, the contract that agents accept is the question, and so comes first.
    findings = [*answer, *benchmarks] if solution.demand else [*benchmarks, *answer]
    return Report(
        title=f"One round of {solution.case.name}",
        opening=_opening(solution),
        subtitle=_subtitle(solution),
        tables=tables,
        notes=[*solution.case.notes, *_ties(solution), *outside_cost_notes(solution)],
        findings=[*findings, *_absent(solution)],
    )


def _opening(solution: SolveData) -> list[str]:
    """The contract to offer, what it brings, and the main risk."""
    key = next((x for x in ("best_fixed", "mean_feedback") if x in solution.plays), None)
    if key is None:
        return ["No contract can be recommended here, for the reasons below."]
    play, voice = solution.plays[key], voice_of(solution.case)
    terms = listed(equations(named_contract(play, key in solution.constrained).contract))
    decision = (
        f"For one round, offer {terms}, the best fixed contract found{demand_clause(solution)}."
    )
    if key == "mean_feedback":
        decision = f"No best contract was found, and the scenario's own is {terms}."
    risk = "that agents who expect new terms after a good round hold back, which `audit` measures"
    if not solution.types_vary:
        risk = "a wrong number in the scenario, as the terms are exact for these alone"
    return [decision, f"It {voice.brings(play.principal_cost)}.", f"The main risk is {risk}."]


def _shown(solution: SolveData) -> list[str]:
    """The plays, less any that only repeat a later one."""
    last = {id(play): key for key, play in solution.plays.items()}
    return [key for key in last.values() if solution.type or key != "known_type"]


def _type(solution: SolveData) -> str:
    values = [f"{name} = {format_number(x, 6)}" for name, x in solution.type.items()]
    return listed(values) if values else "this agent"


def _absent(solution: SolveData) -> Iterator[str]:
    absences, why = solution.absences, reasons(solution)
    by_type = [key for key, each in absences.items() if each.cause is Cause.ONLY_BY_TYPE]
    implied = (
        Cause.ONLY_BY_TYPE,
        Cause.NO_ACCEPTED_CONTRACT,
        *[Cause.NO_TEAM_OPTIMUM] * bool(by_type),
    )
    for key, absence in absences.items():
        if absence.cause not in implied:
            opening = (_ABSENT if absence.is_proved else _NOT_FOUND)[key]
            if key == "mean_feedback" and absence.cause is not Cause.NO_CONTRACT_FAMILY:
                opening = "The scenario's slope yields no contract: "
            yield opening.format(type=_type(solution), demand=demand_clause(solution)) + why[key]
    if by_type:
        parts = ["the team optimum"] * ("team_optimum" in by_type)
        parts += ["the information rent"] * (by_type != ["team_optimum"])
        yield f"This leaves out {listed(parts)}: {why[by_type[0]]}"


def _subtitle(solution: SolveData) -> str:
    game, voice = solution.case.game.quadratic, voice_of(solution.case)
    text = f"The agent is myopic. {voice.which_is_better}{voice.unit_note}"
    if game.drift_covariance.any() or game.trend.any() or (game.persistence != 1).any():
        text += " The type moves, so this is the first scored round; `audit` averages them all."
    return text


def _actions(solution: SolveData) -> Table:
    names, rows = solution.case.game.names, []
    for key in _shown(solution):
        play = solution.plays[key]
        if key == "team_optimum":
            principal = NamedPlay.of(play).formulas(names.principal_actions)
        else:
            principal = named_contract(play, key in solution.constrained).contract
        rows.append((LABELS[key], principal, NamedPlay.of(play).formulas(names.agent_actions)))
    columns: dict[str, list[str]] = {"": [], "principal": [], "agent": []}
    for label, principal, agent in rows:
        count = max(len(principal), len(agent))
        columns[""] += [label] * count
        for header, formulas in (("principal", principal), ("agent", agent)):
            columns[header] += equations(formulas) + [""] * (count - len(formulas))
    note = ""
    if "mean_feedback" in _shown(solution) and "known_type" not in _shown(solution):
        note = "Mean feedback is the contract with the scenario's own terms."
    elif "known_type" in _shown(solution):
        note = (
            f"With the type known, the principal uses {_SLOPES[solution.case.game.slope_kind]}. "
            "Mean feedback is the same contract with the prior mean in place of the type."
        )
    return Table("Contracts and actions", columns, note)


def _costs(voice: Voice, title: str, costs: Mapping[str, Mapping[str, float]]) -> Table:
    columns: dict[str, list[object]] = {"": [LABELS[key] for key in costs]}
    for name in next(iter(costs.values())):
        columns |= voice.column(name, (each[name] for each in costs.values()))
    return Table(title, columns)


def _ties(solution: SolveData) -> Iterator[str]:
    if solution.team and solution.team.choice in _TIES:
        yield f"Several team optima tie, and {_TIES[solution.team.choice]} is shown."
    if "mean_feedback" in solution.tied - solution.constrained:
        yield (
            f"Several slopes tie as {solution.case.game.slope_kind}, and the smallest is used. "
            "Their information rents can differ: try others with principal.slope."
        )
    if "best_fixed" in solution.tied:
        yield "Several fixed contracts tie as the best found, and the smallest slope is shown."


def _own_contract(solution: SolveData) -> Iterator[str]:
    """The scenario's own contract, where agents might refuse it."""
    if solution.demand and "mean_feedback" in _shown(solution):
        play, is_fitted = solution.plays["mean_feedback"], "mean_feedback" in solution.constrained
        opening = "The scenario's contract" + " for the mean type" * solution.types_vary
        if is_fitted:
            opening = f"With the scenario's slope, the best contract{demand_clause(solution)}"
        yield (
            f"{opening} is {listed(equations(named_contract(play, is_fitted).contract))}. It "
            f"{voice_of(solution.case).brings(play.principal_cost)}.{who_stays(solution, play)}"
        )


def _basar(solution: SolveData) -> Iterator[str]:
    if basar := solution.basar_solution:
        noise = basar.play.stage.slope @ solution.case.game.noise_covariance
        contract = NamedContract.of(basar.play).contract
        text = (
            f"For {_type(solution)}, Başar's contract {listed(equations(contract))} "
            "leads the agent to the team optimum"
        )
        text += ", but passes noise into the principal's action." if noise.any() else "."
        if not basar.unique:
            text += " Other slopes do too; this is the smallest."
        if solution.demand and not basar.play.is_accepted_on_average:
            text += " The agent would rather stay out."
        if not solution.type or "team_optimum" in solution.constrained:
            yield text
        elif (
            not basar.every_type
            and basar.unique
            and solution.team
            and solution.team.choice == "only"
        ):
            yield text + " No one slope works for every type."
        elif not basar.every_type:
            yield text + " No one slope was found that works for every type."
        elif basar.unique:
            yield text + " The same slope works for every type."
        else:
            yield text + " At least one of them works for every type."


def _rent(solution: SolveData) -> Iterator[str]:
    rent, known = solution.information_rent, solution.known_type_cost
    if rent is None or known is None or "known_type" in solution.constrained or not solution.type:
        return
    if rent == 0:
        yield (
            "The information rent is 0: on average, knowing the type would save nothing under "
            f"{_SLOPES[solution.case.game.slope_kind]}."
        )
        return
    condition = " if all stay" * solution.case.game.prices_leaving
    voice = voice_of(solution.case)
    paid, informed = voice.apart(known + rent, known)
    gets = "principal pays" if voice.principal.payoff is None else f"{voice.principal.owned} is"
    yield (
        f"The information rent is {voice.amount(rent)}: the {gets} {paid} under mean "
        f"feedback{condition}, and {informed} with the type known."
        + " It is negative because the stated contract is not the best for a known type."
        * (rent < 0)
    )


def _best_fixed(solution: SolveData) -> Iterator[str]:
    best, for_mean = map(solution.plays.get, ("best_fixed", "mean_feedback"))
    kind, is_fitted = solution.case.game.slope_kind, "best_fixed" in solution.constrained
    held = "If the slope must stay as given, mean feedback is the best fixed contract."
    is_held = kind == "given" and for_mean is not None and solution.demand is None
    if best is None:
        yield from [held] * is_held
        return
    cost, known, demand = best.principal_cost, solution.known_type_cost, demand_clause(solution)
    text = (
        f"The best fixed contract{demand and f'{demand},'} found by a search over slopes"
        f"{',' * bool(demand)} is {listed(equations(named_contract(best, is_fitted).contract))}. "
        f"It {voice_of(solution.case).brings(cost)}"
    )
    if for_mean is None or known is None or is_fitted:
        text += "."
    elif (saving := for_mean.principal_cost - cost) <= _SAME * abs(cost):
        text += ", the same as mean feedback."
    else:
        text += (
            f", which is {voice_of(solution.case).difference(saving, 4)} than mean feedback."
            + f" {held}" * is_held
        )
        if kind == "ideal" and known - cost > _SAME * abs(cost):
            text += (
                " It even beats knowing the type, because the ideal slope ignores the cost of "
                "noise: try principal.slope = tuned."
            )
    yield text + who_stays(solution, best)
