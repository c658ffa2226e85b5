"""This is the base of the networks that have a great many small parameters."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from labconsole.learners.nets.learner import NetworkLearner


class JoinedLearner(NetworkLearner):
    """During a fit the parameters are views of one vector, which is clipped and updated whole.

    On a CPU, torch would otherwise make several calls for each parameter at every step.
    """

    max_grad_norm: float

    @abstractmethod
    def optimiser_of(self, weights: list[Tensor]) -> torch.optim.Optimizer:
        """Return an optimiser that treats each number apart from the others, as Adam does."""

    def make_optimiser(self) -> torch.optim.Optimizer:
        self._parameters = list(self.module.parameters())
        self._vector = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self._vector, self._parameters)
        return self.optimiser_of([self._vector])

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        loss = self.loss(x, y)
        gradients = torch.autograd.grad(loss, self._parameters)
        self._vector.grad = torch.cat([gradient.flatten() for gradient in gradients])
        return loss.detach()

    def clip_gradient(self) -> None:
        nn.utils.clip_grad_norm_(self._vector, self.max_grad_norm)

    def release(self) -> None:
        super().release()
        # A copy is aligned in memory as a loaded model's weights are, so both round alike.
        for parameter in self._parameters:
            parameter.data = parameter.data.clone()
        del self._parameters, self._vector
