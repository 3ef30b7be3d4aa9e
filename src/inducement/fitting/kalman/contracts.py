"""The contract behind each row of a log. A fit takes these as facts, and never varies them."""

from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.panel import Panel, panel_of
from inducement.fitting.kalman.slopes import applied_slopes
from inducement.fitting.sources import ContractSources
from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearRule
from inducement.replay.departures import departures
from inducement.replay.records import MarkedRows, Records, marked_rows
from inducement.replay.replayer import replayer_for
from inducement.replay.rounds import implied_offsets
from inducement.replay.shown_slopes import scenario_slope
from inducement.replay.whole_log import is_random, replay, require_contracts
from inducement.spec.errors import InputError

_MOST_SLOPES = 20_000


class Offered(NamedTuple):
    """The contract in each row of a log."""

    offsets: np.ndarray
    """`[rows, actions]`, with NaN where it is not known."""
    slopes: np.ndarray
    """`[rows, actions, signals]`, or one row for all."""
    sources: ContractSources
    principal: Principal | None = None
    memories: np.ndarray | None = None
    departs: np.ndarray | None = None
    """For the test for gaming, as are the rule's memories: whether the action is not the rule's."""


def stated_contracts(game: QuadraticGame, records: Records) -> Offered:
    """The logged actions, under the slope that the log shows, or else the scenario's."""
    slopes, other = applied_slopes(game, records, scenario_slope(game)[None])
    offsets = np.broadcast_to(np.nan, (len(records.log), slopes.shape[1]))
    if records.log.actions is not None:
        offsets = implied_offsets(slopes, records.signals, records.log.actions)
    return Offered(offsets, slopes, ContractSources(other))


def replayed_contracts(
    game: Game, records: Records, name: str, rule: Rule, gaming: bool
) -> Offered:
    """The rule's contracts, or the logged actions wherever there are any."""
    log, rounds = records.log, int(records.coming.max())
    if gaming and not game.is_endless and rounds > game.clock.rounds:
        raise InputError(
            f"horizon: the game ends after round {game.clock.rounds:,}, and the log reaches round "
            f"{rounds:,}. Set `horizon` to the number of rounds that the agents expect in all."
        )
    replayer = replayer_for(game, name, rule, rounds)
    played = replay(replayer, records, memories=gaming)
    require_contracts(replayer, records, played)
    random = is_random(replayer, records, played)
    if gaming and (random or not isinstance(replayer.principal, LinearRule)):
        raise InputError(
            "the discount is estimated from the agents' exact best response, which takes a linear "
            f"rule that filters or averages, with no randomness of its own, and '{name}' is not "
            "one. Leave the discount out."
        )
    departs = departures(records, played)[0]
    departing, other = None if random else marked_rows(departs), None
    offsets = np.full_like(played.offsets, np.nan) if random else played.offsets
    slopes = played.slopes[:1] if (played.slopes == played.slopes[0]).all() else played.slopes
    if departing:
        slopes, other = applied_slopes(game.quadratic, records, slopes)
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
    sources = ContractSources(other, departing, log.actions is None and not random)
    return Offered(
        offsets, slopes, sources, replayer.principal, played.memories, departs if gaming else None
    )


def usable_panel(
    records: Records, offered: Offered, matters: np.ndarray
) -> tuple[Panel, np.ndarray, MarkedRows | None]:
    """The rows that have a signal and every offset that `matters`; their indices; those lost."""
    log, offsets = records.log, np.where(matters, offered.offsets, 0.0)
    has_signal, has_offset = records.has_signal, ~np.isnan(offsets).any(axis=1)
    rows = np.flatnonzero(has_signal & has_offset)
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
    return panel, rows, marked_rows(has_signal & ~has_offset)
