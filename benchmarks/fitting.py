"""Fitting a log, beside statsmodels. A myopic worker's output is a random intercept plus noise."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from statsmodels.regression.mixed_linear_model import MixedLM

import inducement
from benchmarks.measure import Line, race, require_close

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
