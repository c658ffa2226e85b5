"""`invert` looks for rows whose mean features point the same way as IMLP's memory vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from labconsole.learners.base import Features

_NEWEST = 16  # Older vectors were made by weights that have since moved far.
_GROUPS = (1, 15)  # Each vector is explained by one row, and again by this many together.
_STEPS, _STEP_SIZE = 200, 0.2


def invert(imlp: Any, check: Callable[[], None]) -> Features:
    """Return guesses at the network's inputs. They start as noise, and owe nothing to the data."""
    vectors = torch.cat([imlp.module.attention.memory, imlp.waiting[None]])[-_NEWEST:]
    shape = len(vectors), sum(_GROUPS), imlp.context.features
    start = np.random.default_rng(0).standard_normal(shape, np.float32)
    rows = torch.tensor(start, device=imlp.device, requires_grad=True)
    optimiser = torch.optim.Adam([rows], _STEP_SIZE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    with torch.enable_grad():
        for _ in range(_STEPS):
            check()
            features = imlp.module.features(rows.flatten(0, 1)).unflatten(0, shape[:2])
            means = torch.stack([group.mean(dim=1) for group in features.split(_GROUPS, dim=1)])
            loss = -torch.cosine_similarity(means, vectors, dim=2).sum()
            [rows.grad] = torch.autograd.grad(loss, rows)
            optimiser.step()
            schedule.step()
    return rows.detach().flatten(0, 1).nan_to_num().cpu().numpy()
