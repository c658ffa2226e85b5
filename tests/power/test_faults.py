"""Faults thrown at the real PMD-USB driver: no phase may be wrong without a mark."""

import json
from functools import partial

import numpy as np
import pytest

from benchmarks.waveforms import Ramp, Square, Steady
from labconsole.notices.flags import Flag
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.faults import ChannelFault, Latency, Stall, Symptom
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.meter import MeterUnusable
from labconsole.power.readings import Flagged, Gap
from tests.power.simulation import START, SimulatedLink, play

SQUARE = Square(100, 250, 0.7)
ALL, CPU = (0, 1, 2, 3), (2, 3)


def run(*faults, load=SQUARE, seconds=9, roles=None, **options):
    link = SimulatedLink(EmulatorSettings(load, faults=faults, **options))
    return play(link, seconds, roles=roles or {})


def window(start, end):
    return round((START + start) * 1e6), round((START + end) * 1e6)


def unmarked_errors(tape, load, windows):
    """By window, for those whose joules would be stored with an empty `energy_note`."""
    errors = {}
    for each, energy in zip(windows, tape.energies(windows), strict=True):
        assert energy.joules is None or energy.joules > 0 or tape.marks(*each)
        if energy.joules is not None and energy.coverage == 1 and not tape.marks(*each):
            errors[each] = abs(energy.joules / load.joules(each[0] / 1e6, each[1] / 1e6) - 1)
    return errors


def half_seconds(start, end):
    return [window(t, t + 0.5) for t in np.arange(start, end - 0.5, 0.05)]


def random_fault(random, start, end):
    kind = random.integers(10)
    if kind < 3:
        return Stall(start, end, random.choice([0, random.random()]), random.random() < 0.5)
    if kind < 5:
        return Latency(random.uniform(0.03, 0.6), start, end)
    symptom = random.choice(list(Symptom))
    channels = tuple(random.permutation(4)[: random.integers(1, 5)].tolist())
    if symptom is Symptom.NO_CURRENT:  # on one cable it cannot be told from a part at rest
        channels = tuple({*channels, *CPU})
    return ChannelFault(symptom, channels, start, end)


def throw_random_faults(seed):
    """Gives the errors of the unmarked phases, and how many of the last ones are among them."""
    random = np.random.default_rng(seed)
    load = [SQUARE, Ramp(80, 300, 2.3), Steady(120)][seed % 3]
    starts = START + random.uniform(0.05, 8, random.integers(1, 6))
    faults = tuple(random_fault(random, t, t + random.uniform(0.1, 3)) for t in starts)
    settings = EmulatorSettings(load, random.uniform(-0.03, 0.03), faults=faults, seed=seed)
    link = SimulatedLink(settings)
    mishaps = [partial(link.firmware.slip, count) for count in (-1, 1, -18, -200)]
    mishaps.append(link.firmware.stop_streaming)
    events = [(START + random.uniform(1, 8), random.choice(mishaps)) for _ in range(seed % 4)]
    tape = play(link, 21, events, baud=921_600 if seed % 7 == 0 else 115_200)
    windows = [window(t, t + random.uniform(0.5, 2)) for t in random.uniform(0.1, 13, 150)]
    last = window(19.5, 20.5)
    errors = unmarked_errors(tape, load, [*windows, last])
    return errors, last in errors, faults


@pytest.mark.parametrize("seed", range(30))
def test_under_any_mix_of_faults_a_phase_is_right_or_marked_or_unknown(seed):
    errors, recovered, faults = throw_random_faults(seed)
    assert max(errors.values()) < 0.01, faults
    assert recovered, faults


@pytest.mark.parametrize(
    "options",
    [{}, {"noise": 2.0}, {"noise": 0.5}, {"unpowered": (1, 3)}, {"load": Steady(15)}],
    ids=str,
)
def test_sound_readings_are_never_marked(options):
    tape = run(seconds=40, **options)
    assert not tape.of(Flagged | Gap) + tape.ongoing_gaps


@pytest.mark.parametrize(
    ("symptom", "channels", "cause"),
    [
        (Symptom.DEAD, ALL, "PCIE1 has lost its voltage"),
        (Symptom.DEAD, CPU, "EPS1 has lost its voltage"),
        (Symptom.NO_CURRENT, ALL, "no current on any counted channel. The cables probably bypass"),
        (Symptom.REVERSED, (2,), "EPS1 reads negative power, as when its cable is turned round"),
    ],
)
def test_readings_that_cannot_be_right_are_a_gap_that_names_the_cause(symptom, channels, cause):
    tape = run(ChannelFault(symptom, channels, START + 3, START + 5))
    [gap] = tape.of(Gap)
    assert cause in gap.reason
    assert not tape.marks(*window(3.1, 4.9))  # one fault gives one warning
    assert (gap.start_us, gap.end_us) == pytest.approx(window(3, 5), abs=30_000)
    assert tape.energy(*window(3.1, 4.9)).joules is None
    errors = unmarked_errors(tape, SQUARE, [window(1.9, 2.9), window(5.1, 6.1)])
    assert len(errors) == 2
    assert max(errors.values()) < 0.005


