"""`h` estimates how long the choices would take."""

from pathlib import Path

import psutil

from labconsole.data.sources import catalogue
from tests.tui.driving import console, preferences_of
from tests.tui.gated import GATED


def probes():
    children = psutil.Process().children()
    return [c for c in children if c.status() != "zombie" and "estimate" in " ".join(c.cmdline())]


async def test_it_names_what_is_not_downloaded_and_records_nothing():
    absent = catalogue.TASKS[0].name
    async with console(preferences_of(["digits", absent], ["majority"])) as user:
        await user.press("h")
        await user.sees("Estimated time")
        estimate = user.app.screen.estimate
        [run] = estimate.runs.values()
        assert (run.high > 0, run.unknown) == (True, ())
        assert estimate.extras[absent].unknown
        assert not Path("sessions").exists()
        assert not probes()


async def test_a_resume_is_estimated_for_the_runs_that_are_left_and_then_started():
    async with console(preferences_of(models=["majority", "decision-tree"])) as user:
        await user.until(lambda: user.main.feeds.live.state().meter)
        user.main.feeds.live.runner.pause()
        await user.press("r")
        await user.until(lambda: len(user.results) == 2)
        path = user.main.feeds.live.path
        await user.press("q", "y")
    async with console(session=path) as user:
        await user.press("h")
        await user.sees("Estimated time")
        assert [j.run.model for j in user.app.screen.estimate.runs] == ["majority", "decision-tree"]
        await user.press("r")
        await user.until(lambda: user.statuses == ["done", "done"])


async def test_starting_ends_the_probe_and_an_estimate_waits_for_the_segment(gate):
    async with console(preferences_of(models=[GATED])) as user:
        await user.press("h")
        await user.until(probes)
        await user.press("r")
        await user.until(lambda: user.main.feeds.measuring)
        assert not probes()
        await user.press("h")
        await user.sees("when this segment ends")
        assert not probes()
        await user.press("escape")
        gate.release(10)
        await user.finished(1)
        assert user.statuses == ["done"]
