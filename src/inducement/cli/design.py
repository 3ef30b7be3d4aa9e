"""`inducement design`."""

from __future__ import annotations

import os
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inducement.cli import common
from inducement.files.guard import is_among
from inducement.spec.documents import require_distinct
from inducement.spec.errors import InputError, located
from inducement.spec.limits import DEFAULT_TOLERANCE

if TYPE_CHECKING:
    from inducement.files.guard import Guard
    from inducement.files.scenario import Scenario
    from inducement.report.design.result import Design


def design(
    scenario: common.ScenarioArgument = "prototype",
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=SHARE]",
            help="A strategy to design for. Repeat it for a mixed population. The default is the "
            "worst case over all the scenario's strategies.",
        ),
    ] = None,
    worst_case: Annotated[
        bool,
        typer.Option(
            "--worst-case", help="Design for the worst of those named, and of any ranges."
        ),
    ] = False,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=LOW:HIGH]",
            help="A number that the plan may change. The default is each parameter that only the "
            "contract uses, and each rule's settings.",
        ),
    ] = None,
    keep: common.KeepOption = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="BOUND", help='A bound on an outcome: "paid <= 60".')
    ] = None,
    uncertain: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LOW:HIGH", help="Design for this range of a number."),
    ] = None,
    menu: Annotated[
        int | None, typer.Option(metavar="K", help="Also design a menu of up to K offers.")
    ] = None,
    menu_of: Annotated[
        str | None, typer.Option(metavar="KIND", help="Its offers: plans, or linear rules.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the plan as a scenario (.toml), or the linear rule as JSON."
        ),
    ] = None,
    overrides: common.SetOption = None,
    rules: common.RulesOption = None,
    plan: Annotated[bool, typer.Option(help="Design a plan.")] = True,
    linear: Annotated[bool, typer.Option(help="Design a free linear rule.")] = True,
    stress: Annotated[bool, typer.Option(help="See where the advice stops holding.")] = True,
    tune: Annotated[bool, typer.Option(help="Also tune the simple rules.")] = True,
    floors: Annotated[bool, typer.Option(help="Also compute the floors.")] = True,
    max_steps: Annotated[int, typer.Option(help="The most steps that a search may take.")] = 2000,
    tolerance: common.ToleranceOption = DEFAULT_TOLERANCE,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    as_latex: common.LatexOption = False,
    out: common.OutOption = None,
    force: common.ForceOption = False,
) -> None:
    """Which rule should I use?"""
    from inducement.spec.checking import require_known

    form = common.output_form(as_json, as_latex)
    loaded, named = common.load_scenario(scenario, overrides, imports), _named(against)
    with located(loaded.name):
        known = loaded.checked.spec.agent.strategies
        require_known("--against", named or (), known, "a strategy of this scenario")
    if save is not None and save.is_dir():
        raise InputError(f"--save {save}: name a file, such as plan.toml or rule.json.")
    is_scenario = save is not None and save.suffix.lower() == ".toml"
    ranges = _ranges(vary, "--vary"), _ranges(uncertain, "--uncertain")
    guard = common.guard_for("design", loaded, imports, force)
    left_out = _unusable(loaded, save)
    # A rule that is left out is no input. Nor is one that this very command wrote.
    inputs = {path: what for path, what in guard.inputs.items() if path not in left_out.values()}
    asked = (Path(scenario).name, overrides, against, worst_case, rules, max_steps)
    demands = (vary, keep, require, uncertain, menu, menu_of)
    request = sha256(repr((*asked, *demands) if any(demands) else asked).encode()).hexdigest()
    guard = replace(guard, inputs=inputs, request="" if is_scenario else request)
    guard.check(save, out)
    for name in () if rules else left_out:
        common.say(f"Leaving out {name}: {save} has no rule for this game yet.")

    from inducement.api.design import design as run_design

    if save is not None:
        _require_saveable(loaded, save, is_scenario, plan or bool(menu), linear or bool(menu))
    result = run_design(
        loaded,
        named,
        worst_case=worst_case,
        vary=ranges[0],
        keep=keep,
        require=require or (),
        uncertain=ranges[1],
        menu=menu,
        menu_of=menu_of or ("rules" if menu and save and not is_scenario else None),
        plan=plan,
        linear=linear,
        stress=stress,
        tolerance=tolerance,
        rules=rules or _rivals(loaded, left_out),
        tune=tune,
        floors=floors,
        max_steps=max_steps,
        progress=common.say,
    )
    if not result.converged:
        common.say("The search did not converge, so a better rule may exist.")
    try:
        if save is not None:
            common.say(_saved(result, save, is_scenario, guard, loaded))
    finally:  # If what was to be saved was not found, the rest of the work is still worth seeing.
        common.show(result, form, out, guard)


