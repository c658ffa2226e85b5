"""The same network on torch, for CUDA: ramps instead of lookups, and autograd."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labconsole.learners.lean.compiled import Floats, Indices
from labconsole.learners.lean.grid import KNOTS, BinGrid
from labconsole.learners.lean.network import Batches, Network
from labconsole.learners.lean.output import Output
from labconsole.learners.nets.tensors import to_array


class TorchNetwork(Network):
    def __init__(
        self,
        features: int,
        output: Output,
        settings: Mapping[str, Any],
        random: np.random.Generator,
        device: str,
    ) -> None:
        self._device = torch.device(device)
        super().__init__(features, output, settings, random)

    def use(self, grid: BinGrid) -> None:
        pieces = np.arange(KNOTS - 1, dtype=np.float32)
        exists = (pieces < grid.pieces[:, None]).astype(np.float32)
        self._pieces, self._exists = self._put(pieces[:, None]), self._put(exists[:, :, None])
        self._starts = self._put(grid.knots[:, :1, None])
        self._lengths = self._put((np.diff(grid.knots) * exists)[:, :, None])

    def _put(self, array: Floats) -> Tensor:
        return torch.from_numpy(super()._put(array)).to(self._device)

    def _get(self, array: Tensor) -> Floats:
        return to_array(array)

    def _widened(self, weights: list[Tensor]) -> list[Tensor]:
        return weights

    def _joined(self, parts: list[Tensor], axis: int) -> Tensor:
        return torch.cat(parts, axis)

    def _tabulate(self, weights: list[Tensor]) -> None:
        """There are no tables here."""

    def _forward(
        self, weights: list[Tensor], positions: Floats, rows: Indices
    ) -> tuple[Floats, list[Tensor]]:
        inputs, outputs = self._layers(weights, positions, rows)
        return to_array(outputs[-1]), inputs

    @torch.enable_grad()
    def _backward(
        self, batches: Batches, rows: Indices
    ) -> tuple[list[Tensor], list[Tensor], Tensor]:
        embeddings = self._weights[0].detach().requires_grad_()
        inputs, outputs = self._layers([embeddings, *self._weights[1:]], batches.positions, rows)
        logits = outputs[-1] + self._put(batches.offsets)
        loss = self.output.tensor_loss(logits, self._put(batches.targets[:, rows]))
        gradient, *errors = (
            tensor.to(self._device) for tensor in torch.autograd.grad(loss, [embeddings, *outputs])
        )
        return [tensor.detach() for tensor in inputs], errors, gradient

    def _layers(
        self, weights: list[Tensor], positions: Floats, rows: Indices
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Return each layer's inputs, and its outputs before the ReLU."""
        crossed = (self._put(positions[:, rows])[:, None] - self._pieces).clamp(0, 1)
        values = self._starts + (crossed * self._lengths).sum(dim=1, keepdim=True)
        ramps = torch.cat([values, (2 * crossed - 1) * self._exists], dim=1)
        units, constant = torch.bmm(weights[0], ramps).flatten(0, 1), ramps.new_ones(1, len(rows))
        inputs, outputs = [], []
        for layer in weights[1:]:
            inputs.append(torch.cat([constant, units]))
            outputs.append(layer @ inputs[-1])
            units = outputs[-1][1:].relu()
        return inputs, outputs
