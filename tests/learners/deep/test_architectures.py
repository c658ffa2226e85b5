"""What makes each deep baseline that model. Only the first 3 features say anything."""

import numpy as np
import pytest
import torch

from labconsole.learners.base import Context
from labconsole.learners.deep.danet import AbstractLayer
from labconsole.learners.deep.layers import BatchNorm, Dropout
from labconsole.learners.deep.qhadam import QHAdam
from labconsole.learners.deep.sparse import entmax15
from labconsole.learners.deep.vime import corrupt
from labconsole.learners.registry import create_learner, model_info
from labconsole.learners.runtime import limit_threads
from tests.learners.synthetic import Rows, accuracy, even, fitted

TRAIN, TEST = even(512, features=12), even(150, seed=1, features=12)
TEST_X = torch.from_numpy(TEST.x)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    with limit_threads(1):
        yield


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def linear(inputs, outputs):
    return (inputs + 1) * outputs


def abstract(inputs, outputs):
    return 5 * inputs + 10 * outputs * (inputs + 2)


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        (
            "resnet",
            linear(12, 128)
            + 2 * (256 + linear(128, 256) + linear(256, 128))
            + 256
            + linear(128, 3),
        ),
        ("stg", 12 + linear(12, 60) + linear(60, 20) + linear(20, 3)),
        ("vime", linear(12, 12) + linear(12, 100) + 4 * linear(100, 100) + linear(100, 3)),
        (
            "tabnet",
            2 * 12 + 96 * (12 + 2 * 48) + 6 * (3 * 96 * 48 + 6 * 192) + 5 * 26 * 12 + 24 * 3,
        ),
        (
            "danet",
            abstract(12, 32)
            + 7 * abstract(64, 32)
            + 8 * (abstract(32, 64) + abstract(12, 64))
            + linear(64, 256)
            + linear(256, 512)
            + linear(512, 3),
        ),
    ],
)
def test_the_defaults_have_tabzillas_layer_sizes(name, weights):
    module = create_learner(name, Context(12, 3)).module
    assert sum(each.numel() for each in module.parameters()) == weights


def test_tabnet_masks_are_sparse_differ_by_row_and_find_the_features():
    small = {"n_steps": 2, "n_shared": 1, "n_independent": 1, "momentum": 0.2}
    tabnet = fitted("tabnet", TRAIN, epochs=30, **small)
    masks = torch.stack(tabnet.module.decide(TEST_X)[1]).detach()
    torch.testing.assert_close(masks.sum(2), torch.ones(2, 150))
    assert (masks == 0).float().mean() > 0.5
    assert masks.std(1).max() > 0.1
    assert masks[..., :3].mean() > 2 * masks[..., 3:].mean()
    assert accuracy(tabnet, TEST) > 0.9


def test_tabnets_prior_steers_a_step_from_the_features_already_used():
    def reused(gamma):
        module = create_learner("tabnet", Context(12, 3), {"gamma": gamma}).module.train()
        first, second, *_ = module.decide(TEST_X)[1]
        return (first * second).sum(1).mean()

    assert reused(1) < 0.6 * reused(10)


def test_tabnet_pays_for_its_masks_entropy():
    def loss(weight):
        tabnet = create_learner("tabnet", Context(12, 3), {"lambda_sparse": weight})
        return tabnet.loss(TEST_X, torch.from_numpy(TEST.y)), tabnet.module.decide(TEST_X)[1]

    (plain, masks), (penalised, _) = loss(0), loss(1)
    torch.testing.assert_close(
        penalised - plain, torch.special.entr(torch.stack(masks)).sum() / 750
    )


def test_a_folded_abstract_layer_equals_its_groups_one_by_one():
    layer = AbstractLayer(12, 4, groups=5)
    masks = entmax15(layer.mask_scores)
    total = 0
    for group in range(5):
        values, gates = (
            torch.nn.BatchNorm1d(4)((TEST_X * masks[group]) @ weight.T + 0.3)
            for weight in layer.weight[:, group]
        )
        total = total + (gates.sigmoid() * values).relu()
    torch.testing.assert_close(layer(TEST_X, masks), total, atol=1e-4, rtol=0)


def test_danet_masks_are_sparse_and_move_to_the_features():
    danet = fitted("danet", TRAIN, blocks=2, width=16, epochs=10, learning_rate=0.05)
    masks = danet.module.masks()
    on_rows = torch.cat([masks[block.shortcut] for block in danet.module.blocks]).detach()
    torch.testing.assert_close(on_rows.sum(1), torch.ones(10))
    assert (on_rows == 0).any()
    assert on_rows[:, :3].mean() > 2 * on_rows[:, 3:].mean()
    assert accuracy(danet, TEST) > 0.9


def test_danet_lowers_its_rate_every_20_epochs():
    danet = create_learner("danet", Context(12, 3), {"blocks": 1})
    danet.optimiser = danet.make_optimiser()
    for epoch in range(59):
        danet.after_epoch(epoch, None)
    assert danet.optimiser.param_groups[0]["lr"] == pytest.approx(0.008 * 0.95**2)


