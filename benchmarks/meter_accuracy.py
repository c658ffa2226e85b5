"""Stored joules against the emulator's known energy, for every phase of a second or more.

Each case opens the meter afresh, so its first phase also tests the first fit of the clock.
"""

import argparse
import threading
import time
from typing import NamedTuple

from benchmarks.common import Targets
from benchmarks.meter_rig import on, recording, rows, session_path
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.emulator.loads import Ramp, Square, Steady, Waveform
from labconsole.power.readings import monotonic_us
from labconsole.session.recorder import Recorder

SLIP_SECONDS = 0.9  # so that every phase has one


class Case(NamedTuple):
    name: str
    load: Waveform
    clock_error: float
    baud: int = 115_200
    slips: bool = False


SQUARE, RAMP = Square(100, 250, 0.7), Ramp(60, 300, 2.3)
CASES = (
    Case("steady, true clock", Steady(150), 0.0),
    Case("steady, clock 2% slow", Steady(150), -0.02),
    Case("square, clock 2% slow", SQUARE, -0.02),
    Case("ramp, clock 2% fast", RAMP, 0.02),
    Case("square, clock 2% fast, lost bytes", SQUARE, 0.02, slips=True),
    Case("ramp, clock 2% slow, lost bytes", RAMP, -0.02, slips=True),
    Case("square, clock 2% slow, lost bytes, 921600 baud", SQUARE, -0.02, 921_600, slips=True),
)


def lose_bytes(emulator: Emulator, done: threading.Event) -> None:
    count = 1
    while not done.wait(SLIP_SECONDS):
        emulator.lose_bytes(count)
        count = count % 7 + 1


def mark_phases(recorder: Recorder, seconds: int) -> None:
    with recorder.phase("whole"):
        for _ in range(seconds):
            with recorder.phase("second"):
                time.sleep(1)


def worst_error(case: Case, seconds: int) -> tuple[float, int, int]:
    """In percent, with the numbers of phases and of gaps."""
    settings = EmulatorSettings(case.load, clock_error=case.clock_error)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two seconds a case, not six")
    seconds = 2 if parser.parse_args().quick else 6
    targets = Targets()
    for case in CASES:
        error, phases, gaps = worst_error(case, seconds)
        targets.at_most(f"{case.name}: worst of {phases} phases, {gaps} gaps", error, 0.5, "%")
    targets.finish()


if __name__ == "__main__":
    main()
