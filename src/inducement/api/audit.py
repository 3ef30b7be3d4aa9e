"""The audit's entry point."""

from collections.abc import Mapping

from inducement.auditing.data import run_audit
from inducement.cases.case import LineUp, Source, case_of
from inducement.report.audit.result import Audit
from inducement.report.messages import OccasionalLines
from inducement.simulate.simulation import Sampling
from inducement.solvers.choice import require_options
from inducement.solvers.interface import Accuracy
from inducement.spec.errors import located
from inducement.spec.limits import DEFAULT_TOLERANCE


def audit(
    scenario: Source = "prototype",
    *,
    rules: LineUp = None,
    strategies: LineUp = None,
    given_type: Mapping[str, float] | None = None,
    method: str = "auto",
    runs: int = 10_000,
    seed: int = 0,
    tolerance: float = DEFAULT_TOLERANCE,
    paths: int = 0,
    curves: bool = False,
    threads: int | None = None,
    progress: bool = True,
) -> Audit:
    """What each rule costs against each kind of agent.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        rules: Replaces the scenario's rules: a mapping from names to rules, or a list of rules and
            of the scenario's own names.
        strategies: The same for strategies.
        given_type: Audit agents whose first type has these values, instead of the whole prior.
        method: "auto" takes the most accurate solver for each row: "exact", "grid" or "search".
            Each of those forces its solver, and "simulate" plays every row on random runs.
        runs: How many agents a simulated row draws.
        seed: Fixes those draws and any search, whatever the number of threads.
        tolerance: The relative error to which a grid is refined.
        paths: How many simulated runs to keep in full, for `Audit.paths` and `Audit.log`.
        curves: Compute the per-round curves now. Otherwise their first use repeats the audit.
        threads: How many to use. The default is one for each core.
        progress: During long work, say how it is going on standard error.

    Returns:
        A row for each rule and strategy, with findings and figures.

    Example:
        >>> result = inducement.audit("prototype", rules=["bayes"], strategies=["myopic"])
        >>> round(result.rows[0].principal_cost, 4)
        1.2663
    """
    sampling = Sampling(runs, seed, curves, paths, threads)
    accuracy = Accuracy(method, sampling, tolerance, OccasionalLines() if progress else None)
    require_options(accuracy)
    case = case_of(scenario, rules, strategies, given_type)
    with located(case.name):
        return Audit.of(run_audit(case, accuracy))
