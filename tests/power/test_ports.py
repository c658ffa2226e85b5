"""The PMD2, and everything on a serial port that is no usable meter."""

import os
import shutil
import termios
from contextlib import closing, suppress
from pathlib import Path

import pytest

from labconsole.errors import LabError
from labconsole.power.choice import choose
from labconsole.power.meter import Lost, Request
from labconsole.power.pmd import confirmed, detect
from labconsole.power.pmd.ports import CH340, STM32, named_port
from labconsole.power.settings import MeterSettings
from tests.power.fakes.gadgets import Gadget, pmd2_replies
from tests.power.tape import Tape, open_meter
from tests.support import spawn

GREETING = b"ElmorLabs PMD2\0"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("labconsole.power.pmd.handshake._QUICK_SECONDS", 0.04)
    monkeypatch.setattr("labconsole.power.pmd.handshake._PATIENT_SECONDS", 0.1)


@pytest.mark.parametrize("extended", [False, True], ids=["PMD2", "PMD2X"])
def test_a_pmd2_is_found_and_its_rails_are_summed_once(machine, extended):
    port = machine.usb_device(STM32, "ttyACM0")
    with Gadget(port, pmd2_replies(extended=extended)) as gadget:
        gadget.once[0x01] = GREETING + gadget.replies[0x01]
        with closing(open_meter("pmd", baud=921_600)) as meter:
            tape = Tape(meter.read).until(lambda tape: len(tape.t_us) > 3)
    energy, seconds = tape.energy(), (tape.t_us[-1] - tape.t_us[0]) / 1e6
    assert energy.joules / seconds == pytest.approx(300.015)
    assert energy.cpu_joules / seconds == pytest.approx(70)
    assert energy.gpu_joules / seconds == pytest.approx(200.015)
    assert ("PMD2X" in meter.description) == extended
    assert set(gadget.received) == {0x01, 0x04}


def test_a_pmd2_on_a_port_without_a_usb_id_is_never_sent_the_stop_sequence():
    with Gadget(replies=pmd2_replies()) as gadget:
        gadget.once[0x01] = GREETING + gadget.replies[0x01]
        open_meter(f"pmd:{gadget.port}").close()
    assert set(gadget.received) == {0x01, 0x04}


def test_nor_is_one_that_was_left_streaming(machine, impatient):
    port = machine.usb_device(STM32, "ttyACM0")
    with Gadget(port, chatter=bytes(range(122))) as gadget:
        for spec in ("pmd", f"pmd:{port}", f"pmd:{gadget.port}"):
            with pytest.raises(LabError, match="does not answer as a PMD"):
                open_meter(spec)
    assert set(gadget.received) == {0x01}


def test_a_damaged_reply_is_a_gap_not_a_sample():
    replies = pmd2_replies()
    sensors = replies[0x04]
    with Gadget(replies=replies) as gadget, closing(open_meter(f"pmd:{gadget.port}")) as meter:
        tape = Tape(meter.read)
        for damaged in (sensors[:30] + b"\x55" + sensors[30:-1], sensors + b"\0", sensors[1:]):
            before = len(tape.of(Lost))
            gadget.once[0x04] = damaged
            tape.until(lambda tape, before=before: len(tape.of(Lost)) > before).window(0.02)
    assert tape.watts == pytest.approx(300.015)


def test_a_physical_port_gives_a_measured_source(monkeypatch):
    monkeypatch.setattr(detect.Port, "is_pseudo_terminal", False)
    with Gadget(replies=pmd2_replies()) as gadget, closing(open_meter(f"pmd:{gadget.port}")) as m:
        assert (m.source, m.description[:4]) == ("pmd2", "PMD2")


@pytest.mark.parametrize("replies", [{}, {0x01: b"ok\n"}, {0x01: b"\xee\x33\x01"}], ids=str)
def test_another_device_is_refused_and_only_asked_who_it_is(machine, impatient, replies):
    port = machine.usb_device(CH340, "ttyUSB0")
    with Gadget(port, replies) as gadget, pytest.raises(LabError) as refusal:
        open_meter("pmd")
    assert f"{port} does not answer as a PMD. If it is one, replug it" in str(refusal.value)
    assert set(gadget.received) == {0x01}


def test_the_meter_is_found_behind_another_gadget_and_then_keeps_its_port(machine):
    first, second = machine.usb_device(CH340, "ttyUSB0"), machine.usb_device(STM32, "ttyACM0")
    with Gadget(first, {0x01: b"\xee\x33\x01"}), Gadget(second, pmd2_replies()):
        meter, choice = choose(Request(MeterSettings("pmd")))
        meter.close()
    assert choice.request.settings.spec == f"pmd:{second}"


