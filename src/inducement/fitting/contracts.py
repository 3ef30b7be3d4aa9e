"""The contract behind each row of a log. A fit takes these as facts, and never varies them."""

from typing import NamedTuple

import numpy as np

from inducement.announcing.past_slopes import scenario_slope
from inducement.announcing.records import Records
from inducement.announcing.replay import (
    absence_note,
    built_for,
    departure_note,
    departures,
    implied_offsets,
    is_random,
    player_for,
    replay,
)
from inducement.fitting.panel import Panel, panel_of
from inducement.fitting.slopes import applied_slopes
from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearRule
from inducement.report.wording import counted
from inducement.spec.errors import InputError

_MOST_SLOPES = 20_000


class Offered(NamedTuple):
    """For each row; or one slope for all. An offset is NaN where it is not known."""

    offsets: np.ndarray
    slopes: np.ndarray
    memories: np.ndarray | None
    principal: Principal | None
    notes: list[str]
    departs: np.ndarray | None = None
    """For the test for gaming, whether the logged action is not the rule's."""


def stated_contracts(game: QuadraticGame, records: Records) -> Offered:
    """The logged actions, under the slope that the log shows, or else the scenario's."""
    slopes, notes = applied_slopes(game, records, scenario_slope(game)[None], "the scenario")
    offsets = np.broadcast_to(np.nan, (len(records.log), slopes.shape[1]))
    if records.log.actions is not None:
        offsets = implied_offsets(slopes, records.signals, records.log.actions)
    return Offered(offsets, slopes, None, None, notes)


def replayed_contracts(
    general: Game, records: Records, name: str, rule: Rule, gaming: bool
) -> Offered:
    """The rule's contracts, or the logged actions wherever there are any."""
    game, log, rounds = general.quadratic, records.log, int(records.coming.max())
    if gaming and rounds > game.clock.rounds:
        raise InputError(
            f"horizon: the game has {counted(game.clock.rounds, 'round')}, and the log "
            f"{rounds:,}. Set `horizon` to the number of rounds that the agents expect in all."
        )
    principal = built_for(general, name, rule, rounds)
    player = player_for(general, principal, 0)
    played = replay(player, game, records, memories=gaming)
    notes, offsets, slopes = departure_note(name, records, played), played.offsets, played.slopes
    random = is_random(player, game, records, played)
    if gaming and (random or not isinstance(principal, LinearRule)):
        raise InputError(
            "the discount is estimated from the agents' exact best response, which takes a linear "
            f"rule with no randomness of its own, and '{name}' is not one. Leave the discount out."
        )
    if random:
        notes, offsets = [], np.full_like(offsets, np.nan)
    if (slopes == slopes[0]).all():
        slopes = slopes[:1]
    if notes:
        slopes, found = applied_slopes(game, records, slopes, f"'{name}'")
        if found and gaming:
            raise InputError(
                f"{found[0]} These agents did not face '{name}', so they cannot be tested for "
                "gaming it. Correct the scenario, or name the rule that really applied."
            )
        notes = found or notes
    if log.actions is not None:
        logged = implied_offsets(slopes, records.signals, log.actions)
        # Once the log departs from the rule, the rule cannot stand in for a blank action.
        offsets = logged if notes and not gaming else np.where(np.isnan(logged), offsets, logged)
    if gaming and notes:
        notes.append(
            f"The test for gaming assumes that the agents faced '{name}' with this scenario's "
            "prior and noise. Make those the ones that the rule really used."
        )
    departs = departures(records, played)[0] if gaming else None
    if not random:
        notes += absence_note(name, game, records)
    return Offered(offsets, slopes, played.memories, principal, notes, departs)


def usable_panel(
    records: Records, offered: Offered, matters: np.ndarray
) -> tuple[Panel, np.ndarray, list[str]]:
    """The rows that have a signal and every offset that `matters`; their indices; and notes."""
    log, offsets = records.log, np.where(matters, offered.offsets, 0.0)
    has_signal, has_offset = ~np.isnan(records.signals).all(axis=1), ~np.isnan(offsets).any(axis=1)
    rows, notes = np.flatnonzero(has_signal & has_offset), []
    if not len(rows):
        remedy = (
            "This rule draws at random, so it cannot stand in for them. Add them."
            if offered.principal
            else "Add a column for each, name its header with --column, or say which rule set the "
            "contracts with --rule."
        )
        raise InputError(
            f"{log.source}: the signals depend on the principal's actions, and no row gives them. "
            + remedy
        )
    if (lost := has_signal & ~has_offset).any():
        notes.append(records.left_out_note(lost))
    memories = () if offered.memories is None else (offered.memories,)
    values = np.column_stack([records.signals, np.ones(len(log)), offsets, *memories])
    keep = slice(None) if len(rows) == len(log) else rows
    slopes, slope_of_row = offered.slopes, None
    if len(slopes) > 1:
        flat = np.ascontiguousarray(slopes[keep].reshape(len(rows), -1) + 0.0)
        packed = flat.view(f"V{flat[0].nbytes}")[:, 0]
        _, firsts, slope_of_row = np.unique(packed, return_index=True, return_inverse=True)
        slopes = slopes[rows[firsts]]
        if len(slopes) > _MOST_SLOPES:
            raise InputError(
                f"{log.source}: the rule offers {len(slopes):,} different slopes, and a fit takes "
                f"at most {_MOST_SLOPES:,}. Fit a part of the log."
            )
    panel = panel_of(log.agents[keep], records.rounds[keep], values[keep], slopes, slope_of_row)
    return panel, rows, notes
