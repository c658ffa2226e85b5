import math
from dataclasses import fields

import duckdb
import numpy as np
import pytest

from labconsole.experiment.recording.idle import Baselines
from labconsole.notices.base import restore
from labconsole.notices.meters import BadReadings, Saturated
from labconsole.power.readings import Gap
from labconsole.power.sampler import Sampler
from labconsole.power.sampling.timeline import Timeline
from labconsole.session import events as ev
from labconsole.session.reading.playback import read_events, read_samples
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.track import Track
from tests.session.scripted import ScriptedMeter
from tests.support import column, records, wait_for


def test_fifty_watts_for_two_seconds_is_100_joules_live_in_replay_and_in_sql(scene, labconsole):
    scene.segment(0)
    path = scene.end()
    live = [event for event in scene.heard if isinstance(event, ev.PhaseMeasured)]
    assert (live[0].joules, live[0].cpu_joules, live[0].gpu_joules) == pytest.approx((100, 80, 20))
    assert "train 2.00 s 100 J emul." in labconsole("--replay", path, "--verbose").out
    with duckdb.connect(path, read_only=True) as plain:
        assert plain.sql("SELECT train_joules FROM segments").fetchall() == [(pytest.approx(100),)]
        watts = plain.sql("SELECT DISTINCT watts, cpu_watts, gpu_watts FROM power").fetchall()
    assert watts == [pytest.approx((50, 40, 10))]


def test_results_sum_the_segments_and_netscore_follows_the_method(scene):
    scene.segment(0, accuracy=0.6, loss=0.9)
    scene.segment(1, train=4.0, accuracy=0.8, loss=0.5)
    with scene.phase("train", 2):  # never finished, so never counted
        scene.meter.draw(1)
    path = scene.end()
    for alpha in (1, 10):
        [run] = records(path, "SELECT * FROM results", alpha=alpha)
        first, second = (math.log10(train + alpha * 25 + 1) for train in (100, 200))
        assert run["netscore_ba"] == pytest.approx((0.6 / first + 0.8 / second) / 2)
        assert run["netscore_ll"] == pytest.approx((1 / 0.9 / first + 1 / 0.5 / second) / 2)
        assert (run["joules"], run["seconds"], run["segments"]) == pytest.approx((350, 7, 2))
        assert (run["balanced_accuracy"], run["log_loss"]) == (0.8, 0.5)


def test_half_a_millisecond_between_samples_is_marked_everywhere(scene, labconsole):
    scene.meter.draw(0.0109, watts=100)
    scene.segment(0, train=1.6, infer=0.0005)
    path = scene.end()
    [infer] = records(path, "SELECT * FROM phases WHERE phase = 'infer'")
    assert (infer["joules"], infer["samples"]) == (pytest.approx(0.05), 0)
    for view in ("phases WHERE phase = 'infer'", "segments", "results"):
        assert column(path, f"SELECT energy_note FROM {view}") == ["under-sampled"]
    assert "0.0500 J emul.*" in labconsole("--replay", path, "--verbose").out


@pytest.mark.parametrize("derive", [False, True])
def test_a_gap_leaves_joules_unknown_or_marked_and_is_warned_of(scene, derive):
    with scene.phase("train"):
        scene.meter.draw(3)
        scene.meter.lose(1)
    with scene.phase("infer"):
        scene.meter.lose(1)
    scene.score(0)
    scene.meter.draw(0.1)
    scene.segment(1)
    path = scene.end()
    phases = records(path, "SELECT * FROM phases", derive=derive)
    assert [phase["joules"] for phase in phases] == pytest.approx([200, None, 100, 25])
    assert phases[0]["coverage"] == pytest.approx(0.75, abs=1e-3)
    assert phases[0]["energy_note"] == "partly covered"
    [run] = records(path, "SELECT * FROM results", derive=derive)
    assert (run["joules"], run["netscore_ba"], run["train_joules"]) == (
        None,
        None,
        pytest.approx(300),
    )
    assert len(records(path, "FROM gaps")) == 2
    assert column(path, "SELECT kind FROM warnings") == ["gap"]


def test_segments_are_stored_while_the_meter_is_away(scene):
    away_since = scene.meter.now_us
    for name in ("train", "infer"):
        with scene.phase(name):
            scene.meter.now_us += 500_000
    scene.score(0)
    scene.meter.report(Gap(away_since, scene.meter.now_us, "unplugged", ongoing=True))
    scene.recorder.sync()
    assert records(scene.path, "SELECT segments, joules FROM results") == [
        {"segments": 1, "joules": None}
    ]
    scene.meter.lose(0.1)
    assert column(scene.end(), "SELECT reason FROM gaps") == ["unplugged"]


