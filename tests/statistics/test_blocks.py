from itertools import pairwise

import numpy as np
import pytest
from scipy import signal, special
from sklearn import metrics

from labconsole.statistics.blocks import MOST_BLOCKS, OTHER, BlockSums
from labconsole.statistics.bootstrap import difference, resample, rows_interval


def predictions(rows, classes, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    answers = random.dirichlet(np.ones(classes), rows)
    answers[np.arange(rows), labels] += random.random(rows) < 0.5
    answers /= answers.sum(axis=1, keepdims=True)
    return labels, answers.argmax(axis=1), answers


@pytest.mark.parametrize("classes", [2, 5])
def test_scores_equal_scikit_learns(classes):
    labels, chosen, answers = predictions(700, classes)
    sums = BlockSums.from_json(BlockSums.of(labels, chosen, answers).to_json())
    top, right = answers.max(axis=1), chosen == labels
    bins = np.minimum((top * 10).astype(int), 9)
    squares = np.square(answers - np.eye(classes)[labels]).sum(axis=1).mean()
    assert sums.scores() == pytest.approx(
        {
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, chosen),
            "f1_macro": metrics.f1_score(labels, chosen, average="macro"),
            "log_loss": metrics.log_loss(labels, answers),
            "accuracy": right.mean(),
            "brier_score": metrics.brier_score_loss(labels, answers[:, 1])
            if classes == 2
            else squares,
            "calibration_error": sum(
                abs(top[bins == b].mean() - right[bins == b].mean()) * np.mean(bins == b)
                for b in set(bins)
            ),
        }
    )
    counts = sums.confusion()
    matrix = [[counts[true, picked] for picked in range(classes)] for true in range(classes)]
    assert matrix == metrics.confusion_matrix(labels, chosen).tolist()


def test_segments_add_up_to_the_whole():
    arrays = predictions(1003, 3)
    edges = [0, 1, 2, 90, 400, 401, 1003]
    parts = [
        BlockSums.of(*(array[start:end] for array in arrays), first_row=start, total_rows=1003)
        for start, end in pairwise(edges)
    ]
    added, whole = BlockSums.total(parts), BlockSums.of(*arrays)
    assert (added.rows, len(added.blocks)) == (1003, MOST_BLOCKS)
    for name, sums in vars(whole.totals).items():
        assert getattr(added.totals, name) == pytest.approx(sums)


def test_size_does_not_grow_with_rows_and_scores_stay_exact():
    small, large = (predictions(rows, 60) for rows in (40_000, 160_000))
    sums = BlockSums.of(*large)
    assert len(sums.to_json()) < 1.25 * len(BlockSums.of(*small).to_json())
    assert sums.scores()["f1_macro"] == pytest.approx(metrics.f1_score(*large[:2], average="macro"))
    assert sums.confusion()[0, OTHER] > 0
    assert sums.confusion().total() == 160_000


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"classes": 1e30, "blocks": []}',
        '{"classes": 2, "blocks": [{"block": 0}]}',
        '{"classes": 2, "blocks": [{"block": 0, "log_loss": 1, "squared_error": 1, '
        '"confusion": [[0, 2, 1]], "calibration": []}]}',
    ],
)
def test_other_text_is_refused(text):
    with pytest.raises(ValueError):
        BlockSums.from_json(text)


def simulated_pair(random, rows, accuracies, memory):
    """Two models that find the same rows hard, and each have good and bad spells of their own."""

    def noise():
        shocks = random.standard_normal(rows)
        shocks[1:] *= np.sqrt(1 - memory**2)
        return signal.lfilter([1], [1, -memory], shocks)

    labels, shared = (random.random(rows) < 0.3).astype(int), noise()
    for accuracy in accuracies:
        right = (shared + noise()) / np.sqrt(2) < special.ndtri(accuracy)
        chosen = np.where(right, labels, 1 - labels)
        sums = BlockSums.of(labels, chosen, np.eye(2)[chosen])
        yield {0: resample([sums], "balanced_accuracy", in_time=memory > 0)}


@pytest.mark.parametrize(("rows", "memory"), [(150, 0.0), (3000, 0.98)])
def test_intervals_cover_the_truth_and_twins_are_seldom_told_apart(rows, memory):
    random, trials = np.random.default_rng(1), 1000
    covered = alone = twins = found = 0
    for _ in range(trials):
        one, twin, worse = simulated_pair(random, rows, (0.8, 0.8, 0.6), memory)
        lead = difference(one, worse)
        low, high = rows_interval(worse)
        covered += lead.low <= 0.2 <= lead.high
        alone += low <= 0.6 <= high
        found += lead.sure
        twins += difference(one, twin).sure
    assert min(covered, alone) >= 0.92 * trials
    assert twins <= 0.07 * trials
    assert found >= trials / 2  # intervals that were merely wide would pass the other two


def test_models_scored_on_other_rows_are_not_compared():
    one, other = (
        {0: resample([BlockSums.of(*predictions(300, 2, seed))], "log_loss")} for seed in (0, 1)
    )
    assert difference(one, other) is None
    assert difference(one, {1: one[0]}) is None
    assert not difference(one, one).sure


def test_seeds_that_disagree_widen_the_interval():
    labels = np.arange(2000) % 2

    def runs(*mistakes):
        chosen = [np.where(np.arange(2000) % 50 < wrong, 1 - labels, labels) for wrong in mistakes]
        return {0: resample([BlockSums.of(labels, c, np.eye(2)[c]) for c in chosen], "accuracy")}

    assert difference(runs(9, 10, 11), runs(14)).sure
    assert not difference(runs(2, 10, 18), runs(14)).sure
