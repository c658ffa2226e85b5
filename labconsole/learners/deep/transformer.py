"""What SAINT and TabTransformer share: their layers, and TabZilla's sizes for wide tables."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from labconsole.learners.deep.layers import Dropout

HEAD_WIDTH = 16
_WIDE_TABLE = {"width": 8, "batch_size": 64}


def sized_for(columns: int, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings, with narrower tokens and smaller batches if the table is wide."""
    most = _WIDE_TABLE if columns >= settings["wide_from"] else {}
    return {**settings, **{name: min(settings[name], value) for name, value in most.items()}}


class Attention(nn.Module):
    """Multi-head self-attention among the tokens of ... x tokens x width."""

    def __init__(self, width: int, heads: int, head_width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = 3, heads, head_width
        self.project = nn.Linear(width, 3 * heads * head_width, bias=False)
        self.dropout = Dropout(dropout)
        self.join = nn.Linear(heads * head_width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.joined(self.attend(*self.by_head(x)))

    def by_head(self, x: Tensor) -> tuple[Tensor, ...]:
        """Return the queries, keys and values."""
        return self.project(x).unflatten(-1, self.shape).transpose(-4, -2).unbind(-3)

    def joined(self, heads: Tensor) -> Tensor:
        return self.join(heads.transpose(-3, -2).flatten(-2))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Attend over tensors of shape ... x heads x tokens x head width."""
        if not (self.training and self.dropout.rate):
            return nn.functional.scaled_dot_product_attention(query, key, value)
        # The CPU's fused kernel has no dropout, and what stands in for it is slower than this.
        scores = query * query.shape[-1] ** -0.5 @ key.mT
        return self.dropout(scores.softmax(-1)) @ value


class FeedForward(nn.Module):
    """Two linear layers around a GELU gate."""

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.widen = nn.Linear(inputs, 2 * hidden)
        self.dropout = Dropout(dropout)
        self.narrow = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        values, gates = self.widen(x).chunk(2, dim=-1)
        return self.narrow(self.dropout(values * nn.functional.gelu(gates)))
