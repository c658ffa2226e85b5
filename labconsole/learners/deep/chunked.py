"""The base of the networks whose activations are too large to hold for many rows at once."""

import torch
from torch import Tensor, nn

from labconsole.learners.base import Monitor
from labconsole.learners.deep.optimisers import adamw
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.tensors import TensorRows

# The most numbers in one activation. A CPU is fastest while they fit its cache.
_MOST_NUMBERS = {"cpu": 2**21, "cuda": 2**26}


class SizedNetwork(nn.Module):
    numbers_per_row: int  # in its largest activation


class ChunkedLearner(NetworkLearner):
    """Passes a batch through the module in chunks, and adds up their gradients.

    The step is that of the whole batch, since no row's loss may depend on the other rows.
    """

    tasks = BOTH_TASKS
    module: SizedNetwork

    def make_optimiser(self) -> torch.optim.Optimizer:
        return adamw(self.module.parameters(), self.settings)

    def outputs(self, x: Tensor) -> Tensor:
        """Return `logits` of one chunk."""
        return self.module(x)

    def logits(self, x: Tensor) -> Tensor:
        return torch.cat([self.outputs(chunk) for chunk in self._chunks(x)])

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self._monitor = monitor

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimiser.zero_grad()
        losses: list[Tensor] = []
        for rows, targets in zip(self._chunks(x), self._chunks(y), strict=True):
            if losses:  # on a wide table, one batch can take many seconds
                self._monitor.check()
            loss = self.loss(rows, targets) * (len(rows) / len(x))
            loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def release(self) -> None:
        super().release()
        del self._monitor

    def _chunks(self, rows: Tensor) -> tuple[Tensor, ...]:
        return rows.split(max(1, _MOST_NUMBERS[self.device.type] // self.module.numbers_per_row))
