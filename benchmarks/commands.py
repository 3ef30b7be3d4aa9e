"""Each other command as a whole process, beside its Python twin in a warm one. No targets."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import inducement
from benchmarks.fitting import workers_log
from benchmarks.measure import Line, python
from benchmarks.processes import COMMAND


def _second_call(job: Callable[[], object]) -> float:
    job()
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _jobs(folder: Path) -> Iterator[tuple[str, list[object], Callable[[], object]]]:
    yield "`solve two-tasks`", ["solve", "two-tasks"], lambda: inducement.solve("two-tasks")
    yield "`paper`", ["paper"], inducement.check_paper
    name = "career-concerns"
    yield f"`design {name}`", ["design", name], lambda: inducement.design(name)
    for agents in (50, 50_000):
        log, size = folder / f"{agents}.csv", f"{20 * agents:,} rows"
        workers_log(agents, 20).to_csv(log, index=False)
        given = (name, log)
        yield f"`fit`, {size}", ["fit", *given], lambda x=given: inducement.fit(*x)
        yield f"`next`, {size}", ["next", *given], lambda x=given: inducement.next_contracts(*x)
    for points in (20, 20_000):
        share = f"0.1:0.9:{points}"
        yield (
            f"`sweep shared-savings`, {points:,} points",
            ["sweep", "shared-savings", "--vary", f"share={share}"],
            lambda x=share: inducement.sweep("shared-savings", {"share": x}, progress=False),
        )


def commands() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        for work, arguments, twin in _jobs(Path(folder)):
            process = _second_call(lambda x=arguments: python(*COMMAND, *x, cache=folder))
            yield Line(f"{work}, later runs", "its Python twin", process, _second_call(twin))
