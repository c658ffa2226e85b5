"""RAPL on a synthetic powercap tree, and NVML through a fake of its bindings."""

import importlib.util
import re
from pathlib import Path

import pytest

from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.notices.meters import MeterCoverage
from labconsole.power.choice import AutoRequest, choose
from labconsole.power.meter import Lost, MeterUnusable, Request
from labconsole.power.pmd import detect  # noqa: F401  (as root)
from labconsole.power.settings import MeterSettings
from tests.power.fakes import pynvml as fake
from tests.power.fakes.pynvml import Card
from tests.power.fakes.rig import mean_watts
from tests.power.tape import open_meter


def about(expected):
    """Within what the counters' steps allow over a second."""
    return pytest.approx(expected, rel=0.005)


def laptop(machine):
    package = machine.zone("intel-rapl:0", "package-0", 30)
    machine.zone("intel-rapl:0:0", "core", 20)
    machine.zone("intel-rapl:0:1", "uncore", 3)
    machine.zone("intel-rapl:0:2", "dram", 4)
    machine.zone("intel-rapl:1", "psys", 70)
    twin = machine.zone("intel-rapl-mmio:0", "package-0", 30)
    machine.zone("intel-rapl-mmio:0:0", "dram", 4)
    machine.zone("dtpm:0", "package-7", 500)
    return package, twin


def test_each_joule_is_counted_once(rig, machine):
    laptop(machine)
    meter = open_meter("rapl")
    energy = rig.record(meter).energy()
    assert (energy.joules, energy.cpu_joules) == about((34, 30))
    assert energy.gpu_joules is None
    assert meter.description == "RAPL counters package-0, dram-0"


def test_zones_go_by_name_and_more_than_a_session_holds_are_summed(rig, machine):
    for socket in range(8):
        machine.zone(f"intel-rapl:{socket}", f"package-{socket}", 100)
        machine.zone(f"intel-rapl:{socket}:0", "dram", 10)
    energy = rig.record(open_meter("rapl"), step=0.5).energy()
    assert (energy.joules, energy.cpu_joules) == about((880, 800))


@pytest.mark.parametrize(("second_start", "joules"), [(10**9, 120), (5 * 10**9, 240)])
def test_dies_that_mirror_one_counter_count_once(rig, machine, second_start, joules):
    machine.zone("intel-rapl:0", "package-0-die-0", 120)
    machine.zone("intel-rapl:1", "package-0-die-1", 120, start=second_start)
    assert rig.watts("rapl") == about(joules)


@pytest.mark.parametrize("also_under_the_package", [False, True])
def test_memory_at_the_top_level_is_counted_once(rig, machine, also_under_the_package):
    machine.zone("intel-rapl:0", "package-0", 50)
    machine.zone("intel-rapl:1", "dram", 10)
    machine.zone("intel-rapl-mmio:1", "dram", 10)
    if also_under_the_package:
        machine.zone("intel-rapl:0:0", "dram", 10)
    assert rig.watts("rapl") == about(60)


def test_counters_mounted_into_a_container_hide_no_other_meter(rig, machine, monkeypatch):
    (machine.root / "sys/class/powercap").mkdir(parents=True)
    machine.zone("../../../powercap/intel-rapl/intel-rapl:0", "package-0", 50)
    machine.zone("../../../powercap/intel-rapl/intel-rapl:0/intel-rapl:0:0", "dram", 10)
    rig.gpus(Card())
    with pytest.raises(LabError, match="LABCONSOLE_POWERCAP=/powercap"):
        open_meter("rapl")
    monkeypatch.setenv("LABCONSOLE_POWERCAP", str(machine.root / "powercap"))
    assert rig.watts("rapl+nvml") == about(260)


def test_a_counter_that_wraps_several_times_in_a_phase(rig, machine):
    machine.zone("intel-rapl:0", "package-0", 280, start=0, range_uj=65_532_610_987)
    tape = rig.record(open_meter("rapl"), seconds=1000, step=10)
    assert tape.energy().joules == about(280_000)
    assert not tape.of(Lost)


@pytest.mark.parametrize("fault", ["range cannot be read", "jumped", "unread for too long"])
def test_an_interval_that_cannot_be_trusted_is_a_gap(rig, machine, fault):
    zone = machine.zone("intel-rapl:0", "package-0", 50)
    if "range" in fault:
        (zone / "max_energy_range_uj").unlink()
    meter = open_meter("rapl")
    tape = rig.record(meter)
    if "unread" in fault:
        rig.sleep(3600)
    else:
        machine.set_counter(zone, 0)
    rig.record(meter, tape=tape)
    [lost] = tape.of(Lost)
    assert fault in lost.reason
    energy = tape.energy(int(tape.t_us[0]), int(tape.t_us[0]) + 1_500_000)
    assert energy.coverage < 1
    assert energy.joules == about(75)


