"""The training loop of every network: shuffled batches, the stopping rule, the best weights."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import torch
from torch import Tensor, nn

from labconsole.errors import LabError
from labconsole.learners.base import Monitor
from labconsole.learners.nets.objectives import TrainingObjective, ValidationScore
from labconsole.learners.nets.tensors import TensorRows

# Bounds the memory that a pass without gradients takes, whatever the number of rows.
CHUNK_ROWS = 1024


class Trainable(Protocol):
    objective: TrainingObjective

    @property
    def module(self) -> nn.Module: ...

    def step_on(self, train: TensorRows, batch: Tensor) -> Tensor: ...

    def logits(self, x: Tensor) -> Tensor: ...

    def after_epoch(self, epoch: int, score: ValidationScore | None) -> None: ...


def train_epochs(
    learner: Trainable,
    train: TensorRows,
    validation: TensorRows,
    monitor: Monitor,
    *,
    epochs: int,
    patience: int,
    batch_size: int,
) -> None:
    """Leaves the best epoch's weights in the module; with no validation rows, the last's."""
    module = learner.module
    weights = list(module.state_dict().values())
    best_weights = [tensor.clone() for tensor in weights]
    best: ValidationScore | None = None
    last_gain = 0
    for epoch in range(epochs):
        train_loss = _train_once(learner, train, monitor, batch_size)
        score = validate(learner, validation, monitor) if len(validation.y) else None
        if score is not None and score.beats(best):
            if best is None or score.headline > best.headline:
                last_gain = epoch
            best = score
            _copy(weights, into=best_weights)
        learner.after_epoch(epoch, score)
        monitor.epoch(
            epoch,
            train_loss if math.isfinite(train_loss) else None,
            *((score.loss, score.headline) if score and score.beats(None) else ()),
        )
        if best is not None and epoch - last_gain >= patience:
            break
        if not math.isfinite(train_loss):
            break
    if best is not None:
        _copy(best_weights, into=weights)
    elif not (math.isfinite(train_loss) and all(tensor.isfinite().all() for tensor in weights)):
        raise LabError("Training diverged. Lower learning_rate, or scale the features.")


def shuffled_batches(rows: int, batch_size: int, device: torch.device) -> Iterator[Tensor]:
    """Row numbers for one epoch. No batch has just one, which batch norm would refuse."""
    order = torch.randperm(rows).to(device)
    if rows == 1:
        order = order.repeat(2)
    start = 0
    while start < len(order):
        end = start + batch_size
        if len(order) - end == 1:
            end += 1
        yield order[start:end]
        start = end


def in_chunks(function: Callable[[Tensor], Tensor], x: Tensor, monitor: Monitor) -> Tensor:
    """Apply `function` to every row, without gradients."""
    parts = []
    with torch.no_grad():
        for chunk in x.split(CHUNK_ROWS) if len(x) > CHUNK_ROWS else (x,):
            monitor.check()
            # The copy is aligned, so the result cannot depend on where the rows lie in memory.
            parts.append(function(chunk.clone()))
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def validate(learner: Trainable, rows: TensorRows, monitor: Monitor) -> ValidationScore:
    learner.module.eval()
    return learner.objective.score(in_chunks(learner.logits, rows.x, monitor), rows.y)


def _train_once(learner: Trainable, rows: TensorRows, monitor: Monitor, batch_size: int) -> float:
    learner.module.train()
    losses, sizes = [], []
    for batch in shuffled_batches(len(rows.y), batch_size, rows.y.device):
        monitor.check()
        losses.append(learner.step_on(rows, batch))
        sizes.append(len(batch))
    # Read once an epoch: each read waits for the GPU.
    means = torch.stack(losses).tolist()
    return sum(mean * size for mean, size in zip(means, sizes, strict=True)) / sum(sizes)


def _copy(tensors: list[Tensor], *, into: list[Tensor]) -> None:
    for source, target in zip(tensors, into, strict=True):
        target.copy_(source)
