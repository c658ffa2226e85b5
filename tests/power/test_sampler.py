"""The sampler as the recorder sees it, with its processes."""

import io
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from benchmarks.waveforms import Steady
from labconsole import logs
from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.emulator.loads import FollowsCpu
from labconsole.power.meter import Lost
from labconsole.power.opening import open_sampler
from labconsole.power.pmd.ports import CH340
from labconsole.power.readings import (
    Channel,
    Gap,
    Layout,
    SampleBatch,
    monotonic_us,
)
from labconsole.power.sampling.timeline import Timeline
from labconsole.power.settings import MeterSettings
from tests.power.tape import Tape, wait_until

BURN = "import time\nwhile time.process_time() < 0.3: pass"


def sampler_for(spec, **settings):
    return closing(open_sampler(MeterSettings(spec, **settings)))


def steady_meter(link=None):
    return Emulator(EmulatorSettings(Steady(50)), link)


def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"spec": "rpal"}, "no meter named 'rpal'. Did you mean 'rapl'"),
        ({"spec": "/dev/ttyUSB7"}, "Write 'pmd:/dev/ttyUSB7'"),
        ({"spec": "pmd:"}, "nothing after its colon"),
        ({"spec": "rapl:0"}, "takes nothing after a colon"),
        ({"spec": ""}, "--meter cannot be"),
        ({"spec": "rapl"}, "no RAPL counters"),
        ({"spec": "estimate", "roles": {"EPS1": "gpu"}}, "no channels to give roles to"),
        ({"baud": 9600}, "cannot be 9600. A PMD-USB runs at 115200"),
        ({"roles": {"EPS1": "gpus"}}, "Did you mean 'gpu'"),
        ({"roles": ["EPS1"]}, "--roles cannot be"),
        *[({"core_watts": w}, "watts above 0") for w in (0, -1, np.nan, np.inf, "9", True)],
    ],
    ids=str,
)
def test_bad_settings_name_the_cause_and_the_fix(settings, message):
    with pytest.raises(LabError, match=message):
        open_sampler(MeterSettings(**settings))


def test_none_has_no_readings():
    with sampler_for("none") as sampler:
        assert (sampler.info.source, sampler.drain(), sampler.close()) == ("none", [], [])


def test_auto_estimates_and_says_why(machine):
    machine.usb_device(CH340)
    with sampler_for("auto") as sampler:
        assert (sampler.info.source, sampler.info.sees_gpu) == ("estimate", False)
        assert "no meter can be used (not found: RAPL, NVML, HWMON)" in sampler.info.reason
        assert "brltty" in str(Tape().add(sampler.drain()).of(Notice)[0])


def test_an_estimated_phase_is_its_cpu_time_times_the_watts():
    with sampler_for("estimate", core_watts=20) as sampler:
        windows, bounds = [], []
        for seconds in (0.002, 0.15):
            outer, start_us, inner = time.process_time(), sampler.mark(), time.process_time()
            burn(seconds)
            inner, end_us = time.process_time() - inner, sampler.mark()
            bounds.append((inner, time.process_time() - outer))
            windows.append((start_us, end_us))
            time.sleep(0.02)
        tape = Tape().add(sampler.close())
        assert sampler.close() == []
    for energy, (least, most) in zip(tape.energies(windows), bounds, strict=True):
        assert least * 0.999 <= energy.joules / 20 <= most * 1.02
        assert energy.samples >= 2


def test_a_child_first_seen_at_a_phases_end_is_charged_to_that_phase(monkeypatch):
    monkeypatch.setattr("labconsole.power.cpu_time._RESCAN_SECONDS", 1e9)
    with sampler_for("estimate") as sampler:
        start_us, before = sampler.mark(), sum(os.times()[2:4])
        with subprocess.Popen([sys.executable, "-c", BURN]) as child:
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
            sampler._sample(at_edge=False)  # the last tick, a moment before the child is reaped
        end_us, spent = sampler.mark(), sum(os.times()[2:4]) - before
        [energy] = Tape().add(sampler.close()).energies([(start_us, end_us)])
    assert energy.joules / 15 > spent - 0.03 > 0.1


