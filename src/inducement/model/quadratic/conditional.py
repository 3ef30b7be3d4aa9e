"""Games that are conditionally quadratic: quadratic once yes/no conditions and cycles are fixed.

Each formula is read as a polynomial in the other variables. A *case* is a set of values that the
fixed conditions can take together, and every coefficient is an array with an entry for each case.
"""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.conditions import Chance, Cycle
from inducement.model.functions import Formulas, RoundFunction
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.quadratic.contracts import no_minimum
from inducement.numerics.arrays import Array, is_traced, namespace, padded
from inducement.numerics.machine import require_memory
from inducement.numerics.risk import equivalent_if_finite
from inducement.numerics.small import covariance_root, without_rounding
from inducement.spec.errors import NoSolutionError
from inducement.spec.formulas import estimate_of, peers_of
from inducement.spec.polynomials import NotQuadraticError, Polynomial
from inducement.spec.syntax import Expression, excerpt

_MOST_CASES = 2**18
_LEAST_CURVATURE = 1e-12


def possible_values(condition: Chance) -> Array:
    """The values that stand for no and for yes. A certain condition has its one value for both."""
    if is_traced(condition.chance):
        return np.array([0.0, 1.0])
    return np.array([condition.chance == 1, condition.chance > 0], float)


class Cases(NamedTuple):
    """Every case of a game. In round t it is number `draw·period + t % period`.

    The draw's binary digits are the yes/no conditions' values, lowest digit first.
    """

    size: int
    period: int
    """The cycles repeat together after this many rounds, or the game ends."""
    values: dict[str, Array]
    """`[cases]` for each yes/no condition and cycle, by name."""

    def terms(self, function: Formulas, entry: int, degree: int) -> Polynomial:
        """A formula's coefficients. Raises `NotQuadraticError` if its degree is higher."""
        xp = namespace(function.parameters, self.values)
        fixed = {name: xp.asarray(values) for name, values in self.values.items()}
        with np.errstate(all="ignore"):
            terms = dataclasses.replace(function, parameters=function.parameters | fixed).terms(
                entry
            )
        shown = f"{function.keys[entry]}: {excerpt(function.trees[entry].text)}"
        for monomial, value in terms.items():
            if len(monomial) > degree:
                raise NotQuadraticError(f"{shown} has the term {'*'.join(monomial)}")
            if xp is np and not np.isfinite(value).all():
                raise NotQuadraticError(f"{shown} has no value{self.when(~np.isfinite(value))}")
        return terms

    def require_degree(
        self, function: RoundFunction | None, degree: int, entries: Sequence[int] | None = None
    ) -> None:
        """Raises `NotQuadraticError` if a formula's degree is higher. Matrices are not checked."""
        if isinstance(function, Formulas):
            for entry in range(len(function.trees)) if entries is None else entries:
                self.terms(function, entry, degree)

    def table(self, terms: Polynomial, monomials: Sequence[tuple[str, ...]]) -> Array:
        """`[cases, monomials]`: some of a polynomial's coefficients."""
        columns = [terms.get(tuple(sorted(each)), 0.0) + np.zeros(self.size) for each in monomials]
        return namespace(columns).stack(columns, axis=1)

    def when(self, marked: Array) -> str:
        """The first marked case, as a clause for a message. Empty if every case is marked."""
        if np.all(marked):
            return ""
        values = (f"{name} = {each[marked.argmax()]:g}" for name, each in self.values.items())
        return f" when {' and '.join(values)}"


def cases_of(game: Game) -> Cases:
    """Raises `NotQuadraticError` if there are too many to check."""
    conditions = dict(zip(game.names.conditions, game.conditions.each, strict=True))
    cycles = {name: each.values for name, each in conditions.items() if isinstance(each, Cycle)}
    chances = {name: each for name, each in conditions.items() if isinstance(each, Chance)}
    period = min(math.lcm(*map(len, cycles.values())), game.clock.rounds)
    count = period * 2 ** len(chances)
    if count > _MOST_CASES:
        raise NotQuadraticError(f"its conditions combine in over {_MOST_CASES:,} ways")
    draws, rounds = np.divmod(np.arange(count), period)
    values = {name: each[rounds % len(each)] for name, each in cycles.items()}
    for digit, (name, each) in enumerate(chances.items()):
        values[name] = possible_values(each)[(draws >> digit) & 1]
    return Cases(count, period, values)


def has_degree(
    game: Game, function: RoundFunction | None, degree: int, entries: Sequence[int] | None = None
) -> bool:
    """Whether, in every case, each entry or these entries are of this degree at most."""
    if not isinstance(function, Formulas):
        return True
    try:
        cases_of(game).require_degree(function, degree, entries)
    except NotQuadraticError:
        return False
    return True


def why_not_conditionally_quadratic(game: Game, *, whole: bool = True) -> str | None:
    """What keeps the game from being so, as a clause; None if it is.

    Unless `whole`, only the agent's own round counts: the signals, the contract and that cost.
    """
    if game.bounds:
        return "the agent's actions are bounded"
    if whole and game.leaves_any_round:
        return "the agent may leave in any round"
    try:
        cases = cases_of(game)
        for function in (game.signal, game.contract):
            cases.require_degree(function, 1)
        if whole:
            cases.require_degree(game.next_stocks, 1)
        cases.require_degree(game.costs, 2, None if whole else [AGENT])
    except NotQuadraticError as error:
        return error.as_clause()
    return None


