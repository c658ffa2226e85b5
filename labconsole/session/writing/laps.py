"""Phases too short to measure one by one are timed as laps, and share a reading of the CPU time."""

from collections.abc import Iterator
from time import monotonic_ns
from typing import NamedTuple, Self


class Lap(NamedTuple):
    name: str
    segment: int
    start_us: int
    end_us: int


class Laps:
    """Use it as `with laps.phase(name, segment):`, from one thread and without nesting."""

    def __init__(self) -> None:
        self.edges_us: list[int] = []  # Each lap has a start and then an end.
        self.cpu_seconds = 0.0  # The recorder adds up the laps' shares here.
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

    def __iter__(self) -> Iterator[Lap]:
        spans = zip(self._labels, self.edges_us[::2], self.edges_us[1::2], strict=False)
        return (Lap(*label, start_us, end_us) for label, start_us, end_us in spans)
