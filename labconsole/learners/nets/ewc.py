"""Elastic weight consolidation (Kirkpatrick et al. 2017), in its online form."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from labconsole.learners.base import Monitor, State
from labconsole.learners.nets.finetune import Finetune
from labconsole.learners.nets.loop import CHUNK_ROWS
from labconsole.learners.nets.network import MLPNetwork
from labconsole.learners.nets.objectives import TrainingObjective
from labconsole.learners.nets.row_gradients import row_gradients
from labconsole.learners.nets.tensors import TensorRows, to_array
from labconsole.learners.targets import Rescaling


class EWC(Finetune):
    """Adds strength / 2 x sum(importance x (weight - weight after the last segment)^2)."""

    importance: Sequence[Tensor] = ()  # one for each parameter, after the first segment
    _anchors: Sequence[Tensor] = ()

    def rescale(self, change: Rescaling) -> None:
        super().rescale(change)
        # A gradient has the error as a factor, and below the output layer its weights too.
        for (name, _), importance in zip(
            self.module.named_parameters(), self.importance, strict=False
        ):
            importance.mul_(change.gain ** (2 if name.startswith("head.") else 4))

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self._anchors = [weight.detach().clone() for weight in self.module.parameters()]

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        loss = super().find_gradient(x, y)
        for weight, anchor, importance in zip(
            self.module.parameters(), self._anchors, self.importance, strict=False
        ):
            assert weight.grad is not None
            drift = weight.detach() - anchor
            weight.grad.addcmul_(importance, drift, value=self.settings["strength"])
        return loss

    def release(self) -> None:
        self._anchors = ()
        super().release()

    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        latest = fisher_diagonal(self.module, self.objective, train, monitor)
        for total, earlier in zip(latest, self.importance, strict=False):
            total.add_(earlier, alpha=self.settings["decay"])
        self.importance = latest

    def state(self) -> State:
        state = super().state()
        if self.importance:
            padded = [pad(part.flatten(), (0, _padding(part))) for part in self.importance]
            state["importance"] = to_array(torch.cat(padded))
        return state

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.importance = []
        if "importance" in state:
            weights = list(self.module.parameters())
            sizes = [weight.numel() + _padding(weight) for weight in weights]
            parts = torch.tensor(state["importance"], device=self.device).split(sizes)
            for part, weight in zip(parts, weights, strict=True):
                self.importance.append(part[: weight.numel()].view(weight.shape))


def _padding(tensor: Tensor) -> int:
    """The stored importance is one vector, with each parameter's part padded to 16 numbers."""
    return -tensor.numel() % 16


@torch.no_grad()
def fisher_diagonal(
    network: MLPNetwork, objective: TrainingObjective, rows: TensorRows, monitor: Monitor
) -> list[Tensor]:
    """Return the empirical Fisher: each parameter's mean square of the rows' gradients.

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
