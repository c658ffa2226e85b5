"""Elastic weight consolidation (Kirkpatrick et al. 2017), in its online form."""

import torch
from torch import Tensor

from labconsole.learners.base import Monitor, State
from labconsole.learners.nets.finetune import Finetune
from labconsole.learners.nets.flat_adam import flatten
from labconsole.learners.nets.loop import CHUNK_ROWS
from labconsole.learners.nets.network import Network
from labconsole.learners.nets.objectives import Objective
from labconsole.learners.nets.row_gradients import row_gradients
from labconsole.learners.nets.tensors import TensorRows, to_array
from labconsole.learners.targets import Rescaling


class EWC(Finetune):
    """Adds strength / 2 x sum(importance x (weight - weight after the last segment)^2)."""

    importance: Tensor | None = None
    _anchor: Tensor | None = None

    def rescale(self, change: Rescaling) -> None:
        super().rescale(change)
        if self.importance is not None:
            # A gradient has the error as a factor, and below the output layer its weights too.
            head = flatten([weight.detach() for weight in self.module.head.parameters()])
            self.importance *= change.gain**2
            self.importance[: -len(head)] *= change.gain**2

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self._anchor = flatten([weight.detach() for weight in self.module.parameters()])

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        loss = super().find_gradient(x, y)
        if self.importance is not None and self._anchor is not None:
            drift = self.optimiser.weights - self._anchor
            self.optimiser.gradient.addcmul_(
                self.importance, drift, value=self.settings["strength"]
            )
        return loss

    def release(self) -> None:
        self._anchor = None
        super().release()

    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        importance = flatten(fisher_diagonal(self.module, self.objective, train, monitor))
        if self.importance is not None:
            importance.add_(self.importance, alpha=self.settings["decay"])
        self.importance = importance

    def state(self) -> State:
        own = {} if self.importance is None else {"importance": to_array(self.importance)}
        return super().state() | own

    def load_state(self, state: State) -> None:
        super().load_state(state)
        saved = state.get("importance")
        self.importance = None if saved is None else torch.tensor(saved, device=self.device)


@torch.no_grad()
def fisher_diagonal(
    network: Network, objective: Objective, rows: TensorRows, monitor: Monitor
) -> list[Tensor]:
    """For each parameter, the mean square of the rows' own gradients: the empirical Fisher.

    A row's gradient for a layer is an outer product, so the squares sum in one matrix product.
    """
    sums: dict[Tensor, Tensor] = {
        parameter: torch.zeros_like(parameter) for parameter in network.parameters()
    }
    for x, y in zip(rows.x.split(CHUNK_ROWS), rows.y.split(CHUNK_ROWS), strict=True):
        monitor.check()
        for layer, inputs, errors in row_gradients(network, objective, x, y):
            sums[layer.weight].addmm_(errors.square().T, inputs.square())
            sums[layer.bias].add_(errors.square().sum(dim=0))
    return [(total / len(rows.y)).nan_to_num_(posinf=0) for total in sums.values()]
