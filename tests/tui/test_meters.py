"""Plug-in and network meters, a second meter, the meter's check, and advice before a run."""

from pathlib import Path

import pytest

from labconsole.notices.meters import MeterPassedOver, SampleGap
from labconsole.power.check.outcome import CheckOutcome, CheckVerdict
from labconsole.power.settings import MeterSettings
from labconsole.session import events
from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.power.check_dialog import MeterCheckDialog
from tests.tui.driving import console, preferences_of

PLUG_IN = """
import numpy as np
from labconsole.power.meter import Meter
from labconsole.power.readings import Channel, Layout, SampleBatch, monotonic_us

class Bench(Meter):
    source, description = "bench-supply", "a synthetic supply"
    layout = Layout((Channel("rail", "cpu", scale=0.1),))
    sample_rate, poll_seconds = 20, 0.05

    def __init__(self, request):
        self.tenths, self.reads = 10 * int(request.argument), 0

    def read(self):
        self.reads += 1
        readings = np.array([[self.tenths + self.reads % 2 * 2 - 1]], np.int32)
        return [SampleBatch(self.layout, np.array([monotonic_us()]), readings, None)]
"""


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """The meter `supply:WATTS`, whose source has another name."""
    (tmp_path / "bench_meter.py").write_text(PLUG_IN)
    (metadata := tmp_path / "bench_meter-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: bench-meter\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[labconsole.meters]\nsupply = bench_meter:Bench\n")
    monkeypatch.syspath_prepend(tmp_path)


async def test_a_plug_in_meter_is_chosen_remembered_and_drawn_beside_a_second(plug_in):
    preferences = preferences_of(models=["majority"], idle=0.0)
    preferences.theme, preferences.queries = "lab-light", ["select 1"]
    async with console(preferences, size=(120, 40)) as user:
        await user.press("o")
        await user.app.screen.go_to("meter")
        meter, second = (user.app.screen.inputs[key] for key in ("meter", "also"))
        assert {"supply", "hwmon", "shelly", "tasmota"} <= set(meter.meter.words)
        meter.meter.pick("supply")
        second.meter.pick("estimate")
        await user.pilot.pause()
        meter.argument.value = "80"
        await user.press("enter")
        await user.sees("Check the meter?")
        await user.press("n", "r")
        await user.finished(1)
        await user.sees("■ bench-supply 80.0 W")
        assert "■ also estimate" in user.text
        assert user.results[0].energy_source == "bench-supply"
        path = user.main.feeds.live.path

    loaded = Preferences.load()
    assert loaded.choices.plan.meter == MeterSettings("supply:80", also="estimate")
    assert (loaded.theme, loaded.queries) == ("lab-light", ["select 1"])
    async with console(loaded, size=(120, 40)) as user:
        await user.sees("bench-supply 20 Hz")
        assert user.main.is_active  # the check is offered only once
        user.main.controllers.playback.open(path)
        await user.sees("1 of 1 run")
        await user.sees("■ also estimate")


async def test_the_check_shows_its_verdict_and_its_roles_can_be_taken(monkeypatch):
    class Report:
        outcome = CheckOutcome(CheckVerdict.DOUBTFUL, "2026-01-01", proposed_roles="EPS2=gpu")
        roles = {"EPS2": "gpu"}  # noqa: RUF012

        def lines(self):
            return ["EPS2 follows the GPU."]

    emulated = MeterSettings("emulated")
    async with console(preferences_of(meter=emulated)) as user:
        await user.sees("emulated 625 Hz")
        assert user.main.is_active  # it is no real meter
        await user.press("K")
        await user.sees("Esc cancels")
        assert "Use these roles" not in user.text
        await user.press("escape")
        await user.settled()
        await user.sees("emulated 625 Hz")

        monkeypatch.setattr("labconsole.power.check.running.run_check", lambda *_, **__: Report())
        await user.press("K")
        await user.sees("EPS2 follows the GPU.")
        assert isinstance(user.app.screen, MeterCheckDialog)
        await user.sees("Use these roles")
        await user.press("u")
        await user.until(lambda: Preferences.load().choices.plan.meter.roles == {"EPS2": "gpu"})


async def test_a_remembered_address_is_contacted_only_if_the_user_agrees(monkeypatch):
    opened = []
    monkeypatch.setattr("labconsole.tui.feeds.live.LiveFeed.watch", lambda _, m: opened.append(m))
    plug = MeterSettings("shelly:127.0.0.1:1")
    for key, expected in (("n", MeterSettings()), ("y", plug)):
        async with console(preferences_of(meter=plug)) as user:
            await user.sees("Contact this address?")
            assert opened == []
            await user.press(key)
            await user.settled()
            assert opened.pop() == expected


async def test_what_to_mend_stays_in_view_before_a_run_and_a_kind_is_said_once(monkeypatch):
    async with console(preferences_of(models=["majority"], seeds=(1, 2)), size=(120, 40)) as user:
        live, said = user.main.feeds.live, []
        monkeypatch.setattr(user.main.prompts, "tell", lambda message, *_: said.append(message))
        live._listen(events.Warned.of(0, MeterPassedOver("RAPL is closed. Run sudo chmod a+r it.")))
        await user.sees("sudo chmod a+r")
        assert "before you run" in user.text
        assert not Path("sessions").exists()

        await user.press("r")
        await user.finished(2)
        for run_id in (1, 2):
            live._listen(events.Warned.of(0, SampleGap(run_id, "unplugged"), run_id))
        await user.until(lambda: any("lost" in w.message for w in live.state().warnings))
        await user.press("exclamation_mark")
        assert not [message for message in said if "lost" in message]
        assert (
            f"{SampleGap(1, 'unplugged')} (1 more with other figures) This concerns 2 runs "
            "(majority on digits, seeds 1 and 2)" in user.app.screen.prose.text
        )
