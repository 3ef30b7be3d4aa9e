"""The log of a pilot that has not been run, simulated from a fitted scenario."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.cases.case import case_of
from inducement.cases.evaluator import Evaluator
from inducement.cases.guesses import ROUGH
from inducement.files.logs import Log
from inducement.files.logs.round_calendar import RoundCalendar
from inducement.files.scenario import Scenario
from inducement.model.tally import discounts_for
from inducement.replay.arms import Arm
from inducement.replay.records import Records
from inducement.simulate.simulation import Sampling, simulate
from inducement.spec.errors import NoSolutionError
from inducement.strategies.forward_looking import ForwardLooking

PILOT_AGENTS = 512


class PilotArm(NamedTuple):
    """What some of a pilot's agents are under."""

    rule: str
    settings: tuple[tuple[str, float], ...] = ()
    """The contract's parameters that differ from the scenario's."""


class PilotSimulator:
    """Plays each arm once, always on the same draws."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self._runs = scenario, dict[tuple[PilotArm, float], np.ndarray]()
        self._agent_costs: dict[tuple[PilotArm, float], float] = {}

    def runs(self, arm: PilotArm, discount: float) -> np.ndarray:
        """`[agents, rounds, variables]`, with NaN once an agent has left."""
        if (arm, discount) not in self._runs:
            strategies = {"agents": ForwardLooking(discount=discount)}
            case = case_of(self.scenario.set(dict(arm.settings)), arm.rule, strategies)
            evaluator = Evaluator(case, ROUGH)
            (row,) = evaluator.rows()
            if not row.is_bounded:
                raise NoSolutionError(f"play under '{arm.rule}' has no bound.")
            game, pairing = evaluator.playable(row)
            sampling = Sampling(PILOT_AGENTS, paths=PILOT_AGENTS)
            (sample,) = simulate(game, [pairing], discounts_for(game, []), sampling).samples
            assert sample.paths is not None
            self._runs[arm, discount] = sample.paths
            self._agent_costs[arm, discount] = row.values["agent_cost"]
        return self._runs[arm, discount]

    def agent_cost(self, arm: PilotArm, discount: float) -> float:
        self.runs(arm, discount)
        return self._agent_costs[arm, discount]

    def signals(self, arm: PilotArm, discount: float, rounds: int) -> np.ndarray:
        """`[agents, rounds, signals]`, in units of their noise."""
        game = self.scenario.game
        noise = np.sqrt(game.noise_covariance.diagonal())
        signals = _columns(self.runs(arm, discount)[:, :rounds], game.positions.signals)
        return signals / np.where(noise > 0, noise, 1.0)

    def log(
        self, arms: Sequence[PilotArm], discount: float, rounds: int
    ) -> tuple[Records, list[Arm]]:
        """The first rounds of a pilot that deals the agents evenly among the arms."""
        at, arm_of = self.scenario.game.positions, np.arange(PILOT_AGENTS) % len(arms)
        every = [self.runs(arm, discount)[:, :rounds] for arm in arms]
        played = np.stack(every)[arm_of, np.arange(PILOT_AGENTS)]
        is_worked = ~np.isnan(_columns(played, at.signals)[..., 0])
        stayers = is_worked.any(axis=1)
        agents, round_ = np.nonzero(is_worked[stayers])
        rows, arm_of = played[is_worked], arm_of[stayers]
        if len(set(arm_of)) < len(arms):
            raise NoSolutionError("no agent would work in one of the pilot's arms.")
        conditions = _columns(rows, at.conditions)
        log = Log(
            "a simulated pilot",
            np.arange(len(arm_of)).astype(str).astype(object),
            agents,
            round_,
            _columns(rows, at.signals),
            _columns(rows, at.principal_actions),
            RoundCalendar("number", 1),
            np.arange(len(rows)),
            conditions=conditions if conditions.size else None,
            arms=arm_of,
            arm_names=tuple(map(str, range(len(arms)))),
        )
        records = Records(log, log.signals, None, np.zeros(len(arm_of), int), "shared", {})
        return records, [self._part(records, arm, i) for i, arm in enumerate(arms)]

    def _part(self, records: Records, arm: PilotArm, place: int) -> Arm:
        own, log = self.scenario.set(dict(arm.settings)), records.log
        assert log.arms is not None
        members, rows = (np.flatnonzero(x == place) for x in (log.arms, log.arms[log.agents]))
        name = arm.rule + "".join(f" with {key} = {value:g}" for key, value in arm.settings)
        game = self.scenario.game.with_parameters(own.parameters) if arm.settings else own.game
        return Arm(name, game, own.rules[arm.rule], members, rows, records.of_agents(members))


def _columns(recorded: np.ndarray, place: slice) -> np.ndarray:
    """`place` counts the leading 1 that a recording leaves out."""
    return recorded[..., place.start - 1 : place.stop - 1]
