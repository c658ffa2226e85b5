"""What makes each modern network that model."""

from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

from labconsole.learners import registry
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.deep import realmlp
from labconsole.learners.deep.node import ObliviousTrees
from labconsole.learners.deep.realmlp_inputs import RobustScaling
from labconsole.learners.deep.sparse import entmax15, entmoid15, long_entmax15
from labconsole.learners.deep.transformer import Attention
from labconsole.learners.runtime import limit_threads
from tests.learners.deep.mixed import MIXED, context_of, rows_of, small
from tests.learners.synthetic import learn

CONTEXT, ROWS = context_of(MIXED), rows_of(MIXED, 40)
X, Y = torch.from_numpy(ROWS.x), torch.from_numpy(ROWS.y)
A_NUMBER = 2  # the feature that holds the first numeric column


@pytest.fixture(autouse=True)
def seeded_and_on_one_thread():
    with limit_threads(1), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def passing(part, module, x):
    """What `part` takes and gives when `module` is run."""
    seen = []
    with part.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0], output))):
        module(x)
    return seen[0]


def nudged(feature):
    x = X.clone()
    x[:, feature] += 1
    return x


def test_ft_transformer_has_one_token_for_each_column_and_one_to_read():
    module = small("ft-transformer", CONTEXT).module
    before, after = (module.tokens(*module.columns(x)) for x in (X, nudged(A_NUMBER)))
    assert before.shape == (40, 1 + len(MIXED), 8)
    assert (before != after).any(2).any(0).tolist() == [False, True] + [False] * 5
    assert len(before[:, 4].unique(dim=0)) == 3  # the first category's levels


def test_ft_transformer_at_its_defaults_is_its_authors_default():
    rtdl = pytest.importorskip("rtdl_revisiting_models")
    ours = registry.create_learner("ft-transformer", CONTEXT).module
    defaults = rtdl.FTTransformer.get_default_kwargs()
    theirs = rtdl.FTTransformer(
        n_cont_features=3, cat_cardinalities=[3, 12, 2], d_out=3, **defaults
    ).eval()
    theirs.load_state_dict(ours.transformer.state_dict())
    torch.testing.assert_close(ours(X), theirs(*ours.columns(X)))


def assert_same_values_and_gradients(ours, plain, inputs):
    torch.testing.assert_close(ours, plain)
    weights = torch.randn_like(plain)
    gradients = (
        torch.autograd.grad(result, inputs, weights, retain_graph=True, materialize_grads=True)
        for result in (ours, plain)
    )
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (MIXED, {"blocks": 3}),
        (MIXED, {"blocks": 1}),
        ([3, 4], {"blocks": 2, "heads": 1}),
        ([None] * 3, {"blocks": 2, "attention_dropout": 0}),
        ([None] * 1025, {"blocks": 2}),
    ],
)
def test_ft_transformer_trains_as_its_authors_package_does(table, settings):
    # The package's last feed-forward layer would draw dropout for tokens that nothing reads.
    module = small("ft-transformer", context := context_of(table), dropout=0, **settings).module
    module.double().train()
    for weight in module.parameters():  # The biases start at 0, which would hide them.
        weight.data += torch.randn_like(weight) / 10
    x = torch.randn(3, context.features, dtype=torch.float64)
    torch.manual_seed(1)
    ours = module(x)
    torch.manual_seed(1)
    plain = module.transformer(*(part if part.numel() else None for part in module.columns(x)))
    assert_same_values_and_gradients(ours, plain, list(module.parameters()))


def test_attention_is_torch_s_with_and_without_the_fused_kernel():
    ours, theirs = Attention(8, 2, 4, dropout=1e-12), nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight, theirs.out_proj = ours.project.weight, ours.join
    x = torch.randn(3, 5, 8)
    for training in (False, True):
        torch.testing.assert_close(ours.train(training)(x), theirs(x, x, x)[0])


def test_tabtransformer_embeds_each_category_in_the_context_of_the_others_only():
    module = small("tabtransformer", CONTEXT).module
    other_level = X.clone()
    other_level[:, :2] = X[:, :2].flip(1)
    plain, number, level = (
        passing(module.transformer, module, x)[1] for x in (X, nudged(A_NUMBER), other_level)
    )
    assert plain.shape == (40, 3, 4)
    assert torch.equal(plain, number)
    assert (plain != level).any(2).any(0).all()


def test_tabtransformer_without_categories_is_layer_norm_and_an_mlp():
    module = small("tabtransformer", Context(20, 3)).module
    x = torch.randn(5, 20)
    assert not any(isinstance(each, Attention) for each in module.modules())
    assert [layer.out_features for layer in module.mlp[::2]] == [80, 40, 3]
    torch.testing.assert_close(module(x), module.mlp(nn.functional.layer_norm(x, [20])))


def test_tabtransformer_does_not_normalise_a_lone_number_away():
    module = small("tabtransformer", Context(1, 3)).module
    assert len(module(torch.tensor([[0.0], [1.0]])).unique(dim=0)) == 2


