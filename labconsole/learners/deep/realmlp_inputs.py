"""How RealMLP reads a row: robust scaling, smooth clipping, and embeddings."""

import math
from itertools import compress

import torch
from torch import Tensor, nn

from labconsole.learners.base import Context
from labconsole.learners.deep.columns import ColumnSplitter, Levels, level_embeddings
from labconsole.learners.deep.layers import ColumnwiseLinear

_MOST_ONE_HOT_LEVELS = 8
_LEVEL_WIDTH = 8
_WAVES, _NUMBER_WIDTH = 16, 4
_CLIP = 3.0


class RobustScaling(nn.Module):
    """Centres on the median, divides by the interquartile range, and clips smoothly."""

    centre: Tensor
    factor: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(columns))
        self.register_buffer("factor", torch.ones(columns))

    def fit(self, x: Tensor) -> None:
        if not x.shape[1]:
            return
        shares = torch.linspace(0, 1, 5, device=x.device)
        least, lower, median, upper, most = x.quantile(shares, dim=0)
        spread = torch.where(upper > lower, upper - lower, (most - least) / 2)
        self.centre.copy_(median)
        self.factor.copy_(torch.where(spread > 1e-30, 1 / spread, 0.0))

    def forward(self, x: Tensor) -> Tensor:
        # The hard limit changes no result, and keeps the square from overflowing.
        x = ((x - self.centre) * self.factor).clamp_(-1e9, 1e9)
        return x * (1 + (x / _CLIP).square()).rsqrt_()


class PeriodicEmbedding(nn.Module):
    """The paper's PBLD: a number, and a linear map of cosines of it with learnt phases."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.frequencies = nn.Parameter(0.1 * torch.randn(columns, 1, _WAVES))
        self.phases = nn.Parameter(torch.empty(columns, 1, _WAVES).uniform_(-math.pi, math.pi))
        self.mix = ColumnwiseLinear(columns, _WAVES, _NUMBER_WIDTH - 1)

    def forward(self, x: Tensor) -> Tensor:
        angles = torch.baddbmm(self.phases, x.T[..., None], self.frequencies, alpha=2 * math.pi)
        return torch.cat([self.mix(angles.cos()).transpose(0, 1).flatten(1), x], dim=1)


class Inputs(nn.Module):
    """Numbers are embedded, categories of few levels are one-hot, and the others are embedded."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.columns = ColumnSplitter(context)
        numbers, levels = self.columns.numbers, self.columns.levels
        self.few = [at for at, count in enumerate(levels) if count <= _MOST_ONE_HOT_LEVELS]
        self.many = [at for at, count in enumerate(levels) if count > _MOST_ONE_HOT_LEVELS]
        self.levels = Levels([levels[at] for at in self.few])
        # One indicator says all that there is to say of two levels.
        needed = [levels[at] > 2 or code for at in self.few for code in range(levels[at])]
        self.indicators = list(compress(range(self.levels.total), needed))
        self.scaling = RobustScaling(numbers + len(self.indicators))
        self.embed_numbers = PeriodicEmbedding(numbers)
        self.embed_levels = level_embeddings([levels[at] for at in self.many], _LEVEL_WIDTH)
        self.width = numbers * _NUMBER_WIDTH + len(self.indicators) + len(self.many) * _LEVEL_WIDTH

    def fit(self, x: Tensor) -> None:
        self.scaling.fit(self._unscaled(*self.columns(x)))

    def forward(self, x: Tensor) -> Tensor:
        numbers, codes = self.columns(x)
        scaled, count = self.scaling(self._unscaled(numbers, codes)), self.columns.numbers
        parts = [self.embed_numbers(scaled[:, :count]), scaled[:, count:]]
        if self.many:
            parts.append(self.embed_levels(codes[:, self.many]).flatten(1))
        return torch.cat(parts, dim=1)

    def _unscaled(self, numbers: Tensor, codes: Tensor) -> Tensor:
        if not self.few:
            return numbers
        hot = self.levels.one_hot(codes[:, self.few])
        return torch.cat([numbers, hot[:, self.indicators]], dim=1)
