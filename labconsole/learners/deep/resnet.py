"""The tabular ResNet of Gorishniy et al. 2021."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from labconsole.learners.deep.layers import BatchNorm, Dropout
from labconsole.learners.deep.optimisers import adamw
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.nets.learner import NetworkLearner


class ResidualBlock(nn.Module):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        width, hidden = settings["width"], settings["hidden"]
        self.branch = nn.Sequential(
            BatchNorm(width),
            nn.Linear(width, hidden),
            nn.ReLU(inplace=True),
            Dropout(settings["hidden_dropout"]),
            nn.Linear(hidden, width),
            Dropout(settings["residual_dropout"]),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class ResNet(NetworkLearner):
    tasks = BOTH_TASKS

    def build(self) -> nn.Module:
        width = self.settings["width"]
        return nn.Sequential(
            nn.Linear(self.context.features, width),
            *(ResidualBlock(self.settings) for _ in range(self.settings["blocks"])),
            BatchNorm(width),
            nn.ReLU(inplace=True),
            nn.Linear(width, self.context.task.outputs),
        )

    def make_optimiser(self) -> torch.optim.Optimizer:
        return adamw(self.module.parameters(), self.settings)
