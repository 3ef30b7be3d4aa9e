"""The myopic play under a feedback: in closed form in a quadratic game, and searched elsewhere."""

import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.players import Observation, Offers, Principal, View
from inducement.model.quadratic.contracts import ContractFamily
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearAgent
from inducement.model.quadratic.reading import ModelReading
from inducement.model.quadratic.stage import Stage
from inducement.model.quick_action import QuickSearch
from inducement.numerics.arrays import Array, beside, padded, pytree, with_one
from inducement.numerics.small import quadratic, sandwich
from inducement.numerics.steps import Moments, quadratic_variance
from inducement.solvers.search.feedback.family import BasePlay, Manipulator, Units, untuned
from inducement.solvers.search.planning.survey import Survey


@pytree
class _ClosedFormPlay(BasePlay):
    game: QuadraticGame
    stage: Stage | None
    family: ContractFamily
    model_reading: ModelReading

    @property
    def basics(self) -> GameBasics:
        return self.game

    def action_and_loss(self, view: View) -> tuple[Array, Array]:
        stage, known = self.family.stage, with_one(view.type)
        form = sandwich(stage.myopic.T, stage.costs[AGENT])
        cost = quadratic(form, beside(known, view.contract.offset))
        loss = cost - quadratic(self.family.known_costs[AGENT], known)
        return LinearAgent(self.game, self.stage).act((), view, None), loss

    def reading(self, observation: Observation) -> Array:
        return self.model_reading.gap(observation)


@pytree
class _SearchedPlay(BasePlay):
    search: QuickSearch
    ranges: Array
    offers: Offers

    @property
    def basics(self) -> GameBasics:
        return self.search.world.game

    def action_and_loss(self, view: View) -> tuple[Array, Array]:
        """Both contracts are costed at the one action, which saves a second search."""
        action = self.search.best(view, *self.ranges)
        views = view, view._replace(contract=self.offers.at(view.type))
        offered, deserved = (self.search.expected_costs(each, action[None])[0] for each in views)
        return action, offered - deserved

    def reading(self, observation: Observation) -> Array:
        return np.zeros(len(self.basics.names.types))


def closed_form_manipulator(game: Game, principal: Principal) -> Manipulator:
    """The untuned feedback of a quadratic game with no bounds."""
    form = game.quadratic
    myopic = _ClosedFormPlay(form, principal.constant_stage(), form.family, form.reading)
    return untuned(game, principal, myopic, _quadratic_units(form))


def searching_manipulator(survey: Survey) -> Manipulator:
    """The untuned feedback of any game."""
    rehearsal, game = survey.rehearsal, survey.rehearsal.game
    sd = np.sqrt(game.types.spread(game.clock.rounds).diagonal())
    units = Units(np.where(sd > 0, sd, np.inf), survey.units, np.float64(survey.stake or np.inf))
    myopic = _SearchedPlay(rehearsal.search, rehearsal.ranges, game.offers)
    return untuned(game, rehearsal.principal, myopic, units)


def _quadratic_units(game: QuadraticGame) -> Units:
    family, mean, stage = game.family, game.prior.mean, game.family.stage
    variance = game.types.spread(game.clock.rounds).diagonal()
    blur = sandwich(game.reading.matrix, game.noise_covariance).diagonal()
    variance = np.where(variance > 0, variance, np.where(blur > 0, blur, 1.0))
    by_estimate = family.offset[:, 1:]
    types = padded(np.diag(variance), 1, len(by_estimate))
    offsets = padded(sandwich(by_estimate, np.diag(variance)), 1 + len(mean))
    centre, form = beside(with_one(mean), family.offers.at(mean).offset), stage.costs[AGENT]
    both, alone = (
        quadratic_variance(form, Moments(centre, covariance).mapped(stage.myopic))
        for covariance in (types + offsets, types)
    )
    stake = np.sqrt(both - alone if both - alone > 1e-12 * both else both or 1.0)
    return Units(np.sqrt(variance), np.sqrt(stake / stage.curvature.diagonal()), stake)
