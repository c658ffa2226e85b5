"""Turns the PMD-USB's stream into samples on the host's clock."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.notices.meters import BadReadings
from labconsole.power.meter import Lost, Output
from labconsole.power.pmd.clock import ClockFit
from labconsole.power.pmd.frames import FrameFinder, Frames
from labconsole.power.pmd.protocol import FRAME_BYTES, TIMESTAMP_WRAP, byte_us
from labconsole.power.readings import Flagged, Layout, SampleBatch

_FIRST_FIT_US = 250_000  # the first frames wait until the clock's rate is known
# Timestamps wrap every 22 ms, so they cannot tell a long loss from a short one or from none. The
# host can: after a long one, every frame seems to come late. Frames wait until one comes promptly.
_PROMPT_US = 14_000
_VERDICT_US = 1_200_000
_VERDICT_SIGHTINGS = 5
_LARGEST_SLEW = 0.5
_LONGEST_FIT_US = 3_000_000
_STALE_US = 500_000
_LOOK_BACK_US = 30_000_000  # frames that come early show that those before them were late


def late_frames(start_us: float, end_us: float) -> Flagged:
    return Flagged(int(start_us), int(end_us), BadReadings("late frames"))


@dataclass
class _Arrival:
    ticks: NDArray[np.int64]
    counts: NDArray[np.int16]
    after_break: bool
    seen_us: float | None = None  # the latest time at which its last frame can have been taken


class StreamDecoder:
    def __init__(self, baud: int, layout: Layout) -> None:
        self.frames_found = 0
        self.settled = False
        self.guessed = False  # the frames' times are unreliable until the stream is started again
        self._layout = layout
        self._byte_us = byte_us(baud)
        self._finder = FrameFinder(baud)
        self._clock = ClockFit()
        self._pending: list[_Arrival] = []
        self._last_timestamp: int | None = None
        self._last_tick = 0
        self._released: tuple[int, float] | None = None  # the last sample's tick and time

    def feed(self, data: bytes, arrived_us: int, *, last: bool = False) -> list[Output]:
        """`arrived_us` is read just after the bytes. With `last`, nothing is held back."""
        chunks = [self._unwrap(frames) for frames in self._finder.feed(data, last=last)]
        if chunks and self._finder.aligned:
            behind = self._finder.waiting_bytes + FRAME_BYTES
            chunks[-1].seen_us = arrived_us - behind * self._byte_us
        self._pending += chunks
        outputs = self._place(last) if self.settled else self._settle(chunks, last)
        if self.guessed:
            times = [output.t_us for output in outputs if isinstance(output, SampleBatch)]
            outputs += [late_frames(times[0][0], times[-1][-1])] if times else []
        return outputs

    def _place(self, last: bool) -> list[Output]:
        outputs = self._release_prompt()
        while self._overdue(last):
            outputs += self._skip_lost_time() + self._release_prompt()
        # One late sighting proves no loss. But a stale burst can hide one, and what follows a
        # break cannot be timed.
        if last and min(self._delays().values(), default=_STALE_US) < _STALE_US:
            breaks = [place for place, chunk in enumerate(self._pending) if chunk.after_break]
            outputs += self._release(min(breaks, default=len(self._pending)))
        return outputs

    def _unwrap(self, frames: Frames) -> _Arrival:
        timestamps = frames.timestamps
        first = int(timestamps[0])
        steps = np.empty(len(timestamps), np.int64)
        steps[1:] = timestamps[1:] - timestamps[:-1]
        before = first - 1 if self._last_timestamp is None else self._last_timestamp
        steps[0] = self._last_tick + (first - before - 1) % TIMESTAMP_WRAP + 1
        ticks = steps.cumsum()
        self._last_timestamp, self._last_tick = int(timestamps[-1]), int(ticks[-1])
        self.frames_found += len(ticks)
        return _Arrival(ticks, frames.counts, frames.after_break)

    def _settle(self, chunks: list[_Arrival], last: bool) -> list[Output]:
        for chunk in chunks:
            if chunk.after_break:  # a young fit cannot tell how much time a break hides
                self._clock = ClockFit()
                while self._pending[0] is not chunk:
                    del self._pending[0]
            if chunk.seen_us is not None:
                self._clock.observe(int(chunk.ticks[-1]), chunk.seen_us)
        span_us = self._clock.span_us
        straight = span_us >= _FIRST_FIT_US and self._clock.is_straight()
        if not straight and span_us < _LONGEST_FIT_US and not (last and self._delays()):
            return []
        self.settled = True
        waited = max(self._delays().values()) > _STALE_US
        self.guessed = not straight and (span_us >= _FIRST_FIT_US or waited)
        return self._release(len(self._pending))

    def _delays(self) -> dict[int, float]:
        """Returns the delay of each waiting chunk whose arrival was timed, by its position."""
        return {
            place: self._clock.delay_us(int(chunk.ticks[-1]), chunk.seen_us)
            for place, chunk in enumerate(self._pending)
            if chunk.seen_us is not None
        }

    def _release_prompt(self) -> list[Output]:
        prompt = 0
        flagged: list[Output] = []
        for place, chunk in enumerate(self._pending):
            if chunk.seen_us is None:
                continue
            tick = int(chunk.ticks[-1])
            delay = self._clock.delay_us(tick, chunk.seen_us)
            allowance = _PROMPT_US + self._clock.uncertainty_us(tick)
            if delay < -allowance:  # no frame comes early: more time was counted than passed
                self._clock.move(delay)
                self.guessed = True
                flagged.append(late_frames(chunk.seen_us - _LOOK_BACK_US, chunk.seen_us))
            if delay <= allowance:
                self._clock.observe(tick, chunk.seen_us)
                prompt = place + 1
        return flagged + self._release(prompt)

    def _overdue(self, last: bool) -> bool:
        seen = [chunk.seen_us for chunk in self._pending if chunk.seen_us is not None]
        return len(seen) >= _VERDICT_SIGHTINGS and (last or seen[-1] - seen[0] >= _VERDICT_US)

    def _skip_lost_time(self) -> list[Output]:
        """Puts the lost time back where it was lost, and drops frames that could be either side."""
        self.guessed = True  # a link that has turned slow looks just the same
        delays = self._delays()
        lost_us = min(delays.values())
        first_late = next(p for p, delay in delays.items() if delay <= lost_us + _PROMPT_US)
        # After an overflow the first late sighting is of the full buffer, and the loss follows it.
        second_late = min((place for place in delays if place > first_late), default=first_late)
        breaks = [p for p in range(second_late + 1) if self._pending[p].after_break]
        sure_before, sure_from = (breaks[0], breaks[-1]) if breaks else (0, first_late + 1)
        outputs = self._release(sure_before)
        del self._pending[: sure_from - sure_before]
        lost_ticks = round(lost_us / self._clock.us_per_tick)
        self._last_tick += lost_ticks
        for chunk in self._pending:
            chunk.ticks += lost_ticks
        return [*outputs, Lost("The meter's stream was interrupted")]

    def _release(self, count: int) -> list[Output]:
        outputs: list[Output] = []
        for chunk in self._pending[:count]:
            if chunk.after_break:
                outputs.append(Lost("Bytes were lost or added on the serial link"))
            amps, volts = chunk.counts[:, 1::2].astype(np.int32), chunk.counts[:, 0::2].copy()
            outputs.append(SampleBatch(self._layout, self._times(chunk.ticks), amps, volts))
        del self._pending[:count]
        return outputs

    def _times(self, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
        """Starts where the last sample was put and leans toward the fit, so time never jumps."""
        first, last = int(ticks[0]), int(ticks[-1])
        from_tick, from_us = self._released or (first - 1, self._clock.host_us(first - 1))
        rate = self._clock.us_per_tick
        wanted = (self._clock.host_us(last) - from_us) / (last - from_tick)
        slope = min(max(wanted, rate * (1 - _LARGEST_SLEW)), rate * (1 + _LARGEST_SLEW))
        self._released = (last, from_us + (last - from_tick) * slope)
        return (from_us + (ticks - from_tick) * slope).astype(np.int64)
