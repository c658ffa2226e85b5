"""SAINT (Somepalli et al. 2021): attention among a row's columns, and then among rows.

In training a row attends to its batch. In prediction it attends to itself and to a batch of
training rows that the model keeps, so that no test row's answer depends on another.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from labconsole.learners.base import Context, Monitor
from labconsole.learners.deep.columns import ColumnSplitter, level_embeddings, sample_of
from labconsole.learners.deep.layers import ColumnwiseLinear
from labconsole.learners.deep.optimisers import adamw
from labconsole.learners.deep.transformer import HEAD_WIDTH, Attention, FeedForward, sized_for
from labconsole.learners.info import BOTH_TASKS, Setting
from labconsole.learners.nets.caching import CachingModule
from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.tensors import TensorRows

_ROW_HEAD_WIDTH = 64
_NUMBER_HIDDEN, _HEAD_HIDDEN = 100, 1000
_MOST_KEPT_ROWS = 256
_PREDICTED_AT_ONCE = 256
# The feed-forward layer over a whole row grows with the square of the columns, up to this.
_MOST_WEIGHTS = 2**26

# This holds the keys and values of the kept rows, for each layer of attention among rows.
Kept = dict[nn.Module, tuple[Tensor, Tensor]]


class RowAttention(Attention):
    """This is attention among rows x width."""

    def forward(self, x: Tensor, kept: Kept) -> Tensor:  # type: ignore[override]
        """The first rows to come with `kept` attend to each other, and are added to it.

        A later row attends to those and to itself.
        """
        query, key, value = self.by_head(x)
        if self not in kept:
            kept[self] = key, value
            return self.joined(self.attend(query, key, value))
        # A mask would not do: a row that overflows would reach the others as 0 times infinity.
        (kept_keys, kept_values), query = kept[self], query * _ROW_HEAD_WIDTH**-0.5
        self_score = (query * key).sum(-1, keepdim=True)
        shares = torch.cat([query @ kept_keys.mT, self_score], dim=-1).softmax(-1)
        return self.joined(shares[..., :-1] @ kept_values + shares[..., -1:] * value)


class Residual(nn.Module):
    """As in the authors' code, the branch is added to the normalised input, not to the input."""

    def __init__(self, width: int, branch: nn.Module) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.branch = branch

    def forward(self, x: Tensor, *others: Kept) -> Tensor:
        x = self.norm(x)
        change = self.branch(x, *others)
        return x[..., : change.shape[-1]] + change


class Stage(nn.Module):
    """The last stage works out only the [CLS] token, which is all that the head reads."""

    def __init__(self, tokens: int, settings: Mapping[str, Any], *, last: bool) -> None:
        super().__init__()
        width, heads, dropout = settings["width"], settings["heads"], settings["dropout"]
        row = tokens * width
        hidden = min(4 * row, _MOST_WEIGHTS // (3 * row))
        self.among_columns = nn.Sequential(
            Residual(width, Attention(width, heads, HEAD_WIDTH)),
            Residual(width, FeedForward(width, 4 * width, width, dropout)),
        )
        self.among_rows = nn.Sequential(
            Residual(row, RowAttention(row, heads, _ROW_HEAD_WIDTH)),
            Residual(row, FeedForward(row, hidden, width if last else row, dropout)),
        )

    def forward(self, x: Tensor, kept: Kept) -> Tensor:
        attention, feed_forward = self.among_rows
        rows = attention(self.among_columns(x).flatten(1), kept)
        return feed_forward(rows).unflatten(1, (-1, x.shape[2]))


class IntersampleNetwork(CachingModule):
    kept_rows: Tensor

    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.columns = ColumnSplitter(context)
        width, stages, numbers = settings["width"], settings["stages"], self.columns.numbers
        kept = min(settings["batch_size"] - 1, _MOST_KEPT_ROWS)
        self.register_buffer("kept_rows", torch.zeros(kept, context.features))
        self.cls = nn.Parameter(torch.randn(width))
        self.embed_levels = level_embeddings(self.columns.levels, width)
        self.embed_numbers = nn.Sequential(
            ColumnwiseLinear(numbers, 1, _NUMBER_HIDDEN),
            nn.ReLU(inplace=True),
            ColumnwiseLinear(numbers, _NUMBER_HIDDEN, width),
        )
        self.stages = nn.Sequential(
            *(
                Stage(1 + self.columns.count, settings, last=index == stages - 1)
                for index in range(stages)
            )
        )
        self.head = nn.Sequential(
            nn.Linear(width, _HEAD_HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(_HEAD_HIDDEN, context.task.outputs),
        )

    def keep(self, rows: Tensor) -> None:
        """Draws the rows that predictions attend to. Too few are repeated."""
        wanted = len(self.kept_rows)
        self.kept_rows.copy_(sample_of(rows, wanted).repeat(wanted // len(rows) + 1, 1)[:wanted])

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return self._outputs(x, {})
        kept = self.cached(self._attend_among_kept_rows)
        return torch.cat([self._outputs(piece, kept) for piece in x.split(_PREDICTED_AT_ONCE)])

    def _attend_among_kept_rows(self) -> Kept:
        kept: Kept = {}
        self._outputs(self.kept_rows, kept)
        return kept

    def _outputs(self, x: Tensor, kept: Kept) -> Tensor:
        numbers, codes = self.columns(x)
        tokens = [
            self.cls.expand(len(x), 1, -1),
            self.embed_levels(codes),
            self.embed_numbers(numbers.T[..., None]).transpose(0, 1),
        ]
        x = torch.cat(tokens, dim=1)
        for stage in self.stages:
            x = stage(x, kept)
        return self.head(x[:, 0])


class SAINT(NetworkLearner):
    tasks = BOTH_TASKS
    module: IntersampleNetwork

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, sized_for(ColumnSplitter(context).count, settings))

    def build(self) -> IntersampleNetwork:
        return IntersampleNetwork(self.context, self.settings)

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self.module.keep(train.x)

    def make_optimiser(self) -> torch.optim.Optimizer:
        return adamw(self.module.parameters(), self.settings)