def test_a_segment_is_neither_stored_nor_announced_before_its_energy(scene):
    for name in ("train", "infer"):
        with scene.phase(name):
            scene.meter.now_us += 100_000
    scene.score(0)
    beats = len(scene.heard)
    wait_for(lambda: [event for event in scene.heard[beats:] if isinstance(event, ev.Heartbeat)])
    assert not records(scene.path, "FROM segment_scores")
    assert not [event for event in scene.heard if isinstance(event, ev.SegmentFinished)]
    scene.meter.draw(0.01)
    scene.recorder.sync()
    assert column(scene.path, "SELECT infer_joules FROM segments") == [pytest.approx(5)]


def test_net_energy_uses_the_latest_idle_and_a_drift_is_warned_of(scene):
    baselines, waited = Baselines(), []
    for number, idle_watts in enumerate((20, 20, 25)):
        scene.meter.draw(0.01, idle_watts)
        baselines.take(scene.recorder, 60, lambda s: (waited.append(s), scene.meter.draw(s)))
        scene.meter.draw(0.01, 50)
        scene.segment(number)
    path = scene.end()
    assert waited == [60, 5, 5]
    assert column(path, "SELECT train_net_joules FROM segments") == pytest.approx(
        [60, 60, 50], 1e-3
    )
    [message] = column(path, "SELECT message FROM warnings WHERE kind = 'idle-drift'")
    assert "from 20.0 W to 25.0 W" in message


def test_a_meters_notice_is_stored_once_for_its_run(scene):
    scene.recorder.sync()
    for _ in range(3):
        scene.meter.report(Saturated("EPS1"))
    scene.recorder.sync()
    assert records(scene.end(), "SELECT kind, run_id FROM warnings") == [
        {"kind": "saturation", "run_id": 1}
    ]


def test_notices_of_one_kind_are_each_stored_unless_only_their_figures_differ(scene):
    said = [BadReadings("wrong voltage", name, 9.5, 12) for name in ("EPS1", "EPS2")]
    said.append(BadReadings("negative power", "EPS1"))
    scene.recorder.sync()
    for notice in (*said, BadReadings("wrong voltage", "EPS1", 10.1, 12)):
        scene.meter.report(notice)
    scene.recorder.sync()
    rows = records(scene.end(), "SELECT kind, message, details FROM warnings")
    assert len(rows) == len(said)
    assert {restore(**row) for row in rows} == set(said)


def test_playback_gives_the_events_and_samples_that_listeners_got(scene):
    scene.segment(0)
    scene.meter.lose(0.5)
    scene.segment(1)
    with open_sessions([scene.end()]) as sessions:
        events, chunks = read_events(sessions), list(read_samples(sessions))
        for kind in set(ev.STORED_EVENTS) - {ev.SegmentFinished, ev.ScoreLogged}:
            stored = sessions.query(f"SELECT * EXCLUDE (session) FROM {kind.table}").columns
            assert stored == [field.name for field in fields(kind)]
    live = [event for event in scene.heard if isinstance(event, ev.Stored)]
    told = [event for event in live if not isinstance(event, ev.Heartbeat) or event.closed]
    assert len(events) == len(told)
    assert [event for event in told if event not in events] == []
    samples = [event for event in scene.heard if isinstance(event, ev.PowerSamples)]
    assert len({chunk.stretch_id for chunk in chunks}) == 2
    for name in ("t_us", "watts"):
        played, heard = (np.concatenate([getattr(c, name) for c in cs]) for cs in (chunks, samples))
        np.testing.assert_array_equal(played, heard)


def test_a_faulty_listener_costs_no_data(scene):
    scene.recorder.committer.listener = lambda _: 1 / 0
    scene.segment(0)
    assert column(scene.end(), "SELECT joules FROM results") == [pytest.approx(125)]


def test_a_backlog_after_a_stall_is_kept_and_a_mute_sampler_is_given_up_on():
    meter = ScriptedMeter()
    opened = Track.describe(meter.info, t_us=0, meter_id=1)
    origin_us = meter.now_us - 20_000
    timeline, ordered = Timeline(origin_us), Sampler()
    track = Track(ordered, opened, origin_us, int)

    def drain(now_us):
        ordered.drain = lambda: timeline.accept(meter.drain(), origin_us + now_us)
        return track.drain(now_us)

    drain(20_000)
    assert not drain(40_000_000).stored
    meter.draw(40)
    assert len(drain(40_020_000).raw[0].batch.t_us) == 25_000
    warnings = [event for second in range(60, 70) for event in drain(second * 10**6).stored]
    assert [warning.kind for warning in warnings] == ["outage"]
