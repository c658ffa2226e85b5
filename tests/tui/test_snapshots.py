"""The main screens at both sizes and in both themes. `pytest --snapshot-update` renews them.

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
    ModelInfo("imlp", "", "An incremental network", incremental=True),
    ModelInfo("mlp", "", "A network"),
    ModelInfo("lightgbm", "", "Boosted trees"),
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


@pytest.fixture
def nothing_of_this_machine(monkeypatch):
    monkeypatch.setattr("labconsole.learners.registry.list_models", lambda: MODELS)
    for module in ("bars", "panes.sessions"):
        monkeypatch.setattr(f"labconsole.tui.{module}.session_bytes", lambda path: 1_230_000)
    monkeypatch.setattr("labconsole.tui.panes.sql.perf_counter", lambda: 0.0)
    monkeypatch.setattr("labconsole.tui.panes.sessions.localtime", time.gmtime)


@pytest.mark.parametrize("theme", ["lab-dark", "lab-light"])
@pytest.mark.parametrize("size", [(80, 24), (200, 60)], ids=["80x24", "200x60"])
async def test_screens(nothing_of_this_machine, comparison, snapshot, size, theme):
    preferences = preferences_of(models=["imlp", "lightgbm"], meter=MeterSettings("none"))
    preferences.theme = theme
    async with console(preferences, size=size) as user:

        async def still():
            """The screen, once it has stopped changing."""
            seen = []
            while len(seen) < 3 or len(set(seen[-3:])) > 1:
                user.main.frames.draw()
                await user.settled()
                seen.append(lines_and_colours(user.app))
            return seen[-1]

        await user.sees("joules are unknown")
        screens = {"first start": await still()}
        await user.press("f4")
        screens["sessions"] = await still()
        await user.press("enter")
        await user.sees("7 of 7 runs")
        await user.press("comma", "comma", "comma")
        await still()
        picture = re.sub(r"terminal-\d+-", "t-", user.app.export_screenshot(simplify=True))
        await user.press("enter")
        screens["run"] = await still()
        await user.press("escape", "f3", "f5")
        screens["sql"] = await still()
    assert picture == snapshot(extension_class=Picture)
    as_text = "".join(f"{name}\n{screen}\n" for name, screen in screens.items())
    assert as_text == snapshot(extension_class=TextFile)
