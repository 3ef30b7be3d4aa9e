"""From a log and its contracts to the panel of the rows that a fit can use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.contracts import Offered
from inducement.fitting.kalman.openings import Openings, has_openings, opening_columns
from inducement.fitting.kalman.panel import Contexts, Panel, marked_so_far, panel_of, ranked
from inducement.fitting.kalman.stages import Stages, case_numbers, queues_in
from inducement.fitting.sources import ContractSources
from inducement.model.conditions import Chance, Stationary
from inducement.model.game import Game
from inducement.replay.records import Records, edges_of, marked_rows
from inducement.spec.errors import InducementError, InputError

_MOST_SLOPES = 20_000
_SAMPLED_ROWS = 64


class Dependence(NamedTuple):
    """What the agents' signals depend on, near the scenario's values of the unknowns."""

    offsets: np.ndarray
    """For each of the principal's actions, whether they may respond to its offset."""
    stocks: bool
    frees_effort: bool
    """Whether some unknown changes how costly, or how effective, an action is."""


def dependence_in(games: Sequence[Game], records: Records, offered: Offered) -> Dependence:
    """From the stated game and its nudged copies, in some of the log's rows."""
    names, log = games[0].names, records.log
    rows = np.random.default_rng(0).integers(len(log), size=_SAMPLED_ROWS)
    queues = queues_in(games[0], records, Chance)[rows]
    cases = case_numbers(games[0], queues, records.rounds[rows])
    slopes = offered.slopes[rows % len(offered.slopes)]
    arms = np.zeros(len(rows), int) if offered.arms is None else offered.arms[rows]
    read, frees_effort = [], False
    for arm, plan in enumerate(offered.plans):
        stages = [Stages(plan.game_for(game)) for game in games]
        pairs = {
            (x, y.tobytes()): y
            for x, y in zip(cases[arms == arm], slopes[arms == arm], strict=True)
        }
        for (case, _), slope in pairs.items():
            found = []
            for each in stages:
                with suppress(InducementError):
                    found.append(each.at(case, slope))
            read += [each.direct + each.by_action @ each.action != 0 for each in found]
            frees_effort |= any(
                (each.curvature != found[0].curvature).any()
                or (each.by_action != found[0].by_action).any()
                for each in found
            )
    if not read:  # The likelihood will say why.
        return Dependence(np.zeros(len(names.principal_actions), bool), False, False)
    reads = np.any(read, axis=0)
    by_signals = reads[: len(names.signals)].any(axis=0)
    stocks = bool(by_signals[len(by_signals) - len(names.stocks) :].any())
    stocks |= bool(names.stocks) and offered.memories is not None
    offsets = (reads.any(axis=0) if stocks else by_signals)[games[0].positions.principal_actions]
    # In a contrast, a response that the scenario lacks could pass for gaming, so all count.
    may_contrast = len(offered.plans) > 1 or bool(names.conditions)
    offsets = offsets | (may_contrast and offered.memories is not None)
    return Dependence(offsets, stocks, frees_effort)


def usable_panel(
    game: Game, records: Records, offered: Offered, depends: Dependence
) -> tuple[Panel, np.ndarray, ContractSources]:
    """The rows that have a signal and all that it depends on; their indices; and what was lost."""
    log, offsets = records.log, np.where(depends.offsets, offered.offsets, 0.0)
    has_signal, has_offset = records.has_signal, np.asarray(~np.isnan(offsets).any(axis=1))
    is_lost = _follows_gap(records, has_offset) if depends.stocks else np.zeros(len(log), bool)
    rows = np.flatnonzero(has_signal & has_offset & ~is_lost)
    if not len(rows):
        remedy = (
            "This rule draws at random, so it cannot stand in for them. Add them."
            if offered.plans[0].principal
            else "Add a column for each, name its header with --column, or say which rule set the "
            "contracts with --rule."
        )
        raise InputError(
            f"{log.source}: the signals depend on the principal's actions, and no row gives them. "
            + remedy
        )
    sources = offered.sources._replace(
        left_out=marked_rows(has_signal & ~has_offset & ~is_lost), after_gap=marked_rows(is_lost)
    )
    keep = slice(None) if len(rows) == len(log) else rows
    memories = () if offered.memories is None else (offered.memories,)
    gaussians = queues_in(game, records, Stationary)
    values = np.column_stack([records.signals, np.ones(len(log)), offsets, gaussians, *memories])
    values, agents, openings = values[keep], log.agents[keep], Openings()
    arms = np.broadcast_to(0, len(rows)) if offered.arms is None else offered.arms[keep]
    has_start = np.broadcast_to(False, len(rows))
    if has_openings(records):
        edges = edges_of(agents)
        openings, columns, has_start = opening_columns(records, rows[edges[:-1]], arms[edges[:-1]])
        # Where agents may stay out, each arm keeps types of its own.
        openings = openings._replace(is_balanced=openings.is_balanced and not game.prices_leaving)
        values = np.c_[values, np.zeros((len(rows), openings.columns))]
        values[edges[:-1], values.shape[1] - openings.columns :] = columns
        has_start = np.repeat(has_start, np.diff(edges))
    slopes = offered.slopes if len(offered.slopes) == 1 else offered.slopes[keep]
    contexts, index = _distinct(
        Contexts(slopes, arms, queues_in(game, records, Chance)[keep], has_start)
    )
    if len(contexts.arms) > _MOST_SLOPES:
        raise InputError(
            f"{log.source}: the rule offers {len(contexts.arms):,} different slopes, and a fit "
            f"takes at most {_MOST_SLOPES:,}. Fit a part of the log."
        )
    panel = panel_of(agents, records.rounds[keep], values, contexts, index)
    scales = None if log.weights is None else log.noise_scales[keep]
    return replace(panel, noise_scales=scales, openings=openings), rows, sources


def _follows_gap(records: Records, has_offset: np.ndarray) -> np.ndarray:
    """The rows with a signal that come after a missing round or a blank, which hides the stocks."""
    rows, is_lost = np.flatnonzero(records.has_signal), np.zeros(len(has_offset), bool)
    agents = records.log.agents[rows]
    is_blank = np.isnan(records.signals[rows]).any(axis=1) | ~has_offset[rows]
    breaks = (np.diff(records.rounds[rows]) > 1) | is_blank[:-1]
    is_lost[rows] = marked_so_far(agents, np.r_[False, breaks & (np.diff(agents) == 0)]) > 0
    return is_lost


def _distinct(by_row: Contexts) -> tuple[Contexts, np.ndarray | None]:
    """The distinct contexts, and each row's, if there are several. One slope may serve for all."""
    slopes, arms, queues, has_start = by_row
    keys = [each.astype(int) for each in (arms, has_start) if each.any()]
    keys += list(np.nan_to_num(queues, nan=2).astype(int).T)
    if len(slopes) > 1:
        flat = np.ascontiguousarray(slopes.reshape(len(slopes), -1) + 0.0)
        keys.append(np.unique(flat.view(f"V{flat[0].nbytes}")[:, 0], return_inverse=True)[1])
    if not keys:
        return Contexts.of_slopes(slopes), None
    index = np.zeros(len(arms), int)
    for key in keys:
        index = ranked(index * (key.max() + 1) + key)[1]
    examples = np.zeros(index.max() + 1, int)
    examples[index] = np.arange(len(index))
    return Contexts(*(each[examples % len(each)] for each in by_row)), index
