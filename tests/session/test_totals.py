"""The fold of the events, the SQL views, and the declarations that both follow."""

import math
from dataclasses import replace

import pytest

from labconsole import conditions, metrics
from labconsole.session import events as ev
from labconsole.session import views
from labconsole.session.live.fold import SessionTotals
from labconsole.session.live.history import SessionHistory
from labconsole.session.reading.playback import read_events
from labconsole.session.reading.reader import open_sessions
from tests.session.written import Writer, write_both_tasks, write_every_kind


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    path = write_every_kind(tmp_path_factory.mktemp("kinds") / "kinds.duckdb")
    with open_sessions([path], alpha=3) as opened:
        yield opened


@pytest.fixture(scope="module")
def runs(sessions):
    return sessions.query("FROM results").records()


def folded(sessions, fold=SessionHistory, **options):
    history = fold(**options)
    for event in read_events(sessions):
        history.add(event)
    return history.at().results if fold is SessionHistory else history


def assert_same(totals, run):
    shared = totals.row.keys() & run.keys()
    assert shared >= {*metrics.BY_KEY, *conditions.BY_NAME, "comparison_key", "energy_note"}
    assert {key: totals.row[key] for key in shared} == pytest.approx({k: run[k] for k in shared})


def test_the_fold_equals_the_results_view(sessions, runs):
    for totals, run in zip(folded(sessions, alpha=3), runs, strict=True):
        assert_same(totals, run)
        assert conditions.comparison_key(run) == run["comparison_key"]


