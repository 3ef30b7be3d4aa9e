"""The filter's matrices, from the agents' conduct and the way that their types move."""

import numpy as np

from inducement.fitting.kalman.behaviour import Conduct
from inducement.fitting.kalman.whitening import SignalModel, Whitener
from inducement.model.type_process import TypeProcess
from inducement.numerics.small import covariance_root
from inducement.solvers.exact.type_moments import as_gaps


def signal_model(
    conduct: Conduct, whitener: Whitener, discount: float, links: np.ndarray
) -> SignalModel:
    """The agents are myopic at a discount of zero, and otherwise best-respond to their rules.

    `links` is the R of `openings`, `[types, columns]`.
    """
    panel, game, hidden = conduct.panel, conduct.game, conduct.hidden
    table = conduct.myopic + (conduct.pushed(discount) if discount > 0 else 0.0)
    signals, stocks = np.split(table, [panel.signal_count], axis=1)
    kept, drift = _over_spans(game.types, whitener.spans)
    root, mean = _first_rows(conduct, whitener.entries, links)
    more = (0, conduct.stocks)
    return SignalModel(
        signals[..., conduct.one :],
        signals[..., :hidden] * np.reshape(panel.type_scales, (-1, 1, 1)),
        covariance_root(game.noise_covariance),
        np.pad(kept, ((0, 0), more)),
        np.pad(_roots(drift), ((0, 0), more, more)),
        np.pad(root, ((0, 0), more, more)),
        None if mean is None else np.pad(mean, ((0, 0), more, (0, 0))),
        stocks if conduct.stocks else None,
    )


def _first_rows(
    conduct: Conduct, entries: np.ndarray, links: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """By situation of entry: a root of the type's covariance, and its mean as a matrix on x."""
    panel, types = conduct.panel, as_gaps(conduct.game.types)
    kept, drift = _over_spans(types, panel.rounds[entries])
    root = _roots(kept[:, :, None] * kept[:, None] * types.population.covariance + drift)
    if not links.size:
        return root, None
    mean = np.zeros((*kept.shape, panel.values.shape[1] - panel.signal_count))
    mean[..., -panel.openings.columns :][..., : links.shape[1]] = root @ links
    has_start = panel.contexts.has_start[panel.context_index[entries]]
    return root @ panel.openings.unexplained(links, has_start), mean


def _over_spans(types: TypeProcess, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over n rounds a type keeps `ρⁿ` of its deviation, `[spans, types]`, and gains drift.

    The drift's covariance is `Q·(1 − (ρρᵀ)ⁿ)/(1 − ρρᵀ)`, entry by entry, `[spans, types, types]`.
    """
    kept = types.persistence ** spans[:, None]
    ratio, decay = np.outer(types.persistence, types.persistence), kept[:, :, None] * kept[:, None]
    rounds = np.where(
        ratio == 1, spans[:, None, None], (1 - decay) / np.where(ratio == 1, 1, 1 - ratio)
    )
    return kept, rounds * types.drift_covariance


def _roots(covariances: np.ndarray) -> np.ndarray:
    """A root of each of `[spans, types, types]` that moves smoothly with it, in any units."""
    sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    units = np.where(sds > 0, sds, 1.0)
    values, vectors = np.linalg.eigh(covariances / units[:, :, None] / units[:, None])
    return sds[:, :, None] * (vectors * np.sqrt(np.maximum(values, 0))[:, None]) @ vectors.mT
