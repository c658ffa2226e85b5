"""Gradient episodic memory (Lopez-Paz and Ranzato 2017), with each segment as a task."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from labconsole.learners.base import Context, Monitor, State
from labconsole.learners.info import Setting
from labconsole.learners.nets.finetune import Finetune
from labconsole.learners.nets.kept_rows import KeptRows
from labconsole.learners.nets.row_gradients import LayerFactors, row_gradients
from labconsole.learners.nets.tensors import TensorRows, to_array
from labconsole.learners.targets import Numbers, Rescaling

_RIDGE = 1e-6  # keeps the dual solvable when some segments' gradients are parallel


class EpisodicMemory(KeptRows):
    """An equal share of `capacity` rows for each segment, the oldest segment's first."""

    def __init__(self, capacity: int, features: int, device: torch.device) -> None:
        super().__init__(capacity, features, device)
        self.sizes: list[int] = []

    def add(self, x: Tensor, y: Tensor) -> None:
        # Shuffled, so that what is left of a segment stays a uniform sample as its share shrinks.
        order = len(self.y) + torch.randperm(len(y))
        segments = [*torch.arange(len(self.y)).split(self.sizes), order][-self.capacity :]
        kept = [rows[: self.capacity // len(segments)] for rows in segments]
        chosen = torch.cat(kept).to(y.device)
        self.x, self.y = torch.cat([self.x, x])[chosen], torch.cat([self.y, y])[chosen]
        self.sizes = [len(rows) for rows in kept]


class SegmentGradients:
    """The gradient of the mean loss on each segment's rows, used without being written out.

    As a matrix they would take a copy of the network for each segment. As their rows' factors
    they take the same room, and nearly the same time, however many segments share the rows.
    """

    def __init__(self, factors: list[LayerFactors], sizes: list[int]) -> None:
        self._factors, self._sizes = factors, sizes
        self._device = factors[0].inputs.device

    def slopes(self) -> Numbers:
        """Multiply each segment's gradient by the one that the layers hold."""
        of_rows = [
            (torch.addmm(bias, inputs, weight.T) * errors).sum(dim=1)
            for (weight, bias), inputs, errors in self._held()
        ]
        return self._means(torch.stack(of_rows).sum(dim=0))

    def products(self) -> Numbers:
        """Multiply the segments' gradients by each other."""
        count, rows = len(self._sizes), sum(self._sizes)
        total = np.zeros((count, count))
        for layer, inputs, errors in self._factors:
            extended = torch.cat([inputs, inputs.new_ones(rows, 1)], dim=1)  # the bias's input
            if count**2 * layer.weight.numel() < rows**2 * sum(layer.weight.shape):
                # Few segments: writing one layer's gradients out is the less work.
                pairs = zip(errors.split(self._sizes), extended.split(self._sizes), strict=True)
                whole = torch.stack([(error.T @ row).flatten() / len(row) for error, row in pairs])
                total += to_array(whole @ whole.T)
            else:
                total += self._means((errors @ errors.T).mul_(extended @ extended.T))
        return total

    def add(self, multipliers: Numbers) -> None:
        """Adds these multiples of them to the gradient that the layers hold."""
        shares = np.repeat(multipliers / self._sizes, self._sizes).astype(np.float32)
        of_rows = torch.from_numpy(shares).to(self._device)
        for (weight, bias), inputs, errors in self._held():
            weighted = errors.T * of_rows
            weight.addmm_(weighted, inputs)
            bias.add_(weighted.sum(dim=1))

    def _held(self) -> list[tuple[list[Tensor], Tensor, Tensor]]:
        return [
            (
                [weight.grad for weight in layer.parameters() if weight.grad is not None],
                inputs,
                errors,
            )
            for layer, inputs, errors in self._factors
        ]

    def _means(self, of_rows: Tensor) -> Numbers:
        """Average over each segment's rows, along every axis."""
        values, starts = of_rows.cpu().numpy(), np.cumsum([0, *self._sizes[:-1]])
        for _ in range(values.ndim):
            values = (np.add.reduceat(values, starts, axis=-1, dtype=np.float64) / self._sizes).T
        return values


def dual_solution(products: Numbers, slopes: Numbers, margin: float) -> Numbers:
    """Return the v >= `margin` that minimises v' `products` v / 2 + `slopes`' v."""
    # On gradients of length 1, so that a small one's constraint counts as much as a large one's.
    lengths = np.sqrt(products.diagonal().clip(min=0))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(products / np.outer(lengths, lengths))
    roots = np.sqrt(values.clip(min=0) + _RIDGE)
    linear = (slopes + margin * products.sum(axis=1)) / lengths
    # With the square completed, it is a non-negative least squares problem.
    excess, _ = nnls((vectors * roots).T, -(linear @ vectors) / roots, maxiter=100 * len(slopes))
    return margin + excess / lengths


class GEM(Finetune):
    """A gradient that opposes any earlier segment's is moved to the nearest that opposes none."""

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.memory = EpisodicMemory(self.settings["memory_rows"], context.features, self.device)

    def rescale(self, change: Rescaling) -> None:
        super().rescale(change)
        self.memory.rescale(change)

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        loss = super().find_gradient(x, y)
        if self.memory.sizes:
            self._project()
        return loss

    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self.memory.add(torch.cat([train.x, validation.x]), torch.cat([train.y, validation.y]))

    def state(self) -> State:
        sizes = {"memory.sizes": np.array(self.memory.sizes, dtype=np.int64)}
        return super().state() | self.memory.state("memory") | sizes

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.memory.load_state(state, "memory")
        self.memory.sizes = sizes = state["memory.sizes"].astype(np.int64).ravel().tolist()
        if min(sizes, default=1) < 1 or not sum(sizes) == len(self.memory.x) == len(self.memory.y):
            raise ValueError("the memory's segments do not add up to its rows")

    def _project(self) -> None:
        factors = row_gradients(self.module, self.objective, self.memory.x, self.memory.y)
        earlier = SegmentGradients(factors, self.memory.sizes)
        slopes = earlier.slopes()
        if (slopes < 0).any():
            products = earlier.products()
            if np.isfinite(slopes).all() and np.isfinite(products).all():  # else it has diverged
                earlier.add(dual_solution(products, slopes, self.settings["margin"]))
