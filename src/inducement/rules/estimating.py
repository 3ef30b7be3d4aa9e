"""What the built-in rules share when they are played without matrices."""

from abc import abstractmethod

from inducement.model.game import Game
from inducement.model.players import Contract, Offers, Principal
from inducement.model.quadratic.stage import Stage
from inducement.model.type_process import MeanPath
from inducement.numerics.arrays import Array, Tree, pytree


@pytree
class Publisher:
    """Turns an estimate, measured from the type's mean path, into the game's contract for it."""

    mean_path: MeanPath
    offers: Offers
    stage: Stage | None
    """The one-round game under every such contract, if the game is quadratic."""


def publisher_for(game: Game) -> Publisher:
    """Raises `InputError` if the game needs a stated contract and has none."""
    offers = game.offers
    stage = game.quadratic.family.stage if game.has_quadratic_form and not game.bounds else None
    return Publisher(game.types.mean_path, offers, stage)


@pytree
class EstimatingRule(Principal):
    """Announces the game's contract for an estimate that is measured from the mean path."""

    publisher: Publisher

    @abstractmethod
    def published(self, state: Tree, t: Array) -> Array:
        """Round t's published estimate, as a gap from the mean path."""

    def announce(self, state: Tree, t: Array, key: Array) -> Contract:
        return self.publisher.offers.at(self.publisher.mean_path.level(self.published(state, t), t))

    def constant_stage(self) -> Stage | None:
        return self.publisher.stage
