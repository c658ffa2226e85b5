"""What a check concludes, on a synthetic clock. `tests/cli/test_meter.py` runs whole ones."""

import json
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from labconsole.errors import LabError
from labconsole.power.check.loads import GpuLoad
from labconsole.power.check.outcome import CheckOutcome, CheckVerdict
from labconsole.power.check.remembered import CHECKS, remember_check, remembered_check
from labconsole.power.check.report import Observations, report_on
from labconsole.power.check.response import Pulse
from labconsole.power.check.running import run_check
from labconsole.power.choice import with_roles
from labconsole.power.emulator.faults import ChannelFault, Symptom
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.emulator.loads import Load
from labconsole.power.meter import SoundReadings
from labconsole.power.pmd.pmd_usb import PmdUsb
from labconsole.power.readings import Channel, Layout, MeterInfo, SampleBatch
from labconsole.power.settings import MeterSettings
from tests.power.fakes import pynvml
from tests.power.simulation import START, SimulatedLink, play

PMD = MeterInfo("pmd-usb", "PMD-USB on /dev/ttyUSB0, firmware 6", "", 625, True, True)
PASSED = CheckOutcome(CheckVerdict.PASSED, "2026-01-02T03:04:05+00:00", 0.04, 20, 1.8, 0.9)
SWAPPED = (2, 3, 0, 1)


def pulses_from(start, length, count):
    ons = start + 2.07 * length * np.arange(count)
    return [Pulse(on - length, on, on + 1.013 * length, on + 2.07 * length) for on in ons]


def is_on(pulses, times):
    return sum((times >= pulse.on) & (times < pulse.off) for pulse in pulses)


class Workstation(Load):
    """Feeding the GPU keeps a core busy too."""

    def __init__(self, pulses):
        self.pulses = pulses

    def channel_watts(self, times):
        cpu, gpu = (is_on(self.pulses[part], times) for part in ("cpu", "gpu"))
        return np.outer(cpu, [0, 0, 40, 30]) + np.outer(gpu, [120, 90, 8, 6]) + [9, 7, 12, 8]


def check_pmd(parts=("cpu", "gpu"), roles=None, **options):
    pulses = {"cpu": pulses_from(START + 3, 0.6, 4), "gpu": pulses_from(START + 8, 0.6, 4)}
    link = SimulatedLink(EmulatorSettings(Workstation(pulses), **options))
    readings = [
        replace(each, layout=with_roles(each.layout, roles or {}))
        if isinstance(each, SampleBatch)
        else each
        for each in play(link, 14, judged=False).items
    ]
    pulses, loads = {part: pulses[part] for part in parts}, dict.fromkeys(parts, "synthetic")
    idle = (START + 1, START + 2.9)
    return report_on(Observations(PMD, PmdUsb.sound, roles or {}, idle, pulses, loads, readings))


def check_slow(role, rate, lag, window=0.0, rise=60, averaged=False):
    """A meter of one channel that gives the mean of the last `window` seconds, `lag` ago."""
    pulses = pulses_from(20, max(5 / rate, 1.5), 3 if rate < 5 else 8)
    times = np.arange(0.3, pulses[-1].end + 1, 1 / rate)
    past = times[:, None] - lag - np.linspace(0, window, 50)
    watts = 80 + rise * is_on(pulses, past).mean(axis=1)
    watts += np.random.default_rng(0).normal(0, 0.3, len(times))
    layout = Layout((Channel("only", role, 1e-3),), averaged)
    batch = SampleBatch(layout, (times * 1e6).astype(int), (watts[:, None] * 1e3).astype(int), None)
    info = MeterInfo("slow", "a slow meter", "", rate, role != "gpu", role != "cpu")
    about = ({"cpu": pulses}, {"cpu": "synthetic"}, [batch])
    return report_on(Observations(info, SoundReadings(), {}, (2, 15), *about))


@pytest.mark.parametrize("lag", [0.0, 0.04, 0.15])
def test_a_sound_meter_passes_with_its_lag_its_noise_and_a_shortest_phase(lag):
    report = check_pmd(lag=lag)
    outcome = report.outcome
    assert (outcome.verdict, outcome.problems, outcome.proposed_roles) == ("passed", (), "")
    assert [channel.follows for channel in report.channels] == [("gpu",)] * 2 + [("cpu",)] * 2
    assert outcome.lag_seconds == pytest.approx(lag, abs=0.002)
    assert (outcome.idle_watts, outcome.noise_watts) == pytest.approx((36, 1.8), rel=0.1)
    assert outcome.shortest_phase_seconds == pytest.approx(20 * lag + 0.04, abs=0.04, rel=0.05)
    assert report.lines()[-1].startswith("Verdict: passed.")


