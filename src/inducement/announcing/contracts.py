"""The coming round's contracts, in the scenario's own terms."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from inducement.announcing.folding import Written, folded
from inducement.announcing.pay_curves import Corners, corners_of, to_digits
from inducement.announcing.usual_signals import mean_conditions, signal_means
from inducement.model.action_ranges import resting_action
from inducement.model.conditions import Chance
from inducement.model.functions import evaluate
from inducement.model.game import Game
from inducement.model.names import Variables
from inducement.model.players import Contract
from inducement.model.thresholds import thresholds_in
from inducement.replay.pay import contract_formulas, pay_under
from inducement.spec.errors import InputError
from inducement.spec.formulas import peers_of
from inducement.spec.syntax import Expression, parse

_MOST_OPEN = 3
"""With more yes/no conditions open than this, their cases are not listed."""
_BLOCK = 2**14


class PayCurves(NamedTuple):
    """One action's thresholds along one signal, in one case of the open yes/no conditions."""

    action: str
    signal: str
    when: dict[str, int]
    corners: Corners


@dataclass(frozen=True, eq=False)
class ComingContracts:
    """Arrays have a leading axis of agents."""

    game: Game
    contract: Contract
    sd: np.ndarray | None
    conditions: np.ndarray
    """NaN where the coming round's is not known."""
    stocks: np.ndarray
    """NaN for those that the principal cannot compute."""
    peers: Variables | None = None
    """The mean estimates and stocks of each agent's peers."""

    def __len__(self) -> int:
        return len(self.conditions)

    def take(self, agents: np.ndarray) -> "ComingContracts":
        arrays = (self.contract, self.sd, self.conditions, self.stocks, self.peers)
        return ComingContracts(self.game, *jax.tree.map(lambda leaf: leaf[agents], arrays))

    def alike(self) -> list[np.ndarray]:
        """The agents, in sets that have the same conditions open. Those with fewest come first."""
        is_open = np.isnan(self.conditions) & np.isin(self.game.names.conditions, [*self.reads])
        if (is_open == is_open[:1]).all():
            return [np.arange(len(self))]
        patterns, which = np.unique(is_open, axis=0, return_inverse=True)
        return [np.flatnonzero(which == i) for i in np.argsort(patterns.sum(axis=1), kind="stable")]

    def _lack_value(self) -> np.ndarray:
        """Which agents' formulas have no value at any usual level of the signals."""
        lacks = np.zeros(len(self), bool)
        for tree in self._trees.values():
            trials = (
                self.usual
                | {x: self.usual[x] + sds * self.spreads[x] for x in self.game.names.signals}
                for sds in (-10, 0, 10)
            )
            with np.errstate(all="ignore"):
                lacks |= ~np.any([np.isfinite(evaluate(tree, each)) for each in trials], axis=0)
        return lacks

    def require_values(self, agents: Sequence[str] | np.ndarray) -> None:
        """Refuse a contract that could pay nothing but NaN."""
        if (lacks := self._lack_value()).any():
            at = int(lacks.argmax())
            texts = (f"{x} = {y.texts(np.array([at]))[0]}" for x, y in self.formulas.items())
            raise InputError(
                f"agent '{agents[at]}': the next contract, {'; '.join(texts)}, has no value. Check "
                f"principal.contract at an estimate of {self.contract.estimate[at].tolist()}."
            )

    def owed(self, signals: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        """`[agents, actions]`, for signals and their means over any peers, `[agents, signals]`."""
        peers = self.peers and jax.tree.map(np.transpose, self.peers._replace(signals=others))
        return pay_under(self.game, self.contract, signals, self.conditions, self.stocks, peers)

    @cached_property
    def reads(self) -> set[str]:
        """The names that the contracts depend on."""
        sloped = itertools.compress(self.game.names.signals, self.contract.slope.any(axis=(0, 1)))
        return {*sloped}.union(*(tree.names() for tree in self._trees.values()))

    @cached_property
    def _values(self) -> dict[str, np.ndarray]:
        """Of every name but the signals, with NaN for what is not known."""
        if not (formulas := contract_formulas(self.game)):
            return {}
        offset, slope, estimate = self.contract
        known = Variables(
            estimate, None, None, None, self.conditions, self.stocks, peers=self.peers
        )
        values = formulas.values(jax.tree.map(np.transpose, known))
        for action in range(offset.shape[1]):
            for place, column in enumerate((offset[:, action], *slope[:, action].T)):
                values[_coefficient(action, place)] = column
        return values

    @cached_property
    def _known(self) -> dict[str, np.ndarray]:
        return {name: x for name, x in self._values.items() if not np.isnan(x).any()}

    @cached_property
    def _trees(self) -> dict[str, Expression]:
        """Each action's formula, with any offset and slope that a rule of the user's own adds."""
        if not (formulas := contract_formulas(self.game)):
            return {}
        names, (offset, slope, _) = self.game.names, self.contract
        trees = dict(zip(names.principal_actions, formulas.trees, strict=True))
        for i, (action, tree) in enumerate(trees.items()):
            if offset[:, i].any() or slope[:, i].any():
                factors = map(parse, ("1", *names.signals))
                added = (
                    Expression("product", "**", (Expression("name", name, (), ""), factor), "")
                    for name, factor in ((_coefficient(i, j), x) for j, x in enumerate(factors))
                )
                parts = (tree, *added)
                trees[action] = Expression("sum", "+" * len(parts), parts, tree.text)
        return trees

    @cached_property
    def open_conditions(self) -> list[str]:
        """Those that the contracts depend on, and that some agent has no value of."""
        return [x for x in self.game.names.conditions if x in self.reads and x not in self._known]

    @cached_property
    def circumstances(self) -> dict[str, np.ndarray]:
        """The known conditions and stocks that the contracts depend on."""
        names = self.game.names.conditions + self.game.names.stocks
        return {x: self._known[x] for x in names if x in self.reads and x in self._known}

    @cached_property
    def formulas(self) -> dict[str, Written]:
        """By action, in the signals and the open conditions. Empty if the contract is affine."""
        return {action: folded(tree, self._known) for action, tree in self._trees.items()}

    @cached_property
    def terms(self) -> dict[str, np.ndarray]:
        """The contract's definitions, such as a quota, that are settled before the round."""
        game, texts = self.game, dict(self.game.definitions)
        used: set[str] = set()
        pending = [tree.text for tree in self._trees.values()]
        while pending:
            found = parse(str(pending.pop())).names() & texts.keys() - used
            used, pending = used | found, pending + [texts[name] for name in found]
        trees = {name: game.scope().formula(name) for name in texts if name in used}
        with np.errstate(all="ignore"):
            return {
                name: to_digits(evaluate(tree, self._known) + np.zeros(len(self)), 12)
                for name, tree in trees.items()
                if tree.names() <= self._known.keys() and tree.names() - game.parameters.keys()
            }

    @cached_property
    def usual(self) -> dict[str, np.ndarray]:
        """Every name's value, with a usual one for each signal and open condition."""
        game, names = self.game, self.game.names
        conditions = np.where(np.isnan(self.conditions), mean_conditions(game), self.conditions)
        situation = (resting_action(game), conditions, self.stocks)
        signals = np.nan_to_num(signal_means(game, self.contract.estimate, *situation))
        stand_ins = zip(names.signals + names.conditions, np.c_[signals, conditions].T, strict=True)
        return self._values | _and_for_peers(dict(stand_ins), names.signals)

    @cached_property
    def spreads(self) -> dict[str, float]:
        """A small but telling change in each signal and Gaussian condition."""
        names, each = self.game.names, self.game.conditions.each
        noise_sds = np.sqrt(self.game.noise_covariance.diagonal()).tolist()
        sds = [*noise_sds, *(float(getattr(condition, "sd", 0)) for condition in each)]
        spreads = {
            name: sd or 0.01 * float(abs(self.usual[name]).max(initial=0)) or 1.0
            for name, sd in zip(names.signals + names.conditions, sds, strict=True)
        }
        return _and_for_peers(spreads, names.signals)

    @cached_property
    def curves(self) -> list[PayCurves]:
        """Only what no other signal, and no open Gaussian condition, can move."""
        found = (
            PayCurves(action, signal, when, self._corners(tree, signal, when))
            for action, tree in self._trees.items()
            for signal in self.game.names.signals
            if thresholds_in(tree, signal) and len(self)
            for when in self._cases(tree)
        )
        return [each for each in found if len(each.corners.level)]

    def pay_along(self, curves: PayCurves, levels: np.ndarray) -> np.ndarray:
        """Pay at `levels[points, agents]` of the curves' signal, with all else as usual."""
        with np.errstate(all="ignore"):
            values = {**self.usual, **curves.when, curves.signal: levels}
            return evaluate(self._trees[curves.action], values)

    def _cases(self, tree: Expression) -> Iterator[dict[str, int]]:
        kinds = dict(zip(self.game.names.conditions, self.game.conditions.each, strict=True))
        names = [x for x in self.open_conditions if isinstance(kinds[x], Chance)]
        names = [x for x in names if x in tree.names() and len(names) <= _MOST_OPEN]
        for case in itertools.product((1, 0), repeat=len(names)):
            yield dict(zip(names, case, strict=True))

    def _corners(self, tree: Expression, signal: str, when: dict[str, int]) -> Corners:
        """Found at two values of whatever else is unknown, to see what does not depend on it."""
        unknown = tree.names() - {*self._known, *when, signal}
        usual = {x: np.asarray(when[x]) if x in when else self.usual[x] for x in tree.names()}
        blocks = []
        for start in range(0, len(self), _BLOCK):
            own = {k: x[start : start + _BLOCK] if np.ndim(x) else x for k, x in usual.items()}
            found = corners_of(tree, signal, own, self.spreads[signal])
            if unknown:
                shares = zip(sorted(unknown), np.sqrt(np.arange(len(unknown)) + 2) / 7, strict=True)
                moved = own | {x: own[x] + share * self.spreads[x] for x, share in shares}
                found = found.agreeing_with(corners_of(tree, signal, moved, self.spreads[signal]))
            blocks.append(found)
        most = max(len(block.level) for block in blocks)

        def padded(part: np.ndarray) -> np.ndarray:
            return np.pad(part, ((0, most - len(part)), (0, 0)), constant_values=np.nan)

        return Corners(*(np.hstack([*map(padded, parts)]) for parts in zip(*blocks, strict=True)))


def _and_for_peers(values: dict[str, Any], signals: tuple[str, ...]) -> dict[str, Any]:
    return values | {peers_of(name): values[name] for name in signals}


def _coefficient(action: int, place: int) -> str:
    """A name for an action's offset, or its slope on a signal, that no user's name can be."""
    return f"{action} {place}"
