"""Building a game from matrices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inducement.model.basics import clock_for
from inducement.model.conditions import Conditions
from inducement.model.functions import AffineMap, Formulas, QuadraticForms
from inducement.model.game import Game, Plausible
from inducement.model.names import Names
from inducement.model.type_process import normal_types
from inducement.numerics.arrays import Array, beside, is_traced, namespace, padded, required
from inducement.numerics.small import diagonal
from inducement.numerics.steps import Moments
from inducement.spec import limits
from inducement.spec.checking import require_known, require_names, require_whole
from inducement.spec.errors import InputError, located
from inducement.spec.formulas import Scope
from inducement.spec.schema import SLOPE_KINDS
from inducement.spec.settings import means_no_end
from inducement.spec.syntax import parse


def from_matrices(
    *,
    horizon: float,
    prior_mean: Any = (),
    prior_covariance: Any = None,
    noise_covariance: Any,
    principal_cost: Any,
    agent_cost: Any,
    signal_by_action: Any,
    signal_by_type: Any = 0.0,
    signal_constant: Any = 0.0,
    principal_actions: int | Sequence[str] = 1,
    persistence: Any = 1.0,
    drift_covariance: Any = 0.0,
    trend: Any = 0.0,
    slope: Any = "ideal",
    offset: Any = None,
    history: int = 0,
    principal_discount: Any = 1.0,
    outside_cost: Any = None,
    principal_outside_cost: float | None = None,
    risk_aversion: Any = 0.0,
    outcomes: Mapping[str, Any] | None = None,
    plausible: Mapping[str, tuple[float, float]] | None = None,
    types: Sequence[str] | None = None,
    agent_actions: Sequence[str] | None = None,
    signals: Sequence[str] | None = None,
) -> Game:
    """A game with n types θ, p principal's actions u, m agent's actions v and k signals y.

    The signal is `y = signal_constant + signal_by_type·θ + signal_by_action·v + noise`. A cost or
    outcome is `xᵀ·C·x`, with x = (θ, u, v), or x = (1, θ, u, v, y) for linear terms and signals.
    A scalar stands for a 1×1 matrix, for a vector of equal entries, or for that multiple of the
    identity in a covariance.

    Args:
        horizon: The number of scored rounds, or `math.inf` for no last round.
        prior_mean: The first type's mean, of length n. Leave it out for a game with no type.
        prior_covariance: n×n.
        noise_covariance: k×k.
        principal_cost: The matrix C.
        agent_cost: The same for the agent.
        signal_by_action: k×m.
        signal_by_type: k×n.
        signal_constant: Of length k.
        principal_actions: Their names, or their number p.
        persistence: The share of each type's gap from its mean that survives a round.
        drift_covariance: Of each round's shock to the types, n×n.
        trend: How much each type's mean rises in a round.
        slope: "ideal", "tuned", or the p×k matrix in the contract `u = a + slope·y`.
        offset: For a contract of your own, the p×(1+n) matrix in `a = offset·(1, estimate)`.
        history: Rounds that are played myopically before the scored ones.
        principal_discount: Round t's weight in the principal's cost is this to the power t − 1.
        outside_cost: The agent's cost per round on not taking part.
        principal_outside_cost: The principal's cost per round without the agent.
        risk_aversion: The agent's, which is constant and absolute.
        outcomes: A matrix C for each name.
        plausible: The (min, max) of any variable or linear outcome.
        types: Their names. The default is theta, numbered if there are several.
        agent_actions: Their names. The default is v, numbered likewise.
        signals: Their names. The default is y, numbered likewise.

    Returns:
        The game, which every command takes in place of a scenario.

    Example:
        >>> import numpy as np
        >>> shortfall = np.outer([1, -1, -1], [1, -1, -1])
        >>> game = inducement.from_matrices(
        ...     horizon=100,
        ...     prior_mean=1,
        ...     prior_covariance=1,
        ...     signal_by_action=1,
        ...     noise_covariance=1,
        ...     principal_cost=shortfall + np.diag([0, 2, 1.5]),
        ...     agent_cost=shortfall + np.diag([0, 0, 1]),
        ... )
        >>> game.names.variables
        ('theta', 'u', 'v', 'y')
    """
    if not (is_endless := means_no_end(horizon)):
        require_whole("horizon", horizon, 1, limits.ROUNDS)
    require_whole("history", history, 0, limits.ROUNDS)
    outcomes = outcomes or {}
    k, m = (*_numbers("signal_by_action", signal_by_action).shape, 1, 1)[:2]
    n = _numbers("prior_mean", prior_mean).size
    if (prior_covariance is None) != (n == 0):
        raise InputError("give both prior_mean and prior_covariance, or neither for no type.")
    counted = not isinstance(principal_actions, Sequence)
    p: Any = principal_actions if counted else len(principal_actions)  # type: ignore[arg-type]
    names = Names(
        _names("types", types, "theta", n),
        _names("principal_actions", None if counted else principal_actions, "u", p),
        _names("agent_actions", agent_actions, "v", m),
        _names("signals", signals, "y", k),
        outcomes=tuple(outcomes),
    )
    require_names(names._asdict())
    forms = {"principal_cost": principal_cost, "agent_cost": agent_cost}
    costs = [_form(key, form, names) for key, form in (*forms.items(), *outcomes.items())]
    spread = _covariance("prior_covariance", prior_covariance if n else 0.0, n)
    prior = Moments(_shaped("prior_mean", prior_mean, n), spread)
    searched = isinstance(slope, str)
    if searched and (slope not in SLOPE_KINDS or offset is not None):
        raise InputError('slope: give "ideal", "tuned" or a matrix; with `offset`, give a matrix.')
    signal = beside(
        _shaped("signal_constant", signal_constant, k)[:, None],
        _shaped("signal_by_type", signal_by_type, k, n),
        _shaped("signal_by_action", signal_by_action, k, m),
    )
    given_slope, contract = None if searched else _shaped("slope", slope, p, k), None
    if offset is not None:
        matrix = beside(_shaped("offset", offset, p, 1 + n), given_slope)
        given_slope, contract = None, AffineMap(matrix, ("types", "signals"), names)
    return Game(
        names=names,
        clock=clock_for(names, np.inf if is_endless else horizon, int(history)),
        types=normal_types(
            prior,
            _within("persistence", _shaped("persistence", persistence, n), -1),
            _covariance("drift_covariance", drift_covariance, n),
            _shaped("trend", trend, n),
        ),
        noise_covariance=_covariance("noise_covariance", noise_covariance, k),
        slope_kind=slope if searched else "given" if offset is None else "stated",
        principal_discount=_within(
            "principal_discount", _shaped("principal_discount", principal_discount), 0
        ),
        outside_cost=None if outside_cost is None else _shaped("outside_cost", outside_cost),
        risk_aversion=unless_zero(_at_least_zero("risk_aversion", risk_aversion)),
        leaves_any_round=False,
        is_endless=is_endless,
        principal_outside_cost=_constant("principal_outside_cost", principal_outside_cost, names),
        conditions=Conditions(),
        bounds=(),
        signal=AffineMap(signal, ("types", "agent_actions"), names),
        contract=contract,
        contract_is_affine=True,
        given_slope=given_slope,
        costs=QuadraticForms.of(namespace(costs).stack(costs), names),
        first_stocks=np.zeros(0),
        next_stocks=None,
        plausible=plausible_ranges(plausible or {}, names),
        parameters={},
        definitions=(),
    )


def unless_zero(number: Array) -> Array | None:
    """None for a number that is known to be zero."""
    return number if is_traced(number) or number else None


def _at_least_zero(key: str, given: Any) -> Array:
    number = _shaped(key, given)
    return required(number >= 0, number, f"{key}: must be at least 0.", InputError)


def _constant(key: str, given: Any, names: Names) -> Formulas | None:
    if given is None:
        return None
    return Formulas.of({key: parse(key)}, names, {key: _shaped(key, given)})


def _numbers(key: str, given: Any) -> Array:
    if is_traced(given):
        array = namespace(given).asarray(given)
        with located(key):
            Scope().number(array.sum())  # Refuses float32.
        return array
    try:
        array = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{key}: expected a number or a rectangular array of numbers.") from None
    if not (abs(array) <= limits.MAGNITUDE**2).all():
        raise InputError(f"{key}: some entries are missing, infinite or too large. Replace them.")
    return array


def _shaped(key: str, given: Any, *shape: int) -> Array:
    array = _numbers(key, given)
    fills = array.ndim == 0 and (len(shape) < 2 or is_traced(array) or array == 0)
    if fills:
        return array + np.zeros(shape)
    if array.squeeze().shape != tuple(size for size in shape if size != 1):
        raise InputError(f"{key}: expected the shape {shape}, but it has {array.shape}.")
    return array.reshape(shape)


def _within(key: str, array: Array, low: int) -> Array:
    holds = ((array >= low) & (array <= 1)).all()
    return required(holds, array, f"{key}: must lie between {low} and 1.", InputError)


def _covariance(key: str, given: Any, size: int) -> Array:
    array = _numbers(key, given)
    matrix = array * np.eye(size) if array.ndim == 0 else _shaped(key, array, size, size)
    return required(
        is_covariance(matrix),
        (matrix + matrix.T) / 2,
        f"{key}: a covariance must be symmetric and positive semidefinite. Check its entries.",
        InputError,
    )


def is_covariance(matrix: Array) -> Array:
    """Whether a matrix is symmetric and positive semidefinite, whatever its units."""
    if len(matrix) <= 1:
        return (matrix >= 0).all()
    xp = namespace(matrix)
    variance = abs(diagonal(matrix))
    sd = xp.sqrt(xp.where(variance > 0, variance, 1e-200))
    scaled = xp.clip(matrix / sd / sd[:, None], -2, 2)
    return (abs(scaled - scaled.T).max() < 1e-10) & (xp.linalg.eigvalsh(scaled)[0] > -1e-10)


def _form(key: str, given: Any, names: Names) -> Array:
    array, full, signals = _numbers(key, given), 1 + len(names.variables), len(names.signals)
    short = full - 1 - signals
    if array.shape == (short, short):
        array = padded(array, before=1, after=signals)
    if array.shape != (full, full):
        raise InputError(
            f"{key}: expected {short}×{short} for (θ, u, v) or {full}×{full} for (1, θ, u, v, y), "
            f"but its shape is {array.shape}. Is `principal_actions` right?"
        )
    return (array + array.T) / 2


def _names(key: str, given: Any, stem: str, count: int) -> tuple[str, ...]:
    require_whole(f"the number of {key}", count, int(key != "types"), limits.VARIABLES)
    if given is None:
        return (stem,) if count == 1 else tuple(f"{stem}{i + 1}" for i in range(count))
    if np.ndim(given) != 1 or len(given) != count:
        raise InputError(f"{key}: expected a list of {count} names, to match the matrices.")
    return tuple(given)


def plausible_ranges(ranges: Mapping[str, tuple[float, float]], names: Names) -> Plausible | None:
    """The checked (min, max) of some variables and outcomes, or None if there are none."""
    if not ranges:
        return None
    require_known("plausible", ranges, names.variables + names.outcomes, "a variable or an outcome")
    chosen = tuple(sorted(ranges))
    lower, upper = namespace(ranges).stack([_range(name, ranges[name]) for name in chosen], axis=1)
    return Plausible(chosen, lower, upper)


def _range(name: str, given: Any) -> Array:
    problem = f"plausible: give {name} a pair (min, max), the smaller first. An open end is inf."
    try:
        low, high = pair = namespace(given).asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(problem) from None
    return required(low < high, pair, problem, InputError)