@pytest.mark.parametrize("parts", [("cpu", "gpu"), ("cpu",)])
def test_swapped_cables_fail_and_the_proposed_roles_mend_them(parts):
    report = check_pmd(parts, wiring=SWAPPED)
    assert report.outcome.verdict == "failed"
    assert report.outcome.proposed_roles == "PCIE1=cpu,PCIE2=cpu,EPS1=gpu,EPS2=gpu"
    assert "Proposed: --roles PCIE1=cpu,PCIE2=cpu,EPS1=gpu,EPS2=gpu" in report.lines()
    assert check_pmd(parts, report.roles, wiring=SWAPPED).outcome.verdict == "passed"


@pytest.mark.parametrize(
    ("symptom", "finding"), [(Symptom.DEAD, "no voltage"), (Symptom.NO_CURRENT, "no current")]
)
def test_a_dead_channel_is_named_and_may_be_ignored(symptom, finding):
    faults = (ChannelFault(symptom, (3,)),)
    report = check_pmd(faults=faults, roles={"pcie2": "other"})
    assert report.outcome.verdict == "doubtful"
    assert f"EPS2 is dead, with {finding}" in report.outcome.problems[0]
    assert report.outcome.proposed_roles == "PCIE2=other,EPS2=ignored"
    assert check_pmd(faults=faults, roles=report.roles).outcome.verdict == "passed"


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        (ChannelFault(Symptom.REVERSED, (2,)), "EPS1 reads negative power"),
        (ChannelFault(Symptom.STUCK, (0,)), "PCIE1 repeats one reading"),
        (ChannelFault(Symptom.NO_CURRENT, (0, 1, 2, 3)), "No channel follows the CPU"),
        (ChannelFault(Symptom.NO_CURRENT, (0, 1)), "No channel follows the GPU"),
        (ChannelFault(Symptom.DEAD, (2,), START + 2, START + 2.2), "EPS1 has lost its voltage"),
    ],
)
def test_a_faulty_meter_fails(fault, problem):
    outcome = check_pmd(faults=(fault,)).outcome
    assert outcome.verdict == "failed"
    assert any(problem in each for each in outcome.problems)
    assert len(outcome.problems) < 6


def test_a_loaded_channel_that_is_ignored_is_pointed_out():
    outcome = check_pmd(roles={"EPS2": "ignored"}).outcome
    assert (outcome.verdict, outcome.proposed_roles) == ("doubtful", "EPS2=cpu")


def test_a_wall_plug_passes_and_only_long_phases_are_trusted():
    outcome = check_slow("system", rate=1, lag=0.3, window=1).outcome
    assert outcome.verdict == "passed"
    assert outcome.lag_seconds == pytest.approx(0.8, abs=0.15)
    assert 20 < outcome.shortest_phase_seconds < 45


def test_a_counter_has_no_lag_but_its_steps_limit_the_phase():
    outcome = check_slow("cpu", rate=10, lag=0, window=0.1, averaged=True).outcome
    assert outcome.lag_seconds == pytest.approx(0, abs=0.005)
    assert 1 <= outcome.shortest_phase_seconds < 2


def test_noise_alone_does_not_pass_for_a_response():
    outcome = check_slow("system", rate=1, lag=0, rise=0).outcome
    assert (outcome.verdict, outcome.shortest_phase_seconds) == ("failed", None)


def test_a_meter_that_no_load_reaches_is_not_passed():
    report = check_slow("gpu", rate=10, lag=0, rise=0)
    assert report.outcome.verdict == "doubtful"
    assert "The meter does not cover the CPU." in report.notes


def test_a_meter_too_slow_for_the_pulses_is_not_passed():
    assert check_slow("cpu", rate=10, lag=0.2, window=1.4).outcome.verdict != "passed"


def test_a_meter_without_samples_fails():
    assert report_on(Observations(PMD, PmdUsb.sound, {})).outcome.verdict == "failed"


def test_an_outcome_is_remembered_through_a_replug_but_not_through_new_roles():
    assert remembered_check(PMD) is None
    remember_check(PMD, PASSED)
    remember_check(replace(PMD, source="rapl"), replace(PASSED, verdict=CheckVerdict.FAILED))
    moved = replace(PMD, description=PMD.description.replace("USB0", "USB1"))
    assert remembered_check(moved) == PASSED
    assert remembered_check(replace(PMD, description=f"{PMD.description}, EPS1 as gpu")) is None
    assert PASSED.summary() == (
        "The meter's check of 2026-01-02 passed: "
        "lag 40 ms, idle noise 1.8 W, shortest trusted phase 0.9 s."
    )


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1}', '{"format": "1", "checks": 3}'])
def test_a_damaged_file_of_checks_starts_afresh(damage):
    remember_check(PMD, PASSED)
    CHECKS.path.write_text(damage)
    assert remembered_check(PMD) is None
    remember_check(PMD, PASSED)
    assert remembered_check(PMD) == PASSED


