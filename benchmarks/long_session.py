"""Long sessions: SQL and replay over 1 and 12 hours, the README's queries, and start-up.

The samples are synthetic, and stored as `emulated` through the real store.
"""

import json
import re
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import Targets, Usage, is_quick, run_command
from labconsole import metrics
from labconsole.power.integration import Integrator
from labconsole.power.readings import (
    Channel,
    Layout,
    Role,
    SampleBatch,
)
from labconsole.session import events as ev
from labconsole.session.writing.energy import first_meter_event
from labconsole.session.writing.environment import describe_environment
from labconsole.session.writing.store import RawSamples, Store

RATE = 625
SEGMENTS = 13  # the mean over the study's tasks
MODELS = 17
_ROLES: dict[str, Role] = {"PCIE1": "gpu", "PCIE2": "gpu", "EPS1": "cpu", "EPS2": "cpu"}
LAYOUT = Layout(tuple(Channel(name, role, 0.0488, 0, 0.007568) for name, role in _ROLES.items()))


def noisy_batch(random: np.random.Generator, first: int, count: int) -> SampleBatch:
    t_us = np.arange(first, first + count) * (10**6 // RATE) + random.integers(0, 30, count)
    load = 60 * (t_us // 7_000_000 % 2)[:, None]
    amps = (random.normal(60, 3, (count, 4)) + load).astype(np.int32)
    return SampleBatch(LAYOUT, t_us, amps, random.normal(1600, 1.5, (count, 4)).astype(np.int16))


def make_session(path: Path, hours: float, runs: int) -> None:
    """A session of back-to-back runs: datasets by 17 models by 3 seeds."""
    random, integrator = np.random.default_rng(0), Integrator()
    total = round(hours * 3600 * RATE)
    end_us = total * (10**6 // RATE)
    events = list(_events(random, end_us, runs))
    for event in events:
        if isinstance(event, ev.PhaseStarted):
            integrator.start(event.phase_id, event.t_us)
        elif isinstance(event, ev.PhaseEnded):
            integrator.end(event.phase_id, event.t_us)
    store = Store.create(path)
    store.write(events)
    for first in range(0, total, 122_880):
        batch = noisy_batch(random, first, min(122_880, total - first))
        integrator.add(1, LAYOUT, batch.t_us, LAYOUT.channel_watts(batch.readings, batch.voltages))
        energy = [
            first_meter_event(each, metered=True) for each in integrator.settle(int(batch.t_us[-1]))
        ]
        store.write(energy, [RawSamples(1, 1, batch)])
    beats = range(10**6, end_us + 1, 10**6)
    store.write([ev.Heartbeat(t_us, t_us, 0.0, 0.0, t_us == beats[-1]) for t_us in beats])
    store.checkpoint()
    store.close()


def _events(random: np.random.Generator, end_us: int, runs: int) -> Iterator[ev.Stored]:
    yield ev.SessionOpened(0, time.time_ns() // 1000, "bench", describe_environment())
    yield ev.MeterOpened(0, 1, "bench", "emulated", "synthetic samples", "", RATE)
    summary = json.dumps({"segment_sizes": [650] * SEGMENTS})
    for number in range(1, (runs - 1) // (MODELS * 3) + 2):
        shape = (10_000, 20, 2, SEGMENTS, "shuffled", "stream", summary)
        name = f"task-{number}"
        yield ev.DatasetAdded(0, number, 1, name, name, name, None, True, *shape)
    step_us = (end_us - 2 * 10**6) // (runs * SEGMENTS)
    for index in range(runs):
        run_id, model, start_us = index + 1, f"model-{index % MODELS}", index * SEGMENTS * step_us
        place = (index // (MODELS * 3) + 1, index // MODELS % 3, "argmax", 1, False, False)
        yield ev.RunQueued(0, run_id, f"run-{run_id}", "stream", model, model, "{}", *place)
        yield ev.RunStarted(start_us + 10**6, run_id, 1, 0, 1, "cpu")
        for segment in range(SEGMENTS):
            t_us = start_us + 10**6 + segment * step_us + 1
            yield from _segment(random, run_id, segment, t_us, step_us)
        yield ev.RunEnded(start_us + 10**6 + SEGMENTS * step_us - 1, run_id, 1, "done")


def _segment(
    random: np.random.Generator, run_id: int, segment: int, t_us: int, step_us: int
) -> Iterator[ev.Stored]:
    for number, (phase, share) in enumerate((("train", random.uniform(0.3, 0.8)), ("infer", 0.1))):
        phase_id = ((run_id - 1) * SEGMENTS + segment) * 2 + number + 1
        yield ev.PhaseStarted(t_us, phase_id, 1, phase, run_id, 1, segment, billed=True)
        t_us += round(step_us * share)
        yield ev.PhaseEnded(t_us, phase_id, step_us * share / 1e6)
        t_us += 1
    accuracy = float(random.uniform(0.7, 0.9))
    scores = {metric.key: accuracy for metric in metrics.SEGMENT_METRICS}
    yield ev.SegmentFinished(
        t_us,
        run_id=run_id,
        attempt=1,
        segment=segment,
        train_rows=552,
        validation_rows=98,
        epochs=20,
        retention=[accuracy] * SEGMENTS,
        scores=scores | {"log_loss": 1 - accuracy, "state_bytes": 10**6},
    )


def best_of_three(*arguments: object) -> Usage:
    return min(run_command(*arguments) for _ in range(3))


def readme_queries() -> list[tuple[str, str]]:
    """Each with the question in its comment."""
    readme = (Path(__file__).resolve().parents[1] / "README.md").read_text()
    return re.findall(r"^-- (.*)\n([^;]*);", readme, flags=re.MULTILINE)


def main() -> None:
    scale = 0.1 if is_quick(__doc__) else 1.0
    targets = Targets()
    targets.at_most("--help", best_of_three("--help").seconds, 0.3, " s")
    # In a process of its own, or the commands would inherit this one's peak memory.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as helper:
        hour, night = Path(folder, "hour.duckdb"), Path(folder, "night.duckdb")
        helper.submit(make_session, hour, scale, round(153 * scale)).result()
        helper.submit(make_session, night, 12 * scale, round(1836 * scale)).result()
        targets.at_most("replay of 1 hour", best_of_three("--replay", hour).seconds, 2, " s")
        query = best_of_three("sql", "select * from results", night)
        targets.at_most("select * from results, 12 hours, whole command", query.seconds, 1, " s")
        for question, sql in readme_queries():
            targets.at_most(
                f"{question} 12 hours", best_of_three("sql", sql, night).seconds, 5, " s"
            )
        replay = best_of_three("--replay", night)
        targets.at_most("replay of 12 hours", replay.seconds, 10, " s")
        targets.at_most("its peak memory", replay.gigabytes, 1, " GB")
    targets.finish()


if __name__ == "__main__":
    main()
