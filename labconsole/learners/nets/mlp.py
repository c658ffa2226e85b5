"""The study's MLP, rebuilt from nothing on all segments so far."""

from functools import cached_property

import torch
from torch import Tensor

from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.nets.backprop import Backprop, ExtraGradient
from labconsole.learners.nets.flat_adam import FlatAdam
from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.network import Network
from labconsole.learners.nets.tensors import on_one_cpu_thread
from labconsole.learners.runtime import Implementation
from labconsole.learners.targets import Rescaling


class MLP(NetworkLearner):
    """IMLP and the comparators take this same step, so their costs differ only by their method."""

    tasks = BOTH_TASKS
    module: Network
    optimiser: FlatAdam

    def build(self) -> Network:
        return Network(*self.shape)

    @property
    def shape(self) -> tuple[int, int, int, int, float | None]:
        context, settings = self.context, self.settings
        temperature = settings["temperature"] if settings.get("attention") else None
        outputs = context.task.outputs
        return context.features, outputs, settings["hidden"], settings["depth"], temperature

    @torch.no_grad()
    def rescale(self, change: Rescaling) -> None:
        """The output layer takes up the change, so that no prediction moves."""
        head = self.module.head
        head.weight.mul_(change.gain)
        head.bias.mul_(change.gain).add_(change.shift)

    def make_optimiser(self) -> FlatAdam:
        return FlatAdam(
            self.module.parameters_in_use(),
            learning_rate=self.settings["learning_rate"],
            weight_decay=self.settings["weight_decay"],
            max_grad_norm=1.0,
        )

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        loss = self.find_gradient(x, y)
        self.optimiser.step()
        return loss

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        """Leaves the batch's gradient in the optimiser, and returns its loss."""
        return self.backpropagate(x, y)

    def backpropagate(
        self, x: Tensor, y: Tensor, extra_gradient: ExtraGradient | None = None
    ) -> Tensor:
        if self._backprop is not None:
            return self._backprop.find_gradient(x, y, extra_gradient)
        self.optimiser.zero_grad()
        logits = self.logits(x)
        loss = self.objective.loss(logits, y)
        if extra_gradient is None:
            loss.backward()
        else:
            torch.autograd.backward(
                [loss, logits], [torch.ones_like(loss), extra_gradient(logits.detach())]
            )
        return loss.detach()

    @property
    def implementation(self) -> Implementation:
        # With more threads, NumPy's pool would compete with torch's.
        if on_one_cpu_thread(self.device) and not self.settings.get("autograd"):
            return Implementation.HAND_WRITTEN
        return Implementation.AUTOGRAD

    @cached_property
    def _backprop(self) -> Backprop | None:
        if self.implementation is Implementation.AUTOGRAD:
            return None
        return Backprop(self.module, self.objective)

    def release(self) -> None:
        vars(self).pop("_backprop", None)
        super().release()
