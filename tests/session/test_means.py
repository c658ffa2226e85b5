"""The views `means` and `serving` against statistics/intervals.py."""

import random
import shutil
from dataclasses import astuple
from itertools import product
from uuid import uuid4

import duckdb
import pytest

from labconsole.session import events as ev
from labconsole.session.reading.reader import open_sessions
from labconsole.statistics.intervals import Sample, cost_interval, score_interval
from tests.support import records


def add_run(scene, variant, seconds, score, seed=0, status="done", **conditions):
    run_id = 1 + scene.recorder.next_id("run")  # the scene has begun run 1
    scene.emit(ev.RunQueued, run_id, uuid4().hex, "measure", variant, variant, "{}", None, seed)
    for name, value in conditions.items():
        scene.emit(ev.ConditionSet, run_id, name, str(value))
    scene.emit(ev.RunStarted, run_id, 1, 0, 1, "cpu")
    with scene.recorder.phase("total", run_id=run_id, attempt=1, billed=True):
        scene.meter.draw(seconds)
    scene.emit(ev.ScoreLogged, run_id, 1, "balanced_accuracy", score)
    scene.emit(ev.RunEnded, run_id, 1, status)


def ends(row, name):
    return row[name], row[f"{name}_low"], row[f"{name}_high"]


def test_means_agree_with_python_for_every_design_over_several_sessions(new_scene):
    draw, scenes = random.Random(0), [new_scene("a.duckdb"), new_scene("b.duckdb")]
    designs = [(1, 1, 1), (1, 1, 2), (1, 1, 9), (3, 1, 1), (2, 1, 3), (1, 4, 1), (3, 3, 2)]
    for (seeds, splits, repeats), keep in product(designs, (1, 0.7)):
        for repeat, seed, split in product(range(repeats), range(seeds), range(splits)):
            if draw.random() < keep:
                seconds = 0.1 + 0.01 * repeat + 0.02 * seed + 0.03 * draw.random()
                score = 0.8 + 0.04 * seed + 0.1 * draw.random()
                variant = f"{seeds} {splits} {repeats} {keep}"
                how = {"split": split, "repeat": repeat, "test_size": 0.3}
                add_run(draw.choice(scenes), variant, seconds, score, seed, **how)
    with open_sessions([scene.end() for scene in scenes]) as sessions:
        runs = sessions.query("SELECT * FROM results ORDER BY session, run_id").records()
        means = sessions.query("SELECT * FROM means WHERE kind = 'measure'").records()
    assert len(means) == len({run["variant"] for run in runs}) - 1 > 12
    for row in means:
        own = [run for run in runs if run["variant"] == row["variant"]]
        assert row["runs"] == len(own)
        for name in ("joules", "seconds", "balanced_accuracy"):
            samples = [Sample(run[name], run["seed"], run["split"]) for run in own]
            scored = name == "balanced_accuracy"
            expected = score_interval(samples, 0.3, (0, 1)) if scored else cost_interval(samples)
            assert ends(row, name) == pytest.approx(astuple(expected)[:3], rel=1e-7), row["variant"]


def test_what_says_nothing_of_an_error_gives_no_interval(scene):
    add_run(scene, "once", 0.1, 0.9)
    for index in range(3):
        add_run(scene, "repeated", 0.1 + index / 100, 0.9 + index / 100, repeat=index)
        add_run(scene, "same for every seed", 0.1 + index / 100, 0.9, seed=index)
    add_run(scene, "repeated", 9, 0.1, status="failed")
    add_run(scene, "repeated", 9, 0.1, delay=2)
    path = scene.end()
    shutil.copy(path, "copy.duckdb")
    with open_sessions([path, "copy.duckdb"]) as sessions:
        rows = sessions.query("SELECT * FROM means WHERE kind = 'measure'").records()
    once, repeated, seeded, delayed = rows
    assert [row["runs"] for row in rows] == [1, 3, 3, 1]
    assert ends(once, "joules") == (pytest.approx(5, rel=0.01), None, None)
    assert (repeated["seeds"], repeated["repeats"], seeded["seeds"]) == (1, 3, 3)
    assert 0 < repeated["joules_low"] < repeated["joules"] < repeated["joules_high"]
    assert {row["balanced_accuracy_low"] for row in rows} == {None}
    assert delayed["delay"] == 2
    with duckdb.connect(str(path), read_only=True) as plain:
        stored = plain.sql("SELECT joules_low FROM means WHERE variant = 'repeated'").fetchall()
    assert stored == [(pytest.approx(repeated["joules_low"]),), (None,)]


def test_serving_divides_each_round_by_its_predictions_and_bills_no_run(scene):
    scene.segment(0)
    calls = (100, 104, 97, 101)
    for attempt, batch, count in [(0, 8, 1), *product([1], (1, 8), calls)]:
        with scene.recorder.phase("serve", run_id=1, attempt=attempt) as phase:
            scene.meter.draw(0.2)
        scene.emit(ev.ServingMeasured, 1, attempt, phase.started.phase_id, batch, count, 0.002, 0.1)
    path = scene.end()
    rows = records(path, "SELECT * FROM serving")
    assert [(row["batch"], row["predictions"]) for row in rows] == [(1, 402), (8, 3216)]
    for row in rows:
        expected = cost_interval(Sample(50 * 0.2 / count / row["batch"]) for count in calls)
        assert ends(row, "joules_per_prediction") == pytest.approx(astuple(expected)[:3])
        assert (row["latency_median"], row["latency_p99"]) == (0.002, 0.1)
    assert records(path, "SELECT joules FROM results") == [{"joules": pytest.approx(125)}]
