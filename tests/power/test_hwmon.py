"""AMD GPUs, Jetson boards and other chips, on a synthetic /sys/class/hwmon."""

import pytest

from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.notices.meters import MeterCoverage
from labconsole.power.choice import AutoRequest, choose
from labconsole.power.meter import Lost
from labconsole.power.settings import MeterSettings
from labconsole.power.specs import spec_to_resume
from tests.power.fakes.rig import mean_watts
from tests.power.tape import open_meter


def rails(machine, **watts):
    files = {"in4_input": 9999, "curr4_input": 9999, "in7_label": "sum of shunt voltages"}
    for number, (label, value) in enumerate(watts.items(), start=1):
        files |= {f"in{number}_label": label, f"in{number}_input": 5000}
        files[f"curr{number}_input"] = value * 200
    machine.chip("ina3221", **files)


def auto(*parts):
    meter, choice = choose(AutoRequest(MeterSettings("auto"), parts=frozenset(parts)))
    return meter, choice.info


@pytest.mark.parametrize("file", ["power1_average", "power1_input"])
def test_an_amd_gpu_is_read_and_an_apu_is_not_added_to_its_cpu(rig, machine, file):
    machine.chip("k10temp", temp1_input=45000)
    machine.chip("amdgpu", power1_input=25_000_000, in1_input=900)
    machine.chip("amdgpu", power1_cap=300_000_000, **{file: 180_000_000})
    assert mean_watts(rig.record(open_meter("hwmon"))) == [
        pytest.approx(180),
        None,
        pytest.approx(180),
    ]
    assert auto("gpu")[1].source == "estimate+hwmon"
    machine.zone("intel-rapl:0", "package-0", 40)
    assert auto("cpu")[1].source == "rapl"
    meter, info = auto("cpu", "gpu")
    assert info.source == "rapl+hwmon"
    assert mean_watts(rig.record(meter)) == pytest.approx([220, 40, 180], rel=0.005)


def test_a_gpu_that_is_powered_down_is_not_read(rig, machine):
    card = machine.chip("amdgpu", power1_average="")
    (card / "device/power").mkdir(parents=True)
    (card / "device/power/runtime_status").write_text("suspended\n")
    assert rig.watts("hwmon") == 0


def test_a_jetsons_input_covers_every_device_and_counts_alone(rig, machine):
    rails(machine, VDD_IN=12, VDD_CPU_GPU_CV=6, VDD_SOC=3)
    meter, info = auto("cpu", "gpu")
    assert (info.source, info.sees_cpu, info.sees_gpu) == ("hwmon", True, True)
    assert mean_watts(rig.record(meter))[0] == pytest.approx(12)
    with pytest.raises(LabError, match="counted twice"):
        choose(AutoRequest(MeterSettings("hwmon", roles={"VDD_SOC": "other"})))


def test_a_jetson_without_an_input_rail_is_the_sum_of_its_rails(rig, machine):
    rails(machine, VDD_GPU_SOC=30, VDD_CPU_CV=4, VIN_SYS_5V0=7)
    rails(machine, NC=0, VDDQ_VDD2_1V8AO=2)
    assert mean_watts(rig.record(open_meter("hwmon"))) == pytest.approx([41, 4, 30])


def test_any_other_chip_is_read_only_when_named(rig, machine):
    machine.chip("power_meter", power1_average=350_000_000)
    with pytest.raises(LabError, match="hwmon:CHIP"):
        open_meter("hwmon")
    with pytest.raises(LabError, match="Did you mean 'power_meter'"):
        open_meter("hwmon:powermeter")
    assert rig.watts("hwmon:power_meter") == pytest.approx(350)
    assert spec_to_resume("hwmon", "hwmon:power_meter") == "hwmon:power_meter"


def test_time_in_which_a_sensor_went_unread_is_a_gap(rig, machine):
    machine.chip("amdgpu", power1_average=180_000_000)
    [lost] = rig.record(open_meter("hwmon"), seconds=3, step=3).of(Lost)
    assert "unread" in lost.reason


def test_a_jetson_thor_is_the_sum_of_its_three_rails(rig, machine):
    rails(machine, VDD_GPU=70, VDD_CPU_SOC_MSS=19, VIN_SYS_5V0=6)
    tape = rig.record(auto("cpu", "gpu")[0])
    assert mean_watts(tape) == pytest.approx([95, 19, 70])
    assert not tape.of(Notice)


def test_an_unknown_rail_is_counted_and_named_unless_the_input_includes_it(rig, machine):
    rails(machine, VDD_GPU=70, VDD_NEW=19, VIN_SYS_5V0=6)
    tape = rig.record(open_meter("hwmon"))
    assert mean_watts(tape)[0] == pytest.approx(95)
    assert tape.of(Notice) == [MeterCoverage("unknown rail", "VDD_NEW")]
    rails(machine, VDD_IN=99)
    tape = rig.record(meter := open_meter("hwmon"))
    assert (mean_watts(tape)[0], tape.of(Notice)) == (pytest.approx(99), [])
    assert {c.name: c.role for c in meter.layout.channels}["VDD_NEW"] == "ignored"


@pytest.mark.parametrize(
    ("chip", "files", "sees_cpu"),
    [("amdgpu", {}, False), ("nouveau", {}, False), ("amdgpu", {"in1_input": 900}, True)],
)
def test_a_named_gpu_covers_the_cpu_only_if_it_is_an_apu(rig, machine, chip, files, sees_cpu):
    machine.chip(chip, power1_average=180_000_000, **files)
    info = choose(AutoRequest(MeterSettings(f"hwmon:{chip}")))[1].info
    assert (info.sees_cpu, info.sees_gpu) == (sees_cpu, True)


def test_the_cpu_of_an_mi300a_is_counted_once(rig, machine):
    apu = machine.chip("amdgpu", power1_input=550_000_000)
    (apu / "device").mkdir()
    (apu / "device/device").write_text("0x74a0\n")
    machine.zone("intel-rapl:0", "package-0", 90)
    meter, info = auto("cpu", "gpu")
    assert (info.source, info.sees_cpu, info.sees_gpu) == ("hwmon", True, True)
    assert mean_watts(rig.record(meter))[0] == pytest.approx(550)
    for spec in ("rapl+hwmon", "estimate+hwmon"):
        with pytest.raises(LabError, match="no discrete AMD GPU"):
            open_meter(spec)
