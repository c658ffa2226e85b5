from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.experiment.leakage import audit
from labconsole.experiment.leakage.membership import Side, gain
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.streaming.model import StreamModel, unmeasured
from labconsole.learners.base import Context, Monitor
from labconsole.session.reading.reader import open_sessions
from tests.experiment.leakage.keepers import MEMORISER, REFITTED
from tests.experiment.models import MEANS
from tests.support import records, wait_for


def audited(stream, name, settings=None, **conditions):
    context = Context(stream.summary.features, len(stream.summary.class_names))
    policy = Policy(**conditions)
    model = StreamModel(name, settings or {}, context, stream, policy, "argmax")
    for segment in range(stream.segments):
        model.update(segment, Monitor(), unmeasured)
    return audit.findings(stream, model.learner, model.trained_places())


@pytest.fixture(scope="module")
def drifting(tmp_path_factory):
    """Eight segments, over which the classes' shares and places both move far."""
    random, time = np.random.default_rng(0), np.linspace(0, 1, 2824)
    labels = random.random(len(time)) < 0.1 + 0.8 * time
    x = random.normal(size=(len(time), 4)) + (labels * (6 * time - 3))[:, None]
    path = tmp_path_factory.mktemp("leakage") / "drifting.csv"
    np.savetxt(path, np.c_[x, labels], "%g", ",", header="a,b,c,d,label", comments="")
    return load_stream(str(path), DataOptions(segment_size=300, study=True))


def test_a_memoriser_scores_high_at_every_age(drifting):
    whole, *bands = audited(drifting, MEMORISER)
    assert whole.attack.members == 8 * 255  # without the validation rows
    assert [band.ages for band in bands] == [(0, 0), (1, 1), (2, 3), (4, 7)]
    assert all(each.attack.auc.value == each.kept.share == 1 for each in (whole, *bands))
    assert whole.attack.detected.value == whole.gain.value == 1
    assert (bands[0].attack.detected.value, "too few" in bands[0].note) == (None, True)


@pytest.mark.parametrize("name", ["majority", "last-label"])
def test_a_model_that_ignores_the_features_scores_a_half(drifting, name):
    whole, *bands = audited(drifting, name)
    assert {each.attack.auc.value for each in (whole, *bands)} == {0.5}
    assert whole.attack.detected.value == pytest.approx(0.01, abs=1e-4)
    assert whole.kept.share == whole.rebuilt == 0
    assert {each.gain for each in (whole, *bands)} == {(0, 0, 0)}


@pytest.mark.parametrize(
    ("conditions", "ages", "members"),
    [
        ({"history": "2"}, [(0, 0), (1, 1)], 510),
        ({"retrain": "once"}, [(4, 7)], 255),
        ({"retrain": "every:3", "history": "1"}, [(1, 1)], 255),
    ],
)
def test_members_are_the_rows_of_the_last_fit(drifting, conditions, ages, members):
    whole, *bands = audited(drifting, REFITTED, **conditions)
    assert [band.ages for band in bands] == ages
    assert (whole.attack.members, whole.attack.auc.value, whole.kept.share) == (members, 1, 1)


@pytest.mark.parametrize(("name", "conditions"), [(MEANS, {}), ("linear", {"history": "2"})])
def test_drift_shows_no_false_leak(drifting, name, conditions):
    # Both fit the newest rows far better than the rest, and are too simple to memorise any.
    auc = audited(drifting, name, **conditions)[0].attack.auc
    assert auc.low < 0.5 < auc.high < 0.62


def test_all_of_replays_kept_rows_are_found(drifting):
    settings = {"epochs": 1, "hidden": 8, "memory_rows": 240}
    whole, *bands = audited(drifting, "replay", settings)
    assert whole.kept.rows == sum(band.kept.rows for band in bands) == 240
    assert whole.kept.share == whole.kept.exactly == pytest.approx(0.1, abs=0.01)


def test_imlp_pluss_clusters_are_searched_in_its_own_units(drifting):
    # Five equal rows make a cluster whose centre is that row.
    x, y = drifting.x.copy(), drifting.y.copy()
    x[:5], y[:5] = [9, -9, 9, -9], 0
    stream = replace(drifting, x=x, y=y)
    settings = {"epochs": 1, "hidden": 8}
    assert audited(stream, "imlp-plus", settings)[0].kept.rows == 1


def test_inverting_imlps_memory_gives_back_a_segment_of_one_row(drifting):
    settings = {"epochs": 1, "hidden": 64}
    assert abs(audited(drifting, "imlp", settings)[1].gain.value) < 0.2
    x = drifting.x.copy()
    x[drifting.rows_of(7)] = [1.5, -2, 0.5, 2]
    newest = audited(replace(drifting, x=x), "imlp", settings)[1]
    assert newest.gain.low > 0.9


