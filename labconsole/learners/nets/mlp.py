"""The study's MLP, rebuilt from nothing on all segments so far."""

from functools import cached_property

from torch import Tensor

from labconsole.learners.nets.backprop import Backprop, cross_entropy
from labconsole.learners.nets.flat_adam import FlatAdam
from labconsole.learners.nets.learner import NetworkLearner
from labconsole.learners.nets.network import Network


class MLP(NetworkLearner):
    """IMLP and the comparators take this same step, so their costs differ only by their method."""

    module: Network
    optimiser: FlatAdam

    def build(self) -> Network:
        return Network(*self.shape)

    @property
    def shape(self) -> tuple[int, int, int, int, float | None]:
        context, settings = self.context, self.settings
        temperature = settings["temperature"] if settings.get("attention") else None
        return context.features, context.classes, settings["hidden"], settings["depth"], temperature

    def make_optimiser(self) -> FlatAdam:
        return FlatAdam(
            self.module.parameters_in_use(),
            learning_rate=self.settings["learning_rate"],
            weight_decay=self.settings["weight_decay"],
            max_grad_norm=1.0,
        )

    @cached_property
    def backprop(self) -> Backprop:
        return Backprop(self.module)

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        loss = self.find_gradient(x, y)
        self.optimiser.step()
        return loss

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        """Leaves the batch's gradient in the optimiser, and returns its loss."""
        loss, slope = cross_entropy(self.backprop.forward(x), y)
        self.backprop.backward(slope)
        return loss

    def release(self) -> None:
        vars(self).pop("backprop", None)
        super().release()
