"""DANet, the deep abstract network (Chen et al. 2022)."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from labconsole.learners.deep.joined import JoinedLearner
from labconsole.learners.deep.layers import BatchNorm, Dropout
from labconsole.learners.deep.qhadam import QHAdam
from labconsole.learners.deep.sparse import entmax15
from labconsole.learners.nets.caching import CachingModule
from labconsole.learners.nets.objectives import ValidationScore

_DECAY, _DECAY_EPOCHS = 0.95, 20


class AbstractLayer(nn.Module):
    """Each group reads the inputs through its sparse mask; the groups' gated outputs are summed.

    A mask is the same for every row, so it is folded into the weights and all the groups take one
    matrix product. There is no bias, which batch norm would cancel.
    """

    def __init__(self, inputs: int, outputs: int, groups: int) -> None:
        super().__init__()
        self.outputs = outputs
        self.mask_scores = nn.Parameter(torch.rand(groups, inputs))
        fan_in, fan_out = inputs * groups, 2 * outputs * groups
        gain = math.sqrt((fan_in + fan_out) / math.sqrt(fan_in))
        weight = nn.init.xavier_normal_(torch.empty(fan_out, inputs), gain)
        self.weight = nn.Parameter(weight.view(2, groups, outputs, inputs))  # values, then gates
        self.norm = BatchNorm(fan_out)

    def forward(self, x: Tensor, masks: Tensor) -> Tensor:
        weight = (self.weight * masks[:, None]).flatten(0, 2)
        halves = self.norm(nn.functional.linear(x, weight)).view(len(x), -1, self.outputs)
        return nn.functional.glu(halves, 1).relu_().sum(1)


class AbstractBlock(nn.Module):
    def __init__(self, inputs: int, features: int, settings: Mapping[str, Any]) -> None:
        super().__init__()
        width, groups = settings["width"], settings["groups"]
        self.first = AbstractLayer(inputs, width // 2, groups)
        self.second = AbstractLayer(width // 2, width, groups)
        self.dropout = Dropout(settings["dropout"])
        self.shortcut = AbstractLayer(features, width, groups)

    def forward(self, previous: Tensor, row: Tensor, masks: Mapping[nn.Module, Tensor]) -> Tensor:
        main = self.second(self.first(previous, masks[self.first]), masks[self.second])
        # The paper's leaky ReLU on this sum would change nothing: neither part is ever negative.
        return main + self.shortcut(self.dropout(row), masks[self.shortcut])


class AbstractNetwork(CachingModule):
    def __init__(self, features: int, classes: int, settings: Mapping[str, Any]) -> None:
        super().__init__()
        width = settings["width"]
        self.blocks = nn.ModuleList(
            AbstractBlock(width if index else features, features, settings)
            for index in range(settings["blocks"])
        )
        self.head = nn.Sequential(
            Dropout(0.1),
            nn.Linear(width, 256),
            nn.ReLU(inplace=True),
            nn.Linear(256, 512),
            nn.ReLU(inplace=True),
            nn.Linear(512, classes),
        )
        self._alike: dict[int, list[AbstractLayer]] = {}
        for layer in self.modules():
            if isinstance(layer, AbstractLayer):
                self._alike.setdefault(layer.mask_scores.shape[1], []).append(layer)

    def masks(self) -> dict[nn.Module, Tensor]:
        """Every layer's masks, with one entmax for all the layers that have as many inputs."""
        masks: dict[nn.Module, Tensor] = {}
        for layers in self._alike.values():
            scores = torch.stack([layer.mask_scores for layer in layers])
            masks.update(zip(layers, entmax15(scores).unbind(), strict=True))
        return masks

    def forward(self, row: Tensor) -> Tensor:
        masks, x = self.cached(self.masks), row
        for block in self.blocks:
            x = block(x, row, masks)
        return self.head(x)


class DANet(JoinedLearner):
    max_grad_norm = 2.0
    module: AbstractNetwork

    def build(self) -> AbstractNetwork:
        return AbstractNetwork(self.context.features, self.context.classes, self.settings)

    def optimiser_of(self, weights: list[Tensor]) -> torch.optim.Optimizer:
        rate, decay = self.settings["learning_rate"], self.settings["weight_decay"]
        return QHAdam(weights, rate, decay, nu=0.8)

    def after_epoch(self, epoch: int, score: ValidationScore | None) -> None:
        if (epoch + 1) % _DECAY_EPOCHS == 0:
            for group in self.optimiser.param_groups:
                group["lr"] *= _DECAY