@pytest.mark.parametrize("in_a_worker", [False, True])
def test_the_emulated_load_follows_cpu_use_but_not_the_samplers(in_a_worker, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.StringIO())  # as under Textual: no descriptor
    with sampler_for("emulated", core_watts=100) as sampler:
        start_us, before = sampler.mark(), time.process_time()
        helpers = [psutil.Process(sampler.pid), *psutil.Process(sampler.pid).children()]
        time.sleep(0.1)
        if in_a_worker:
            subprocess.run([sys.executable, "-c", BURN], check=True)
        else:
            burn(0.3)
        time.sleep(0.3)
        spent = time.process_time() - before + 0.3 * in_a_worker
        assert len(helpers) == 2
        assert os.getsid(sampler.pid) != os.getsid(0)
        libraries = " ".join(mapped.path for mapped in helpers[0].memory_maps())
        assert not any(name in libraries for name in ("torch", "sklearn", "pandas", "duckdb"))
        end_us = sampler.mark()
        tape = Tape().add(sampler.close())
        assert (sampler.close(), sampler.drain()) == ([], [])
    assert (sampler.info.source, sampler.info.sees_gpu) == ("emulated", False)
    assert tape.t_us[0] < start_us < end_us < tape.t_us[-1]
    idle_joules = sum(FollowsCpu.IDLE_WATTS) * (end_us - start_us) / 1e6
    assert (tape.energy(start_us, end_us).joules - idle_joules) / 100 == pytest.approx(
        spent, rel=0.25
    )
    assert sampler.cpu_seconds() > 0
    assert all(map(ended, helpers))


def test_a_slow_parent_loses_nothing_and_roles_reach_the_samples():
    roles = {"PCIE1": "ignored", "EPS1": "gpu"}
    with steady_meter() as meter, sampler_for(f"pmd:{meter.port}", baud=921_600, roles=roles) as s:
        wait_until(lambda: meter.status().frames_sent > 12_000)  # more than the socket holds
        tape = Tape().add(s.close())
        status = meter.status()
    assert (len(tape.t_us), tape.of(Gap), status.bytes_dropped) == (status.frames_sent, [], 0)
    energy, seconds = tape.energy(), (tape.t_us[-1] - tape.t_us[0]) / 1e6
    watts = np.array([energy.joules, energy.cpu_joules, energy.gpu_joules]) / seconds
    assert watts == pytest.approx([40, 15, 25], rel=0.01)


@pytest.mark.parametrize("fault", ["unplugged", "process ended"])
def test_an_outage_is_a_gap_with_unknown_joules_and_sampling_resumes(machine, fault):
    port = machine.usb_device(CH340, "ttyUSB0", confirmed=True)
    port.symlink_to(cable := machine.root / "cable")
    with steady_meter(cable) as meter, sampler_for("auto") as sampler:
        tape = Tape(sampler.drain).past(0)
        if fault == "unplugged":
            meter.unplug()
        else:
            os.kill(meter.pid, signal.SIGSTOP)  # so that the new process cannot be too quick
            os.kill(sampler.pid, signal.SIGKILL)
        inside_us = monotonic_us()
        tape.until(lambda tape: tape.ongoing_gaps)
        if fault == "unplugged":
            shutil.rmtree(machine.root / "sys")
            port.rename(machine.usb_device(CH340, "ttyUSB1", socket="1-1"))  # under a new name
            meter.plug()
        else:
            os.kill(meter.pid, signal.SIGCONT)
        tape.until(lambda tape: tape.of(Gap))
        after = tape.window(0.3)
    gap = tape.of(Gap)[0]
    assert fault in gap.reason
    assert gap.start_us < inside_us + 100_000 < inside_us + 400_000 < gap.end_us
    assert tape.items[tape.items.index(gap) + 1].after_gap
    assert tape.energy(inside_us + 100_000, inside_us + 400_000).joules is None
    assert tape.mean_watts(*after) == pytest.approx(50, rel=0.01)
    assert all(outage.end_us < gap.end_us for outage in tape.ongoing_gaps)


