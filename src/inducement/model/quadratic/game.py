"""A quadratic game, with what is derived from its matrices once and then reused."""

from functools import cached_property

from inducement.model.quadratic.benchmarks import mean_known_costs
from inducement.model.quadratic.contracts import ContractFamily, contract_family
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.learning import Filter, run_filter
from inducement.model.quadratic.reading import ModelReading, model_reading
from inducement.numerics.arrays import Array, pytree


@pytree
class QuadraticGame(QuadraticForm):
    """Get one from `Game.quadratic`."""

    @cached_property
    def family(self) -> ContractFamily:
        """The contract for each estimate. Raises `NoSolutionError` if there is no best one."""
        return contract_family(self)

    @cached_property
    def filter(self) -> Filter:
        """The Kalman filter that takes the agent to be myopic."""
        return run_filter(self, self.family.loading)

    @cached_property
    def reading(self) -> ModelReading:
        """How one round's signals give an estimate of the type, if the agent is myopic."""
        return model_reading(self, self.family.measurement)

    @cached_property
    def known_type_costs(self) -> Array:
        """Each cost's mean per round under the contract for the true type and myopic play."""
        return mean_known_costs(self, self.family.known_costs)
