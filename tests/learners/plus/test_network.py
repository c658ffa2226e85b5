import pytest
import torch

from labconsole.learners.cluster_memory.scaling import LIMIT
from labconsole.learners.plus.network import EmbeddingNetwork, Weights, initial_weights
from labconsole.learners.plus.optimiser import Soap


def drawn(features=12, bins=4, depth=2):
    generator = torch.Generator().manual_seed(0)
    weights = initial_weights(features, 3, bins, 8, depth, generator)
    weights.flat.add_(torch.randn(len(weights.flat), generator=generator) / 10)
    return Weights(weights.flat.double(), weights.shapes), generator


@pytest.mark.parametrize(("bins", "depth"), [(4, 2), (0, 1), (2, 3)])
def test_the_network_and_its_gradient_equal_the_plain_form(bins, depth):
    weights, generator = drawn(bins=bins, depth=depth)
    x, error = (torch.randn(n, 20, generator=generator).double() for n in (12, 3))
    edges = torch.linspace(-2, 2, bins + 1).double()
    plain = weights.copy()
    for part in (*weights.parts, *plain.parts):
        part.requires_grad_()
    logits = EmbeddingNetwork(edges.expand(12, -1)).forward(weights, x)
    logits.backward(error)

    filled = ((x[:, None] - edges[:-1, None]) / edges.diff()[:, None]).clamp(0, 1)
    ramps = torch.cat([x[:, None] / LIMIT, 2 * filled - 1], dim=1)
    units = (plain.gains * (plain.tables @ ramps)).flatten(0, 1)
    for layer in plain.hidden:
        units = (layer[:, 1:] @ units + layer[:, :1]).relu()[1:]
    expected = plain.output[:, 1:] @ units + plain.output[:, :1]
    expected.backward(error)
    torch.testing.assert_close(logits, expected.detach())
    torch.testing.assert_close(*([part.grad for part in each.parts] for each in (weights, plain)))


def test_unrotated_it_is_adam_with_a_warm_up():
    weights, generator = drawn()
    optimiser = Soap(weights, [0.01] * len(weights.parts), rotate=False)
    expected, mean, square = weights.flat.clone(), 0, 0
    for step in range(1, 12):
        gradient = torch.randn(len(expected), generator=generator).double()
        for part, grad in zip(weights.parts, Weights(gradient, weights.shapes).parts, strict=True):
            part.grad = grad
        optimiser.step()
        mean, square = 0.9 * mean + 0.1 * gradient, 0.95 * square + 0.05 * gradient**2
        direction = mean / (1 - 0.9**step) / (square / (1 - 0.95**step)).sqrt()
        expected -= 0.01 * min(1, step / 8) * direction
    torch.testing.assert_close(weights.flat, expected)


def test_rotating_solves_a_problem_of_correlated_inputs_sooner():
    def loss_left(rotate):
        weights, generator = drawn()
        layer = weights.hidden[1]
        turn = torch.linalg.qr(torch.randn(8, 8, generator=generator).double()).Q
        curvature = turn * torch.logspace(0, -4, 8) @ turn.T
        optimiser = Soap(weights, [0.02] * len(weights.parts), rotate=rotate)
        for _ in range(120):
            for part in weights.parts:
                part.grad = torch.zeros_like(part)
            layer.grad = layer.detach() @ curvature
            optimiser.step()
        return layer.square().sum()

    assert loss_left(rotate=True) < loss_left(rotate=False) / 10
