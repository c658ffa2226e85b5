"""TabM (Gorishniy et al. 2025), from its authors' package: many MLPs that share their weights."""

import math
from collections.abc import Mapping
from typing import Any

import tabm
import torch
from rtdl_num_embeddings import PiecewiseLinearEmbeddings
from torch import Tensor

from labconsole.learners.base import Context, Monitor
from labconsole.learners.deep.chunked import ChunkedLearner, SizedNetwork
from labconsole.learners.deep.columns import ColumnSplitter, NormalScores
from labconsole.learners.deep.layers import use_fast_dropout
from labconsole.learners.nets.tensors import TensorRows

_BINS = 48
_LAST_EDGE = 1e-3  # the share of a normal that lies beyond each outer edge of the bins


class Members(SizedNetwork):
    """Gives rows x members x outputs."""

    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.columns = ColumnSplitter(context)
        numbers, embedding = self.columns.numbers, settings["embedding"]
        self.scores = NormalScores(numbers)
        embeddings = None
        if numbers and embedding:
            # The numbers arrive as normal scores, so a normal's quantiles are their quantiles.
            edges = torch.special.ndtri(torch.linspace(_LAST_EDGE, 1 - _LAST_EDGE, _BINS + 1))
            embeddings = PiecewiseLinearEmbeddings(
                [edges] * numbers, embedding, activation=False, version="B"
            )
        self.ensemble = tabm.TabM.make(
            n_num_features=numbers,
            cat_cardinalities=self.columns.levels,
            d_out=context.task.outputs,
            num_embeddings=embeddings,
            k=settings["members"],
            n_blocks=settings["blocks"],
            d_block=settings["width"],
            dropout=settings["dropout"],
        )
        use_fast_dropout(self.ensemble)
        inputs = numbers * (embedding or 1) + sum(self.columns.levels)
        self.numbers_per_row = settings["members"] * max(inputs, settings["width"])

    def forward(self, x: Tensor) -> Tensor:
        numbers, codes = self.columns(x)
        return self.ensemble(
            self.scores(numbers) if self.columns.numbers else None,
            codes if self.columns.levels else None,
        )


class TabM(ChunkedLearner):
    max_grad_norm = 1.0
    module: Members

    def build(self) -> Members:
        return Members(self.context, self.settings)

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        super().before_epochs(train, validation, monitor)
        self.module.scores.fit(self.module.columns(train.x)[0])

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """Average the members' losses. The loss of their mean would let them specialise."""
        members = self.module(x)
        return self.objective.loss(members.flatten(0, 1), y.repeat_interleave(members.shape[1]))

    def outputs(self, x: Tensor) -> Tensor:
        """Return the members' mean number, or the logarithm of their mean probabilities."""
        members = self.module(x)
        if self.context.regression:
            return members.mean(1)
        return members.log_softmax(2).logsumexp(1) - math.log(members.shape[1])