@pytest.mark.parametrize("name", ["saint", "tabtransformer"])
def test_a_wide_table_gets_narrow_tokens_and_small_batches(name):
    def sizes(table):
        settings = registry.create_learner(name, context_of(table)).settings
        return settings["width"], settings["batch_size"]

    assert sizes([5] * 49) == (32, 128)
    assert sizes([None] * 50) == (8, 64)


def test_saint_s_weights_stay_bounded_on_a_wide_table():
    learner = registry.create_learner("saint", Context(5000, 3))
    with torch.device("meta"):
        assert sum(each.numel() for each in learner.build().parameters()) < 10**8


def test_saint_trains_with_attention_among_rows():
    x = X.clone().requires_grad_()
    small("saint", CONTEXT, dropout=0).module.train()(x)[0, 0].backward()
    assert x.grad[:, A_NUMBER].all()


@pytest.mark.parametrize("stages", [1, 2])
def test_saint_predicts_a_row_whatever_rows_come_with_it(stages):
    learner = learn(small("saint", CONTEXT, stages=stages, batch_size=8), ROWS)
    many = rows_of(MIXED, 300, seed=1).x
    together = learner.predict_proba(many)
    for some in (slice(0, 1), slice(270, 271), slice(None, None, -7)):
        np.testing.assert_allclose(learner.predict_proba(many[some]), together[some], atol=1e-6)
    many[1:] = 3e38
    np.testing.assert_allclose(learner.predict_proba(many)[0], together[0], atol=1e-6)


def test_saint_predicts_a_row_as_one_of_a_batch_of_training_rows():
    module = learn(small("saint", CONTEXT, dropout=0, batch_size=8), ROWS).module
    kept, row = module.kept_rows, nudged(A_NUMBER)[:1]
    assert (kept[:, None] == X).all(2).any(1).tolist() == [True] * 7
    predicted = module(row)
    torch.testing.assert_close(predicted, module.train()(torch.cat([kept, row]))[-1:])
    kept[:, A_NUMBER] += 5
    assert not torch.allclose(module.eval()(row), predicted)


@pytest.mark.parametrize("name", ["saint", "node", "danet"])
def test_the_work_that_predictions_share_follows_the_weights(name):
    def assert_up_to_date():
        afresh = learner.module(X).softmax(1).detach()  # With gradients, nothing is cached.
        for _ in range(2):
            np.testing.assert_allclose(learner.predict_proba(ROWS.x), afresh, atol=1e-6)

    learner = small(name, CONTEXT, learning_rate=0.1, epochs=6)
    for rows in (ROWS, rows_of(MIXED, 40, seed=1)):
        learner.fit(rows, Rows(ROWS.x, ROWS.y[::-1]), Monitor())
        assert_up_to_date()
    learner.load_state(learn(small(name, CONTEXT), ROWS).state())
    assert_up_to_date()


@pytest.mark.parametrize("spread", [0.01, 1, 30])
def test_entmax_without_a_sort_has_the_same_values_and_gradients(spread):
    scores, weights = (spread * torch.randn(6, 3000)).requires_grad_(), torch.randn(6, 3000)
    quick, exact = long_entmax15(scores), entmax15(scores)
    torch.testing.assert_close(quick, exact, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(each, scores, weights) for each in (quick, exact))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_entmoid_is_entmax_of_two():
    z = torch.linspace(-3, 3, 25, requires_grad=True)
    plain = entmax15(torch.stack([z, 0 * z], dim=1))[:, 0]
    assert_same_values_and_gradients(entmoid15(z), plain, z)


@pytest.mark.parametrize(("depth", "channels"), [(1, 2), (6, 3), (5, 6), (3, 20)])
def test_node_trees_weigh_every_leaf_by_the_path_to_it(depth, channels):
    trees = ObliviousTrees(inputs=4, trees=3, depth=depth, channels=channels).double()
    x = torch.randn(4, 7, dtype=torch.float64, requires_grad=True)
    right = entmoid15((trees.chosen(x) - trees.thresholds) / trees.log_scales.exp())
    paths = torch.tensor(list(product([False, True], repeat=depth)))
    leaves = torch.where(paths[:, :, None], right[:, None], 1 - right[:, None]).prod(2)
    assert_same_values_and_gradients(trees(x), trees.responses @ leaves, [x, *trees.parameters()])


def test_a_sharp_node_tree_is_an_oblivious_decision_tree():
    tree = ObliviousTrees(inputs=4, trees=1, depth=3, channels=2).requires_grad_(False)
    features, thresholds = [2, 0, 3], torch.tensor([0.5, -0.5, 0.25])
    tree.choices.copy_(10 * torch.eye(4)[features])
    tree.thresholds.copy_(thresholds[:, None])
    tree.log_scales.fill_(-10)
    x = torch.tensor(list(product([-1.0, 1.0], repeat=4)))
    leaves = ((x[:, features] > thresholds) * torch.tensor([4, 2, 1])).sum(1)
    torch.testing.assert_close(tree(x.T)[0], tree.responses[0][:, leaves])


