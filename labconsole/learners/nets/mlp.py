"""The study's MLP, rebuilt from nothing on all segments so far."""

import torch

from labconsole.learners.info import BOTH_TASKS
from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.network import MLPNetwork
from labconsole.learners.targets import Rescaling


class MLP(NetworkLearner):
    """IMLP and the comparators take this same step, so their costs differ only by their method."""

    tasks = BOTH_TASKS
    max_grad_norm = 1.0
    module: MLPNetwork

    def build(self) -> MLPNetwork:
        return MLPNetwork(*self.shape)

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
