"""The judge on meters other than the emulator: recordings, counters, a PMD2 and slow sensors."""

from contextlib import closing

import numpy as np
import pytest

from labconsole.notices.flags import Flag
from labconsole.power.check.outcome import CheckOutcome, CheckVerdict
from labconsole.power.meter import Lost, SoundReadings
from labconsole.power.opening import open_sampler
from labconsole.power.pmd.pmd_usb import PmdUsb, stream_layout
from labconsole.power.readings import Channel, Flagged, Gap, Layout, SampleBatch
from labconsole.power.sampling.judge import Judge
from labconsole.power.settings import MeterSettings
from tests.power.fakes.gadgets import Gadget, pmd2_replies
from tests.power.tape import Tape

PLAIN = SoundReadings()
COUNTERS = Layout((Channel("package-0", "cpu", 1e-3), Channel("dram-0", "other", 1e-3)), True)
SENSOR = Layout((Channel("board", "system", 1e-3),))


def milliwatts(layout, *columns, step_us=20_000):
    readings = np.column_stack(columns).astype(np.int32)
    return SampleBatch(layout, np.arange(len(readings)) * step_us, readings, None)


def judged(batch, sound=PLAIN, rate=50, size=7, check=None):
    parts = [batch.part(slice(at, at + size)) for at in range(0, len(batch.t_us), size)]
    return Tape().add(Judge(sound, rate, check).review(parts))


def pmd_batch(volts, amps):
    """A second of counts around these, by channel."""
    noise = np.random.default_rng(0).integers(-2, 3, (625, 4))
    t_us = np.arange(625) * 1600
    return SampleBatch(stream_layout(), t_us, noise + amps, (noise + volts).astype(np.int16))


@pytest.mark.parametrize("name", ["rtx3090-step", "a100-square"])
@pytest.mark.parametrize("every", [1, 8])
def test_recordings_of_a_real_meter_are_not_marked(shared, name, every):
    words = np.fromfile(shared / "power-traces" / name / "PMD_data.bin", "<i2").reshape(-1, 9)
    counts = words[::every, 1:] >> 4
    t_us = np.arange(len(counts)) * 209 * every
    batch = SampleBatch(stream_layout(), t_us, counts[:, 1::2].astype(np.int32), counts[:, 0::2])
    tape = judged(batch, PmdUsb.sound, 4800 / every, size=500)
    assert not tape.of(Flagged | Lost)
    assert len(tape.t_us) == len(counts)


@pytest.mark.parametrize("size", [1, 7, 100])
def test_a_counter_that_sticks_is_marked_up_to_the_sample_that_catches_up(size):
    dram = np.r_[0, np.full(39, 10_000), np.zeros(20), 210_000, np.full(39, 10_000)]
    tape = judged(milliwatts(COUNTERS, np.r_[0, np.full(99, 50_000)], dram), size=size)
    doubts = tape.of(Flagged)
    assert {(d.notice.kind, "dram-0 stands still" in str(d.notice)) for d in doubts} == {
        ("stuck channel", True)
    }
    assert (min(d.start_us for d in doubts), max(d.end_us for d in doubts)) == (780_000, 1_200_000)


def test_a_channel_that_may_rest_or_is_ignored_is_not_marked():
    still = np.full(50, 50_000), np.zeros(50)
    resting = SoundReadings(may_rest=frozenset({"dram-0"}))
    assert not judged(milliwatts(COUNTERS, *still), resting).of(Flagged)
    ignoring = Layout((COUNTERS.channels[0], Channel("dram-0", "ignored", 1e-3)), True)
    assert not judged(milliwatts(ignoring, still[0], still[1] - 9000)).of(Flagged | Lost)


def test_a_stuck_dram_counter_is_marked_through_the_real_sampler(machine):
    machine.zone("intel-rapl:0", "package-0", 50)
    dram = machine.zone("intel-rapl:0:0", "dram", 10)
    with machine.running(), closing(open_sampler(MeterSettings("rapl"))) as sampler:
        tape = Tape(sampler.drain)
        before = tape.window(0.2)
        tape.window(0.1)
        machine.set_watts(dram, 0)
        after = tape.window(0.3)
    assert (tape.marks(*before), tape.marks(*after)) == (set(), {Flag.STUCK})


