"""What all the modern networks must do with categories, wide tables, numbers and a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from labconsole.errors import LabError
from labconsole.learners import registry
from labconsole.learners.base import Context, Rows
from labconsole.learners.catalogue import modern
from labconsole.learners.deep import chunked
from labconsole.learners.deep.columns import ColumnSplitter, NormalScores
from labconsole.learners.runtime import limit_threads
from tests.learners.deep.mixed import MIXED, context_of, rows_of, small
from tests.learners.pretend_cuda import pretend_cuda
from tests.learners.synthetic import accuracy, even, learn

NAMES = [info.name for info in modern.MODELS]
EAGER = {
    "ft-transformer": {"learning_rate": 0.03},
    "saint": {"learning_rate": 0.01, "dropout": 0},
    "tabtransformer": {"learning_rate": 0.01},
    "node": {"learning_rate": 0.3},
    "tabm": {"learning_rate": 0.03},
    "realmlp": {},
}
TRAIN, TEST = rows_of(MIXED, 192), rows_of(MIXED, 60, seed=1)


@pytest.fixture(scope="module", autouse=True)
def on_one_thread():
    with limit_threads(1):
        yield


def test_columns_are_read_back_with_the_first_level_as_code_0():
    columns = ColumnSplitter(context_of([3, None, 1, 2]))
    x = torch.tensor([[0, 0, 7, 0], [1, 0, -2, 1], [0, 1, 1, 0], [1, 1, 0, 0]], dtype=torch.float)
    numbers, codes = columns(x)
    assert (columns.levels, columns.count) == ([3, 2], 3)
    assert numbers.tolist() == [[7], [-2], [1], [0]]
    assert codes.tolist() == [[0, 0], [1, 1], [2, 0], [2, 0]]


def test_a_category_that_the_warm_up_cuts_short_is_read_as_numbers():
    columns = ColumnSplitter(replace(context_of([3, 9, 4]), features=5))
    assert (columns.levels, columns.numbers) == ([3], 3)


def test_normal_scores_are_normal_and_keep_ties_together():
    skewed = torch.linspace(0, 9, 1000).exp()
    x = torch.stack([skewed, (skewed > skewed[799]).float(), torch.ones(1000)], dim=1)
    scores = NormalScores(3)
    scores.fit(x)
    z = scores(x)
    assert (z[:, 0].diff() > 0).all()
    assert (z[:, 0].mean(), z[:, 0].std()) == pytest.approx((0, 1), abs=0.02)
    assert torch.special.ndtr(z[:, 1].unique()).tolist() == pytest.approx([0.4, 0.9], abs=0.01)
    assert not z[:, 2].any()
    assert torch.equal(scores(torch.tensor([[1e30] * 3, [-1e30] * 3])), z[[-1, 0]])


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_classes_from_a_category(name):
    learner = small(name, context_of(MIXED), epochs=12, batch_size=48, **EAGER[name])
    assert accuracy(learn(learner, TRAIN), TEST) > 0.9


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_numbers_in_their_own_units_and_loads_them(name):
    context = context_of(MIXED, classes=0)
    settings = {"epochs": 12, "batch_size": 48, **EAGER[name]}
    learner, loaded = (small(name, context, **settings) for _ in range(2))
    learn(learner, Rows(TRAIN.x, 5000 + 100.0 * TRAIN.y))
    truth, answers = 5000 + 100.0 * TEST.y, learner.predict(TEST.x)
    assert np.square(answers - truth).mean() < 0.3 * truth.var()
    loaded.load_state(learner.state())
    np.testing.assert_array_equal(loaded.predict(TEST.x), answers)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("table", [[3], [3, *[None] * 1100]], ids=["no numbers", "wide"])
def test_it_takes_any_shape_of_table(name, table):
    if name == "saint":  # its weights grow with the square of the columns: see its own test
        table = table[:60]
    rows = rows_of(table, 4)
    answers = learn(small(name, context_of(table), epochs=1), rows).predict_proba(rows.x)
    np.testing.assert_allclose(answers.sum(axis=1), 1)
    assert answers.std(axis=0).any()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("classes", [3, 0])
def test_it_learns_predicts_and_loads_on_the_gpu(monkeypatch, name, classes):
    context = replace(context_of(MIXED, classes), device="cuda")
    with pretend_cuda(monkeypatch) as gpu:
        first, second = learn(small(name, context, epochs=1), TEST, TEST), small(name, context)
        second.load_state(first.state())
        answers = [learner.predict(TEST.x) for learner in (first, second)]
    assert gpu.operations_on_gpu > 50
    np.testing.assert_array_equal(*answers)


def test_a_batch_in_pieces_gives_the_whole_batch_s_step(monkeypatch):
    rows, answers = even(50), []
    for most in (10**9, 7 * 64):  # the MLP is 64 wide, so 7 rows at once
        monkeypatch.setitem(chunked._MOST_NUMBERS, "cpu", most)
        learner = small("tabtransformer", Context(6, 3), learning_rate=0.01)
        sizes = set()
        learner.module.register_forward_pre_hook(lambda _, x, sizes=sizes: sizes.add(len(x[0])))
        answers.append(learn(learner, rows).predict_proba(rows.x))
    assert sizes == {7, 1}
    np.testing.assert_allclose(*answers, atol=1e-4)


@pytest.mark.parametrize("name", ["ft-transformer", "tabm"])
def test_a_missing_extra_is_named(monkeypatch, name):
    monkeypatch.setattr("labconsole.libraries.find_spec", lambda _: None)
    with pytest.raises(LabError, match=r"pip install -e '\.\[networks\]'"):
        registry.learner_class(name)
