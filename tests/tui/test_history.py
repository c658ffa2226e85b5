"""The fold of the events, as playback asks for it, against the SQL views."""

from pathlib import Path

import pytest

from labconsole.metrics import AVERAGE_PRECISION, CUSTOM, EPSILON, METRICS, OF_SCENARIOS, Fold
from labconsole.session import events as ev
from labconsole.session.live.history import SessionHistory
from labconsole.session.reading.playback import read_events
from labconsole.session.reading.reader import open_sessions
from labconsole.tui.feeds.feed import read_history
from labconsole.tui.progress.time_left import seconds_left
from tests.tui.driving import assert_agrees_with_sql
from tests.tui.recorded import SECOND, Script, write_comparison


def folded(events):
    history = SessionHistory()
    for event in events:
        history.add(event)
    return history


def troubled_script():
    """A kill, a resume that redoes a segment, a gap, a cancel, a command and a second kill."""
    script = Script()
    dataset = script.dataset("phoneme")
    resumed, holed, skipped, killed, _ = (script.queue(name, dataset) for name in "abcde")
    script.emit(ev.RunQueued, 9, "uid-9", "measure", "make", "make")
    script.phase("idle", 2, 20.0)
    script.start(resumed)
    script.segment(resumed, 0, 0.6)
    script.segment(resumed, 1, 0.1, watts=500.0)
    script.phase("train", 1, 90.0, resumed, 1, 2, ends=False)
    script.open()
    script.phase("idle", 2, 25.0)
    script.start(resumed, attempt=2, first_segment=1)
    for segment in (1, 2, 3):
        script.segment(resumed, segment, 0.7 + segment / 100, attempt=2, coverage=0.9)
    script.end(resumed, attempt=2)
    script.start(holed)
    script.segment(holed, 0, 0.5, seconds=0.001)
    script.segment(holed, 1, 0.6, watts=None)
    script.end(holed, "cancelled")
    script.end(skipped, "cancelled", attempt=0)
    script.start(9)
    script.phase("build", 3, 40.0, 9, 1, None)
    script.end(9)
    script.start(killed)
    script.segment(killed, 0, 0.5)
    script.phase("train", 1, 90.0, killed, 1, 1)
    return script


def test_the_fold_agrees_with_the_results_view_after_kills_gaps_and_a_resume():
    path = troubled_script().write(Path("troubled.duckdb"), closed=False)
    with open_sessions([path]) as sessions:
        results = read_history(sessions).at().results
    assert_agrees_with_sql(results, path)
    statuses = [result.status for result in results]
    assert statuses == ["done", "cancelled", "cancelled", "interrupted", "queued", "done"]
    resumed, holed = results[:2]
    assert resumed.cost.joules == pytest.approx(4 * (50 + 0.05 * 35))
    assert holed.cost.joules is None


def test_any_moment_is_what_folding_only_the_events_before_it_gives():
    events = sorted(troubled_script().events, key=lambda event: event.t_us)
    whole = folded(events)

    def seen(state):
        phase = state.phase and state.phase.started
        results = [(r.status, len(r.segments), r.cost, r.figures) for r in state.results]
        return results, phase, state.epoch, state.idle_watts

    reopened = [event.t_us for event in events if isinstance(event, ev.SessionOpened)][-1]
    killed = max(event.t_us for event in events if event.t_us < reopened)
    for t_us in sorted({event.t_us for event in events} - {killed}, reverse=True)[:-2]:
        before = folded(event for event in events if event.t_us <= t_us)
        assert seen(whole.at(t_us)) == seen(before.at(t_us)), t_us


def test_fifty_watts_for_two_seconds_is_a_hundred_joules():
    script = Script()
    script.emit(ev.RunQueued, 1, "uid", "measure", "sleep", "sleep")
    script.start(1)
    script.phase("command", 2, 50.0, 1, 1, None)
    script.end(1)
    assert folded(script.events).at().results[0].figures["joules"] == 100


def test_an_idle_measured_late_still_gives_net_joules():
    script = Script()
    run_id = script.queue("imlp", script.dataset("phoneme"))
    script.phase("idle", 1, 20.0)
    late = script.events.pop()
    script.start(run_id)
    script.segment(run_id, 0, 0.8)
    script.events.insert(-1, late)
    [result] = folded(script.events).at().results
    assert result.cost.net_joules == pytest.approx(30 + 0.05 * 15)


def test_a_cluster_s_run_keeps_its_source_though_its_meter_is_told_after_its_phases():
    script = Script("estimate")
    run_id = script.queue("imlp", script.dataset("phoneme"))
    script.start(run_id)
    script.segment(run_id, 0, 0.8)
    script.end(run_id)
    at_once = (ev.RunStarted, ev.PhaseStarted, ev.PhaseEnded, ev.EpochFinished)
    before = (ev.SessionOpened, ev.DatasetAdded, ev.RunQueued)
    told = sorted(
        script.events, key=lambda e: (not isinstance(e, before), not isinstance(e, at_once))
    )
    [result] = folded(told).at().results
    assert (result.energy_source, result.cost.joules) == ("estimate", 51.75)


def test_time_left_knows_that_retraining_grows():
    script = Script()
    dataset = script.dataset("phoneme")
    first, _ = (script.queue("mlp", dataset, seed, incremental=False) for seed in (0, 1))
    assert seconds_left(folded(script.events).at().results) is None
    script.start(first)
    script.segment(first, 0, 0.8, seconds=0.95)
    script.segment(first, 1, 0.8, seconds=1.95)
    assert seconds_left(folded(script.events).at().results) == pytest.approx(3 + 4 + 10)


def test_every_figure_of_a_finished_run_is_known():
    path = write_comparison(Path("bench.duckdb"))
    with open_sessions([path]) as sessions:
        history = folded(read_events(sessions))
    keys = [m.key for m in METRICS if m.applies_to("classification") and m.fold is not Fold.RUN]
    figures = history.at().results[0].figures
    # The run has no scenario, privacy budget or metric of the user's, and stores no precision.
    unrecorded = {m.key for m in (*OF_SCENARIOS, EPSILON, CUSTOM, AVERAGE_PRECISION)}
    assert {key for key in keys if figures.get(key) is None} == unrecorded
    during = history.at(7 * SECOND)
    assert (during.current.run.queued.variant, during.idle_watts) == ("imlp", 20)
