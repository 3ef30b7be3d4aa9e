"""The contract behind each row of a log. A fit takes these as facts, and never varies them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from inducement.fitting.kalman.behaviour import Faced
from inducement.fitting.kalman.slopes import applied_slopes
from inducement.fitting.kalman.stages import (
    affine_table,
    case_numbers,
    current_places,
    names_of,
    queues_in,
)
from inducement.fitting.request import FitRequest
from inducement.fitting.sources import ContractSources, OtherSlope
from inducement.model.conditions import Chance, Stationary
from inducement.model.game import Game
from inducement.model.quadratic.conditional import cases_of
from inducement.model.quadratic.linear import LinearRule
from inducement.replay.arms import Arm
from inducement.replay.departures import departures
from inducement.replay.records import Records, marked_rows
from inducement.replay.replayer import replayer_for
from inducement.replay.rounds import implied_offsets
from inducement.replay.shown_slopes import scenario_slope
from inducement.replay.whole_log import Replay, is_random, replay, require_contracts
from inducement.spec.errors import InputError


class Offered(NamedTuple):
    """The contract in each row of a log."""

    offsets: np.ndarray
    """`[rows, actions]`, with NaN where it is not known."""
    slopes: np.ndarray
    """`[rows, actions, signals]`, or one row for all."""
    plans: list[Faced]
    other_slope: OtherSlope | None
    from_rule_alone: bool = False
    departs: np.ndarray | None = None
    """Whether each row's action is not its rule's. None if no rule says."""
    memories: np.ndarray | None = None
    """The rule's, for the test for gaming."""
    arms: np.ndarray | None = None
    """Each row's index into `plans`. None if there is one."""

    @property
    def sources(self) -> ContractSources:
        departing = None if self.departs is None else marked_rows(self.departs)
        return ContractSources(self.other_slope, departing, self.from_rule_alone)


def offered_in(request: FitRequest) -> Offered:
    """Each arm's contracts, or with no rule, those that the log itself shows."""
    if not request.arms:
        return _stated_contracts(request.game, request.records)
    parts = [_replayed_contracts(request.game, arm, request.tests_gaming) for arm in request.arms]
    return parts[0] if len(parts) == 1 else _joined(parts, request.arms, len(request.records.log))


def _stated_contracts(game: Game, records: Records) -> Offered:
    """The logged actions, under the slope that the log shows, or else the scenario's."""
    log, actions = records.log, len(game.names.principal_actions)
    offsets = np.broadcast_to(np.nan, (len(log), actions))
    slope = scenario_slope(game.quadratic) if game.has_quadratic_form else game.offers.slope
    slopes, other = applied_slopes(game, records, slope[None])
    if log.estimates is not None:
        offsets = np.c_[np.ones(len(log)), log.estimates] @ game.offers.offset.T
    if log.actions is not None:
        logged = implied_offsets(slopes, records.signals, log.actions)
        offsets = np.where(np.isnan(logged), offsets, logged)
    return Offered(offsets, slopes, [Faced(game, {}, None)], other)


