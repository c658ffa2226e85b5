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
    """Passes a batch through the module in pieces, and adds up their gradients.

    The step is that of the whole batch, since no row's loss may depend on the other rows.
    """

    tasks = BOTH_TASKS
    module: SizedNetwork

    def make_optimiser(self) -> torch.optim.Optimizer:
        return adamw(self.module.parameters(), self.settings)

    def outputs(self, x: Tensor) -> Tensor:
        """`logits` of one piece."""
        return self.module(x)

    def logits(self, x: Tensor) -> Tensor:
        return torch.cat([self.outputs(piece) for piece in self._pieces(x)])

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self._monitor = monitor

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimiser.zero_grad()
        losses: list[Tensor] = []
        for rows, targets in zip(self._pieces(x), self._pieces(y), strict=True):
            if losses:  # on a wide table, one batch can take many seconds
                self._monitor.check()
            loss = self.loss(rows, targets) * (len(rows) / len(x))
            loss.backward()
            losses.append(loss.detach())
        if self.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(self.module.parameters(), self.max_grad_norm, foreach=True)
        self.optimiser.step()
        return torch.stack(losses).sum()

    def release(self) -> None:
        super().release()
        del self._monitor

    def _pieces(self, rows: Tensor) -> tuple[Tensor, ...]:
        return rows.split(max(1, _MOST_NUMBERS[self.device.type] // self.module.numbers_per_row))
