"""What `next` computes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from inducement.announcing.coming import (
    ByAgent,
    coming_conditions,
    in_coming_round,
    priced_results,
    with_coming_round_marked,
)
from inducement.announcing.contracts import ComingContracts
from inducement.announcing.expected_signals import ScreeningModel, rows_of
from inducement.announcing.groups import coming_peers, holds_on_peers
from inducement.announcing.holding import (
    STOCK,
    UNREAD,
    Hold,
    accepted_rows,
    held_agents,
    holds_for,
    last_rows_lacking,
)
from inducement.announcing.past_slopes import Slope, given_slopes, slopes_that_applied
from inducement.announcing.refusals import RefusedError, require_replayable, require_slopes_apply
from inducement.announcing.screening import screen, unexplained_by
from inducement.announcing.units import wrong_units
from inducement.announcing.usual_signals import ScreeningModels, has_linear_signals
from inducement.cases.case import Case
from inducement.cases.designed_for import Mismatch, mismatches
from inducement.model.quadratic.linear import LinearRule
from inducement.replay.arms import Arm, arms_of
from inducement.replay.departures import departures
from inducement.replay.groups import others_mean
from inducement.replay.pay import PayCheck, check_pay, joined_checks
from inducement.replay.recorded_rule import raw_types
from inducement.replay.records import LogSource, MarkedRows, Records, marked_rows, read_records
from inducement.replay.replayer import Replayer
from inducement.replay.rounds import republished
from inducement.replay.whole_log import Replay, guessed_rows, is_random, replay, require_contracts
from inducement.spec.errors import InputError, located


class NextOptions(NamedTuple):
    """The arguments of `next_contracts` that are not about reading the log."""

    seed: int
    accept: list[str] | bool
    past_slope: Slope | None
    past_slope_from: Mapping[Any, Slope] | None
    slope_is_new: bool
    own_start: bool
    conditions: ByAgent | None
    results: ByAgent | None


class PastContracts(NamedTuple):
    """How the contracts behind the log's rows were taken."""

    departing: MarkedRows | None = None
    """The rows whose actions have the rule's slope, but not its offset."""
    assumes_draws: bool = False
    """Whether a random rule's earlier draws are taken to be those of the seed."""
    left_out: MarkedRows | None = None
    """The rows that count as gaps, because a blank hides their contract."""


@dataclass(frozen=True, eq=False)
class ReplayedArm:
    """One rule, replayed over its agents' records."""

    arm: Arm
    records: Records
    """The arm's, with the slopes that applied, and without the rows that cannot be read."""
    played: Replay
    accepted: np.ndarray
    """The rows that the user vouched for."""
    holds: list[Hold]
    past: PastContracts
    pay: PayCheck | None
    """None if the log has no pay, or if it was not set by this rule."""
    raw_types: np.ndarray
    """Which types the rule estimates by averaging a raw signal."""
    served: np.ndarray
    """The agents who get a contract, as indices into the whole log."""
    contracts: ComingContracts
    """For those agents."""


class ContractBatch(NamedTuple):
    """The contracts of agents who are under one rule, and have the same conditions open."""

    rule: str
    served: np.ndarray
    """Indices into the whole log's agents."""
    contracts: ComingContracts


@dataclass(frozen=True, eq=False)
class NextData:
    """Each rule replayed over a log, and the records that no contract may rest on."""

    case: Case
    seed: int
    records: Records
    arms: list[ReplayedArm]
    batches: list[ContractBatch]
    held_back: list[Hold]
    """The records whose agents get no contract."""
    pay: PayCheck | None
    results: np.ndarray | None
    """`[agents, signals]`: the results whose pay was asked for."""
    mismatches: dict[str, Mismatch]
    """The saved rules that were, or may have been, designed for other numbers."""

    def owed_in(self, batch: ContractBatch) -> np.ndarray:
        """`[its agents, actions]`: the pay for the results that were given."""
        assert self.results is not None
        groups, others = self.records.log.groups, None
        if groups is not None and self.case.game.peers:
            others = others_mean(groups, self.results)[batch.served]
        return batch.contracts.owed(self.results[batch.served], others)


def run_next(
    case: Case, source: LogSource, options: NextOptions, log_options: Mapping[str, Any]
) -> NextData:
    """Raises `RefusedError` for wrong units or an unknown slope."""
    game = case.game
    with located(case.name):
        require_replayable(game, "`next`")
    with_cost = any(rule.needs_cost for rule in case.rules.values())
    records = read_records(game, source, with_cost=with_cost, **log_options)
    shown = {key: x for key, x in options._asdict().items() if key != "seed"}
    records = replace(records, own_start=options.own_start, options=records.options | shown)
    records = with_coming_round_marked(game, records)
    accepted = accepted_rows(records.log, options.accept)
    with located("the coming round"):
        conditions = coming_conditions(game, records, options.conditions or {})
    arms = [
        _replayed(case, arm, options, accepted[arm.rows], conditions[arm.agents])
        for arm in arms_of(case, records)
    ]
    holds = [hold for each in arms for hold in each.holds]
    pay = joined_checks([each.arm for each in arms], [each.pay for each in arms])
    used = {each.arm.name.partition(".")[0] for each in arms}
    others = {name: x for name, x in mismatches(case).items() if name in used or len(used) == 1}
    batches = [
        ContractBatch(each.arm.name, each.served[agents], each.contracts.take(agents))
        for each in arms
        for agents in each.contracts.alike()
    ]
    for _, served, contracts in batches:
        contracts.require_values(records.log.agent_ids[served])
    asked = None
    if options.results:
        asked = priced_results(options.results, records, [each.contracts for each in batches])
    return NextData(case, options.seed, records, arms, batches, holds, pay, asked, others)


