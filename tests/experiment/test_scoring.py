from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from labconsole.experiment.streaming import scoring
from labconsole.experiment.streaming.objective import Objective
from labconsole.experiment.streaming.pool import Pool
from labconsole.tasks import task_of


@pytest.mark.filterwarnings("ignore")
@given(seed=st.integers(0, 10**6), classes=st.integers(2, 6), rows=st.integers(2, 80))
def test_metrics_equal_scikit_learns(seed, classes, rows):
    random = np.random.default_rng(seed)
    labels = random.integers(0, classes, rows)
    weights = random.integers(0, 4, (rows, classes)) + np.eye(classes)[random.integers(0, 2, rows)]
    probabilities = weights / weights.sum(axis=1, keepdims=True)  # with ties and zeros
    chosen = probabilities.argmax(axis=1)
    scores = SimpleNamespace(**scoring.score(labels, scoring.Prediction(probabilities, chosen)))
    assert scores.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(labels, chosen)
    )
    assert scores.f1_macro == pytest.approx(metrics.f1_score(labels, chosen, average="macro"))
    loss = metrics.log_loss(labels, probabilities, labels=range(classes))
    assert scores.log_loss == pytest.approx(loss)
    present = np.unique(labels)
    if len(present) == 1:
        assert scores.auc_roc is None
    elif classes == 2:
        assert scores.auc_roc == pytest.approx(metrics.roc_auc_score(labels, probabilities[:, 1]))
    elif len(present) == classes:
        auc = metrics.roc_auc_score(labels, probabilities, multi_class="ovr")
        assert scores.auc_roc == pytest.approx(auc)
    else:
        each = [metrics.roc_auc_score(labels == one, probabilities[:, one]) for one in present]
        assert scores.auc_roc == pytest.approx(np.mean(each))


@given(seed=st.integers(0, 10**6), classes=st.integers(2, 4))
def test_rows_that_come_in_batches_score_as_they_do_together(seed, classes):
    random = np.random.default_rng(seed)
    labels = np.sort(random.integers(0, classes, 150))[:: 1 if seed % 2 else -1]
    labels[::7] = random.integers(0, classes, len(labels[::7]))
    weights = random.integers(1, 5, (len(labels), classes))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    chosen = probabilities.argmax(axis=1)
    pooled = scoring.Scorer(classes)
    for rows in np.split(np.arange(150), np.unique(random.integers(1, 150, 20))):
        pooled.add(labels[rows], scoring.Prediction(probabilities[rows], chosen[rows]))
    together = scoring.score(labels, scoring.Prediction(probabilities, chosen))
    assert pooled.scores() == pytest.approx(together)


@given(seed=st.integers(0, 10**6), classes=st.sampled_from([0, 2, 4]), longest=st.integers(1, 12))
def test_segments_that_are_pooled_in_groups_score_as_their_rows_do(seed, classes, longest):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, longest + 1, 24)
    ends = sizes.cumsum()
    weights = random.integers(1, 4, (ends[-1], max(classes, 1)))  # Many scores are tied.
    labels = random.integers(0, classes or 3, ends[-1])
    answer = weights / weights.sum(axis=1, keepdims=True) if classes else weights[:, 0] / 2

    def predicted(rows):
        return labels[rows], scoring.Prediction(answer[rows], task_of(classes).decide(answer[rows]))

    pool, alone, pooled = Pool(classes, Objective(), ends[-1]), [], []
    for group in np.split(np.arange(24), np.unique(random.integers(1, 24, 3))):
        rows = slice(ends[group[0]] - sizes[group[0]], ends[group[-1]])
        scored = pool.add_segments(*predicted(rows), sizes[group], rows.start)
        assert scored.sums.rows == sizes[group].sum()
        alone, pooled = alone + scored.scores, pooled + scored.pooled
    for segment, (size, end) in enumerate(zip(sizes, ends, strict=True)):
        assert alone[segment] == pytest.approx(scoring.score(*predicted(slice(end - size, end))))
        expected = scoring.score(*predicted(slice(end)))
        if classes and segment + 1 not in (1, 2, 4, 8, 16, 24):
            del expected["average_precision"]
        assert pooled[segment] == pytest.approx(expected)


def test_backward_transfer_and_forgetting_on_a_table_worked_by_hand():
    retention = scoring.Retention(np.array([0, 1, 2]), 3)
    assert retention.add([0.8, 0.99, 0.1]) == (None, None)
    assert retention.add([0.9, 0.7, 0.2]) == pytest.approx((0.1, -0.1))
    # Since learning: 0.5 - 0.8 and 0.6 - 0.7. Since their best: 0.9 - 0.5 and 0.7 - 0.6.
    assert retention.add([0.5, 0.6, 1.0]) == pytest.approx((-0.2, 0.25))


def test_a_segment_without_test_rows_has_no_accuracy():
    retention = scoring.Retention(np.array([0, 0, 2]), 3)
    np.testing.assert_equal(retention.accuracies(np.array([True, False, True])), [0.5, np.nan, 1])
