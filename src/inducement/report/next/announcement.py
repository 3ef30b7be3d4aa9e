"""One agent's contract, by name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from inducement.announcing.coming import by_agent
from inducement.announcing.contracts import ComingContracts
from inducement.announcing.pay_curves import KINDS
from inducement.model.functions import evaluate
from inducement.replay.pay import compared_as_written
from inducement.report.formulas import CONSTANT, by_names, formula
from inducement.spec.errors import InputError, listed
from inducement.spec.formulas import with_peers_named
from inducement.spec.syntax import parse


class PayThreshold(NamedTuple):
    """A level of a signal at which pay jumps or bends. What the round may yet move is None."""

    action: str
    signal: str
    when: dict[str, int]
    """The case of the open yes/no conditions in which it applies."""
    level: float
    kind: str
    """`jump`, `bend` or `cap`."""
    pay_below: float | None
    pay_above: float | None
    slope_below: float | None
    slope_above: float | None


class Announcement(NamedTuple):
    """One agent's contract for one round: `action = offset + slope·signals`, or else a formula."""

    agent: str
    round: int
    """The game's round, from 1, history included."""
    estimate: dict[str, float]
    sd: dict[str, float] | None
    """The estimate's root-mean-square error, if the rule has a belief about the type."""
    offset: dict[str, float] | None
    slope: dict[str, dict[str, float]] | None
    """Both are None if the contract is not affine. The last three fields are then set."""
    rule: str
    formula: dict[str, str] | None = None
    """By action, with the agent's own numbers. It reads the signals and any open conditions."""
    terms: dict[str, float] | None = None
    """The contract's definitions, conditions and stocks that are settled before the round."""
    thresholds: list[PayThreshold] | None = None

    def actions(self, signals: Mapping[str, Any]) -> dict[str, float]:
        """What the principal owes under this contract, given the signals and open conditions."""
        if self.formula is None:
            assert self.offset is not None and self.slope is not None
            _require(signals, {x for row in self.slope.values() for x, q in row.items() if q})
            return {
                action: self.offset[action] + sum(q * signals[x] for x, q in row.items() if q)
                for action, row in self.slope.items()
            }
        trees = {action: with_peers_named(parse(text)) for action, text in self.formula.items()}
        names = sorted(set().union(*(tree.names() for tree in trees.values())))
        _require(signals, set(names))
        (numbers,) = by_agent({x: signals[x] for x in names}, names, [self.agent], "a signal")
        values = dict(zip(names, numbers, strict=True))
        with np.errstate(all="ignore"):
            owed = {x: float(evaluate(y, values, compared_as_written)) for x, y in trees.items()}
        for action, amount in owed.items():
            if not np.isfinite(amount):
                raise InputError(f"{action} = {self.formula[action]} has no value at {signals}.")
        return owed

    def __str__(self) -> str:
        offset = self.offset or {}
        texts = self.formula or {
            action: formula({CONSTANT: offset[action], **row})
            for action, row in (self.slope or {}).items()
        }
        return "; ".join(f"{action} = {text}" for action, text in texts.items())

    def to_dict(self) -> dict[str, Any]:
        """As JSON has it."""
        fields = {x: y for x, y in self._asdict().items() if y is not None or x == "sd"}
        if self.thresholds is not None:
            fields["thresholds"] = [each._asdict() for each in self.thresholds]
        return fields


def _require(given: Mapping[str, Any], names: set[str]) -> None:
    if not isinstance(given, Mapping) or not names <= given.keys():
        raise InputError(f"the pay depends on {listed(sorted(names))}. Give a value for each.")


def announcements(
    contracts: ComingContracts, rule: str, agents: Sequence[str], rounds: Sequence[int]
) -> list[Announcement]:
    """Each agent's contract. Rounds count from zero."""
    names, (offset, slope, estimate), sd = contracts.game.names, contracts.contract, contracts.sd
    actions, places = names.principal_actions, np.arange(len(agents))
    formulas = {action: each.texts(places) for action, each in contracts.formulas.items()}
    terms = {x: y.tolist() for x, y in (contracts.circumstances | contracts.terms).items()}
    thresholds, found = _thresholds(contracts), []
    for i, agent in enumerate(agents):
        own: list[Any] = [
            None if each is None else dict(zip(names.types, each[i].tolist(), strict=True))
            for each in (estimate, sd)
        ]
        if formulas:
            texts, numbers = ({x: y[i] for x, y in each.items()} for each in (formulas, terms))
            own += [None, None, rule, texts, numbers, thresholds[i]]
        else:
            offsets = dict(zip(actions, offset[i].tolist(), strict=True))
            own += [offsets, by_names(slope[i], actions, names.signals), rule]
        found.append(Announcement(agent, rounds[i] + 1, *own))
    return found


def _thresholds(contracts: ComingContracts) -> list[list[PayThreshold]]:
    found: list[list[PayThreshold]] = [[] for _ in range(len(contracts))]
    for action, signal, when, corners in contracts.curves:
        table = np.stack(corners, axis=2)
        ranks, agents = np.nonzero(~np.isnan(corners.level))
        cells = np.where(np.isnan(table), None, table)[ranks, agents].tolist()  # type: ignore[call-overload]
        for agent, (level, kind, *pay) in zip(agents.tolist(), cells, strict=True):
            found[agent].append(PayThreshold(action, signal, when, level, KINDS[kind], *pay))
    return found
