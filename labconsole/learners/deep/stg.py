"""Feature selection by stochastic gates (Yamada et al. 2020)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from labconsole.learners.nets.learner import NetworkLearner


class GatedNetwork(nn.Module):
    def __init__(self, widths: list[int], sigma: float) -> None:
        super().__init__()
        self.sigma = sigma
        self.mu = nn.Parameter(0.01 * torch.randn(widths[0]))
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(widths):
            linear = nn.Linear(inputs, outputs)
            nn.init.trunc_normal_(linear.weight, a=-0.2, b=0.2)
            nn.init.zeros_(linear.bias)
            layers += [linear, nn.Tanh()]
        self.layers = nn.Sequential(*layers[:-1])

    def gates(self) -> Tensor:
        """Return a gate for each column. In training, a whole batch shares their noise."""
        centre = self.mu + 0.5
        if self.training:
            centre = centre.add(torch.randn_like(centre), alpha=self.sigma)
        return centre.clamp(0, 1)

    def open_share(self) -> Tensor:
        """Return the mean chance that a gate is open."""
        return torch.special.ndtr((self.mu + 0.5) / self.sigma).mean()

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x * self.gates())


class STG(NetworkLearner):
    module: GatedNetwork

    def build(self) -> GatedNetwork:
        hidden = self.settings["hidden_1"], self.settings["hidden_2"]
        widths = [self.context.features, *hidden, self.context.classes]
        return GatedNetwork(widths, self.settings["sigma"])

    def make_optimiser(self) -> torch.optim.Optimizer:
        rate, decay = self.settings["learning_rate"], self.settings["weight_decay"]
        return torch.optim.SGD(self.module.parameters(), rate, weight_decay=decay, fused=True)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return super().loss(x, y) + self.settings["lam"] * self.module.open_share()