def test_a_pmd2_whose_cpu_rail_dies_leaves_a_gap():
    replies = pmd2_replies()
    sensors = replies[0x04]
    with (
        Gadget(replies=replies) as gadget,
        closing(open_sampler(MeterSettings(f"pmd:{gadget.port}"))) as sampler,
    ):
        tape = Tape(sampler.drain).past(0)
        replies[0x04] = sensors[:54] + bytes(10) + sensors[64:]
        received = len(gadget.received)
        tape.until(lambda _: len(gadget.received) > received + 5)
        replies[0x04] = sensors
        tape.until(lambda tape: tape.of(Gap))
    assert "EPS1 has lost its voltage" in tape.of(Gap)[0].reason
    assert tape.watts == pytest.approx(300.015)


@pytest.mark.parametrize(("wrong", "cause"), [(0, "no current"), (-108_000, "negative power")])
def test_a_slow_sensor_that_reads_nothing_or_less_leaves_a_gap(wrong, cause):
    tape = judged(milliwatts(SENSOR, [80_000, 81_000, wrong, 80_000]), rate=1, size=1)
    assert tape.watts.tolist() == [80, 81, 80]
    assert cause in tape.of(Lost)[0].reason


def test_only_a_sensor_that_used_to_be_noisy_is_stuck_when_it_repeats():
    steps = np.r_[np.arange(60) % 7, np.zeros(60)]
    fine = judged(milliwatts(SENSOR, 80_000 + 13 * steps))
    assert (fine.marks(0, 1_100_000), fine.marks(1_300_000, 1_400_000)) == (
        set(),
        {"stuck channel"},
    )
    assert not judged(milliwatts(SENSOR, 80_000 + 1000 * steps)).of(Flagged)  # whole watts
    assert not judged(milliwatts(SENSOR, np.full(120, 87_500))).of(Flagged)


def test_an_absurd_reading_is_marked():
    tape = judged(milliwatts(SENSOR, [80_000, 80_000, 2**31 - 1, 80_000]), rate=1)
    assert [(d.start_us, d.end_us, d.notice.kind) for d in tape.of(Flagged)] == [
        (20_000, 60_000, Flag.IMPLAUSIBLE)
    ]


def test_an_empty_socket_is_sound_unless_the_check_saw_a_load_on_it():
    batch = pmd_batch([1600, 1600, 1600, 0], [20, 20, 50, 0])
    assert not judged(batch, PmdUsb.sound, 625, 100).of(Flagged | Lost)
    check = CheckOutcome(CheckVerdict.PASSED, "2026-01-01", wired=("EPS1", "EPS2"))
    assert judged(batch, PmdUsb.sound, 625, 100, check).marks(0, 1) == {Flag.DEAD}


def test_every_sample_of_a_meter_that_failed_its_check_is_marked():
    check = CheckOutcome(CheckVerdict.FAILED, "2026-01-01", problems=("No channel follows.",))
    tape = judged(milliwatts(SENSOR, np.full(30, 80_000)), check=check)
    assert all(tape.marks(t, t + 1) == {Flag.FAILED_CHECK} for t in range(0, 580_000, 5000))
    assert "No channel follows." in str(tape.of(Flagged)[0].notice)


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize("role", ["system", "other", "gpu"])
def test_only_a_gpu_may_rest_where_it_is_all_that_counts(role, averaged):
    layout = Layout((Channel("feeding", "ignored", 1e-3), Channel("spare", role, 1e-3)), averaged)
    resting = SoundReadings(may_rest=frozenset({"spare"}))
    tape = judged(milliwatts(layout, np.full(50, 80_000), np.zeros(50)), resting)
    assert tape.energy(0, 980_000).joules == (0 if role == "gpu" else None)
    drawing = np.r_[0 if averaged else 5000, np.full(49, 5000)]
    assert not judged(milliwatts(layout, np.full(50, 80_000), drawing), resting).of(Flagged | Lost)
