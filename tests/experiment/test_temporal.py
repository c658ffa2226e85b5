"""The temporal protocol: nothing comes from the future, and scores are pooled rightly."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

from labconsole import load_model
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.experiment.plan.delay import Delay
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.streaming.model import StreamModel, unmeasured
from labconsole.learners import registry
from labconsole.learners.base import Context, Monitor
from labconsole.learners.runtime import limit_threads
from labconsole.statistics.blocks import BlockSums
from tests.experiment.models import MEANS, SPY, Spy
from tests.experiment.timed import TorchDrawing, timed_rows, write_rows
from tests.support import column, records

BAYES = "sklearn.naive_bayes:GaussianNB:partial_fit"
TEMPORAL = ("--protocol", "temporal", "--session", "s.duckdb", "--meter", "estimate")
FAMILIES = [
    *("imlp", "imlp-plus", "replay", "mlp", "resnet", "lightgbm", "lightgbm-warm", "xgboost"),
    *("catboost", "linear", "knn", "svm", "random-forest", "majority", "last-label"),
    *("hoeffding-tree", "adaptive-forest", BAYES, "sklearn.linear_model:SGDClassifier", MEANS),
]


def stream_of(x, y, size):
    options = DataOptions(protocol="temporal", segment_size=size)
    return load_stream(write_rows("rows.csv", x, y), options)


def predictions(name, stream, policy, delay):
    quick = registry.model_info(name).quick
    model = StreamModel(name, quick, Context(2, 3), stream, policy, "balanced", Delay(delay))
    made = []
    with limit_threads(1):
        for segment in range(stream.segments):
            made.append(model.predict_segment(segment, unmeasured))
            model.update(segment, Monitor(), unmeasured)
    return [None if each is None else np.column_stack(each) for each in made]


@pytest.mark.parametrize("name", FAMILIES)
def test_no_later_row_or_label_changes_an_earlier_prediction(name):
    if problem := registry.missing_extra(registry.model_info(name)):
        pytest.skip(problem)
    x, y = timed_rows(240)
    y[119] = y[59]
    before = predictions(name, stream_of(x, y, 60), Policy(), delay=0)
    # Every label from segment 1 on, and every row from the middle of that segment on.
    x[90:], y[60:] = x[90:] * 7 + 3, (y[60:] + 1) % 3
    y[60:120] = (y[59] + 1) % 3
    after = predictions(name, stream_of(x, y, 60), Policy(), delay=0)
    assert before[0] is after[0] is None
    np.testing.assert_array_equal(before[1][:30], after[1][:30])
    assert not np.array_equal(before[2], after[2])


@pytest.mark.parametrize("retrain", ["always", "growth:0.5", "drift"])
@pytest.mark.parametrize("delay", [0, 2])
def test_a_label_counts_only_once_its_delay_has_passed(retrain, delay):
    honest, flipped = (
        predictions("linear", stream_of(*timed_rows(1000, flip_at), 100), Policy(retrain), delay)
        for flip_at in (None, 400)
    )
    same = [np.array_equal(*pair) for pair in zip(honest, flipped, strict=True)]
    assert same.index(False) == 4 + 1 + delay


@pytest.mark.parametrize(("delay", "score_from"), [(0, 0), (2, 0), (1, 4)])
def test_scores_equal_a_plain_loop(labconsole, delay, score_from):
    x, y = timed_rows(700, flip_at=450)
    y[300:400] = 0  # so that pooling differs from a mean over segments
    options = ("--segment-size", 100, "--delay", delay, "--score-from", score_from)
    reply = labconsole("run", write_rows("rows.csv", x, y), "--models", BAYES, *TEMPORAL, *options)
    assert reply.status == 0, reply.err

    x = ((x - x[:100].mean(axis=0)) / x[:100].std(axis=0)).astype(np.float32)
    parts, first = np.split(np.arange(700), 7), max(delay + 1, score_from)
    answers = {}
    for segment in range(first, 7):
        model = GaussianNB()
        for learnt in parts[: segment - delay]:
            model.partial_fit(x[learnt], y[learnt], classes=[0, 1, 2])
        answers[segment] = model.predict_proba(x[parts[segment]]).astype(np.float64)
    truth, answer = y[first * 100 :], np.vstack(list(answers.values()))
    answer /= answer.sum(axis=1, keepdims=True)
    chosen = answer.argmax(axis=1)
    own = [
        metrics.recall_score(
            y[parts[s]], p.argmax(1), labels=np.unique(y[parts[s]]), average="macro"
        )
        for s, p in answers.items()
    ]
    expected = {
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, chosen),
        "f1_macro": metrics.f1_score(truth, chosen, average="macro"),
        "log_loss": metrics.log_loss(truth, answer),
        "auc_roc": metrics.roc_auc_score(truth, answer, multi_class="ovr"),
        "prequential_accuracy": metrics.accuracy_score(truth, chosen),
        "brier_score": ((answer - np.eye(3)[truth]) ** 2).sum(axis=1).mean(),
        "mean_balanced_accuracy": np.mean(own),
    }
    [run] = records("s.duckdb", "FROM results")
    assert {key: run[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert (run["protocol"], run["delay"], run["retrain"]) == ("temporal", delay, None)
    segments = records("s.duckdb", "FROM segments ORDER BY segment")
    assert [each["balanced_accuracy"] for each in segments] == pytest.approx([None] * first + own)
    assert [each["retrained"] for each in segments] == [False] * delay + [True] * (7 - delay)
    sums = BlockSums.total(
        map(BlockSums.from_json, column("s.duckdb", "SELECT sums FROM block_sums"))
    )
    assert sums.rows == len(truth)
    assert sums.scores()["balanced_accuracy"] == pytest.approx(run["balanced_accuracy"])


def test_a_segment_is_predicted_and_billed_before_it_is_learnt(labconsole):
    Spy.calls.clear()
    data = write_rows("rows.csv", *timed_rows(400))
    labconsole("run", data, "--models", SPY, *TEMPORAL, "--segment-size", 100, "--delay", 1)
    assert [call[0] for call in Spy.calls[-5:]] == ["fit", "predict", "fit", "predict", "fit"]
    phases = records("s.duckdb", "SELECT phase, segment FROM phases WHERE billed ORDER BY t_start")
    assert [tuple(each.values()) for each in phases] == [
        *(("train", 1), ("infer", 2), ("train", 2), ("infer", 3), ("train", 3))
    ]


@pytest.mark.parametrize("name", ["hoeffding-tree", "river.tree:HoeffdingTreeClassifier"])
def test_with_one_row_segments_a_river_model_scores_as_river_does(labconsole, name):
    pytest.importorskip("river")
    from river import evaluate, tree
    from river.metrics import Accuracy

    x, y = timed_rows(160, flip_at=120)
    options = (
        "--segment-size",
        1,
        "--set",
        f"{name}.grace_period=40",
        "--set",
        f"{name}.tau=0.7",
    )
    reply = labconsole("run", write_rows("rows.csv", x, y), "--models", name, *TEMPORAL, *options)
    assert reply.status == 0, reply.err
    model = tree.HoeffdingTreeClassifier(grace_period=40, tau=0.7)
    rows = [({"a": a, "b": b}, label) for (a, b), label in zip(x.tolist(), y.tolist(), strict=True)]
    theirs = evaluate.progressive_val_score(rows, model, Accuracy()).get()
    assert model.height > 1
    assert column("s.duckdb", "SELECT prequential_accuracy FROM results") == [pytest.approx(theirs)]


def test_the_trivial_baselines_score_as_worked_by_hand(labconsole):
    labels = [0, 0, 1, 1, 1, 1, 0, 1, 0, 0, 0, 1]  # majority says 0, 1, 1; last-label 1, 1, 0
    data = write_rows("rows.csv", timed_rows(12)[0], labels)
    labconsole("run", data, "--models", "majority,last-label", *TEMPORAL, "--segment-size", 3)
    found = column("s.duckdb", "SELECT prequential_accuracy FROM results ORDER BY run_id")
    assert found == pytest.approx([(0 + 1 + 1) / 9, (3 + 1 + 2) / 9])
    assert column("s.duckdb", "SELECT count(note) FROM segments") == [0]


def test_a_delay_that_leaves_nothing_to_score_is_refused_before_the_run(labconsole):
    data = write_rows("rows.csv", *timed_rows(300))
    reply = labconsole(
        "run", data, "--models", MEANS, *TEMPORAL, "--segment-size", 100, "--delay", 2
    )
    assert (reply.status, Path("s.duckdb").exists()) == (2, False)
    assert "--delay" in reply.err


@pytest.mark.parametrize("name", ["linear", MEANS])
def test_a_model_that_has_learnt_one_class_is_marked_as_a_constant_prediction(labconsole, name):
    x, y = timed_rows(90, classes=2)
    y[:30] = 1
    lines = (
        f"{row // 30},{a},c{label}" for row, ((a, _), label) in enumerate(zip(x, y, strict=True))
    )
    Path("batches.csv").write_text("\n".join(["batch,a,y", *lines]))
    models = ("--models", name, *(("--set", f"{name}.decay=0") if name == MEANS else ()))
    options = ("--segment-by", "batch", "--decision", "balanced", "--session", "s.duckdb")
    reply = labconsole("run", "batches.csv", *models, *options)
    notes = column("s.duckdb", "SELECT note FROM segments ORDER BY segment")
    assert notes == ["constant prediction", None, None]
    assert "At segment 1 of 3 the model had learnt only one class" in reply.err


def test_one_right_answer_for_a_segment_of_one_class_is_no_constant_prediction(labconsole):
    day, night = ["0,out", "9,in"] * 15, ["0,out", "1,out"] * 15
    surprise = [*night[1:], "1,in"]
    Path("rooms.csv").write_text("\n".join(["light,y", *day, *night, *surprise]))
    options = ("--protocol", "temporal", "--segment-size", 30, "--session", "s.duckdb")
    reply = labconsole("run", "rooms.csv", "--models", "decision-tree", *options)
    notes = column("s.duckdb", "SELECT note FROM segments ORDER BY segment")
    assert notes == [None, None, "constant prediction"]
    assert "At segment 3 of 3 the model answered every row alike" in reply.err


def test_the_seed_reaches_torch_numpy_and_random(labconsole, blobs):
    def draws(seed):
        labconsole("run", blobs, "--models", "tests.experiment.timed:TorchDrawing", "--seeds", seed)
        return TorchDrawing.draws[-1]

    first, other, again = draws(1), draws(2), draws(1)
    assert first == again
    assert all(np.not_equal(first, other))


def test_a_saved_model_that_learns_the_next_segment_equals_the_longer_run(labconsole):
    x, y = timed_rows(300)
    options = ("--models", MEANS, "--protocol", "temporal", "--segment-size", 100)
    for name, rows in (("short", 200), ("long", 300)):
        data = write_rows(f"{name}.csv", x[:rows], y[:rows])
        assert labconsole("run", data, *options, "--save-models", name).status == 0
    short, long = (
        load_model(*Path(name).iterdir(), allow_import=MEANS) for name in ("short", "long")
    )
    rows = pd.read_csv("long.csv")[200:]
    short.partial_fit(rows, rows["label"])
    np.testing.assert_allclose(short.predict_proba(rows), long.predict_proba(rows), atol=1e-5)
