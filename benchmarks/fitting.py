"""Fitting a log: beside statsmodels for a random intercept plus noise, and on a grid."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from statsmodels.regression.mixed_linear_model import MixedLM

import inducement
from benchmarks.kinked_fit import SCENARIOS
from benchmarks.measure import Line, peak_gigabytes, python, race, require_close
from benchmarks.peers.kinked_logs import SCHEMES, log_of
from benchmarks.processes import BASELINE, COMMAND, import_jax

ESTIMATES = ["types.talent.mean", "types.talent.sd", "signals.output.noise_sd"]


def workers_log(agents: int, rounds: int) -> pd.DataFrame:
    """A log for the example `career-concerns`."""
    rng, (agent, round_) = np.random.default_rng(0), np.indices((agents, rounds)).reshape(2, -1)
    output = rng.normal(4, 1.5, agents)[agent] + rng.normal(0, 2.5, len(agent))
    return pd.DataFrame({"agent": agent, "round": round_ + 1, "output": output, "wage": 5.0})


def fit() -> Iterator[Line]:
    work, log = "`fit`, 100,000 rows from 5,000 agents", workers_log(5000, 20)
    ours, theirs = race(
        lambda: inducement.fit("career-concerns", log),
        lambda: MixedLM(log["output"], np.ones(len(log)), groups=log["agent"]).fit(reml=False),
    )
    model, found = theirs.answer, ours.answer.table.set_index("name")["value"][ESTIMATES]
    sds = np.sqrt([np.asarray(model.cov_re).item(), model.scale])
    require_close(work, found, [*model.fe_params, *sds], 1e-3)
    require_close(work, ours.answer.log_likelihood, model.llf, 1e-2)
    yield Line(work, "statsmodels `MixedLM`", ours.seconds, theirs.seconds, at_least=20)


def _kinked_command(name: str, rows: int, folder: str) -> tuple[object, ...]:
    """Tests a log of gamers, with the effort cost three times off."""
    scheme, path = SCHEMES[name], Path(folder, f"{name}-{rows}.csv")
    log_of(name, rows // (scheme.history + scheme.horizon), True, 0).to_csv(path, index=False)
    options = "--rule", scheme.rule, "--set", f"{scheme.cost_name}={3 * scheme.cost}"
    return *COMMAND, "fit", SCENARIOS / f"{name}.toml", path, *options, "--estimate", "discount"


def kinked() -> Iterator[Line]:
    """These take long enough for one run of each to do."""

    def seconds(command: tuple[object, ...], cache: Path) -> float:
        start = time.perf_counter()
        python(*command, cache=cache)
        return time.perf_counter() - start

    with TemporaryDirectory() as folder:
        for name in SCHEMES:
            ours = seconds(_kinked_command(name, 20_000, folder), Path(folder, name))
            work = f"`inducement fit` of {name}, 20,000 rows, with the test, first ever run"
            yield Line(work, BASELINE, ours, race(import_jax)[0].seconds, at_most=40)
        commands = [_kinked_command("one-sided-quota", x, folder) for x in (200_000, 20_000)]
        times = (seconds(x, Path(folder, "one-sided-quota")) for x in commands)
        work, beside = "A later kinked fit of 200,000 rows", "the same with 20,000"
        yield Line(work, beside, *times, at_most=10)
        peaks = (peak_gigabytes(*x) for x in commands)
        yield Line("Its peak memory", beside, *peaks, at_most=10, unit="GB")