def cost_forms(game: Game) -> Array:
    """`[draws, period, costs, x, x]`: each cost as a form in x = (1, variables, estimates).

    In a group, x goes on with the peers' means of the variables and the estimates.
    """
    cases, names = cases_of(game), game.names
    read = [*names.variables, *map(estimate_of, names.types)]
    read += [peers_of(name) for name in read if game.peers]
    shape = (len(names.costs), *[1 + len(read)] * 2)
    require_memory(16.0 * cases.size * math.prod(shape), "this game's costs", "Use shorter cycles.")
    if not isinstance(game.costs, Formulas):
        forms = [padded(game.costs.form(i), after=len(names.types)) for i in range(shape[0])]
        return namespace(forms).stack(forms).reshape(1, 1, *shape)
    places = {x: i for i, x in enumerate(read, 1)}
    forms = []
    for entry in range(len(names.costs)):
        terms = cases.terms(game.costs, entry, 2)
        columns = np.zeros(shape[1:], int)  # Column 0 of the table is zero.
        for column, monomial in enumerate(terms, 1):
            columns[(*(places[name] for name in monomial), 0, 0)[:2]] = column
        upper = cases.table(terms, [("",), *terms])[:, columns]
        forms.append((upper + upper.mT) / 2)
    return namespace(forms).stack(forms, axis=1).reshape(-1, cases.period, *shape)


def myopic_conditions(game: Game, known: Sequence[str] = ()) -> tuple[Array, Array]:
    """The myopic agent's first-order condition `curvature·v + pull·known = 0`, in each case.

    Returns `[cases, actions, actions]` and `[cases, actions, known]`. The game must have a stated
    contract. Raises `NoSolutionError` if the agent's cost has no single minimum in some case.
    """
    cases, actions = cases_of(game), game.names.agent_actions
    terms = cases.terms(_agent_cost_in_actions(game), 0, 2)
    noises = () if game.risk_aversion is None else tuple(map(_noise_of, game.names.signals))
    inputs = (*actions, *known, *noises)
    rows = inputs if noises else actions
    table = cases.table(terms, list(itertools.product(rows, inputs)))
    table = table.reshape(cases.size, len(rows), -1) * (1 + np.eye(len(rows), len(inputs)))
    if noises:
        table = _with_risk(game, table)[:, : len(actions)]
    curvature, pull = table[:, :, : len(actions)], table[:, :, len(actions) :]
    if not is_traced(curvature):
        _require_convex(cases, curvature, actions)
    return curvature, pull


def _noise_of(signal: str) -> str:
    return f"noise of {signal}"  # No user's name has a space.


def _with_risk(game: Game, hessians: Array) -> Array:
    """The Hessians of the certainty equivalent, from the cost's in (some variables, the noise)."""
    root = covariance_root(game.noise_covariance)
    size = hessians.shape[1] - len(root)
    lift = padded(np.eye(size), after=len(root)) + padded(root, before=size)

    def one(hessian: Array) -> Array:
        form = padded(lift.T @ hessian @ lift / 2, before=1)
        return 2 * equivalent_if_finite(form, len(root), game.risk_aversion)[1:, 1:]

    if is_traced(hessians, lift, game.risk_aversion):
        return jax.vmap(one)(hessians)
    distinct, which = np.unique(hessians, axis=0, return_inverse=True)
    return np.array([one(each) for each in distinct])[which.ravel()]


def myopic_loading(game: Game, known: Sequence[str]) -> Array:
    """`[cases, signals, known]`: how some variables move the signals under myopic play."""
    cases, (curvature, pull) = cases_of(game), myopic_conditions(game, known)
    names, signal = game.names, game.signal
    assert isinstance(signal, Formulas)
    inputs = [(name,) for name in (*known, *names.agent_actions)]
    rows = [cases.table(cases.terms(signal, i, 1), inputs) for i in range(len(names.signals))]
    xp = namespace(rows, curvature, pull)
    direct, by_action = xp.split(xp.stack(rows, axis=1), [len(known)], axis=2)
    response = -xp.linalg.solve(curvature, pull)
    size = abs(direct) + abs(by_action) @ abs(response)
    return without_rounding(direct + by_action @ response, size)


def _require_convex(cases: Cases, curvature: Array, actions: tuple[str, ...]) -> None:
    """Refuse a curvature `[cases, actions, actions]` that is not positive definite in any units."""
    own = curvature.diagonal(axis1=1, axis2=2)
    unit = np.sqrt(np.where(own > 0, own, 1.0))
    fails = (
        np.linalg.eigvalsh(curvature / unit[:, None] / unit[:, :, None])[:, 0] <= _LEAST_CURVATURE
    )
    if fails.any():
        raise NoSolutionError(no_minimum(actions, own[fails.argmax()], cases.when(fails)))


def _agent_cost_in_actions(game: Game) -> Formulas:
    """The agent's cost, with the contract and the signals written out in it.

    Only an agent who dislikes risk needs the noise in it.
    """
    names, costs, signal, contract = game.names, game.costs, game.signal, game.contract
    assert isinstance(costs, Formulas)
    assert isinstance(signal, Formulas)
    assert isinstance(contract, Formulas)
    signals = dict(zip(names.signals, signal.trees, strict=True))
    if game.risk_aversion is not None:
        noises = {x: Expression("name", _noise_of(x), (), x) for x in signals}
        signals = {x: Expression("sum", "++", (y, noises[x]), y.text) for x, y in signals.items()}
    estimates = {x: Expression("name", estimate_of(x), (), x) for x in names.types}
    pay = [_substituted(tree, signals | estimates) for tree in contract.trees]
    meanings = signals | dict(zip(names.principal_actions, pay, strict=True))
    return game.function_of({costs.keys[AGENT]: _substituted(costs.trees[AGENT], meanings)})


def _substituted(tree: Expression, meanings: Mapping[str, Expression]) -> Expression:
    """The formula with each of these names replaced by its meaning."""
    if tree.kind == "name":
        return meanings.get(tree.word, tree)
    return tree._replace(parts=tuple(_substituted(part, meanings) for part in tree.parts))
