import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from labconsole.experiment.streaming import scoring


@pytest.mark.filterwarnings("ignore")
@given(seed=st.integers(0, 10**6), classes=st.integers(2, 6), rows=st.integers(2, 80))
def test_metrics_equal_scikit_learns(seed, classes, rows):
    random = np.random.default_rng(seed)
    labels = random.integers(0, classes, rows)
    weights = random.integers(0, 4, (rows, classes)) + np.eye(classes)[random.integers(0, 2, rows)]
    probabilities = weights / weights.sum(axis=1, keepdims=True)  # with ties and zeros
    chosen = probabilities.argmax(axis=1)
    scores = scoring.score(labels, chosen, probabilities)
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


def test_the_balanced_decision_divides_by_the_shares_seen_and_skips_unseen_classes():
    probabilities = np.array([[0.7, 0.2, 0.1], [0.95, 0.04, 0.01]])
    seen = np.array([0] * 9 + [1])
    assert scoring.decide(probabilities, seen, "argmax").tolist() == [0, 0]
    assert scoring.decide(probabilities, seen, "balanced").tolist() == [1, 0]


def test_backward_transfer_and_forgetting_on_a_table_worked_by_hand():
    retention = scoring.Retention(np.array([0, 1, 2]), 3)
    assert retention.add([0.8, 0.99, 0.1]) == (None, None)
    assert retention.add([0.9, 0.7, 0.2]) == pytest.approx((0.1, -0.1))
    # Since learning: 0.5 - 0.8 and 0.6 - 0.7. Since their best: 0.9 - 0.5 and 0.7 - 0.6.
    assert retention.add([0.5, 0.6, 1.0]) == pytest.approx((-0.2, 0.25))


def test_a_segment_without_test_rows_has_no_accuracy():
    retention = scoring.Retention(np.array([0, 0, 2]), 3)
    assert retention.accuracies(np.array([True, False, True])) == [0.5, None, 1.0]


@pytest.mark.parametrize("answer", [[[1.0]], [[np.nan, 1]], [[2, -1]], [[0.2, 0.2]]])
def test_an_answer_that_is_no_probabilities_is_refused(answer):
    with pytest.raises(ValueError, match="probabilities"):
        scoring.checked(answer, 1, 2)
