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
from inducement.spec.errors import InputError, located

if TYPE_CHECKING:
    from inducement.files.scenario import Scenario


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
        bool, typer.Option("--worst-case", help="Design for the worst of those named.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rule as JSON, for scenarios.")
    ] = None,
    overrides: common.SetOption = None,
    rules: common.RulesOption = None,
    tune: Annotated[bool, typer.Option(help="Also tune the simple rules.")] = True,
    floors: Annotated[bool, typer.Option(help="Also compute the floors.")] = True,
    max_steps: Annotated[int, typer.Option(help="The most steps that a search may take.")] = 2000,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    out: common.OutOption = None,
    force: common.ForceOption = False,
) -> None:
    """Which rule should I use?"""
    from inducement.spec.checking import require_known

    loaded, named = common.load_scenario(scenario, overrides, imports), _named(against)
    with located(loaded.name):
        known = loaded.checked.spec.agent.strategies
        require_known("--against", named or (), known, "a strategy of this scenario")
    if save is not None and (save.is_dir() or save.suffix.lower() == ".toml"):
        raise InputError(f"--save {save}: name a JSON file for the rule, such as rule.json.")
    guard = common.guard_for("design", loaded, imports, force)
    left_out = _unusable(loaded, save)
    # A rule that is left out is no input. Nor is one that this very command wrote.
    inputs = {path: what for path, what in guard.inputs.items() if path not in left_out.values()}
    asked = (Path(scenario).name, overrides, against, worst_case, rules, max_steps)
    guard = replace(guard, inputs=inputs, request=sha256(repr(asked).encode()).hexdigest())
    guard.check(save, out)
    for name in () if rules else left_out:
        common.say(f"Leaving out {name}: {save} has no rule for this game yet.")

    from inducement.api.design import design as run_design

    result = run_design(
        loaded,
        named,
        worst_case=worst_case,
        rules=rules or _rivals(loaded, left_out),
        tune=tune,
        floors=floors,
        max_steps=max_steps,
        progress=common.say,
    )
    if not result.converged:
        common.say("The search did not converge, so a better rule may exist.")
    if save is not None:
        result.write_rule(save, guard)
        path = (
            save if save.is_absolute() else Path(os.path.relpath(save, loaded.folder))
        ).as_posix()
        common.say(f'Saved the rule. In {loaded.name} it is {{ kind = "saved", path = "{path}" }}.')
    common.show(result, as_json, out, guard)


def _unusable(scenario: Scenario, save: Path | None) -> dict[str, Path]:
    """The scenario's rules whose file is about to be written again, and cannot serve this game."""
    if save is None or not is_among(save, scenario.files):
        return {}
    from inducement.files.saved_rules import SavedRule

    game, unusable = scenario.game, {}
    for name, rule in scenario.rules.items():
        if isinstance(rule, SavedRule) and is_among(save, [rule.path]):
            try:
                rule.build(game)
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
