"""Every command on every built-in example: its first run, a later one, and its Python twin.

Run `python -m benchmarks.examples times.csv`. Each job is appended to the file, so a stopped run
goes on where it was. Raise `--agents` and `--points` for large inputs.
"""

import argparse
import csv
import itertools
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import inducement
from benchmarks.measure import python
from benchmarks.processes import COMMAND

EXAMPLES = inducement.example_names()
COMMANDS = ("audit", "solve", "sweep", "design", "fit", "next")
_SECOND_CALL = """
import time, inducement
for _ in range(2):
    start = time.perf_counter()
    inducement.{call}
print(time.perf_counter() - start)
"""


class Job(NamedTuple):
    options: list[object]
    call: str
    """The same in Python."""


def job_for(command: str, example: str, folder: Path, agents: int, points: int) -> Job:
    """Sweeps and designs are against the example's most patient agents. Logs are of myopic ones."""
    scenario = inducement.load(example)
    if command in ("audit", "solve"):
        return Job([], f"{command}({example!r})")
    rule = next(
        x for x, each in scenario.rules.items() if not isinstance(each, inducement.rules.Menu)
    )
    myopic, *_, patient = sorted(scenario.strategies, key=lambda x: _patience(scenario, x))
    if command == "design":
        return Job(["--against", patient], f"design({example!r}, {patient!r})")
    if command == "sweep":
        name = f"types.{scenario.game.names.types[0]}.sd"
        sd = float(scenario.game.prior.covariance[0, 0]) ** 0.5
        values = f"{0.8 * sd}:{1.2 * sd}:{points}"
        varied = {name: values}
        return Job(
            ["--vary", f"{name}={values}", "--rule", rule, "--strategy", patient],
            f"sweep({example!r}, {varied}, rules={rule!r}, strategies={patient!r})",
        )
    log, pairing = folder / "log.csv", ("--rule", rule, "--strategy", myopic)
    python(
        *COMMAND, "audit", example, *pairing, "--method=simulate", "--runs", agents, "--log", log
    )
    twin = "fit" if command == "fit" else "next_contracts"
    return Job([log, "--rule", rule], f"{twin}({example!r}, {str(log)!r}, rule={rule!r})")


def _patience(scenario: inducement.Scenario, name: str) -> float:
    strategy = scenario.strategies[name]
    return 0.0 if strategy.is_myopic or strategy.colludes else float(strategy.patience())


def times_of(command: str, example: str, agents: int, points: int, limit: float) -> list[str]:
    """Seconds for a first run, a later run and a second call from Python; or why there are none."""
    with TemporaryDirectory() as folder:
        job, cache, found = job_for(command, example, Path(folder), agents, points), folder, []
        try:
            for _ in range(2):
                start = time.perf_counter()
                python(*COMMAND, command, example, *job.options, cache=cache, limit=limit)
                found.append(time.perf_counter() - start)
            script = _SECOND_CALL.format(call=job.call)
            found.append(float(python("-c", script, limit=2 * limit)))
        except subprocess.TimeoutExpired:
            return [f"over {limit:g}"]
        except SystemExit as error:
            if "ended with status 2" not in str(error):
                raise
            return ["refused"]
    return [f"{seconds:.2g}" if seconds < 10 else f"{seconds:.0f}" for seconds in found]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.examples", description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--commands", nargs="+", default=COMMANDS, choices=COMMANDS)
    parser.add_argument("--examples", nargs="+", default=EXAMPLES, choices=EXAMPLES)
    parser.add_argument("--agents", type=int, default=500, help="in each log")
    parser.add_argument("--points", type=int, default=8, help="in each sweep")
    parser.add_argument("--limit", type=float, default=120, help="seconds for each run")
    given = parser.parse_args()
    size = str(given.agents), str(given.points)
    with given.results.open("a+", newline="", buffering=1) as file:
        file.seek(0)
        cells = {tuple(key): cell for *key, cell in csv.reader(file)}
        for key in itertools.product(given.commands, given.examples):
            if (*key, *size) not in cells:
                times = times_of(*key, given.agents, given.points, given.limit)
                cell = cells[*key, *size] = " / ".join(times)
                csv.writer(file).writerow([*key, *size, cell])
    print("| Example |", " | ".join(f"`{command}`" for command in given.commands), "|")
    print("|---" * (1 + len(given.commands)) + "|")
    for example in given.examples:
        print(f"| `{example}` |", " | ".join(cells[x, example, *size] for x in given.commands), "|")


if __name__ == "__main__":
    main()
