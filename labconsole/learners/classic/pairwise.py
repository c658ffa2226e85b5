"""Class probabilities from the margins between each pair of classes, as libsvm makes them."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float64]

_LEAST_CHANCE = 1e-7


def fit_sigmoid(first: Floats, second: Floats) -> Floats:
    """Fit the slope and offset that turn a margin into the first class's log odds (Platt 1999)."""
    counts = len(first), len(second)
    design = np.column_stack([np.concatenate([first, second]), np.ones(sum(counts))])
    # Softened, so that classes which do not overlap still give a finite slope.
    targets = np.repeat([(counts[0] + 1) / (counts[0] + 2), 1 / (counts[1] + 2)], counts)

    def loss(line: Floats) -> float:
        odds = design @ line
        return float(np.logaddexp(0, odds).sum() - targets @ odds)

    line = np.zeros(2)
    for _ in range(100):
        chances = expit(design @ line)
        curvature = (design.T * (chances * (1 - chances))) @ design
        step = np.linalg.lstsq(curvature, design.T @ (chances - targets))[0]
        before = loss(line)
        while (after := loss(line - step)) > before:
            step /= 2
        line -= step
        if before - after < 1e-9:
            break
    return line


def couple(log_odds: Floats, classes: int) -> Floats:
    """Return the probabilities that agree best with every pair's odds (Wu, Lin and Weng 2004).

    `log_odds` has a column for each pair, in the order (0, 1), (0, 2), ..., (1, 2), ...
    """
    first, second = np.triu_indices(classes, 1)
    wins = np.zeros((len(log_odds), classes, classes))
    wins[:, first, second] = expit(log_odds).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    wins[:, second, first] = 1 - wins[:, first, second]
    disagreement = -wins * wins.transpose(0, 2, 1)
    disagreement[:, range(classes), range(classes)] = np.square(wins).sum(axis=1)
    # Adding 1 everywhere moves no minimum among vectors that sum to 1, and makes it invertible.
    shares = np.linalg.solve(disagreement + 1, np.ones(classes)).clip(min=0)
    return shares / shares.sum(axis=1, keepdims=True)
