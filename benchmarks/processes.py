"""Whole processes, from launch to exit, beside one that only imports JAX."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.measure import Line, python, race

COMMAND = ("-m", "inducement")
BASELINE = '`python -c "import jax"`'


def import_jax() -> str:
    return python("-c", "import jax")


def start_up() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        mistyped = Path(folder, "mistyped.toml")
        python(*COMMAND, "new", "prototype", mistyped)
        text = mistyped.read_text(encoding="utf-8")
        mistyped.write_text(text.replace("noise_sd", "noise_std"), encoding="utf-8")
        baseline, first, later, usage, error = race(
            import_jax,
            lambda: python(*COMMAND, "audit", cache=mkdtemp(dir=folder)),
            lambda: python(*COMMAND, "audit", cache=folder),
            lambda: python(*COMMAND, "--help", cache=folder),
            lambda: python(*COMMAND, "audit", mistyped, cache=folder, status=2),
        )
    if first.answer != later.answer:
        raise SystemExit("`inducement audit` printed something else when its programs were cached.")
    for work, ours, target in (
        ("`inducement audit`, first ever run", first, 6),
        ("`inducement audit`, later runs", later, 2.5),
        ("`inducement --help`", usage, 0.5),
        ("The error for a mistyped scenario key", error, 0.5),
    ):
        yield Line(work, BASELINE, ours.seconds, baseline.seconds, at_most=target)
