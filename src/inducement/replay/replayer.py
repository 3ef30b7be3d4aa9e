"""The one rule that a log is replayed under, built for as many rounds as the log needs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from inducement.cases.case import Case, Source, case_of
from inducement.model.game import Game
from inducement.model.group import world_for_checks
from inducement.model.players import Principal
from inducement.model.protocol import Rule, game_under
from inducement.model.vetting import built_rule
from inducement.numerics.programs import on_device
from inducement.replay.recorded_rule import on_records, taker_of_estimates
from inducement.replay.records import cost_inputs
from inducement.replay.rounds import ReplayProgram, SeededRule
from inducement.spec.errors import InfiniteRiskError, InputError, located
from inducement.spec.formulas import peers_of
from inducement.spec.kinds import FormulaSettings, ReadingSettings


def case_with_one_rule(source: Source, rule: str | Rule | None) -> Case:
    """The rule may go unnamed if the scenario has no other."""
    case = case_of(source, rule)
    if len(case.rules) > 1:
        raise InputError(
            f"{case.name}: say which rule sets the contracts, with --rule (rule= in Python). "
            f"Choose from: {', '.join(case.rules)}."
        )
    return case


@dataclass(frozen=True, eq=False)
class Replayer:
    """A rule that is ready for real records."""

    name: str
    game: Game
    principal: Principal
    """As it would play in a simulation."""
    rounds: int
    """How many rounds it was built for."""
    formulas: tuple[str, ...]
    """Those of its settings that are formulas, as `key = text`."""
    uses_actions: bool
    """Whether it learns from the principal's own actions, in a formula or through the cost."""
    uses_peers_actions: bool
    program: ReplayProgram

    def changed(self, **fields: Any) -> Self:
        """The same with other values in its program."""
        return replace(self, program=replace(self.program, **fields))

    def require_starts(self, place: str) -> None:
        """Refuse an opening estimate for a rule that has nowhere to keep it."""
        if taker_of_estimates(self.program.rule.principal) is None:
            raise InputError(
                f"{place}: '{self.name}' cannot start from an agent's own estimate, as it keeps "
                "no estimate to set. Use a `fixed`, `formula`, averaging or filter rule, or leave "
                "the start out."
            )

    def no_contract(self, place: str) -> InputError:
        """The error for a contract that is not a number."""
        remedy = (
            f"Check that {' and '.join(self.formulas)} has a value for the agent's records so far."
            if self.formulas
            else "A rule must skip the signals that `observation.observed` marks as blank, and "
            "set `needs_cost` if it uses the principal's cost."
        )
        return InputError(f"{place}: the rule's contract is not a finite number. {remedy}")


def replayer_for(game: Game, name: str, rule: Rule, rounds: int, seed: int = 0) -> Replayer:
    """The rule as the scenario states it, carried on past the horizon if `rounds` lies beyond."""
    game = game_under(game.with_choice_at_start(), [rule])
    with located(f"rule '{name}'"):
        rule = rule.resolved(game)
        if game.is_endless:
            principal = built_rule(rule, game.far_past(rounds := max(rounds, game.clock.rounds)))
        elif rounds <= game.clock.rounds:
            principal, rounds = built_rule(rule, game), game.clock.rounds
        else:
            with located(f"round {rounds:,} is past the horizon"):
                principal = built_rule(rule, game.with_horizon(rounds - game.clock.history))
        if (stage := principal.constant_stage()) is not None and not stage.has_finite_risk:
            raise InfiniteRiskError
    trees = game.formulas_of(rule) if isinstance(rule, FormulaSettings | ReadingSettings) else {}
    actions = game.names.principal_actions
    program = ReplayProgram(
        world_for_checks(game),
        game.quadratic if game.has_quadratic_form else None,
        game.offers,
        SeededRule(on_records(principal), np.int64(seed)),
        cost_inputs(game),
        np.zeros(len(actions)),
    )
    formulas = tuple(f'{key} = "{tree.text}"' for key, tree in trees.items())
    uses_actions = rule.needs_cost or any(tree.names() & {*actions} for tree in trees.values())
    peers_pay = any(tree.names() & {*map(peers_of, actions)} for tree in trees.values())
    built = formulas, uses_actions or peers_pay, peers_pay, on_device(program)
    return Replayer(name, game, principal, rounds, *built)


def agent_keys(ids: Iterable[str]) -> np.ndarray:
    """Two words for each id, so that an agent's draws do not depend on who else is in the log."""
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ids)
    return np.frombuffer(digests, "<u4").reshape(-1, 2)