def test_node_starts_with_every_split_inside_the_data_and_soft():
    module = small("node", CONTEXT).module.requires_grad_(False)
    module.start_from(X, Monitor())
    inputs = [passing(group, module, X)[0] for group in module.groups]
    for group, x in zip(module.groups, inputs, strict=True):
        splits = (group.chosen(x) - group.thresholds) / group.log_scales.exp()
        torch.testing.assert_close(splits.abs().amax(2), torch.ones(4, 2), atol=1e-4, rtol=0)
        assert splits.abs().amin(2).max() < 1e-4
        group.responses.fill_(1)
        torch.testing.assert_close(group(x), torch.ones(4, 4, 40))


def test_node_s_layers_are_densely_connected_and_all_trees_are_averaged():
    module = learn(small("node", CONTEXT, layers=3, trees=6), ROWS).module
    inputs, outputs = zip(*(passing(group, module, X) for group in module.groups), strict=True)
    assert len(inputs[0]) == 3 + 3 + 12 + 2  # the numbers, and an indicator for every level
    assert torch.equal(inputs[2], torch.cat([inputs[0], *(o.flatten(0, 1) for o in outputs[:2])]))
    torch.testing.assert_close(module(X), torch.cat(outputs).mean(0)[:3].T)


def test_tabm_s_members_share_their_matrices():
    def weights(members):
        module = small("tabm", CONTEXT, members=members, width=128, blocks=3).module
        return sum(each.numel() for each in module.parameters())

    assert weights(8) < 1.5 * weights(1)


def test_tabm_trains_its_members_apart_and_averages_their_probabilities():
    learner = learn(small("tabm", CONTEXT, members=4), ROWS)
    members = learner.module(X).detach().unbind(1)
    assert len(torch.stack(members).unique(dim=0)) == 4
    losses = torch.stack([nn.functional.cross_entropy(each, Y) for each in members])
    torch.testing.assert_close(learner.loss(X, Y), losses.mean())
    mean = torch.stack(members).softmax(2).mean(0)
    np.testing.assert_allclose(learner.predict_proba(ROWS.x), mean, atol=1e-6)


def test_realmlp_scales_robustly_and_clips_smoothly():
    x = torch.tensor([[0.0, 1, 2, 3, 1e30], [0, 0, 0, 0, 4], [7, 7, 7, 7, 7]]).T
    scaling = RobustScaling(3)
    scaling.fit(x)
    scaled = torch.tensor([[-1, -0.5, 0, 0.5, 1e9], [0, 0, 0, 0, 2], [0] * 5]).T
    torch.testing.assert_close(scaling(x), scaled / (1 + (scaled / 3) ** 2).sqrt())


def test_realmlp_embeds_numbers_and_large_categories_and_starts_units_at_variance_1():
    network = small("realmlp", CONTEXT, depth=2).module.network
    network.start_from(X)
    assert network.inputs(X).shape == (40, 3 * 4 + 3 + 1 + 8)
    for layer in network.layers[::3]:
        sums = passing(layer, network, X)[1]
        torch.testing.assert_close(sums.std(0, correction=0), torch.ones(sums.shape[1]))
        assert ((sums.amin(0) < 0) & (sums.amax(0) > 0)).all()


def test_realmlp_follows_its_schedules_with_a_rate_for_each_kind_of_parameter():
    learner, seen = small("realmlp", CONTEXT, epochs=60), []

    class Watching(Monitor):
        def epoch(self, *_):
            groups = learner.optimiser.param_groups
            grouped = sum(len(group["params"]) for group in groups)
            assert grouped == len(list(learner.module.parameters()))
            rates = [group["lr"] for group in groups]
            seen.append([*rates, groups[0]["weight_decay"], learner.module.network.dropout.rate])

    learn(learner, ROWS, monitor=Watching())
    rates, strengths = np.array(seen)[:, :4], np.array(seen)[:, 4:]
    np.testing.assert_allclose(rates.max(axis=0), [0.04, 0.24, 0.004, 0.004], rtol=0.01)
    assert np.count_nonzero(np.diff(np.sign(np.diff(rates[:, 0]))) < 0) == 4
    assert [realmlp.four_cycles(end / 15) for end in (0, 1, 3, 7, 15)] == pytest.approx([0] * 5)
    assert (strengths[:30] == [0.02, 0.15]).all()
    assert (strengths[-1] < 1e-3).all()


def test_realmlp_smooths_labels_and_keeps_numbers_within_those_it_saw():
    learner = learn(small("realmlp", CONTEXT, epochs=80, dropout=0), ROWS)
    assert learner.predict_proba(ROWS.x).max(axis=1).mean() == pytest.approx(0.933, abs=0.02)
    learner = learn(small("realmlp", context_of(MIXED, 0)), Rows(ROWS.x, ROWS.y + 10.0))
    learner.module.network.layers[-1].weight.data *= 1000
    answers = learner.predict(ROWS.x)
    assert (answers.min(), answers.max()) == pytest.approx((10, 12))
