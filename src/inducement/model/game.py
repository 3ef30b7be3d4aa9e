"""The general game: distributions, and functions for the signals, pay, costs and stocks."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.bounds import Bound
from inducement.model.conditions import Conditions
from inducement.model.functions import Formulas, RoundFunction
from inducement.model.names import AGENT, Names
from inducement.model.peers import Peers
from inducement.model.players import Contract, Observation, Offers
from inducement.model.quadratic.form import LinearRanges
from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.arrays import Array, beside, is_traced, namespace, pytree, static
from inducement.spec.checking import require_known, rule_formulas
from inducement.spec.errors import InputError, located
from inducement.spec.formulas import Scope
from inducement.spec.kinds import FormulaSettings, ReadingSettings
from inducement.spec.polynomials import NotQuadraticError
from inducement.spec.roles import Roles
from inducement.spec.syntax import Expression

_HAS_PEERS = "the game has [peers]"
_WITH_PEERS = "Use `audit`, `sweep` or `design` for the group, or remove [peers] and peers(...)."


@pytree
class Plausible:
    """The range in which the model makes sense, for some variables and outcomes."""

    names: tuple[str, ...] = static()
    lower: Array
    upper: Array


class _Derived(NamedTuple):
    quadratic: QuadraticGame | None
    obstacle: str | None


@pytree
class Game(GameBasics):
    """A repeated game between a principal and an agent with a private type.

    In each round the principal announces a contract and the agent acts. Each signal is then its
    mean plus Gaussian noise, the contract sets the principal's action, and both pay their costs.
    `model.round` plays this. Make a game with `inducement.load`, `from_formulas` or
    `from_matrices`, which check it.
    """

    conditions: Conditions
    bounds: tuple[Bound, ...]
    """For each of the agent's actions. Empty if all are free."""
    signal: RoundFunction
    """The signals' means, from the types, the agent's actions, the conditions and the stocks."""
    contract: RoundFunction | None
    """A stated contract. In it, a type stands for its published estimate."""
    contract_is_affine: bool = static()
    """Whether offsets and slopes say all that the contract does."""
    given_slope: Array | None
    costs: RoundFunction
    """The principal's cost, the agent's, then each outcome."""
    principal_outside_cost: Formulas | None
    """The principal's cost in a round without the agent, from the types and the conditions."""
    first_stocks: Array
    next_stocks: RoundFunction | None
    plausible: Plausible | None
    parameters: dict[str, Array]
    definitions: tuple[tuple[str, str], ...] = static()
    """With the parameters, these give meaning to the formulas in rules."""
    peers: Peers | None = None
    """The agent's group. `noise_covariance` and the types' drift are then each agent's own."""

    @property
    def why_not_quadratic(self) -> str | None:
        """What keeps the game from being quadratic, in words; None if it is."""
        return self._derived.obstacle

    @property
    def has_quadratic_form(self) -> bool:
        """Whether the game is quadratic, but for any bounds, outcomes and leaving."""
        return self._derived.quadratic is not None

    @property
    def quadratic(self) -> QuadraticGame:
        """The game as matrices, without its bounds or any outcome that is not quadratic."""
        self.require_alone("this")
        if self._derived.quadratic is None:
            raise NotQuadraticError(f"this needs a quadratic game, but {self.why_not_quadratic}.")
        return self._derived.quadratic

    def require_quadratic(self, job: str, remedy: str) -> QuadraticGame:
        """The game as matrices, for a job that must leave nothing out."""
        self.require_alone(job, remedy)
        if self.why_not_quadratic:
            raise NotQuadraticError(
                f"{job} needs a quadratic game, but {self.why_not_quadratic}. {remedy}"
            )
        return self.quadratic

    def require_alone(self, job: str, remedy: str = _WITH_PEERS) -> None:
        """Refuse a job that takes one agent, in a game with peers."""
        if self.peers is not None:
            raise NotQuadraticError(f"{job} takes one agent alone, but {_HAS_PEERS}. {remedy}")

    @cached_property
    def alone(self) -> "Game":
        """The same agent with no peers and no contract that needs them, but the same shocks."""
        if (peers := self.peers) is None:
            return self
        drift = self.types.drift_covariance + peers.drift_covariance
        return dataclasses.replace(
            self,
            peers=None,
            contract=None,
            noise_covariance=self.noise_covariance + peers.noise_covariance,
            types=dataclasses.replace(self.types, drift_covariance=drift),
        )

    @cached_property
    def offers(self) -> Offers:
        """The offset and slope that go with each estimate."""
        names = self.names
        if self.peers is not None and self.contract is None:
            if self.alone.has_quadratic_form:
                return self.alone.offers
            raise InputError(
                "principal.contract: with [peers], this is needed unless the game would be "
                f"quadratic without them, and {self.alone.why_not_quadratic}. Give a formula for "
                "each of the principal's actions, in which a type stands for its estimate."
            )
        if self.has_quadratic_form and (self.contract is None or not self.bounds):
            return self.quadratic.family.offers
        if self.contract is None:
            raise InputError(
                f"principal.contract: a game that is not quadratic needs this, and "
                f"{self.why_not_quadratic}. Give a formula for each of the principal's actions, in "
                "which a type stands for its estimate."
            )
        if self.contract_is_affine:
            return self._stated_offers(self.contract)
        actions, types, signals = map(len, (names.principal_actions, names.types, names.signals))
        return Offers(np.zeros((actions, 1 + types)), np.zeros((actions, signals)))

    @property
    def prices_leaving(self) -> bool:
        """Whether agents may go, and costs then count an absent one at both outside costs."""
        return self.outside_cost is not None and self.principal_outside_cost is not None

    def contract_for(self, estimate: Array) -> Contract:
        """The contract that the principal announces on publishing an estimate.

        Args:
            estimate: An entry for each type, in the order of `names.types`.

        Returns:
            The contract. Where the scenario's formula is not affine, the offset and slope are zero,
            and the formula is paid at this estimate.

        Example:
            >>> game = inducement.load("shared-savings").game
            >>> game.contract_for(game.prior.mean).slope.tolist()
            [[-0.5]]
        """
        return self.offers.at(estimate)

    def reading(self, observation: Observation) -> Array:
        """The estimate of the type from one round alone, if the agent is myopic.

        Args:
            observation: What a rule's `update` is given. The game must be quadratic.

        Returns:
            An entry for each type.
        """
        return self.mean_type(observation.t) + self.quadratic.reading.gap(observation)

    def given_type(self, values: Mapping[str, float]) -> "Game":
        """The game against agents whose first type has these values. The prior is unchanged."""
        require_known("type", values, self.names.types, "a type")
        by_position = {self.names.types.index(name): x for name, x in values.items()}
        with located("type"):
            types = self.types.given({i: Scope().number(x) for i, x in by_position.items()})
        return dataclasses.replace(self, types=types)

    def with_parameters(self, values: Mapping[str, Array]) -> "Game":
        """The same game, with new values in the formulas of the contract, costs and stocks."""
        functions = {
            key: dataclasses.replace(
                each, parameters={x: values.get(x, old) for x, old in each.parameters.items()}
            )
            for key in ("contract", "costs", "next_stocks")
            if isinstance(each := getattr(self, key), Formulas)
        }
        game = dataclasses.replace(self, parameters={**self.parameters, **values})
        game = dataclasses.replace(game, **functions)  # type: ignore[arg-type]
        return dataclasses.replace(game, contract_is_affine=is_affine(game.contract, game.names))

    def without_contract(self) -> "Game":
        """The same game, for a principal who announces nothing. It need have no best contract."""
        return dataclasses.replace(
            self, slope_kind="none", contract=None, contract_is_affine=True, given_slope=None
        )

    def with_all_staying(self) -> "Game":
        """The same game, if no agent could stay out or leave."""
        return dataclasses.replace(
            self, outside_cost=None, principal_outside_cost=None, leaves_any_round=False
        )

    def with_choice_at_start(self) -> "Game":
        """The same game, if an agent who has joined could not leave."""
        return dataclasses.replace(self, leaves_any_round=False) if self.leaves_any_round else self

    def with_actions_as_outcomes(self) -> "Game":
        """The same game, with each of the agent's actions as a further outcome."""
        actions = self.names.agent_actions
        labels = tuple(f"action {name}" for name in actions)  # No user's name has a space.
        names = self.names._replace(outcomes=self.names.outcomes + labels)
        return dataclasses.replace(self, names=names, costs=self.costs.followed_by(actions, names))

    @property
    def plausible_places(self) -> list[int]:
        """Where each name in `plausible` is among the variables, the estimates and the costs."""
        names = self.names
        recorded = (*names.variables, *[""] * (len(names.types) + AGENT + 1), *names.outcomes)
        return [recorded.index(name) for name in (self.plausible.names if self.plausible else ())]

    @property
    def roles(self) -> Roles:
        """Who can see which variables."""
        names, stocks = self.names, self.next_stocks
        reads = {name: stocks.reads(i) for i, name in enumerate(names.stocks)} if stocks else {}
        return Roles(
            names.types, names.principal_actions, names.agent_actions, names.signals, reads
        )

    def formulas_of(self, rule: ReadingSettings | FormulaSettings) -> dict[str, Expression]:
        """A rule's formulas by dotted key, checked against what the principal can see."""
        return rule_formulas(rule, self.scope(), self.roles)

    def scope(self) -> Scope:
        """What the names in a further formula mean."""
        return Scope(
            self.parameters,
            self.names.variables,
            self.names.types,
            definitions=dict(self.definitions),
            conditions=self.names.conditions,
            has_peers=self.peers is not None,
        )

    def function_of(
        self, trees: Mapping[str, Expression], memory: tuple[str, ...] = ()
    ) -> Formulas:
        """Formulas of this game's variables and parameters, by key, as one function."""
        return Formulas.of(trees, self.names, self.parameters, memory)

    def _stated_offers(self, contract: RoundFunction) -> Offers:
        matrix = contract.affine(self.names.types + self.names.signals)
        edge = self.positions.types.stop
        return Offers(matrix[:, :edge], matrix[:, edge:])

    @cached_property
    def _derived(self) -> _Derived:
        """Reads every formula as a polynomial. The first that is none is the obstacle."""
        if self.peers is not None:
            return _Derived(None, _HAS_PEERS)
        names = self.names
        try:
            self._require_gaussian_state()
            signal = self.signal.affine(names.types + names.agent_actions)
            stated = self._stated_offers(self.contract) if self.contract else None
            forms = [self.costs.form(entry) for entry in range(AGENT + 1)]
        except NotQuadraticError as error:
            return _Derived(None, error.as_clause())
        obstacles = ["the agent's actions are bounded"] if self.bounds else []
        obstacles += ["the agent may leave in any round"] * self.leaves_any_round
        for entry in range(len(forms), len(names.costs)):
            try:
                forms.append(self.costs.form(entry))
            except NotQuadraticError as error:
                forms.append(np.zeros(forms[0].shape))
                obstacles.append(error.as_clause())
        try:
            ranges = self._linear_ranges(forms[AGENT + 1 :])
        except NotQuadraticError as error:
            ranges, obstacles = None, [*obstacles, str(error)]
        quadratic = QuadraticGame(
            **{field.name: getattr(self, field.name) for field in dataclasses.fields(GameBasics)},
            signal=signal,
            costs=namespace(forms).stack(forms),
            stated_slope=stated.slope if stated else self.given_slope,
            stated_offset=stated.offset if stated else None,
            plausible=ranges,
        )
        return _Derived(quadratic, obstacles[0] if obstacles else None)

    def _require_gaussian_state(self) -> None:
        for what, names in (("condition", self.names.conditions), ("stock", self.names.stocks)):
            if names:
                raise NotQuadraticError(f"it has the {what} '{names[0]}'")
        for name, shape in zip(self.names.types, self.types.shapes, strict=False):
            if shape:
                raise NotQuadraticError(f"the type '{name}' is not normal")

    def _linear_ranges(self, outcomes: list[Array]) -> LinearRanges | None:
        if self.plausible is None:
            return None
        names, chosen = self.names, self.plausible.names
        rows = dict(zip(names.variables, np.eye(1 + len(names.variables))[1:], strict=True))
        for name, form in zip(names.outcomes, outcomes, strict=True):
            if name in chosen and name not in rows:
                if not is_traced(form) and form[1:, 1:].any():
                    raise NotQuadraticError(f"the outcome '{name}' in [plausible] is not linear")
                rows[name] = beside(form[0, :1], 2 * form[0, 1:])
        matrix = namespace(rows).stack([rows[name] for name in chosen])
        return LinearRanges(matrix, self.plausible.lower, self.plausible.upper, chosen)


def is_affine(contract: RoundFunction | None, names: Names) -> bool:
    """Whether offsets and slopes say all that a contract does."""
    try:
        return contract is None or contract.affine(names.types + names.signals) is not None
    except NotQuadraticError:
        return False
