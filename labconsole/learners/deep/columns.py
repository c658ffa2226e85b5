"""The table's own columns, read back from the one-hot matrix, for networks that embed them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from labconsole.learners.base import Context
from labconsole.tasks import ColumnKind

_QUANTILES = 256
_QUANTILE_ROWS = 100_000


class ColumnSplitter(nn.Module):
    """Splits rows into numbers and level codes. Code 0 is a column's first level, or an unknown.

    Every feature that `column_types` does not call a category is a number.
    """

    numeric: Tensor
    hot: Tensor
    hot_column: Tensor
    hot_code: Tensor
    last_code: Tensor

    def __init__(self, context: Context) -> None:
        super().__init__()
        # The warm-up's matrix may be narrower than the table that the types describe.
        categories = [
            range(column_type.start, column_type.start + column_type.width)
            for column_type in context.column_types
            if column_type.kind == ColumnKind.CATEGORICAL
            and 0 < column_type.width <= context.features - column_type.start
        ]
        hot = [feature for features in categories for feature in features]
        self.levels = [len(features) + 1 for features in categories]
        self.numbers = context.features - len(hot)
        self.count = self.numbers + len(categories)
        _add_indices(
            self,
            numeric=sorted(set(range(context.features)) - set(hot)),
            hot=hot,
            hot_column=[column for column, features in enumerate(categories) for _ in features],
            hot_code=[code for levels in self.levels for code in range(1, levels)],
            last_code=[levels - 1 for levels in self.levels],
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        codes = self.hot.new_zeros(len(x), len(self.levels))
        if not self.levels:
            return x, codes
        codes.index_add_(1, self.hot_column, (x.index_select(1, self.hot) > 0.5) * self.hot_code)
        # A matrix from outside a run may have several ones for one column.
        return x.index_select(1, self.numeric), codes.minimum(self.last_code)


class Levels(nn.Module):
    """Numbers the levels of several columns through, so that one table can serve them all."""

    starts: Tensor

    def __init__(self, levels: Sequence[int]) -> None:
        super().__init__()
        self.total = sum(levels)
        _add_indices(self, starts=[sum(levels[:column]) for column in range(len(levels))])

    def forward(self, codes: Tensor) -> Tensor:
        return codes + self.starts

    def one_hot(self, codes: Tensor) -> Tensor:
        """Return an indicator for every level, the first of each column too."""
        return torch.zeros(len(codes), self.total, device=codes.device).scatter_(1, self(codes), 1)


def level_embeddings(levels: Sequence[int], width: int) -> nn.Module:
    """Make the table that maps each level of each column to a vector of `width` numbers."""
    return nn.Sequential(Levels(levels), nn.Embedding(sum(levels), width))


class NormalScores(nn.Module):
    """Maps each column through its training quantiles to a standard normal.

    Equal values share the middle of their ranks, and those out of range count as the nearest end.
    """

    quantiles: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("quantiles", torch.zeros(columns, _QUANTILES))

    def fit(self, numbers: Tensor) -> None:
        if numbers.shape[1]:
            sample = sample_of(numbers, _QUANTILE_ROWS)
            shares = torch.linspace(0, 1, _QUANTILES, device=sample.device)
            self.quantiles.copy_(sample.quantile(shares, dim=0, interpolation="nearest").T)

    def forward(self, numbers: Tensor) -> Tensor:
        known = self.quantiles
        values = numbers.T.clamp(known[:, :1], known[:, -1:]).contiguous()
        above = torch.searchsorted(known, values).clamp_(0, _QUANTILES - 1)
        below = torch.searchsorted(known, values, right=True).sub_(1).clamp_(0, _QUANTILES - 1)
        low, high = known.gather(1, below), known.gather(1, above)
        ranks = torch.where(high > low, below + (values - low) / (high - low), (above + below) / 2)
        return torch.special.ndtri((ranks.T + 0.5) / _QUANTILES)


def sample_of(rows: Tensor, most: int) -> Tensor:
    """Up to `most` of the rows, drawn without replacement."""
    return rows.index_select(0, torch.randperm(len(rows))[:most].to(rows.device))


def _add_indices(module: nn.Module, **indices: Sequence[int]) -> None:
    """Buffers that follow the module to its device, and stay out of its state."""
    for name, values in indices.items():
        module.register_buffer(name, torch.tensor(values, dtype=torch.int64), persistent=False)
