"""What sampling and recording cost at 625 samples a second: CPU time, and bytes on disk.

The CPU time is all of this process's and the sampler's, and none of the emulator's, over a minute
that includes a checkpoint. A minute's samples are too few to weigh against the file's blocks, so
for the bytes a longer stream goes through the decoder and the store at full speed, committed and
checkpointed as the recorder does. The whole file is counted, schema and heartbeats included.
"""

import argparse
import time

from benchmarks.common import Targets
from benchmarks.meter_rig import recording, rows, session_path
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings, Firmware
from labconsole.power.emulator.loads import Square
from labconsole.power.meters.pmd_usb import stream_layout
from labconsole.power.pmd.stream import StreamDecoder
from labconsole.power.readings import SampleBatch
from labconsole.session.events import Heartbeat
from labconsole.session.files import session_bytes
from labconsole.session.store import RawSamples, Store

LOAD = Square(100, 250, 0.7)


def cpu_percent(seconds: float) -> tuple[float, float]:
    with session_path() as path, Emulator(EmulatorSettings(LOAD)) as emulator:
        with recording(emulator, path) as recorder:
            time.sleep(1)
            before = (time.monotonic(), recorder.sampler_cpu_seconds(), time.process_time())
            time.sleep(seconds)
            after = (time.monotonic(), recorder.sampler_cpu_seconds(), time.process_time())
        [(samples,)] = rows(path, "SELECT count(*) FROM power")
    assert samples > 620 * seconds
    wall, sampler, own = (later - earlier for earlier, later in zip(before, after, strict=True))
    return 100 * sampler / wall, 100 * own / wall


def bytes_per_sample(minutes: int) -> float:
    # Twice the emulator's usual noise is a little more than a recorded meter's.
    settings = EmulatorSettings(LOAD, noise=2.0, left_streaming=True)
    firmware, decoder = Firmware(settings, 0.0), StreamDecoder(115_200, stream_layout())
    samples = 0
    with session_path() as path:
        store = Store.create(path)
        for second in range(1, 60 * minutes + 1):
            t_us = second * 10**6
            outputs = decoder.feed(firmware.output(115_200, second), t_us)
            batches = [output for output in outputs if isinstance(output, SampleBatch)]
            samples += sum(len(batch.t_us) for batch in batches)
            costs = (time.process_time(), time.thread_time())
            beat = Heartbeat(t_us, time.time_ns() // 1000, *costs, closed=False)
            store.write([beat], [RawSamples(1, 1, batch) for batch in batches])
            if second % 60 == 0:
                store.checkpoint()
        store.close()
        assert samples > 620 * 60 * minutes
        return session_bytes(path) / samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="CPU time over 10 s, not 60")
    seconds, minutes = 10 if parser.parse_args().quick else 60, 30
    targets = Targets()
    sampler, recorder = cpu_percent(seconds)
    name = f"CPU, of one core (sampler {sampler:.2f}%, recorder {recorder:.2f}%)"
    targets.at_most(name, sampler + recorder, 2, "%")
    targets.at_most(f"bytes a sample over {minutes} minutes", bytes_per_sample(minutes), 8)
    targets.finish()


if __name__ == "__main__":
    main()
