"""Choosing, running and stopping, with the real runner."""

import asyncio
import json
import re
import threading
import time
from pathlib import Path

import pytest

from labconsole.power.settings import MeterSettings
from labconsole.session.reading.reader import open_sessions
from labconsole.tui.dialogs.base import Question
from labconsole.tui.results.run_dialog import RunDialog
from tests.tui.driving import assert_agrees_with_sql, console, preferences_of
from tests.tui.gated import BROKEN, GATED, Broken


def stored(path, sql):
    with open_sessions([path]) as sessions:
        return sessions.query(sql).rows


async def test_choose_run_read_export_and_quit():
    async with console(preferences_of(models=[])) as user:
        assert "Press r to run" in user.text
        await user.sees("joules estimated")
        assert not Path("sessions").exists()
        await user.press("r")
        assert "No model is chosen" in await user.refusal()
        for name in ("decision-t", "linear"):
            await user.press("slash")
            await user.type(name)
            await user.press("enter", "space", "escape")
        await user.press("r")
        await user.finished(2)
        path = user.main.feeds.live.path
        await user.sees(path.stem)
        await user.sees("★")
        assert re.search(r"model +bal.acc +est. energy\S? +time", user.text)
        await user.sees("> linear")
        assert_agrees_with_sql(user.results, path)

        await user.press("E")
        exported = json.loads(Path(f"{path.stem}-results.json").read_text())
        shown = [(row["variant"], row["joules"], row["energy_source"]) for row in exported]
        rows = stored(path, "SELECT variant, joules, energy_source FROM results")
        assert shown == [pytest.approx(row) for row in rows]

        await user.press("n")
        await user.sees("not recording")
        assert user.results == []
        assert not user.main.pages.outcome.display
        await user.press("q")
        assert not user.app.is_running or user.app._exit
    assert stored(path, "SELECT DISTINCT status FROM results") == [("done",)]


async def test_pause_add_to_the_queue_skip_and_cancel(gate):
    async with console(preferences_of(models=[GATED], seeds=(1, 2, 3)), notifications=True) as user:
        await user.press("r")
        await user.sees("segment 1/3 · train · epoch 5")
        await user.press("p")
        await user.sees("pausing")
        gate.release()
        await user.sees("paused")
        await user.sees("left")
        await user.until(lambda: re.search(r"paused +tests", user.text))  # in the queue
        await user.until(lambda: re.search(r"Gated +paused", user.text))  # and in the results
        await user.press("r")
        await user.sees("Nothing was added")
        user.main.controllers.choosing.set_choices(
            user.main.controllers.choosing.choices.changed(seeds=(2, 3, 4, 5, 6))
        )
        await user.press("r")
        await user.sees("Added 3 runs to the queue.")
        assert [result.run.queued.seed for result in user.results] == [1, 2, 3, 4, 5, 6]
        assert user.main.feeds.current.state().phase is None

        await user.press("p", "3", "down", "k")
        await user.until(lambda: user.statuses[:3] == ["running", "cancelled", "queued"])
        await user.press("4", "k")
        await user.until(lambda: user.statuses[:3] == ["cancelled", "cancelled", "running"])
        await user.press("c", "n")
        assert user.main.feeds.busy
        await user.press("c", "y")
        await user.finished(6)
        assert set(user.statuses) == {"cancelled"}
        await user.sees("0 of 6 runs · 6 cancelled")
        assert "Stopped: 6 cancelled" in user.text
        assert "Finished" not in user.text
        assert_agrees_with_sql(user.results, user.main.feeds.live.path)


async def test_a_plan_is_called_finished_only_once_quitting_needs_no_question(monkeypatch):
    wound_up = threading.Event()

    def next_round(extra_rounds, recording):
        return wound_up.wait(60) and []

    monkeypatch.setattr("labconsole.experiment.runner.repeats.ExtraRounds.next_round", next_round)
    async with console(preferences_of(models=["majority"])) as user:
        await user.press("r")
        await user.sees("1 of 1 run")
        await user.sees("Waiting")
        wound_up.set()
        await user.sees("Finished")
        assert not user.main.feeds.busy


