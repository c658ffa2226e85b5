import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from labconsole.learners.base import Monitor
from labconsole.learners.nets.objectives import ValidationScore
from labconsole.learners.nets.regularised import dropout_rates
from labconsole.learners.registry import full_settings
from tests.learners.nets.streams import NO_ROWS, Curves, accuracy, blobs, small, stream

# What must be switched on for a setting to count, and the setting.
SEARCHED = [
    ({}, {"use_batch_norm": True}),
    ({}, {"use_swa": True}),
    ({}, {"use_weight_decay": True}),
    ({"use_weight_decay": True}, {"weight_decay": 0.1}),
    ({}, {"use_dropout": True}),
    ({"use_dropout": True}, {"dropout_rate": 0.6}),
    *[
        ({"use_dropout": True}, {"dropout_shape": s})
        for s in ("long_funnel", "diamond", "triangle")
    ],
    ({}, {"use_skip": True}),
    *[({"use_skip": True}, {"skip_type": kind}) for kind in ("ShakeShake", "ShakeDrop")],
    ({"use_skip": True, "skip_type": "ShakeDrop"}, {"shakedrop_prob": 0.9}),
    ({}, {"augmentation": "MixUp"}),
    ({"augmentation": "MixUp"}, {"aug_magnitude": 1.0}),
    ({}, {"max_grad_norm": 0.1}),
]


def answers(name, settings):
    learner = small(name, **{"epochs": 5, "learning_rate": 0.01} | settings)
    return stream(learner, range(2), rows=40).predict_proba(blobs(20).x)


@pytest.mark.parametrize("name", ["mlp-c", "imlp-c"])
@pytest.mark.parametrize(("switches", "setting"), SEARCHED, ids=str)
def test_every_searched_setting_acts_and_only_behind_its_switch(name, switches, setting):
    assert np.abs(answers(name, switches | setting) - answers(name, switches)).max() > 1e-6
    if switches:
        np.testing.assert_array_equal(answers(name, setting), answers(name, {}))


def test_amp_does_nothing_on_the_cpu():
    np.testing.assert_array_equal(answers("mlp-c", {"use_amp": True}), answers("mlp-c", {}))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_mixed_precision_trains_in_16_bits_and_predicts_in_float32(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    learner = small("imlp-c", device=device, use_amp=True, use_batch_norm=True, learning_rate=0.03)
    if device == "cpu":
        learner.half_type = torch.bfloat16  # the same lines, under the CPU's autocast
    seen = set()
    learner.module.register_forward_hook(lambda net, _, out: seen.add((net.training, out.dtype)))
    assert accuracy(stream(learner, range(3)), blobs(200, 9)) > 0.85
    assert seen == {(True, learner.half_type), (False, torch.float32)}


@pytest.mark.parametrize(
    ("shape", "rates"),
    [
        ("funnel", [0.2, 0.4, 0.6]),
        ("long_funnel", [0.6, 0.6, 0.3]),
        ("diamond", [0.6, 0.9, 0.6]),
        ("triangle", [0.6, 0.4, 0.2]),
    ],
)
def test_dropout_shapes(shape, rates):
    assert dropout_rates(shape, 0.6, layers=3) == pytest.approx(rates)


def test_dropout_zeroes_its_share_of_the_input_and_keeps_the_mean():
    network = small("mlp-c", use_dropout=True, dropout_rate=0.6).module.train()
    seen = []
    network.layers[0].register_forward_hook(lambda _, inputs, out: seen.append(inputs[0]))
    network(torch.ones(3000, 6))
    assert (seen[0] == 0).float().mean() == pytest.approx(0.2, abs=0.02)
    assert seen[0].mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("kind", "shaken"), [("Standard", 0), ("ShakeShake", 1), ("ShakeDrop", 0.3)]
)
def test_a_skip_shakes_in_training_and_gives_its_mean_after(kind, shaken):
    network = small("mlp-c", use_skip=True, skip_type=kind, shakedrop_prob=0.3).module
    x = torch.randn(1, 6)
    with torch.no_grad():
        total = network.layers[1](network.layers[0](x).relu()).relu() + network.skip(x)
        after = network.features(x)
        draws = torch.cat([network.train().features(x) for _ in range(500)])
    torch.testing.assert_close(after, total * (1 - shaken / 2))
    assert (draws != total).any(dim=1).float().mean() == pytest.approx(shaken, abs=0.06)
    torch.testing.assert_close(draws.mean(dim=0), after[0], atol=0.06, rtol=0)


