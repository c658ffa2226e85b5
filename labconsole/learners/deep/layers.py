"""Layers that the deep baselines share."""

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """`nn.Dropout`, from uniform numbers: on a CPU they are drawn faster than Bernoulli ones."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        return x * torch.rand(x.shape, device=x.device).ge_(self.rate).div_(1 - self.rate)


class BatchNorm(nn.Module):
    """Batch norm that trains on ghost batches of about `ghost_rows` rows, if that is given."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int, momentum: float = 0.1, ghost_rows: int | None = None) -> None:
        super().__init__()
        self.momentum = momentum
        self.ghost_rows = ghost_rows
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        ghosts = len(x) // self.ghost_rows if self.training and self.ghost_rows else 1
        if ghosts <= 1:
            return self._normalise(x)
        return torch.cat([self._normalise(part) for part in x.tensor_split(ghosts)])

    def _normalise(self, x: Tensor) -> Tensor:
        return nn.functional.batch_norm(
            x, self.mean, self.variance, self.weight, self.bias, self.training, self.momentum
        )


def use_fast_dropout(module: nn.Module) -> None:
    """Puts `Dropout` in the place of each `nn.Dropout` of another package's module."""
    for parent in list(module.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Dropout):
                setattr(parent, name, Dropout(child.p))


class ColumnwiseLinear(nn.Module):
    """A linear layer of its own for each column, on columns x rows x inputs."""

    def __init__(self, columns: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(columns, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(columns, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)
