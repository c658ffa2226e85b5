"""RealMLP-TD (Holzmüller et al. 2024): an MLP whose details were tuned across many datasets."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from labconsole.learners.base import Context, Monitor
from labconsole.learners.deep.columns import sample_of
from labconsole.learners.deep.layers import Dropout
from labconsole.learners.deep.realmlp_inputs import Inputs
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.tensors import TensorRows

_STARTING_ROWS = 10_000
_BIAS_ROWS = 5
_SLOW, _FAST = 0.1, 6.0  # factors on the learning rate


def four_cycles(progress: float) -> float:
    """Schedule the learning rate: up from 0 and back four times, each twice as long."""
    return (1 - math.cos(2 * math.pi * math.log2(1 + 15 * progress))) / 2


def flat_then_falling(progress: float) -> float:
    """Schedule dropout and weight decay: 1 for half the fit, then a cosine to 0."""
    return (1 + math.cos(math.pi * max(0.0, 2 * progress - 1))) / 2


class TangentLinear(nn.Module):
    """A linear layer in the neural tangent parametrisation, where the weights are of size 1."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.gain = inputs**-0.5
        self.weight = nn.Parameter(torch.randn(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def start_from(self, x: Tensor) -> None:
        """Gives each unit a variance of 1, and puts its zero at a random mix of a few rows."""
        sums = x @ self.weight * self.gain
        spread = sums.std(0, correction=0)
        spread = torch.where(spread > 1e-5, spread, 1.0)
        self.weight.div_(spread)
        rows = torch.randint(len(x), (_BIAS_ROWS, len(self.bias))).to(x.device)
        mix = torch.empty(rows.shape).exponential_().to(x.device)
        self.bias.copy_(-(sums.gather(0, rows) * mix).sum(0) / mix.sum(0) / spread)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight, alpha=self.gain)


class LearntActivation(nn.Module):
    """Each unit learns how far to go from the identity towards `function`."""

    def __init__(self, width: int, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function
        self.share = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return torch.lerp(x, self.function(x), self.share)


class RealNetwork(nn.Module):
    def __init__(
        self, context: Context, settings: Mapping[str, Any], function: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.inputs = Inputs(context)
        self.scale = nn.Parameter(torch.ones(self.inputs.width))
        self.dropout = Dropout(settings["dropout"])
        widths = [self.inputs.width, *[settings["width"]] * settings["depth"]]
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.layers.append(TangentLinear(inputs, outputs))
            self.layers.append(LearntActivation(outputs, function))
            self.layers.append(self.dropout)
        self.layers.append(TangentLinear(widths[-1], context.task.outputs))

    @torch.no_grad()
    def start_from(self, rows: Tensor) -> None:
        sample = sample_of(rows, _STARTING_ROWS)
        self.inputs.fit(sample)
        x = self.inputs(sample) * self.scale
        for layer in self.layers:
            if isinstance(layer, TangentLinear):
                layer.start_from(x)
            x = layer(x)

    def groups(self) -> list[dict[str, Any]]:
        """Return the parameters, with their factors on the learning rate and on the weight decay.

        The defaults were tuned in pytabkit, which applies the first factor to the decay again.
        """
        linear = [layer for layer in self.layers if isinstance(layer, TangentLinear)]
        shares = [layer.share for layer in self.layers if isinstance(layer, LearntActivation)]
        weights = [*(layer.weight for layer in linear), *self.inputs.embed_levels.parameters()]
        slow = [*shares, *self.inputs.embed_numbers.parameters()]
        return [
            {"params": weights, "factors": (1.0, 1.0)},
            {"params": [self.scale], "factors": (_FAST, _FAST)},
            {"params": slow, "factors": (_SLOW, _SLOW)},
            {"params": [layer.bias for layer in linear], "factors": (_SLOW, 0.0)},
        ]

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(self.inputs(x) * self.scale)


class ClassForm(nn.Module):
    """For classes, the paper uses SELU and smoothed labels."""

    rate = 1.0
    activation = staticmethod(nn.functional.selu)

    def observe(self, y: Tensor) -> None:
        pass

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return nn.functional.cross_entropy(outputs, y, label_smoothing=0.1)

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs


class NumberForm(nn.Module):
    """For numbers, the paper uses Mish, a higher rate, and answers within the targets' range."""

    rate = 5.0
    activation = staticmethod(nn.functional.mish)
    limits: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("limits", torch.zeros(2))

    def observe(self, y: Tensor) -> None:
        self.limits.copy_(torch.stack([y.min(), y.max()]))

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return nn.functional.mse_loss(outputs[:, 0], y)

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs.clamp(self.limits[0], self.limits[1])


class FormedNetwork(nn.Sequential):
    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        super().__init__()
        form = NumberForm() if context.regression else ClassForm()
        self.network = RealNetwork(context, settings, form.activation)
        self.form = form


class RealMLP(NetworkLearner):
    tasks = BOTH_TASKS
    module: FormedNetwork

    def build(self) -> FormedNetwork:
        return FormedNetwork(self.context, self.settings)

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self.module.network.start_from(train.x)
        self.module.form.observe(train.y)
        self._rows_done, self._rows_in_all = 0, max(len(train.y), 2) * self.settings["epochs"]

    def make_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.module.network.groups(), betas=(0.9, 0.95), fused=True)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return self.module.form.loss(self.module.network(x), y)

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        # At the batch's middle, since the rate is 0 at both ends and a fit may be one batch.
        self.follow_schedules((self._rows_done + len(y) / 2) / self._rows_in_all)
        self._rows_done += len(y)
        return super().step(x, y)

    def follow_schedules(self, progress: float) -> None:
        rate = self.settings["learning_rate"] * self.module.form.rate * four_cycles(progress)
        strength = flat_then_falling(progress)
        self.module.network.dropout.rate = self.settings["dropout"] * strength
        for group in self.optimiser.param_groups:
            on_rate, on_decay = group["factors"]
            group["lr"] = rate * on_rate
            group["weight_decay"] = self.settings["weight_decay"] * strength * on_decay