@pytest.mark.parametrize(
    ("symptom", "channels", "mark", "cause"),
    [
        (Symptom.STUCK, (3,), Flag.STUCK, "EPS2 repeats one reading"),
        (Symptom.NO_CURRENT, CPU, Flag.NO_CPU_CURRENT, "through EPS1, EPS2"),
        (Symptom.WRONG_VOLTAGE, (0,), Flag.IMPLAUSIBLE, "V on a 12 V cable"),
        (Symptom.FULL_SCALE, (1,), Flag.IMPLAUSIBLE, "PCIE2 reads over 1,000 W"),
    ],
)
def test_doubtful_readings_are_kept_and_marked(symptom, channels, mark, cause):
    tape = run(ChannelFault(symptom, channels, START + 3, START + 5))
    assert any(cause in str(doubt.notice) for doubt in tape.of(Flagged))
    assert all(mark in tape.marks(*window(t, t + 0.001)) for t in (3.002, 4, 4.997))
    assert not tape.marks(*window(0, 2.95)) | tape.marks(*window(5.05, 9))
    assert not tape.of(Gap)


@pytest.mark.parametrize(
    ("symptom", "channels", "cause"),
    [
        (Symptom.NO_CURRENT, ALL, "no current on any counted channel"),
        (Symptom.REVERSED, (3,), "EPS2 reads negative power.*--roles EPS2=ignored"),
        (Symptom.NO_VOLTAGE, (2,), "EPS1 has lost its voltage"),
    ],
)
def test_a_miswired_meter_is_refused_on_opening(symptom, channels, cause):
    with pytest.raises(MeterUnusable, match=cause):
        run(ChannelFault(symptom, channels))


def test_an_empty_channel_that_reads_two_counts_under_zero_is_noise():
    class EmptyGpuCables(Steady):
        def channel_watts(self, times):
            return np.tile([-1.2, -1.2, 30, 30], (len(times), 1))

    tape = run(load=EmptyGpuCables(0), seconds=30)
    assert not tape.of(Flagged | Gap)
    assert tape.energy(*window(2, 3)).gpu_joules == 0


def test_a_channel_that_comes_to_life_puts_what_went_before_in_doubt():
    tape = run(ChannelFault(Symptom.DEAD, (3,), end=START + 3), seconds=5)
    assert tape.marks(*window(1, 2)) == {Flag.DEAD}
    assert not tape.marks(*window(3.5, 4.5))


@pytest.mark.parametrize("loses_oldest", [False, True])
@pytest.mark.parametrize("seconds", [0.8, 1.55, 1.7, 2.0, 2.9])
def test_a_stall_then_a_burst_that_half_overflows(seconds, loses_oldest):
    tape = run(Stall(START + 2, START + 2 + seconds, 0.5, loses_oldest), seconds=10)
    errors = unmarked_errors(tape, SQUARE, half_seconds(1, 10))
    assert max(errors.values()) < 0.01
    assert set(half_seconds(1, 10)[-20:]) <= set(errors)


def test_a_short_stall_that_loses_nothing_is_placed_rightly():
    windows = half_seconds(1, 5)
    errors = unmarked_errors(run(Stall(START + 2, START + 3), seconds=6), SQUARE, windows)
    assert len(errors) == len(windows)
    assert max(errors.values()) < 0.01


def test_a_link_that_stays_slow_stays_marked():
    tape = run(Latency(0.1, START + 2), seconds=25)
    assert not unmarked_errors(tape, SQUARE, half_seconds(2, 25))
    assert tape.marks(*window(20, 24)) == {Flag.LATE}


def test_a_fault_reaches_the_session_as_a_note_and_a_warning(labconsole, tmp_path):
    fault = ChannelFault(Symptom.STUCK, (2,))
    with Emulator(EmulatorSettings(Steady(100), faults=(fault,))) as emulator:
        meter = ("--meter", f"pmd:{emulator.port}", "--idle", "0", "--session", "s.duckdb")
        assert labconsole("measure", *meter, "--", "sleep", "0.3").status == 0

    def query(sql):
        return json.loads(labconsole("sql", "--format", "json", sql, "s.duckdb").out)

    assert "stuck channel" in query("SELECT energy_note FROM results")[0]["energy_note"]
    assert any("EPS1 repeats" in row["message"] for row in query("SELECT message FROM warnings"))
