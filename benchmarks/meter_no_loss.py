"""Samples in a session file against the frames that the emulator sent, at 4,800 a second.

Meanwhile this process imports the ML libraries, trains imlp and lightgbm, and runs pure Python.
"""

import argparse
import gc
import importlib
import itertools
import sys
import threading
import time

from benchmarks.common import Targets
from benchmarks.meter_rig import rows, session_path
from benchmarks.waveforms import Square
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.runner import Runner
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.settings import MeterSettings
from labconsole.session.events import Event, QueueEmptied, SamplesLost

LIBRARIES = ("torch", "sklearn", "lightgbm", "xgboost", "catboost")


def pure_python(seconds: float) -> None:
    """Holds the interpreter lock: in short steps, in one long call, and in collections."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        litter = [[number] for number in range(500_000)]
        sum(range(30_000_000))
        gc.collect()
        del litter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round, not five minutes")
    parser.add_argument("--seconds", type=float, default=300, help="the least time recorded")
    arguments = parser.parse_args()
    least_seconds = 1 if arguments.quick else arguments.seconds
    targets = Targets()
    emptied, replugged = threading.Event(), threading.Event()

    def listen(event: Event) -> None:
        if isinstance(event, QueueEmptied):
            emptied.set()
        elif isinstance(event, SamplesLost):
            replugged.set()

    settings = EmulatorSettings(Square(100, 250, 0.7))
    with session_path() as path, Emulator(settings, path.with_name("port")) as emulator:
        meter = MeterSettings(f"pmd:{emulator.port}", baud=921_600)
        runner = Runner(listen)
        try:
            # The runner loads a plan's data, and so scikit-learn, before it opens the session.
            # A first plan with nothing to load puts the imports inside the recording.
            empty = Plan((), meter=meter, session=str(path))
            runner.submit(empty, lambda plan, progress: Prepared(plan, [], []))
            emptied.wait()
            # The meter was streaming before the session began. After a replug its count of frames
            # starts again, inside the recording, so the two counts can be compared exactly.
            emulator.plug()
            assert replugged.wait(60)
            assert not set(LIBRARIES) & set(sys.modules)
            deadline = time.monotonic() + least_seconds
            for library in LIBRARIES:
                importlib.import_module(library)
            for seed in itertools.count():
                emptied.clear()
                runner.submit(Plan(("digits",), ("imlp", "lightgbm"), (seed,), meter=meter, idle=0))
                emptied.wait()
                pure_python(3)
                if time.monotonic() >= deadline:
                    break
        finally:
            runner.close()
        sent = emulator.status()
        replug = "(SELECT min(t_us) FROM sample_gaps)"
        [(stored, seconds)] = rows(
            path,
            f"SELECT count(*), (max(t_us) - min(t_us)) / 1e6 FROM samples WHERE t_us >= {replug}",
        )
        [(gaps,)] = rows(path, f"SELECT count(*) FROM sample_gaps WHERE t_us > {replug}")
        statuses = [status for (status,) in rows(path, "SELECT status FROM results")]
    assert set(statuses) == {"done"}, statuses
    print(f"{sent.frames_sent:,} frames sent, {stored:,} stored, {len(statuses)} runs")
    targets.at_least("recorded", seconds, least_seconds, " s")
    targets.at_least("samples a second", round(stored / seconds), 4795)
    targets.at_most("samples lost", abs(sent.frames_sent - stored), 0)
    targets.at_most("gaps", gaps, 0)
    targets.finish()


if __name__ == "__main__":
    main()
