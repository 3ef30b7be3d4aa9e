"""The best setting of each simple rule, for those who may change nothing else."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from inducement.designing.brief import Brief
from inducement.designing.linear.goal import Goal, RuleScore
from inducement.designing.linear.judging import judged
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.rules.averaging import Smoothing, Window
from inducement.rules.explore import ExploreThenCommit
from inducement.rules.filtered import Lagged, Periodic
from inducement.rules.randomised import RandomCommit

_TRY_ALL = 130
_WINDOW_WORK = 1.5e7
"""Rounds times the cube of a window's memory: what one of its passes may cost."""
_SETTINGS = {
    Smoothing: ("rate",),
    Window: ("size", "every"),
    Periodic: ("every",),
    Lagged: ("every",),
    ExploreThenCommit: ("explore",),
    RandomCommit: ("hazard",),
}


@dataclass(frozen=True)
class Tuned:
    """A rule with one setting changed to its best value."""

    name: str
    setting: str
    rule: Rule
    score: RuleScore
    at_limit: bool
    """Whether it is the longest window that was tried."""

    @property
    def value(self) -> float:
        return getattr(self.rule, self.setting)

    def never_learns(self, game: Game) -> bool:
        if self.setting in ("rate", "hazard"):
            return self.value == 0
        return self.setting != "size" and self.value >= game.clock.rounds


def tune(
    brief: Brief, goal: Goal, rules: Mapping[str, Rule], taken: Collection[str]
) -> list[Tuned]:
    """Tune these linear rules, and the usual simple rules of any kind that they lack.

    An added rule is named for its kind, after "plain" if that name is `taken`. Uncertain numbers
    are at the centre of their ranges while a setting is chosen, and vary when it is scored.
    """
    usual = {
        "smoothing": Smoothing(rate=0.2),
        "window": Window(size=1),
        "periodic": Periodic(every=1),
        "etc": ExploreThenCommit(explore=1),
    }
    kinds = {type(rule) for rule in rules.values()}
    lacking = [
        ("plain " * (name in taken) + name, rule)
        for name, rule in usual.items()
        if type(rule) not in kinds
    ]
    limits = brief.burden_limits
    central = dataclasses.replace(
        brief,
        variants=(brief.variants[0]._replace(weight=1.0),),
        burden_limits=None if limits is None else limits[:1],
    )
    tuned = [
        _tuned(central, goal, name, rule, setting)
        for name, rule in [*rules.items(), *lacking]
        for setting in _settings_of(rule)
    ]
    if brief.uncertain:
        return [dataclasses.replace(x, score=judged(brief, goal, x.rule)) for x in tuned]
    return tuned


def _settings_of(rule: Rule) -> Iterator[str]:
    for setting in _SETTINGS.get(type(rule), ()):
        # Given weights fix a window's size, and one that publishes every round has no period.
        if not isinstance(rule, Window) or (rule.size if setting == "size" else rule.every > 1):
            yield setting


def has_settings(rule: Rule) -> bool:
    """Whether it is of a kind that would be tuned, if it were linear."""
    return any(_settings_of(rule))


def _longest_window(game: Game) -> int:
    """The largest size for which `rounds·(size·types)³` is within `_WINDOW_WORK`."""
    rounds = game.clock.rounds
    memory = max((_WINDOW_WORK / rounds) ** (1 / 3), 10)
    return int(np.clip(memory // len(game.names.types), 1, rounds))


def _tuned(brief: Brief, goal: Goal, name: str, rule: Rule, setting: str) -> Tuned:
    game, longest = goal.game, _longest_window(goal.game)

    @functools.cache
    def score(value: float) -> RuleScore:
        changes: dict = {setting: value}
        if setting == "size":  # Weights of zero let every size share one program.
            weights = (np.arange(longest) >= longest - value) / value
            changes = {"size": None, "weights": tuple(weights.tolist())}
        return judged(brief, goal, rule.replace(**changes))

    def rank(value: float) -> tuple[bool, float]:
        return score(value).rank

    if setting in ("rate", "hazard"):
        best = _best_fraction(rank, getattr(rule, setting), game.clock.rounds)
    elif setting == "size":
        best = _best_count(rank, longest, 24)
    else:
        best = _best_count(rank, game.clock.rounds, _TRY_ALL)
    at_limit = setting == "size" and best == longest
    tuned = Tuned(name, setting, rule.replace(**{setting: best}), score(best), at_limit)
    is_longer = setting == "size" and getattr(rule, setting) > longest
    if is_longer and (kept := judged(brief, goal, rule)).rank < tuned.score.rank:
        return Tuned(name, setting, rule, kept, at_limit=True)
    return tuned


def _best_count(rank: Callable[[int], tuple], largest: int, budget: int) -> int:
    """Every count if there are few. Otherwise a geometric grid, refined around its best."""
    if largest <= budget:
        return min(range(1, largest + 1), key=rank)
    tried = set(np.geomspace(1, largest, budget // 2).round().astype(int).tolist())
    while True:
        ordered = sorted(tried)
        best = min(ordered, key=rank)
        place = ordered.index(best)
        low, high = ordered[max(place - 2, 0)], ordered[min(place + 2, len(ordered) - 1)]
        fresh = set(np.linspace(low, high, budget // 3).round().astype(int).tolist()) - tried
        if not fresh:
            return best
        tried |= fresh


def _best_fraction(rank: Callable[[float], tuple], own: float, rounds: int) -> float:
    """A grid on [0, 1], then repeated halving of the gaps beside its best point."""
    grid = [0.0, own, *np.geomspace(0.02 / rounds, 1, 24).tolist(), 0.5, 0.65, 0.8, 0.9]
    for _ in range(14):
        grid = sorted(set(grid))
        best = min(grid, key=rank)
        place = grid.index(best)
        grid += [(best + other) / 2 for other in grid[max(place - 1, 0) : place + 2]]
    return min(sorted(grid), key=rank)
