"""IMLP: the MLP kept across segments, attending to one mean feature vector from each."""

import torch
from torch import Tensor

from labconsole.learners.base import Monitor, State
from labconsole.learners.nets.loop import CHUNK_ROWS
from labconsole.learners.nets.mlp import MLP
from labconsole.learners.nets.tensors import TensorRows, to_array


class IMLP(MLP):
    """A segment's vector waits for the next fit, so predictions use the memory they trained on."""

    incremental = True
    waiting: Tensor | None = None

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        attention = self.module.attention
        if attention is not None and self.waiting is not None:
            memory = torch.cat([attention.memory, self.waiting[None]])
            attention.memory = memory[-self.settings["window"] :].clone()
            self.waiting = None
        super().before_epochs(train, validation, monitor)

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        loss = super().find_gradient(x, y)
        # An empty memory gives a context of zeros. Its weights still decay with their layer.
        if self.module.attention is not None and not len(self.module.attention.memory):
            self.module.context_weight.grad = torch.zeros_like(self.module.context_weight)
        return loss

    @torch.no_grad()
    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        super().after_epochs(train, validation, monitor)
        if self.module.attention is None:
            return
        total = torch.zeros(self.settings["hidden"], dtype=torch.float64, device=self.device)
        for x in (*train.x.split(CHUNK_ROWS), *validation.x.split(CHUNK_ROWS)):
            monitor.check()
            total += self.module.features(x).sum(dim=0).nan_to_num()
        mean = total / (len(train.y) + len(validation.y))
        self.waiting = (mean / (mean.norm() + 1e-8)).float()

    def state(self) -> State:
        state = super().state()
        if self.module.attention is not None:
            state["memory"] = to_array(self.module.attention.memory)
        if self.waiting is not None:
            state["waiting"] = to_array(self.waiting)
        return state

    def load_state(self, state: State) -> None:
        super().load_state(state)
        if self.module.attention is not None:
            self.module.attention.memory = torch.tensor(state["memory"], device=self.device)
        waiting = state.get("waiting")
        self.waiting = None if waiting is None else torch.tensor(waiting, device=self.device)