def test_no_permission_names_the_group_and_auto_says_so(machine, monkeypatch):
    monkeypatch.setattr(confirmed, "is_pmd", lambda _: True)  # its file is closed to that user
    monkeypatch.setattr(detect, "is_pmd", lambda _: True)
    with Gadget(machine.usb_device(CH340, "ttyUSB0")) as gadget:
        Path(gadget.port).chmod(0)
        with machine.as_ordinary_user():
            with pytest.raises(LabError, match=r"no permission.*usermod -aG \w+ \$USER"):
                open_meter("pmd")
            meter, choice = choose(Request(MeterSettings("auto")))
    assert meter is None
    assert "no permission to open the meter's port dev/ttyUSB0" in choice.reason


def test_a_usb_id_without_a_port_points_at_brltty(machine):
    machine.usb_device(CH340)
    with pytest.raises(LabError, match="sudo apt remove brltty"):
        open_meter("pmd")
    assert "brltty" in choose(Request(MeterSettings("auto")))[1].reason


def test_what_is_no_port_is_refused_untouched(tmp_path):
    (file := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(LabError, match="There is no port"):
        open_meter(f"pmd:{tmp_path}/ttyUSB9")
    for path in (file, tmp_path):
        with pytest.raises(LabError, match="is not a working serial port"):
            open_meter(f"pmd:{path}")
    assert file.read_text() == "mine"
    with pytest.raises(LabError, match="No PMD is plugged in"):
        open_meter("pmd")


@pytest.fixture
def printer(machine):
    """A 3D printer with the PMD's USB id. Nothing may send to it, or change its line's speed."""
    with Gadget(machine.usb_device(CH340, "ttyUSB0"), chatter=b"ok T:210.0\n") as gadget:
        settings = termios.tcgetattr(gadget._theirs)
        yield machine.root / "dev/ttyUSB0"
        assert (gadget.received, termios.tcgetattr(gadget._theirs)) == (b"", settings)


DRY_RUN = ("run", "digits", "--models", "majority", "--dry-run")


@pytest.mark.parametrize(
    "command",
    [DRY_RUN, DRY_RUN[:-1], ("meter",), ("meter", "--check"), ("measure", "--", "true")],
    ids=" ".join,
)
def test_without_a_terminal_auto_stops_and_names_both_options(labconsole, printer, command):
    reply = labconsole(*command)
    assert reply.status == 2
    assert f"--meter pmd:{printer}" in reply.err
    assert f"labconsole meter --ignore-port {printer}" in reply.err
    assert not Path("sessions").exists()


def test_an_ignored_port_is_passed_over_from_then_on(labconsole, printer):
    assert labconsole("meter", "--ignore-port", f"{printer}9").status == 2
    assert labconsole("meter", "--ignore-port", printer).status == 0
    meter, choice = choose(Request(MeterSettings("auto")))
    assert (meter, choice.notices) == (None, ())
    with pytest.raises(LabError, match="left alone"):
        open_meter("pmd")


@pytest.mark.parametrize("command", [DRY_RUN, DRY_RUN[:-1], ("meter", "--seconds", 0.1)], ids=str)
def test_in_a_terminal_it_asks_and_remembers_a_no(printer, command):
    ours, theirs = os.openpty()
    os.write(ours, b"n\n")
    process = spawn(*command, stdin=theirs, stderr=theirs)
    os.close(theirs)
    said = b""
    with suppress(OSError):  # reading fails once the command has ended
        while more := os.read(ours, 4096):
            said += more
    os.close(ours)
    process.communicate()
    assert (process.returncode, said.count(b"Is it a PMD?")) == (0, 1)
    assert confirmed.is_pmd(named_port(str(printer))) is False


def test_naming_a_pmd_confirms_it_and_no_gadget_that_takes_its_name(machine, printer):
    port = machine.usb_device(STM32, "ttyACM0")
    with Gadget(port, pmd2_replies()):
        open_meter(f"pmd:{port}").close()
        meter, choice = choose(Request(MeterSettings("auto")))
        meter.close()
    assert str(port) in choice.info.description
    shutil.rmtree(machine.root / "sys/bus/usb/devices/1-2")
    port.unlink()
    with Gadget(machine.usb_device(STM32, "ttyACM0")) as other, pytest.raises(LabError):
        choose(choice.request)  # as the sampler does after an unplug
    assert other.received == b""


@pytest.mark.parametrize("content", ["", "[]", '{"format": 99, "ports": {}}'])
def test_a_file_of_answers_that_cannot_be_read_confirms_nothing(machine, content):
    machine.usb_device(CH340, "ttyUSB0", confirmed=True)
    assert not confirmed.ports_to_ask_about()
    confirmed.ANSWERS.path.write_text(content)
    assert len(confirmed.ports_to_ask_about()) == 1