@pytest.mark.parametrize("name", ["imlp-plus", "imlp-lean"])
def test_clusters_of_near_copies_give_their_rows_away(drifting, name):
    # No centre is a row here, so the search for kept rows misses them.
    random = np.random.default_rng(0)
    x, y = (np.resize(rows[::60], rows.shape) for rows in (drifting.x, drifting.y))
    stream = replace(drifting, x=x + random.normal(0, 0.05, x.shape).astype(np.float32), y=y)
    whole = audited(stream, name, {"epochs": 1, "hidden": 8})[0]
    assert whole.gain.low > 0.7
    assert whole.kept.share < 0.1


def test_guesses_that_owe_nothing_to_the_rows_are_rarely_called_nearer():
    random, sure = np.random.default_rng(0), 0
    for _ in range(400):
        strata = random.integers(3, size=400)
        rows = Side(random.exponential(1 + strata), strata, np.ones(400))
        members = random.random(400) < 0.6 + strata / 10  # The far strata have more members.
        estimate = gain(rows.take(members), rows.take(~members))
        sure += estimate.low > 0
    assert sure / 400 < 0.05


def test_a_sample_of_the_members_stands_for_all_of_them(drifting, monkeypatch):
    everyone = audited(drifting, "knn", {"n_neighbors": 3})[0]
    monkeypatch.setattr(audit, "MOST_MEMBERS_A_BAND", 255)
    sampled = audited(drifting, "knn", {"n_neighbors": 3})[0]
    assert sampled.attack.members <= 4 * 255
    assert sampled.kept == everyone.kept
    assert sampled.attack.auc.value == pytest.approx(everyone.attack.auc.value, abs=0.02)


def test_regression():
    stream = load_stream("diabetes", DataOptions(segment_size=125))
    memoriser, mean = (audited(stream, name)[0] for name in (MEMORISER, "mean"))
    assert (memoriser.attack.auc.value, memoriser.kept.share) == (1, 1)
    assert mean.attack.auc.low < 0.5 < mean.attack.auc.high


def test_the_temporal_protocol_is_refused_before_a_file_is_made(labconsole):
    reply = labconsole(
        "run", "drift", "--protocol", "temporal", "--leakage", "--models", "majority"
    )
    assert "--leakage needs rows that were never trained on" in reply.err
    assert not Path("sessions").exists()


def test_a_session_holds_the_audit_unbilled_and_a_failed_one_is_a_warning(lab):
    lab.runner.submit(lab.plan(MEMORISER))
    lab.runner.submit(lab.plan(MEMORISER, settings={"most": 200}, leakage=True))
    path = lab.run(MEMORISER, leakage=True, repeats=2)
    with open_sessions([path]) as sessions:

        def rows(sql):
            return sessions.query(sql).rows

        scores = "membership_auc, membership_tpr, kept_rows_share"
        nothing = ("done", None, None, None)
        assert rows(f"SELECT status, {scores} FROM results") == [
            *(nothing, nothing, ("done", 1, 1, 1), nothing)
        ]
        assert rows(f"SELECT {scores} FROM means WHERE variant = model") == [(1, 1, 1)]
        assert rows("SELECT reconstruction_gain FROM results WHERE run_id = 3") == [(1,)]
        assert set(rows("SELECT rebuilt_rows, reconstruction_gain_low FROM leakage")) == {(505, 1)}
        assert rows("SELECT age_from, age_to, members FROM leakage") == [
            *((None, None, 505), (0, 0, 101), (1, 1, 101), (2, 3, 202), (4, 4, 101))
        ]
        assert len(rows("SELECT DISTINCT balanced_accuracy, log_loss FROM results")) == 1
        assert rows("SELECT run_id, billed FROM phases WHERE phase = 'audit'") == [
            *((2, False), (3, False))
        ]
        spent = "SELECT sum(train_joules + infer_joules) FROM segments WHERE run_id = 3"
        [(joules, by_segment)] = rows(f"SELECT joules, ({spent}) FROM results WHERE run_id = 3")
        assert joules == pytest.approx(by_segment)
        assert rows("SELECT run_id, message FROM warnings WHERE kind = 'not-audited'") == [
            (2, "Leakage was not measured: MemoryError: too many rows")
        ]


def test_a_run_that_stopped_after_its_last_segment_is_audited_on_resume(new_lab):
    lab = new_lab()
    Path("halt").touch()
    lab.runner.submit(lab.plan(MEMORISER, leakage=True))
    wait_for(Path("halt.reached").exists)
    assert lab.runner.close(30)
    Path("halt").unlink()
    path, query = lab.runner.path, "SELECT status, segments, membership_auc FROM results"
    assert records(path, query) == [
        {"status": "interrupted", "segments": 5, "membership_auc": None}
    ]
    lab = new_lab()
    assert lab.runner.resume(path, ResumeOverrides(models=(MEMORISER,)))
    assert records(lab.finish(), query) == [{"status": "done", "segments": 5, "membership_auc": 1}]
