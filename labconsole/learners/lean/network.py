"""The network and its optimiser, on the CPU: column embeddings, then ReLU layers.

Activations are units x rows. A constant first unit in each layer stands in for its biases. The
layers learn by K-FAC (Martens and Grosse 2015), with steps of a fixed length, and the embeddings
by Adam. `torch_network` replaces the methods that touch the device.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from labconsole.learners.base import Monitor, State
from labconsole.learners.lean import embedding
from labconsole.learners.lean.compiled import ZERO, Floats, Indices, kernel
from labconsole.learners.lean.grid import BINS, KNOTS, BinGrid
from labconsole.learners.lean.output import Output

Array = Any  # NumPy's here, and torch's in the subclass

_MOST_UNITS_A_COLUMN = 8
_INITIAL_RAMP_SIZE = 3.0
_EMBEDDING_RATE = 6  # times the layers'
_MOMENTUM, _SQUARE_DECAY = 0.8, 0.95
_WEIGHT_DECAY = 0.002
_WARM_UP_STEPS = 4
_FACTOR_DECAY = 0.6
_INPUT_DAMPING, _OUTPUT_DAMPING = 0.1, 0.3  # shares of a factor's mean eigenvalue
_EARLY_REFRESHES = (1, 2, 4, 8, 24, 40, 56)
_REFRESH_EVERY = 16
_LARGEST_BLOCK = 256  # a longer side of a layer is whitened in blocks
_PREDICTION_ROWS = 256
_TINY = 1e-12  # keeps what belongs to idle units from decaying to subnormal numbers, which are slow


class Batches(NamedTuple):
    """Rows to train on, and which of them each step takes."""

    positions: Floats
    targets: Floats
    offsets: Floats  # added to a batch's logits
    rows: Indices  # steps x batch


class Network:
    def __init__(
        self,
        features: int,
        output: Output,
        settings: Mapping[str, Any],
        random: np.random.Generator,
    ) -> None:
        self.output, self._rate, self._decay = (
            output,
            settings["learning_rate"],
            settings["average"],
        )
        units = min(max(round(settings["embedding"] / features), 1), _MOST_UNITS_A_COLUMN)
        widths = [features * units + 1, *[settings["hidden"]] * settings["depth"], output.outputs]
        self._shapes = [(features, units, KNOTS), *((out, n) for n, out in pairwise(widths))]
        initial = self._drawn_weights(random)
        self._initial = self._put(initial)
        zeros = np.zeros_like(initial)
        self._kept = {
            "weights": self._put(initial),
            "average": self._put(initial),
            "momentum": self._put(zeros),
            "square": self._put(self._parts(zeros)[0]),
        }
        self._weights, self._average, self._momentum = (
            self._parts(self._kept[name]) for name in ("weights", "average", "momentum")
        )
        # For each layer and side, the blocks of its second moments and their damped inverses.
        self._blocks: dict[tuple[int, int], list[tuple[slice, str]]] = {}
        self._inverses: dict[str, Array] = {}
        for layer, shape in enumerate(self._shapes[1:], start=1):
            for side, size in enumerate(shape):
                ends = np.linspace(0, size, math.ceil(size / _LARGEST_BLOCK) + 1).astype(int)
                self._blocks[layer, side] = []
                for start, stop in pairwise(ends.tolist()):
                    name = f"factor.{layer}.{side}.{start}"
                    self._blocks[layer, side].append((slice(start, stop), name))
                    self._kept[name] = self._put(np.zeros((stop - start,) * 2, np.float32))
        self.steps = self.steps_averaged = 0
        self._tables = np.zeros(self._shapes[0], dtype=np.float32)

    def use(self, grid: BinGrid) -> None:
        """Call it before anything else, and again whenever the grid or the weights are replaced."""
        self._grid = grid
        self._tabulate(self._average)

    def logits(self, positions: Floats, *, precise: bool = False) -> Floats:
        """Predict by the moving average of the weights, in blocks that fit the CPU's cache."""
        weights = self._widened(self._average) if precise else self._average
        rows = np.arange(positions.shape[1], dtype=np.uint32)
        if len(rows) <= _PREDICTION_ROWS:
            return self._forward(weights, positions, rows)[0]
        blocks = [rows[at : at + _PREDICTION_ROWS] for at in range(0, len(rows), _PREDICTION_ROWS)]
        return np.hstack([self._forward(weights, positions, block)[0] for block in blocks])

    def shrink(self, share: float) -> None:
        self._kept["weights"] += share * (self._initial - self._kept["weights"])

    def rescale(self, gain: float, shift: float) -> None:
        """Turns every output `z` into `gain * z + shift`."""
        for weights in (self._weights, self._average):
            weights[-1] *= gain
            weights[-1][:, 0] += shift

    def train(self, batches: Batches, monitor: Monitor, pace: float = 1) -> float:
        """Takes every step, scaled by `pace`, and returns the last batch's mean loss."""
        weights, average = self._kept["weights"], self._kept["average"]
        try:
            for rows in batches.rows:
                monitor.check()
                self.steps += 1
                self.steps_averaged += 1
                inputs, errors, of_embeddings = self._backward(batches, rows)
                warm = pace * min(1, self.steps / _WARM_UP_STEPS)
                for layer, pair in enumerate(zip(errors, inputs, strict=True), start=1):
                    self._move_layer(layer, *pair, self._rate * warm)
                unbiased = (1 - _SQUARE_DECAY**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
                self._move_embeddings(of_embeddings, _EMBEDDING_RATE * self._rate * warm * unbiased)
                average += max(1 - self._decay, 4 / (self.steps_averaged + 3)) * (weights - average)
        finally:
            self._kept["momentum"] *= abs(self._kept["momentum"]) > _TINY
            self._tabulate(self._average)
        logits = self.logits(batches.positions.take(rows, axis=1)) + batches.offsets
        return float(self.output.loss(logits, batches.targets[:, rows])) / len(rows)

    def state(self) -> State:
        counts = np.array([self.steps, self.steps_averaged])
        return {"steps": counts, **{name: self._get(kept) for name, kept in self._kept.items()}}

    def load_state(self, state: State) -> None:
        self.steps, self.steps_averaged = map(int, state["steps"])
        if min(self.steps, self.steps_averaged) < 0:
            raise ValueError("a count of steps is negative")
        for name, kept in self._kept.items():
            kept[...] = self._put(state[name].reshape(kept.shape))
        self._inverses.clear()

    def _move_layer(self, layer: int, error: Array, inputs: Array, rate: float) -> None:
        if self.steps in _EARLY_REFRESHES or self.steps % _REFRESH_EVERY == 0:
            for side, values in enumerate((error, inputs)):
                for block, name in self._blocks[layer, side]:
                    self._kept[name] *= _FACTOR_DECAY
                    self._kept[name] += values[block] @ values[block].T + _TINY
                    self._inverses.pop(name, None)
        momentum = self._momentum[layer]
        momentum *= _MOMENTUM
        momentum += error @ inputs.T
        right = self._joined(
            [momentum[:, at] @ inverse for at, inverse in self._sides(layer, 1)], 1
        )
        step = self._joined([inverse @ right[at] for at, inverse in self._sides(layer, 0)], 0)
        flat = step.reshape(-1)
        step *= rate * (len(flat) / (flat @ flat + 1e-20)) ** 0.5
        self._weights[layer] *= 1 - _WEIGHT_DECAY
        self._weights[layer] -= step

    def _sides(self, layer: int, side: int) -> Iterator[tuple[slice, Array]]:
        for block, name in self._blocks[layer, side]:
            if name not in self._inverses:
                factor = self._get(self._kept[name])
                # One scale for the whole side, so that its blocks keep their proportions.
                total = sum(
                    self._kept[factor_name].trace() for _, factor_name in self._blocks[layer, side]
                )
                factor *= self._shapes[layer][side] / (float(total) + 1e-20)
                factor.flat[:: len(factor) + 1] += _INPUT_DAMPING if side else _OUTPUT_DAMPING
                self._inverses[name] = self._put(_inverse(factor))
            yield block, self._inverses[name]

    def _drawn_weights(self, random: np.random.Generator) -> Floats:
        """A column's first embedding unit starts as its value, the others as noise."""
        flat = np.zeros(sum(map(math.prod, self._shapes)), dtype=np.float32)
        embeddings, *layers = self._parts(flat)
        embeddings[:, 0, 0] = 1
        ramps = embeddings[:, 1:, 1:]
        ramps[...] = random.normal(0, _INITIAL_RAMP_SIZE / BINS, ramps.shape)
        for layer in layers:
            layer[...] = random.uniform(-1, 1, layer.shape) * layer.shape[1] ** -0.5
        return flat

    def _parts(self, flat: Array) -> list[Array]:
        ends = np.cumsum([0, *map(math.prod, self._shapes)]).tolist()
        spans = zip(pairwise(ends), self._shapes, strict=True)
        return [flat[start:stop].reshape(shape) for (start, stop), shape in spans]

    def _put(self, array: Floats) -> Array:
        return np.array(array, dtype=np.float32, order="C")

    def _get(self, array: Array) -> Floats:
        return array.copy()

    def _widened(self, weights: list[Array]) -> list[Array]:
        return [part.astype(np.float64) for part in weights]

    def _joined(self, parts: list[Array], axis: int) -> Array:
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)

    def _tabulate(self, weights: list[Array]) -> None:
        embedding.tabulate(weights[0], self._grid.knots, self._grid.pieces, self._tables)

    def _forward(
        self, weights: list[Array], positions: Floats, rows: Indices
    ) -> tuple[Floats, list[Array]]:
        """Return the logits, and each layer's inputs."""
        inputs = [np.empty((self._shapes[1][1], len(rows)), dtype=np.float32)]
        embedding.embed(positions, rows, self._tables, inputs[0])
        for layer in weights[1:-1]:
            inputs.append(np.dot(layer, inputs[-1]).astype(np.float32, copy=False))
            _activate(inputs[-1])
        return np.dot(weights[-1], inputs[-1]).astype(np.float32, copy=False), inputs

    def _backward(self, batches: Batches, rows: Indices) -> tuple[list[Array], list[Array], Array]:
        """Return each layer's inputs, and the gradients by its outputs and by the embeddings."""
        self._tabulate(self._weights)
        logits, inputs = self._forward(self._weights, batches.positions, rows)
        errors = [self.output.expected(logits + batches.offsets) - batches.targets.take(rows, 1)]
        for layer in range(len(inputs), 1, -1):
            errors.insert(0, self._weights[layer].T @ errors[0])
            _pass_back(errors[0], inputs[layer - 1])
        error, gradient = self._weights[1].T @ errors[0], np.empty_like(self._tables)
        embedding.gradient(
            batches.positions, rows, error, self._grid.knots, self._grid.pieces, gradient
        )
        return inputs, errors, gradient

    def _move_embeddings(self, gradient: Array, rate: float) -> None:
        mean, square = self._momentum[0], self._kept["square"]
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _SQUARE_DECAY) * (gradient * gradient + _TINY - square)
        self._weights[0] -= rate * mean / square**0.5


def _inverse(matrix: Floats) -> Floats:
    """Invert a damped covariance by Cholesky. If that fails, the gradient stays as it is."""
    root, failed = lapack.spotrf(matrix.T, overwrite_a=True)
    if failed:
        return np.eye(len(matrix), dtype=np.float32)
    root = lapack.strtri(root, overwrite_c=True)[0]
    return root @ root.T


@kernel("void(f4[:, ::1])")
def _activate(units: Floats) -> None:
    for row in range(units.shape[1]):
        units[0, row] = 1
    flat = units.reshape(-1)
    for i in range(len(flat)):
        flat[i] = ZERO if flat[i] < ZERO else flat[i]


@kernel("void(f4[:, ::1], f4[:, ::1])")
def _pass_back(error: Floats, units: Floats) -> None:
    for unit in range(len(error)):
        for row in range(error.shape[1]):
            error[unit, row] = error[unit, row] if (units[unit, row] > 0) & (unit > 0) else ZERO
