"""Phases too short to measure one by one are timed as laps, and share a reading of the CPU time."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic_ns
from typing import Self

from labconsole.session.events import PhaseEnded, PhaseStarted
from labconsole.session.writing.bursts import taking_turns
from labconsole.session.writing.pending import Phase
from labconsole.session.writing.recorder import Recorder


class Laps:
    """Use it as `with laps.phase(name, segment):`, from one thread and without nesting."""

    def __init__(self) -> None:
        self.edges_us: list[int] = []  # Each lap has a start and then an end.
        self.cpu_seconds = 0.0
        self._labels: list[tuple[str, int]] = []

    @property
    def seconds(self) -> float:
        return (sum(self.edges_us[1::2]) - sum(self.edges_us[::2])) / 1e6

    def phase(self, name: str, segment: int) -> Self:
        self._labels.append((name, segment))
        return self

    # A lap may last a microsecond, so the clock is read last on entry and first on exit.
    def __enter__(self) -> None:
        self.edges_us.append(monotonic_ns() // 1000)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.edges_us.append(max(monotonic_ns() // 1000, self.edges_us[-1] + 1))

    def __iter__(self) -> Iterator[tuple[tuple[str, int], int, int]]:
        return zip(self._labels, self.edges_us[::2], self.edges_us[1::2], strict=False)


@contextmanager
def timing_laps(recorder: Recorder, run_id: int, attempt: int, *, metered: bool) -> Iterator[Laps]:
    """Record the block's laps as billed phases when it ends.

    Each has its own start and end, and of the block's CPU time the share that it lasted.
    """
    with taking_turns(), recorder.holding() as tracks:
        laps = Laps()
        first, *others = samplers = [track.sampler for track in tracks]
        for sampler in samplers:
            sampler.follow(laps.edges_us)
        for other in others:
            other.mark()
        began_us, cpu_before = first.mark_start()
        try:
            yield laps
        finally:
            ended_us, cpu_after = first.mark_end()
            for other in others:
                other.mark()
            for sampler in samplers:
                sampler.follow(())
            cores = (cpu_after - cpu_before) / max(ended_us - began_us, 1)
            laps.cpu_seconds = cores * 1e6 * laps.seconds
            meter_id, origin_us = tracks[0].meter_id, recorder.origin_us
            for (name, segment), start_us, end_us in laps:
                phase_id = recorder.next_id("phase")
                about = phase_id, meter_id, name, run_id, attempt, segment, True, metered
                started = PhaseStarted(start_us - origin_us, *about)
                ended = PhaseEnded(end_us - origin_us, phase_id, cores * (end_us - start_us))
                phase = Phase(started, tracks, ended, is_lap=True)
                recorder.emit(started, phase)
                recorder.emit(ended, phase)
