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
            self._recorded = self._softened(in_chunks(self.logits, train.x, monitor))

    def step_on(self, train: TensorRows, batch: Tensor) -> Tensor:
        if self._recorded is None:
            return super().step_on(train, batch)
        recorded = self._recorded.index_select(0, batch)
        weight = self.settings["strength"] * self.settings["temperature"] / len(batch)

        def distillation_grad(logits: Tensor) -> Tensor:
            departure = self._softened(logits) - recorded
            grad = torch.zeros_like(logits)
            return grad.index_add_(1, self.known_classes, departure, alpha=weight)

        x, y = train.x.index_select(0, batch), train.y.index_select(0, batch)
        loss = self.backpropagate(x, y, distillation_grad)
        self.optimiser.step()
        return loss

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
        known = logits.index_select(1, self.known_classes)
        return (known / self.settings["temperature"]).softmax(dim=1)
