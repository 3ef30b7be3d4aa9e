"""The one-round solution in tables and plain sentences."""

from collections.abc import Iterator, Mapping

from inducement.report.content import Report, Table
from inducement.report.formulas import equations
from inducement.report.numbers import format_number
from inducement.report.solve.absences import reasons
from inducement.report.solve.plays import NamedContract, NamedPlay
from inducement.report.wording import apart, listed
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
    "best_fixed": "There is no best fixed contract: ",
}
_NOT_FOUND = {
    "basar": "Başar's slope was not found for {type}: ",
    "best_fixed": "No best fixed contract was found: ",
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
    costs = solution.mean_costs
    tables = [_actions(solution), _costs("Mean costs over the prior", costs)] if costs else []
    if solution.case.given_type and solution.at_type:
        tables.append(_costs(f"Costs for {_type(solution)}", solution.at_type))
    return Report(
        title=f"One round of {solution.case.name}",
        subtitle=_subtitle(solution),
        tables=tables,
        notes=[*solution.case.notes, *_ties(solution), *_participation(solution)],
        findings=[*_basar(solution), *_rent(solution), *_best_fixed(solution), *_absent(solution)],
    )


def _type(solution: SolveData) -> str:
    return listed(f"{name} = {format_number(x, 6)}" for name, x in solution.type.items())


def _absent(solution: SolveData) -> Iterator[str]:
    for key, why in reasons(solution).items():
        opening = (_ABSENT if solution.absences[key].is_proved else _NOT_FOUND)[key]
        yield opening.format(type=_type(solution)) + why


def _subtitle(solution: SolveData) -> str:
    game, text = solution.case.game.quadratic, "The agent is myopic. Lower costs are better."
    if game.drift_covariance.any() or game.trend.any() or (game.persistence != 1).any():
        text += " The type moves, so this is the first scored round; `audit` averages them all."
    return text


def _actions(solution: SolveData) -> Table:
    names, rows = solution.case.game.names, []
    for key, play in solution.plays.items():
        if key == "team_optimum":
            principal = NamedPlay.of(play).formulas(names.principal_actions)
        else:
            principal = NamedContract.of(play).contract
        rows.append((LABELS[key], principal, NamedPlay.of(play).formulas(names.agent_actions)))
    columns: dict[str, list[str]] = {"": [], "principal": [], "agent": []}
    for label, principal, agent in rows:
        count = max(len(principal), len(agent))
        columns[""] += [label] * count
        for header, formulas in (("principal", principal), ("agent", agent)):
            columns[header] += equations(formulas) + [""] * (count - len(formulas))
    note = ""
    if "known_type" in solution.plays:
        note = (
            f"With the type known, the principal uses {_SLOPES[solution.case.game.slope_kind]}. "
            "Mean feedback is the same contract with the prior mean in place of the type."
        )
    return Table("Contracts and actions", columns, note)


def _costs(title: str, costs: Mapping[str, Mapping[str, float]]) -> Table:
    columns: dict[str, list[object]] = {"": [LABELS[key] for key in costs]}
    for name in next(iter(costs.values())):
        columns[name.replace("_", " ")] = [each[name] for each in costs.values()]
    return Table(title, columns)


def _ties(solution: SolveData) -> Iterator[str]:
    if solution.team and solution.team.choice in _TIES:
        yield f"Several team optima tie, and {_TIES[solution.team.choice]} is shown."
    if "mean_feedback" in solution.tied:
        yield (
            f"Several slopes tie as {solution.case.game.slope_kind}, and the smallest is used. "
            "Their information rents can differ: try others with principal.slope."
        )
    if "best_fixed" in solution.tied:
        yield "Several fixed contracts tie as the best found, and the smallest slope is shown."


def _participation(solution: SolveData) -> Iterator[str]:
    outside = solution.case.game.outside_cost
    refused = [
        LABELS[key]
        for key, play in solution.plays.items()
        if outside is not None and play.agent_cost - outside > _SAME * abs(outside)
    ]
    if refused:
        yield (
            f"The agent's mean cost is above the outside cost under {listed(refused)}. "
            "No contract here is adjusted to meet it."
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
        if (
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
    if rent is None or known is None:
        return
    if rent == 0:
        yield (
            "The information rent is 0: on average, knowing the type would save nothing under "
            f"{_SLOPES[solution.case.game.slope_kind]}."
        )
        return
    paid, informed = apart(solution.plays["mean_feedback"].principal_cost, known)
    yield (
        f"The information rent is {format_number(rent)}: the principal pays {paid} under mean "
        f"feedback, and {informed} with the type known."
        + " It is negative because the stated contract is not the best for a known type."
        * (rent < 0)
    )


def _best_fixed(solution: SolveData) -> Iterator[str]:
    best, for_mean = map(solution.plays.get, ("best_fixed", "mean_feedback"))
    known, kind = solution.known_type_cost, solution.case.game.slope_kind
    held = "If the slope must stay as given, mean feedback is the best fixed contract."
    if best is None:
        yield from [held] * (kind == "given" and for_mean is not None)
        return
    cost = best.principal_cost
    text = (
        "The best fixed contract found by a search over slopes is "
        f"{listed(equations(NamedContract.of(best).contract))}. It costs the principal "
        f"{format_number(cost, 5)}"
    )
    if for_mean is None or known is None:
        yield text + "."
        return
    saving = for_mean.principal_cost - cost
    if saving <= _SAME * abs(cost):
        yield text + ", the same as mean feedback."
        return
    text += f", which is {format_number(saving)} less than mean feedback."
    if kind == "given":
        text += f" {held}"
    if kind == "ideal" and known - cost > _SAME * abs(cost):
        text += (
            " It even beats knowing the type, because the ideal slope ignores the cost of noise: "
            "try principal.slope = tuned."
        )
    yield text
