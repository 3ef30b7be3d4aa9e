"""What is done at each point of a sweep, and the rows that come of it."""

import hashlib
import inspect
import json
import tomllib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from inducement.cases.case import Case, LineUp, case_of
from inducement.cases.evaluator import Evaluator
from inducement.cases.no_end import NO_LIMIT
from inducement.cases.rows import own_column, row_columns
from inducement.files.renamed_kind import OFFERS_EQUILIBRIUM
from inducement.files.saved_rules import SavedRule
from inducement.files.scenario import Scenario
from inducement.files.tables import arrow_table
from inducement.files.toml_text import to_toml
from inducement.model.protocol import Rule
from inducement.model.vetting import is_users_own
from inducement.rules.equilibrium import Equilibrium, Wary
from inducement.rules.menu import Menu
from inducement.simulate.simulation import Sampling
from inducement.solvers.interface import Accuracy
from inducement.spec.errors import InducementError, InputError
from inducement.spec.kinds import kind_of
from inducement.spec.limits import DEFAULT_TOLERANCE
from inducement.spec.settings import Settings
from inducement.sweeping.values import recorded

FAILED, LEFT_OUT = "failed", "left out"


@dataclass(frozen=True, eq=False, repr=False)
class SweepJob:
    """A scenario and the options of `audit`. Equal jobs share their compiled programs."""

    scenario: Scenario
    rules: LineUp
    strategies: LineUp
    given_type: Mapping[str, float] | None
    method: str
    runs: int
    seed: int
    tolerance: float = DEFAULT_TOLERANCE
    equilibrium_is_wary: bool = False
    """For resuming a folder that was begun when the one kind meant the other."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def case_at(self, point: Mapping[str, Any]) -> Case:
        case = case_of(self.scenario.set(point), self.rules, self.strategies, self.given_type)
        rules = {name: rule for name, rule in case.rules.items() if name not in self.case.left_out}
        if self.equilibrium_is_wary:
            rules = {name: _as_wary(rule) for name, rule in rules.items()}
        return replace(case, rules=rules)

    @cached_property
    def case(self) -> Case:
        return case_of(self.scenario, self.rules, self.strategies, self.given_type)

    @cached_property
    def pairings(self) -> list[tuple[str, str]]:
        return [(rule, strategy) for rule in self.case.rules for strategy in self.case.strategies]

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.scenario.notes, *(f"{name} is {NO_LIMIT}" for name in self.case.left_out))

    @cached_property
    def files(self) -> dict[Path, str]:
        """The digest of each file that a rule or strategy reads."""
        settings = [value for player in _players(self.case) for _, value in player]
        return {path: file_digest(path) for path in settings if isinstance(path, Path)}

    @cached_property
    def description(self) -> dict[str, Any]:
        """All that decides the rows at a point, as JSON."""
        line_ups = {
            key: [_described(name, player) for name, player in players.items()]
            for key, players in (("rules", self.case.rules), ("strategies", self.case.strategies))
        }
        options = {key: getattr(self, key) for key in ("method", "runs", "seed", "tolerance")}
        scenario = tomllib.loads(to_toml(self.scenario.document))
        scenario["horizon"] = recorded(scenario["horizon"])
        facts = {"scenario": scenario} | line_ups | {"type": self.case.given_type} | options
        return json.loads(json.dumps(facts, default=_as_json))

    @cached_property
    def key(self) -> str:
        # The user's own code may read anything, so its programs last for one sweep only.
        return (
            self.token
            if own_classes(self.case)
            else json.dumps([self.description, self.equilibrium_is_wary])
        )

    def __repr__(self) -> str:
        return f"SweepJob({self.key})"

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SweepJob) and self.key == other.key

    def column(self, name: str) -> str:
        """The name of a column that a sweep adds. It gains an underscore if an outcome has it."""
        return own_column(name, self.case.game.names.outcomes)

    def rows_at(self, point: Mapping[str, Any], threads: int) -> pa.Table:
        """The audit at one point, or the reason why there is none."""
        sampling = Sampling(self.runs, self.seed, threads=threads)
        try:
            evaluator = Evaluator(
                self.case_at(point), Accuracy(self.method, sampling, self.tolerance)
            )
            rows, known_cost = evaluator.rows(), evaluator.known_type_cost().value
        except InducementError as error:
            return self.failed(str(error).removeprefix(f"{self.scenario.name}: "))
        except Exception as error:  # The user's own rule may raise anything.
            return self.failed(f"{type(error).__name__}: {error}")
        announces = [evaluator.rules[row.rule].announces for row in rows]
        known = {self.column("known_type_cost"): np.where(announces, known_cost, np.nan)}
        table = arrow_table({**row_columns(evaluator.game, rows), **known})
        return (
            self._with_left_out(table, evaluator.case) if len(rows) < len(self.pairings) else table
        )

    def _with_left_out(self, table: pa.Table, case: Case) -> pa.Table:
        """Every point has the same rows, although a rule may have no meaning at some."""
        is_out = np.array([rule in case.left_out for rule, _ in self.pairings])
        blank = self.failed(f"this rule is {NO_LIMIT}", LEFT_OUT).filter(is_out)
        return stacked([table, blank]).take(is_out.argsort(stable=True).argsort())

    def failed(self, reason: str, status: str = FAILED) -> pa.Table:
        """The rows of a point that could not be audited."""
        rules, strategies = zip(*self.pairings, strict=True)
        texts = {"status": status, self.column("reason"): reason.encode(errors="replace").decode()}
        filled = {name: [text] * len(rules) for name, text in texts.items()}
        return pa.table({"rule": rules, "strategy": strategies, **filled})


def _as_wary(rule: Any) -> Any:
    if isinstance(rule, Menu):
        offers = {
            x: y.model_copy(update={"rule": _as_wary(y.rule)}) for x, y in rule.offers.items()
        }
        return rule.model_copy(update={"offers": offers})
    return Wary(discount=rule.discount) if isinstance(rule, Equilibrium) else rule


def _players(case: Case) -> list[Any]:
    menus = [rule for rule in case.rules.values() if isinstance(rule, Menu)]
    offered = [offer.rule for menu in menus for offer in menu.offers.values()]
    rules = [rule for rule in (*case.rules.values(), *offered) if isinstance(rule, Rule)]
    return [*rules, *case.strategies.values()]


def own_classes(case: Case) -> list[type]:
    """The user's own rules and strategies among those played."""
    return [type(player) for player in _players(case) if is_users_own(player)]


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """One table after another, with blanks where one lacks a column."""
    return pa.concat_tables(tables, promote_options="permissive")


def file_digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot read this ({error.strerror}). Mend the path.") from None


def _described(name: str, player: Any) -> dict[str, Any]:
    facts = {"name": name, "kind": kind_of(player), "settings": player.given()}
    if isinstance(player, SavedRule) and player.offers:
        facts["offers"] = list(player.offers)
    if isinstance(player, Menu) and any(
        isinstance(offer.rule, Equilibrium) for offer in player.offers.values()
    ):
        facts[OFFERS_EQUILIBRIUM] = True
    return facts | ({"code": _source_digest(type(player))} if is_users_own(player) else {})


def _as_json(value: Any) -> Any:
    if isinstance(value, Path):  # What counts is what the file holds, wherever it is.
        return file_digest(value)
    if isinstance(value, Settings):
        return value.given()
    if inspect.isfunction(value):
        return _source_digest(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _source_digest(definition: Any) -> str:
    try:
        return hashlib.sha256(inspect.getsource(definition).encode()).hexdigest()
    except (OSError, TypeError):  # It was typed at a prompt.
        return definition.__qualname__
