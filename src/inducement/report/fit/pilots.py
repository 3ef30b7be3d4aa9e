"""The pilots that would identify what a log left open."""

from collections.abc import Iterator
from typing import Any

from inducement.fitting.data import FitData
from inducement.fitting.pilots import Pilot
from inducement.fitting.simulated_pilots import PilotArm
from inducement.report.fit.advice import called
from inducement.report.numbers import format_number
from inducement.report.wording import counted, listed


def pilot_findings(fit: FitData) -> Iterator[str]:
    """A paragraph for each distinct pilot."""
    by_arms: dict[tuple[PilotArm, ...], list[Pilot]] = {}
    for pilot in filter(None, fit.pilots.values()):
        by_arms.setdefault(pilot.arms, []).append(pilot)
    for arms, pilots in by_arms.items():
        names = listed([called(each.name) for each in pilots])
        sentences = [f"To identify {names}, {_assignment(fit, arms)}", *map(_size, pilots)]
        yield " ".join([*sentences, *_recording(arms)])
    if hopeless := [called(name) for name, pilot in fit.pilots.items() if pilot is None]:
        yield (
            f"None of the pilots tried, which vary the scenario's rules and the parameters of its "
            f"contract, would identify {listed(hopeless)}. Estimate less, or give the scenario a "
            "rule or a term of the contract that agents would respond to differently."
        )


def pilot_notes(fit: FitData) -> list[str]:
    if not any(fit.pilots.values()):
        return []
    history = fit.stated.game.clock.history
    counts = f" Its rounds include the scenario's {history} of history." * (history > 0)
    return [
        "A pilot's size is rough: it is scaled from one simulated at the fitted numbers, whose "
        f"agents know their rule and expect it to last to the horizon.{counts}"
    ]


def _assignment(fit: FitData, arms: tuple[PilotArm, ...]) -> str:
    rules = [
        f"'{arm.rule}'" if arm.rule in fit.stated.rules else 'a rule of kind "fixed"'
        for arm in arms
    ]
    if len(arms) == 1:
        return f"a larger log under {rules[0]} would do."
    if not arms[1].settings:
        halves = f"half of the agents under {rules[0]} and half under {rules[1]}"
        return f"run a pilot that puts {halves}, at random."
    ((name, value),) = arms[1].settings
    return (
        f"run a pilot under {rules[0]} that gives half of the agents {name} = "
        f"{format_number(value)} in place of {format_number(fit.scenario.parameters[name])}, at "
        "random."
    )


def _size(pilot: Pilot) -> str:
    first, *others = pilot.sizes
    shorter = "".join(f", or {each.agents:,} over {each.rounds:,}," for each in others)
    return (
        f"About {counted(first.agents, 'agent')} over {counted(first.rounds, 'round')}{shorter} "
        f"would give {called(pilot.name)} to within ±{format_number(pilot.margin, 2)}, if it is "
        f"near {format_number(pilot.value, 3)}."
    )


def _recording(arms: tuple[PilotArm, ...]) -> Iterator[str]:
    if any(arm.settings for arm in arms):
        yield "State the two as offers of a menu, and name each agent's with --column rule=HEADER."
    elif len(arms) > 1:
        yield "Name each agent's rule with --column rule=HEADER."


def pilot_record(pilot: Pilot | None) -> dict[str, Any] | None:
    """For JSON."""
    return pilot and {
        "value": pilot.value,
        "margin": pilot.margin,
        "arms": [{"rule": arm.rule, "set": dict(arm.settings)} for arm in pilot.arms],
        "sizes": [each._asdict() for each in pilot.sizes],
    }