async def test_quitting_mid_run_asks_and_the_session_resumes_once_its_code_is_trusted(gate):
    async with console(preferences_of(models=[GATED])) as user:
        gate.release()
        await user.press("r")
        await user.sees("segment 2/3")
        await user.press("ctrl+c")
        assert isinstance(user.app.screen, Question)
        await user.press("enter")
        assert user.main.feeds.busy
        assert user.main.is_active
        path = user.main.feeds.live.path
        await user.press("q", "y")
    assert stored(path, "SELECT status, segments FROM results") == [("interrupted", 1)]

    async with console() as user:
        await user.press("f4")
        await user.sees("interrupted")
        await user.press("R")
        await user.sees("Trust this code?")
        assert GATED in user.text
        await user.press("n")
        assert user.main.feeds.live.path is None
        await user.press("R")
        await user.sees("Trust this code?")
        gate.release(3)
        await user.press("y")
        await user.until(lambda: user.statuses == ["done"] and not user.main.feeds.busy)
        assert [s.score.segment for s in user.results[0].segments] == [0, 1, 2]
        assert_agrees_with_sql(user.results, path)


async def test_a_failed_run_shows_its_traceback_and_is_retried_and_a_model_is_added(monkeypatch):
    preferences = preferences_of(models=[BROKEN, "decision-tree"], meter=MeterSettings("none"))
    async with console(preferences, notifications=True) as user:
        await user.press("r")
        await user.finished(2)
        assert user.statuses == ["failed", "done"]
        await user.sees("joules are unknown")
        await user.sees("failed. Enter on")
        await user.press("4", "enter")
        assert isinstance(user.app.screen, RunDialog)
        assert "no column [/x]" in user.text
        assert "gated.py" not in user.text
        await user.press("t")
        assert 'gated.py", line' in user.app.screen.prose.text
        await user.press("escape", "escape", "R")
        assert "F tries the failed ones again" in await user.refusal()

        monkeypatch.setattr(Broken, "train", lambda *_: None)
        await user.press("F")
        await user.until(lambda: user.statuses == ["done", "done"] and not user.main.feeds.busy)
        user.main.controllers.choosing.tick("models", "majority")
        await user.press("M")
        await user.sees("Add the ticked models?")
        await user.press("y")
        await user.finished(3)
        assert user.results[2].run.queued.model == "majority"
        assert_agrees_with_sql(user.results, user.main.feeds.live.path)


async def test_quiet_mode_draws_only_between_segments(gate, monkeypatch):
    monkeypatch.setattr("labconsole.tui.frames._QUIET_SECONDS", 0.3)
    async with console(preferences_of(models=[GATED])) as user:

        def training(segment):
            phase = user.main.feeds.current.state().phase
            return phase and (phase.started.phase, phase.started.segment) == ("train", segment)

        await user.press("u", "r")
        await user.until(lambda: training(0))
        frames, samples = user.main.frames.count, user.main.feeds.live.now_us
        await asyncio.sleep(1.5)
        await user.until(lambda: user.main.frames.holding)
        assert user.main.frames.count == frames
        assert next(iter(user.main.feeds.live.samples.values())).end_us > samples
        gate.release()
        await user.until(lambda: training(1))
        assert user.main.frames.count > frames
        assert "1/3" in user.text


async def test_a_dataset_that_is_still_loading_can_be_cancelled(monkeypatch):
    def load_for_ever(source, options, progress, splits):
        while True:
            progress("Downloading", 0.5)
            time.sleep(0.05)

    monkeypatch.setattr("labconsole.experiment.plan.loading.load_splits", load_for_ever)
    async with console() as user:
        await user.press("r")
        await user.sees("Downloading 50%")
        await user.press("c", "y")
        await user.settled()
        assert "Downloading" not in user.text
        assert not Path("sessions").exists()


async def test_bad_input_is_a_dialog_and_leaves_no_session(tmp_path):
    async with console(preferences_of(datasets=["missing.csv"])) as user:
        await user.press("r")
        assert "no file or dataset 'missing.csv'" in await user.refusal()
        await user.press("o")
        await user.app.screen.go_to("meter")
        user.app.screen.inputs["meter"].meter.pick("pmd")
        await user.pilot.pause()
        user.app.screen.inputs["meter"].argument.value = str(tmp_path / "no-such-port")
        await user.press("enter")
        assert "no-such-port" in await user.refusal()
        await user.sees("no meter: press o")
        assert not Path("sessions").exists()


async def test_a_bug_in_a_command_is_a_dialog(monkeypatch):
    async with console() as user:
        monkeypatch.setattr(user.main.pages.power, "next_mode", lambda: 1 / 0)
        await user.press("m")
        assert "ZeroDivisionError" in await user.refusal()
        assert user.main.is_active
