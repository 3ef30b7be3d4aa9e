"""What is known of the coming round: its conditions, and any results to price."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from inducement.announcing.contracts import ComingContracts
from inducement.model.conditions import Chance, Cycle
from inducement.model.game import Game
from inducement.replay.conditions import cycle_names
from inducement.replay.records import Records
from inducement.spec.checking import require_known
from inducement.spec.errors import InputError, listed, located, suggest
from inducement.spec.formulas import own_name

LAST = "last"
_TRUTHS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}

ByAgent: TypeAlias = Mapping[str, Any]
"""By name: a number for all agents, or a mapping from agents to numbers."""


def with_coming_round_marked(game: Game, records: Records) -> Records:
    """A last round with no signals or pay is still to come, if its rows can say anything else."""
    log = records.log
    further = (log.starts, log.estimates, log.weights, log.arms, records.stocks)
    if cycle_names(game) == list(game.names.conditions) and all(x is None for x in further):
        return records
    last = log.rounds == log.round_count - 1
    is_paid = log.actions is not None and (abs(log.actions[last]) > 0).any()
    return replace(records, ends_in_coming=not (records.has_signal[last].any() or is_paid))


def in_coming_round(records: Records, values: np.ndarray | None, width: int) -> np.ndarray:
    """`[agents, width]`: each agent's values in the coming round, if the log has that row."""
    lasts = records.edges[1:] - 1
    if values is None or not records.ends_in_coming:
        return np.full((len(lasts), width), np.nan)
    return np.where((records.rounds[lasts] == records.coming)[:, None], values[lasts], np.nan)


def last_values(records: Records, values: np.ndarray) -> np.ndarray:
    """Each agent's latest value in a column that is not blank."""
    places = np.where(np.isnan(values), -1, np.arange(len(values)))
    latest = np.maximum.reduceat(places, records.edges[:-1])
    return np.where(latest >= 0, values[latest], np.nan)


def coming_conditions(game: Game, records: Records, given: ByAgent) -> np.ndarray:
    """`[agents, conditions]`: as given, or else from the log's rows for the coming round."""
    log, names = records.log, game.names.conditions
    values = in_coming_round(records, log.conditions, len(names))
    if records.ends_in_coming and names:
        values = np.where(np.isnan(values), records.conditions.shared[-1], values)
    repeated = {
        name: dict(
            zip(
                log.agent_ids,
                last_values(records, log.conditions[:, names.index(name)]),
                strict=True,
            )
        )
        for name, value in given.items()
        if isinstance(value, str) and value == LAST and name in names and log.conditions is not None
    }
    stated = condition_values(game, {**given, **repeated}, log.agent_ids, records.coming)
    return np.where(np.isnan(stated), values, stated)


def condition_values(
    game: Game, given: ByAgent, agents: Sequence[str] | np.ndarray, rounds: np.ndarray
) -> np.ndarray:
    """`[agents, conditions]`: the cycles in each agent's round, and what is given. Else NaN."""
    values = by_agent(given, game.names.conditions, agents, "a condition")
    for name, condition, column in zip(
        game.names.conditions, game.conditions.each, values.T, strict=True
    ):
        if isinstance(condition, Cycle):
            own = condition.value(None, rounds)
            if (odd := abs(column - own) > 1e-3 * abs(condition.values).max()).any():
                raise InputError(
                    f"{name} is a cycle, which is {own[odd.argmax()]:g} in round "
                    f"{rounds[odd.argmax()] + 1:,} of the game. Leave it out, or correct the round."
                )
            column[:] = own
        elif isinstance(condition, Chance) and (abs(column * (1 - column)) > 0).any():
            raise InputError(f"{name} has a `chance`, so it is 1 or 0, or yes or no.")
    return values


def priced_results(
    given: ByAgent, records: Records, contracts: Sequence[ComingContracts]
) -> np.ndarray:
    """`[agents, signals]`. Refuses results whose pay would depend on anything that is not given."""
    signals = contracts[0].game.names.signals
    with located("the results"):
        results = by_agent(given, signals, records.log.agent_ids, "a signal")
        for each in contracts:
            reads = set(map(own_name, each.reads))
            if lacking := [name for name in signals if name in reads and name not in given]:
                raise InputError(f"the pay depends on {listed(lacking)} too. Give a value.")
        if all(names := each.open_conditions for each in contracts):
            raise InputError(
                f"the pay depends on the coming round's {listed(names)}. Give --condition "
                f"{names[0]}=VALUE (conditions={{'{names[0]}': VALUE}} in Python)."
            )
    return results


def by_agent(
    given: ByAgent, names: Sequence[str], agents: Sequence[str] | np.ndarray, what: str
) -> np.ndarray:
    """`[agents, names]`, with NaN for what is not given."""
    if not isinstance(given, Mapping):
        raise InputError(f"give a dictionary from the name of {what} to its value, not {given!r}.")
    require_known("", given, names, what)
    table = np.full((len(agents), len(names)), np.nan)
    for name, value in given.items():
        column = table[:, names.index(name)]
        with located(name):
            if not hasattr(value, "items"):
                column[:] = _number(value)
                continue
            places = {agent: i for i, agent in enumerate(agents)}
            for agent, own in value.items():
                if (text := str(agent).strip()) not in places:
                    raise InputError(f"there is no agent '{text}'. {suggest(text, places)}")
                column[places[text]] = _number(own)
    return table


def _number(value: object) -> float:
    if isinstance(value, str) and value.lower() in _TRUTHS:
        return _TRUTHS[value.lower()]
    if value is None:
        return math.nan
    if not isinstance(value, Real | np.bool_) or math.isinf(value):
        raise InputError(f"give a finite number, or yes or no, not {value!r}.")
    return float(value)
