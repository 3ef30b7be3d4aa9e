"""Every number that the grid fit can vary, as one vector: the user's unknowns, then its own."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from inducement.fitting.general.filtering import Departures
from inducement.fitting.general.population import PopulationShape
from inducement.fitting.request import FitRequest
from inducement.fitting.unknowns import DISCOUNT, RISK_AVERSION, Unknown, parameter_keys
from inducement.model.action_ranges import resting_action
from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.switches import apart
from inducement.numerics.arrays import Array
from inducement.spec.syntax import Expression, parse

COST_LADDER = 0.5
"""The step in log effort cost between the three classes that stand for costs which vary."""
_COST_SCALE = "cost scale"
"""A parameter's name. No user's has a space."""
_MOST_STRETCHES, _AGENTS_PER_STRETCH = 32, 30
_MOST_PERSISTENCE_LOST = 0.5
_LEAST_EXCEPTIONS = 1e-4
"""With none, one agent whom the leaving rule cannot explain would outweigh the rest."""


class Coordinates:
    """`groups` gives the places of each kind of number, and `unknowns` their ranges."""

    def __init__(self, request: FitRequest, arms: int, rounds: int) -> None:
        self.request, self.unknowns = request, list[Unknown]()
        self.groups: dict[str, list[int]] = {}
        stated, names = request.stated, request.game.names
        asked = [each for each in request.unknowns if each.name != DISCOUNT]
        values = {key: stated.parameters[name] for name, key in parameter_keys(stated).items()}
        fixed = [x for x in request.effort_costs if x not in {each.name for each in asked}]
        self._add("asked", asked)
        self._add(
            "fixed costs", [Unknown(x, float(values[x])) for x in fixed] * request.tests_gaming
        )
        self._add(DISCOUNT, [Unknown(DISCOUNT, 0.0, 0.0, 1.0)])
        types, signals = len(names.types), len(names.signals)
        logged = np.unique(request.records.rounds[request.records.has_signal])
        agents = len(request.records.log.agent_ids)
        count = int(np.clip(agents // _AGENTS_PER_STRETCH, 1, min(len(logged), _MOST_STRETCHES)))
        places = np.minimum(np.searchsorted(logged, np.arange(rounds)), len(logged) - 1)
        self.stretches = np.eye(count)[places * count // len(logged)]
        """`[rounds, stretches]`: a long or thin log's rounds share their adjustments."""
        self.periods = np.eye(len(logged))[places] if request.round_effects else self.stretches
        """The same for the signals' shifts."""
        for group, size, lower, upper in (
            ("openings", types, -4.0, 4.0),
            ("exceptions", 2, _LEAST_EXCEPTIONS, 1.0),
            ("cost scale", 1, -3.0, 3.0),
            ("cost variance", 1, 0.0, COST_LADDER**2),
            ("arm shifts", (arms - 1) * types, -math.inf, math.inf),
            ("skews", types, -1.0, 1.0),
            ("type tails", types, -0.7, 0.7),
            ("signal_shifts", self.periods.shape[1] * signals, -math.inf, math.inf),
            ("type_shifts", count * types, -math.inf, math.inf),
            ("log_noise", count * signals, -2.0, 2.0),
            ("drift", types, -math.inf, math.inf),
            ("persistence", types, -_MOST_PERSISTENCE_LOST, _MOST_PERSISTENCE_LOST),
            ("tails", 2, 0.0, 0.45),
        ):
            self._add(group, [Unknown(f"{group} {i}", 0.0, lower, upper) for i in range(size)])
        self.discount = self.groups[DISCOUNT][0]
        self.adjusted = self.places(*Departures._fields[:-1])
        """Those whose derivatives the filter gives."""
        self.start, self.lower, self.upper = np.array([each[1:4] for each in self.unknowns]).T
        self._games: dict[bytes, Game] = {}

    def _add(self, group: str, unknowns: Sequence[Unknown]) -> None:
        self.groups[group] = list(range(len(self.unknowns), len(self.unknowns) + len(unknowns)))
        self.unknowns += unknowns

    def places(self, *groups: str) -> list[int]:
        return [i for group in groups for i in self.groups[group]]

    def with_discount(self, point: Array, discount: float) -> Array:
        return np.where(np.arange(len(point)) == self.discount, discount, point)

    def bounded(self, place: int) -> Unknown:
        """An unknown, with any bound that a search has found it to need."""
        return self.unknowns[place]._replace(
            lower=float(self.lower[place]), upper=float(self.upper[place])
        )

    def settings(self, point: Array) -> dict[str, float]:
        """The scenario's numbers, in the user's terms."""
        chosen = self.places("asked", "fixed costs")
        return {self.unknowns[i].name: self.unknowns[i].value(point[i]) for i in chosen}

    def game(self, point: Array) -> Game:
        """The scenario's game at a point. Raises `InducementError` if it has none."""
        key = point[: self.discount].tobytes()
        if (game := self._games.get(key)) is None:
            settings = self.settings(point)
            game = self.request.stated.set(settings).game
            if RISK_AVERSION in settings:  # Even at zero, so that one program serves.
                game = dataclasses.replace(game, risk_aversion=np.array(settings[RISK_AVERSION]))
            self._games = dict([*self._games.items()][-15:]) | {key: game}
        return game

    def cost_classes(self, point: Array) -> list[tuple[float, float]]:
        """Each class's factor on the effort costs, and its share of the agents."""
        scale, variance = point[self.places("cost scale", "cost variance")]
        side = variance / COST_LADDER**2 / 2
        classes = (0, 1 - 2 * side), (-COST_LADDER, side), (COST_LADDER, side)
        return [(math.exp(scale + by), share) for by, share in classes if share > 0]

    def shape(self, point: Array, arm: int) -> PopulationShape:
        openings, skews, tails, shifts = (
            point[self.groups[x]] for x in ("openings", "skews", "type tails", "arm shifts")
        )
        shift = shifts[(arm - 1) * len(skews) :][: len(skews)] if arm else 0 * skews
        regardless = point[self.groups["exceptions"][0]]
        return PopulationShape(np.tanh(openings), shift, skews, tails, regardless)

    def adjustments(self, point: Array) -> Departures:
        own = [point[self.groups[x]] for x in Departures._fields]
        for i, spread in enumerate((self.periods, self.stretches, self.stretches)):
            own[i] = spread @ own[i].reshape(spread.shape[1], len(own[i]) // spread.shape[1])
        return Departures(*own)

    def scores(self, by_adjustment: Departures) -> Array:
        """`[agents, adjusted]`, from each agent's derivatives in `adjustments`."""
        own = list(by_adjustment[:-1])
        for i, spread in enumerate((self.periods, self.stretches, self.stretches)):
            own[i] = (spread.T @ own[i]).reshape(len(own[i]), -1)
        return np.hstack(own)


def with_scaled_costs(game: Game, factor: float) -> Game:
    """The game in which the actions cost the agent this many times as much, pay aside."""
    costs, names = game.costs, game.names
    assert isinstance(costs, Formulas)
    whole, scale = costs.trees[AGENT], Expression("name", _COST_SCALE, (), _COST_SCALE)
    noisy = {*names.signals, *names.principal_actions}
    if halves := apart(whole, set(names.agent_actions), noisy):
        own, rest = halves
    else:
        resting = zip(names.agent_actions, resting_action(game), strict=True)
        rest = _substituted(whole, {name: parse(repr(float(x))) for name, x in resting})
        own = Expression("sum", "+-", (whole, rest), whole.text)
    scaled = Expression("product", "**", (scale, own), whole.text)
    tree = Expression("sum", "++", (scaled, rest), whole.text)
    given = {_COST_SCALE: np.float64(factor)}
    trees = (*costs.trees[:AGENT], tree, *costs.trees[AGENT + 1 :])
    costs = dataclasses.replace(costs, trees=trees, parameters=costs.parameters | given)
    return dataclasses.replace(game, costs=costs, parameters=game.parameters | given)


def _substituted(tree: Expression, values: dict[str, Expression]) -> Expression:
    if tree.kind == "name":
        return values.get(tree.word, tree)
    return tree._replace(parts=tuple(_substituted(part, values) for part in tree.parts))