def _replayed(
    case: Case, arm: Arm, options: NextOptions, accepted: np.ndarray, conditions: np.ndarray
) -> ReplayedArm:
    game, records, log = arm.game, arm.records, arm.records.log
    with located(case.name):
        replayer, model_of = arm.replayer(options.seed), ScreeningModels(game)

    def expected(records: Records, played: Replay) -> ScreeningModel:
        model = model_of(rows_of(records, played, accepted))
        if options.accept is not True and (found := wrong_units(model, log.rounds)):
            label = None if found.round is None else log.round_label(found.round)
            raise RefusedError(log.source, found, label)
        return model

    played = replay(replayer, records, announce=True)
    if has_linear_signals(game):
        given = given_slopes(
            game.quadratic, records, options.past_slope, options.past_slope_from or {}
        )
        try:
            slopes = slopes_that_applied(
                replayer, records, played, given, slope_is_new=options.slope_is_new
            )
        except (InputError, RefusedError):
            expected(records, played)  # Wrong units hide the slope, and are the cause to name.
            raise
        if slopes is not None:
            records = replace(records, past_slopes=slopes)
            played = replay(replayer, records, announce=True)
        records, played, past = _without_unreadable_rows(replayer, records, played)
    else:
        require_slopes_apply(game, options.past_slope, *(options.past_slope_from or {}).values())
        past = PastContracts(assumes_draws=is_random(replayer, records, played))

    contracts = _coming_contracts(replayer, records, played, conditions)
    suspects = screen(model := expected(records, played), uses_actions=replayer.uses_actions)
    if len(suspects.rows) and log.given_estimates is not None:
        suspects = unexplained_by(log.given_estimates, model, suspects)
    holds = holds_for(log, suspects)
    unread = last_rows_lacking(records.edges, played.states.unread, UNREAD, game.names.types)
    holds += holds_for(log, unread.take(~accepted[unread.rows]))
    unknown = np.isnan(contracts.stocks) & np.isin(game.names.stocks, [*contracts.reads])
    holds += holds_for(log, last_rows_lacking(records.edges, unknown, STOCK, game.names.stocks))
    holds += holds_on_peers(arm, holds)
    is_held = held_agents(log, holds)
    require_contracts(replayer, records, played, excused=is_held)
    is_own = records.past_slopes is None and not past.assumes_draws
    pay = check_pay(game, records, played) if is_own else None
    if pay and has_linear_signals(game) and pay.is_often_off:
        pay = None  # The log was made under another rule, as `past.departing` says.
    raw = np.asarray(raw_types(game, replayer.program.rule.principal))
    served = arm.agents[~is_held], contracts.take(~is_held)
    return ReplayedArm(arm, records, played, accepted, holds, past, pay, raw, *served)


def _coming_contracts(
    replayer: Replayer, records: Records, played: Replay, conditions: np.ndarray
) -> ComingContracts:
    assert played.coming is not None
    game, (contract, sd), stocks = replayer.game, played.coming, played.states.stocks
    stated = in_coming_round(records, records.log.estimates, len(game.names.types))
    contract = republished(game.offers, contract, stated) if records.ends_in_coming else contract
    stocks = np.zeros((len(conditions), 0)) if stocks is None else stocks
    peers = coming_peers(records, contract.estimate, stocks) if game.peers else None
    return ComingContracts(game, contract, sd, conditions, stocks, peers)


def _without_unreadable_rows(
    replayer: Replayer, records: Records, played: Replay
) -> tuple[Records, Replay, PastContracts]:
    """Blank the rows whose contract is not known."""
    log, departing = records.log, marked_rows(departures(records, played)[0])
    if records.past_slopes is not None:
        past = PastContracts()
    elif (departing or log.actions is None) and is_random(replayer, records, played):
        # A linear rule learns from the logged actions, whichever draws produced them.
        learns_anyway = log.actions is not None and isinstance(replayer.principal, LinearRule)
        past = PastContracts(assumes_draws=not learns_anyway)
    else:
        past = PastContracts(departing)
    # Once the log departs from the rule, the rule cannot stand in for a blank action.
    if not departing and records.past_slopes is None:
        return records, played, past
    if (lost := guessed_rows(replayer, records, played)).any():
        if log.actions is None:
            raise InputError(
                f"{log.source}: the past contracts were not those of '{replayer.name}', and the "
                "signals depend on their offsets. Add a column for "
                f"{', '.join(replayer.game.names.principal_actions)}, or name its header with "
                "--column."
            )
        records = replace(records, signals=np.where(lost[:, None], np.nan, records.signals))
        played = replay(replayer, records, announce=True)
    return records, played, past._replace(left_out=marked_rows(lost))