def test_a_later_format_is_neither_read_nor_overwritten():
    remember_check(PMD, PASSED)
    later = json.dumps(json.loads(CHECKS.path.read_text()) | {"format": 2})
    CHECKS.path.write_text(later)
    with pytest.raises(LabError, match="from a later labconsole"):
        remember_check(PMD, PASSED)
    assert (remembered_check(PMD), CHECKS.path.read_text()) == (None, later)


@pytest.mark.parametrize(
    "change", [{"verdict": "fine"}, {"lag_seconds": "NaN"}, {"problems": 3}, {"noise_watts": []}]
)
def test_a_damaged_outcome_is_no_outcome(change):
    assert CheckOutcome.from_json(PASSED.to_json() | {"added_later": 1}) == PASSED
    assert CheckOutcome.from_json(PASSED.to_json() | change) is None


def test_a_cancelled_check_stops_its_load_and_remembers_nothing():
    steps = []
    report = run_check(
        MeterSettings("emulated"),
        seconds=3,
        progress=lambda what, share: steps.append((share, what)),
        cancelled=lambda: steps[-1][1] == "Loading the CPU",
    )
    assert (report, CHECKS.path.exists()) == (None, False)
    assert 0 == steps[0][0] < steps[-1][0] < 0.5
    assert "check" not in {thread.name for thread in threading.enumerate()}


FAKE_TORCH = """
import pathlib, time, types
__version__ = "0"
cuda = types.SimpleNamespace(
    is_available=lambda: {available}, device_count=lambda: 1,
    get_device_name=lambda gpu: "a synthetic GPU", synchronize=lambda gpu: time.sleep(0.002),
)
def randn(*size, device):
    return device
def mm(a, b):
    pathlib.Path(__file__).with_name("worked").touch()
"""


def test_the_gpus_load_works_only_while_it_is_on(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(FAKE_TORCH.format(available=True))
    monkeypatch.syspath_prepend(tmp_path)
    load, worked = GpuLoad(lambda: None), tmp_path / "worked"
    try:
        assert load.description == "matrix products on a synthetic GPU"
        for on in (True, False):
            assert time.monotonic() <= load.switch(on) <= time.monotonic()
            worked.unlink()
            time.sleep(0.3)
            assert worked.exists() == on
    finally:
        load.close()


def test_a_gpu_that_torch_cannot_use_makes_the_check_doubtful(machine, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(FAKE_TORCH.format(available=False))
    machine.nvidia_driver()
    monkeypatch.setitem(sys.modules, "pynvml", pynvml)  # torch may have imported the real one
    monkeypatch.setattr(pynvml, "cards", [pynvml.Card(step_seconds=0.001)])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("labconsole.power.check.running._SAMPLES_IN_A_PULSE", 1)
    monkeypatch.setattr("labconsole.power.check.read_loss._PAIRS", 1)
    outcome = run_check(MeterSettings("nvml"), seconds=2, save=tmp_path / "saved").outcome
    assert outcome.verdict == "doubtful"
    assert "torch 0 finds no GPU that it can use" in outcome.problems[0]
    assert outcome.read_loss_seconds == 0
    entries = [json.loads(line) for line in (tmp_path / "saved").read_text().splitlines()]
    assert entries[3]["layout"]["channels"][0]["name"] == "gpu0"  # it has readings, not bytes
    assert sum(len(entry.get("readings", ())) for entry in entries) > 10


def test_a_passed_check_gives_the_estimate_its_watts(labconsole):
    def estimate(*options):
        reply = labconsole("measure", "--meter", "estimate", *options, "--format=json", "true")
        [run] = reply.json()
        return round(run["joules"] / run["cpu_seconds"]), run["meter_settings"] or ""

    remember_check(PMD, PASSED)  # It is as labconsole 0.1.0 stored it, with no core's watts.
    assert estimate() == (15, "")
    outcome = check_pmd().outcome
    assert (outcome.core_watts, outcome.idle_watts) == pytest.approx((70, 36), abs=1.5)
    remember_check(PMD, replace(outcome, core_watts=7.0, idle_watts=36.0))
    assert estimate() == (7, "core_watts=7 idle_watts=36")
    assert estimate("--core-watts", 15) == (15, "")
    remember_check(PMD, replace(outcome, verdict=CheckVerdict.FAILED))
    assert estimate() == (15, "")