def test_totals_that_are_asked_for_at_each_event_end_as_the_view_does(sessions, runs):
    history = SessionHistory(alpha=3)
    for event in read_events(sessions):
        history.add(event)
        history.at()
    for t_us in range(history.end_us, 0, -history.end_us // 20):  # Playback goes back and forth.
        history.at(t_us)
    for run in history.runs.values():
        run.touch(history.end_us)
    history.add(replace(history.runs[1].conditions[-1], t_us=history.end_us))
    for totals, run in zip(history.at().results, runs, strict=True):
        assert_same(totals, run)


def test_the_fold_equals_the_segments_and_block_sums_views(sessions):
    results = folded(sessions)
    parts = [(part, cost) for part in ("train", "infer") for cost in ("seconds", "joules")]
    columns = ", ".join(f"{part}_{cost}" for part, cost in parts)
    stored = sessions.query(f"SELECT {columns}, balanced_accuracy FROM segments").rows
    segments = [segment for totals in results for segment in totals.segments]
    for segment, row in zip(segments, stored, strict=True):
        costs = [getattr(segment.cost(part), cost) for part, cost in parts]
        assert (*costs, segment.value("balanced_accuracy")) == pytest.approx(row)
    sums = [text for (text,) in sessions.query("SELECT sums FROM block_sums WHERE run_id = 1").rows]
    assert results[0].blocks == sums == ["sums 1.0", "sums 1.1", "sums 2.2", "sums 2.3"]


def test_a_history_of_totals_only_frees_the_segments_and_keeps_the_figures(sessions, runs):
    history = folded(sessions, SessionTotals, alpha=3)
    history.add(ev.ConditionSet(10**9, 1, "disturbed", "true"))
    done = history.runs[1].result()
    assert (done.segments, history.runs[1].phases, done.conditions["disturbed"]) == ([], [], True)
    assert done.figures == pytest.approx({key: runs[0][key] for key in done.figures})


def test_a_temporal_run_is_pooled_and_its_segments_keep_their_own_scores(sessions, runs):
    run = runs[0]
    assert (run["balanced_accuracy"], run["mean_balanced_accuracy"]) == pytest.approx((0.8, 0.75))
    assert (run["train_joules"], run["infer_joules"], run["joules"]) == pytest.approx(
        (102, 20, 122)
    )
    asked = [run[name] for name in ("protocol", "delay", "retrain", "history", "test_size")]
    assert asked == ["temporal", 1, "drift", "2", None]
    # The one fit came before any score, and is charged to the first segment that has one.
    expected = (0.6 / math.log10(100 + 1 + 30 + 1) + 0.9 / math.log10(1 + 30 + 1)) / 2
    assert run["netscore_ba"] == pytest.approx(expected)
    assert run["energy_note"] == "too short for this meter"  # and not the replaced attempt's mark
    sql = "SELECT balanced_accuracy, retrained, infer_joules, note FROM segments WHERE run_id = 1"
    assert sessions.query(sql).rows == [
        (None, False, 0, None),
        (None, True, 0, None),
        (0.6, False, 10, "constant"),
        (0.9, False, 10, "constant"),
    ]


def test_netscore_floors_r_squared_and_passes_over_a_segment_without_one(tmp_path):
    with open_sessions([write_both_tasks(tmp_path / "both.duckdb")]) as both:
        runs = both.query("FROM results").records()
        for totals, run in zip(folded(both), runs, strict=True):
            assert_same(totals, run)
    # The second segment was scored, so its 100 J are not passed on to the third.
    terms = (0, 0.5 / math.log10(150 + 1), 0.75 / math.log10(200 + 1))
    names = ("task", "r2", "netscore_r2", "netscore_ba", "membership_auc")
    assert [[run[name] for name in names] for run in runs[:2]] == [
        ["classification", None, None, pytest.approx(0.7 / math.log10(50 + 1)), 0.625],
        ["regression", 0.75, pytest.approx(sum(terms) / 3), None, None],
    ]


def test_conditions_are_typed_and_take_their_defaults(runs):
    names = ("protocol", "retrain", "split", "repeat", "test_size", "disturbed", "tags", "commit")
    assert [[run[name] for name in names] for run in runs[1:]] == [
        ["holdout", None, 1, 2, 0.3, True, None, None],
        [None, None, None, 0, None, False, "depth=3, lr=0.1", "f00"],
    ]
    assert (runs[1]["traceback"], runs[1]["energy_note"]) == ("Traceback: line 3", "stuck channel")


def test_a_users_run_has_its_logged_scores_and_counts_its_segments_once(sessions, runs):
    run = runs[2]
    assert (run["joules"], run["train_joules"], run["infer_joules"]) == (200, 50, None)
    assert (run["balanced_accuracy"], run["log_loss"], run["auc_roc"]) == (0.75, 0.5, None)
    assert sessions.query("SELECT value FROM scores WHERE name = 'perplexity'").rows == [(12,)]


def test_samples_share_a_key_and_anything_else_splits_it(runs):
    run = runs[1]
    for condition in conditions.CONDITIONS:
        other = run | {condition.name: False if condition.type is bool else condition.type(9)}
        same = conditions.comparison_key(other) == run["comparison_key"]
        assert same == (condition.effect.name in ("SAMPLE", "NOTE")), condition.name
    from_a_data_frame = run | {"threads": 2.0, "retrain": math.nan}
    assert conditions.comparison_key(from_a_data_frame) == run["comparison_key"]


@pytest.fixture
def more_declared(monkeypatch):
    metric = replace(metrics.F1, key="kappa")
    condition = conditions.Condition("fan", "fan {}", conditions.Effect.METER, int, 1)
    for module, names, added in (
        (metrics, ("METRICS", "SEGMENT_METRICS"), metric),
        (conditions, ("CONDITIONS", "STORED", "APART"), condition),
    ):
        for name in names:
            monkeypatch.setattr(module, name, (*getattr(module, name), added))
    monkeypatch.setitem(metrics.BY_KEY, "kappa", metric)
    monkeypatch.setitem(conditions.BY_NAME, "fan", condition)
    views._templates.cache_clear()
    yield
    views._templates.cache_clear()


def test_a_new_metric_or_condition_needs_only_its_declaration(
    sessions, runs, more_declared, tmp_path
):
    writer = Writer()
    writer.start(1, fan="3")
    writer.segment(1, 0, 0.7, scores={"kappa": 0.4})
    with open_sessions([writer.write(tmp_path / "new.duckdb"), sessions.file().path]) as both:
        found = both.query("FROM results WHERE run_id = 1 ORDER BY session DESC")
        assert set(found.columns) == {*runs[0], "fan", "kappa"}
        assert [(row["fan"], row["kappa"]) for row in found.records()] == [(3, 0.4), (1, None)]
        assert folded(both)[0].row["comparison_key"] == found.records()[0]["comparison_key"]