@pytest.mark.parametrize("magnitude", [0.0, 1e-9, 1.0])
def test_mixup_mixes_rows_and_labels_alike(magnitude):
    learner = small("mlp-c", augmentation="MixUp", aug_magnitude=magnitude)
    y, logits, mixed = torch.arange(30) % 3, torch.randn(30, 3), []
    learner.logits = lambda x: mixed.append(x) or logits
    loss = learner.loss(torch.eye(3)[y], y)
    torch.testing.assert_close(loss, cross_entropy(logits, mixed[0]))
    assert (mixed[0].max(dim=1).values < 1).any() == (magnitude == 1)


def test_swa_averages_the_last_quarter_of_the_epochs_run_and_refits_batch_norm():
    learner, history = small("mlp-c", use_swa=True, use_batch_norm=True, epochs=99, patience=8), []

    class Snapshots(Monitor):
        def epoch(self, *_):
            history.append(learner.state()["weights.head.weight"])

    train = blobs(80)
    learner.fit(train, blobs(20, 1), Snapshots())
    assert 8 < len(history) < 75
    quarter = history[-int(np.ceil(len(history) / 4)) :]
    state = learner.state()
    np.testing.assert_allclose(state["weights.head.weight"], np.mean(quarter, axis=0), atol=1e-7)
    sums = learner.module.layers[0](torch.tensor(train.x)).detach()
    np.testing.assert_allclose(state["weights.norms.0.running_mean"], sums.mean(dim=0), atol=1e-5)


def test_the_fixed_recipe_is_adamw_with_clipping():
    fixed = {"learning_rate": 1e-4, "batch_size": 128, "epochs": 100, "patience": 10}
    assert full_settings("mlp-c", {}).items() >= fixed.items()
    settings = {"use_weight_decay": True, "weight_decay": 0.1, "max_grad_norm": 0.2}
    learner, twin = (small("mlp-c", **settings, learning_rate=0.01) for _ in range(2))
    learner.optimiser = learner.make_optimiser()
    twin.optimiser = torch.optim.AdamW(twin.module.parameters(), lr=0.01, weight_decay=0.1)
    for seed in range(5):
        x, y = map(torch.tensor, blobs(20, seed))
        learner.step(x, y)
        twin.optimiser.zero_grad()
        cross_entropy(twin.module(x), y).backward()
        torch.nn.utils.clip_grad_norm_(twin.module.parameters(), 0.2)
        twin.optimiser.step()
    torch.testing.assert_close(learner.module.state_dict(), twin.module.state_dict())


def test_the_rate_halves_after_five_epochs_without_a_lower_validation_loss():
    learner, rates = small("mlp-c"), []
    learner.optimiser = learner.make_optimiser()
    for epoch, loss in enumerate([3, 3, 3, 2] + [2.5] * 10):
        learner.after_epoch(epoch, ValidationScore(0.5, loss))
        rates.append(learner.optimiser.param_groups[0]["lr"])
    assert rates == [1e-4] * 8 + [5e-5] * 5 + [2.5e-5]


def test_without_validation_rows_it_runs_every_epoch():
    curves = Curves()
    small("imlp-c", use_swa=True, epochs=12, patience=2).fit(blobs(20), NO_ROWS, curves)
    assert [(epoch, score) for epoch, _, _, score in curves.epochs] == [
        (epoch, None) for epoch in range(12)
    ]
