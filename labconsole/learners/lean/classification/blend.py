"""How much the network and the forest each count, judged on segments before they were learnt."""

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.lean.compiled import Floats
from labconsole.learners.lean.output import SoftmaxOutput

_SHARPNESSES = (0.4, 0.55, 0.7, 0.85, 1, 1.15, 1.35)
_NETWORK_SHARES = (0, 0.2, 0.35, 0.5, 0.65, 0.8, 1)
_PAIRS = np.array(
    [
        (sharpness * share, sharpness * (1 - share))
        for sharpness in _SHARPNESSES
        for share in _NETWORK_SHARES
    ],
    dtype=np.float32,
)
_PRIOR = 8.0  # the loss charged for a unit of squared distance from equal halves
_DECAY, _ALONE_DECAY = 0.6, 0.8
_FACTORS = np.array([0, 0.25, *_SHARPNESSES], dtype=np.float32)
_TEMPERATURE = 2.0


class Blend:
    """Weighs a grid of pairs of factors for the two sets of logits by their recent losses."""

    def __init__(self, output: SoftmaxOutput, *, forest: bool) -> None:
        self._output = output
        self._pairs = _PAIRS if forest else _PAIRS[_PAIRS[:, 1] == 0]
        self._prior = _PRIOR * np.square(self._pairs - ([0.5, 0.5] if forest else [1, 0])).sum(1)
        self.restore(np.zeros(len(self._pairs)))

    def __call__(self, network: Floats, forest: Floats) -> Floats:
        return self.factors[0] * network + self.factors[1] * forest

    def judge(self, network: Floats, forest: Floats, targets: Floats, offsets: Floats) -> float:
        """Return the loss that the present weights expected to get."""
        blends = np.tensordot(self._pairs, np.stack([network, forest]), axes=1)
        losses, weights = self._output.loss(blends + offsets, targets), self._weights
        self.restore(_DECAY * self.losses + losses)
        return float(weights @ losses)

    def restore(self, losses: NDArray[np.floating]) -> None:
        self.losses = losses.reshape(len(self._pairs)).astype(np.float64)
        self._weights = weights_of(self.losses + self._prior)
        self.factors: list[float] = (self._weights @ self._pairs).tolist()


class Sharpness:
    """Weighs factors for the forest alone, which scale its distance from the classes' shares."""

    def __init__(self, output: SoftmaxOutput) -> None:
        self._output, self.losses = output, np.zeros(len(_FACTORS))
        self.settle()

    def __call__(self, forest: Floats, prior: Floats) -> Floats:
        return prior + self.factor * (forest - prior)

    def judge(self, forest: Floats, prior: Floats, targets: Floats, offsets: Floats) -> list[float]:
        """Return the loss that the present weights expected, and that of the shares alone."""
        logits = _FACTORS[:, None, None] * (forest - prior) + (prior + offsets)
        losses, weights = self._output.loss(logits, targets), self._weights
        self.losses[:] = _ALONE_DECAY * self.losses + losses
        self.settle()
        return [float(weights @ losses), float(losses[0])]

    def settle(self) -> None:
        self._weights = weights_of(self.losses + _PRIOR * np.square(_FACTORS - 0.9))
        self.factor = float(self._weights @ _FACTORS)


def weights_of(losses: NDArray[np.float64]) -> NDArray[np.float64]:
    """They sum to 1, and favour the least losses."""
    weights = np.exp((losses.min() - losses) / _TEMPERATURE)
    return weights / weights.sum()