def test_root_only_counters_are_unmeasured_with_the_fix(rig, machine):
    package, twin = laptop(machine)
    (package / "energy_uj").chmod(0)
    with machine.as_ordinary_user():
        assert rig.watts("rapl") == about(34)  # through its twin
    (twin / "energy_uj").chmod(0)
    with machine.as_ordinary_user():
        with pytest.raises(LabError, match=r"Only root can read .* `sudo chmod a\+r"):
            open_meter("rapl")
        meter, choice = choose(Request(MeterSettings("auto")))
    assert meter is None
    assert "Only root can read" in choice.reason


def test_root_only_memory_is_left_out_and_said_to_be(rig, machine):
    machine.zone("intel-rapl:0", "package-0", 30)
    (machine.zone("intel-rapl:0:0", "dram", 4) / "energy_uj").chmod(0)
    with machine.as_ordinary_user():
        tape = rig.record(open_meter("rapl"))
    assert tape.energy().joules == about(30)
    assert tape.of(Notice)[0].case.startswith("memory")


def test_a_counter_that_stands_still_is_unknown_not_zero(rig, machine):
    machine.zone("intel-rapl:0", "package-0", 0)
    with pytest.raises(LabError, match="stands still"):
        open_meter("rapl")
    rig.gpus(Card())
    meter = open_meter("nvml")
    tape = rig.record(meter)
    stopped = rig.now
    rig.monkeypatch.setattr(fake, "clock", lambda: stopped)
    assert rig.record(meter, seconds=2, tape=tape).t_us[-1] <= round(stopped * 1e6)
    with pytest.raises(MeterUnusable, match="stands still"):
        rig.record(meter, seconds=2)


def test_the_platform_counter_serves_alone_and_never_with_a_gpu(rig, machine):
    machine.zone("intel-rapl:0", "psys", 70)
    rig.gpus(Card())
    assert rig.watts("rapl") == about(70)
    with pytest.raises(LabError, match="may include the GPU"):
        open_meter("rapl+nvml")


@pytest.mark.parametrize(
    ("card", "method"),
    [
        (Card(), "energy counter"),
        (Card(has_power=False), "energy counter"),
        (Card(has_counter=False), "integrated power"),
        (Card(step_seconds=1e6), "integrated power"),  # its counter never moves
    ],
)
def test_a_gpu_is_read_by_its_counter_or_else_by_its_power(rig, card, method):
    rig.gpus(card)
    meter = open_meter("nvml")
    assert mean_watts(rig.record(meter, seconds=15))[2] == about(200)
    assert method in meter.description
    meter.close()


def test_gpus_that_cannot_be_read_say_why(rig, monkeypatch):
    with pytest.raises(LabError, match="No NVIDIA driver"):
        open_meter("nvml")
    rig.gpus(Card(has_counter=False, has_power=False))
    with pytest.raises(LabError, match="neither energy nor power"):
        open_meter("nvml")
    monkeypatch.setattr(fake, "init_error", "Driver/library version mismatch")
    with pytest.raises(LabError, match=r"version mismatch.*reboot"):
        open_meter("nvml")


def test_a_driver_reload_is_a_gap(rig):
    rig.gpus(card := Card())
    meter = open_meter("nvml")
    tape = rig.record(meter, seconds=3)
    card.counter_zero = rig.now
    rig.record(meter, seconds=3, tape=tape)
    assert "driver reload" in tape.of(Lost)[0].reason
    assert mean_watts(tape)[0] == about(200)


CARDS = [
    Card("GPU-aaaa", bus=3, watts=1),
    Card("GPU-abbb", bus=1, watts=10, mig_uuid="MIG-1234"),
    Card("GPU-cccc", bus=2, watts=100),
    Card("GPU-dddd", bus=0, watts=1000, forbidden=True),
]


@pytest.mark.parametrize(
    ("visible", "joules", "caveat"),
    [
        (None, 111, MeterCoverage("NVIDIA GPUs", count=3)),
        ("0", 10, None),
        ("2, 1", 101, MeterCoverage("NVIDIA GPUs", count=2)),
        ("1,1", 100, None),
        ("1,-1,0", 100, None),
        ("1,7,0", 100, None),
        ("GPU-aa", 1, None),
    ],
)
def test_a_job_is_charged_for_its_own_gpus(rig, visible, joules, caveat):
    rig.gpus(*CARDS, visible=visible)
    tape = rig.record(open_meter("nvml"), seconds=2)
    assert mean_watts(tape)[0] == about(joules)
    assert tape.of(Notice) == ([caveat] if caveat else [])