def _ranges(texts: list[str] | None, option: str) -> dict[str, str | None] | None:
    """Each name, with the text of its range if it has one."""
    parts = [[each.strip() for each in text.partition("=")] for text in texts or ()]
    require_distinct([(name, None) for name, *_ in parts], option)
    return {name: span if equals else None for name, equals, span in parts} or None


def _require_saveable(
    scenario: Scenario, save: Path, is_scenario: bool, plan: bool, linear: bool
) -> None:
    game = scenario.game
    if is_scenario and not plan:
        raise InputError(f"--save {save}: a scenario holds the plan, which --no-plan turns off.")
    if not is_scenario and (not linear or game.why_not_quadratic or game.is_endless):
        raise InputError(
            f"--save {save}: a JSON file holds a linear rule, and none is designed here. To save "
            f"the plan, name a scenario file such as {save.with_suffix('.toml')}."
        )


def _saved(result: Design, save: Path, is_scenario: bool, guard: Guard, loaded: Scenario) -> str:
    """Write the file, and say what it holds."""
    from inducement.designing.menus.run import MenuDesign

    if is_scenario:
        result.write_scenario(save, guard)
        if "menu" in result.candidates:
            return f"Saved the scenario to {save}. The menu is its last rule."
        other = " To save the recommended rule, name a .json file."
        saved = f"Saved the plan to {save}. Its rule is {result.plan and result.plan.rule}."
        return saved + other * (result.recommended.kind == "linear")
    result.write_rule(save, guard)
    kind = "menu" if isinstance(result.offers, MenuDesign) else "rule"
    path = (save if save.is_absolute() else Path(os.path.relpath(save, loaded.folder))).as_posix()
    saved = f'Saved the {kind}. In {loaded.name} it is {{ kind = "saved", path = "{path}" }}.'
    other = " It is not the recommended one. To save the plan, name a .toml file."
    return saved + other * (result.recommended.kind == "plan")


def _unusable(scenario: Scenario, save: Path | None) -> dict[str, Path]:
    """The scenario's rules whose file is about to be written again, and cannot serve this game."""
    if save is None or not is_among(save, scenario.files):
        return {}
    from inducement.files.saved_rules import SavedRule

    game, unusable = scenario.game, {}
    for name, rule in scenario.rules.items():
        if isinstance(rule, SavedRule) and is_among(save, [rule.path]):
            try:
                for offer in rule.offers or [rule.offer]:
                    rule.model_copy(update={"offer": offer}).build(game)
            except InputError:
                unusable[name] = rule.path
    return unusable


def _rivals(scenario: Scenario, left_out: dict[str, Path]) -> dict[str, Any]:
    rivals = {name: rule for name, rule in scenario.rules.items() if name not in left_out}
    return rivals or {"bayes": {"kind": "bayes"}}


def _named(against: list[str] | None) -> list[str] | dict[str, Any] | None:
    """The names, or a mapping from names to shares."""
    if not against:
        return None
    names = [text.partition("=")[0].strip() for text in against]
    if len(set(names)) < len(names):
        raise InputError("--against names a strategy twice. Name each one once.")
    with_share = sum("=" in text for text in against)
    if 0 < with_share < len(against):
        raise InputError("--against: give every strategy a share, as in myopic=0.7, or none.")
    return common.assignments(against, "--against") if with_share else names
