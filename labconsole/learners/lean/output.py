"""The output layer and its loss: all that the network knows of the task.

Logits and targets are outputs x rows. The forest's scores are rows x `width`, and for two classes
have one column, the log odds.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Labels, Probabilities
from labconsole.learners.lean.compiled import ONE, ZERO, Floats, Indices, kernel
from labconsole.learners.lean.trees import MANY_ROWS

_ABSENT_SHARE = 0.003  # of its share in the stream, for a class that a segment lacks
_NEGLIGIBLE_ERROR = 2e-3
_LOWEST_LOGIT = np.float32(-40)  # below the largest; exp of less would be a slow, tiny number


class Output(Protocol):
    outputs: int
    width: int

    def expected(self, logits: Floats) -> Floats:
        """Return the predicted targets. Their difference from the true ones is the gradient."""

    def loss(self, logits: Floats, targets: Floats) -> Floats:
        """Return the loss, summed over the rows."""

    def tensor_loss(self, logits: Any, targets: Any) -> Any:
        """Compute `loss` on torch's tensors."""


class LinearOutput:
    """The output is one number a row, and the loss is half its squared error."""

    outputs = width = 1

    def expected(self, logits: Floats) -> Floats:
        return logits

    def loss(self, logits: Any, targets: Any) -> Any:
        return ((logits - targets) ** 2).sum() / 2

    tensor_loss = loss


class SoftmaxOutput:
    def __init__(self, classes: int) -> None:
        self.outputs = classes
        self.width = 1 if classes == 2 else classes

    def targets(self, labels: Labels) -> Floats:
        return (np.arange(self.outputs)[:, None] == labels).astype(np.float32)

    def answer(self, logits: Floats) -> Probabilities:
        if logits.shape[1] >= MANY_ROWS:
            return _softmax(logits.astype(np.float64)).T
        probabilities = np.empty(logits.shape[::-1])
        _fill_probabilities(logits, probabilities)
        return probabilities

    def expected(self, logits: Floats) -> Floats:
        return _softmax(logits)

    def loss(self, logits: Floats, targets: Floats) -> Floats:
        """Summed over the rows, for one set of logits or for each of a stack."""
        logits = logits - logits.max(axis=-2, keepdims=True)
        totals = np.exp(np.maximum(logits, _LOWEST_LOGIT)).sum(axis=-2)
        return np.log(totals).sum(axis=-1) - np.tensordot(logits, targets)

    def tensor_loss(self, logits: Any, targets: Any) -> Any:
        return -(logits.log_softmax(dim=0) * targets).sum()

    def offsets(self, drawn: NDArray[Any], stream: NDArray[Any]) -> Floats:
        """Added to the logits of rows with the class counts `drawn`, to learn the `stream`'s."""
        drawn, stream = drawn / drawn.sum(), stream / stream.sum()
        logs = np.log(drawn + _ABSENT_SHARE * stream + 1e-6) - np.log(stream + 1e-6)
        return logs.astype(np.float32)[:, None]

    def prior_scores(self, counts: NDArray[Any]) -> Floats:
        return self.scores(np.log((counts[:, None] + 0.5) / counts.sum()).astype(np.float32))[0]

    def scores(self, logits: Floats) -> Floats:
        return np.ascontiguousarray((logits[1:] - logits[:1] if self.outputs == 2 else logits).T)

    def logits(self, scores: Floats) -> Floats:
        return _HALVES * scores.T if self.outputs == 2 else scores.T

    def score_targets(self, targets: Floats) -> Floats:
        return np.ascontiguousarray(targets[-self.width :].T)

    def derivatives(self, scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Return the loss's first and second derivatives, for targets from `score_targets`."""
        logits = np.ascontiguousarray(self.logits(scores))
        expected = self.score_targets(_softmax(logits))
        return expected - targets, expected * (1 - expected)

    def refine(self, *arrays: NDArray[Any]) -> None:
        """Lets the forest's leaves learn some rows. It takes what `_refine` does."""
        _refine(*arrays)


_HALVES = np.array([[-0.5], [0.5]], dtype=np.float32)


def _softmax(logits: NDArray[Any]) -> NDArray[Any]:
    shares = logits - logits.max(axis=0)
    np.exp(np.maximum(shares, _LOWEST_LOGIT, out=shares), out=shares)
    shares /= shares.sum(axis=0)
    return shares


@kernel("void(f4[:, :], f8[:, ::1])")
def _fill_probabilities(logits: Floats, out: Probabilities) -> None:
    """Compute `_softmax` for a few rows, where NumPy's calls would cost more than the sums."""
    for row in range(len(out)):
        largest, total = logits[:, row].max(), 0.0
        for output in range(len(logits)):
            below = np.float64(logits[output, row]) - largest
            out[row, output] = np.exp(_LOWEST_LOGIT if below < _LOWEST_LOGIT else below)
            total += out[row, output]
        for output in range(len(logits)):
            out[row, output] /= total


@kernel("void(u4[:, ::1], u4[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def _refine(
    leaves: Indices,
    order: Indices,
    targets: Floats,
    offsets: Floats,
    values: Floats,
    variances: Floats,
) -> None:
    """Update the leaves, which are rows x trees, by Bayes' rule, one row after another.

    Every leaf value is an independent Gaussian. The error is shared among a row's leaves by their
    variances, so a leaf that has met many rows moves little: that is how it remembers them.
    """
    width, trees = targets.shape[1], leaves.shape[1]
    scores, spreads = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in order:
        largest = ZERO if width == 1 else np.float32(-np.inf)
        for output in range(width):
            score, spread = offsets[row, output], ZERO
            for tree in range(trees):
                score += values[leaves[row, tree], output]
                spread += variances[leaves[row, tree], output]
            scores[output], spreads[output], largest = score, spread, max(largest, score)
        total = np.exp(-largest) if width == 1 else ZERO
        for output in range(width):
            scores[output] = np.exp(scores[output] - largest)
            total += scores[output]
        for output in range(width):
            expected = scores[output] / total
            error = expected - targets[row, output]
            if abs(error) < _NEGLIGIBLE_ERROR:
                continue
            # A confident mistake has almost no curvature, and Newton's step would be huge.
            curvature = max(expected * (ONE - expected), np.float32(0.25) * error * error)
            damping = ONE / (ONE + curvature * spreads[output])
            error, curvature = error * damping, curvature * damping
            for tree in range(trees):
                leaf = leaves[row, tree]
                variance = variances[leaf, output]
                values[leaf, output] -= variance * error
                variances[leaf, output] = variance / (ONE + variance * curvature)
