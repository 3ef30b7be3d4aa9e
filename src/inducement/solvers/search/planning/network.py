"""A network with one hidden layer, fitted to the differences within groups of points.

    f(x) = z₀ + Σⱼ heightⱼ·√(1 + (zⱼ + biasⱼ)²),   z = (clip(x) − centre)·weights

A unit is a parabola near its own zero and a kink from afar, and two make a step. Weights are kept
in the inputs' own units, so that one round's network can start the fit of another's.
"""

from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array, namespace

_WEIGHTS = 200
"""About how many a network has. A step of the fit takes time in proportion to their square."""
_CLOSE_ENOUGH = 1e-5
"""The share of the labels' variance that may be left unexplained."""


_FREE = np.array([-np.inf, np.inf])


class Network(NamedTuple):
    centre: Array
    reach: Array
    """An input further than this from the centre counts as if it were that far."""
    weights: Array
    """`[inputs, 1 + units]`"""
    biases: Array
    heights: Array
    limits: Array
    """The lowest and highest value, so that an extrapolation cannot grow from round to round."""

    def sums(self, inputs: Array, which: slice = slice(None)) -> Array:
        """What some of the inputs add to z."""
        reach = self.reach[which]
        return (inputs - self.centre[which]).clip(-reach, reach) @ self.weights[which]

    def value(self, sums: Array) -> Array:
        """f, given z."""
        hidden = namespace(sums).sqrt(1 + (sums[..., 1:] + self.biases) ** 2)
        return (sums[..., 0] + (hidden * self.heights).sum(axis=-1)).clip(*self.limits)

    def at(self, inputs: Array) -> Array:
        return self.value(self.sums(inputs))


class Effort(NamedTuple):
    steps: int
    """Of Levenberg-Marquardt, at most."""
    caution: float
    """The penalty on squared weights, in units of one point's mean squared error."""