def _replayed_contracts(stated: Game, arm: Arm, gaming: bool) -> Offered:
    """The rule's contracts, or the logged actions wherever there are any."""
    game, records, name = arm.game.with_choice_at_start(), arm.records, arm.name
    log, rounds = records.log, int(records.coming.max())
    if gaming and not game.is_endless and rounds > game.clock.rounds:
        raise InputError(
            f"horizon: the game ends after round {game.clock.rounds:,}, and the log reaches round "
            f"{rounds:,}. Set `horizon` to the number of rounds that the agents expect in all."
        )
    replayer = replayer_for(game, name, arm.rule, rounds)
    principal, has_matrices = replayer.principal, isinstance(replayer.principal, LinearRule)
    in_full = not game.contract_is_affine or (gaming and not has_matrices)
    played = replay(replayer, records, memories=gaming and has_matrices, in_full=in_full)
    require_contracts(replayer, records, played)
    random = is_random(replayer, records, played)
    if gaming and (random or not (has_matrices or principal.is_linear)):
        raise InputError(
            "the discount is estimated from the agents' best response, which for this game takes a "
            f"linear rule with no randomness of its own, and '{name}' is not one. Leave the "
            "discount out."
        )
    if not game.contract_is_affine:
        offsets, slopes = _formula_terms(game, records, played)
        played = replace(played, offsets=played.offsets + offsets, slopes=played.slopes + slopes)
    departs = None if random else departures(records, played)[0]
    offsets = np.full_like(played.offsets, np.nan) if random else played.offsets
    slopes, other, departing = (
        _one_if_alike(played.slopes),
        None,
        departs is not None and departs.any(),
    )
    if departing:
        slopes, other = applied_slopes(game, records, slopes)
    if other and gaming:
        shown, own = (", ".join(f"{x:z.4g}" for x in each.ravel()) for each in other[1:])
        raise InputError(
            f"in round {other.round}, the actions follow a slope of {shown}, and not the rule's "
            f"{own}. These agents did not face '{name}', so they cannot be tested for gaming it. "
            "Correct the scenario, or name the rule that really applied."
        )
    if log.actions is not None:
        logged = implied_offsets(slopes, records.signals, log.actions)
        # Once the log departs from the rule, the rule cannot stand in for a blank action.
        is_known = ~np.isnan(logged) | bool(departing and not gaming)
        offsets = np.where(is_known, logged, offsets)
    changed = {key: x for key, x in game.parameters.items() if x != stated.parameters[key]}
    plan = Faced(game.far_past(replayer.rounds) if game.is_endless else game, changed, principal)
    alone, memories = log.actions is None and not random, _memories(played) if gaming else None
    return Offered(offsets, slopes, [plan], other, alone, departs, memories)


def _one_if_alike(slopes: np.ndarray) -> np.ndarray:
    return slopes[:1] if (slopes == slopes[0]).all() else slopes


def _memories(played: Replay) -> np.ndarray:
    """The rule's state in each row, in the order in which the exact solver holds it."""
    if played.memories is not None:
        return played.memories
    count, leaves = len(played.offsets), jax.tree.leaves(played.rule_states)
    return np.column_stack([np.zeros((count, 0)), *(each.reshape(count, -1) for each in leaves)])


def _formula_terms(game: Game, records: Records, played: Replay) -> tuple[np.ndarray, np.ndarray]:
    """Each row's offset and slope, under a contract that reads conditions or stocks."""
    assert game.contract is not None and played.estimates is not None and played.stocks is not None
    names, count, gaussian = game.names, len(records.log), names_of(game, Stationary)
    inputs = names.types + names.stocks + gaussian + names.signals
    cases = case_numbers(game, queues_in(game, records, Chance), records.rounds)
    table = affine_table(cases_of(game), game.contract, inputs)[cases]
    now = queues_in(game, records, Stationary)[:, current_places(game, Stationary)]
    known = np.column_stack([np.ones(count), played.estimates, played.stocks, now])
    by_known, slopes = np.split(table, [known.shape[1]], axis=2)
    return np.where(by_known == 0, 0.0, by_known * known[:, None]).sum(axis=2), slopes


def _joined(parts: Sequence[Offered], arms: Sequence[Arm], count: int) -> Offered:
    """The arms' contracts, in the order of the whole log. Memories are padded with zeros."""
    actions, signals = parts[0].slopes.shape[1:]
    width = max(0 if each.memories is None else each.memories.shape[1] for each in parts)
    offsets, slopes = np.empty((count, actions)), np.empty((count, actions, signals))
    departs, memories, index = np.zeros(count, bool), np.zeros((count, width)), np.zeros(count, int)
    for i, (part, arm) in enumerate(zip(parts, arms, strict=True)):
        offsets[arm.rows], slopes[arm.rows], index[arm.rows] = part.offsets, part.slopes, i
        if part.departs is not None:
            departs[arm.rows] = part.departs
        if part.memories is not None:
            memories[arm.rows, : part.memories.shape[1]] = part.memories
    other = next((each.other_slope for each in parts if each.other_slope), None)
    plans, alone = [each.plans[0] for each in parts], any(each.from_rule_alone for each in parts)
    return Offered(offsets, _one_if_alike(slopes), plans, other, alone, departs, memories, index)
