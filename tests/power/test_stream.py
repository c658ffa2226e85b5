"""The emulator's firmware against the decoder, on a synthetic clock."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.waveforms import Ramp, Sine, Square, Steady
from labconsole.power.emulator.firmware import EmulatorSettings, Firmware
from labconsole.power.meter import Lost
from labconsole.power.pmd.pmd_usb import stream_layout
from labconsole.power.pmd.stream import StreamDecoder
from tests.power.tape import Tape

START = 1000.0
SQUARE = Square(100, 250, 0.7)


class Simulation:
    def __init__(self, load, baud=115_200, **options):
        chosen = EmulatorSettings(load, left_at_baud=baud, left_streaming=True, **options)
        self.load, self.baud, self.now = load, baud, START
        self.firmware = Firmware(chosen, START)
        self.decoder = StreamDecoder(baud, stream_layout(chosen.offsets))
        self.tape = Tape()
        self._random = np.random.default_rng(chosen.seed)

    def skip(self, seconds):
        self.now += seconds
        return self.firmware.output(self.baud, self.now)

    def feed(self, data, delay=0.0):
        self.tape.add(self.decoder.feed(data, round((self.now + delay) * 1e6)))

    def run(self, seconds, delay=0.0005):
        end = self.now + seconds
        while self.now < end:
            data = self.skip(0.17 if self.decoder.settled else 0.02)
            self.feed(data, min(self._random.exponential(delay), 0.15))
        return self

    def errors(self, *starts):
        windows = [(round((START + s) * 1e6), round((START + s + 1) * 1e6)) for s in starts]
        truth = [self.load.joules(start / 1e6, end / 1e6) for start, end in windows]
        return np.abs(np.array([e.joules for e in self.tape.energies(windows)]) / truth - 1)

    def lag_us(self):
        """How far the latest step in the load is from where it should be."""
        rises = self.tape.t_us[1:][np.diff(self.tape.watts) > 100]
        return abs((rises[-1] + 350_000) % 700_000 - 350_000)


@pytest.mark.parametrize("load", [Steady(50), SQUARE, Ramp(60, 300, 1.3)], ids=repr)
@pytest.mark.parametrize("clock_error", [-0.02, 0.0, 0.02])
@pytest.mark.parametrize("baud", [115_200, 921_600])
def test_joules_are_right_from_the_first_second_whatever_the_clock(load, clock_error, baud):
    simulation = Simulation(load, baud, clock_error=clock_error).run(4)
    assert simulation.errors(0.002, 0.5, 1.1, 2.7).max() < 0.005
    assert not simulation.tape.of(Lost)


def test_50_watts_for_2_seconds_is_100_joules():
    energy = Simulation(Steady(50)).run(3).tape.energy(1_000_100_000, 1_002_100_000)
    assert (energy.joules, energy.coverage) == (pytest.approx(100, rel=0.003), 1)


def test_a_thousand_back_to_back_phases_sum_to_the_whole():
    tape = Simulation(Steady(100)).run(2).tape
    edges = range(1_000_100_000, 1_001_100_001, 1000)
    joules = [e.joules for e in tape.energies(list(pairwise(edges)))]
    assert min(joules) > 0.09
    assert sum(joules) == pytest.approx(tape.energy(edges[0], edges[-1]).joules)
    assert sum(joules) == pytest.approx(100, rel=0.003)


def test_a_phase_between_two_samples_has_its_energy_and_no_samples():
    tape = Simulation(Steady(100), noise=0).run(1).tape
    energy = tape.energy(int(tape.t_us[50]) + 300, int(tape.t_us[50]) + 800)
    assert (energy.joules, energy.samples) == (pytest.approx(0.05, rel=0.01), 0)


@settings(max_examples=15)
@given(st.floats(-0.03, 0.03), st.sampled_from([0.001, 0.005, 0.02]), st.integers(0, 99))
def test_late_reads_never_turn_time_back_or_invent_a_gap(clock_error, delay, seed):
    simulation = (
        Simulation(SQUARE, clock_error=clock_error, seed=seed).run(0.4).run(10, delay).run(1)
    )
    assert len(simulation.tape.t_us) == simulation.decoder.frames_found
    assert not simulation.tape.of(Lost)
    assert simulation.lag_us() < 5000


def test_the_fit_follows_a_clock_that_drifts():
    simulation = Simulation(SQUARE)
    for step in range(120):  # the host's clock gains 100 parts in a million on the meter's
        for _ in range(6):
            simulation.feed(simulation.skip(0.17), delay=(simulation.now - START) ** 2 * 1e-4 / 240)
        expected_us = (simulation.now + (simulation.now - START) ** 2 * 1e-4 / 240) * 1e6
        last_us = simulation.tape.items[-1].t_us[-1]
        assert step < 2 or 4500 < expected_us - last_us < 6800  # two frames are held back


@pytest.mark.parametrize("count", [-1, 1, -2, -40])
def test_a_slip_is_one_short_gap(count):
    simulation = Simulation(SQUARE).run(1.3)
    simulation.firmware.slip(count)
    simulation.run(2)
    assert len(simulation.tape.of(Lost)) == 1
    assert np.diff(simulation.tape.t_us).max() < 1600 * (3 + abs(count) / 18) + 100
    assert 90 < simulation.tape.watts.min() < simulation.tape.watts.max() < 275
    assert simulation.errors(0.9, 1.2).max() < 0.005


@pytest.mark.parametrize("seconds", [0.03, 0.5, 7.0])
def test_a_loss_longer_than_the_timestamp_is_sized_by_the_host(seconds):
    simulation = Simulation(SQUARE).run(2)
    simulation.skip(seconds)
    simulation.run(4)
    assert simulation.tape.of(Lost)
    assert seconds <= np.diff(simulation.tape.t_us).max() / 1e6 < seconds + 0.01
    assert simulation.lag_us() < 3000
    assert simulation.errors(2.3 + seconds).max() < 0.005


def test_a_loss_that_leaves_no_mark_on_the_frames_is_still_found():
    simulation = Simulation(SQUARE).run(2)
    data = simulation.skip(0.3)
    simulation.feed(data[:500] + data[500 + 18 * 70 :])  # 70 frames are five wraps, all but exactly
    simulation.run(4)
    assert [lost.reason for lost in simulation.tape.of(Lost)] == [
        "The meter's stream was interrupted"
    ]
    assert simulation.lag_us() < 3000


def test_a_reader_that_stalls_until_the_buffer_overflows():
    simulation = Simulation(SQUARE).run(2)
    simulation.feed(simulation.skip(3)[:4095])
    simulation.run(3)
    assert simulation.errors(1.3, 5.2).max() < 0.005  # what the buffer held keeps its true time
    assert simulation.tape.energy(1_003_000_000, 1_004_000_000).joules is None


def test_repeated_frames_do_not_put_the_clock_ahead():
    simulation = Simulation(SQUARE).run(2)
    data = simulation.skip(0.17)
    simulation.feed(data + data[-36:])
    assert simulation.run(3).lag_us() < 3000


@pytest.mark.parametrize(
    "load", [Steady(7), SQUARE, Ramp(60, 300, 1.3), Sine(9, 50, 1.1)], ids=repr
)
def test_a_waveform_knows_its_energy(load):
    times = np.linspace(1000.3, 1003.9, 200_001)
    summed = np.trapezoid(load.channel_watts(times).sum(axis=1), times)
    assert load.joules(1000.3, 1003.9) == pytest.approx(summed, rel=1e-4)
