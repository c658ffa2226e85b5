"""Relatives of softmax that give exact zeros, along the last dimension.

Sparsemax: Martins and Astudillo 2016. Entmax-1.5: Peters, Niculae and Martins 2019.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

_MOST_NEWTON_STEPS, _NEWTON_TOLERANCE = 50, 1e-4


def sparsemax(scores: Tensor) -> Tensor:
    """max(0, z - t), with t such that the entries sum to 1."""
    return _Sparsemax.apply(scores)


def entmax15(scores: Tensor) -> Tensor:
    """max(0, z / 2 - t) squared, with t such that the entries sum to 1."""
    return _Entmax15.apply(scores)


def entmoid15(scores: Tensor) -> Tensor:
    """Apply a sigmoid that reaches 0 and 1: the first entry of entmax-1.5 of (z, 0), for each z."""
    return _Entmoid15.apply(scores)


def long_entmax15(scores: Tensor) -> Tensor:
    """Compute `entmax15` without the sort, which is slow for long rows. It rounds differently."""
    return _LongEntmax15.apply(scores)


class _Sparsemax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        shifted = scores - scores.amax(-1, keepdim=True)
        ranked, sizes = _ranked(shifted)
        # The threshold that each prefix would need rises until the true support, then falls.
        threshold = ((ranked.cumsum(-1) - 1) / sizes).amax(-1, keepdim=True)
        mask = (shifted - threshold).clamp_min_(0)
        context.save_for_backward(mask)
        return mask

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _centred(gradient, context.saved_tensors[0].sign())


class _Entmax15(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        shifted = (scores - scores.amax(-1, keepdim=True)) / 2
        ranked, sizes = _ranked(shifted)
        mean = ranked.cumsum(-1) / sizes
        variance = ranked.square().cumsum(-1) / sizes - mean.square()
        thresholds = mean - (1 / sizes - variance).clamp_min_(0).sqrt_()
        support = (thresholds <= ranked).sum(-1, keepdim=True).clamp_min_(1)
        root = (shifted - thresholds.gather(-1, support - 1)).clamp_min_(0)
        context.save_for_backward(root)
        return root.square()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _centred(gradient, context.saved_tensors[0])


class _LongEntmax15(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        # Newton's method on the length of max(0, z - t), which must be 2. That is convex in t,
        # so from below no step overshoots, and what has been cut to 0 stays there.
        root = (scores - (scores.amax(-1, keepdim=True) - 2)).clamp_min_(0)
        length = torch.linalg.vector_norm(root, dim=-1, keepdim=True)
        for _ in range(_MOST_NEWTON_STEPS):
            if not (length > 2 + _NEWTON_TOLERANCE).any():
                break
            root.sub_((length - 2).clamp_min_(0) * length / root.sum(-1, keepdim=True)).relu_()
            length = torch.linalg.vector_norm(root, dim=-1, keepdim=True)
        context.save_for_backward(root.div_(length))
        return root.square()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _centred(gradient, context.saved_tensors[0])


class _Entmoid15(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        inside = scores.clamp(-2, 2)
        rest = inside.square().neg_().add_(8)
        inverse_root = rest.rsqrt()
        # The slope falls to 0 at both ends, so the clamp needs no gradient.
        context.save_for_backward((rest - 4).mul_(inverse_root).div_(4))
        return inside.mul_(rest.mul_(inverse_root)).div_(8).add_(0.5)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0]


def _ranked(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Return the scores from highest to lowest, and 1, 2, 3, ... beside them."""
    if scores.is_cpu:  # NumPy's vectorised sort is many times faster, and finds no indices
        ranked = torch.from_numpy(-np.sort(-scores.numpy()))
    else:
        ranked = scores.sort(descending=True).values
    return ranked, torch.arange(1, scores.shape[-1] + 1, dtype=scores.dtype, device=scores.device)


def _centred(gradient: Tensor, weights: Tensor) -> Tensor:
    """Both Jacobians are diag(w) - w w' / sum(w)."""
    weighted = gradient * weights
    mean = weighted.sum(-1, keepdim=True) / weights.sum(-1, keepdim=True)
    return weighted.addcmul_(weights, mean, value=-1)
