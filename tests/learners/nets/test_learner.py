import sys

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from labconsole.errors import Cancelled, LabError
from labconsole.learners.base import Monitor, Rows
from labconsole.learners.catalogue.networks import MODELS
from labconsole.learners.registry import learner_class
from tests.learners.nets.streams import (
    NO_ROWS,
    Curves,
    accuracy,
    assert_same_state,
    blobs,
    small,
    stream,
)

EVERYTHING_ON = {
    "use_batch_norm": True,
    "use_swa": True,
    "use_weight_decay": True,
    "use_dropout": True,
    "use_skip": True,
    "skip_type": "ShakeDrop",
    "augmentation": "MixUp",
}
LITTLE_NOISE = {"epsilon": 100}  # These streams have too few rows to learn from at the default.


@pytest.fixture(params=MODELS, ids=lambda info: info.name)
def make(request):
    info = request.param
    assert learner_class(info.name).incremental == info.incremental
    extra = {
        name: value
        for name, value in (
            EVERYTHING_ON | {"memory_rows": 120, "window": 2} | LITTLE_NOISE
        ).items()
        if name in info.parameters
    }
    return lambda **settings: small(info.name, **extra, **settings)


def test_it_learns(make):
    learner = stream(make(learning_rate=0.02, epochs=8), range(2))
    assert accuracy(learner, blobs(200, 77)) > 0.85


def test_only_the_seed_decides_and_torchs_own_state_is_left_alone(make):
    generator = torch.get_rng_state()
    first = stream(make(), range(3))
    assert torch.equal(torch.get_rng_state(), generator)
    assert sys.float_info.min / 2 > 0
    torch.manual_seed(1)
    with torch.no_grad():
        assert_same_state(first, stream(make(), range(3)))
    x = blobs(10).x
    assert not np.allclose(first.predict_proba(x), stream(make(seed=1), range(3)).predict_proba(x))


def test_resuming_after_every_segment_is_exact(make):
    unbroken, resumed, x = make(), make(), blobs(10).x
    for segment in range(4):
        saved = stream(resumed, [segment]).state()
        resumed = make()
        resumed.load_state(saved)
        expected = stream(unbroken, [segment]).predict_proba(x)
        np.testing.assert_array_equal(resumed.predict_proba(x), expected)
        assert_same_state(resumed, unbroken)


def test_awkward_segments_all_train(make):
    learner = make(batch_size=128)
    constant = Rows(np.zeros_like(blobs(30).x), blobs(30).y)
    backwards = Rows(*(array[::-1] for array in blobs(100)))
    backwards.x.flags.writeable = False
    for train, validation in [
        (blobs(40, classes=[1]), blobs(5, classes=[1])),
        (blobs(40, classes=[0, 2]), blobs(5, classes=[1])),
        (blobs(129), NO_ROWS),
        (backwards, blobs(1)),
        (Rows(*(array[::-1] for array in blobs(1))), blobs(1)),
        (constant, constant),
    ]:
        before = learner.state()["weights.head.bias"]
        learner.fit(train, validation, Monitor())
        assert not np.array_equal(learner.state()["weights.head.bias"], before)
        assert all(np.isfinite(array).all() for array in learner.state().values())
        x = np.vstack([blobs(3).x, np.full((1, 6), 3e38, np.float32)])
        probabilities = learner.predict_proba(x)
        assert probabilities.shape == (4, 3)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert learner.predict_proba(NO_ROWS.x).shape == (0, 3)


def test_it_can_be_cancelled_within_an_epoch(make):
    class Impatient(Curves):
        checks = 0

        def check(self):
            self.checks += 1
            if self.checks == 3:
                raise Cancelled

    learner, monitor, generator = stream(make(), [0]), Impatient(), torch.get_rng_state()
    with pytest.raises(Cancelled):
        stream(learner, [1], rows=500, monitor=monitor)
    assert not monitor.epochs
    assert torch.equal(torch.get_rng_state(), generator)
    assert not learner.module.training


def test_the_monitor_gets_each_epoch_and_the_best_is_the_one_kept():
    learner, curves = small("mlp", epochs=40, patience=4, learning_rate=0.02), Curves()
    train, validation = blobs(60), blobs(40, 1)
    learner.fit(train, validation, curves)
    numbers, train_losses, _, scores = zip(*curves.epochs, strict=True)
    assert numbers == tuple(range(np.argmax(scores) + 5))
    assert train_losses[-1] < train_losses[0]
    predicted = learner.predict_proba(validation.x).argmax(axis=1)
    assert balanced_accuracy_score(validation.y, predicted) == pytest.approx(max(scores))


@pytest.mark.filterwarnings("error")
def test_divergence_is_an_error_and_not_a_result():
    x, y = blobs(80)
    with pytest.raises(LabError, match="diverged"):
        small("mlp", hidden=64).fit(Rows(np.sign(x) * 3e38, y), blobs(10), Monitor())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_it_learns_on_cuda_and_loads_on_the_cpu(make):
    learner, loaded = stream(make(device="cuda", learning_rate=0.02, epochs=8), range(3)), make()
    loaded.load_state(learner.state())
    rows = blobs(200, 77)
    assert accuracy(learner, rows) > 0.85
    np.testing.assert_allclose(
        loaded.predict_proba(rows.x), learner.predict_proba(rows.x), atol=1e-4
    )
