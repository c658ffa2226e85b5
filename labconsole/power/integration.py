"""Computes the energy of time windows from samples that arrive piece by piece.

The recorder and the replay both use this, so they cannot disagree. Running totals are read off
at each window's two edges, which makes back-to-back windows sum to the whole and keeps memory
flat however long a window is.
"""

import heapq
from collections import deque
from operator import sub
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.power.readings import Blur, Layout

# A gap this short, as after a lost byte, is crossed in a straight line. It still lowers coverage.
_BRIDGE_US = 20_000
# With less of a window than this under samples or bridges, its energy is unknown.
_LEAST_SHARE = 0.5
# How long after its samples an edge may still be reported.
_HISTORY_US = 10_000_000
# The running totals: three energies in microjoules, then these.
_SPANNED_US, _COVERED_US, _SAMPLES = 3, 4, 5
_TOTALS = 6
_MOST_BLUR = 0.01  # of a window's energy; reading NVML's counter may take as much again
_BLUR_HISTORY_US = 60_000_000


class WindowEnergy(NamedTuple):
    key: int
    end_us: int
    joules: float | None
    cpu_joules: float | None
    gpu_joules: float | None
    coverage: float
    samples: int
    blur_joules: float = 0.0  # by which a slow meter may be off

    @property
    def blurred(self) -> bool:
        return self.joules is not None and self.blur_joules > _MOST_BLUR * abs(self.joules)


class _Chunk:
    """Holds unbroken samples, with the running totals at each."""

    def __init__(
        self,
        t_us: NDArray[np.int64],
        watts: NDArray[np.float64],  # total, CPU and GPU, by samples
        before: NDArray[np.float64],
        *,
        averaged: bool,
        bridge: bool = False,
    ) -> None:
        self.t_us, self.watts, self.before, self.averaged = t_us, watts, before, averaged
        self._counted = np.ones(_TOTALS)
        self._counted[[_COVERED_US, _SAMPLES]] = not bridge
        steps = watts[:, 1:].copy() if averaged else (watts[:, 1:] + watts[:, :-1]) / 2
        steps *= np.diff(t_us)
        self.energy = np.zeros_like(watts)
        np.cumsum(steps, axis=1, out=self.energy[:, 1:])

    def after(self) -> NDArray[np.float64]:
        span = self.t_us[-1] - self.t_us[0]
        return self.before + self._counted * [*self.energy[:, -1], span, span, len(self.t_us)]

    def totals_at(self, times: NDArray[np.int64], ends: NDArray[np.bool_]) -> NDArray[np.float64]:
        t_us = self.t_us
        inside = np.clip(times, t_us[0], t_us[-1])
        upto = np.searchsorted(t_us, times, side="right")
        left = np.maximum(upto - 1, 0)
        right = np.minimum(left + 1, len(t_us) - 1)
        elapsed = inside - t_us[left]
        if self.averaged:
            mean_watts = self.watts[:, right]
        else:
            share = elapsed / np.maximum(t_us[right] - t_us[left], 1)
            rise = self.watts[:, right] - self.watts[:, left]
            mean_watts = self.watts[:, left] + rise * share / 2
        # A sample that falls exactly on an edge belongs to the window.
        samples = np.where(ends, upto, np.searchsorted(t_us, times, side="left"))
        energy = self.energy[:, left] + mean_watts * elapsed
        span = inside - t_us[0]
        return self.before + self._counted * np.vstack([energy, span, span, samples]).T


