"""`Network`'s gradient written out in NumPy, on the memory of its tensors, for one CPU thread.

At this size autograd and torch's dispatch cost a good part of what the arithmetic does.
Activations are stored a unit to a row (units x batch), which spares BLAS its costliest transposes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from labconsole.learners.nets.network import Attention, Network
from labconsole.learners.nets.objectives import Array, Objective

# Given the logits, the derivative by them of a further term of the loss.
ExtraGradient = Callable[[Tensor], Tensor]


class _Layer(NamedTuple):
    weight: Array
    bias: Array
    weight_grad: Array
    bias_grad: Array

    @classmethod
    def of(cls, layer: nn.Linear) -> "_Layer":
        (weight, weight_grad), (bias, bias_grad) = _views(layer.weight), _views(layer.bias)
        return cls(weight, bias[:, None], weight_grad, bias_grad)


class _Workspace:
    """The large arrays for one batch size. Allocating them anew costs page faults."""

    def __init__(self, layers: list[_Layer], rows: int) -> None:
        self.outputs = [np.empty((len(layer.bias), rows), np.float32) for layer in layers]
        self.output_grads = [np.empty_like(output) for output in self.outputs]
        self.ones = np.ones(rows, np.float32)
        # np.maximum is twice as slow against a scalar.
        self.zeros = np.zeros(rows, np.float32)


class Backprop:
    """Serves one fit: the parameters, their `grad`s and the memory must stay where they are."""

    def __init__(self, network: Network, objective: Objective) -> None:
        self._objective = objective
        self._layers = [_Layer.of(layer) for layer in (*network.layers, network.head)]
        self._workspaces: dict[int, _Workspace] = {}
        self._attention: _AttentionBackprop | None = None
        if network.attention is not None and len(network.attention.memory):
            self._attention = _AttentionBackprop(
                network.attention, network.context_weight, self._layers[0]
            )

    def find_gradient(self, x: Tensor, y: Tensor, extra_gradient: ExtraGradient | None) -> Tensor:
        """Overwrites the `grad`s with those of the mean loss, and returns it."""
        rows = x.numpy()
        if len(rows) not in self._workspaces:
            self._workspaces[len(rows)] = _Workspace(self._layers, len(rows))
        work = self._workspaces[len(rows)]
        logits = self._forward(rows, work)

        grad = work.output_grads[-1]
        loss = self._objective.written_loss(logits, y.numpy(), grad)
        if extra_gradient is not None:
            grad += extra_gradient(torch.from_numpy(logits.T)).numpy().T

        self._backward(rows, work)
        return torch.from_numpy(np.array(loss))

    def _forward(self, x: Array, work: _Workspace) -> Array:
        inputs = x.T
        for index, (layer, sums) in enumerate(zip(self._layers, work.outputs, strict=True)):
            np.matmul(layer.weight, inputs, out=sums)
            if index == 0 and self._attention is not None:
                sums += self._attention.forward(x, out=work.output_grads[0])
            else:
                sums += layer.bias
            if layer is not self._layers[-1]:
                inputs = np.maximum(sums, work.zeros, out=sums)
        return sums

    def _backward(self, x: Array, work: _Workspace) -> None:
        for index in reversed(range(len(self._layers))):
            layer, grad = self._layers[index], work.output_grads[index]
            inputs = work.outputs[index - 1] if index else x.T
            np.matmul(grad, work.ones, out=layer.bias_grad)
            np.matmul(grad, inputs.T, out=layer.weight_grad)
            if index:
                earlier = np.matmul(layer.weight.T, grad, out=work.output_grads[index - 1])
                earlier *= inputs > 0
        if self._attention is not None:
            self._attention.backward(x, work.output_grads[0])


class _AttentionBackprop:
    """The context's share of the first layer, folded as in `Attention.forward`."""

    def __init__(self, attention: Attention, weight: nn.Parameter, first: _Layer) -> None:
        self._key, self._query = _Layer.of(attention.key), _Layer.of(attention.query)
        self._weight, self._weight_grad = _views(weight)
        self._first_bias = first.bias
        self._memory = attention.memory.numpy()
        self._temperature = attention.temperature

    def forward(self, x: Array, out: Array) -> Array:
        """It includes the first layer's bias, which costs nothing since the shares sum to 1."""
        self._keys = (self._key.weight @ self._memory.T + self._key.bias).T
        scores = (self._keys @ self._query.weight) @ x.T + self._keys @ self._query.bias
        self._shares = np.exp((scores - scores.max(axis=0)) / self._temperature)
        self._shares /= self._shares.sum(axis=0)
        self._values = self._weight @ self._keys.T
        return np.matmul(self._values + self._first_bias, self._shares, out=out)

    def backward(self, x: Array, grad: Array) -> None:
        key, query, keys, shares = self._key, self._query, self._keys, self._shares
        values_grad = grad @ shares.T
        shares_grad = self._values.T @ grad
        shares_grad -= (shares_grad * shares).sum(axis=0)
        scores_grad = shares_grad * shares / self._temperature
        folded_grad, offsets_grad = scores_grad @ x, scores_grad.sum(axis=1)
        np.matmul(keys.T, folded_grad, out=query.weight_grad)
        np.matmul(keys.T, offsets_grad, out=query.bias_grad)
        np.matmul(values_grad, keys, out=self._weight_grad)
        keys_grad = values_grad.T @ self._weight
        keys_grad += (query.weight @ folded_grad.T + query.bias * offsets_grad).T
        np.matmul(keys_grad.T, self._memory, out=key.weight_grad)
        keys_grad.sum(axis=0, out=key.bias_grad)


def _views(parameter: Tensor) -> tuple[Array, Array]:
    assert parameter.grad is not None, "the optimiser allocates the gradients"
    return parameter.detach().numpy(), parameter.grad.numpy()
