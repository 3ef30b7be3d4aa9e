"""The grid fit's one-step errors."""

import numpy as np

from inducement.fitting.general.filtering import SAMPLES
from inducement.fitting.general.likelihood import GridLikelihood
from inducement.fitting.general.population import prior_windows
from inducement.fitting.residuals import Residuals
from inducement.numerics.arrays import Array
from inducement.numerics.small import covariance_root

_MOST_MOVES = 4
_DRIFT_REACH = 2.0
"""In its sds: the room that a window needs for where the type might have gone, and did not."""
_LEAST_CHANCE = 1e-15


def residuals_at(likelihood: GridLikelihood, point: Array, estimates: Array) -> Residuals:
    """It moves the windows: a prediction needs every type that the earlier rows allow."""
    from scipy.special import ndtri

    request = likelihood.coordinates.request
    for _ in range(_MOST_MOVES):
        here = likelihood.at(point)
        if here is None or not likelihood.follow(here, is_wide=True):
            break
    shape = request.records.signals.shape
    predicted, chances, samples = np.zeros(shape), np.zeros(shape), np.zeros((*shape, SAMPLES))
    for model in likelihood.models:
        agents, cohort = likelihood.agents_at(point, model, 1.0), model.cohort
        everyone = prior_windows(agents.game, cohort, agents.shape, model.windows.counts)
        drift = _DRIFT_REACH * np.sqrt(agents.game.types.drift_covariance.diagonal())
        wider = model.windows._replace(ends=model.windows.ends + np.array([[-drift], [drift]]))
        later, first = (model.predictions(agents, x) for x in (wider, everyone))
        is_read = ~np.isnan(cohort.rows.signals).all(axis=2)
        is_first = is_read & (np.cumsum(is_read, axis=1) == 1)
        for found, marks in ((later, is_read), (first, is_first)):
            for whole, part in zip((predicted, chances, samples), found[3:], strict=True):
                assert part is not None
                whole[cohort.places[marks]] = part[marks]
    rows = np.flatnonzero(request.records.has_signal)
    errors = ndtri(np.nan_to_num(chances[rows], nan=0.5).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    errors[np.isnan(request.records.signals[rows])] = 0.0
    terms = dict(zip(request.game.names.types, estimates[rows].T, strict=True))
    root, scales = covariance_root(agents.game.noise_covariance), request.records.log.noise_scales

    def draw(rng: np.random.Generator, places: Array) -> Array:
        noise = scales[rows[places], None] * rng.normal(size=(len(places), len(root))) @ root.T
        return samples[rows[places], :, rng.integers(SAMPLES, size=len(places))] + noise

    return Residuals(request.records, rows, errors, predicted[rows], terms, draw=draw)
