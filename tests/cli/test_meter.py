import json
import os
import signal
import subprocess
import sys

import pytest

from benchmarks.waveforms import Steady
from labconsole.cli.main import main
from labconsole.errors import LabError
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.emulator.loads import FollowsCpu
from labconsole.power.pmd.capture import RecordedLink
from labconsole.power.pmd.ports import CH340
from labconsole.power.readings import Flagged, Gap
from tests.power.fakes.machine import Machine
from tests.power.fakes.switched import Switched
from tests.power.simulation import play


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
    assert list(blocks) == ["estimate", "pmd", "rapl", "hwmon", "nvml", "shelly", "tasmota"]
    assert " W estimated, " in blocks["estimate"]
    assert "This is what auto takes: no meter can be used" in blocks["estimate"]
    assert "sudo apt remove brltty" in blocks["pmd"]
    assert "modprobe intel_rapl_msr" in blocks["rapl"]
    assert "--meter shelly:HOST" in blocks["shelly"]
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
        (("--check", "--watch"), "cannot run together"),
        (("--save", "bytes.jsonl"), "Add --check"),
        (("--watch", "--also", "estimate"), "one meter at a time"),
        (("--check",), "A check cannot last 0.2 seconds"),
        (("--check", "--seconds", "2", "--meter", "none"), "no readings to check"),
        (("--check", "--seconds", "2", "--save", "."), "exists already"),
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


def test_a_check_is_saved_remembered_and_marks_the_short_phases_of_later_runs(
    labconsole, tmp_path, monkeypatch
):
    saved, load = tmp_path / "bytes.jsonl", Switched(tmp_path / "changes")
    monkeypatch.setattr("labconsole.power.check.loads.CpuLoad.switch", load.switch)
    with Emulator(EmulatorSettings(load, lag=0.04)) as emulator:
        chosen = ("--meter", f"pmd:{emulator.port}")
        check = labconsole("meter", "--check", "--seconds", 6, "--save", saved, *chosen)
        assert (check.status, check.out.splitlines()[-1][:16]) == (0, "Verdict: passed."), check.out
        assert "Its power is emulated" in check.out
        assert "The meter's check of " in labconsole("meter", "--seconds", 0.2, *chosen).out
        labconsole("measure", *chosen, "--idle", 0, "--session", "s.duckdb", "--", "sleep", "0.05")
    [run] = labconsole("sql", "--format", "json", "FROM results", "s.duckdb").json()
    assert "too short" in run["energy_note"]

    _, found, times = map(json.loads, saved.read_text().splitlines()[:3])
    assert found["outcome"]["lag_seconds"] == pytest.approx(0.04, abs=0.02)
    tape = play(RecordedLink(saved), 60)
    idle = [round(t * 1e6) for t in times["idle"]]
    assert tape.mean_watts(*idle) == pytest.approx(found["outcome"]["idle_watts"], rel=0.02)
    assert tape.t_us[-1] / 1e6 > times["pulses"]["cpu"][-1][-1]
    assert not tape.of(Flagged | Gap)


def test_a_failed_check_exits_with_1_and_gives_a_row_a_channel(labconsole):
    arguments = ("--meter", "emulated", "--core-watts", 100, "--roles", "EPS1=gpu", "--seconds", 3)
    reply = labconsole("meter", "--check", "--format", "json", *arguments)
    rows = json.loads(reply.out)
    assert (reply.status, rows[0]["verdict"], rows[0]["proposed_roles"]) == (
        1,
        "failed",
        "EPS1=cpu",
    )
    assert [row["finding"] for row in rows] == ["not tested"] * 2 + ["follows the CPU"] * 2


@pytest.mark.parametrize("content", ["", "[1]", '{"port": "x"}', '{"t": 1}\nnot JSON'])
def test_a_file_that_is_no_recording_is_refused(tmp_path, content):
    (tmp_path / "other").write_text(content)
    with pytest.raises(LabError, match="holds no bytes of a PMD"):
        RecordedLink(tmp_path / "other")


def test_a_check_takes_the_pmd_that_auto_would_pass_over(labconsole, tmp_path, monkeypatch):
    port = Machine(tmp_path / "machine", monkeypatch).usb_device(CH340, "ttyUSB0", confirmed=True)
    load = FollowsCpu(os.getpid(), 100)
    with Emulator(EmulatorSettings(load, wiring=(2, 3, 0, 1), unpowered=(2, 3)), port):
        reply = labconsole("meter", "--check", "--seconds", 3)
    assert reply.status == 1
    assert "--roles PCIE1=cpu,PCIE2=cpu,EPS1=ignored,EPS2=ignored" in reply.out


def test_an_estimate_does_not_pass_for_a_meter(labconsole):
    reply = labconsole("meter", "--check", "--seconds", 2)
    assert reply.status == 1
    assert "no meter can be used" in reply.out
    assert "An estimate measures nothing" in reply.out
