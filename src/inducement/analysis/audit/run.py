"""The audit's entry point."""

from collections.abc import Mapping

from inducement.analysis.audit.auditor import METHODS, Auditor
from inducement.analysis.audit.result import Audit
from inducement.analysis.case import LineUp, Source, case_of
from inducement.engine.simulation import Sampling
from inducement.spec import limits
from inducement.spec.checking import require_known, require_whole
from inducement.spec.errors import located


def audit(
    scenario: Source = "prototype",
    *,
    rules: LineUp = None,
    strategies: LineUp = None,
    given_type: Mapping[str, float] | None = None,
    method: str = "auto",
    runs: int = 10_000,
    seed: int = 0,
    paths: int = 0,
    curves: bool = False,
    threads: int | None = None,
) -> Audit:
    """What each rule costs against each kind of agent.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        rules: Replaces the scenario's rules: a mapping from names to rules, or a list of rules and
            of the scenario's own names.
        strategies: The same for strategies.
        given_type: Audit agents whose first type has these values, instead of the whole prior.
        method: "auto" is exact where the pairing is linear. It simulates the rest, after a
            search for the best manipulation if the agent looks ahead. "exact" and "simulate" force
            one engine, and "search" forces the search on every rule.
        runs: How many agents a simulated row draws.
        seed: Fixes those draws and any search, whatever the number of threads.
        paths: How many simulated runs to keep in full, for `Audit.paths` and `Audit.log`.
        curves: Compute the per-round curves now. Otherwise their first use repeats the audit.
        threads: How many to use. The default is one for each core.
    """
    require_options(method, runs, seed, threads)
    require_whole("paths", paths, 0, runs)
    case = case_of(scenario, rules, strategies, given_type)
    sampling = Sampling(runs, seed, curves, paths, threads)
    with located(case.name):
        auditor = Auditor(case, method, sampling)
        rows, known = auditor.rows(), float(auditor.known[0])
        return Audit(case, auditor.rules, rows, known, method, sampling, auditor.found)


def require_options(method: str, runs: int, seed: int, threads: int | None) -> None:
    """Refuse options that no audit could take."""
    require_known("method", [method], METHODS, "a method")
    require_whole("runs", runs, 2, limits.RUNS)
    require_whole("seed", seed, 0, 2**63 - 1)
    require_whole("threads", 1 if threads is None else threads, 1, 4096)
