"""Stored joules against the emulator's known energy, for every phase of a second or more.

Each case opens the meter afresh, so its first phase also tests the first fit of the clock.

The emulator's noise, and steps of the load that fall between two samples, leave an error that no
reader can remove. So the script also gives what a perfect reader gets, one that is told every
frame's true time, and runs cases with a quiet sensor and a smooth load, where the error that is
left is labconsole's own.
"""

import argparse
import threading
import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import Targets
from benchmarks.meter_rig import on, recording, rows, session_path
from benchmarks.waveforms import Ramp, Sine, Square, Steady, Waveform
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings, Firmware
from labconsole.power.pmd.pmd_usb import stream_layout
from labconsole.power.readings import monotonic_us
from labconsole.session.writing.recorder import Recorder

SLIP_SECONDS = 0.9  # so that every phase has one


class Case(NamedTuple):
    name: str
    load: Waveform
    clock_error: float
    baud: int = 115_200
    slips: bool = False
    noise: float = 1.0


STEADY, SQUARE, RAMP = Steady(150), Square(100, 250, 0.7), Ramp(60, 300, 2.3)
SINE = Sine(100, 250, 0.7)
QUIET = 0.25  # enough noise is left to even out the ADC's rounding
FAST = 921_600
CASES = (
    Case("steady, true clock", STEADY, 0.0),
    Case("steady, clock 2% slow", STEADY, -0.02),
    Case("square, clock 2% slow", SQUARE, -0.02),
    Case("ramp, clock 2% fast", RAMP, 0.02),
    Case("square, clock 2% fast, lost bytes", SQUARE, 0.02, slips=True),
    Case("ramp, clock 2% slow, lost bytes", RAMP, -0.02, slips=True),
    Case("quiet sine, clock 2% slow", SINE, -0.02, noise=QUIET),
    Case("quiet sine, clock 2% fast, lost bytes", SINE, 0.02, slips=True, noise=QUIET),
    Case("steady, clock 2% slow, 921600 baud", STEADY, -0.02, FAST),
    Case("square, clock 2% slow, lost bytes, 921600 baud", SQUARE, -0.02, FAST, slips=True),
    Case("ramp, clock 2% fast, 921600 baud", RAMP, 0.02, FAST),
)


def lose_bytes(emulator: Emulator, done: threading.Event) -> None:
    count = 1
    while not done.wait(SLIP_SECONDS):
        emulator.slip(-count)
        count = count % 7 + 1


def mark_phases(recorder: Recorder, seconds: int) -> None:
    with recorder.phase("whole"):
        for _ in range(seconds):
            with recorder.phase("second"):
                time.sleep(1)


def worst_error(case: Case, seconds: int) -> tuple[float, int, int]:
    """In percent, with the numbers of phases and of gaps."""
    settings = EmulatorSettings(case.load, clock_error=case.clock_error, noise=case.noise)
    with session_path() as path, Emulator(settings) as emulator:
        with recording(on(emulator, case.baud), path) as recorder:
            origin = max(monotonic_us() - recorder.now_us() for _ in range(9)) / 1e6
            done = threading.Event()
            slipping = threading.Thread(target=lose_bytes, args=(emulator, done))
            if case.slips:
                slipping.start()
            mark_phases(recorder, seconds)
            done.set()
            if case.slips:
                slipping.join()
        phases = rows(path, "SELECT t_start, t_end, joules FROM phases")
        [(gaps,)] = rows(path, "SELECT count(*) FROM gaps")
    assert len(phases) == seconds + 1
    assert gaps or not case.slips, "the lost bytes left no gap"
    errors = [
        abs((joules or 0) / case.load.joules(origin + start, origin + end) - 1)
        for start, end, joules in phases
    ]
    return 100 * max(errors), len(phases), gaps


def perfect_reader(load: Waveform, seconds: int = 300) -> NDArray[np.float64]:
    """The errors in percent of phases of a second, at 625 samples a second."""
    settings = EmulatorSettings(load, clock_error=0.0, left_streaming=True)
    data = Firmware(settings, 1.0).output(115_200, 2.0 + seconds)
    words = np.frombuffer(data, "<u2", len(data) // 18 * 9).reshape(-1, 9)
    ticks = np.cumsum(np.r_[0, np.diff(words[:, 0])], dtype=np.int64)
    first_ticks = 3_000_000 - (3_000_000 - int(words[0, 0])) % (1 << 16)
    times = (first_ticks + ticks) / 3e6
    counts = words[:, 1:].view(np.int16) >> 4
    watts = stream_layout(settings.offsets).channel_watts(counts[:, 1::2], counts[:, 0::2]).sum(1)
    joules = np.r_[0, np.cumsum((watts[1:] + watts[:-1]) / 2 * np.diff(times))]
    edges = np.linspace(1.1, 1.1 + seconds * 1.001, seconds + 1)
    truth = [load.joules(start, end) for start, end in pairwise(edges)]
    return 100 * abs(np.diff(np.interp(edges, times, joules)) / truth - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two seconds a case, not six")
    seconds = 2 if parser.parse_args().quick else 6
    targets = Targets()
    for case in CASES:
        error, phases, gaps = worst_error(case, seconds)
        targets.at_most(f"{case.name}: worst of {phases} phases, {gaps} gaps", error, 0.1, "%")
    for load in (STEADY, SQUARE, RAMP):
        errors = perfect_reader(load)
        print(
            f"        a perfect reader at 625 a second, {type(load).__name__.lower()}: worst of "
            f"{len(errors)} phases {errors.max():.2f}%, and {(errors > 0.1).mean():.0%} over 0.1%"
        )
    targets.finish()


if __name__ == "__main__":
    main()
