"""`Network`'s forward and backward passes, written out so that a step allocates next to nothing.

For each batch size, a pass is a list of kernel calls whose operands are bound in advance.
Activations are stored a unit to a row (units x batch), which spares BLAS its costliest transposes.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from labconsole.learners.nets.network import Attention, Network
from labconsole.learners.nets.tensors import on_one_cpu_thread

Call = Callable[[], object]


class Backprop:
    """Serves one fit: the parameters, their `grad`s and the memory must stay where they are."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._by_rows: dict[int, _Passes] = {}

    def forward(self, x: Tensor) -> Tensor:
        """The logits, valid until the next call."""
        rows = x.shape[0]
        if rows not in self._by_rows:
            self._by_rows[rows] = _Passes(self._network, rows)
        passes = self._by_rows[rows]
        passes.x.copy_(x)
        for call in passes.forward:
            call()
        return passes.logits

    def backward(self, slope: Tensor) -> None:
        """Overwrites every `grad`, given the loss's derivative by the last `forward`'s logits."""
        passes = self._by_rows[slope.shape[0]]
        passes.logits_slope.copy_(slope)
        for call in passes.backward:
            call()


def cross_entropy(logits: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The mean loss, and its derivative by the logits."""
    log_probabilities = logits.T.log_softmax(dim=0).T
    loss = nn.functional.nll_loss(log_probabilities, y)
    slope = log_probabilities.exp_().scatter_(1, y[:, None], -1.0, reduce="add")
    return loss, slope.div_(y.shape[0])


class _Passes:
    def __init__(self, network: Network, rows: int) -> None:
        layers = [*network.layers, network.head]
        self._new = network.head.weight.detach().new_empty
        self._use_numpy = on_one_cpu_thread(network.head.weight.device)
        self.x = self._new(rows, layers[0].in_features)
        self.forward: list[Call] = []
        self.backward: list[Call] = []
        inputs = self.x.T
        inputs_slope: Tensor | None = None
        for layer in layers:
            sums, slope = self._new(layer.out_features, rows), self._new(layer.out_features, rows)
            weight, bias = layer.weight.detach(), layer.bias.detach()
            self.forward += [self._product(weight, inputs, sums), partial(sums.add_, bias[:, None])]
            backward = [
                partial(torch.sum, slope, 1, out=_grad(layer.bias)),
                self._product(slope, inputs.T, _grad(layer.weight)),
            ]
            if inputs_slope is not None:
                backward += [
                    self._product(weight.T, slope, inputs_slope),
                    _relu_backward(inputs_slope, inputs),
                ]
            elif network.attention is not None:
                backward += self._attend(network.attention, network.context_weight, sums, slope)
            if layer is not network.head:
                self.forward.append(sums.relu_)
            self.backward[:0] = backward
            inputs, inputs_slope = sums, slope
        self.logits, self.logits_slope = sums.T, slope.T

    def _attend(
        self, attention: Attention, context_weight: nn.Parameter, sums: Tensor, slope: Tensor
    ) -> list[Call]:
        """Adds the context's share to `sums` in the forward pass; returns its backward calls."""
        memory, x, scale = attention.memory, self.x, 1 / attention.temperature
        if not len(memory):
            return [_grad(context_weight).zero_]
        key, query, to_sums = attention.key, attention.query, context_weight.detach()
        query_weight, query_bias = query.weight.detach(), query.bias.detach()

        def with_slope(*shape: int) -> tuple[Tensor, Tensor]:
            return self._new(len(memory), *shape), self._new(len(memory), *shape)

        keys, keys_slope = with_slope(memory.shape[1])
        folded, folded_slope = with_slope(x.shape[1])
        offsets, offsets_slope = with_slope()
        scores, scores_slope = with_slope(len(x))
        shares, shares_slope = with_slope(len(x))
        values, values_slope = with_slope(len(sums))
        self.forward += [
            partial(torch.addmm, key.bias.detach(), memory, key.weight.detach().T, out=keys),
            self._product(keys, query_weight, folded),
            partial(torch.mv, keys, query_bias, out=offsets),
            partial(
                torch.addmm, offsets[:, None], folded, x.T, beta=scale, alpha=scale, out=scores
            ),
            partial(torch.softmax, scores, 0, out=shares),
            partial(torch.mm, keys, to_sums.T, out=values),
            partial(sums.addmm_, values.T, shares),
        ]
        return [
            self._product(shares, slope.T, values_slope),
            self._product(values, slope, shares_slope),
            _softmax_backward(shares_slope, shares, scores_slope),
            partial(scores_slope.mul_, scale),
            self._product(scores_slope, x, folded_slope),
            partial(torch.sum, scores_slope, 1, out=offsets_slope),
            self._product(keys.T, folded_slope, _grad(query.weight)),
            partial(torch.mv, keys.T, offsets_slope, out=_grad(query.bias)),
            self._product(values_slope.T, keys, _grad(context_weight)),
            self._product(values_slope, to_sums, keys_slope),
            partial(keys_slope.addmm_, folded_slope, query_weight.T),
            partial(keys_slope.addr_, offsets_slope, query_bias),
            self._product(keys_slope.T, memory, _grad(key.weight)),
            partial(torch.sum, keys_slope, 0, out=_grad(key.bias)),
        ]

    def _product(self, left: Tensor, right: Tensor, out: Tensor) -> Call:
        # NumPy's BLAS is the faster on AMD CPUs, but its thread pool would fight with torch's.
        if self._use_numpy:
            return partial(np.matmul, left.numpy(), right.numpy(), out.numpy())
        return partial(torch.mm, left, right, out=out)


def _grad(parameter: Tensor) -> Tensor:
    assert parameter.grad is not None, "the optimiser allocates the gradients"
    return parameter.grad


def _relu_backward(slope: Tensor, outputs: Tensor) -> Call:
    return partial(
        torch.ops.aten.threshold_backward.grad_input, slope, outputs, 0, grad_input=slope
    )


def _softmax_backward(slope: Tensor, outputs: Tensor, out: Tensor) -> Call:
    return partial(torch._softmax_backward_data, slope, outputs, 0, slope.dtype, grad_input=out)
