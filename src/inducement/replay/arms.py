"""Which rule each of a log's agents was under."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from inducement.cases.case import Case, Source, case_of
from inducement.files.logs.cells import composed, shown
from inducement.files.saved_rules import SavedRule
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.replay.groups import count_key, group_sizes, with_count
from inducement.replay.records import Records, logged_names
from inducement.replay.replayer import Replayer, case_with_one_rule, replayer_for
from inducement.rules.menu import Menu, Offer
from inducement.spec.errors import InputError, located, suggest


@dataclass(frozen=True, eq=False)
class Arm:
    """The part of a log that was under one rule, or one offer of a menu."""

    name: str
    game: Game
    """With an offer's own numbers in it."""
    rule: Rule
    agents: np.ndarray
    rows: np.ndarray
    """Both are indices into the whole log."""
    records: Records

    def replayer(self, seed: int = 0) -> Replayer:
        """The rule, built for the log's rounds and the one that follows."""
        rounds = int(self.records.coming.max()) + 1
        return replayer_for(self.game, self.name, self.rule, rounds, seed)


def has_rule_column(game: Game, log_options: Mapping[str, Any]) -> bool:
    key = "agent.rule" if "rule" in logged_names(game) else "rule"
    return key in (log_options.get("columns") or {})


def case_for_log(source: Source, rule: str | Rule | None, log_options: Mapping[str, Any]) -> Case:
    """The case with the one rule that is named, or with all that a column of rules may name."""
    case = case_of(source, rule)
    if has_rule_column(case.game, log_options):
        return case
    return case_with_one_rule(source if case.scenario is None else case.scenario, rule)


def offers_of(case: Case) -> dict[str, Offer]:
    """What an agent can be under, by name: each rule, and each offer of a menu.

    An offer is `MENU.OFFER`, and also `OFFER` unless a rule or another offer has that name.
    """
    offers: dict[str, Offer] = {}
    short: dict[str, list[Offer]] = {}
    for name, rule in case.rules.items():
        if isinstance(rule, SavedRule):
            with located(f"rule '{name}'"):
                rule = rule.resolved(case.game)  # Its file may hold a menu.
        if not isinstance(rule, Menu):
            offers[name] = Offer(case.game, rule)
            continue
        with located(f"rule '{name}'"):
            for label, offer in rule.offers_in(case.game).items():
                offers[f"{name}.{label}"] = offer
                short.setdefault(label, []).append(offer)
    return {label: each[0] for label, each in short.items() if len(each) == 1} | offers


def offer_named(label: str, offers: Mapping[str, Offer]) -> str:
    """The name that a label stands for, whatever its letter case."""
    alike = [name for name in offers if composed(name).casefold() == composed(label).casefold()]
    if label in offers or len(alike) == 1:
        return label if label in offers else alike[0]
    raise InputError(
        f"{shown(label)} is not a rule or an offer that may apply here. {suggest(label, offers)} "
        "Give each rule the name that the records have for it, and name no rule but a menu with "
        "--rule."
    )


def arms_of(case: Case, records: Records) -> list[Arm]:
    """The log in parts. With no column of rules, the case has one rule, and the log one part.

    With peers, the groups of each size are a part of their own.
    """
    arms = _by_rule(case, records)
    if case.game.peers is None:
        return arms
    sizes = group_sizes(records.log)
    return [part for arm in arms for part in _by_size(case, arm, sizes[arm.agents])]


def _by_size(case: Case, arm: Arm, sizes: np.ndarray) -> Iterator[Arm]:
    log, scenario = arm.records.log, case.scenario
    assert log.groups is not None
    if (is_split := np.bincount(log.groups)[log.groups] < sizes).any():
        group = shown(log.group_names[log.groups[is_split.argmax()]])
        raise InputError(
            f"{log.source}: group {group} is under several rules, and peers must share one. Give "
            "each rule groups of its own."
        )
    for size in np.unique(sizes).tolist():
        game, rule = with_count(arm.game, size), arm.rule
        if scenario is not None:
            resized = scenario.set({count_key(scenario): size})
            game = resized.game
            rule = resized.rules[arm.name] if scenario.rules.get(arm.name) == rule else rule
        members, rows = np.flatnonzero(sizes == size), arm.rows[(sizes == size)[log.agents]]
        yield Arm(arm.name, game, rule, arm.agents[members], rows, arm.records.of_agents(members))


def _by_rule(case: Case, records: Records) -> list[Arm]:
    log, agents = records.log, np.arange(len(records.log.agent_ids))
    if log.arms is None:
        ((name, rule),) = case.rules.items()
        return [Arm(name, case.game, rule, agents, np.arange(len(log)), records)]
    offers, names = offers_of(case), []
    for i, label in enumerate(log.arm_names):
        with located(log.where(records.edges[np.argmax(log.arms == i)])):
            names.append(offer_named(label, offers))
    arms = []
    for name in dict.fromkeys(names):
        is_member = (np.array(names) == name)[log.arms]
        members, rows = agents[is_member], np.flatnonzero(is_member[log.agents])
        arms.append(Arm(name, *offers[name], members, rows, records.of_agents(members)))
    return arms
