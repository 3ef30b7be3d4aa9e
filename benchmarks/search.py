"""The share of the true gain that the search finds: `python -m benchmarks.search [GAME ...]`."""

import json
import runpy
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import inducement

TESTS = Path(__file__).parents[1] / "tests"
RUNS, MORE_RUNS = 10_000, 160_000
"""A row whose sampling error is over 5% of the gain is scored again, on more runs."""
REFERENCES = (
    "one-sided-quota",
    "event-baseline",
    "sandbagging",
    "linear-events",
    "linear-risk",
)


class Problem(NamedTuple):
    game: str
    rule: str
    scenario: inducement.Scenario
    played: Any
    """A rule, or the name of one of the scenario's."""
    source: str
    """Where the true gain comes from. "exact" and "grid" are computed here."""
    gain: float | None = None


def _problems() -> Iterator[Problem]:
    for name in REFERENCES:
        path = TESTS / "grid" / f"{name}.toml"
        scenario = inducement.load(path)
        for row in json.loads(path.with_suffix(".json").read_text()):
            if row["agent_gain"] > 0:
                rule = row["rule"]
                yield Problem(name, rule, scenario, rule, "reference", row["agent_gain"])
    streaks = runpy.run_path(str(TESTS / "search" / "streaks.py"))
    for label, horizon, settings in (
        ("a prize after a hit", 2, {}),
        ("after 3 in a row, some voided", 12, {"length": 3, "prize": 4, "voided": 0.1}),
        ("after 6 in a row", 20, {"length": 6, "prize": 8}),
    ):
        rule = streaks["Streak"](**settings)
        scenario = inducement.load(streaks["LATE_BONUS"], horizon=horizon)
        yield Problem("late-bonus", label, scenario, rule, "brute force", rule.true_gain(horizon))
    window = inducement.rules.Window(size=10, of={"habit": "use"}, skip="called")
    scenario = inducement.load(TESTS / "grid" / "linear-events.toml", horizon=120)
    yield Problem("long-window", "10 of 10, 120 rounds", scenario, window, "exact")
    for name, rule in (
        ("sales-plan", "gradual"),
        ("annual-quota", "last_year"),
        ("medicare", "three_years"),
    ):
        yield Problem(name, rule, inducement.load(name), rule, "grid")


def _row(problem: Problem, method: str, runs: int = RUNS) -> Any:
    options = {"method": method, "runs": runs, "progress": False}
    audit = inducement.audit(
        problem.scenario, rules=[problem.played], strategies="patient", **options
    )
    return audit.rows[0]


def main(games: list[str]) -> None:
    print("| Game | Rule | True gain | From | Share found | CPU seconds |\n" + "|---" * 6 + "|")
    for problem in _problems():
        if games and problem.game not in games:
            continue
        gain = problem.gain or _row(problem, problem.source).agent_gain
        start = time.process_time()
        found = _row(problem, "search")
        seconds = time.process_time() - start
        if found.stderrs["agent_gain"] > 0.05 * gain:
            found = _row(problem, "search", MORE_RUNS)
        share = f"{found.agent_gain / gain:.1%} ± {found.stderrs['agent_gain'] / gain:.1%}"
        cells = problem.game, problem.rule, f"{gain:.4g}", problem.source, share
        print(f"| {' | '.join(cells)} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
