"""The driver against the emulator, through a pseudo-terminal."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.waveforms import Steady
from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.power.choice import choose
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.meter import Lost, MeterUnusable, Request
from labconsole.power.pmd.ports import CH340
from labconsole.power.settings import MeterSettings
from tests.power.tape import Tape, open_meter, wait_until
from tests.support import column

# Identify, read values, read the configuration, stream, set the baud rate.
HARMLESS_COMMANDS = {0x01, 0x03, 0x04, 0x07, 0x08}


def emulator(link=None, watts=200, **options):
    return Emulator(EmulatorSettings(Steady(watts), **options), link)


def measure(emulated, seconds=0.3, **settings):
    """Opens, reads and closes the meter, and checks that it is left as it should be."""
    meter = open_meter(f"pmd:{emulated.port}", **settings)
    tape = Tape(meter.read)
    window = tape.window(seconds)
    tape.add(meter.close())
    wait_until(lambda: (s := emulated.status()).baud == 115_200 and not s.streaming)
    assert emulated.status().commands <= HARMLESS_COMMANDS
    return meter, tape, tape.mean_watts(*window)


@pytest.mark.parametrize(("baud", "firmware"), [(115_200, 5), (921_600, 6)])
def test_streams_with_the_meters_offsets_and_leaves_it_idle(baud, firmware):
    offsets = (40, -30, -25, 20, 10, -50, -128, 127)
    with emulator(offsets=offsets, firmware=firmware) as emulated:
        meter, tape, watts = measure(emulated, baud=baud)
    assert tape.channel_watts.mean(axis=0) == pytest.approx([40, 20, 80, 60], rel=0.01)
    assert watts == pytest.approx(200, rel=0.005)
    assert meter.source == "emulated"
    assert f"firmware {firmware}, {baud} baud" in meter.description
    assert meter.sample_rate == {115_200: 625, 921_600: 4800}[baud]


@pytest.mark.parametrize(
    ("baud", "streaming"), [(115_200, True), (460_800, True), (230_400, False)]
)
def test_a_meter_left_streaming_or_at_another_baud_is_recovered(baud, streaming):
    with emulator(left_at_baud=baud, left_streaming=streaming) as emulated:
        meter, _, watts = measure(emulated)
    assert watts == pytest.approx(200, rel=0.005)
    assert "115200 baud" in meter.description


@pytest.mark.parametrize("fault", [{"can_stream": False}, {"garbled_stream": True}], ids=str)
def test_firmware_that_gives_no_frames_is_polled(fault, monkeypatch):
    monkeypatch.setattr("labconsole.power.pmd.pmd_usb._SILENCE_SECONDS", 0.2)
    with emulator(**fault) as emulated:
        meter, tape, watts = measure(emulated)
    assert watts == pytest.approx(200, rel=0.02)
    assert meter.description.endswith("polled")
    assert [notice.kind for notice in tape.of(Notice)] == ["polling"]


def test_firmware_that_keeps_its_baud_rate_is_used_at_that_rate():
    with emulator(can_change_baud=False) as emulated:
        meter, tape, watts = measure(emulated, baud=460_800)
    assert watts == pytest.approx(200, rel=0.005)
    assert meter.sample_rate == 625
    assert tape.of(Notice)[0].asked == 460_800


def test_slips_are_gaps_and_a_stream_that_stops_is_started_again():
    with emulator() as emulated, closing(open_meter(f"pmd:{emulated.port}")) as meter:
        tape = Tape(meter.read).past(0)
        for fault in (lambda: emulated.slip(-1), lambda: emulated.slip(1), emulated.stop_streaming):
            before = len(tape.of(Lost))
            fault()
            tape.until(lambda tape, before=before: len(tape.of(Lost)) > before)
        assert tape.mean_watts(*tape.window(0.2)) == pytest.approx(200, rel=0.005)
    assert 170 < tape.watts.min() < tape.watts.max() < 230
    assert meter.sample_rate == 625


def test_a_meter_that_falls_silent_is_given_up(monkeypatch):
    with emulator() as emulated, closing(open_meter(f"pmd:{emulated.port}")) as meter:
        monkeypatch.setattr("labconsole.power.pmd.pmd_usb._SILENCE_SECONDS", 0.1)
        monkeypatch.setattr("labconsole.power.pmd.pmd_usb._REPLY_SECONDS", 0.05)
        monkeypatch.setattr("labconsole.power.pmd.pmd_usb._RESTART_SECONDS", 0.2)
        os.kill(emulated.pid, signal.SIGSTOP)
        try:
            with pytest.raises(MeterUnusable, match="stopped answering"):
                Tape(meter.read).until(lambda tape: False)
        finally:
            os.kill(emulated.pid, signal.SIGCONT)


def test_a_saturated_channel_is_named_once():
    with emulator(watts=3000) as emulated:
        _, tape, _ = measure(emulated)
    [notice] = tape.of(Notice)
    assert notice.kind == "saturation"
    assert notice.channel == "EPS1"


def test_discovery_exclusive_opening_and_what_auto_says_about_a_busy_meter(machine):
    machine.usb_device("046d:c52b", "ttyUSB0")  # not a PMD's id, so its port is never opened
    port = machine.usb_device(CH340, "ttyUSB1")
    with emulator(port), closing(open_meter("pmd")) as first:
        assert str(port) in first.description
        with pytest.raises(LabError, match=r"in use by another labconsole.*Close that program"):
            open_meter("pmd")
        meter, choice = choose(Request(MeterSettings("auto")))
        assert meter is None
        assert f"{port} is in use" in choice.reason
        assert "Close that program" in str(choice.notices[0])
        tape = Tape(first.read)
        assert tape.energy(*tape.window(0.2)).coverage == 1


IDLE_CONSOLE = """
from labconsole.experiment.runner.runner import Runner
from labconsole.power.settings import MeterSettings
runner = Runner(lambda event: None, watched=True)
runner.watch(MeterSettings("auto"))
print(flush=True)
input()
runner.close()
"""


def test_a_run_names_the_idle_console_that_holds_its_meter(machine, labconsole):
    with emulator(machine.usb_device(CH340, "ttyUSB0")):
        open_meter("pmd").close()  # This confirms the port.
        words = "run", "digits", "--models", "majority", "--idle", "0"
        command = [sys.executable, "-c", IDLE_CONSOLE]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as console:
            assert console.stdout.readline()
            refused, (meter, choice) = labconsole(*words), choose(Request(MeterSettings("auto")))
            console.communicate(b"\n")
        assert refused.status and f"(process {console.pid})" in refused.err
        assert not Path("sessions").exists()
        assert meter is None and f"(process {console.pid})" in choice.reason  # Listing goes on.
        assert labconsole(*words, "--session", "s.duckdb").status == 0
        assert column("s.duckdb", "SELECT energy_source FROM results") == ["emulated"]


def test_roles_decide_what_the_meter_sees(machine):
    def info(**roles):
        meter, choice = choose(Request(MeterSettings("pmd" if roles else "auto", roles=roles)))
        meter.close()
        return choice.info

    with emulator(machine.usb_device(CH340, "ttyUSB0", confirmed=True), unpowered=(0, 1)):
        usual = info()
        assert (usual.sees_cpu, usual.sees_gpu) == (True, False)  # no cable in either PCIE channel
        assert "a PMD is plugged in" in usual.reason
        riser = info(eps1="gpu", EPS2="ignored")
        assert (riser.sees_cpu, riser.sees_gpu) == (False, True)
        assert riser.description.endswith("EPS1 as gpu, EPS2 as ignored")
        with pytest.raises(LabError, match=r"no channel 'ESP1'\. Did you mean 'EPS1'"):
            info(ESP1="gpu")
        with pytest.raises(LabError, match="Every channel"):
            info(**dict.fromkeys(["PCIE1", "PCIE2", "EPS1", "EPS2"], "ignored"))


def test_a_meter_with_no_cables_is_refused_rather_than_read_as_zero():
    with emulator(unpowered=(0, 1, 2, 3)) as emulated, pytest.raises(LabError, match="no voltage"):
        open_meter(f"pmd:{emulated.port}")
