"""The entry point of `next`."""

from collections.abc import Mapping
from typing import Any

from inducement.announcing.coming import ByAgent
from inducement.announcing.data import NextOptions, run_next
from inducement.announcing.holding import Accept, accepted_texts
from inducement.announcing.past_slopes import Slope
from inducement.cases.case import Source
from inducement.model.protocol import Rule
from inducement.replay.arms import case_for_log
from inducement.replay.records import LogSource
from inducement.report.next.refusals import refusals_in_words
from inducement.report.next.result import NextContracts
from inducement.spec.checking import require_whole


def next_contracts(
    scenario: Source,
    log: LogSource,
    *,
    rule: str | Rule | None = None,
    conditions: ByAgent | None = None,
    results: ByAgent | None = None,
    seed: int = 0,
    accept: Accept = False,
    past_slope: Slope | None = None,
    past_slope_from: Mapping[Any, Slope] | None = None,
    slope_is_new: bool = False,
    own_start: bool = False,
    **log_options: Any,
) -> NextContracts:
    """The contract to announce to each agent in the round after the log ends.

    An agent with a wild or implausible record gets none, and is listed in `held_back`.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        log: A file or DataFrame with a row for each agent and round.
        rule: A rule, or the name of one of the scenario's. It is needed if there are several,
            unless the log has a column of rules.
        conditions: The coming round's, by name: a number, a mapping from agents to numbers, or
            "last" for each agent's latest. One that is left out stays in the formulas.
        results: Signals, by name, whose pay to add to the table: a number, or a mapping by agent.
        seed: With each agent's id and the round, it fixes the draws of a random rule.
        accept: Agents, and records as "AGENT@ROUND", to take as true. True takes the whole log.
        past_slope: The slope under which the log was made, where the log does not show it: a
            number, a table `{action: {signal: number}}`, "scenario" or "rule".
        past_slope_from: The same by round, for a slope that applied from that round on.
        slope_is_new: The scenario's slope may have changed since the log was made. Ask for the
            old one, if the log does not show it.
        own_start: Start every agent's average of a raw signal from the agent's own first reading,
            as a late entrant's is.
        **log_options: `clock`, `first_round`, and the options for reading a log.

    Returns:
        Each agent's estimate and contract, and the records that hold any back.

    Example:
        >>> import pandas as pd
        >>> log = pd.DataFrame({"agent": ["north"], "round": [2024], "spend": [10_100]})
        >>> result = inducement.next_contracts("shared-savings", log, rule="slow")
        >>> print(result.round, result.contracts["north"])
        2025 bonus = 5255 - 0.5*spend
    """
    require_whole("seed", seed, 0, 2**63 - 1)
    case, texts = case_for_log(scenario, rule, log_options), accepted_texts(accept)
    slopes = (past_slope, past_slope_from, slope_is_new)
    options = NextOptions(seed, texts, *slopes, own_start, conditions, results)
    with refusals_in_words(case.game.names, of_log=True):
        return NextContracts.of(run_next(case, log, options, log_options))
