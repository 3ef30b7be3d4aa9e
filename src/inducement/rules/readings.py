"""How an averaging rule reads each type from one round: through the model, or from a formula."""

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from inducement.model.functions import AffineMap, Formulas, RoundFunction
from inducement.model.game import Game
from inducement.model.names import Names, Variables
from inducement.model.players import Observation
from inducement.model.quadratic.conditional import has_degree
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.reading import ModelReading, model_reading
from inducement.model.quadratic.records import measurement_under
from inducement.model.switches import switches_of
from inducement.model.type_process import MeanPath
from inducement.numerics.arrays import Array, beside, is_traced, pytree, static
from inducement.rules.residuals import SignalResiduals, measured_game
from inducement.spec.kinds import ReadingSettings
from inducement.spec.polynomials import NotQuadraticError
from inducement.spec.syntax import parse


def seen_by_rules(observation: Observation, memory: Array = None) -> Variables:
    """The variables of a rule's formula, in which a type stands for its published estimate."""
    estimate = observation.contract.estimate
    signals = jnp.where(observation.observed, observation.signal, 0.0)
    conditions, stocks = observation.conditions, observation.stocks
    own = (estimate, observation.action, None, signals, conditions, stocks, estimate, memory)
    return Variables(*own, observation.peers)


def records_read(function: RoundFunction, count: int, names: Names) -> Array:
    """`[entries, (y, u, conditions, stocks)]`: whether each entry depends on each of those."""
    recorded = names.signals + names.principal_actions + names.conditions + names.stocks
    rows = [[name in function.reads(entry) for name in recorded] for entry in range(count)]
    return np.array(rows, bool).reshape(count, len(recorded))


def has_records(observation: Observation, sources: Array) -> Array:
    """For each row of `records_read`, whether nothing that it reads is blank."""
    seen = observation.observed
    others = (observation.action, observation.conditions, observation.stocks)
    if not is_traced(seen) and seen.all():
        return np.ones(len(sources), bool)
    known = beside(seen, *(~jnp.isnan(each) for each in others if each is not None))
    return (known | ~sources[:, : len(known)]).all(axis=1)


def lacks_peers(observation: Observation, values: Array) -> Array:
    """For each of a rule's formulas, whether it has no value because no peer has a record."""
    if observation.peers is None or not is_traced(observation.observed):
        return np.False_
    recorded = beside(observation.peers.signals, observation.peers.principal_actions)
    return jnp.isnan(values) & jnp.isnan(recorded).any()


def switches_in(
    functions: Sequence[RoundFunction | None], observation: Observation, memory: Array = None
) -> Array:
    """`Principal.switches`, for a rule with these formulas."""
    written = [each for each in functions if isinstance(each, Formulas)]
    found = (switches_of(x, (*x.names.signals, *x.names.principal_actions)) for x in written)
    return beside(np.zeros(0), *(x(seen_by_rules(observation, memory)) for x in found if x))


@pytree
class Reader:
    """Vectors have an entry for each type."""

    mean_path: MeanPath
    is_raw: Array
    """Whether the type's reading is a formula's value, with no correction by the model."""
    raw: RoundFunction
    raw_sources: Array
    """`[types, (y, u, conditions, stocks)]`: the records in each such formula."""
    modelled: ModelReading | None
    residuals: SignalResiduals | None
    """What the model reads in place of the signals, in a game with conditions or stocks."""
    skip: Formulas | None
    skip_sources: Array
    is_linear: bool = static()
    """Whether, once yes/no conditions and cycles are fixed, it is affine and `skip` is settled."""

    @property
    def raw_matrix(self) -> Array | None:
        """`[types, 1 + signals]`, if every round gives readings that are affine in its signals."""
        return self.raw.matrix if isinstance(self.raw, AffineMap) and self.skip is None else None

    def read(self, observation: Observation, published: Array) -> tuple[Array, Array]:
        """Each type's reading, as a gap from the mean path, and whether it has one in this round.

        A formula needs all of its signals. The model needs any one that bears on the type.
        """
        seen, variables = observation.observed, seen_by_rules(observation)
        has_gaps = is_traced(seen) or not seen.all()
        gap = self.mean_path.gap(self.raw(variables), observation.t)
        is_read = has_records(observation, self.raw_sources) if has_gaps else np.True_
        is_read &= ~lacks_peers(observation, gap)
        if self.modelled is not None:
            measured = self.residuals.of(observation) if self.residuals else observation
            gap = jnp.where(self.is_raw, gap, self.modelled.gap(measured, published))
        if self.modelled is not None and has_gaps:
            informs = seen.all() | (seen & (self.modelled.matrix != 0)).any(axis=1)
            is_read = jnp.where(self.is_raw, is_read, informs)
        if self.skip is not None:
            test = self.skip(variables)[0]
            is_read &= has_records(observation, self.skip_sources)[0] & ~(abs(test) > 0)
            is_read &= ~lacks_peers(observation, test)
            gap += 0 * test  # A test with no value must not pass for one of zero.
        return gap, is_read

    def under_slope(self, game: QuadraticForm, slope: Array) -> "Reader":
        """The reader of signals that a myopic agent sends under another slope."""
        if self.modelled is None or self.residuals:
            return self
        modelled = model_reading(game, measurement_under(game, slope))
        return dataclasses.replace(self, modelled=modelled)


def reader_for(game: Game, settings: ReadingSettings) -> Reader:
    """Raises `InputError` if some type must be read through a model that the game lacks."""
    game.require_types()
    names, trees = game.names, game.formulas_of(settings)
    is_raw = np.array([name in settings.of for name in names.types])
    modelled, residuals = None, None
    # In a quadratic game every reader has the same parts, so that all share their programs.
    if game.why_not_quadratic is None or not is_raw.all():
        unread = names.types[int(is_raw.argmin())]
        measured, residuals = measured_game(
            game,
            f"reading '{unread}' through the model",
            f'Say what the reading is, as in of = {{ {unread} = "{names.signals[0]}" }}.',
        )
        modelled = measured.quadratic.reading
    keys = [f"of.{name}" for name in names.types]
    formulas = game.function_of({key: trees.get(key, parse("0")) for key in keys})
    raw: RoundFunction
    try:
        raw = AffineMap(formulas.affine(names.signals), ("signals",), names)
    except NotQuadraticError:
        raw = formulas
    skip = game.function_of({"skip": trees["skip"]}) if "skip" in trees else None
    return Reader(
        game.types.mean_path,
        is_raw,
        raw,
        records_read(formulas, len(keys), names),
        modelled,
        residuals,
        skip,
        records_read(skip, 1, names) if skip else np.zeros(0, bool),
        has_degree(game, raw, 1) and has_degree(game, skip, 0),
    )
