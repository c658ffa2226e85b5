import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div

from labconsole.learners.base import Monitor
from labconsole.learners.nets.ewc import fisher_diagonal
from labconsole.learners.nets.rehearsal import Reservoir
from labconsole.learners.nets.tensors import TensorRows
from tests.learners.nets.streams import (
    NO_ROWS,
    accuracy,
    blobs,
    flatten,
    held_gradient,
    small,
    stream,
)

CPU = torch.device("cpu")
OLD, NEW = (0, 1), (2,)


def tensors(rows):
    return TensorRows(*map(torch.tensor, rows))


def taught(name, *class_sets, **settings):
    learner = small(name, **{"epochs": 15, "learning_rate": 0.01} | settings)
    for seed, classes in enumerate(class_sets):
        learner.fit(blobs(100, seed, classes), NO_ROWS, Monitor())
    return learner


def mid_fit(learner, rows):
    learner.before_epochs(rows, tensors(NO_ROWS), Monitor())
    learner.optimiser = learner.make_optimiser()
    return learner


def flat_gradient(loss, learner):
    return flatten(torch.autograd.grad(loss, list(learner.module.parameters())))


@pytest.mark.parametrize("name", ["finetune", "replay", "ewc", "lwf", "agem", "gem"])
def test_on_the_first_segment_each_is_the_mlp(name):
    x = blobs(20).x
    own, mlp = (stream(small(each), [0]).predict_proba(x) for each in (name, "mlp"))
    np.testing.assert_array_equal(own, mlp)


def test_finetune_carries_its_weights_on_and_so_forgets():
    old = blobs(200, 9, OLD)
    learner = taught("finetune", OLD)
    assert accuracy(learner, old) > 0.9
    learner.settings["learning_rate"] = 1e-8
    learner.fit(blobs(100, 1, NEW), NO_ROWS, Monitor())
    assert accuracy(learner, old) > 0.9
    assert accuracy(taught("finetune", OLD, NEW), old) < 0.3


@pytest.mark.parametrize(("name", "least"), [("replay", 0.85), ("agem", 0.6)])
def test_rehearsal_keeps_old_classes_while_it_learns_a_new_one(name, least):
    learner = taught(name, OLD, NEW, memory_rows=50)
    assert accuracy(learner, blobs(200, 9, OLD)) > least
    assert accuracy(learner, blobs(200, 9, NEW)) > 0.85
    assert learner.state()["reservoir.x"].shape == (50, 6)


def test_the_reservoir_is_a_uniform_sample_of_whole_rows():
    kept, trials = np.zeros(20), 600
    for _ in range(trials):
        reservoir = Reservoir(5, 1, CPU)
        for part in torch.arange(20).split([3, 0, 9, 8]):
            reservoir.offer(TensorRows(part[:, None].float(), part))
        assert reservoir.x[:, 0].tolist() == reservoir.y.tolist()
        assert len(reservoir.y.unique()) == 5
        kept[reservoir.y.numpy()] += 1
    np.testing.assert_allclose(kept / trials, 5 / 20, atol=0.06)


@pytest.mark.parametrize("conflicting", [True, False])
def test_agem_removes_just_the_part_of_a_gradient_that_opposes_the_memory(conflicting):
    remembered = tensors(blobs(32, 5, OLD))
    learner = mid_fit(taught("agem", OLD, epochs=1), remembered)
    learner.reservoir.draw = lambda _: remembered
    x, y = remembered.x + 0.1, 1 - remembered.y if conflicting else remembered.y
    reference = flat_gradient(learner.loss(*remembered), learner)
    plain = flat_gradient(learner.loss(x, y), learner)
    assert (plain.dot(reference) < 0) == conflicting
    learner.find_gradient(x, y)
    opposed = plain.dot(reference) / reference.dot(reference) * reference
    torch.testing.assert_close(held_gradient(learner), plain - opposed * conflicting)


def test_the_fisher_diagonal_is_the_mean_of_each_rows_squared_gradient():
    learner, rows = small("ewc", depth=3), tensors(blobs(12))
    squares = [
        flat_gradient(learner.loss(x[None], y[None]), learner) ** 2
        for x, y in zip(*rows, strict=True)
    ]
    fisher = flatten(fisher_diagonal(learner.module, learner.objective, rows, Monitor()))
    torch.testing.assert_close(fisher, torch.stack(squares).mean(dim=0), atol=1e-8, rtol=1e-4)


def test_ewc_descends_the_loss_plus_its_penalty():
    rows = tensors(blobs(30, 5))
    learner = mid_fit(taught("ewc", OLD, epochs=1, strength=40.0), rows)
    anchor = flatten(learner.module.parameters())
    for _ in range(3):
        learner.step(*rows)
    weights = flatten(learner.module.parameters()).requires_grad_()
    (40 / 2 * (flatten(learner.importance) * (weights - anchor) ** 2).sum()).backward()
    assert weights.grad.norm() > 0.01
    expected = flat_gradient(learner.loss(*rows), learner) + weights.grad
    learner.find_gradient(*rows)
    torch.testing.assert_close(held_gradient(learner), expected)


def test_ewc_holds_the_weights_that_mattered_and_their_importance_decays():
    first = taught("ewc", OLD)
    start = flatten(list(first.module.state_dict().values()))

    def weighted_drift(learner):
        drift = flatten(list(learner.module.state_dict().values())) - start
        return (flatten(first.importance) * drift**2).sum()

    held = taught("ewc", OLD, NEW, strength=1e4, decay=0.25)
    assert weighted_drift(held) < weighted_drift(taught("finetune", OLD, NEW)) / 10
    latest = flatten(
        fisher_diagonal(held.module, held.objective, tensors(blobs(100, 1, NEW)), Monitor())
    )
    torch.testing.assert_close(flatten(held.importance), latest + 0.25 * flatten(first.importance))


def test_lwf_descends_the_loss_plus_distillation_over_the_old_classes():
    rows, batch = tensors(blobs(30, 5)), torch.arange(29, 9, -1)
    x, y = rows.x[batch], rows.y[batch]
    learner = mid_fit(taught("lwf", (0, 2), epochs=1, strength=0.7, temperature=3.0), rows)
    old = (learner.module(x).detach()[:, [0, 2]] / 3).softmax(dim=1)
    for _ in range(5):
        learner.step_on(rows, batch)
    logits = learner.module(x)
    distillation = kl_div((logits[:, [0, 2]] / 3).log_softmax(dim=1), old, reduction="batchmean")
    assert distillation > 1e-4
    expected = flat_gradient(cross_entropy(logits, y) + 0.7 * 3**2 * distillation, learner)
    learner.update_weights = lambda: None
    learner.step_on(rows, batch)
    torch.testing.assert_close(held_gradient(learner), expected)


def test_lwf_keeps_its_old_answers_on_the_new_rows():
    x = blobs(100, 1, NEW).x

    def old_class_odds(learner):
        return np.log(learner.predict_proba(x)[:, :2]) @ [1, -1]

    before = old_class_odds(taught("lwf", OLD))
    lwf, finetune = (old_class_odds(taught(name, OLD, NEW)) for name in ("lwf", "finetune"))
    assert np.abs(lwf - before).mean() < np.abs(finetune - before).mean() / 3
