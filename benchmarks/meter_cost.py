"""What sampling and recording cost: CPU time, the time of an empty phase, and bytes on disk.

The CPU time is all of this process's and the sampler's, and none of the emulator's, over a minute
that includes a checkpoint. A minute's samples are too few to weigh against the file's blocks, so
for the bytes two hours of stream go through the decoder and the store at full speed, with the
recorder's checkpoint each minute. The whole file is counted, schema and heartbeats included.
"""

import argparse
import time

from benchmarks.common import Targets
from benchmarks.meter_rig import on, recording, rows, session_path
from benchmarks.waveforms import Square
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings, Firmware
from labconsole.power.pmd.pmd_usb import stream_layout
from labconsole.power.pmd.protocol import frames_per_second
from labconsole.power.pmd.stream import StreamDecoder
from labconsole.power.readings import SampleBatch
from labconsole.power.settings import MeterSettings
from labconsole.session.events import Heartbeat
from labconsole.session.files import session_bytes
from labconsole.session.writing.store import RawSamples, Store

LOAD = Square(100, 250, 0.7)
MINUTES = 120
# Deviations of 1.25 counts in volts and 1.9 in amps; a recorded meter averages 1.1 and 1.7.
RECORDED_NOISE = 1.25


def cpu_percent(baud: int, seconds: float) -> tuple[float, float]:
    with session_path() as path, Emulator(EmulatorSettings(LOAD)) as emulator:
        with recording(on(emulator, baud), path) as recorder:
            time.sleep(1)
            before = (time.monotonic(), recorder.sampler_cpu_seconds(), time.process_time())
            time.sleep(seconds)
            after = (time.monotonic(), recorder.sampler_cpu_seconds(), time.process_time())
        [(samples,)] = rows(path, "SELECT count(*) FROM power")
    assert samples > 0.99 * frames_per_second(baud) * seconds
    wall, sampler, own = (later - earlier for earlier, later in zip(before, after, strict=True))
    return 100 * sampler / wall, 100 * own / wall


def empty_phase_ms(spec: str) -> float:
    """The mean of 1,000 in a row: the whole `with` statement, of which a part is billed."""
    with session_path() as path, recording(MeterSettings(spec), path) as recorder:
        time.sleep(1)
        began = time.perf_counter()
        for _ in range(1000):
            with recorder.phase("empty"):
                pass
        return time.perf_counter() - began


def bytes_per_sample(minutes: int, noise: float) -> float:
    settings = EmulatorSettings(LOAD, noise=noise, left_streaming=True)
    firmware, decoder = Firmware(settings, 0.0), StreamDecoder(115_200, stream_layout())
    samples = 0
    with session_path() as path:
        store = Store.create(path)
        for minute in range(minutes):
            beats, raw = [], []
            for second in range(60 * minute + 1, 60 * minute + 61):
                t_us = second * 10**6
                outputs = decoder.feed(firmware.output(115_200, second), t_us)
                raw += [RawSamples(1, 1, each) for each in outputs if isinstance(each, SampleBatch)]
                costs = (time.process_time(), time.thread_time())
                beats.append(Heartbeat(t_us, time.time_ns() // 1000, *costs, closed=False))
            samples += sum(len(each.batch.t_us) for each in raw)
            store.write(beats, raw)
            store.checkpoint()
        store.close()
        assert samples > 620 * 60 * minutes
        return session_bytes(path) / samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="CPU time over 10 s, and no bytes")
    quick = parser.parse_args().quick
    targets = Targets()
    for baud, target in ((115_200, 1), (921_600, 3)):
        sampler, recorder = cpu_percent(baud, 10 if quick else 61)
        parts = f"sampler {sampler:.2f}%, recorder {recorder:.2f}%"
        name = f"{frames_per_second(baud):g} samples a second, of one core ({parts})"
        targets.at_most(name, sampler + recorder, target, "%")
    # Every other meter is read by a process, as `emulated` is, so a phase costs it the same.
    for spec in ("none", "estimate", "emulated"):
        targets.at_most(f"an empty phase on {spec}", empty_phase_ms(spec), 0.1, " ms")
    if not quick:
        usual = bytes_per_sample(MINUTES, RECORDED_NOISE)
        targets.at_most(f"bytes a sample over {MINUTES} minutes", usual, 8)
        print(f"        with 1.6 times that noise: {bytes_per_sample(MINUTES, 2.0):.3g}")
    targets.finish()


if __name__ == "__main__":
    main()
