"""The weights of the network and of the forest's two answers, by recent least squares."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

_FIRST_WEIGHTS = np.array([0.4, 0.4, 0.2])  # network, steady, quick
_PRIOR = 20.0  # the pull towards them, in rows
_DECAY = 0.7
_LARGEST_TOTAL = 1.25
_LEAST_ERROR = 1e-9


class NumberBlend:
    """No weight is negative. A total under 1 shrinks the answer towards the stream's mean."""

    def __init__(self) -> None:
        self.restore(np.zeros((3, 4)))

    def __call__(self, answers: NDArray[np.floating]) -> NDArray[np.float64]:
        return (self.weights[:, None] * answers).sum(axis=0)

    def judge(self, answers: NDArray[np.float64], targets: NDArray[np.float64]) -> None:
        """A segment counts relative to its best answer's error, so a wild one cannot dominate."""
        error = np.square(answers - targets).mean(axis=1).min() + _LEAST_ERROR
        self.restore(_DECAY * self.products + answers @ np.vstack([answers, targets]).T / error)

    def restore(self, products: NDArray[np.floating]) -> None:
        """`products` are of the answers with themselves, and then with the targets."""
        self.products = products.reshape(3, 4).astype(np.float64)
        root = np.linalg.cholesky(self.products[:, :3] + _PRIOR * np.eye(3))
        wanted = np.linalg.solve(root, self.products[:, 3] + _PRIOR * _FIRST_WEIGHTS)
        weights = nnls(root.T, wanted)[0]
        self.weights: NDArray[np.float64] = weights / max(1, weights.sum() / _LARGEST_TOTAL)