def test_a_killed_parent_leaves_the_meter_idle_and_no_process():
    script = """if True:
        import os, sys, time
        from labconsole.power.opening import open_sampler
        from labconsole.power.settings import MeterSettings
        sampler = open_sampler(MeterSettings(sys.argv[1], baud=460_800))
        if os.fork() == 0:  # outlives its parent, and holds the pipe open
            sys.stdin.read()
            os._exit(0)
        print(sampler.pid, flush=True)
        time.sleep(200)
    """
    with steady_meter() as meter:
        command = [sys.executable, "-c", script, f"pmd:{meter.port}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
            try:
                sampler = psutil.Process(int(parent.stdout.readline()))
                assert (meter.status().streaming, meter.status().baud) == (True, 460_800)
            finally:
                parent.kill()
            wait_until(lambda: ended(sampler))
        assert (meter.status().streaming, meter.status().baud) == (False, 115_200)


def test_counters_are_sampled_in_the_process_too(machine):
    machine.zone("intel-rapl:0", "package-0", 30)
    machine.nvidia_driver()
    with machine.running(), sampler_for("auto") as sampler:
        tape = Tape(sampler.drain)
        start_us, end_us = tape.window(0.5)
    energy = tape.energy(start_us, end_us)
    assert sampler.info.source == "rapl+nvml"
    assert energy.gpu_joules == pytest.approx(100, rel=0.02)
    assert 0 < energy.cpu_joules < energy.gpu_joules


def test_the_documented_plugin_works_through_an_entry_point(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/meters.md").read_text()
    code = manual.split("```python\n")[1].split("```")[0]
    (tmp_path / "file_meter.py").write_text(f"{code}\nprint('chatter harms nothing')")
    (metadata := tmp_path / "file_meter-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: file-meter\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[labconsole.meters]\nfile = file_meter:FileMeter\nbroken = no_such_module:Meter\n"
    )
    (sensor := tmp_path / "milliwatts").write_text("87500")
    monkeypatch.syspath_prepend(tmp_path)
    with sampler_for(f"file:{sensor}") as sampler:
        tape = Tape(sampler.drain)
        assert tape.mean_watts(*tape.window(0.1)) == pytest.approx(87.5)
        sensor.unlink()
        tape.add(sampler.close())
    assert sampler.info.source == "file"
    assert "FileNotFoundError" in tape.of(Gap)[0].reason
    with pytest.raises(LabError, match="broken failed while opening, with ModuleNotFoundError"):
        open_sampler(MeterSettings("broken"))


def test_the_timeline_keeps_its_promises_whatever_a_meter_sends():
    def batch(*t_us):
        layout = Layout((Channel("a", "cpu", 1.0),))
        return SampleBatch(layout, np.array(t_us), np.ones((len(t_us), 1), np.int32), None)

    timeline, tape = Timeline(0), Tape()
    tape.add(timeline.accept([batch(10, 20, 20, 15, 30), batch(25), Lost("gone")], 40))
    for now_us in range(0, 4_000_000, 250_000):
        tape.add(timeline.accept([Lost("still gone")], now_us))
    assert [outage.end_us for outage in tape.ongoing_gaps] == [30, 750_000, 1_750_000, 2_750_000]
    tape.add(timeline.accept([batch(2_000_000, 4_000_000), Lost("gone again")], 4_000_000))
    tape.add(timeline.finish(5_000_000))
    assert tape.t_us.tolist() == [10, 20, 30, 4_000_000]
    assert tape.of(Gap) == [Gap(30, 4_000_000, "gone"), Gap(4_000_000, 5_000_000, "gone again")]


def test_the_timeline_reports_a_silent_sampler_but_first_waits_for_a_backlog():
    layout = Layout((Channel("a", "cpu", 1.0),))
    late = SampleBatch(layout, np.array([5_000_000, 33_000_000]), np.ones((2, 1), np.int32), None)
    timeline, reason = Timeline(0), "the sampler sent nothing"
    assert timeline.accept([], 30_000_000) == []  # this process may have been stopped itself
    assert timeline.accept([], 32_500_000) == [Gap(0, 31_500_000, reason, ongoing=True)]
    gap, batch = timeline.accept([late], 33_000_000)
    assert gap == Gap(0, 33_000_000, reason)
    assert (batch.t_us.tolist(), batch.after_gap) == ([33_000_000], True)


def test_a_sampler_that_is_hurried_sends_what_it_holds(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "from labconsole.power.pmd import pmd_usb\n"
        "pmd_usb._DECODE_SECONDS, pmd_usb._YOUNG_SECONDS = 1000, 0\n"
    )
    with steady_meter() as meter:
        monkeypatch.syspath_prepend(tmp_path)
        with sampler_for(f"pmd:{meter.port}") as sampler:
            tape = Tape(sampler.drain).past(0)
            asked_us = monotonic_us()
            time.sleep(0.7)
            assert tape.add(sampler.drain()).t_us[-1] < asked_us
            assert Tape(lambda: sampler.hurry() or sampler.drain()).past(asked_us + 700_000)


def test_what_a_sampler_prints_goes_to_the_log(tmp_path, monkeypatch):
    monkeypatch.setenv(logs.PATH_VARIABLE, str(tmp_path / "log"))
    logs.start_log(debug=True)
    try:
        with pytest.raises(LabError, match="no port"):
            open_sampler(MeterSettings("pmd:no-such-port"))
    finally:
        logs.end_log()
    assert "Opening the meter failed\nTraceback" in (tmp_path / "log").read_text()
