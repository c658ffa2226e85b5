"""TabTransformer (Huang et al. 2020), with the blocks that TabZilla gives it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from labconsole.learners.base import Context
from labconsole.learners.deep.chunked import ChunkedLearner, SizedNetwork
from labconsole.learners.deep.columns import ColumnSplitter, level_embeddings
from labconsole.learners.deep.transformer import HEAD_WIDTH, Attention, FeedForward, sized_for
from labconsole.learners.info import Setting

# The MLP's layers are 4 and 2 times as wide as its input, counted within these bounds.
# TabZilla's are an eighth of that, which leaves no unit for fewer than 8 inputs.
_FEWEST_INPUTS, _MOST_INPUTS = 16, 512
# Layer norm leaves nothing of one number, and of two only which is larger.
_FEWEST_TO_NORMALISE = 3


class TransformerBlock(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.Sequential(
            nn.LayerNorm(width), Attention(width, heads, HEAD_WIDTH, dropout)
        )
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), FeedForward(width, 4 * width, width, dropout)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(x)
        return x + self.feed_forward(x)


class ContextualNetwork(SizedNetwork):
    """Only categories pass through the transformer. Without any, it is layer norm and an MLP."""

    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.columns = ColumnSplitter(context)
        numbers, levels = self.columns.numbers, self.columns.levels
        width, heads, tokens = settings["width"], settings["heads"], len(levels)
        self.transformer = None
        if levels:
            blocks = (
                TransformerBlock(width, heads, settings["dropout"])
                for _ in range(settings["blocks"])
            )
            self.transformer = nn.Sequential(level_embeddings(levels, width), *blocks)
        self.norm = nn.LayerNorm(numbers) if numbers >= _FEWEST_TO_NORMALISE else nn.Identity()
        inputs = tokens * width + numbers
        unit = min(max(inputs, _FEWEST_INPUTS), _MOST_INPUTS)
        self.mlp = nn.Sequential(
            nn.Linear(inputs, 4 * unit),
            nn.ReLU(inplace=True),
            nn.Linear(4 * unit, 2 * unit),
            nn.ReLU(inplace=True),
            nn.Linear(2 * unit, context.task.outputs),
        )
        per_token = max(heads * tokens, 3 * heads * HEAD_WIDTH, 8 * width)
        self.numbers_per_row = max(tokens * per_token, 4 * unit)

    def forward(self, x: Tensor) -> Tensor:
        numbers, codes = self.columns(x)
        inputs = self.norm(numbers)
        if self.transformer is not None:
            inputs = torch.cat([self.transformer(codes).flatten(1), inputs], dim=1)
        return self.mlp(inputs)


class TabTransformer(ChunkedLearner):
    module: ContextualNetwork

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, sized_for(ColumnSplitter(context).count, settings))

    def build(self) -> ContextualNetwork:
        return ContextualNetwork(self.context, self.settings)