@pytest.mark.parametrize("visible", ["MIG-1234", "MIG-GPU-cccc/1/0", "GPU-cccc", "1"])
def test_a_mig_slice_is_charged_its_whole_gpu_however_it_is_named(rig, visible):
    sliced = Card("GPU-cccc", bus=2, watts=100, mig_uuid="MIG-1234", mig_on=True)
    rig.gpus(Card(), sliced, visible=visible)
    tape = rig.record(open_meter("nvml"), seconds=2)
    assert mean_watts(tape)[0] == about(100)
    assert tape.of(Notice) == [MeterCoverage("MIG slice", "gpu1")]


@pytest.mark.parametrize("visible", ["", "-1", "GPU-a", "MIG-none"])
def test_a_job_without_a_gpu_has_no_nvml(rig, visible):
    rig.gpus(*CARDS, visible=visible)
    with pytest.raises(LabError, match="names no GPU"):
        open_meter("nvml")


def test_cudas_order_of_unlike_gpus_is_not_guessed(rig, monkeypatch):
    rig.gpus(Card("GPU-a", "Slow", 1, 10), Card("GPU-b", "Fast", 2, 100), visible="0")
    with pytest.raises(LabError, match="CUDA_DEVICE_ORDER=PCI_BUS_ID"):
        open_meter("nvml")
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert rig.watts("nvml") == about(10)


def test_auto_takes_the_most_it_can_and_a_name_never_falls_back(rig, machine):
    def auto():
        meter, choice = choose(Request(MeterSettings("auto", roles={"EPS1": "gpu"})))
        return meter, choice.info

    rig.gpus(Card())
    _, info = auto()
    assert (info.source, info.sees_cpu, info.sees_gpu) == ("estimate+nvml", True, True)
    assert "the CPU's part is estimated; it has no channel EPS1" in info.reason
    assert info.reason.endswith("(not found: PMD, RAPL)")
    with pytest.raises(LabError, match="no RAPL counters"):
        open_meter("rapl+nvml")

    laptop(machine)
    meter, info = auto()
    watts = mean_watts(rig.record(meter, seconds=2))
    assert (info.source, info.sees_cpu, info.sees_gpu) == ("rapl+nvml", True, True)
    assert watts == about((234, 30, 200))

    rig.monkeypatch.setattr(fake, "init_error", "Driver Not Loaded")
    _, info = auto()
    assert (info.source, info.sees_gpu) == ("rapl", False)
    assert "NVML cannot be used (Driver Not Loaded)" in info.reason


def test_root_only_rapl_beside_a_gpu_gives_every_run_a_figure_and_shows_the_fix(rig, machine):
    (machine.zone("intel-rapl:0", "package-0", 30) / "energy_uj").chmod(0)
    rig.gpus(Card())
    with machine.as_ordinary_user():
        meter, choice = choose(Request(MeterSettings("auto")))
    assert (choice.info.source, choice.info.sees_cpu) == ("estimate+nvml", True)
    assert re.match(r"CPU estimated as .*; GPU measured by NVML", choice.info.description)
    [notice] = choice.notices
    assert "`sudo chmod a+r /sys/class/powercap" in str(notice)
    total, cpu, gpu = mean_watts(rig.record(meter, seconds=2))
    assert cpu > 0
    assert (total, gpu) == about((cpu + 200, 200))


@pytest.mark.parametrize(
    ("parts", "source"),
    [({"cpu"}, "rapl"), ({"gpu"}, "estimate+nvml"), ({"cpu", "gpu"}, "estimate+nvml")],
)
def test_auto_covers_the_devices_of_the_plan(rig, machine, parts, source):
    machine.zone("intel-rapl:0", "psys", 70)  # which cannot be added to a GPU's counter
    rig.gpus(Card())
    request = AutoRequest(MeterSettings("auto"), parts=frozenset(parts))
    assert choose(request)[1].info.source == source


def test_auto_keeps_a_meter_that_covers_as_much_as_an_estimate(rig, machine):
    machine.zone("intel-rapl:0", "package-0", 30)
    _, choice = choose(AutoRequest(MeterSettings("auto"), parts=frozenset({"cpu", "gpu"})))
    assert (choice.info.source, choice.notices) == ("rapl", ())


def test_the_fake_has_only_names_that_the_real_bindings_have():
    real = Path(importlib.util.find_spec("pynvml").origin)
    assert real != Path(fake.__file__)
    source = real.read_text()
    functions = [name for name in vars(fake) if name.startswith("nvml")]
    assert functions
    assert [name for name in functions if f"def {name}(" not in source] == []
