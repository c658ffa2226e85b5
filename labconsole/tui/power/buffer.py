"""Keeps power for any zoom in bounded memory, in buckets of minimum, maximum and energy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.session.events import PowerSamples

TOTALS = ("total", "CPU", "GPU")
DETAIL_US = 300_000_000  # windows up to this long are drawn from fine buckets

_FINE_US = 10_000
_COARSE_US = 125_000
_CAPACITY = 65_536

Floats = NDArray[np.float64]
Times = NDArray[np.int64]


@dataclass(frozen=True)
class PowerTrace:
    """Holds one series over a window, by column, with NaN where there are no samples."""

    low: Floats
    high: Floats
    latest: float | None
    mean: float | None
    peak: float | None


@dataclass(frozen=True)
class _Buckets:
    """Holds samples or buckets in time order. The last three fields have a row for each series."""

    t_us: Times  # of the last sample in each
    seconds: Floats  # the time that its energy covers
    joined: NDArray[np.bool_]  # no gap lies between it and the one before
    low: Floats
    high: Floats
    joules: Floats

    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.t_us, self.seconds, self.joined, self.low, self.high, self.joules

    def cut(self, start: int, stop: int) -> "_Buckets":
        return _Buckets(*(array[..., start:stop] for array in self.arrays()))

    def merged(self, starts: NDArray[np.intp]) -> "_Buckets":
        return _Buckets(
            self.t_us[np.append(starts[1:], len(self.t_us)) - 1],
            np.add.reduceat(self.seconds, starts),
            self.joined[starts],
            np.fmin.reduceat(self.low, starts, axis=1),
            np.fmax.reduceat(self.high, starts, axis=1),
            np.add.reduceat(self.joules, starts, axis=1),
        )

    def bucketed(self, width_us: int) -> "_Buckets":
        places = self.t_us // width_us
        edges = (places[1:] != places[:-1]) | ~self.joined[1:]
        return self.merged(np.append(0, np.flatnonzero(edges) + 1))


def _blank(series: int, size: int) -> _Buckets:
    return _Buckets(
        np.zeros(size, np.int64),
        np.zeros(size),
        np.zeros(size, bool),
        *(np.full((series, size), np.nan) for _ in range(3)),
    )


class _Level:
    """Holds buckets of one width. When full, it drops the older half or widens its buckets."""

    def __init__(self, width_us: int, *, forgets: bool) -> None:
        self.width_us = width_us
        self._forgets = forgets
        self._store = _blank(0, 0)
        self._count = 0

    @property
    def block(self) -> _Buckets:
        return self._store.cut(0, self._count)

    def add(self, samples: _Buckets) -> None:
        self._append(samples.bucketed(self.width_us))
        while self._count > _CAPACITY:
            kept = self.block
            if not self._forgets:
                self.width_us *= 2
                places = kept.t_us // self.width_us
                kept = kept.merged(np.append(0, np.flatnonzero(np.diff(places)) + 1))
            else:
                kept = kept.cut(self._count - _CAPACITY * 3 // 4, self._count)
            self._store, self._count = _blank(0, 0), 0
            self._append(kept)

    def _append(self, block: _Buckets) -> None:
        end = self._count + len(block.t_us)
        series, room = self._store.low.shape
        if end > room or len(block.low) > series:
            held = self.block
            size = max(end, min(2 * end, _CAPACITY + 1024), 256)
            self._store = _blank(max(series, len(block.low)), size)
            self._write(held, 0)
        self._write(block, self._count)
        self._count = end

    def _write(self, block: _Buckets, at: int) -> None:
        for store, array in zip(self._store.arrays(), block.arrays(), strict=True):
            rows = store if store.ndim == 1 else store[: len(array)]
            rows[..., at : at + array.shape[-1]] = array


class PowerBuffer:
    """Holds one host's samples. With `fine`, it also keeps the last minutes at 10 ms."""

    def __init__(self, *, fine: bool = True) -> None:
        self.series: list[str] = list(TOTALS)
        self.end_us = -1
        self._whole = _Level(_COARSE_US, forgets=False)
        self._fine = _Level(_FINE_US, forgets=True) if fine else None
        self._stretch: tuple[int, int] | None = None
        self._last = np.zeros(0)

    @property
    def channels(self) -> list[str]:
        return self.series[len(TOTALS) :]

    def add(self, samples: PowerSamples) -> None:
        new = int(np.searchsorted(samples.t_us, self.end_us, side="right"))
        t_us = samples.t_us[new:]
        if not len(t_us):
            return
        watts = self._by_series(samples, samples.watts[new:])
        stretch = (samples.meter_id, samples.stretch_id)
        continues = stretch == self._stretch and len(self._last) == len(watts)
        seconds = np.diff(t_us, prepend=self.end_us if continues else t_us[0]) / 1e6
        joined = np.ones(len(t_us), bool)
        joined[0] = continues
        if samples.layout.averaged:
            if not continues:
                watts[:, 0] = np.nan  # it only marks where the stretch starts
            joules = np.nan_to_num(watts) * seconds
        else:
            before = np.column_stack([self._last if continues else watts[:, 0], watts[:, :-1]])
            joules = (before + watts) * (seconds / 2)
        block = _Buckets(t_us, seconds, joined, watts, watts, joules)
        for level in (self._whole, self._fine):
            if level:
                level.add(block)
        self._stretch, self._last, self.end_us = stretch, watts[:, -1].copy(), int(t_us[-1])

    def trace(self, name: str, start_us: int, end_us: int, columns: int) -> PowerTrace:
        low, high = np.full(columns, np.nan), np.full(columns, np.nan)
        block = self._window(name, start_us, end_us, beyond=1)
        if block is None:
            return PowerTrace(low, high, None, None, None)
        # A bucket fills the columns back to the one before it, unless a gap lies between.
        scale = columns / max(1, end_us - start_us)
        last = np.minimum(np.ceil((block.t_us - start_us) * scale) - 1, columns).astype(np.intp)
        since_us = block.t_us - np.round(block.seconds * 1e6)
        first = np.clip(np.floor((since_us - start_us) * scale), 0, None).astype(np.intp)
        first = np.minimum(first, last)
        counts = last - first + 1
        owner = np.repeat(np.arange(len(counts)), counts)
        place = first[owner] + np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
        shown = (place >= 0) & (place < columns)
        np.fmin.at(low, place[shown], block.low[0, owner[shown]])
        np.fmax.at(high, place[shown], block.high[0, owner[shown]])
        inside = block.cut(0, int(np.searchsorted(block.t_us, end_us, side="right")))
        if np.isnan(high).all() or not len(inside.t_us):
            return PowerTrace(low, high, None, None, None)
        lately = inside.cut(int(np.searchsorted(inside.t_us, end_us - 2_000_000)), len(last))
        if len(lately.t_us):
            lately = lately.cut(
                int(np.searchsorted(lately.t_us, lately.t_us[-1] - 250_000)), len(last)
            )
        return PowerTrace(low, high, _mean(lately), _mean(inside), float(np.nanmax(high)))

    def joules(self, start_us: int, end_us: int) -> float:
        """Estimates an open phase's joules to the nearest bucket, until the exact figure comes."""
        block = self._window("total", start_us, end_us)
        if block is None:
            return 0.0
        share = np.clip((block.t_us - start_us) / np.maximum(block.seconds * 1e6, 1), 0, 1)
        return float(np.nansum(block.joules[0] * share))

    def _window(self, name: str, start_us: int, end_us: int, beyond: int = 0) -> _Buckets | None:
        block = self._whole.block
        if self._fine and end_us - start_us <= DETAIL_US and len(block.t_us):
            fine = self._fine.block
            if fine.t_us[0] <= max(start_us, block.t_us[0]):
                block = fine
        start, stop = np.searchsorted(block.t_us, [start_us, end_us], side="right")
        block = block.cut(start, stop + beyond)
        if not len(block.t_us) or name not in self.series:
            return None
        row = slice(self.series.index(name), self.series.index(name) + 1)
        return _Buckets(*(array if array.ndim == 1 else array[row] for array in block.arrays()))

    def _by_series(self, samples: PowerSamples, channel_watts: Floats) -> Floats:
        layout, by_channel = samples.layout, channel_watts.T
        names = [f"{channel.name} " for channel in layout.channels]  # apart from the totals' names
        self.series += [name for name in dict.fromkeys(names) if name not in self.series]
        watts = np.full((len(self.series), by_channel.shape[1]), np.nan)
        for row, weights in enumerate(
            (layout.weights(), layout.weights("cpu"), layout.weights("gpu"))
        ):
            if weights.any():
                watts[row] = by_channel[weights > 0].sum(axis=0)
        watts[[self.series.index(name) for name in names]] = by_channel
        return watts


def _mean(block: _Buckets) -> float | None:
    known = ~np.isnan(block.high[0])
    seconds = block.seconds[known].sum()
    return float(np.nansum(block.joules[0, known]) / seconds) if seconds else None
