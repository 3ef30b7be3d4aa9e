"""What the built-in rules that are not linear share."""

from abc import abstractmethod

from inducement.model.quadratic.contracts import ContractFamily
from inducement.model.game import Game
from inducement.model.players import Contract
from inducement.model.players import Principal
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array, Tree, pytree


@pytree
class EstimatingRule(Principal):
    """Announces the family's contract for an estimate that is measured from the mean path."""

    game: Game
    family: ContractFamily

    @abstractmethod
    def deviation(self, state: Tree) -> Array:
        """The published estimate, less the type's prior mean in this round."""

    def announce(self, state: Tree, t: Array, key: Array) -> Contract:
        return self.family.at(self.game.mean_type(t) + self.deviation(state))

    def constant_stage(self) -> Stage:
        return self.family.stage
