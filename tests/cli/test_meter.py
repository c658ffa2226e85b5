import json
import signal
import subprocess
import sys

import pytest

from labconsole.cli.main import main
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.emulator.loads import Steady
from labconsole.power.pmd.ports import CH340
from tests.power.fakes.machine import Machine


@pytest.fixture
def meter(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["meter", "--seconds", "0.2", *arguments])
        return (stop.value.code, *capsys.readouterr())

    return run


def test_it_says_what_auto_takes_and_how_to_mend_the_rest(meter, tmp_path, monkeypatch):
    Machine(tmp_path / "machine", monkeypatch).usb_device(CH340)
    status, out, _ = meter()
    blocks = {block.partition(":")[0]: block for block in out.split("\n\n")}
    assert status == 0
    assert list(blocks) == ["estimate", "pmd", "rapl", "nvml", "rapl+nvml"]
    assert " W estimated, " in blocks["estimate"]
    assert "This is what auto takes: no meter can be used" in blocks["estimate"]
    assert "sudo apt remove brltty" in blocks["pmd"]
    assert "modprobe intel_rapl_msr" in blocks["rapl"]
    assert "No NVIDIA driver" in blocks["nvml"]


def test_a_named_meter_gives_each_channel_and_the_sample_rate(meter):
    with Emulator(EmulatorSettings(Steady(200))) as emulator:
        chosen = ("--meter", f"pmd:{emulator.port}", "--roles", "PCIE2=ignored")
        rows = json.loads(meter(*chosen, "--format", "json")[1])
        table = meter(*chosen)[1]
    assert [row["role"] for row in rows] == ["gpu", "ignored", "cpu", "cpu"]
    assert [row["watts"] for row in rows] == pytest.approx([40, 20, 80, 60], rel=0.02)
    assert rows[0]["volts"] == pytest.approx(12.1, abs=0.05)
    assert rows[0]["sample_rate"] == pytest.approx(625, rel=0.1)
    assert rows[0]["energy_source"] == "emulated"
    assert ": 180 W emulated, " in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--meter", "pmd:no-such-port"), "There is no port 'no-such-port'"),
        (("--baud", "9600"), "--baud cannot be 9600"),
        (("--seconds", "nan"), "cannot last nan seconds"),
        (("--watch", "--format", "csv"), "--watch prints plain lines"),
    ],
)
def test_bad_input_is_one_line(meter, arguments, message):
    status, out, error = meter(*arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_watching_goes_on_until_ctrl_c():
    start = "import signal; signal.signal(2, signal.default_int_handler)"  # CI may ignore it
    command = [sys.executable, "-c", f"{start}; from labconsole.cli.main import main; main()"]
    arguments = ["meter", "--watch", "--meter", "estimate", "--seconds", "0.15"]
    with subprocess.Popen(command + arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            while "W estimated" not in (line := process.stdout.readline()):
                assert line
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
