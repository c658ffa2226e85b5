"""Drives the real console under Textual's pilot."""

import asyncio
import gc
import time
from contextlib import asynccontextmanager, contextmanager
from unittest.mock import Mock

import pytest
from textual._compositor import Compositor
from textual.css.stylesheet import Stylesheet

from labconsole.experiment.plan.plan import Plan
from labconsole.metrics import BY_KEY
from labconsole.notices.flags import energy_note
from labconsole.power.settings import MeterSettings
from labconsole.session.reading.reader import open_sessions
from labconsole.tui.app import ConsoleApp
from labconsole.tui.choose.choices import Choices
from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.dialogs.base import ErrorDialog

ESTIMATE = MeterSettings("estimate")
_parsed_styles = {}


def preferences_of(datasets=("digits",), models=("decision-tree",), meter=ESTIMATE, **options):
    return Preferences(Choices(Plan(tuple(datasets), tuple(models), meter=meter, **options)))


def screen_text(app):
    strips = app.screen._compositor.render_strips()
    return "\n".join(strip.text for strip in strips)


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main

    @property
    def text(self):
        return screen_text(self.app)

    @property
    def results(self):
        return self.main.feeds.current.state().results if self.main.feeds.current else []

    @property
    def statuses(self):
        return [result.status for result in self.results]

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        """At once, as a paste would: the pilot takes its time over each key."""
        self.app.focused.value = text
        self.app.focused.cursor_position = len(text)
        await self.pilot.pause()

    async def until(self, condition, *, failure_expected=False):
        deadline = time.monotonic() + 40
        while not condition():
            if isinstance(self.app.screen, ErrorDialog) and not failure_expected:
                raise self.app.screen.error
            assert time.monotonic() < deadline, f"It never happened. The screen:\n{self.text}"
            await asyncio.sleep(0.1)

    async def sees(self, words):
        await self.until(lambda: words in self.text)

    async def settled(self):
        await self.until(lambda: self.main.feeds.live and not self.main.jobs.pending)
        await self.pilot.pause()

    async def refusal(self):
        """The message of the error dialog, which is then closed."""
        await self.until(lambda: isinstance(self.app.screen, ErrorDialog), failure_expected=True)
        await self.pilot.pause()
        message = self.app.screen.prose.text
        await self.press("escape")
        return message

    async def finished(self, runs):
        await self.until(lambda: len(self.results) == runs and not self.main.feeds.busy)
        await self.until(lambda: not {"queued", "running"} & set(self.statuses))
        self.main.frames.draw()


@contextmanager
def cheaply():
    """Spares the work that no test sees, which was most of a console's CPU time under the pilot."""

    def paint_if_asked(compositor, full=False, paint=Compositor.render_update, **how):
        return paint(compositor, full, **how) if full else compositor._dirty_regions.clear()

    def parse_once(sheet, css, parse=Stylesheet._parse_rules, **how):
        key = (css, *how.values(), *sheet._variables.values())
        if key not in _parsed_styles:
            _parsed_styles[key] = parse(sheet, css, **how)
        return _parsed_styles[key]

    thresholds = gc.get_threshold()
    with pytest.MonkeyPatch.context() as patch:
        # With no terminal, Textual paints each frame and throws it away. Reading the screen paints.
        patch.setattr(Compositor, "render_update", paint_if_asked)
        patch.setattr(Stylesheet, "_parse_rules", parse_once)
        # These would walk every object of every library that earlier tests have imported.
        patch.setattr("labconsole.tui.sessions.playback.gc", Mock())
        gc.set_threshold(50_000)
        try:
            yield
        finally:
            gc.set_threshold(*thresholds)


@asynccontextmanager
async def console(preferences=None, session=None, size=(80, 24), **options):
    app = ConsoleApp(session, preferences or preferences_of())
    try:
        with cheaply():
            async with app.run_test(size=size, **options) as pilot:
                driver = Driver(pilot)
                await driver.settled()
                yield driver
                if isinstance(app.screen_stack and app.screen, ErrorDialog):
                    raise app.screen.error
    finally:
        app.close_feeds()
        if app.main.feeds.playback:
            app.main.feeds.playback.close()
        app.main.jobs.wait(30)


def assert_agrees_with_sql(results, path):
    with open_sessions([path]) as sessions:
        rows = sessions.query("SELECT * FROM results ORDER BY run_id").records()
    started = [result for result in results if result.started]
    assert [result.run.queued.run_id for result in started] == [row["run_id"] for row in rows]
    for result, row in zip(started, rows, strict=True):
        shown = {name: result.figures.get(name) for name in BY_KEY} | {
            "status": result.status,
            "segments": len(result.segments),
            "energy_source": result.energy_source,
            "energy_note": energy_note(result.cost.flags),
            "error": result.error,
        }
        assert shown == pytest.approx({name: row[name] for name in shown})