class Integrator:
    """Integrates one meter's samples over windows, which may nest or overlap."""

    def __init__(self) -> None:
        self._chunks: deque[_Chunk] = deque()
        self._stretch: int | None = None
        self._sees = (False, False)
        self._edges: list[tuple[int, bool, int]] = []  # a heap of (time, is an end, key)
        self._starts: dict[int, tuple[int, list[float], float]] = {}
        self.blurs: deque[Blur] = deque()

    def start(self, key: int, t_us: int) -> None:
        heapq.heappush(self._edges, (t_us, False, key))

    def end(self, key: int, t_us: int) -> None:
        heapq.heappush(self._edges, (t_us, True, key))

    def add(
        self, stretch: int, layout: Layout, t_us: NDArray[np.int64], watts: NDArray[np.float64]
    ) -> None:
        """Takes an array of samples by channels. A gap lies between one stretch and the next."""
        weights = np.array([layout.weights(), layout.weights("cpu"), layout.weights("gpu")])
        self._sees = (bool(weights[1].any()), bool(weights[2].any()))
        sums = weights @ watts.T
        before = np.zeros(_TOTALS)
        if self._chunks:
            last = self._chunks[-1]
            before = last.after()
            joined_us = np.concatenate([last.t_us[-1:], t_us])
            joined = np.concatenate([last.watts[:, -1:], sums], axis=1)
            if stretch == self._stretch:
                t_us, sums = joined_us, joined
                before[_SAMPLES] -= 1
            elif not layout.averaged and t_us[0] - last.t_us[-1] <= _BRIDGE_US:
                bridge = _Chunk(joined_us[:2], joined[:, :2], before, averaged=False, bridge=True)
                self._chunks.append(bridge)
                before = bridge.after()
        self._stretch = stretch
        self._chunks.append(_Chunk(t_us, sums, before, averaged=layout.averaged))

    def settle(self, until_us: int) -> list[WindowEnergy]:
        """Returns the windows that have ended by then. All samples up to then must have come."""
        edges = []
        while self._edges and self._edges[0][0] <= until_us:
            edges.append(heapq.heappop(self._edges))
        windows = []
        for (t_us, is_end, key), totals in zip(edges, self._totals_at(edges).tolist(), strict=True):
            if is_end:
                start_us, earlier, blur = self._starts.pop(key)
                blur += self._blur(t_us, start_us) if self.blurs else 0.0
                rise = list(map(sub, totals, earlier))
                windows.append(self._window(key, start_us, t_us, rise, blur))
            else:
                self._starts[key] = (t_us, totals, self._blur(t_us, t_us) if self.blurs else 0.0)
        while self.blurs and self.blurs[0].end_us < until_us - _BLUR_HISTORY_US:
            self.blurs.popleft()
        while len(self._chunks) > 1 and self._chunks[0].t_us[-1] < until_us - _HISTORY_US:
            self._chunks.popleft()
        return windows

    def _blur(self, t_us: int, start_us: int) -> float:
        """Returns the blur of an edge, plus the worst that lies wholly between the start and it."""
        inner = (b.total_joules for b in self.blurs if start_us <= b.start_us and b.end_us < t_us)
        at_edge = sum(b.edge_joules for b in self.blurs if b.start_us < t_us <= b.end_us)
        return at_edge + max(inner, default=0.0)

    def _totals_at(self, edges: list[tuple[int, bool, int]]) -> NDArray[np.float64]:
        totals = np.zeros((len(edges), _TOTALS))
        if not edges or not self._chunks:
            return totals
        times = np.array([edge[0] for edge in edges], dtype=np.int64)
        ends = np.array([edge[1] for edge in edges])
        owners = np.searchsorted([chunk.t_us[-1] for chunk in self._chunks], times)
        owners = np.minimum(owners, len(self._chunks) - 1)
        for owner in set(owners.tolist()):
            in_chunk = owners == owner
            totals[in_chunk] = self._chunks[owner].totals_at(times[in_chunk], ends[in_chunk])
        return totals

    def _window(
        self, key: int, start_us: int, end_us: int, totals: list[float], blur: float
    ) -> WindowEnergy:
        length_us = max(end_us - start_us, 1)
        share, coverage = totals[_SPANNED_US] / length_us, totals[_COVERED_US] / length_us
        # What a longer gap hid is taken to have drawn the mean power of the rest.
        total = cpu = gpu = None
        if share >= _LEAST_SHARE:
            # Noise on an empty channel can take the CPU's or the GPU's part below zero. A negative
            # total is a fault, and is left for the recorder to see.
            total = totals[0] / 1e6 / share
            cpu = max(totals[1], 0.0) / 1e6 / share if self._sees[0] else None
            gpu = max(totals[2], 0.0) / 1e6 / share if self._sees[1] else None
        return WindowEnergy(key, end_us, total, cpu, gpu, coverage, round(totals[_SAMPLES]), blur)
