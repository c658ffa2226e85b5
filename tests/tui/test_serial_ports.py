"""The console asks before `auto` opens a serial port."""

import pytest

from labconsole.power.pmd.confirmed import is_pmd
from labconsole.power.pmd.ports import CH340, named_port
from labconsole.power.settings import MeterSettings
from tests.power.fakes.machine import Machine
from tests.tui.driving import console, preferences_of


@pytest.mark.parametrize(("key", "answer"), [("y", True), ("n", False), ("escape", None)])
async def test_it_asks_first_and_remembers_an_answer(tmp_path, monkeypatch, key, answer):
    opened = []
    monkeypatch.setattr("labconsole.tui.feeds.live.LiveFeed.watch", lambda _, m: opened.append(m))
    port = Machine(tmp_path / "machine", monkeypatch).usb_device(CH340, "ttyUSB0")
    async with console(preferences_of(meter=MeterSettings())) as user:
        await user.sees("Is this a power meter?")
        assert opened == []
        await user.press(key)
        await user.until(lambda: opened)
    assert is_pmd(named_port(str(port))) is answer