@pytest.mark.parametrize("name", ["tabnet", "danet"])
def test_a_step_on_the_joined_vector_is_the_step_on_each_parameter(name):
    quick = model_info(name).quick
    joined, apart = (create_learner(name, Context(12, 3), quick) for _ in range(2))
    x, y = TEST_X.double(), torch.from_numpy(TEST.y)
    joined.max_grad_norm = 0.01
    joined.module.double()
    joined.optimiser = joined.make_optimiser()
    weights = list(apart.module.double().parameters())
    optimiser = apart.optimiser_of(weights)
    for _ in range(3):
        joined.step(x, y)
        optimiser.zero_grad()
        apart.loss(x, y).backward()
        assert torch.nn.utils.clip_grad_norm_(weights, 0.01) > 0.01
        optimiser.step()
    joined.release()
    torch.testing.assert_close(joined.module.state_dict(), apart.module.state_dict())


def test_qhadam_follows_its_formula():
    weight = torch.randn(5, dtype=torch.float64, requires_grad=True)
    optimiser = QHAdam([weight], lr=0.1, weight_decay=0.01, nu=0.8)
    expected, mean, square = weight.detach().clone(), 0, 0
    for step in range(1, 6):
        weight.grad = torch.randn_like(weight)
        gradient = weight.grad + 0.01 * expected
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        numerator = 0.2 * gradient + 0.8 * mean / (1 - 0.9**step)
        expected -= 0.1 * numerator / ((square / (1 - 0.999**step)).sqrt() + 1e-8)
        optimiser.step()
        torch.testing.assert_close(weight.detach(), expected)


def test_a_resnet_block_adds_to_its_input():
    resnet = fitted("resnet", TRAIN, epochs=3)
    assert accuracy(resnet, TEST) > 0.9
    block, x = resnet.module[1], torch.randn(4, 128)
    assert not torch.equal(block(x), x)
    for tensor in block.branch[4].parameters():
        torch.nn.init.zeros_(tensor)
    assert torch.equal(block(x), x)


def test_stg_closes_the_gates_of_noise_columns():
    stg = fitted("stg", TRAIN, epochs=80, batch_size=64, lam=0.3)
    gates = stg.module.gates()
    assert gates[:3].min() > 0.9
    assert gates[3:].max() == 0
    other_noise = np.hstack([TEST.x[:, :3], TEST.x[::-1, 3:]])
    np.testing.assert_array_equal(stg.predict_proba(other_noise), stg.predict_proba(TEST.x))
    assert accuracy(stg, TEST) > 0.9
    assert stg.build().train().gates().std() > 0.2 > stg.build().eval().gates().std()


def test_vimes_corruption_swaps_cells_within_their_column():
    x = torch.arange(1200.0).view(200, 6)
    random = np.random.default_rng(0)
    half = corrupt(x, 3, 0.5, random)
    assert (half % 6 == x % 6).all()
    assert (half != x).float().mean() == pytest.approx(0.5, abs=0.04)
    assert not torch.equal(half[0], half[1])
    whole = corrupt(x, 1, 1.0, random)[0]
    assert torch.equal(whole.sort(0).values, x)
    assert not torch.equal(whole[:, 0] + 1, whole[:, 1])


def test_vimes_pretraining_lowers_its_own_loss_without_labels_and_is_then_frozen():
    vime = fitted("vime", TRAIN, epochs=1)
    losses = vime.pretraining_losses
    assert len(losses) == 10
    assert losses[-1] < 0.9 * losses[0]
    relabelled = fitted("vime", Rows(TRAIN.x, TRAIN.y[::-1]), epochs=2)
    assert torch.equal(relabelled.module.encoder.weight, vime.module.encoder.weight)
    untrained = fitted("vime", TRAIN, epochs=1, pretrain_epochs=0)
    assert not torch.equal(untrained.module.encoder.weight, vime.module.encoder.weight)


def test_vimes_consistency_loss_steadies_it_under_corruption():
    copies = corrupt(TEST_X, 5, 0.5, np.random.default_rng(0))

    def unsteadiness(beta):
        vime = fitted("vime", TRAIN, epochs=12, depth=2, learning_rate=0.005, beta=beta)
        assert accuracy(vime, TEST) > 0.85
        return vime.module(copies).softmax(2).var(0).mean()

    assert unsteadiness(6) < 0.7 * unsteadiness(0)


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropout, ones = Dropout(0.25), torch.ones(100, 100)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.03)
    assert torch.equal(dropout.eval()(ones), ones)


def test_ghost_batches_are_normalised_apart():
    expected = torch.cat([torch.nn.BatchNorm1d(12)(part) for part in TEST_X.split(50)])
    torch.testing.assert_close(BatchNorm(12, ghost_rows=50)(TEST_X), expected)
