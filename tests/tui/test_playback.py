"""Sessions played back, and their results."""

import csv
from pathlib import Path

import numpy as np
import pytest

from labconsole.power.readings import SampleBatch
from labconsole.session import events as ev
from labconsole.session.writing.store import RawSamples, Store
from labconsole.tui.results.run_dialog import RunDialog
from tests.tui.driving import console
from tests.tui.recorded import LAYOUT, SECOND, Script


def column(user, name):
    results = user.main.pages.results
    [wanted] = [each for each in results.columns if each.name == name]
    return [wanted.value(row) for row in results.table.rows]


async def test_browse_play_seek_step_and_leave(comparison):
    Path("sessions/notes.duckdb").write_text("not a session")
    async with console(size=(120, 40)) as user:
        await user.press("f4")
        await user.sees("6/7")
        assert "unreadable" in user.text
        await user.press("enter")
        assert "not a labconsole session" in await user.refusal()
        await user.press("down", "enter")
        await user.sees("7 of 7 runs")
        feed = user.main.feeds.playback
        assert "emulated 100 Hz 1 gap" in user.text

        await user.press("g")
        await user.type("soon")
        await user.press("enter")
        assert "not a time" in user.text
        await user.type("0:06.3")
        await user.press("enter")
        await user.sees("imlp · phoneme · seed 42  segment 1/4 · train · epoch 2")
        await user.sees("50.0 W emul.")
        assert "idle 20.0 W" in user.text
        await user.press("]", "]", "]", "[")
        assert len(user.results[0].segments) == 2
        await user.sees("run 53.5 J emul.")

        await user.press("m")
        await user.sees("■ GPU 8.0 W emul.")
        await user.press("m", "plus")
        await user.sees("■ EPS1")
        assert "channels · 2 h" in user.text

        await user.pilot.click("PlaybackBar", offset=(62, 0))
        assert 0.4 < feed.now_us / feed.history.end_us < 0.6
        await user.press(*[">"] * 5, "p")
        await user.until(lambda: feed.at_end and not feed.playing)
        assert feed.speed == 100

        await user.press("P")
        await user.until(lambda: user.main.feeds.playback is None)
        plan = user.main.controllers.choosing.choices.plan
        assert (plan.seeds, plan.meter.spec) == ((7,), "estimate")
        await user.sees("not recording")


async def test_sort_average_open_and_export(comparison):
    async with console(session=comparison, size=(200, 60)) as user:
        await user.sees("● lightgbm")
        assert "○ mlp" in user.text
        await user.press("s", "s", "s")
        accuracies = column(user, "balanced_accuracy")
        assert accuracies == [*sorted(accuracies[:-1], reverse=True), None]
        await user.press("S")
        assert column(user, "balanced_accuracy") == [*sorted(accuracies[:-1]), None]
        table = user.main.pages.results.table
        heading = next(line for line in user.text.splitlines() if "bal.acc ▲" in line)
        await user.pilot.click(table, offset=(heading.index("energy") - table.region.x, 0))
        assert column(user, "variant")[:2] == ["imlp", "imlp"]

        await user.press("end", "enter")
        assert "ValueError: no column [/x] [bold]here" in user.text
        assert "A segment of [/x] lacks a class." in user.text
        await user.press("escape", *["right"] * 7)
        for title in ("prequential", "backward transfer", "forgetting", "kept state"):
            assert title in user.text

        await user.press("a", "e", "e")
        assert column(user, "datasets") == [2, 2, 2]
        with Path("bench-means-2.csv").open() as file:
            rows = list(csv.DictReader(file))
        assert [(row["variant"], float(row["joules"])) for row in rows[:1]] == [("imlp", 107)]
        await user.press("home", "enter", "enter")
        assert isinstance(user.app.screen, RunDialog)
        assert user.text.count("25.0 J emul.") == 4
        assert "window=10" in user.text


@pytest.mark.parametrize(("key", "is_full"), [("w", False), ("X", True)])
async def test_one_key_writes_the_report(comparison, key, is_full):
    async with console(session=comparison, notifications=True) as user:
        await user.press(key)
        await user.sees("The report is")
        [page] = Path("reports/bench").glob("*.html")
        assert "lightgbm" in page.read_text()
        assert (page.parent / "figures/pareto.pdf").exists() == is_full


async def test_a_file_that_is_being_recorded_is_followed(monkeypatch):
    monkeypatch.setattr("labconsole.tui.feeds.playback._FOLLOW_SECONDS", 0.1)
    monkeypatch.setattr("labconsole.tui.feeds.playback._FOLLOW_SHARE", 1)
    script, store = Script(), Store.create(Path("growing.duckdb"))

    def commit(since_us, watts):
        t_us = np.arange(since_us, script.t_us, 10_000)
        batch = SampleBatch(LAYOUT, t_us, np.full((len(t_us), 2), watts * 5, np.int32), None)
        store.write(script.events, [RawSamples(1, 1, batch)])
        script.events = []
        return script.t_us

    run_id = script.queue("imlp", script.dataset("phoneme", segments=2))
    script.start(run_id)
    script.segment(run_id, 0, 0.7)
    so_far_us = commit(0, 30)
    try:
        async with console(session=store.path) as user:
            await user.sees("following")
            await user.sees("30.0 W")
            assert user.statuses == ["running"]
            script.segment(run_id, 1, 0.9)
            script.end(run_id)
            script.emit(ev.Heartbeat, SECOND, 0.0, 0.0, True)
            commit(so_far_us, 60)
            await user.sees("0.900")
            await user.sees("60.0 W")
            store.close()
            await user.sees("paused")
    finally:
        store.close()
