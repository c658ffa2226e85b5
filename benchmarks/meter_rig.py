"""What the meter benchmarks share: an emulated PMD-USB, recorded into a real session file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labconsole.power.emulator.control import Emulator
from labconsole.power.opening import open_sampler
from labconsole.power.settings import MeterSettings
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.recorder import Recorder
from labconsole.session.writing.start import start_recording


@contextmanager
def session_path() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "benchmark.duckdb"


def on(emulator: Emulator, baud: int = 115_200) -> MeterSettings:
    return MeterSettings(f"pmd:{emulator.port}", baud)


@contextmanager
def recording(meter: MeterSettings, path: Path) -> Iterator[Recorder]:
    recorder = start_recording(path, lambda event: None)
    try:
        recorder.attach(open_sampler(meter))
        yield recorder
    finally:
        recorder.close()


def rows(path: Path, sql: str) -> list[tuple]:
    with open_sessions([path]) as sessions:
        return list(sessions.query(sql).rows)
