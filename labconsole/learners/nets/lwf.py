"""Learning without forgetting (Li and Hoiem 2016)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from labconsole.learners.base import Context, Monitor, State
from labconsole.learners.info import Setting
from labconsole.learners.nets.finetune import Finetune
from labconsole.learners.nets.loop import in_chunks
from labconsole.learners.nets.tensors import TensorRows, to_array


class LwF(Finetune):
    """Adds strength x T^2 x KL(old || new) on the new rows, over the classes seen before.

    The old network's answers are recorded once, before training, so no copy of it is kept.
    """

    tasks = ("classification",)
    _recorded: Tensor | None = None

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.known_classes = torch.zeros(0, dtype=torch.int64, device=self.device)

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        if len(self.known_classes):
            self._recorded = self._softened(in_chunks(self.logits, train.x, monitor)).softmax(dim=1)

    def step_on(self, train: TensorRows, batch: Tensor) -> Tensor:
        if self._recorded is None:
            return super().step_on(train, batch)
        self.optimiser.zero_grad()
        logits = self.logits(train.x.index_select(0, batch))
        loss = self.objective.loss(logits, train.y.index_select(0, batch))
        # Against fixed answers, the cross entropy has the same gradient as the KL divergence.
        recorded = self._recorded.index_select(0, batch)
        distillation = self.objective.loss(self._softened(logits), recorded)
        weight = self.settings["strength"] * self.settings["temperature"] ** 2
        (loss + weight * distillation).backward()
        self.update_weights()
        return loss.detach()

    def release(self) -> None:
        self._recorded = None
        super().release()

    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self.known_classes = torch.cat([self.known_classes, train.y]).unique()

    def state(self) -> State:
        return super().state() | {"known_classes": to_array(self.known_classes)}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.known_classes = torch.tensor(state["known_classes"], device=self.device)

    def _softened(self, logits: Tensor) -> Tensor:
        return logits.index_select(1, self.known_classes) / self.settings["temperature"]
