"""The recorder's memory over 12 hours of synthetic samples, fed as fast as it takes them."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import Targets, is_quick
from benchmarks.long_session import RATE, noisy_batch
from labconsole.power.readings import MeterInfo, Reading, monotonic_us
from labconsole.power.sampler import Sampler
from labconsole.session.writing.start import start_recording


class _HurriedMeter(Sampler):
    """Gives half a minute of samples whenever it is asked."""

    info = MeterInfo("emulated", "synthetic samples", "", RATE, sees_cpu=True, sees_gpu=True)

    def __init__(self) -> None:
        self.count, self._start_us = 0, monotonic_us() + 10**6
        self._random = np.random.default_rng(0)

    def mark(self) -> int:
        return self._start_us + self.count * (10**6 // RATE)

    def drain(self) -> list[Reading]:
        batch = noisy_batch(self._random, self.count, 30 * RATE)
        self.count += 30 * RATE
        return [replace(batch, t_us=batch.t_us + self._start_us)]


def recorder_memory(path: Path, hours: float) -> tuple[list[float], float]:
    """The real recorder, hurried: its peak MB in each quarter, and the file's bytes a sample."""
    meter, peaks = _HurriedMeter(), [0.0] * 4
    recorder = start_recording(path, lambda _: None)
    recorder.attach(meter)
    while True:
        quarter = int(4 * meter.count / (hours * 3600 * RATE))
        if quarter > 3:
            break
        with recorder.phase("train"):
            recorder.sync(checkpoint=True)  # after a minute of samples, as in real time
        peaks[quarter] = max(peaks[quarter], psutil.Process().memory_info().rss / 1e6)
    recorder.close()
    return peaks, path.stat().st_size / meter.count


def main() -> None:
    hours = 1.2 if is_quick(__doc__) else 12
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        peaks, size = recorder_memory(Path(folder, "night.duckdb"), hours)
    print("peak MB in each quarter:", *(f"{peak:.0f}" for peak in peaks))
    targets.at_most("last quarter against second", peaks[3] / peaks[1], 1.05, "x")
    targets.at_most("on disk, a sample", size, 8, " bytes")
    targets.finish()


if __name__ == "__main__":
    main()
