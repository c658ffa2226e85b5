"""NODE, neural oblivious decision ensembles (Popov et al. 2020).

Rows run along the last dimension throughout, so that each tree's work is contiguous.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from labconsole.learners.base import Context, Monitor
from labconsole.learners.deep.columns import ColumnSplitter, Levels, NormalScores, sample_of
from labconsole.learners.deep.qhadam import QHAdam
from labconsole.learners.deep.sparse import entmoid15, long_entmax15
from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.nets.caching import CachingModule
from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.tensors import TensorRows

_STARTING_ROWS = 1000
_GROUP_TREES = 32  # worked on together: few enough for their tensors to stay in the cache
# Later layers choose among all that is passed on, which with many classes would fill the memory.
_MOST_PASSED_CHANNELS = 16


class ObliviousTrees(CachingModule):
    """Soft trees, in which all the nodes of one level share a feature and a threshold."""

    def __init__(self, inputs: int, trees: int, depth: int, channels: int) -> None:
        super().__init__()
        self.choices = nn.Parameter(torch.rand(trees, depth, inputs))
        self.thresholds = nn.Parameter(torch.zeros(trees, depth, 1))
        self.log_scales = nn.Parameter(torch.zeros(trees, depth, 1))
        self.responses = nn.Parameter(torch.randn(trees, channels, 2**depth))
        # This split of the levels makes the two largest tensors of `forward` smallest.
        self.upper_levels = min(range(depth), key=lambda n: 2 ** (depth - n) + channels * 2**n)

    def start_from(self, x: Tensor) -> None:
        """Puts each threshold at a random row, and scales so that no row saturates a split."""
        values = self.chosen(x)
        rows = torch.randint(x.shape[1], self.thresholds.shape).to(x.device)
        self.thresholds.copy_(values.gather(2, rows))
        reach = (values - self.thresholds).abs().amax(2, keepdim=True)
        self.log_scales.copy_(torch.where(reach > 1e-6, reach, 1.0).log())

    def chosen(self, x: Tensor) -> Tensor:
        """Return the value that each split tests: trees x depth x rows."""
        # The cache nearly doubles the memory of the weights. It is not saved.
        shares = self.cached(lambda: long_entmax15(self.choices))
        return (shares.flatten(0, 1) @ x).unflatten(0, shares.shape[:2])

    def forward(self, x: Tensor) -> Tensor:
        """Weigh the leaves' responses by each row's shares in them: trees x channels x rows.

        The lower levels are summed first, so that no tensor holds every row's share in every leaf.
        """
        right = entmoid15((self.chosen(x) - self.thresholds) * (-self.log_scales).exp())
        levels = torch.stack([1 - right, right], dim=2).unbind(1)
        upper, lower = levels[: self.upper_levels], levels[self.upper_levels :]
        trees, channels, _ = self.responses.shape
        subtrees = self.responses.view(trees, -1, 2 ** len(lower)) @ _outer_product(lower)
        if not upper:
            return subtrees
        return (subtrees.unflatten(1, (channels, -1)) * _outer_product(upper)[:, None]).sum(2)


class DenseForest(nn.Module):
    """Each layer of trees reads the row and all the layers before it. All trees are averaged."""

    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.columns = ColumnSplitter(context)
        self.scores = NormalScores(self.columns.numbers)
        self.levels = Levels(self.columns.levels)
        self.outputs = context.task.outputs
        channels = self.outputs + 1  # the last is only for later layers to read
        trees = max(1, settings["trees"] // settings["layers"])
        inputs = self.columns.numbers + self.levels.total
        passed = trees * min(channels, _MOST_PASSED_CHANNELS)
        sizes = [min(_GROUP_TREES, trees - first) for first in range(0, trees, _GROUP_TREES)]
        self.layers = [
            [
                ObliviousTrees(inputs + layer * passed, size, settings["depth"], channels)
                for size in sizes
            ]
            for layer in range(settings["layers"])
        ]
        self.groups = nn.ModuleList(group for layer in self.layers for group in layer)

    @torch.no_grad()
    def start_from(self, rows: Tensor, monitor: Monitor) -> None:
        self.scores.fit(self.columns(rows)[0])
        x = self._inputs(sample_of(rows, _STARTING_ROWS))
        for layer in self.layers:
            for group in layer:
                monitor.check()
                group.start_from(x)
            if layer is not self.layers[-1]:
                x = _extended(x, [group(x) for group in layer])

    def forward(self, rows: Tensor) -> Tensor:
        x = self._inputs(rows)
        answers: list[Tensor] = []
        for layer in self.layers:
            responses = [group(x) for group in layer]
            answers += (response[:, : self.outputs] for response in responses)
            if layer is not self.layers[-1]:
                x = _extended(x, responses)
        return torch.cat(answers).mean(0).T

    def _inputs(self, rows: Tensor) -> Tensor:
        numbers, codes = self.columns(rows)
        return torch.cat([self.scores(numbers).T, self.levels.one_hot(codes).T])


class NODE(NetworkLearner):
    tasks = BOTH_TASKS
    module: DenseForest

    def build(self) -> DenseForest:
        return DenseForest(self.context, self.settings)

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self.module.start_from(train.x, monitor)

    def make_optimiser(self) -> torch.optim.Optimizer:
        rate, decay = self.settings["learning_rate"], self.settings["weight_decay"]
        return QHAdam(self.module.parameters(), rate, decay, nu=0.7, betas=(0.95, 0.998))


def _extended(x: Tensor, responses: list[Tensor]) -> Tensor:
    return torch.cat(
        [x, *(response[:, -_MOST_PASSED_CHANNELS:].flatten(0, 1) for response in responses)]
    )


def _outer_product(levels: tuple[Tensor, ...]) -> Tensor:
    """Multiply by halves, so that only the last product is as large as the result."""
    if len(levels) == 1:
        return levels[0]
    half = len(levels) // 2
    upper, lower = _outer_product(levels[:half]), _outer_product(levels[half:])
    return (upper[:, :, None] * lower[:, None]).flatten(1, 2)
