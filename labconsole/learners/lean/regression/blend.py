"""The weights of the network and of the forest's two answers, by recent least squares."""

import numpy as np
from numpy.typing import NDArray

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
        """Blend three rows of answers, or the forest's two alone."""
        return (self.weights(len(answers))[:, None] * answers).sum(axis=0)

    def judge(self, answers: NDArray[np.float64], targets: NDArray[np.float64]) -> None:
        """A segment counts relative to its best answer's error, so a wild one cannot dominate."""
        error = np.square(answers - targets).mean(axis=1).min() + _LEAST_ERROR
        if len(answers) == 2:  # A resting network is taken to answer 0.
            answers = np.vstack([np.zeros_like(targets), answers])
        self.restore(_DECAY * self.products + answers @ np.vstack([answers, targets]).T / error)

    def restore(self, products: NDArray[np.floating]) -> None:
        """`products` are of the answers with themselves, and then with the targets."""
        self.products = products.reshape(3, 4).astype(np.float64)
        self._weights: dict[int, NDArray[np.float64]] = {}

    def weights(self, count: int) -> NDArray[np.float64]:
        """Return the weights of the last `count` answers, solved when they are first needed."""
        if count not in self._weights:
            from scipy.optimize import nnls  # A classifier's nightly job is spared this import.

            products, prior = self.products[-count:, -count - 1 :], _FIRST_WEIGHTS[-count:]
            root = np.linalg.cholesky(products[:, :-1] + _PRIOR * np.eye(count))
            wanted = np.linalg.solve(root, products[:, -1] + _PRIOR * prior / prior.sum())
            weights = nnls(root.T, wanted)[0]
            self._weights[count] = weights / max(1, weights.sum() / _LARGEST_TOTAL)
        return self._weights[count]
