"""Moves the answers from the stream's class shares towards the recent ones, while that pays."""

import numpy as np

from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS
from labconsole.learners.lean.classification.blend import weights_of
from labconsole.learners.lean.compiled import Counts, Floats
from labconsole.learners.lean.output import SoftmaxOutput

_RECENT_PARTS = np.array([0, 0.3, 0.6, 0.9])
_PRIOR = 8.0 * _RECENT_PARTS**2  # the loss charged for each
_ROWS_DECAY, _LOSS_DECAY = 0.3, 0.8


def looks_sorted(new: Counts, stream: Counts) -> bool:
    """Tell whether a segment lacks a class of which it should have several rows."""
    return bool((stream[new == 0] / stream.sum() * new.sum() >= FEWEST_ROWS).any())


class RecentShares:
    """Weighs mixtures of the recent shares and the stream's by their recent losses."""

    def __init__(self, output: SoftmaxOutput) -> None:
        self._output = output
        self.rows = np.zeros(output.outputs)  # of each class, fading with their age
        self.losses = np.zeros(len(_RECENT_PARTS))
        self.settle(np.zeros(output.outputs, np.int64))

    def judge(self, logits: Floats, targets: Floats) -> None:
        self.losses *= _LOSS_DECAY
        self.losses += self._output.loss(logits + self._mixtures[:, :, None], targets)

    def add(self, new: Counts, stream: Counts) -> None:
        """Takes a segment's class counts, and the stream's with it."""
        self.rows[:] = _ROWS_DECAY * self.rows + new
        # The last class of a sorted file says nothing of new rows.
        if np.count_nonzero(new) < 2 or looks_sorted(new, stream):
            self.rows[:], self.losses[:] = 0, 0
        self.settle(stream)

    def settle(self, stream: Counts) -> None:
        """Works out `offsets`, which are added to the logits."""
        if not ((self.rows >= 0) & (stream >= 0)).all():
            raise ValueError("the counts of classes are damaged")
        whole = (stream + 0.5) / (stream + 0.5).sum()
        recent = (self.rows + whole) / (self.rows.sum() + 1)
        parts = _RECENT_PARTS[:, None]
        self._mixtures = np.log(1 - parts + parts * recent / whole).astype(np.float32)
        offsets = weights_of(self.losses + _PRIOR) @ self._mixtures
        self.offsets: Floats = offsets.astype(np.float32)[:, None]
