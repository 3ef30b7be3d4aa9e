"""Run the benchmarks that are named, or all of them, and print a Markdown table."""

import argparse
import platform
from collections.abc import Iterable
from importlib.metadata import version

import jax

from benchmarks import bandit, commands, exact, fitting, grid, plans, processes, scaling, simulation
from benchmarks.measure import HEADERS
from inducement.numerics.machine import cores

BENCHMARKS = {
    "best-response": exact.best_response,
    "sweep": exact.sweep,
    "large-game": exact.large_game,
    "large-group": exact.large_group,
    "grid": grid.speed,
    "grid-commands": grid.commands,
    "grid-errors": grid.errors,
    "plan": plans.kinked_plan,
    "one-pairing": simulation.one_pairing,
    "eight-pairings": simulation.eight_pairings,
    "ucb": bandit.ucb,
    "fit": fitting.fit,
    "kinked-fit": fitting.kinked,
    "start-up": processes.start_up,
    "commands": commands.commands,
    "scaling": scaling.time_taken,
    "memory": scaling.memory,
}
LIBRARIES = ("inducement", "jax", "numpy", "quantecon", "numba", "mabwiser", "statsmodels")


def _print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark '{unknown[0]}'. Choose from: {', '.join(BENCHMARKS)}.")
    machine = f"{platform.system()} {platform.machine()}, {cores()} cores"
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    print(f"{machine}, JAX on {jax.default_backend()}.")
    print(f"Python {platform.python_version()}, {libraries}.\n")
    _print_row(HEADERS)
    _print_row("---" for _ in HEADERS)
    for name in names:
        for line in BENCHMARKS[name]():
            _print_row(line.cells())


main()