def flat_network(inputs: int) -> Network:
    """The network that is zero everywhere."""
    units = int(np.clip(_WEIGHTS // (inputs + 2), 6, 20))
    shapes = (inputs,), (inputs,), (inputs, 1 + units), (units,), (units,), (2,)
    return Network(*(np.zeros(shape) for shape in shapes))


def fitted(
    starts: list[Network], inputs: Array, labels: Array, effort: Effort, random: np.random.Generator
) -> Network:
    """The network that matches the labels, up to a constant in each group, by least squares.

    `inputs` are `[members, groups, inputs]` and `labels` `[members, groups]`. The fit begins at the
    best of `starts`. A group with a missing label is left out.
    """
    is_whole = np.isfinite(labels).all(axis=0)
    inputs, labels = inputs[:, is_whole], labels[:, is_whole]
    scale = np.sqrt(np.mean(_centred(labels) ** 2)) if labels.size else 0.0
    if not 1e-12 * abs(labels).max(initial=0) < scale < np.inf:
        return flat_network(inputs.shape[-1])
    axes = Axes.of(inputs.reshape(-1, inputs.shape[-1]))
    problem = _Problem(axes.whitened(inputs), _centred(labels) / scale, effort.caution)
    trials = [problem.begun(*axes.layer_of(start, scale), random) for start in starts]
    layer, outputs = problem.improved(min(trials, key=lambda trial: trial.loss), effort.steps)
    rank = len(layer) - 1
    weights = axes.forward @ np.column_stack([scale * outputs[:rank], layer[:-1]])
    network = Network(axes.centre, axes.reach, weights, layer[-1], scale * outputs[rank:], _FREE)
    values = network.at(inputs)
    return network._replace(limits=np.array([values.min(), values.max()]))


class Axes(NamedTuple):
    """Coordinates `u = (x − centre)·forward` in which some points are uncorrelated, with sd 1."""

    centre: Array
    reach: Array
    forward: Array
    backward: Array
    """`x − centre = u·backward`"""

    @classmethod
    def of(cls, points: Array) -> "Axes":
        centre = points.mean(axis=0)
        gaps = points - centre
        sd = np.sqrt((gaps**2).mean(axis=0))
        varies = sd > 1e-11 * abs(centre)
        scaled = np.divide(1, sd, out=np.zeros_like(sd), where=varies)
        variances, turns = np.linalg.eigh(gaps.T @ gaps / len(gaps) * np.outer(scaled, scaled))
        kept = variances > 1e-10
        turns, sizes = turns[:, kept], np.sqrt(variances[kept])
        reach = abs(gaps).max(axis=0) * varies
        return cls(centre, reach, scaled[:, None] * turns / sizes, (sd[:, None] * turns * sizes).T)

    def whitened(self, points: Array) -> Array:
        return (points - self.centre) @ self.forward

    def layer_of(self, network: Network, scale: float) -> tuple[Array, Array]:
        """A network's hidden weights above its biases, in these coordinates; and its heights."""
        biases = network.biases + network.sums(self.centre)[1:]
        return np.vstack([self.backward @ network.weights[:, 1:], biases]), network.heights / scale


def _centred(values: Array) -> Array:
    return values - values.mean(axis=0)


class _Prediction(NamedTuple):
    layer: Array
    outputs: Array
    """The weights of the linear part, then the heights."""
    sums: Array
    terms: Array
    """What `outputs` multiply, less each group's mean."""
    errors: Array
    loss: float


class _Problem:
    """Levenberg-Marquardt on the hidden layer, with the best outputs for each layer tried."""

    def __init__(self, points: Array, labels: Array, caution: float) -> None:
        self.shape, self.rank = labels.shape, points.shape[-1]
        self.points = np.concatenate([points, np.ones((*self.shape, 1))], -1).astype(np.float32)
        self.linear = _centred(self.points[..., :-1])
        self.labels = labels.ravel().astype(np.float32)
        self.caution = caution / labels.size
        self.decay = 0.01 * self.caution

    def begun(self, layer: Array, heights: Array, random: np.random.Generator) -> _Prediction:
        """The trial of a layer whose idle units are replaced by random ones."""
        sizes = np.linalg.norm(layer[:-1], axis=0)
        bend = abs(heights) * np.minimum(sizes, sizes**2)
        is_idle = (bend <= 1e-3 * bend.max()) | (abs(layer[-1]) > 4 * (1 + sizes)) | (sizes > 50)
        fresh = random.normal(size=layer.shape)
        fresh[:-1] *= 1.5 / np.sqrt(max(self.rank, 1))
        return self._trial(np.where(is_idle, fresh, layer))

    def improved(self, trial: _Prediction, steps: int) -> tuple[Array, Array]:
        damping, slow = 1e-3, 0
        for _ in range(steps):
            error = float(np.mean(trial.errors**2))
            if error < _CLOSE_ENOUGH or slow == 2:
                break
            self.decay = self.caution * min(error, 0.1) + 1e-8
            trial = trial._replace(loss=self._loss(trial.layer, trial.outputs, trial.errors))
            curvature, gradient = self._linearised(trial)
            for _ in range(5):
                step = _solved(curvature, damping * error**0.5 + self.decay, gradient)
                change = step[: trial.layer.size].reshape(trial.layer.shape[::-1]).T
                moved = self._trial(trial.layer - change)
                if moved.loss < trial.loss:
                    break
                damping *= 6
            else:
                break
            slow = slow + 1 if moved.loss > 0.97 * trial.loss else 0
            trial, damping = moved, damping / 3
        return trial.layer, trial.outputs

    def _loss(self, layer: Array, outputs: Array, errors: Array) -> float:
        return float(np.mean(errors**2) + self.decay * ((layer**2).sum() + (outputs**2).sum()))

    def _trial(self, layer: Array) -> _Prediction:
        sums = self.points @ layer.astype(np.float32)
        terms = np.concatenate([self.linear, _centred(np.sqrt(1 + sums**2))], axis=-1)
        terms = terms.reshape(len(self.labels), -1)
        precise = terms.astype(float)
        outputs = _solved(precise.T @ precise / len(terms), self.decay, self.labels @ precise)
        outputs /= len(terms)
        errors = terms @ outputs.astype(np.float32) - self.labels
        return _Prediction(layer, outputs, sums, terms, errors, self._loss(layer, outputs, errors))

    def _linearised(self, trial: _Prediction) -> tuple[Array, Array]:
        """JᵀJ and the gradient, by each unit's weights and then the outputs."""
        heights = trial.outputs[self.rank :].astype(np.float32)
        slopes = heights * trial.sums / np.sqrt(1 + trial.sums**2)
        rows, size = len(self.labels), trial.layer.size
        slopes, points = (
            np.ascontiguousarray(x.reshape(rows, -1).T) for x in (slopes, self.points)
        )
        jacobian = np.empty((size + len(trial.outputs), rows), np.float32)
        np.multiply(slopes[:, None], points, out=jacobian[:size].reshape(len(slopes), -1, rows))
        grouped = jacobian[:size].reshape(size, *self.shape)
        grouped -= grouped.mean(axis=1, keepdims=True)
        jacobian[size:] = trial.terms.T
        weights = np.concatenate([trial.layer.T.ravel(), trial.outputs])
        gradient = jacobian @ trial.errors / rows + self.decay * weights
        return (jacobian @ jacobian.T / rows).astype(float), gradient


def _solved(matrix: Array, ridge: float, vector: Array) -> Array:
    """`(matrix + ridge·I)⁻¹·vector`, with more ridge where rounding leaves that indefinite."""
    from scipy.linalg.lapack import dposv

    for _ in range(20):
        _, solution, failed = dposv(matrix + ridge * np.eye(len(matrix)), vector, overwrite_a=True)
        if not failed:
            return solution
        ridge *= 10
    return np.zeros_like(vector, float)
