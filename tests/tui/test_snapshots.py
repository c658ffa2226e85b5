"""The main screens at several sizes and in both themes. `pytest --snapshot-update` renews them.

The lab is kept as a picture. The others are kept as text, with a checksum of each line's colours.
"""

import re
import time
import zlib

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from labconsole.learners.info import ModelInfo
from labconsole.power.settings import MeterSettings
from tests.tui.driving import console, preferences_of

MODELS = [
    ModelInfo("imlp", "", "An incremental network", incremental=True, family="outside"),
    ModelInfo("mlp", "", "A network", family="outside"),
    ModelInfo("lightgbm", "", "Boosted trees", family="outside"),
]


class TextFile(SingleFileSnapshotExtension):
    _file_extension = "txt"
    _write_mode = WriteMode.TEXT


class Picture(TextFile):
    _file_extension = "svg"


def lines_and_colours(app):
    def colours(strip):
        cells = (style for text, style, _ in strip if style for _ in text)
        looks = (
            (s.color and s.color.triplet, s.bgcolor and s.bgcolor.triplet, s.bold) for s in cells
        )
        return zlib.crc32(repr(list(looks)).encode())

    strips = app.screen._compositor.render_strips()
    return "".join(f"{colours(strip):08x} {strip.text}|\n" for strip in strips)


async def still(user):
    """The screen, once it has stopped changing."""
    seen = []
    while len(seen) < 3 or len(set(seen[-3:])) > 1:
        user.main.frames.draw()
        await user.settled()
        seen.append(lines_and_colours(user.app))
    return seen[-1]


def as_text(screens):
    return "".join(f"{name}\n{screen}\n" for name, screen in screens.items())


@pytest.fixture
def nothing_of_this_machine(monkeypatch):
    monkeypatch.setattr("labconsole.learners.registry.list_models", lambda: MODELS)
    for module in ("tui.bars", "session.catalogue"):
        monkeypatch.setattr(f"labconsole.{module}.session_bytes", lambda path: 1_230_000)
    monkeypatch.setattr("labconsole.tui.sql.pane.perf_counter", lambda: 0.0)
    monkeypatch.setattr("time.localtime", time.gmtime)


@pytest.mark.parametrize("theme", ["lab-dark", "lab-light"])
@pytest.mark.parametrize("size", [(80, 24), (200, 60)], ids=["80x24", "200x60"])
async def test_screens(nothing_of_this_machine, comparison, snapshot, size, theme):
    preferences = preferences_of(models=["imlp", "lightgbm"], meter=MeterSettings("none"))
    preferences.theme = theme
    async with console(preferences, size=size) as user:
        await user.sees("joules are unknown")
        screens = {"first start": await still(user)}
        await user.press("f4")
        screens["sessions"] = await still(user)
        await user.press("enter")
        await user.sees("7 of 7 runs")
        await user.press("comma", "comma", "comma")
        await still(user)
        picture = re.sub(r"terminal-\d+-", "t-", user.app.export_screenshot(simplify=True))
        await user.press("enter")
        screens["run"] = await still(user)
        await user.press("escape", "f3", "f5")
        screens["sql"] = await still(user)
    assert picture == snapshot(extension_class=Picture)
    assert as_text(screens) == snapshot(extension_class=TextFile)


async def test_a_finished_plan_at_each_size(nothing_of_this_machine, seeds_session, snapshot):
    preferences = preferences_of(models=["imlp"], meter=MeterSettings("none"))
    async with console(preferences, seeds_session) as user:
        await user.sees("9 of 9 runs")
        screens = {"80 x 24": await still(user)}
        user.main.remove_class("-no-sidebar")  # the panes are as narrow as in a live console
        screens["with the choices"] = await still(user)
        assert user.main.pages.outcome.text
        await user.press("v")
        screens["scatter"] = await still(user)
        await user.press("3", "v")
        screens["curves"] = await still(user)
        assert "■ imlp  ■ mlp 4◆  ■ lightgbm 4◆" in screens["curves"]

        await user.pilot.resize_terminal(80, 16)
        screens["too small"] = await still(user)
        assert "Too small to draw" in screens["too small"]

        for size in ((120, 36), (170, 48)):
            await user.pilot.resize_terminal(*size)
            screens[size] = await still(user)
            for title in ("by segment", "Cumulative J est.", "by mean J est.", "■ lightgbm"):
                assert title in screens[size]
    assert as_text(screens) == snapshot(extension_class=TextFile)
